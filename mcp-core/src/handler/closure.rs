//! Makes an [`Item`] from a closure, with the shim that a macro would write for a function.

use std::sync::Arc;

use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::arguments;
use super::param::{FromClient, Param};
use super::returns::Data;
use crate::base::error::Result;
use crate::model::ctx::Ctx;
use crate::model::item::Item;
use crate::model::output::Output;
use crate::model::signature::Signature;
use crate::schema::parameters::Argument;

macro_rules! constructors {
    ($($(#[$doc:meta])* $constructor:ident($key:ident) => $kind:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $constructor<A, R, O>($key: impl Into<String>, function: impl Fn(Ctx, A) -> R + Send + Sync + 'static) -> Item
        where
            A: DeserializeOwned + JsonSchema + Send + 'static,
            R: Future<Output = Result<O>> + Send + 'static,
            O: Into<Output>,
        {
            Item::from_closure(Kind::$kind, $key.into(), function, |returned| Ok(returned.into()))
        }
    )*};
}

impl Item {
    constructors! {
        /// A tool.
        tool(name) => Tool;
        /// A resource. The arguments are the variables of the URI template.
        resource(uri) => Resource;
        /// A prompt.
        prompt(name) => Prompt;
    }

    /// A tool that returns a `#[data]` type, or a `Structured` of one, and has its output schema.
    #[track_caller]
    pub fn data_tool<A, R, O>(
        name: impl Into<String>,
        function: impl Fn(Ctx, A) -> R + Send + Sync + 'static,
    ) -> Item
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Future<Output = Result<O>> + Send + 'static,
        O: Data,
    {
        let mut item =
            Item::from_closure(Kind::Tool, name.into(), function, |data| O::output(Some(data)));
        item.signature.output = Some(O::schema(false));
        item
    }

    #[track_caller]
    fn from_closure<A, R, O>(
        kind: Kind,
        key: String,
        function: impl Fn(Ctx, A) -> R + Send + Sync + 'static,
        convert: impl Fn(O) -> Result<Output> + Copy + Send + Sync + 'static,
    ) -> Item
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Future<Output = Result<O>> + Send + 'static,
    {
        let mut signature = Signature { uses_ctx: true, ..Signature::default() };
        <A as Param<FromClient>>::declare(&mut signature, Argument::default());
        let function = Arc::new(function);
        Item::new(
            kind,
            key,
            signature,
            Arc::new(move |ctx| {
                let function = function.clone();
                Box::pin(async move {
                    let arguments = arguments::read(&ctx, |all| all.take("", None))?;
                    ctx.begin_task().await;
                    convert(function(ctx, arguments).await?)
                })
            }),
        )
    }
}
