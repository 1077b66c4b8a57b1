//! The builder's methods for more tools, and larger results, than a model can read.

#[cfg(feature = "search")]
use std::sync::Arc;

use mcpfn_core::setup;
#[cfg(feature = "search")]
use mcpfn_core::{ItemInfo, Result};

use crate::builder::Builder;

impl Builder {
    /// Gives a tool's result in pages, if it has more than `bytes` of text. The model gets the
    /// first page, and calls `read_more` for the next. Tools then publish no output schemas.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Show the whole log.
    /// #[tool]
    /// fn show_log() -> String {
    ///     "A line.\n".repeat(10_000)
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(show_log).page_results(20_000).build()?;
    /// let client = Client::connect(&server).await;
    /// let first_page = client.call("show_log", json!({})).await?.text();
    /// assert!(first_page.contains("call `read_more`"));
    /// # Ok(()) }
    /// ```
    pub fn page_results(mut self, bytes: usize) -> Self {
        setup::page_results(&mut self.plan, bytes);
        self
    }
}

#[cfg(feature = "search")]
impl Builder {
    /// Lets the model search for tools, for a server that has more than it can read.
    ///
    /// The list then has `search_tools`, `call_tool` and `call_read_only_tool` in place of the
    /// server's own tools, which can still be called by name.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).tool_search().build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(client.tools().await?.iter().all(|tool| tool["name"] != "add"));
    ///
    /// let call = json!({"name": "add", "arguments": {"a": 2, "b": 3}});
    /// assert_eq!(client.call("call_tool", call).await?.text(), "5");
    /// # Ok(()) }
    /// ```
    pub fn tool_search(mut self) -> Self {
        self.search.get_or_insert_default();
        self
    }

    /// Turns on [`tool_search`](Builder::tool_search), and keeps these tools in the list.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("everything", "1.0").pin_tools(["whoami"]);
    /// ```
    pub fn pin_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.search.get_or_insert_default().pinned.extend(names.into_iter().map(Into::into));
        self
    }

    /// Turns on [`tool_search`](Builder::tool_search), with a ranking of your own. `rank` gets the
    /// query and the tools that the caller may see, and gives the names of those that suit, best
    /// first.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("everything", "1.0").rank_tools(async |query, tools| {
    ///     let names = tools.iter().map(|tool| tool.name().to_owned());
    ///     Ok(names.filter(|name| name.contains(&query)).collect())
    /// });
    /// ```
    pub fn rank_tools<F>(
        mut self,
        rank: impl Fn(String, Vec<Arc<ItemInfo>>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<String>>> + Send + 'static,
    {
        let ranker = move |query, tools| Box::pin(rank(query, tools)) as _;
        self.search.get_or_insert_default().ranker = Some(Box::new(ranker));
        self
    }
}
