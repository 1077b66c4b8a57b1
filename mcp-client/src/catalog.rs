//! A server's lists, and what a call needs to know from its tool's definition.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use mcpfn_wire::definition::has_list;
use mcpfn_wire::error::METHOD_NOT_FOUND;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method;
use mcpfn_wire::shared::lock;
use mcpfn_wire::weight::Prices;
use serde_json::Value;

use crate::cache::Miss;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::mirror::{self, Mirrored};
use crate::reply::Reply;
use crate::request::Request;
use crate::session;
use crate::util::{field, items, member};

pub(crate) struct Catalog {
    pub link: Arc<Link>,
    /// As of the last list; `None` before the first.
    tools: Mutex<Option<HashMap<String, Arc<Tool>>>>,
    events: Mutex<HashMap<String, Arc<Tool>>>,
}

pub(crate) struct Tool {
    pub mirrored: Vec<Mirrored>,
    /// At 2025-11-25: `forbidden`, `optional` or `required`.
    pub task_support: Option<String>,
}

impl Catalog {
    pub(crate) fn new(link: Arc<Link>) -> Catalog {
        Catalog { link, tools: Mutex::default(), events: Mutex::default() }
    }

    /// The JSON text of each item, from every page. A server that has no such list has no items. One
    /// that nests too deeply is a string.
    pub(crate) async fn list(&self, method: Method) -> Result<Vec<String>> {
        let key = match method {
            Method::ListTools => "tools",
            Method::ListPrompts => "prompts",
            Method::ListEvents if !self.link.offers(|offered| has_list(offered, method)) => {
                return Ok(Vec::new());
            }
            Method::ListEvents => "events",
            Method::ListTemplates => "resourceTemplates",
            _ => "resources",
        };
        let mut all = self.list_named(method.as_str(), key).await?;
        match method {
            Method::ListTools => *lock(&self.tools) = Some(self.by_name(&mut all)),
            Method::ListEvents => *lock(&self.events) = self.by_name(&mut all),
            _ => {}
        }
        Ok(all)
    }

    pub(crate) async fn list_named(&self, method: &'static str, key: &str) -> Result<Vec<String>> {
        match self.pages(method, key).await {
            Err(error) if error.code() == Some(i64::from(METHOD_NOT_FOUND)) => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    async fn pages(&self, name: &'static str, key: &str) -> Result<Vec<String>> {
        let limits = &self.link.router.limits;
        let mut all = Vec::new();
        let mut cursors = HashSet::new();
        let mut weight = 0;
        let mut request = Request::new(name);
        for _ in 0..limits.max_pages {
            let page = self.page(&request).await?;
            weight += page.json().len() + Prices::TREE.of(page.json());
            if weight > limits.max_parsed_size {
                let why = format!(
                    "`{name}` would take over {} bytes once parsed",
                    limits.max_parsed_size
                );
                return Err(Error::limit(why, "max_parsed_size"));
            }
            // Some servers end with a cursor that they have given before, and give its page again.
            let cursor = member(page.json(), "nextCursor");
            let is_repeat = cursor.is_some_and(|cursor| !cursors.insert(cursor.to_owned()));
            let mut on_page = items(member(page.json(), key));
            if is_repeat {
                let known: HashSet<_> = all.iter().map(String::as_str).collect();
                on_page.retain(|item| !known.contains(item));
            }
            all.extend(on_page.iter().map(|item| (*item).to_owned()));
            match cursor {
                Some(cursor) if !is_repeat || !on_page.is_empty() => {
                    request = Request::new(name).with("cursor", cursor)
                }
                _ => return Ok(all),
            }
        }
        Err(Error::limit(format!("`{name}` has over {} pages", limits.max_pages), "max_pages"))
    }

    async fn page(&self, request: &Request) -> Result<Reply> {
        let miss = match self.cached(request) {
            Ok(reply) => return Ok(reply),
            Err(miss) => miss,
        };
        let cache = &self.link.router.cache;
        match session::exchange(&self.link, request, None).await {
            Ok(page) => {
                cache.insert(request, &page, miss);
                Ok(page)
            }
            // To some servers an empty cursor means the end, though the specification allows it.
            Err(error) if error.code().is_some() && request.members == r#""cursor":"""# => {
                Ok(Reply::of("{}"))
            }
            Err(error) => {
                // The cursor may have come from a page that is out of date.
                cache.clear();
                Err(error)
            }
        }
    }

    pub(crate) fn cached(&self, request: &Request) -> Result<Reply, Miss> {
        self.link.router.cache.get(request, self.link.transport.credentials())
    }

    /// Leaves out the tools whose headers break the rules, as the specification asks.
    fn by_name(&self, definitions: &mut Vec<String>) -> HashMap<String, Arc<Tool>> {
        let mut tools = HashMap::new();
        definitions.retain(|definition| {
            let name: String = field(definition, "name").unwrap_or_default();
            let is_marked = self.mirrors() && definition.contains("x-mcp-header");
            let schema = is_marked.then(|| field(definition, "inputSchema")).flatten();
            match mirror::find(&schema.unwrap_or(Value::Null)) {
                Ok(mirrored) => {
                    let task_support = member(definition, "execution").and_then(|how| field(how, "taskSupport"));
                    tools.insert(name, Arc::new(Tool { mirrored, task_support }));
                    true
                }
                Err(why) => {
                    tracing::warn!(target: "mcpfn::client", "`{}` is left out: {why}", excerpt(&name));
                    false
                }
            }
        });
        tools
    }

    /// Whether calls repeat arguments in headers.
    pub(crate) fn mirrors(&self) -> bool {
        self.link.is_stateless() && self.link.transport.stream().is_none()
    }

    pub(crate) fn has_listed_tools(&self) -> bool {
        lock(&self.tools).is_some()
    }

    pub(crate) fn tool(&self, name: &str) -> Option<Arc<Tool>> {
        lock(&self.tools).as_ref()?.get(name).cloned()
    }

    pub(crate) fn event(&self, name: &str) -> Option<Arc<Tool>> {
        lock(&self.events).get(name).cloned()
    }
}
