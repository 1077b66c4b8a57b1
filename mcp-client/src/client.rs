//! What a user asks of a server.

use std::sync::Arc;

use mcpfn_wire::definition::{Definition, ServerCapabilities};
use mcpfn_wire::json;
use mcpfn_wire::json::decode;
use mcpfn_wire::method::Method;
use mcpfn_wire::revision::Revision;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::agreement::Agreement;
use crate::call::Call;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::events::WatchRequest;
use crate::handshake::Connection;
use crate::request::{Request, to_object};
use crate::subscription::Subscription;
use crate::task::{State, Task};
use crate::util::{field, member};

/// A connection to an MCP server, of any revision (version) of the protocol and over any transport.
///
/// It is cheap to clone, and its clones share the connection, on which any number of requests can
/// run at once. It closes when the last of them is dropped.
///
/// ```no_run
/// use mcpfn::client::Client;
/// use mcpfn::{Result, json};
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<()> {
///     let client = Client::connect("http://127.0.0.1:8000/mcp").await?;
///     let sum: i64 = client.call("add", json!({"a": 2, "b": 3})).await?.data()?;
///     println!("{sum}");
///     client.close().await;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) connection: Arc<Connection>,
    pub(crate) catalog: Arc<Catalog>,
}

impl Client {
    pub(crate) fn new(connection: Connection) -> Client {
        Client {
            catalog: Arc::new(Catalog::new(connection.link.clone())),
            connection: Arc::new(connection),
        }
    }

    fn agreement(&self) -> &Agreement {
        self.connection.link.agreement.get().expect("a client is made after its handshake")
    }

    /// The revision of the protocol that was agreed on.
    pub fn revision(&self) -> Revision {
        self.agreement().revision
    }

    /// What the server says of itself: its `name`, its `version`, and perhaps more.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let info = client.server_info();
    /// println!("{} {} speaks {}", info["name"], info["version"], client.revision());
    /// # Ok(()) }
    /// ```
    pub fn server_info(&self) -> &Value {
        &self.agreement().info
    }

    /// The server's capabilities, as the specification spells them.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// if client.capabilities()["resources"]["subscribe"] == true {
    ///     println!("It can tell us when a resource changes.");
    /// }
    /// # Ok(()) }
    /// ```
    pub fn capabilities(&self) -> &Value {
        &self.agreement().capabilities
    }

    /// The same, with a field for each.
    pub fn server_capabilities(&self) -> &ServerCapabilities {
        &self.agreement().offered
    }

    /// The server's instructions, which tell a model how to use it.
    pub fn instructions(&self) -> Option<&str> {
        self.agreement().instructions.as_deref()
    }

