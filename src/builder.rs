//! Describes a server, before it is built or run.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_command::env_var::{self, EnvVar};
use mcpfn_command::package::Package;
use mcpfn_core::setup::{self, Plan, Replicas, StateSlot};
use mcpfn_core::transport::Runtime;
use mcpfn_core::{
    BuildError, Call, Caller, Ctx, Icon, Item, ItemInfo, Kind, Limits, Output, Result, SchemaStyle,
    Server,
};
#[cfg(feature = "http")]
use mcpfn_http::setup::OptionsSetup;
use mcpfn_store::backend::Backend;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::stores::Stores;

/// Sets up a server: its items (tools, resources and prompts), its state and its settings.
///
/// [`server!`](crate::server) makes one that holds your annotated functions. End with
/// [`run`](Builder::run), [`start`](Builder::start) or [`build`](Builder::build).
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// fn main() -> ExitCode {
///     server!().title("Calculator").instructions("Use `add` for every sum.").run()
/// }
/// ```
#[must_use = "end with `.run()` or `.build()`"]
pub struct Builder {
    pub(crate) plan: Plan,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) package: Package,
    pub(crate) variables: Vec<EnvVar>,
    pub(crate) stores: Stores,
    #[cfg(feature = "webhooks")]
    webhook_origins: Vec<String>,
    #[cfg(feature = "http")]
    card_name: Option<String>,
    #[cfg(feature = "http")]
    http: Option<mcpfn_http::Options>,
    /// Each with its prefix.
    #[cfg(feature = "proxy")]
    upstreams: crate::upstreams::Upstreams,
    /// With the address at which to serve them.
    #[cfg(feature = "metrics")]
    pub(crate) metrics: Option<(Arc<mcpfn_metrics::Calls>, String)>,
    #[cfg(feature = "openapi")]
    apis: Vec<mcpfn_openapi::OpenApi>,
    #[cfg(feature = "search")]
    pub(crate) search: Option<setup::ToolSearch>,
}

impl Builder {
    /// Makes a builder with no items. Unlike [`server!`](crate::server), it collects no annotated
    /// functions.
    ///
    /// ```
    /// use mcpfn::{Builder, Item};
    ///
    /// let ping = Item::tool("ping", async |_ctx, ()| Ok("pong".to_owned()));
    /// let server = Builder::new("pinger", "1.0").item(ping).build()?;
    /// assert_eq!(server.name(), "pinger");
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Builder {
        Builder {
            plan: Plan::default(),
            package: Package::default(),
            variables: Vec::new(),
            stores: Stores::default(),
            #[cfg(feature = "webhooks")]
            webhook_origins: Vec::new(),
            #[cfg(feature = "http")]
            card_name: None,
            #[cfg(feature = "http")]
            http: None,
            #[cfg(feature = "proxy")]
            upstreams: Default::default(),
            #[cfg(feature = "metrics")]
            metrics: None,
            #[cfg(feature = "openapi")]
            apis: Vec::new(),
            #[cfg(feature = "search")]
            search: None,
        }
        .name(name)
        .version(version)
    }

    fn with(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        change(&mut self.plan);
        self
    }

    fn info(self, key: &str, value: Value) -> Self {
        self.with(|plan| plan.settings.info[key] = value)
    }

    /// Sets the name that clients are told. Sessions, tasks and Redis records belong to that name.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # fn main() -> Result<()> {
    /// let server = server!(add).name("calculator").version("2.1").build()?;
    /// assert_eq!(server.name(), "calculator");
    /// assert_eq!(server.version(), "2.1");
    /// # Ok(()) }
    /// ```
    pub fn name(self, name: impl Into<String>) -> Self {
        self.info("name", name.into().into())
    }

