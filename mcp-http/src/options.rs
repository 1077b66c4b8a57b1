//! How a server is served over HTTP.

use std::time::Duration;

use mcpfn_core::setup::StateType;

use crate::auth::Auth;
use crate::setup_error::SetupError;
use crate::subjects;

/// Settings for serving over HTTP. Pass them to `Builder::http`, which adds them to any that it
/// was given before.
///
/// ```
/// use mcpfn::http::{Auth, Options};
///
/// let options = Options::new()
///     .public_url("https://notes.example.com/mcp")
///     .auth(Auth::token("a long random secret"));
/// let builder = mcpfn::Builder::new("notes", "1.0").http(options);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) public_url: Option<String>,
    pub(crate) hosts: Vec<String>,
    pub(crate) origins: Vec<String>,
    /// Each that was given. A second is a fault, as one of the two would be dropped.
    pub(crate) auths: Vec<Auth>,
    sse: Option<bool>,
    replay: bool,
    max_connections: Option<usize>,
    idle_timeout: Option<Duration>,
    keep_alive: Option<Duration>,
}

/// The options that have defaults, with those filled in.
#[derive(Clone)]
pub(crate) struct Settings {
    pub sse: bool,
    pub replay: bool,
    pub max_connections: usize,
    pub idle_timeout: Duration,
    pub keep_alive: Duration,
}

fn workable(wait: Duration) -> Duration {
    wait.clamp(Duration::from_millis(4), Duration::from_secs(365 * 24 * 3600))
}

impl Options {
    /// Makes the default options. They ask for no token, and so serve only loopback. A request's
    /// `Host` must be `localhost` or an IP address, and it must not come from a web page elsewhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the endpoint's URL as clients see it, such as `https://example.com/api/mcp`. Its host
    /// and origin are allowed, and OAuth tokens must be issued for it. With no path, both `/mcp`
    /// and `/` are served.
    pub fn public_url(self, url: impl Into<String>) -> Self {
        Options { public_url: Some(url.into()), ..self }
    }

    /// Allows another name in the `Host` header; `*.example.com` allows all under that one, and `*`
    /// any. `localhost` and IP addresses are always allowed.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().allow_host("notes").allow_host("*.example.com");
    /// ```
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// Lets browser pages from an origin call the server (CORS), or with `*`, pages from any. Pages
    /// on loopback are always allowed.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().allow_origin("https://app.example.com");
    /// ```
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Requires credentials, most often a bearer token, with every MCP request. [`Auth`] says how
    /// they are checked. A server takes only one, so join several with [`Auth::or`].
    pub fn auth(mut self, auth: Auth) -> Self {
        self.auths.push(auth);
        // To say twice that there is none drops nothing.
        self.auths.dedup_by(|a, b| a.is_none() && b.is_none());
        self
    }

    /// Sets whether `/sse` and `/messages` serve the older HTTP+SSE transport, of revision
    /// 2024-11-05. Default: true.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().sse(false);
    /// ```
    pub fn sse(self, served: bool) -> Self {
        Options { sse: Some(served), ..self }
    }

    /// Lets a client of a 2025 revision resume a broken event stream, with `Last-Event-ID`, on any
    /// replica. Each event of a call that takes time is then stored for `Limits::replay_ttl`.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().replay();
    /// ```
    pub fn replay(self) -> Self {
        Options { replay: true, ..self }
    }

    /// Sets how many connections may be open. Default: 10,000.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().max_connections(500);
    /// ```
    pub fn max_connections(self, most: usize) -> Self {
        Options { max_connections: Some(most.min(1 << 28)), ..self }
    }

    /// Sets how long a connection may sit without a request, a body may take to arrive, and a
    /// client may leave a response unread. Default: 75 seconds, which outlasts the idle time of the
    /// common load balancers.
    ///
    /// ```
    /// let wait = std::time::Duration::from_secs(620);
    /// let options = mcpfn::http::Options::new().idle_timeout(wait);
    /// ```
    pub fn idle_timeout(self, wait: Duration) -> Self {
        Options { idle_timeout: Some(workable(wait)), ..self }
    }

