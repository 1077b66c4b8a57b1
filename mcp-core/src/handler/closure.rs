//! Makes an [`Item`] from a closure, with the shim that a macro would write for a function.

use std::sync::Arc;

use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::arguments;
use super::param::{FromClient, Param};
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
            Item::from_closure(Kind::$kind, $key.into(), function)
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

    #[track_caller]
    fn from_closure<A, R, O>(
        kind: Kind,
        key: String,
        function: impl Fn(Ctx, A) -> R + Send + Sync + 'static,
    ) -> Item
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Future<Output = Result<O>> + Send + 'static,
        O: Into<Output>,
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
                    function(ctx, arguments).await.map(Into::into)
                })
            }),
        )
    }
}
