//! Describes a server whose items are served.

use std::sync::Arc;

use mcpfn_client::relay::words_of;
use mcpfn_client::{Client, ClientBuilder, Program};
use mcpfn_core::{Caller, Error, Result};
use mcpfn_wire::redact::Redactor;
use mcpfn_wire::shared::BoxFuture;

use crate::secrets;

type Connect =
    Arc<dyn Fn(ClientBuilder, Option<Caller>) -> BoxFuture<Result<Client>> + Send + Sync>;

/// Another server, whose tools, resources and prompts `Builder::proxy` serves. A URL or a command
/// line converts into one.
///
/// ```no_run
/// use mcpfn::prelude::*;
/// use mcpfn::proxy::Upstream;
///
/// fn main() -> ExitCode {
///     let files = Upstream::from("npx -y @modelcontextprotocol/server-filesystem /srv");
///     server!().proxy("files", files.exclude(["write_file"])).run()
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    pub(crate) connect: Connect,
    pub(crate) is_per_caller: bool,
    pub(crate) is_per_session: bool,
    pub(crate) included: Option<Vec<String>>,
    pub(crate) excluded: Vec<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) has_portable_schemas: bool,
    /// What it is called in errors and logs, if not by its prefix.
    pub(crate) label: Option<String>,
    /// What to hide in the log, in case the server repeats it.
    pub(crate) secrets: Redactor,
}

impl Upstream {
    /// Connects with a function of your own, which can set headers, OAuth or limits. It gets a
    /// client's builder, and ends it with `connect` or `spawn`. It runs again whenever the
    /// connection has been lost.
    ///
    /// ```
    /// # use mcpfn::proxy::Upstream;
    /// let tracker = Upstream::new(|client| {
    ///     client.bearer("secret").connect("https://tracker.example.com/mcp")
    /// });
    /// ```
    pub fn new<F, E>(connect: impl Fn(ClientBuilder) -> F + Send + Sync + 'static) -> Upstream
    where
        F: Future<Output = Result<Client, E>> + Send + 'static,
        E: Into<Error>,
    {
        Upstream::of(Arc::new(move |builder, _| {
            let connecting = connect(builder);
            Box::pin(async { connecting.await.map_err(Into::into) })
        }))
    }

    /// Gives each caller a connection of their own, with the credentials that `connect` gives it. A
    /// caller sees only the items that their connection lists. A request with no caller sees none.
    ///
    /// ```
    /// # use mcpfn::proxy::Upstream;
    /// # fn key_of(_: &str) -> String { String::new() }
    /// let tracker = Upstream::per_caller(|client, caller| {
    ///     client.bearer(&key_of(caller.subject())).connect("https://tracker.example.com/mcp")
    /// });
    /// ```
    pub fn per_caller<F, E>(
        connect: impl Fn(ClientBuilder, Caller) -> F + Send + Sync + 'static,
    ) -> Upstream
    where
        F: Future<Output = Result<Client, E>> + Send + 'static,
        E: Into<Error>,
    {
        let upstream = Upstream::of(Arc::new(move |builder, caller| {
            let connecting = caller.map(|caller| connect(builder, caller));
            Box::pin(async {
                connecting
                    .ok_or_else(|| Error::msg("There is no caller."))?
                    .await
                    .map_err(Into::into)
            })
        }));
        Upstream { is_per_caller: true, ..upstream }
    }

    fn of(connect: Connect) -> Upstream {
        Upstream {
            connect,
            is_per_caller: false,
            is_per_session: false,
            included: None,
            excluded: Vec::new(),
            scopes: Vec::new(),
            has_portable_schemas: false,
            label: None,
            secrets: Redactor::default(),
        }
    }

    /// Gives each of the proxy's sessions a connection of its own, for an upstream that keeps
    /// state. A client with no session gets one for its caller.
    ///
    /// ```
    /// let browser = mcpfn::proxy::Upstream::from("./browser-server").per_session();
    /// ```
    pub fn per_session(self) -> Upstream {
        Upstream { is_per_session: true, ..self }
    }

    /// Serves only the tools with these names, as the upstream spells them. A second call narrows
    /// the first.
    ///
    /// ```
    /// let notes = mcpfn::proxy::Upstream::from("./notes").include(["search", "read_note"]);
    /// ```
    pub fn include(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        let mut included: Vec<String> = tools.into_iter().map(Into::into).collect();
        // Like a second filter, a second list can only narrow the first.
        included.retain(|tool| self.included.as_ref().is_none_or(|earlier| earlier.contains(tool)));
        Upstream { included: Some(included), ..self }
    }

    /// Leaves out the tools with these names, as the upstream spells them.
    pub fn exclude(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        self.excluded.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets the scopes that a caller needs for any of its items.
    ///
    /// ```
    /// let billing = mcpfn::proxy::Upstream::from("./billing").scopes(["billing"]);
    /// ```
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Rewrites its tools' input schemas in the subset that hosts accept, as those of annotated
    /// functions are.
    ///
    /// ```
    /// let notes = mcpfn::proxy::Upstream::from("python3 notes.py").portable_schemas();
    /// ```
    pub fn portable_schemas(self) -> Upstream {
        Upstream { has_portable_schemas: true, ..self }
    }

    pub(crate) fn serves_tool(&self, name: &str) -> bool {
        let names = |list: &[String]| list.iter().any(|listed| listed == name);
        self.included.as_deref().is_none_or(names) && !names(&self.excluded)
    }
}

impl From<&str> for Upstream {
    fn from(target: &str) -> Upstream {
        let target = target.trim().to_owned();
        if target.starts_with("http://") || target.starts_with("https://") {
            let secrets = secrets::in_url(&target).into_iter().collect();
            return Upstream {
                secrets,
                ..Upstream::new(move |builder| builder.connect(target.clone()))
            };
        }
        let secrets = secrets::in_arguments(&words_of(&target)).into_iter().collect();
        let spawn = move |builder: ClientBuilder| builder.spawn(Program::from(&target));
        Upstream { secrets, ..Upstream::new(spawn) }
    }
}

impl From<String> for Upstream {
    fn from(target: String) -> Upstream {
        target.as_str().into()
    }
}
