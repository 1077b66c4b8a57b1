//! What came of a `Ctx::call`, as it is kept among the steps of the call that made it.

use mcpfn_wire::content::{read_block, write_block};
use mcpfn_wire::message::{Message, content_of};
use mcpfn_wire::revision::Revision;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::error::{Error, Result};
use crate::base::report::{Class, Report};
use crate::model::hiding::text_for;
use crate::model::output::Output;
use crate::model::request::Request;

const FORMAT_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Finished {
    version: u32,
    /// Only what the client may read, as steps may be stored unencrypted.
    error: Option<String>,
    /// The JSON text of each block of content.
    blocks: Vec<String>,
    data: Option<String>,
    has_own_text: bool,
    meta: Option<Map<String, Value>>,
    is_missing: bool,
}

/// `None` for an error of the protocol, which a client mends before it sends the round again.
pub(super) fn write(request: &Request, outcome: &Result<Output>) -> Option<String> {
    let finished = match outcome.as_ref().map_err(Report::of) {
        Ok(output) => Finished {
            blocks: output.messages.iter().map(block).collect(),
            data: output.data.clone(),
            has_own_text: output.has_own_text,
            meta: output.meta.as_deref().cloned(),
            is_missing: output.missing,
            ..Finished::default()
        },
        Err(Report { class: Class::Rpc(_), .. }) => return None,
        Err(report) => Finished { error: Some(text_for(request, report)), ..Finished::default() },
    };
    serde_json::to_string(&Finished { version: FORMAT_VERSION, ..finished }).ok()
}

fn block(message: &Message) -> String {
    let mut text = String::new();
    write_block(&mut text, content_of(message), Revision::LATEST);
    text
}

pub(super) fn read(text: &str) -> Result<Output> {
    let finished: Finished = serde_json::from_str(text)?;
    if let Some(error) = finished.error {
        return Err(Error::msg(error));
    }
    let message = |block: &String| Ok(Message::user(read_block(&block.parse()?)));
    Ok(Output {
        messages: finished.blocks.iter().map(message).collect::<Result<_>>()?,
        data: finished.data,
        has_own_text: finished.has_own_text,
        meta: finished.meta.map(Box::new),
        missing: finished.is_missing,
        ..Output::default()
    })
}
