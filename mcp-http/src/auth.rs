//! The settings that say how a request's caller is found.

use std::sync::Arc;

use mcpfn_core::login::Rule;
use mcpfn_core::setup::StateType;
use mcpfn_core::transport::sole_caller;
use mcpfn_core::{Caller, Result, Server, State};
use mcpfn_wire::shared::BoxFuture;
use mcpfn_wire::syntax::is_scope;
use sha2::{Digest, Sha256};

use crate::http_request::HttpRequest;
#[cfg(feature = "oauth")]
use crate::oauth::{ClaimRules, Login};
use crate::verify::{self, Rejection, Verify, users_verdict};
use crate::with_state::{Outcome, given_state};

const NOT_VALID: &str = "The token is not valid.";

type Checking = BoxFuture<Result<Option<Caller>>>;
pub(crate) type CallerHook = Arc<dyn Fn(&Server, Caller) -> Checking + Send + Sync>;

/// Authentication for a server over HTTP: how bearer tokens are checked, and with the `login` feature,
/// how they are issued.
///
/// ```
/// use mcpfn::http::{Auth, Options};
///
/// let options = Options::new().auth(Auth::token("a long random secret"));
/// let builder = mcpfn::Builder::new("notes", "1.0").http(options);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Auth {
    pub(crate) check: Check,
    pub(crate) issuer: Option<String>,
    #[cfg(feature = "oauth")]
    pub(crate) rules: ClaimRules,
    pub(crate) scope_prefix: Option<String>,
    pub(crate) subject_prefix: String,
    pub(crate) hooks: Vec<CallerHook>,
    /// With `None`, whoever has a valid token.
    pub(crate) allowed: Option<Vec<Rule>>,
    pub(crate) granted: Vec<(Rule, Vec<String>)>,
    pub(crate) implications: Vec<(String, Vec<String>)>,
    pub(crate) initial_scopes: Option<Vec<String>>,
    /// Those that were given to `or`.
    pub(crate) others: Vec<Auth>,
    pub(crate) needed_states: Vec<StateType>,
    pub(crate) fault: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Check {
    None,
    Own(Verify),
    #[cfg(feature = "oauth")]
    Jwt,
    #[cfg(feature = "oauth")]
    Introspection(Login),
    /// With the lifetime of its tokens.
    #[cfg(feature = "login")]
    Issued(mcpfn_login::Provider, std::time::Duration),
}

impl Auth {
    pub(crate) fn new(check: Check) -> Auth {
        Auth {
            check,
            issuer: None,
            #[cfg(feature = "oauth")]
            rules: ClaimRules::default(),
            scope_prefix: None,
            subject_prefix: String::new(),
            hooks: Vec::new(),
            allowed: None,
            granted: Vec::new(),
            implications: Vec::new(),
            initial_scopes: None,
            others: Vec::new(),
            needed_states: Vec::new(),
            fault: None,
        }
    }

    /// Whether it is `Auth::none()`, with nothing added that needs a caller.
    pub(crate) fn is_none(&self) -> bool {
        matches!(self.check, Check::None) && self.fault.is_none()
    }

    /// Itself, and then all that were given to its `or`. What it implies holds for those too.
    pub(crate) fn flattened(mut self) -> Vec<Auth> {
        let mut others: Vec<_> =
            std::mem::take(&mut self.others).into_iter().flat_map(Auth::flattened).collect();
        for other in &mut others {
            other.implications.extend(self.implications.iter().cloned());
        }
        [self].into_iter().chain(others).collect()
    }

    /// Written after `or`, a restriction would seem to hold for every way in.
    pub(crate) fn before_or(self, method: &str) -> Auth {
        let has_others = !self.others.is_empty();
        let has_no_callers = matches!(self.check, Check::None);
        self.faulty_if(
            has_others,
            &format!("`{method}` applies to one `Auth`, so call it on each before `or`"),
        )
        .faulty_if(has_no_callers, &format!("`Auth::none()` has no callers for `{method}`"))
    }

    pub(crate) fn faulty_if(mut self, is_faulty: bool, fault: &str) -> Auth {
        if is_faulty {
            self.fault.get_or_insert_with(|| fault.to_owned());
        }
        self
    }

