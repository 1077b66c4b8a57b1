//! Sets a client up, and connects it.

#[cfg(feature = "http")]
mod http;
#[cfg(feature = "process")]
mod process;

#[cfg(feature = "process")]
pub use process::confined;

use std::sync::Arc;

use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::revision::Revision;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::client::Client;
use crate::clock::Clock;
use crate::error::{BoxError, Error, Result};
use crate::handlers::{Answer, Elicitation, Handler, Handlers, Traffic};
use crate::handshake::Handshake;
use crate::limits::Limits;
use crate::link::Identity;
use crate::notice::Log;

/// Sets up a [`Client`] before it connects. A mistake in a setting is reported when it connects.
///
/// ```no_run
/// use mcpfn::client::Client;
///
/// # async fn example() -> mcpfn::Result<()> {
/// let token = std::env::var("NOTES_TOKEN")?;
/// let builder = Client::builder().name("my-agent", "1.0").bearer(&token);
/// let client = builder.connect("https://notes.example.com/mcp").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "end with `.connect(url).await` or `.spawn(command).await`"]
pub struct ClientBuilder {
    info: Value,
    capabilities: Map<String, Value>,
    handlers: Handlers,
    limits: Limits,
    revision: Option<Revision>,
    /// They take the place of all others.
    only_capabilities: Option<Value>,
    #[cfg(feature = "http")]
    http: http::HttpSettings,
    #[cfg(feature = "process")]
    confinement: Option<crate::confinement::Confinement>,
    fault: Option<Error>,
}

impl Client {
    /// Makes a [`ClientBuilder`], which can be given credentials, handlers or limits.
    pub fn builder() -> ClientBuilder {
        ClientBuilder {
            info: json!({"name": "mcpfn", "version": env!("CARGO_PKG_VERSION")}),
            capabilities: Map::new(),
            handlers: Handlers::default(),
            limits: Limits::default(),
            revision: None,
            only_capabilities: None,
            #[cfg(feature = "http")]
            http: http::HttpSettings::default(),
            #[cfg(feature = "process")]
            confinement: None,
            fault: None,
        }
    }
}

impl ClientBuilder {
    /// Sets the name and version that the server is told. Default: mcpfn's own.
    pub fn name(self, name: &str, version: &str) -> Self {
        ClientBuilder { info: json!({"name": name, "version": version}), ..self }
    }

    /// Asks for this revision (version) of the protocol. Default: the latest that the server has.
    ///
    /// ```
    /// use mcpfn::Revision;
    /// use mcpfn::client::Client;
    ///
    /// let builder = Client::builder().revision(Revision::V2025_11_25);
    /// ```
    pub fn revision(self, revision: Revision) -> Self {
        ClientBuilder { revision: Some(revision), ..self }
    }

    /// Declares a capability, such as `extensions`. Each handler declares its own, so declare one
    /// of those only to give it settings, as with `{"tools": {}}` for `sampling`.
    ///
    /// ```
    /// use mcpfn::client::Client;
    /// use mcpfn::json;
    ///
    /// let builder = Client::builder().capability("extensions", json!({"com.example/audit": {}}));
    /// ```
    pub fn capability(mut self, name: &str, settings: Value) -> Self {
        if !settings.is_object() {
            return self.faulty(format!("The capability `{name}` must be a JSON object."));
        }
        self.capabilities.insert(name.to_owned(), settings);
        self
    }

    /// Declares just these capabilities, whatever handlers it has. It then takes tasks only if they
    /// include that extension.
    pub fn only_capabilities(self, capabilities: Value) -> Self {
        ClientBuilder { only_capabilities: Some(capabilities), ..self }
    }

    /// Changes the client's timeouts and size limits. [`Limits`] has an example.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }

