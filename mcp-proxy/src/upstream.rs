//! Describes a server whose items are served.

use std::process::Command;
use std::sync::Arc;

use mcpfn_client::relay::{Confinement, located, words_of};
use mcpfn_client::{Client, ClientBuilder, OAuth, Program};
use mcpfn_core::catalog::TransformDetails;
use mcpfn_core::login::Rule;
use mcpfn_core::{Caller, Error, Result, Transform};
use mcpfn_wire::redact::Redactor;
use mcpfn_wire::shared::BoxFuture;

use crate::caller_name::{Text, VARIABLE};
use crate::own_login::OwnLogin;
use crate::rules::ToolRules;
use crate::secrets;

type Connect =
    Arc<dyn Fn(ClientBuilder, Option<Caller>) -> BoxFuture<Result<Client>> + Send + Sync>;

/// Another server, whose tools, resources and prompts `Builder::proxy` serves. A URL or a command
/// line converts into one.
///
/// Each caller who can be told from the others gets a process or a session of their own, unless it is
/// [`shared`](Upstream::shared). In a command line's arguments, `${caller}` stands for a name that is
/// theirs alone. A child gets only the basic environment variables, and those that you give it.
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
    /// `${caller}` stands somewhere in it.
    pub(crate) names_caller: bool,
    pub(crate) is_per_session: bool,
    pub(crate) is_shared: bool,
    pub(crate) login: Option<OwnLogin>,
    /// It is not started again after a failure.
    pub(crate) is_tried_once: bool,
    pub(crate) confinement: Confinement,
    pub(crate) rules: ToolRules,
    pub(crate) scopes: Vec<String>,
    /// Each list must have a rule that is about the caller.
    pub(crate) allowed: Vec<Vec<Rule>>,
    pub(crate) overrides: Vec<Override>,
    /// It differs if anything that a file says of it does.
    pub(crate) fingerprint: String,
    pub(crate) has_portable_schemas: bool,
    /// What it is called in errors and logs, if not by its prefix.
    pub(crate) label: Option<String>,
    /// What to hide in the log, in case the server repeats it.
    pub(crate) secrets: Redactor,
    fault: Option<String>,
}

/// Changes to one of an upstream's tools.
#[derive(Clone)]
pub(crate) struct Override {
    /// Its name upstream, or here.
    pub tool: String,
    pub transform: Transform,
    /// A new name comes after the upstream's prefix.
    pub keeps_prefix: bool,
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

    /// A server that asks for OAuth. Each user of the gateway's login links their own account there.
    /// Over stdio, or if it is [`shared`](Upstream::shared), it uses the login that `mcpfn login` saved.
    ///
    /// ```
    /// use mcpfn::client::OAuth;
    ///
    /// let tracker = mcpfn::proxy::Upstream::oauth("https://tracker.example.com/mcp", OAuth::new());
    /// ```
    pub fn oauth(url: &str, oauth: OAuth) -> Upstream {
        let login =
            OwnLogin { url: url.trim().to_owned(), oauth, flags: Vec::new(), exchanges: false };
        Upstream { login: Some(login), ..url.into() }
    }

    /// A server whose issuer exchanges a user's token at the provider of the gateway's login for one of its
    /// own (RFC 8693), so that nobody has to link anything. `oauth` needs a client id and an issuer.
    pub fn token_exchange(url: &str, oauth: OAuth) -> Upstream {
        let mut upstream = Upstream::oauth(url, oauth);
        upstream.login.iter_mut().for_each(|login| login.exchanges = true);
        upstream
    }

    /// `connect` gets no caller for the connection that is everybody's.
    pub(crate) fn for_any_caller<F>(
        connect: impl Fn(ClientBuilder, Option<Caller>) -> F + Send + Sync + 'static,
    ) -> Upstream
    where
        F: Future<Output = Result<Client>> + Send + 'static,
    {
        Upstream::of(Arc::new(move |builder, caller| Box::pin(connect(builder, caller))))
    }

    fn of(connect: Connect) -> Upstream {
        Upstream {
            connect,
            is_per_caller: false,
            names_caller: false,
            is_per_session: false,
            is_shared: false,
            login: None,
            is_tried_once: false,
            confinement: Confinement::default(),
            rules: ToolRules::default(),
            scopes: Vec::new(),
            allowed: Vec::new(),
            overrides: Vec::new(),
            fingerprint: String::new(),
            has_portable_schemas: false,
            label: None,
            secrets: Redactor::default(),
            fault: None,
        }
    }

    /// Sets what it is called in errors and logs, and in the names that it gets if its own clash with
    /// another's. The default is its prefix.
    ///
    /// ```
    /// let prod = mcpfn::proxy::Upstream::from("https://prod.example.com/mcp").name("prod");
    /// ```
    pub fn name(self, name: impl Into<String>) -> Upstream {
        Upstream { label: Some(name.into()), ..self }
    }

    /// Has all callers use one process or session. Whatever it keeps for one, the others may read.
    ///
    /// ```
    /// let weather = mcpfn::proxy::Upstream::from("./weather-server").shared();
    /// ```
    pub fn shared(self) -> Upstream {
        Upstream { is_shared: true, ..self }
    }