    /// Asks for nothing, so anyone who can reach the server can use it. Without this or another
    /// `Auth`, a server refuses to serve beyond loopback or at a public URL. `MCPFN_TOKEN` still
    /// protects the server, if it is set.
    ///
    /// ```
    /// use mcpfn::http::{Auth, Options};
    ///
    /// let open_to_all = Options::new().public_url("https://docs.example.com/mcp").auth(Auth::none());
    /// ```
    pub fn none() -> Auth {
        Auth::new(Check::None)
    }

    /// Accepts one shared secret. Whoever has it is the subject `token`, with every scope.
    ///
    /// ```no_run
    /// let auth = mcpfn::http::Auth::token(std::env::var("NOTES_TOKEN")?);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn token(secret: impl AsRef<str>) -> Auth {
        let secret = secret.as_ref().trim();
        // Comparing digests takes a time that says nothing of the secret.
        let expected = Sha256::digest(secret);
        let auth = Auth::verifier(move |token| {
            std::future::ready(
                Ok((Sha256::digest(token) == expected).then(|| sole_caller("token"))),
            )
        });
        auth.faulty_if(secret.is_empty(), "the token given to `Auth::token` is empty")
    }

    /// Checks each token with a function of your own, such as a look-up of API keys. `None` refuses
    /// the token with 401. An error, or no answer in 30 seconds, is logged and answered with 503.
    ///
    /// ```
    /// # use mcpfn::{Caller, http::Auth};
    /// # async fn owner_of(_: &str) -> mcpfn::Result<Option<String>> { Ok(None) }
    /// let auth = Auth::verifier(async |key| Ok(owner_of(&key).await?.map(Caller::new)));
    /// ```
    pub fn verifier<F>(verify: impl Fn(String) -> F + Send + Sync + 'static) -> Auth
    where
        F: Future<Output = Result<Option<Caller>>> + Send + 'static,
    {
        Auth::of_token(move |_, token| Box::pin(verify(token)))
    }

    /// Like [`verifier`](Auth::verifier), but the function first takes some of the server's
    /// [`State`]. It can be async, or plain, in which case it runs on another thread and may block.
    ///
    /// ```
    /// # use std::collections::HashMap;
    /// # use mcpfn::{Caller, State, http::Auth};
    /// struct Keys(HashMap<String, String>);
    ///
    /// let auth =
    ///     Auth::verifier_with_state(|keys: State<Keys>, key| Ok(keys.0.get(&key).map(Caller::new)));
    /// ```
    pub fn verifier_with_state<T: Send + Sync + 'static, R: Outcome<M>, M: 'static>(
        verify: impl Fn(State<T>, String) -> R + Send + Sync + 'static,
    ) -> Auth {
        Auth::of_token(given_state(verify)).needing::<T>()
    }

    fn of_token(verify: impl Fn(&Server, String) -> Checking + Send + Sync + 'static) -> Auth {
        Auth::new(Check::Own(verify::of_token(move |server, token| {
            let outcome = verify(server, token);
            Box::pin(async { users_verdict(outcome.await, Rejection::Invalid(NOT_VALID)) })
        })))
    }

    fn needing<T: 'static>(mut self) -> Auth {
        self.needed_states.push(StateType::of::<T>());
        self
    }

    /// Like [`verifier`](Auth::verifier), but the function gets the whole request, which need not
    /// have a bearer token.
    ///
    /// ```
    /// # use mcpfn::{Caller, http::Auth};
    /// # async fn owner_of(_: &str) -> mcpfn::Result<Option<String>> { Ok(None) }
    /// let auth = Auth::request_verifier(async |request| match request.header("x-api-key") {
    ///     Some(key) => Ok(owner_of(key).await?.map(Caller::new)),
    ///     None => Ok(None),
    /// });
    /// ```
    pub fn request_verifier<F>(verify: impl Fn(HttpRequest) -> F + Send + Sync + 'static) -> Auth
    where
        F: Future<Output = Result<Option<Caller>>> + Send + 'static,
    {
        Auth::of_request(move |_, request| Box::pin(verify(request)))
    }

    /// Like [`verifier_with_state`](Auth::verifier_with_state), for the whole request.
    pub fn request_verifier_with_state<T: Send + Sync + 'static, R: Outcome<M>, M: 'static>(
        verify: impl Fn(State<T>, HttpRequest) -> R + Send + Sync + 'static,
    ) -> Auth {
        Auth::of_request(given_state(verify)).needing::<T>()
    }

    fn of_request(
        verify: impl Fn(&Server, HttpRequest) -> Checking + Send + Sync + 'static,
    ) -> Auth {
        Auth::new(Check::Own(Arc::new(move |server, request| {
            let refusal = request
                .bearer_token()
                .map_or(Rejection::Missing, |_| Rejection::Invalid(NOT_VALID));
            let outcome = verify(server, request.clone());
            Box::pin(async { users_verdict(outcome.await, refusal) })
        })))
    }

    /// Also accepts the callers that `other` accepts. All but one of the joined `Auth`s need a
    /// [`subject_prefix`](Auth::subject_prefix), unless they have the same issuer.
    ///
    /// ```
    /// # use mcpfn::http::Auth;
    /// // Two callers, `token` and `ops#token`, with sessions and data of their own.
    /// let ops = Auth::token("another team's secret").subject_prefix("ops#");
    /// let auth = Auth::token("one team's secret").or(ops);
    /// ```
    pub fn or(mut self, other: Auth) -> Auth {
        self.others.push(other);
        self
    }

    /// Puts `prefix` before the subject of each of its callers, so that they cannot be taken for
    /// those of another `Auth`. Sessions and data belong to subjects, so choose it once.
    pub fn subject_prefix(self, prefix: impl Into<String>) -> Auth {
        Auth { subject_prefix: prefix.into(), ..self }.before_or("subject_prefix")
    }

    /// Passes each caller through `change`, which can read the token's claims, look the user up,
    /// and give another subject or more scopes. It runs for each request, and refuses as a verifier
    /// does.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.map_caller(async |caller| match caller.claims()["team"].as_str() {
    ///     Some("ops") => Ok(Some(caller.with_scopes(["deploy"]))),
    ///     Some(_) => Ok(Some(caller)),
    ///     None => Ok(None),
    /// });
    /// ```
    pub fn map_caller<F>(mut self, change: impl Fn(Caller) -> F + Send + Sync + 'static) -> Auth
    where
        F: Future<Output = Result<Option<Caller>>> + Send + 'static,
    {
        self.hooks.push(Arc::new(move |_, caller| Box::pin(change(caller))));
        self.before_or("map_caller")
    }

    /// Like [`map_caller`](Auth::map_caller), with a function such as
    /// [`verifier_with_state`](Auth::verifier_with_state) takes.
    pub fn map_caller_with_state<T: Send + Sync + 'static, R: Outcome<M>, M: 'static>(
        mut self,
        change: impl Fn(State<T>, Caller) -> R + Send + Sync + 'static,
    ) -> Auth {
        self.hooks.push(Arc::new(given_state(change)));
        self.needing::<T>().before_or("map_caller_with_state")
    }

    /// Tells clients, through the protected resource metadata, which issuer (authorization server)
    /// to get a token from.
    ///
    /// ```
    /// # use mcpfn::{Caller, http::Auth};
    /// # async fn check_token(_: String) -> mcpfn::Result<Option<Caller>> { Ok(None) }
    /// let auth = Auth::verifier(check_token).issuer("https://login.example.com");
    /// ```
    pub fn issuer(self, issuer: impl Into<String>) -> Auth {
        Auth { issuer: Some(issuer.into()), ..self }
    }

    /// Sets the prefix that the issuer wants before the name of each scope. Clients are told to ask
    /// for scopes with it, and a token may have them with it or without.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.scope_prefix("api://notes/");
    /// ```
    pub fn scope_prefix(self, prefix: impl Into<String>) -> Auth {
        let prefix = prefix.into();
        let auth = self.faulty_if(
            !is_scope(&prefix),
            "`Auth::scope_prefix` must be printable ASCII with no spaces or quotes",
        );
        Auth { scope_prefix: Some(prefix), ..auth }.before_or("scope_prefix")
    }

    /// Sets the scopes that a client is told to ask for at first. It asks for others when it gets a
    /// 403. Default: every scope that an item needs.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.initial_scopes(["notes:read"]);
    /// ```
    pub fn initial_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Auth {
        let scopes: Vec<_> = scopes.into_iter().map(Into::into).collect();
        let auth = self.faulty_if(
            !scopes.iter().all(|scope| is_scope(scope)),
            "each of `Auth::initial_scopes` must be printable ASCII with no spaces or quotes",
        );
        Auth { initial_scopes: Some(scopes), ..auth }
    }

    /// Grants the `narrower` scopes to whoever holds `scope`.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::token("secret");
    /// let auth = auth.implies("notes:admin", ["notes:read", "notes:write"]);
    /// ```
    pub fn implies(
        mut self,
        scope: impl Into<String>,
        narrower: impl IntoIterator<Item = impl Into<String>>,
    ) -> Auth {
        self.implications.push((scope.into(), narrower.into_iter().map(Into::into).collect()));
        self
    }
}

#[cfg(feature = "oauth")]
impl Auth {
    /// Accepts JWTs from an OAuth issuer, checked against the keys that it publishes. They must
    /// have its `iss`, the server's public URL as `aud`, an `exp` and a `sub`.
    ///
    /// ```
    /// use mcpfn::http::{Auth, Options};
    ///
    /// let options = Options::new()
    ///     .public_url("https://notes.example.com/mcp")
    ///     .auth(Auth::oauth("https://login.example.com"));
    /// ```
    pub fn oauth(issuer: impl Into<String>) -> Auth {
        Auth::new(Check::Jwt).issuer(issuer)
    }

    /// Accepts tokens of any form, by asking the issuer about each (RFC 7662). The server logs in
    /// to the issuer as the client with this id and secret. An answer is remembered for a minute.
    ///
    /// ```
    /// # use mcpfn::http::Auth;
    /// let auth = Auth::introspection("https://login.example.com", "notes", "secret");
    /// ```
    pub fn introspection(issuer: impl Into<String>, client_id: &str, secret: &str) -> Auth {
        Auth::new(Check::Introspection(Login::new(client_id, secret))).issuer(issuer)
    }

    /// Sets what a token must have in `aud`, for an issuer that does not put the server's URL
    /// there.
    ///
    /// ```
    /// # use mcpfn::http::Auth;
    /// let auth = Auth::oauth("https://login.example.com").audience("api://notes");
    /// ```
    pub fn audience(self, audience: impl Into<String>) -> Auth {
        self.with_rules("audience", |rules| rules.audiences = vec![audience.into()])
    }

    /// Like [`audience`](Auth::audience), but a token may have any one of several.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::oauth("https://login.example.com");
    /// let auth = auth.audiences(["api://notes", "https://notes.example.com/mcp"]);
    /// ```
    pub fn audiences(self, audiences: impl IntoIterator<Item = impl Into<String>>) -> Auth {
        let audiences = audiences.into_iter().map(Into::into).collect();
        self.with_rules("audiences", |rules| rules.audiences = audiences)
    }

    /// Looks for the audience in this claim, in place of `aud`.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::oauth("https://login.example.com");
    /// let auth = auth.audience_claim("client_id").audience("7a1b2c3d");
    /// ```
    pub fn audience_claim(self, claim: impl Into<String>) -> Auth {
        self.with_rules("audience_claim", |rules| rules.audience_claim = claim.into())
    }

    /// Also takes scopes from these claims, beside `scope` and `scp`. A name with dots reaches into
    /// objects, unless there is a claim of that very name.
    ///
    /// ```
    /// # let auth = mcpfn::http::Auth::oauth("https://login.example.com");
    /// let auth = auth.scopes_from(["permissions", "realm_access.roles"]);
    /// ```
    pub fn scopes_from(self, claims: impl IntoIterator<Item = impl Into<String>>) -> Auth {
        self.with_rules("scopes_from", |rules| {
            rules.scope_claims.extend(claims.into_iter().map(Into::into))
        })
    }

    /// Refuses a token unless it says that it is an access token: by `at+jwt` as its header's `typ`,
    /// `access` as its `token_use`, or `Bearer` as its `typ`. One that bears any mark of an ID token
    /// is always refused.
    ///
    /// ```
    /// let auth = mcpfn::http::Auth::oauth("https://login.example.com").access_tokens_only();
    /// ```
    pub fn access_tokens_only(self) -> Auth {
        self.with_rules("access_tokens_only", |rules| rules.wants_access_token = true)
    }

    fn with_rules(mut self, method: &str, change: impl FnOnce(&mut ClaimRules)) -> Auth {
        change(&mut self.rules);
        let is_own = !matches!(self.check, Check::Jwt | Check::Introspection(_) | Check::None);
        self.before_or(method).faulty_if(
            is_own,
            &format!("`{method}` applies only to `Auth::oauth` and `Auth::introspection`"),
        )
    }
}
