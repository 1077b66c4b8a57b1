//! A client that behaves alike at every revision.

mod reply;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_client::{Reply, Subscription, Traffic};
use mcpfn_core::transport::Runtime;
use mcpfn_core::transport::local_caller;
use mcpfn_core::{Caller, LogLevel, Result, Revision, Server};
use mcpfn_stdio::Peer;
use mcpfn_wire::shared::lock;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::in_process::{self, Serving};
pub use reply::{Failure, Question};

type Observer = Arc<dyn Fn(&Value) + Send + Sync>;
type Answerer = Arc<dyn Fn(&Question) -> Value + Send + Sync>;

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
    client: mcpfn_client::Client,
    answerer: Arc<Mutex<Answerer>>,
    observer: Arc<Mutex<Option<Observer>>>,
    notifications: watch::Sender<Vec<Value>>,
    subscriptions: Mutex<Vec<Subscription>>,
    _serving: Serving,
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
    caller: Option<Caller>,
    shows_errors: bool,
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
        self.caller = caller.into();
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
        self.shows_errors = false;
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
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Starts the server if need be, and connects.
    ///
    /// # Panics
    ///
    /// If the server fails to start, or refuses the handshake.
    pub async fn connect(self) -> Client {
        self.server.run_start_hooks().await.expect("the server starts");
        let peer = Peer::new(self.caller).show_errors(self.shows_errors);
        let peer =
            self.headers.into_iter().fold(peer, |peer, (name, value)| peer.header(name, value));
        let answerer: Arc<Mutex<Answerer>> =
            Arc::new(Mutex::new(Arc::new(|_| json!({"action": "cancel"}))));
        let notifications = watch::Sender::<Vec<Value>>::default();
        let observer = Arc::new(Mutex::new(None::<Observer>));
        let (answering, observing, arrived) =
            (answerer.clone(), observer.clone(), notifications.clone());
        let builder = mcpfn_client::Client::builder()
            .revision(self.revision)
            .only_capabilities(self.capabilities)
            .on_log(LogLevel::Debug, drop)
            .on_question(move |method, params| {
                let answerer = lock(&answering).clone();
                async move { Ok(answerer(&Question { method, params })) }
            })
            .on_traffic(move |traffic, text| {
                let observer = lock(&observing).clone().filter(|_| traffic == Traffic::Received);
                observer.inspect(|observer| observer(&text.parse().unwrap_or_default()));
                if let Some(message) = as_notification(traffic, text) {
                    arrived.send_modify(|all| all.push(message));
                }
            });
        let connecting = async {
            let (client, _serving) = in_process::connect(builder, &self.server, peer).await?;
            let lists = client.subscribe_to_lists().await?;
            Ok::<_, Failure>((client, _serving, Mutex::new(vec![lists])))
        };
        let (client, _serving, subscriptions) =
            connecting.await.expect("the server accepts the handshake");
        Client {
            server: self.server,
            client,
            answerer,
            observer,
            notifications,
            subscriptions,
            _serving,
        }
    }
}

impl Client {
    /// Makes a [`ClientBuilder`], which can be given a caller, headers, a revision or capabilities.
    pub fn builder(server: &Server) -> ClientBuilder {
        ClientBuilder {
            server: server.clone(),
            revision: Revision::LATEST,
            capabilities: json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}),
            caller: Some(local_caller()),
            shows_errors: true,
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

    /// The revision that it speaks.
    pub fn revision(&self) -> Revision {
        self.client.revision()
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
        *lock(&self.answerer) = Arc::new(answerer);
    }

    /// Shows `observer` each message from the server as it arrives.
    pub fn observe(&self, observer: impl Fn(&Value) + Send + Sync + 'static) {
        *lock(&self.observer) = Some(Arc::new(observer));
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
        self.reply("tools/call", json!({"name": name, "arguments": arguments})).await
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
        self.reply("resources/read", json!({"uri": uri})).await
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
        self.reply("prompts/get", json!({"name": name, "arguments": arguments})).await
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
        Ok(self.client.complete(target, argument, typed).await?)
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
        Ok(self.client.tools().await?)
    }

    /// Lists the resources, from every page.
    pub async fn resources(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.client.resources().await?)
    }

    /// Lists the resource templates, from every page.
    pub async fn templates(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.client.templates().await?)
    }

    /// Lists the prompts, from every page.
    pub async fn prompts(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.client.prompts().await?)
    }

    /// Lists the skills, from every page.
    pub async fn skills(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.client.skills().await?)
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
        let subscription = self.client.subscribe(uri).await?;
        lock(&self.subscriptions).push(subscription);
        Ok(())
    }

    /// Takes the notifications that have come so far, as whole JSON-RPC messages. To wait for one,
    /// use [`notification`](Client::notification).
    pub fn notifications(&self) -> Vec<Value> {
        self.notifications.send_replace(Vec::new())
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
        let is_wanted = |message: &Value| message["method"] == method;
        let mut changes = self.notifications.subscribe();
        let arriving = async { changes.wait_for(|all| all.iter().any(is_wanted)).await.is_ok() };
        tokio::time::timeout(Duration::from_secs(10), arriving).await.ok()?;
        let mut first = None;
        self.notifications
            .send_modify(|all| first = all.extract_if(.., |one| is_wanted(one)).next());
        first.map(|mut message| message["params"].take())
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
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Failure> {
        self.reply(method, params).await.map(|reply| reply.to_value())
    }

    /// The definition of each event.
    pub async fn events(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.client.events().await?)
    }

    /// Subscribes to an event. It gets each one that is emitted from now on.
    pub async fn watch(
        &self,
        name: &str,
        arguments: Value,
    ) -> Result<mcpfn_client::Watch, Failure> {
        Ok(self.client.watch(name, arguments).await?)
    }

    async fn reply(&self, method: &str, params: Value) -> Result<Reply, Failure> {
        Ok(self.client.request(method, params).on_progress(drop).await?)
    }
}

/// The message, if it is a notification from the server that the client has not used up itself.
fn as_notification(traffic: Traffic, text: &str) -> Option<Value> {
    let member = |key| mcpfn_wire::json::find_member(text, key);
    let is_own = member("method")? == r#""notifications/subscriptions/acknowledged""#;
    (traffic == Traffic::Received && member("id").is_none() && !is_own)
        .then(|| text.parse().ok())?
}
