//! A client that behaves alike at every revision.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_core::{Caller, Result, Revision, Server, lock};
use mcpfn_stdio::Peer;
use serde_json::{Map, Value, json};

use super::reply::{Failure, Question, Reply};
use super::wire::{Pending, Wire};

/// A client for tests, which talks to a server in memory. Its messages go through the same encoding
/// and dispatch as over stdio.
///
/// It asks for progress, every log message and changes to the lists. Dropping the future of a
/// request cancels that request.
///
/// The first client to connect starts the server: it makes the state of `state_with`, and runs the
/// `on_start` hooks.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let server = server!(add).build()?;
/// let client = Client::connect(&server).await;
/// assert_eq!(client.call("add", json!({"a": 2, "b": 3})).await?.text(), "5");
/// # Ok(()) }
/// ```
pub struct Client {
    server: Server,
    wire: Wire,
    revision: Revision,
    capabilities: Value,
    listening: Mutex<Vec<Pending>>,
}

/// Sets up a test [`Client`] before it connects. [`Client::builder`] makes one.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// use mcpfn::Revision;
/// use mcpfn::testing::Client;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let server = server!(add).build()?;
/// let client = Client::builder(&server).revision(Revision::V2025_06_18).connect().await;
/// assert_eq!(client.revision(), Revision::V2025_06_18);
/// # Ok(()) }
/// ```
#[must_use = "end with `.connect().await`"]
pub struct ClientBuilder {
    server: Server,
    revision: Revision,
    capabilities: Value,
    peer: Peer,
    #[cfg(feature = "http")]
    headers: Vec<(String, String)>,
}

impl ClientBuilder {
    /// Sets the revision (version) of the protocol to speak. Default: the latest.
    pub fn revision(self, revision: Revision) -> Self {
        ClientBuilder { revision, ..self }
    }

    /// Declares just these capabilities, to test a client that lacks some. Default: elicitation,
    /// sampling and roots.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Say whether the user can be asked questions.
    /// #[tool]
    /// fn can_ask(ctx: Ctx) -> bool {
    ///     ctx.client().can_ask()
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(can_ask).build()?;
    /// let client = Client::builder(&server).capabilities(json!({})).connect().await;
    /// assert_eq!(client.call("can_ask", json!({})).await?.text(), "false");
    /// # Ok(()) }
    /// ```
    pub fn capabilities(self, capabilities: Value) -> Self {
        ClientBuilder { capabilities, ..self }
    }

    /// Says who is calling, with which scopes and claims. `None` is nobody, as over HTTP with no
    /// authorization. Default: the subject `local` with every scope, as over stdio.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Say who you are.
    /// #[tool(scopes = ["read"])]
    /// fn whoami(caller: Caller) -> String {
    ///     caller.subject().to_owned()
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(whoami).build()?;
    /// let ann = Caller::new("ann").with_scopes(["read"]);
    /// let client = Client::builder(&server).caller(ann).connect().await;
    /// assert_eq!(client.call("whoami", json!({})).await?.text(), "ann");
    /// # Ok(()) }
    /// ```
    pub fn caller(mut self, caller: impl Into<Option<Caller>>) -> Self {
        self.peer.caller = caller.into();
        self
    }

    /// Gets errors as a host's model does. Otherwise a test reads every error whole, with its causes.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Count the orders.
    /// #[tool]
    /// fn count() -> Result<u64> {
    ///     Err(std::io::Error::other("db.internal refused the password").into())
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(count).build()?;
    /// let model = Client::builder(&server).hide_errors().connect().await;
    /// assert!(model.call("count", json!({})).await?.text().starts_with("Internal error."));
    /// # Ok(()) }
    /// ```
    pub fn hide_errors(mut self) -> Self {
        self.peer.is_developer = false;
        self
    }

    /// Adds a header, which a function finds in its `HttpRequest` parameter. With no header, there
    /// is no `HttpRequest`. The server's `Auth` does not see it: say who is calling with
    /// [`caller`](ClientBuilder::caller).
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Name the tenant.
    /// #[tool]
    /// fn tenant(request: mcpfn::http::HttpRequest) -> String {
    ///     request.header("x-tenant").unwrap_or("public").to_owned()
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(tenant).build()?;
    /// let client = Client::builder(&server).header("x-tenant", "blue").connect().await;
    /// assert_eq!(client.call("tenant", json!({})).await?.text(), "blue");
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "http")]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self.peer.data = Some(mcpfn_http::stand_in_request(&self.headers).expect("a valid header"));
        self
    }

    /// Starts the server if need be, and connects.
    ///
    /// # Panics
    ///
    /// If the server fails to start, or refuses the handshake.
    pub async fn connect(self) -> Client {
        self.server.run_start_hooks().await.expect("the server starts");
        let client = Client {
            wire: Wire::open(&self.server, self.peer),
            server: self.server,
            revision: self.revision,
            capabilities: self.capabilities,
            listening: Mutex::default(),
        };
        client.handshake().await.expect("the server accepts the handshake");
        client
    }
}