    /// Gives each session a process or a connection of its own, which ends with it. A client with no
    /// session gets one for its caller, and is refused if it cannot be told from others.
    ///
    /// ```
    /// let browser = mcpfn::proxy::Upstream::from("./browser-server").per_session();
    /// ```
    pub fn per_session(self) -> Upstream {
        Upstream { is_per_session: true, ..self }
    }

    /// Sets an environment variable of its child process. The value is hidden in the log.
    ///
    /// ```
    /// let notes = mcpfn::proxy::Upstream::from("./notes").env("NOTES_DB", "notes.db");
    /// ```
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Upstream {
        let value = value.into();
        if value.contains(VARIABLE) {
            self.fault = Some(
                "in Rust, `${caller}` goes in a command line's arguments, and not in `env`"
                    .to_owned(),
            );
        }
        self.secrets.add(&value);
        self.confinement.variables.push((name.into(), value));
        self
    }

    /// Passes these of the gateway's environment variables on to its child process.
    ///
    /// ```
    /// let aws = mcpfn::proxy::Upstream::from("./aws-server").inherit_env(["AWS_PROFILE"]);
    /// ```
    pub fn inherit_env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        for name in names.into_iter().map(Into::into) {
            std::env::var(&name).iter().for_each(|value| self.secrets.add(value));
            self.confinement.inherited.push(name);
        }
        self
    }

    /// Passes all of the gateway's environment on to its child process, but for mcpfn's own secrets.
    pub fn inherit_all_env(mut self) -> Upstream {
        self.confinement.inherits_all = true;
        self
    }

    /// Serves only the tools with these names, as they are spelled upstream or here. `*` stands for any
    /// text. A second call narrows the first.
    ///
    /// ```
    /// let notes = mcpfn::proxy::Upstream::from("./notes").include(["search", "read_*"]);
    /// ```
    pub fn include(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        self.rules.included.push(tools.into_iter().map(Into::into).collect());
        self
    }

    /// Leaves out the tools with these names, upstream or here, whatever their case and separators. `*`
    /// stands for any text.
    pub fn exclude(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Upstream {
        self.rules.excluded.extend(tools.into_iter().map(Into::into));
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

    /// Shows its items only to those whom one of these rules is about. They are those of `Auth::allow`. A
    /// second call narrows the first.
    ///
    /// ```
    /// let billing = mcpfn::proxy::Upstream::from("./billing").allow(["group:finance"]);
    /// ```
    pub fn allow(mut self, rules: impl IntoIterator<Item = impl AsRef<str>>) -> Upstream {
        match Rule::parse_all(rules) {
            Ok(rules) => self.allowed.push(rules),
            Err(why) => self.fault = Some(why.to_string()),
        }
        self
    }

    /// Reshapes the tool with this name, upstream or here. A new name comes after the upstream's prefix.
    ///
    /// If the upstream has no such tool, none of its tools is served, since the one that was meant would go
    /// unguarded. If the tool has no such argument, that tool is not served.
    ///
    /// ```
    /// let notes = mcpfn::proxy::Upstream::from("./notes").transform("delete", |tool| tool.confirm());
    /// ```
    pub fn transform(
        mut self,
        tool: impl Into<String>,
        change: impl FnOnce(Transform) -> Transform,
    ) -> Upstream {
        let transform = change(Transform::default());
        self.overrides.push(Override { tool: tool.into(), transform, keeps_prefix: true });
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

    pub(crate) fn fault(&self) -> Option<String> {
        let exchanges = self.login.as_ref().is_some_and(|login| login.exchanges);
        let is_apart = self.is_per_caller || exchanges || self.names_caller || self.is_per_session;
        let both = "it cannot be `shared`, and also be set up for each caller or session";
        let of_override = |one: &Override| {
            Some(format!(
                "`{}` cannot be transformed: {}",
                one.tool.escape_debug(),
                one.transform.own_faults().first()?
            ))
        };
        let both = (self.is_shared && is_apart).then(|| both.to_owned());
        self.fault.clone().or(both).or_else(|| self.overrides.iter().find_map(of_override))
    }
}

impl From<&str> for Upstream {
    fn from(target: &str) -> Upstream {
        let target = target.trim().to_owned();
        let misplaced = "`${caller}` cannot be part of a URL or of a program's name";
        if target.starts_with("http://") || target.starts_with("https://") {
            return Upstream {
                secrets: secrets::in_url(&target).into_iter().collect(),
                fault: target.contains(VARIABLE).then(|| misplaced.to_owned()),
                ..Upstream::new(move |builder| builder.connect(target.clone()))
            };
        }
        let words = words_of(&target);
        let secrets = secrets::in_arguments(&words).into_iter().collect();
        let names_caller = target.contains(VARIABLE);
        let fault = words
            .first()
            .filter(|program| program.contains(VARIABLE))
            .map(|_| misplaced.to_owned());
        let spawn = move |builder: ClientBuilder, caller: Option<Caller>| {
            let program = words.split_first().map_or(Program::from(""), |(program, arguments)| {
                let mut command = Command::new(located(program));
                command
                    .args(arguments.iter().map(|word| Text::of(word).for_caller(caller.as_ref())));
                command.into()
            });
            async { Ok(builder.spawn(program).await?) }
        };
        Upstream { secrets, names_caller, fault, ..Upstream::for_any_caller(spawn) }
    }
}

impl From<String> for Upstream {
    fn from(target: String) -> Upstream {
        target.as_str().into()
    }
}
