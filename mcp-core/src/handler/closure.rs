//! Makes an [`Item`] from a closure, with the shim that a macro would write for a function.

use std::sync::Arc;

use mcpfn_schema::parameters::Argument;
use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::arguments;
use super::ctx::begin_task;
use super::param::{FromClient, Param};
use super::returns::Data;
use crate::base::error::Result;
use crate::model::ctx::Ctx;
use crate::model::item::{Item, new_item};
use crate::model::output::Output;
use crate::model::signature::Signature;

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
        /// Makes a tool from a closure that returns text, other content or an [`Output`]. For one
        /// that returns data, use [`data_tool`](Item::data_tool).
        ///
        /// ```
        /// # use mcpfn::Item;
        /// let ping = Item::tool("ping", async |_ctx, ()| Ok("pong")).description("Say pong.");
        /// ```
        tool(name) => Tool;
        /// Makes a resource from a closure. The arguments are the variables of the URI template.
        ///
        /// ```
        /// # use mcpfn::prelude::*;
        /// # use mcpfn::Item;
        /// #[data]
        /// struct Key {
        ///     id: u64,
        /// }
        ///
        /// let read = async |_ctx: Ctx, key: Key| Ok(format!("Note {}", key.id));
        /// let note = Item::resource("notes://{id}", read).name("note").mime_type("text/plain");
        /// ```
        resource(uri) => Resource;
        /// Makes a prompt from a closure.
        ///
        /// ```
        /// # use mcpfn::prelude::*;
        /// # use mcpfn::Item;
        /// #[data]
        /// struct Topic {
        ///     topic: String,
        /// }
        ///
        /// let explain = Item::prompt("explain", async |_ctx, Topic { topic }: Topic| {
        ///     Ok(format!("Explain {topic} to a beginner."))
        /// });
        /// ```
        prompt(name) => Prompt;
    }

    /// Makes a tool from a closure that returns a `#[data]` type, or a
    /// [`Structured`](crate::Structured) of one. The tool's output schema is derived from that
    /// type.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::{Builder, Item};
    /// #[data]
    /// struct Count {
    ///     rows: u64,
    /// }
    ///
    /// let count = Item::data_tool("count", async |_ctx, ()| Ok(Count { rows: 3 }));
    /// let server = Builder::new("tables", "1.0.0").item(count).build()?;
    /// assert_eq!(server.items()[0].definition()["outputSchema"]["required"], json!(["rows"]));
    /// # Ok::<(), Error>(())
    /// ```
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
        let mut signature = Signature { uses_ctx: true, sees_caller: true, ..Signature::default() };
        <A as Param<FromClient>>::declare(&mut signature, Argument::default());
        let function = Arc::new(function);
        new_item(
            kind,
            key,
            signature,
            Arc::new(move |ctx| {
                let function = function.clone();
                Box::pin(async move {
                    let arguments = arguments::read(&ctx, |all| all.take("", None))?;
                    begin_task(&ctx).await;
                    convert(function(ctx, arguments).await?)
                })
            }),
        )
    }
}