impl Client {
    /// Makes a [`ClientBuilder`], which can be given a caller, headers, a revision or capabilities.
    pub fn builder(server: &Server) -> ClientBuilder {
        ClientBuilder {
            server: server.clone(),
            revision: Revision::LATEST,
            capabilities: json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}),
            peer: Peer { is_developer: true, ..Peer::local() },
            #[cfg(feature = "http")]
            headers: Vec::new(),
        }
    }

    /// Connects at the latest revision of the protocol.
    pub async fn connect(server: &Server) -> Client {
        Client::builder(server).connect().await
    }

    /// Connects at `revision`, declaring elicitation, sampling and roots.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).build()?;
    /// let old = Client::connect_at(&server, mcpfn::Revision::V2024_11_05).await;
    /// assert_eq!(old.call("add", json!({"a": 2, "b": 3})).await?.text(), "5");
    /// # Ok(()) }
    /// ```
    pub async fn connect_at(server: &Server, revision: Revision) -> Client {
        Client::builder(server).revision(revision).connect().await
    }

    /// Connects at `revision`, declaring just these capabilities.
    ///
    /// # Panics
    ///
    /// If the server fails to start, or refuses the handshake.
    pub async fn connect_with(server: &Server, revision: Revision, capabilities: Value) -> Client {
        Client::builder(server).revision(revision).capabilities(capabilities).connect().await
    }

    /// Shuts the server down, for every client, and so runs its `on_stop` hooks.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).on_stop(async |_server| Err(Error::msg("Disk full."))).build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(client.shutdown().await.is_err());
    /// # Ok(()) }
    /// ```
    pub async fn shutdown(self) -> Result<()> {
        self.server.shutdown().await
    }

    fn info() -> Value {
        json!({"name": "mcpfn", "version": env!("CARGO_PKG_VERSION")})
    }

    async fn handshake(&self) -> Result<(), Failure> {
        if self.revision.is_stateless() {
            let lists = json!({
                "toolsListChanged": true,
                "resourcesListChanged": true,
                "promptsListChanged": true,
            });
            self.listen(lists).await?;
            return Ok(());
        }
        let params = json!({
            "protocolVersion": self.revision.as_str(),
            "capabilities": self.capabilities,
            "clientInfo": Client::info(),
        });
        self.send("initialize", params).await?;
        self.wire.notify("notifications/initialized", json!({}));
        self.send("logging/setLevel", json!({"level": "debug"})).await?;
        Ok(())
    }

    /// The revision that it speaks.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Answers the server's questions from now on with `answerer`. Until then each is dismissed.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// use mcpfn::testing::{Client, accept};
    ///
    /// /// Wipe the disk, once the user agrees.
    /// #[tool]
    /// async fn wipe(ctx: Ctx) -> Result<bool> {
    ///     Ok(ctx.confirm("sure", "Wipe the disk?").await?)
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(wipe).build()?).await;
    /// client.answer(|_question| accept(json!({})));
    /// assert_eq!(client.call("wipe", json!({})).await?.text(), "true");
    /// # Ok(()) }
    /// ```
    pub fn answer(&self, answerer: impl Fn(&Question) -> Value + Send + Sync + 'static) {
        lock(&self.wire.inbox.state).answerer = Some(Arc::new(answerer));
    }

    /// Shows `observer` each message from the server as it arrives.
    ///
    /// ```
    /// # fn example(client: mcpfn::testing::Client) {
    /// client.observe(|message| println!("{message:#}"));
    /// # }
    /// ```
    pub fn observe(&self, observer: impl Fn(&Value) + Send + Sync + 'static) {
        lock(&self.wire.inbox.state).observer = Some(Arc::new(observer));
    }

    /// Calls a tool. A tool's own error is a reply: see [`Reply::is_error`].
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(add).build()?).await;
    /// assert_eq!(client.call("add", json!({"a": 2, "b": 3})).await?.text(), "5");
    /// assert!(client.call("add", json!({"a": 2})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Reply, Failure> {
        self.request("tools/call", json!({"name": name, "arguments": arguments})).await.map(Reply)
    }

    /// Reads a resource.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// One note.
    /// #[resource("notes://{id}")]
    /// fn note(id: u64) -> String {
    ///     format!("Note {id}")
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(note).build()?).await;
    /// assert_eq!(client.read("notes://7").await?.text(), "Note 7");
    /// # Ok(()) }
    /// ```
    pub async fn read(&self, uri: &str) -> Result<Reply, Failure> {
        self.request("resources/read", json!({"uri": uri})).await.map(Reply)
    }

    /// Gets a prompt.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Ask for a review.
    /// #[prompt]
    /// fn review(file: &str) -> String {
    ///     format!("Review {file}.")
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(review).build()?).await;
    /// let reply = client.prompt("review", json!({"file": "main.rs"})).await?;
    /// assert_eq!(reply.text(), "Review main.rs.");
    /// # Ok(()) }
    /// ```
    pub async fn prompt(&self, name: &str, arguments: Value) -> Result<Reply, Failure> {
        self.request("prompts/get", json!({"name": name, "arguments": arguments})).await.map(Reply)
    }

    /// Gets the values that the server suggests for an argument, when the user has typed `typed`.
    /// `target` is the name of a prompt, or a URI template.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Ask for a painting.
    /// #[prompt]
    /// fn paint(#[arg(complete = colours)] colour: &str) -> String {
    ///     format!("Paint it {colour}.")
    /// }
    ///
    /// fn colours(typed: Completion) -> Vec<String> {
    ///     typed.matching(["green", "blue"])
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(paint).build()?).await;
    /// assert_eq!(client.complete("paint", "colour", "gr").await?, ["green"]);
    /// # Ok(()) }
    /// ```
    pub async fn complete(
        &self,
        target: &str,
        argument: &str,
        typed: &str,
    ) -> Result<Vec<String>, Failure> {
        let reference = match target.contains(':') {
            true => json!({"type": "ref/resource", "uri": target}),
            false => json!({"type": "ref/prompt", "name": target}),
        };
        let result = self
            .send(
                "completion/complete",
                json!({"ref": reference, "argument": {"name": argument, "value": typed}}),
            )
            .await?;
        Ok(serde_json::from_value(result["completion"]["values"].clone()).unwrap_or_default())
    }

    /// Lists the tools, from every page.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(add).build()?).await;
    /// let tools = client.tools().await?;
    /// assert_eq!(tools[0]["name"], "add");
    /// assert_eq!(tools[0]["inputSchema"]["required"], json!(["a", "b"]));
    /// # Ok(()) }
    /// ```
    pub async fn tools(&self) -> Result<Vec<Value>, Failure> {
        self.list("tools/list", "tools").await
    }

    /// Lists the resources, from every page.
    pub async fn resources(&self) -> Result<Vec<Value>, Failure> {
        self.list("resources/list", "resources").await
    }

    /// Lists the resource templates, from every page.
    pub async fn templates(&self) -> Result<Vec<Value>, Failure> {
        self.list("resources/templates/list", "resourceTemplates").await
    }

    /// Lists the prompts, from every page.
    pub async fn prompts(&self) -> Result<Vec<Value>, Failure> {
        self.list("prompts/list", "prompts").await
    }

    /// Lists the skills, from every page.
    pub async fn skills(&self) -> Result<Vec<Value>, Failure> {
        self.list("skills/list", "skills").await
    }

    async fn list(&self, method: &str, member: &str) -> Result<Vec<Value>, Failure> {
        let mut all = Vec::new();
        let mut params = json!({});
        loop {
            let page = self.send(method, params).await?;
            all.extend(page[member].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page.get("nextCursor") else { return Ok(all) };
            params = json!({"cursor": cursor});
        }
    }

    /// Subscribes to the changes of a resource, in the way of the client's revision.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// The state of the build.
    /// #[resource("build://status")]
    /// fn status() -> String {
    ///     "passing".to_owned()
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(status).build()?;
    /// let client = Client::connect(&server).await;
    /// client.subscribe("build://status").await?;
    ///
    /// server.notifier().resource_updated("build://status");
    /// let update = client.notification("notifications/resources/updated").await.unwrap();
    /// assert_eq!(update["uri"], "build://status");
    /// # Ok(()) }
    /// ```
    pub async fn subscribe(&self, uri: &str) -> Result<(), Failure> {
        if !self.revision.is_stateless() {
            self.send("resources/subscribe", json!({"uri": uri})).await?;
            return Ok(());
        }
        let granted = self.listen(json!({"resourceSubscriptions": [uri]})).await?;
        if granted["resourceSubscriptions"][0] == uri {
            Ok(())
        } else {
            Err(Failure::local("The subscription was not granted."))
        }
    }

    async fn listen(&self, filter: Value) -> Result<Value, Failure> {
        let mut pending = self.start("subscriptions/listen", json!({"notifications": filter}));
        let id = pending.id;
        let is_acknowledgement = |message: &Value| {
            message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == id
        };
        let mut acknowledgement = tokio::select! {
            ended = pending.result() => return ended,
            acknowledgement = self.first(is_acknowledgement) => acknowledgement,
        };
        lock(&self.listening).push(pending);
        Ok(acknowledgement["params"]["notifications"].take())
    }

    /// Takes the notifications that have come so far, as whole JSON-RPC messages. To wait for one,
    /// use [`notification`](Client::notification).
    pub fn notifications(&self) -> Vec<Value> {
        std::mem::take(&mut lock(&self.wire.inbox.state).notifications)
    }

    /// Takes the first notification with this method, waiting up to ten seconds for one, and
    /// returns its parameters.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Rebuild the index.
    /// #[tool]
    /// fn reindex(ctx: Ctx) {
    ///     ctx.log(LogLevel::Info, "started");
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(reindex).build()?).await;
    /// client.call("reindex", json!({})).await?;
    /// let log = client.notification("notifications/message").await.unwrap();
    /// assert_eq!(log["data"], "started");
    /// # Ok(()) }
    /// ```
    pub async fn notification(&self, method: &str) -> Option<Value> {
        let first = tokio::time::timeout(
            Duration::from_secs(10),
            self.first(|message| message["method"] == method),
        );
        first.await.ok().map(|mut message| message["params"].take())
    }

    /// Takes the first notification that `is_wanted`, waiting for one if need be.
    async fn first(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let arrived = self.wire.inbox.arrived.notified();
            let found = lock(&self.wire.inbox.state)
                .notifications
                .extract_if(.., |message| is_wanted(message))
                .next();
            match found {
                Some(message) => return message,
                None => arrived.await,
            }
        }
    }

    fn start(&self, method: &str, mut params: Value) -> Pending {
        if self.revision.is_stateless() {
            let meta = [
                ("protocolVersion", self.revision.as_str().into()),
                ("clientCapabilities", self.capabilities.clone()),
                ("clientInfo", Client::info()),
                ("logLevel", "debug".into()),
            ];
            for (key, value) in meta {
                params["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
            }
        }
        self.wire.start(method, params)
    }

    /// Sends one request, and returns its result as it is. That may be `input_required`, which
    /// holds the server's questions, or a task.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # async fn wipe(ctx: Ctx, disk: u8) -> Result<bool> {
    /// #     Ok(ctx.confirm("sure", format!("Wipe disk {disk}?")).await?)
    /// # }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(wipe).build()?).await;
    /// let params = json!({"name": "wipe", "arguments": {"disk": 1}});
    /// assert_eq!(client.send("tools/call", params).await?["resultType"], "input_required");
    /// # Ok(()) }
    /// ```
    pub async fn send(&self, method: &str, params: Value) -> Result<Value, Failure> {
        self.start(method, params).result().await
    }

    /// Sends a request, answers its questions, follows any task that it becomes, and returns its
    /// final result.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let client = Client::connect(&server!(add).build()?).await;
    /// let params = json!({"name": "add", "arguments": {"a": 2, "b": 3}});
    /// assert_eq!(client.request("tools/call", params).await?["content"][0]["text"], "5");
    /// # Ok(()) }
    /// ```
    pub async fn request(&self, method: &str, mut params: Value) -> Result<Value, Failure> {
        loop {
            let result = self.send(method, params.clone()).await?;
            match result["resultType"].as_str() {
                Some("input_required") => {
                    params["inputResponses"] = self.answers(&result);
                    params["requestState"] = result["requestState"].clone();
                }
                Some("task") => return self.follow(json!({"taskId": result["taskId"]})).await,
                _ => return Ok(result),
            }
        }
    }

    fn answers(&self, result: &Value) -> Value {
        let questions = result["inputRequests"].as_object().into_iter().flatten();
        questions
            .map(|(key, question)| (key.clone(), self.wire.inbox.answer(question)))
            .collect::<Map<_, _>>()
            .into()
    }

    /// Polls a task until it ends, answering its questions.
    async fn follow(&self, mut params: Value) -> Result<Value, Failure> {
        loop {
            let mut task = self.send("tasks/get", json!({"taskId": params["taskId"]})).await?;
            match task["status"].as_str() {
                Some("completed") => return Ok(task["result"].take()),
                Some("failed") => return Err(Failure::of(&task["error"])),
                Some("working") => tokio::time::sleep(Duration::from_millis(20)).await,
                Some("input_required") => {
                    params["inputResponses"] = self.answers(&task);
                    self.send("tasks/update", params.clone()).await?;
                }
                _ => return Err(Failure::local("The task was cancelled.")),
            }
        }
    }
}