    /// Sets the version that clients are told.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.info("version", version.into().into())
    }

    /// Sets a display name, for people to read.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0")
    ///     .title("Team Notes")
    ///     .description("Keeps a team's notes.")
    ///     .website("https://example.com/notes")
    ///     .icon("https://example.com/notes.png");
    /// ```
    pub fn title(self, title: impl Into<String>) -> Self {
        self.info("title", title.into().into())
    }

    /// Sets the server's icon, as an `https:` or `data:` URI.
    pub fn icon(self, uri: impl Into<String>) -> Self {
        self.icons([Icon::new(uri)])
    }

    /// Sets several icons, for different sizes and themes.
    ///
    /// ```
    /// use mcpfn::{Builder, Icon};
    ///
    /// let small = Icon::new("https://example.com/48.png").sizes(["48x48"]);
    /// let dark = Icon::new("https://example.com/dark.svg").dark_theme();
    /// let builder = Builder::new("notes", "1.0").icons([small, dark]);
    /// ```
    pub fn icons(self, icons: impl IntoIterator<Item = Icon>) -> Self {
        self.info("icons", mcpfn_wire::icon::to_json(icons))
    }

    /// Says what the server is for, for people to read. The model reads
    /// [`instructions`](Builder::instructions).
    pub fn description(self, description: impl Into<String>) -> Self {
        self.info("description", description.into().into())
    }

    /// Sets the URL of the server's website.
    pub fn website(self, url: impl Into<String>) -> Self {
        self.info("websiteUrl", url.into().into())
    }

    /// Declares an extension of the protocol, such as `com.example/audit`, with its settings. The
    /// name needs a prefix, and the settings must be a JSON object.
    ///
    /// ```
    /// use mcpfn::{Builder, json};
    ///
    /// let settings = json!({"version": 1});
    /// let builder = Builder::new("notes", "1.0").extension("com.example/audit", settings);
    /// ```
    pub fn extension(mut self, name: impl Into<String>, settings: Value) -> Self {
        let name = name.into();
        if !name.contains('/') || !settings.is_object() {
            self.plan.faults.push(format!(
                "the extension `{name}` needs a prefix, as in `com.example/audit`, and settings that are a JSON object"
            ));
        }
        self.plan.settings.extensions.insert(name, settings);
        self
    }

    /// Declares a capability under `experimental`, where some hosts look for their own features.
    ///
    /// ```
    /// use mcpfn::{Builder, json};
    ///
    /// let builder = Builder::new("notes", "1.0").experimental("com.example/preview", json!({}));
    /// ```
    pub fn experimental(mut self, name: impl Into<String>, settings: Value) -> Self {
        let name = name.into();
        if !settings.is_object() {
            self.plan.faults.push(format!("the settings of `{name}` must be a JSON object"));
        }
        self.plan.settings.experimental.insert(name, settings);
        self
    }

    /// Serves a JSON-RPC method of your own, as a request or as a notification. `function` takes
    /// the `params`, or `()` if there are none, and returns a JSON object or `()`.
    ///
    /// Every client that gets past authorization can call it: it has no scopes, and middleware does
    /// not see it. Check `ctx.caller()`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// #[data]
    /// struct Export {
    ///     since: u64,
    /// }
    ///
    /// async fn export(_ctx: Ctx, params: Export) -> Result<Value> {
    ///     Ok(json!({"since": params.since, "entries": []}))
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).method("com.example/export", export).build()?;
    /// let client = Client::connect(&server).await;
    /// let result = client.request("com.example/export", json!({"since": 7})).await?;
    /// assert_eq!(result["since"], 7);
    /// # Ok(()) }
    /// ```
    pub fn method<P, F, R>(
        self,
        name: impl Into<String>,
        function: impl Fn(Ctx, P) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        F: Future<Output = Result<R>> + Send + 'static,
        R: Serialize,
    {
        self.with(|plan| plan.settings.methods.push((name.into(), setup::method(function))))
    }

    /// Tells the model how to use the server. A host may add this text to its system prompt.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0")
    ///     .instructions("Search for a note before you add one, to avoid duplicates.");
    /// ```
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        self.with(|plan| plan.settings.instructions = Some(instructions.into()))
    }

    /// Declares an environment variable that the server reads, for `registry` and `bundle` to list.
    /// If it is required and has no value, [`run`](Self::run) and [`start`](Self::start) fail and
    /// name it. The commands that only describe the server work without it.
    ///
    /// ```
    /// use mcpfn::EnvVar;
    ///
    /// struct Key(String);
    ///
    /// let builder = mcpfn::server!()
    ///     .env(EnvVar::required("WEATHER_KEY", "Your key for the weather API.").secret())
    ///     .state_with(async || Ok(Key(std::env::var("WEATHER_KEY")?)));
    /// ```
    pub fn env(mut self, variable: EnvVar) -> Self {
        if !env_var::declare(&mut self.variables, variable) {
            // It is not repeated, as somebody may have written `NAME=secret`.
            let fault = "`.env(..)` takes a variable's name alone, in letters, digits and `_`";
            self.plan.faults.push(fault.to_owned());
        }
        self
    }

    /// Supplies the value that `State<T>` parameters get, which all calls share. A server has one
    /// value of each type, so a later one replaces an earlier one. An `Arc<T>` also serves
    /// `State<T>`, so you can keep a clone of it.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// struct Config {
    ///     greeting: String,
    /// }
    ///
    /// /// Greet someone.
    /// #[tool]
    /// fn greet(config: State<Config>, name: &str) -> String {
    ///     format!("{}, {name}!", config.greeting)
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(greet).state(Config { greeting: "Hello".into() }).build()?;
    /// let client = Client::connect(&server).await;
    /// assert_eq!(client.call("greet", json!({"name": "Ada"})).await?.text(), "Hello, Ada!");
    /// # Ok(()) }
    /// ```
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        self.with(|plan| plan.settings.set_state(StateSlot::ready(value)))
    }

    /// Supplies state that takes async code to make, such as a pool of connections.
    ///
    /// `make` runs once, on the runtime that serves, before the `on_start` hooks. It does not run
    /// for the commands that only describe the server, such as `list` and `manifest`, nor if a
    /// later `state` gives the same type. An error stops the program.
    ///
    /// ```no_run
    /// # use mcpfn::prelude::*;
    /// # struct Pool;
    /// # impl Pool {
    /// #     async fn connect(_: &str) -> std::io::Result<Pool> { Ok(Pool) }
    /// # }
    /// fn main() -> ExitCode {
    ///     server!().state_with(async || Ok(Pool::connect("postgres://db/notes").await?)).run()
    /// }
    /// ```
    pub fn state_with<T, F>(self, make: impl FnOnce() -> F + Send + 'static) -> Self
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.with(|plan| plan.settings.set_state(StateSlot::pending(make)))
    }

    /// Adds a tool, a resource or a prompt that is made from a closure.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// use mcpfn::{Builder, Item};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let ping = Item::tool("ping", async |_ctx, ()| Ok("pong".to_owned()));
    /// let server = Builder::new("pinger", "1.0").item(ping.description("Say pong.")).build()?;
    ///
    /// let client = Client::connect(&server).await;
    /// assert_eq!(client.call("ping", json!({})).await?.text(), "pong");
    /// # Ok(()) }
    /// ```
    pub fn item(self, item: Item) -> Self {
        self.with(|plan| plan.items.push(item))
    }

    /// Adds several items that are made from closures.
    ///
    /// ```
    /// use mcpfn::{Builder, Item};
    ///
    /// let tools = ["users", "orders"].map(|table| {
    ///     let describe = move |_ctx, ()| async move { Ok(format!("The table of {table}.")) };
    ///     Item::tool(format!("describe_{table}"), describe)
    /// });
    /// let server = Builder::new("tables", "1.0").items(tools).build()?;
    /// assert_eq!(server.items().len(), 2);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn items(self, items: impl IntoIterator<Item = Item>) -> Self {
        self.with(|plan| plan.items.extend(items))
    }

    /// Tells clients that the server may have tools, resources and prompts, whichever it starts
    /// with. Use it for a server that [adds](Server::add) other kinds of item as it runs. Such a
    /// server may start with no items.
    ///
    /// ```
    /// use mcpfn::{Builder, Item};
    ///
    /// let server = Builder::new("plugins", "1.0").dynamic().build()?;
    /// server.add(Item::tool("ping", async |_ctx, ()| Ok("pong".to_owned())))?;
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn dynamic(self) -> Self {
        self.with(|plan| plan.settings.dynamic = true)
    }

    /// Serves the items of `other` too, now and as they change, with its state, middleware,
    /// notifications, and start and stop hooks.
    ///
    /// Names become `prefix_name`, unless `prefix` is empty. URIs stay as they are. The HTTP
    /// options of `other` do not come along, so the build fails if it has an `Auth`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let math = server!(add).build()?;
    /// let server = mcpfn::Builder::new("everything", "1.0").mount("math", math).build()?;
    ///
    /// let client = Client::connect(&server).await;
    /// assert_eq!(client.call("math_add", json!({"a": 2, "b": 3})).await?.text(), "5");
    /// # Ok(()) }
    /// ```
    pub fn mount(self, prefix: impl Into<String>, other: Server) -> Self {
        self.with(|plan| plan.mounts.push((prefix.into(), other)))
    }

    /// Serves another server's tools, resources and prompts, named as [`mount`](Builder::mount)
    /// names them. `upstream` is a URL, a command line, or an [`Upstream`](crate::proxy::Upstream).
    ///
    /// ```no_run
    /// # use mcpfn::prelude::*;
    /// fn main() -> ExitCode {
    ///     mcpfn::Builder::new("gateway", "1.0")
    ///         .proxy("notes", "http://127.0.0.1:8000/mcp")
    ///         .proxy("files", "npx -y @modelcontextprotocol/server-filesystem /srv")
    ///         .run()
    /// }
    /// ```
    #[cfg(feature = "proxy")]
    pub fn proxy(
        mut self,
        prefix: impl Into<String>,
        upstream: impl Into<mcpfn_proxy::Upstream>,
    ) -> Self {
        self.upstreams.fixed.push((prefix.into(), upstream.into()));
        self
    }

    /// Serves the servers in a host's configuration file, and applies each change to that file while it runs.
    /// SIGHUP has it read again too. The build fails if the file has a fault.
    ///
    /// ```no_run
    /// fn main() -> std::process::ExitCode {
    ///     mcpfn::Builder::new("gateway", "1.0").proxy_file("servers.json").run()
    /// }
    /// ```
    #[cfg(feature = "proxy")]
    pub fn proxy_file(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        self.upstreams.files.push(path.into());
        self
    }

    /// Records upstreams' definitions in this file when they are first seen, and holds back any that is new or
    /// changed after that. [`check_file_with_lock`](crate::proxy::check_file_with_lock) accepts them.
    #[cfg(feature = "proxy")]
    pub fn lock_file(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        self.upstreams.lock = Some(path.into());
        self
    }

    /// Lets webhooks go to these origins too, though they are not public or not https. `loopback` stands for
    /// any port of this machine. `MCPFN_WEBHOOK_ORIGINS` has more, separated by commas.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0.0").webhook_origins(["http://hooks.internal:8080"]);
    /// ```
    #[cfg(feature = "webhooks")]
    pub fn webhook_origins(mut self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.webhook_origins.extend(origins.into_iter().map(Into::into));
        self
    }

    /// Lets anyone read the server's card, at `/mcp/server-card`, under this name. It is a namespace that is
    /// yours, a `/` and a name, as in the MCP registry. By default the card needs the token that any request does.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("weather", "1.0.0").server_card("com.example/weather");
    /// ```
    #[cfg(feature = "http")]
    pub fn server_card(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if !mcpfn_command::package::is_registry_name(&name) {
            self.plan
                .faults
                .push("`.server_card(..)` takes a name such as `com.example/weather`".to_owned());
        }
        Builder { card_name: Some(name), ..self }
    }

    /// Serves each operation of a REST API as a tool.
    ///
    /// ```no_run
    /// use mcpfn::openapi::OpenApi;
    ///
    /// let builder = mcpfn::Builder::new("pets", "1.0").openapi(OpenApi::from_file("pets.yaml")?);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    #[cfg(feature = "openapi")]
    pub fn openapi(mut self, api: mcpfn_openapi::OpenApi) -> Self {
        self.apis.push(api);
        self
    }

    /// Serves only the items that `keep` accepts, wherever they come from. To decide for each
    /// caller, use [`visible`](Builder::visible).
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// List the notes.
    /// #[tool(read_only)]
    /// fn list() {}
    ///
    /// /// Delete every note.
    /// #[tool(destructive)]
    /// fn clear() {}
    ///
    /// # fn main() -> Result<()> {
    /// let server = server!(list, clear).filter(|item| item.is_read_only()).build()?;
    /// assert_eq!(server.items().len(), 1);
    /// # Ok(()) }
    /// ```
    pub fn filter(self, keep: impl Fn(&ItemInfo) -> bool + Send + Sync + 'static) -> Self {
        self.with(|plan| plan.settings.filters.push(Box::new(keep)))
    }

    /// Hides an item from the callers for whom `is_visible` is false. To them it is absent in every
    /// way: they cannot list, call, read, get, complete or subscribe to it.
    ///
    /// It runs for each item of each list, so keep it quick, and do not change the server in it.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Reset the database.
    /// #[tool]
    /// fn admin_reset() {}
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(admin_reset)
    ///     .visible(|item, caller| {
    ///         let is_admin = caller.is_some_and(|caller| caller.has_scope("admin"));
    ///         is_admin || !item.name().starts_with("admin_")
    ///     })
    ///     .build()?;
    ///
    /// let guest = Client::builder(&server).caller(Caller::new("guest")).connect().await;
    /// assert!(guest.tools().await?.is_empty());
    /// # Ok(()) }
    /// ```
    pub fn visible(
        self,
        is_visible: impl Fn(&ItemInfo, Option<&Caller>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with(|plan| plan.settings.visibility.push(Box::new(is_visible)))
    }

    /// Passes each page of each list through `hook`, which gets the definitions that the caller may
    /// see, and returns those to send. It can log, reword, reorder or leave out.
    ///
    /// An item that it leaves out can still be used; [`visible`](Builder::visible) prevents that.
    ///
    /// ```
    /// use mcpfn::prelude::*;
    /// use mcpfn::{Builder, Kind};
    ///
    /// async fn without_icons(_: Ctx, _: Kind, mut definitions: Vec<Value>) -> Result<Vec<Value>> {
    ///     for definition in definitions.iter_mut().filter_map(Value::as_object_mut) {
    ///         definition.remove("icons");
    ///     }
    ///     Ok(definitions)
    /// }
    ///
    /// let builder = Builder::new("notes", "1.0").on_list(without_icons);
    /// ```
    pub fn on_list<F>(
        self,
        hook: impl Fn(Ctx, Kind, Vec<Value>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<Value>>> + Send + 'static,
    {
        let hook = move |ctx, kind, definitions| Box::pin(hook(ctx, kind, definitions)) as _;
        self.with(|plan| plan.settings.list_hooks.push(Box::new(hook)))
    }

    /// Runs `around` each time that a client calls a tool, reads a resource or gets a prompt. The
    /// first middleware added is the outermost.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// async fn no_negatives(call: mcpfn::Call) -> Result<Output> {
    ///     if call.arguments()?["a"].as_i64().is_some_and(|a| a < 0) {
    ///         bail!("`a` must not be negative.");
    ///     }
    ///     call.run().await
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).middleware(no_negatives).build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(client.call("add", json!({"a": -1, "b": 3})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub fn middleware<F>(self, around: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Output>> + Send + 'static,
    {
        self.with(|plan| {
            plan.settings.has_own_middleware = true;
            plan.settings.middleware.push(Arc::new(move |call| Box::pin(around(call))))
        })
    }

    /// Adds middleware that allows each caller a burst of `calls`, which refills evenly over
    /// `period`. Each replica counts for itself, and callers that are not authenticated share one
    /// allowance.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// use std::time::Duration;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).rate_limit(1, Duration::from_secs(3600)).build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(!client.call("add", json!({"a": 2, "b": 3})).await?.is_error());
    /// assert!(client.call("add", json!({"a": 2, "b": 3})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub fn rate_limit(self, calls: u32, period: Duration) -> Self {
        self.with(|plan| plan.settings.middleware.push(setup::rate_limit(calls, period)))
    }

    /// Like [`rate_limit`](Builder::rate_limit), with one allowance across the replicas that share
    /// a Redis. It costs each call a round trip. While Redis is down, each replica counts for
    /// itself.
    ///
    /// ```
    /// let minute = std::time::Duration::from_secs(60);
    /// let builder = mcpfn::Builder::new("notes", "1.0").shared_rate_limit(100, minute);
    /// ```
    pub fn shared_rate_limit(self, calls: u32, period: Duration) -> Self {
        self.with(|plan| plan.settings.middleware.push(setup::shared_rate_limit(calls, period)))
    }

    /// Sets a rate limit for completions, the suggestions that a user gets while typing an
    /// argument. They do not pass through middleware, and they come with each key that is typed, so
    /// they have an allowance of their own.
    ///
    /// ```
    /// let second = std::time::Duration::from_secs(1);
    /// let builder = mcpfn::Builder::new("notes", "1.0").completion_rate_limit(20, second);
    /// ```
    pub fn completion_rate_limit(self, calls: u32, period: Duration) -> Self {
        let rate = setup::RateLimit::new(calls, period, "completion_rate_limit");
        self.with(|plan| plan.settings.completion_rates.push(rate))
    }

    /// Adds middleware that turns a result of more than `bytes`, as it is sent, into an error.
    ///
    /// A tool's data is sent twice: as structured content, and as text. If the result fits without
    /// the copy as text, a short note takes the place of that copy.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Show the whole log.
    /// #[tool]
    /// fn show_log() -> String {
    ///     "A line.\n".repeat(1000)
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(show_log).max_result_size(1000).build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(client.call("show_log", json!({})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub fn max_result_size(self, bytes: usize) -> Self {
        self.with(|plan| plan.settings.middleware.push(setup::max_result_size(bytes)))
    }

    /// Lets the model read every error whole, with its causes. Use it only if no error can hold a
    /// secret. Otherwise the model reads what was written for it, and the rest goes to the log.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Read a number.
    /// #[tool]
    /// fn parse(text: &str) -> Result<u64> {
    ///     Ok(text.parse()?)
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(parse).show_errors().build()?;
    /// let model = Client::builder(&server).hide_errors().connect().await;
    /// let reply = model.call("parse", json!({"text": "ten"})).await?;
    /// assert_eq!(reply.text(), "invalid digit found in string");
    /// # Ok(()) }
    /// ```
    pub fn show_errors(self) -> Self {
        self.with(|plan| plan.settings.show_errors = true)
    }

    /// Treats an item as absent for callers that lack its scopes. They then get no 403 response,
    /// which would have told their client which scopes to ask for.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Reset the database.
    /// #[tool(scopes = ["admin"])]
    /// fn reset() {}
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(reset).hide_forbidden().build()?;
    /// let guest = Client::builder(&server).caller(Caller::new("guest")).connect().await;
    /// assert!(guest.tools().await?.is_empty());
    /// # Ok(()) }
    /// ```
    pub fn hide_forbidden(self) -> Self {
        self.with(|plan| plan.settings.hide_forbidden = true)
    }

    /// Chooses how input schemas are written. The environment variable `MCPFN_SCHEMA_STYLE`
    /// overrides it.
    ///
    /// ```
    /// use mcpfn::{Builder, SchemaStyle};
    ///
    /// let builder = Builder::new("notes", "1.0").schema_style(SchemaStyle::OpenAiStrict);
    /// ```
    pub fn schema_style(self, style: SchemaStyle) -> Self {
        self.with(|plan| plan.settings.schema_style = style)
    }

    /// Turns off the repair of tools' arguments, such as reading `"2"` as `2`, and refuses even
    /// the keys that hosts add.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).strict_arguments().build()?;
    /// let client = Client::connect(&server).await;
    /// assert!(client.call("add", json!({"a": "2", "b": 3})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub fn strict_arguments(self) -> Self {
        self.with(|plan| plan.settings.strict_arguments = true)
    }

    /// Ignores these keys among a call's arguments, for a host that adds keys of its own. Any other
    /// key that a function does not take is refused, but for those that hosts are known to add.
    ///
    /// `"*"` ignores every unknown key, unless it looks like a misspelling. A filter whose name the
    /// model gets wrong is then no filter at all.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// # use mcpfn::testing::Client;
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let server = server!(add).ignore_arguments(["traceId"]).build()?;
    /// let client = Client::connect(&server).await;
    /// assert_eq!(client.call("add", json!({"a": 2, "b": 3, "traceId": "7"})).await?.text(), "5");
    /// assert!(client.call("add", json!({"a": 2, "b": 3, "c": 4})).await?.is_error());
    /// # Ok(()) }
    /// ```
    pub fn ignore_arguments(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|plan| plan.settings.ignored_arguments.extend(keys.into_iter().map(Into::into)))
    }

    /// Sets how long clients may cache the lists of tools, resources and prompts. Default: not at
    /// all.
    ///
    /// ```
    /// let hour = std::time::Duration::from_secs(3600);
    /// let builder = mcpfn::Builder::new("notes", "1.0").list_ttl(hour);
    /// ```
    pub fn list_ttl(self, ttl: Duration) -> Self {
        self.with(|plan| plan.settings.list_ttl = ttl)
    }

    /// Changes the server's [`Limits`], such as its timeouts and the size of a message.
    ///
    /// ```
    /// let builder = mcpfn::Builder::new("notes", "1.0").limits(|limits| {
    ///     limits.max_in_flight = 64;
    ///     limits.call_timeout = std::time::Duration::from_secs(30);
    /// });
    /// ```
    pub fn limits(self, change: impl FnOnce(&mut Limits)) -> Self {
        self.with(|plan| change(&mut plan.settings.limits))
    }

    /// Sets the key that encrypts session ids and the state of questions, in place of the
    /// environment variable `MCPFN_KEY`. With neither, a server with a SQLite file keeps one beside
    /// that, and in any other, each process makes up its own.
    ///
    /// A key is 64 hex digits. Older keys may follow it, after commas.
    ///
    /// ```no_run
    /// let key = std::fs::read_to_string("/run/secrets/notes-key")?;
    /// let builder = mcpfn::Builder::new("notes", "1.0").key(key.trim());
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn key(self, keys: impl Into<String>) -> Self {
        self.with(|plan| plan.keys = Some(keys.into()))
    }

    /// Sets the URL of the Redis that replicas share, in place of the environment variable
    /// `MCPFN_REDIS_URL`. The replicas must share a [`key`](Builder::key) too.
    ///
    /// ```no_run
    /// let builder = mcpfn::Builder::new("notes", "1.0")
    ///     .redis("redis://127.0.0.1:6379")
    ///     .key(std::env::var("NOTES_KEY")?);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    #[cfg(feature = "redis")]
    pub fn redis(mut self, url: impl Into<String>) -> Self {
        self.stores.redis_url = Some(url.into());
        self
    }

    /// Keeps sessions, handles and tasks in this SQLite file, in place of the environment variable
    /// `MCPFN_SQLITE_PATH`. The file is opened, or made, when the server is built.
    ///
    /// ```no_run
    /// let builder = mcpfn::Builder::new("notes", "1.0").sqlite("/var/lib/notes/state.sqlite");
    /// ```
    #[cfg(feature = "sqlite")]
    pub fn sqlite(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        self.stores.sqlite_path = Some(path.into());
        self
    }

    /// Keeps all that replicas share in a [store](crate::store) of your own, in place of Redis. The
    /// replicas must share a [`key`](Builder::key) too.
    pub fn store(self, backend: impl Backend + 'static) -> Self {
        self.with(|plan| plan.replicas = Some(Replicas::new(Arc::new(backend))))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn public_url(&self) -> Option<String> {
        #[cfg(feature = "http")]
        return self.http.as_ref()?.given_public_url().map(String::from);
        #[cfg(not(feature = "http"))]
        None
    }

    /// Sets the options for HTTP, whether it is served by `run` or by [`crate::http`]. A later call
    /// changes only what its options set, so it never drops an `Auth`.
    ///
    /// ```
    /// use mcpfn::http::{Auth, Options};
    ///
    /// let options = Options::new()
    ///     .public_url("https://notes.example.com/mcp")
    ///     .auth(Auth::token("a long random secret"));
    /// let builder = mcpfn::Builder::new("notes", "1.0").http(options);
    /// ```
    #[cfg(feature = "http")]
    pub fn http(mut self, options: mcpfn_http::Options) -> Self {
        self.http = Some(self.http.unwrap_or_default().and(options));
        self
    }

    /// Awaits `hook` before the server serves. Use it to start background work. An error stops the
    /// program.
    ///
    /// It does not run for [`build`](Builder::build), nor for the commands that only describe the
    /// server, such as `list` and `manifest`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use mcpfn::{Builder, Server, sleep, spawn};
    ///
    /// let builder = Builder::new("clock", "1.0").on_start(async |server: Server| {
    ///     spawn(async move {
    ///         loop {
    ///             sleep(Duration::from_secs(1)).await;
    ///             server.notifier().resource_updated("clock://now");
    ///         }
    ///     });
    ///     Ok(())
    /// });
    /// ```
    pub fn on_start<F>(mut self, hook: impl FnOnce(Server) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.plan.hooks.on_start.push(Box::new(|server| Box::pin(hook(server))));
        self
    }

    /// Awaits `hook` as the program ends, after the running calls have finished. Use it to flush
    /// and close. An error makes the program's exit code a failure, but does not keep later hooks
    /// from running.
    ///
    /// [`run`](Builder::run) runs these hooks. Other programs call [`Server::shutdown`].
    ///
    /// ```
    /// # struct Journal;
    /// # impl Journal {
    /// #     async fn flush(&self) -> std::io::Result<()> { Ok(()) }
    /// # }
    /// use mcpfn::{Builder, Server};
    ///
    /// let builder = Builder::new("notes", "1.0")
    ///     .state(Journal)
    ///     .on_stop(async |server: Server| Ok(server.state::<Journal>()?.flush().await?));
    /// ```
    pub fn on_stop<F>(mut self, hook: impl FnOnce(Server) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.plan.hooks.on_stop.push(Box::new(|server| Box::pin(hook(server))));
        self
    }

    /// Builds the server, makes the state of `state_with`, and runs the `on_start` hooks. Serve it
    /// in any way you like, and end with [`Server::shutdown`].
    ///
    /// ```no_run
    /// use mcpfn::prelude::*;
    ///
    /// #[tokio::main(flavor = "current_thread")]
    /// async fn main() -> Result<()> {
    ///     let server = server!().start().await?;
    ///     mcpfn::stdio::serve(server.clone()).await?;
    ///     server.shutdown().await
    /// }
    /// ```
    pub async fn start(self) -> Result<Server> {
        env_var::check_required(&self.variables)?;
        let server = self.build()?;
        server.run_start_hooks().await?;
        Ok(server)
    }

    /// Builds the server, or reports every fault in its set-up. It runs none of your async code.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Say who runs the server.
    /// #[tool]
    /// fn owner(name: State<String>) -> String {
    ///     name.to_string()
    /// }
    ///
    /// # fn main() {
    /// assert!(server!(owner).build().is_err()); // Its state is missing.
    /// assert!(server!(owner).state("Ada".to_owned()).build().is_ok());
    /// # }
    /// ```
    pub fn build(self) -> Result<Server, BuildError> {
        let variable = env_var::value_of;
        let (mut plan, mut stores) = (self.plan, self.stores);
        #[cfg(feature = "http")]
        let has_login = self.http.as_ref().is_some_and(OptionsSetup::has_login);
        #[cfg(not(feature = "http"))]
        let has_login = false;
        stores.is_needed = has_login || plan.has_events();
        #[cfg(feature = "webhooks")]
        crate::webhooks::add_to(&mut plan, self.webhook_origins);
        #[cfg(feature = "http")]
        plan.settings.set_state(StateSlot::internal(mcpfn_http::setup::Card {
            name: self.card_name,
            info: plan.settings.info.clone(),
            description: self.package.description,
            homepage: self.package.homepage,
            repository: mcpfn_command::package::repository(self.package.repository),
        }));
        #[cfg(feature = "http")]
        add_http_options(&mut plan, self.http);
        #[cfg(feature = "openapi")]
        for api in self.apis {
            match mcpfn_openapi::into_tools(api) {
                Ok(tools) => plan.items.extend(tools),
                Err(fault) => plan.faults.push(format!("OpenAPI: {fault}")),
            }
        }
        #[cfg(feature = "proxy")]
        self.upstreams.add_to(&mut plan);
        #[cfg(feature = "metrics")]
        if let Some((calls, address)) = self.metrics {
            let listen = async move |server| mcpfn_metrics::listen(server, calls, &address).await;
            plan.hooks.on_start.push(Box::new(|server| Box::pin(listen(server))));
        }
        #[cfg(feature = "search")]
        if let Some(search) = self.search {
            search.add_to(&mut plan);
        }
        plan.keys = plan.keys.or_else(|| variable("MCPFN_KEY"));
        match variable("MCPFN_SCHEMA_STYLE").map(|name| schema_style(&name)) {
            Some(Ok(style)) => plan.settings.schema_style = style,
            Some(Err(fault)) => plan.faults.push(fault),
            None => {}
        }
        let chosen = stores.add_to(&mut plan);
        plan.faults.extend(chosen.err().map(|fault| fault.to_string()));
        plan.build()
    }
}

#[cfg(feature = "http")]
fn add_http_options(plan: &mut Plan, options: Option<mcpfn_http::Options>) {
    for (prefix, mounted) in &plan.mounts {
        if mounted.state::<mcpfn_http::Options>().is_ok_and(|options| options.has_auth()) {
            plan.faults.push(format!(
                "the server that is mounted as `{prefix}` has an `Auth`, which would not guard its items here; give the `Auth` to the outer server alone, and guard those items with scopes"
            ));
        }
    }
    if let Some(options) = options {
        plan.faults.extend(options.check().err().map(|fault| fault.to_string()));
        plan.needed_states
            .extend(options.needed_states().into_iter().map(|one| (one, "the `Auth`")));
        plan.settings.set_state(StateSlot::internal(options));
    }
}

fn schema_style(name: &str) -> Result<SchemaStyle, String> {
    match name.trim().replace(['-', '_'], "").to_lowercase().as_str() {
        "portable" => Ok(SchemaStyle::Portable),
        "full" => Ok(SchemaStyle::Full),
        "openaistrict" => Ok(SchemaStyle::OpenAiStrict),
        _ => Err(format!(
            "MCPFN_SCHEMA_STYLE is {name:?}; set it to portable, full or openai-strict"
        )),
    }
}