    /// Sets how long a stream or a call may be silent before a comment is sent, to keep its
    /// connection open. Default: 15 seconds.
    ///
    /// ```
    /// let options = mcpfn::http::Options::new().keep_alive(std::time::Duration::from_secs(5));
    /// ```
    pub fn keep_alive(self, wait: Duration) -> Self {
        Options { keep_alive: Some(workable(wait)), ..self }
    }
}

impl Options {
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            sse: self.sse.unwrap_or(true),
            replay: self.replay,
            max_connections: self.max_connections.unwrap_or(10_000),
            idle_timeout: self.idle_timeout.unwrap_or(Duration::from_secs(75)),
            keep_alive: self.keep_alive.unwrap_or(Duration::from_secs(15)),
        }
    }
}

/// What the builder and the command line do with the options that they are given.
#[allow(missing_docs)]
pub trait OptionsSetup {
    /// These, with what `later` sets. Nothing goes back to its default, and no `Auth` is dropped.
    fn and(self, later: Options) -> Options;
    /// Reports the faults that are in the program, whatever its environment.
    fn check(&self) -> Result<(), SetupError>;
    fn has_auth(&self) -> bool;
    fn has_login(&self) -> bool;
    fn needed_states(&self) -> Vec<StateType>;
    fn given_public_url(&self) -> Option<&str>;
}

impl OptionsSetup for Options {
    fn and(mut self, later: Options) -> Options {
        self.hosts.extend(later.hosts);
        self.origins.extend(later.origins);
        let joined = Options {
            public_url: later.public_url.or(self.public_url),
            sse: later.sse.or(self.sse),
            replay: later.replay || self.replay,
            max_connections: later.max_connections.or(self.max_connections),
            idle_timeout: later.idle_timeout.or(self.idle_timeout),
            keep_alive: later.keep_alive.or(self.keep_alive),
            ..self
        };
        later.auths.into_iter().fold(joined, Options::auth)
    }

    fn check(&self) -> Result<(), SetupError> {
        match &self.auths[..] {
            [] => Ok(()),
            [auth] => check_logins(auth).and(subjects::check(auth)),
            all if all.iter().any(Auth::is_none) => Err(SetupError::AuthAndNone),
            _ => Err(SetupError::TwoAuths),
        }
    }

    fn has_auth(&self) -> bool {
        self.auths.iter().any(|auth| !auth.is_none())
    }

    fn has_login(&self) -> bool {
        #[cfg(feature = "login")]
        return self
            .auths
            .iter()
            .cloned()
            .flat_map(Auth::flattened)
            .any(|auth| auth.login_settings().is_some());
        #[cfg(not(feature = "login"))]
        false
    }

    fn needed_states(&self) -> Vec<StateType> {
        let all = self.auths.iter().cloned().flat_map(Auth::flattened);
        all.flat_map(|auth| auth.needed_states).collect()
    }

    fn given_public_url(&self) -> Option<&str> {
        self.public_url.as_deref()
    }
}

#[cfg(feature = "login")]
fn check_logins(auth: &Auth) -> Result<(), SetupError> {
    let all = auth.clone().flattened();
    let advice = match &Vec::from_iter(
        all.iter().filter_map(|auth| Some((auth, auth.login_settings()?))),
    )[..]
    {
        [] => None,
        [(auth, settings)] => auth.fault.as_deref().or(settings.fault()).map(String::from),
        _ => Some("a server can have only one `Auth::login`".to_owned()),
    };
    advice.map_or(Ok(()), |advice| Err(SetupError::InAuth { advice }))
}

#[cfg(not(feature = "login"))]
fn check_logins(_: &Auth) -> Result<(), SetupError> {
    Ok(())
}