    /// Answers the server's questions for the user. The protocol calls this elicitation.
    ///
    /// ```
    /// use mcpfn::client::{Answer, Client};
    ///
    /// let builder = Client::builder().on_elicitation(async |question| {
    ///     eprintln!("Nobody is here to answer: {}", question.message());
    ///     Ok(Answer::Decline)
    /// });
    /// ```
    pub fn on_elicitation<F>(
        mut self,
        handler: impl Fn(Elicitation) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Answer, BoxError>> + Send + 'static,
    {
        self.handlers.elicitation = Some(Arc::new(move |params| {
            let question = Elicitation(params);
            let answer = handler(question.clone());
            Box::pin(async move { answer.await?.into_result(&question) })
        }));
        self
    }

    /// Answers the server's requests for a model's reply, which the protocol calls sampling. The
    /// handler gets the parameters of `sampling/createMessage`, and gives its result.
    ///
    /// ```
    /// # use mcpfn::{Value, json};
    /// # async fn ask_model(_: &Value) -> std::io::Result<String> { Ok(String::new()) }
    /// let builder = mcpfn::client::Client::builder().on_sampling(async |params| {
    ///     let text = ask_model(&params["messages"]).await?;
    ///     let content = json!({"type": "text", "text": text});
    ///     Ok(json!({"role": "assistant", "model": "my-model", "content": content}))
    /// });
    /// ```
    pub fn on_sampling<F>(mut self, handler: impl Fn(Value) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        self.handlers.sampling = Some(Arc::new(move |params| Box::pin(handler(params))));
        self
    }

    /// Tells the server which folders it should work in, as `file://` URIs. The protocol calls
    /// these roots.
    ///
    /// ```
    /// let builder = mcpfn::client::Client::builder()
    ///     .on_roots(async || Ok(vec!["file:///home/ada/project".to_owned()]));
    /// ```
    pub fn on_roots<F>(mut self, handler: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<String>, BoxError>> + Send + 'static,
    {
        self.handlers.roots = Some(Arc::new(move |_| {
            let uris = handler();
            Box::pin(async {
                let roots: Value = uris.await?.iter().map(|uri| json!({"uri": uri})).collect();
                Ok(json!({"roots": roots}))
            })
        }));
        self
    }

    /// Passes the server's log messages to `handler`, from the level `least` up. The handler must
    /// not block.
    ///
    /// ```
    /// use mcpfn::LogLevel;
    /// use mcpfn::client::Client;
    ///
    /// let builder = Client::builder().on_log(LogLevel::Warning, |log| eprintln!("{}", log.data));
    /// ```
    pub fn on_log(
        mut self,
        least: LogLevel,
        handler: impl Fn(Log) + Send + Sync + 'static,
    ) -> Self {
        self.handlers.log = Some((least, Arc::new(handler)));
        self
    }

    /// Answers every kind of question with one handler. It gets the question's method, such as
    /// `elicitation/create`, and its parameters, and gives its result.
    pub fn on_question<F>(
        mut self,
        handler: impl Fn(&'static str, Value) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        let of_method = |method| -> Option<Handler> {
            let handler = handler.clone();
            Some(Arc::new(move |params| Box::pin(handler(method, params))))
        };
        self.handlers.elicitation = of_method("elicitation/create");
        self.handlers.sampling = of_method("sampling/createMessage");
        self.handlers.roots = of_method("roots/list");
        self
    }

    /// Shows `handler` the text of each message, and whatever a child writes to its stderr. The
    /// handler must not block.
    pub fn on_traffic(mut self, handler: impl Fn(Traffic, &str) + Send + Sync + 'static) -> Self {
        self.handlers.traffic = Some(Arc::new(handler));
        self
    }

    /// Connects over any pair of byte streams, such as the halves of a socket, with one JSON message
    /// to a line, as over stdio.
    pub async fn connect_on(
        self,
        input: impl AsyncRead + Unpin + Send + 'static,
        output: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Client> {
        Box::pin(self.handshake()?.with_streams(input, output)).await.map(Client::new)
    }

    fn faulty(mut self, why: String) -> Self {
        self.fault.get_or_insert(Error::invalid_input(why));
        self
    }

    fn handshake(&self) -> Result<Handshake> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let mut capabilities = self.handlers.capabilities();
        for (name, settings) in &self.capabilities {
            capabilities[name] = settings.clone();
        }
        Ok(Handshake {
            identity: Identity {
                info: self.info.clone(),
                capabilities: self.only_capabilities.clone().unwrap_or(capabilities),
                is_exact: self.only_capabilities.is_some(),
            },
            handlers: self.handlers.clone(),
            limits: self.limits.clone(),
            clock: Clock::default(),
            revision: self.revision,
        })
    }
}