    /// Lists the definitions of the tools, from every page.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// for tool in client.tools().await? {
    ///     println!("{}: {}", tool["name"], tool["inputSchema"]);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn tools(&self) -> Result<Vec<Value>> {
        self.list_as(Method::ListTools).await
    }

    /// Lists the resources, from every page.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// for resource in client.resources().await? {
    ///     println!("{} is at {}", resource["name"], resource["uri"]);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn resources(&self) -> Result<Vec<Value>> {
        self.list_as(Method::ListResources).await
    }

    /// Lists the resource templates, such as `notes://{id}`, from every page.
    pub async fn templates(&self) -> Result<Vec<Value>> {
        self.list_as(Method::ListTemplates).await
    }

    /// Lists the definitions of the prompts, from every page.
    pub async fn prompts(&self) -> Result<Vec<Value>> {
        self.list_as(Method::ListPrompts).await
    }

    /// The definition of each event that can be [watched](Client::watch).
    pub async fn events(&self) -> Result<Vec<Value>> {
        self.list_as(Method::ListEvents).await
    }

    /// Subscribes to an event. Once this has been awaited, no event is missed unless a gap says so.
    ///
    /// ```
    /// use mcpfn::client::{Client, Result, Watched};
    ///
    /// async fn print_comments(client: &Client) -> Result<()> {
    ///     let mut comments = client.watch("comment_added", mcpfn::json!({"project": "site"})).await?;
    ///     loop {
    ///         match comments.next().await? {
    ///             Watched::Event(event) => println!("{}", event.data["text"]),
    ///             Watched::Gap => println!("Some were missed."),
    ///         }
    ///     }
    /// }
    /// ```
    pub fn watch(&self, name: &str, arguments: impl Serialize) -> WatchRequest {
        let Client { connection, catalog } = self.clone();
        let arguments = to_object(&arguments, "arguments");
        WatchRequest {
            connection,
            catalog,
            name: name.to_owned(),
            arguments,
            cursor: None,
            polls: false,
        }
    }

    /// Lists the tools, resources, templates or prompts as structs, from every page.
    ///
    /// ```no_run
    /// use mcpfn::client::{Client, Result, Tool};
    ///
    /// async fn read_only_tools(client: &Client) -> Result<Vec<Tool>> {
    ///     let mut tools: Vec<Tool> = client.list().await?;
    ///     tools.retain(|tool| tool.annotations.read_only == Some(true));
    ///     Ok(tools)
    /// }
    /// ```
    pub async fn list<T: Definition>(&self) -> Result<Vec<T>> {
        self.list_as(Method::named(T::LIST)).await
    }

    async fn list_as<T: DeserializeOwned>(&self, method: Method) -> Result<Vec<T>> {
        let read = |item: &String| {
            let definition = decode(item).ok().filter(|_| item.starts_with('{'));
            if definition.is_none() {
                let item = json::excerpt(item);
                tracing::warn!(target: "mcpfn::client", "an item is left out, as it is not an object or nests too deeply: {item}");
            }
            definition
        };
        Ok(self.catalog.list(method).await?.iter().filter_map(read).collect())
    }

    /// Calls a tool. Its arguments are anything that serializes to an object, or `()` for none.
    ///
    /// A tool's own error is a reply: see [`Reply::is_error`](crate::Reply::is_error).
    ///
    /// ```no_run
    /// # use mcpfn::json;
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let reply = client.call("search", json!({"query": "release"})).await?;
    /// if reply.is_error() {
    ///     eprintln!("The tool failed: {}", reply.text());
    /// }
    /// # Ok(()) }
    /// ```
    pub fn call(&self, name: &str, arguments: impl Serialize) -> Call {
        let arguments = to_object(&arguments, "arguments");
        self.prepare(
            arguments
                .map(|arguments| Request::on(Method::CallTool, name).with("arguments", &arguments)),
        )
    }

    /// Reads a resource.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let note = client.read("notes://7").await?.text();
    /// # Ok(()) }
    /// ```
    pub fn read(&self, uri: &str) -> Call {
        self.prepare(Ok(Request::on(Method::ReadResource, uri)))
    }

    /// Gets a prompt. Its arguments are sent as strings, so any other value is written as JSON
    /// text, and a null is left out.
    ///
    /// ```no_run
    /// # use mcpfn::json;
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let reply = client.prompt("review", json!({"id": 7, "focus": "clarity"})).await?;
    /// println!("{}", reply.text());
    /// # Ok(()) }
    /// ```
    pub fn prompt(&self, name: &str, arguments: impl Serialize) -> Call {
        let arguments = to_object(&arguments, "arguments").map(|arguments| as_texts(&arguments));
        self.prepare(
            arguments.map(|arguments| {
                Request::on(Method::GetPrompt, name).with("arguments", &arguments)
            }),
        )
    }

    /// Makes any other request, such as one of a server's own methods.
    ///
    /// ```no_run
    /// # use mcpfn::json;
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let reply = client.request("com.example/audit/export", json!({"since": 7})).await?;
    /// println!("{}", reply.to_value()["entries"]);
    /// # Ok(()) }
    /// ```
    pub fn request(&self, method: &str, params: impl Serialize) -> Call {
        self.prepare(to_object(&params, "parameters").map(|params| Request::any(method, &params)))
    }

    fn prepare(&self, request: Result<Request>) -> Call {
        Call {
            connection: self.connection.clone(),
            catalog: self.catalog.clone(),
            request,
            observer: None,
        }
    }

    /// Gets the values that the server suggests for an argument, when the user has typed `typed`.
    /// `target` is the name of a prompt, or a URI template.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let ids = client.complete("notes://{id}", "id", "1").await?;
    /// let topics = client.complete("review", "focus", "cla").await?;
    /// # Ok(()) }
    /// ```
    pub async fn complete(&self, target: &str, argument: &str, typed: &str) -> Result<Vec<String>> {
        let reference = match target.contains('{') {
            true => json!({"type": "ref/resource", "uri": target}),
            false => json!({"type": "ref/prompt", "name": target}),
        };
        let params = json!({"ref": reference, "argument": {"name": argument, "value": typed}});
        let reply = self.request(Method::Complete.as_str(), params).await?;
        Ok(member(reply.json(), "completion")
            .and_then(|found| field(found, "values"))
            .unwrap_or_default())
    }

    /// Subscribes to the changes of a resource. [`Subscription`] has an example.
    pub async fn subscribe(&self, uri: &str) -> Result<Subscription> {
        Subscription::open(self.connection.clone(), Some(uri)).await
    }

    /// Subscribes to the changes of the lists of tools, resources and prompts.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let mut changes = client.subscribe_to_lists().await?;
    /// changes.next().await?;
    /// println!("There are now {} tools.", client.tools().await?.len());
    /// # Ok(()) }
    /// ```
    pub async fn subscribe_to_lists(&self) -> Result<Subscription> {
        Subscription::open(self.connection.clone(), None).await
    }

    /// Returns the task with this id, which this client or another of the same user has started.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let id = std::fs::read_to_string("task-id.txt")?;
    /// let reply = client.task(id.trim()).wait().await?;
    /// # Ok(()) }
    /// ```
    pub fn task(&self, id: &str) -> Task {
        Task {
            connection: self.connection.clone(),
            state: State::Started(id.to_owned()),
            observer: None,
        }
    }

    /// Tells the server that the folders which [`on_roots`](crate::ClientBuilder::on_roots) gives
    /// have changed.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// // The user has opened another project.
    /// client.roots_changed().await?;
    /// # Ok(()) }
    /// ```
    pub async fn roots_changed(&self) -> Result<()> {
        let link = &self.connection.link;
        // A stateless server asks each time.
        if link.is_stateless() {
            return Ok(());
        }
        link.notify(Method::RootsChanged.as_str()).await
    }

    /// Closes the connection, for every clone, and fails the requests that are running. It waits
    /// until the session has been ended, or the child process and all that it started have exited.
    pub async fn close(&self) {
        self.connection.link.close().await;
    }

    /// Whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.connection.link.router.closed.is_cancelled()
    }

    /// Waits until the connection has ended, and says why it did.
    pub async fn closed(&self) -> Error {
        let router = &self.connection.link.router;
        router.closed.cancelled().await;
        router.why_closed().unwrap_or_else(Error::closed)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Client({} at {})", self.server_info()["name"], self.revision())
    }
}

fn as_texts(arguments: &str) -> String {
    let given =
        json::members(arguments).unwrap_or_default().into_iter().filter(|(_, raw)| *raw != "null");
    json::object(given.map(|(key, raw)| {
        (key, if raw.starts_with('"') { raw.to_owned() } else { json::quoted(raw) })
    }))
}
