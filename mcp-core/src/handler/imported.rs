//! A tool whose schema comes from a document, such as OpenAPI's, and not from a Rust type.
//!
//! Unlike a schema of the user's own, it is published in the server's style. It is compiled on the
//! first call, since there may be thousands.

use std::sync::Arc;

use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::Message;
use serde_json::Value;

use super::ctx::begin_task;
use crate::base::BoxFuture;
use crate::base::error::{Result, argument_error};
use crate::model::ctx::Ctx;
use crate::model::item::{Item, new_item};
use crate::model::item_info::ItemInfo;
use crate::model::output::Output;
use crate::model::signature::Signature;

/// `function` gets the arguments as JSON text, repaired and checked.
#[track_caller]
pub fn imported_tool(
    name: String,
    schema: &Value,
    function: impl Fn(Ctx, String) -> BoxFuture<Result<Output>> + Send + Sync + 'static,
) -> Item {
    let function = Arc::new(function);
    let handler = move |ctx: Ctx| -> BoxFuture<Result<Output>> {
        let function = function.clone();
        Box::pin(async move {
            let Some(info) = ctx.request().item.get().cloned() else {
                return Ok(Output::default());
            };
            let input = info.input();
            let (arguments, faults) = ctx.request().conform_arguments(input, input.rules);
            if faults.count > 0 {
                return Err(argument_error(&faults));
            }
            let arguments = arguments.into_owned();
            begin_task(&ctx).await;
            Ok(made_to_fit(function(ctx, arguments).await?, &info))
        })
    };
    let signature = Signature { uses_ctx: true, ..Signature::default() };
    let mut item = new_item(Kind::Tool, name, signature, Arc::new(handler));
    item.imported_schema = Some(schema.to_string().into());
    item
}

/// Clients refuse data that breaks the output schema, so such data is given as text. An imported
/// output schema requires nothing, which lets `{}` stand in for it.
fn made_to_fit(mut output: Output, info: &ItemInfo) -> Output {
    let Some(schema) = info.output_schema() else { return output };
    if output.data.as_deref().is_none_or(|data| schema.check(data, false, false).is_err()) {
        if let Some(data) = output.data.replace("{}".to_owned()) {
            output.messages.insert(0, Message::user(data));
        }
        output.has_own_text = true;
    }
    output
}
