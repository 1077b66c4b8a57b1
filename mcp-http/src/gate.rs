//! Finds who is calling.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use mcpfn_core::login::{ACCOUNT_CLAIM as ACCOUNT, Rule};
use mcpfn_core::transport::Prefixing;
use mcpfn_core::{Caller, Server};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::{self, find_member};
use mcpfn_wire::scan;
use mcpfn_wire::throttle::Throttle;
use serde_json::Value;

use crate::auth::{Auth, CallerHook, Check};
use crate::discovery::{Discovery, Urls};
use crate::http_request::HttpRequest;
#[cfg(feature = "oauth")]
use crate::oauth;
use crate::response::{self, Response};
use crate::setup_error::SetupError;
use crate::verify::{Rejection, Verify, users_verdict};

/// How long checking one request may take.
const VERIFY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CLAIMS_DEPTH: usize = 64;

/// An [`Auth`] at work for one endpoint.
#[derive(Clone)]
pub(crate) struct Gate {
    /// In the order in which they are tried.
    ways: Vec<Way>,
    pub discovery: Discovery,
    #[cfg(feature = "login")]
    pub login: Option<std::sync::Arc<mcpfn_login::Issuer>>,
}

/// One way to become a caller.
#[derive(Clone)]
struct Way {
    verify: Verify,
    issuer: Option<String>,
    kind: Kind,
    scope_prefix: Option<String>,
    allowed: Option<Vec<Rule>>,
    granted: Vec<(Rule, Vec<String>)>,
    hooks: Vec<CallerHook>,
    implications: Vec<(String, Vec<String>)>,
    /// What stands before the subjects of its callers.
    subject_prefix: String,
}

/// The issuer is asked last, so that it is shown no key that something else accepts.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
#[cfg_attr(not(feature = "login"), allow(dead_code))]
enum Kind {
    Login,
    Own,
    Jwt,
    Introspection,
}

impl Gate {
    pub(crate) fn new(auth: Auth, urls: Option<Urls>) -> Result<Gate, SetupError> {
        let all = auth.flattened();
        if let Some(fault) = all.iter().find_map(|auth| auth.fault.clone()) {
            return Err(SetupError::InAuth { advice: fault });
        }
        let mut issuers = Vec::new();
        #[cfg(feature = "login")]
        let login = match all.iter().find_map(Auth::login_settings) {
            Some(settings) => {
                let urls = urls.as_ref().ok_or(SetupError::NoPublicUrl)?.for_login();
                let login = mcpfn_login::Issuer::new(settings, urls)
                    .map_err(|advice| SetupError::InAuth { advice: advice.to_owned() })?;
                issuers.push(login.url().to_owned());
                Some(std::sync::Arc::new(login))
            }
            None => None,
        };
        #[cfg(feature = "login")]
        let of_login = login.clone().map(crate::login::verifier);
        #[cfg(not(feature = "login"))]
        let of_login = None;
        for issuer in all.iter().filter_map(|auth| auth.issuer.clone()) {
            if !issuers.contains(&issuer) {
                issuers.push(issuer);
            }
        }
        if urls.is_none() && !issuers.is_empty() {
            return Err(SetupError::NoPublicUrl);
        }
        // Clients log in at the first issuer.
        let advertised =
            all.iter().find(|auth| auth.issuer.is_some() && of_login.is_none()).unwrap_or(&all[0]);
        let discovery = Discovery {
            urls: urls.filter(|_| !issuers.is_empty()),
            issuers,
            initial_scopes: all.iter().find_map(|auth| auth.initial_scopes.clone()),
            scope_prefix: advertised.scope_prefix.clone().unwrap_or_default(),
        };
        let ways = all.into_iter().map(|auth| Way::new(auth, &discovery, of_login.clone()));
        let mut ways = ways.collect::<Result<Vec<_>, _>>()?;
        // A key that two accept must not get its subject from the order in which they were joined.
        ways.sort_by(|a, b| (a.kind, &a.subject_prefix).cmp(&(b.kind, &b.subject_prefix)));
        let asked: Vec<_> = ways.iter().filter(|way| way.kind == Kind::Introspection).collect();
        if asked.iter().any(|way| way.issuer != asked[0].issuer) {
            return Err(SetupError::TwoIntrospections);
        }
        Ok(Gate {
            ways,
            discovery,
            #[cfg(feature = "login")]
            login,
        })
    }

    pub(crate) async fn identify(
        &self,
        server: &Server,
        request: &HttpRequest,
    ) -> Result<Caller, Box<Response>> {
        let verdict = tokio::time::timeout(VERIFY_TIMEOUT, self.try_each(server, request)).await;
        let why = match verdict
            .unwrap_or_else(|elapsed| Err(Rejection::Unavailable(elapsed.to_string())))
        {
            Ok(caller) => return Ok(caller),
            Err(Rejection::Missing) => None,
            Err(Rejection::Invalid(why)) => Some(why),
            Err(Rejection::Unavailable(error)) => {
                static FAILURES: Throttle = Throttle::new();
                if let Some(count) = FAILURES.pass() {
                    tracing::error!(target: "mcpfn", ?error, count, "could not check a token");
                }
                let why =
                    RpcError::unavailable("Tokens cannot be checked just now. Try again shortly.");
                return Err(Box::new(response::json(
                    StatusCode::SERVICE_UNAVAILABLE,
                    why.response(None).text,
                )));
            }
        };
        let message = why.unwrap_or("Send a token, as `Authorization: Bearer TOKEN`.");
        let mut response = response::refusal(StatusCode::UNAUTHORIZED, message);
        self.discovery.ask_for_token(&mut response, server, &request.0, why);
        Err(Box::new(response))
    }

    async fn try_each(&self, server: &Server, request: &HttpRequest) -> Result<Caller, Rejection> {
        // A JWT that names one of our issuers goes nowhere else.
        let named =
            request.bearer_token().filter(|_| self.ways.len() > 1).and_then(issuer_named_in);
        let named = named.filter(|named| self.discovery.issuers.contains(named));
        let has_other_kinds = self.ways.iter().any(|way| way.kind != Kind::Jwt);
        let has_its_keys = self.ways.iter().any(|way| way.kind == Kind::Jwt && way.issuer == named);
        let is_candidate = |way: &&Way| match &named {
            Some(_) if has_its_keys && way.kind == Kind::Introspection => false,
            Some(_) => way.issuer == named,
            None => way.kind != Kind::Jwt || !has_other_kinds,
        };
        let mut rejection = Rejection::Missing;
        for way in self.ways.iter().filter(is_candidate) {
            if way.kind == Kind::Introspection && matches!(rejection, Rejection::Unavailable(_)) {
                break;
            }
            rejection = match ((way.verify)(server, request).await, rejection) {
                (Ok(caller), _) => return self.finish(server, way, caller).await,
                (Err(Rejection::Missing), earlier) | (_, earlier @ Rejection::Unavailable(_)) => {
                    earlier
                }
                (Err(later), _) => later,
            };
        }
        Err(rejection)
    }

    async fn finish(
        &self,
        server: &Server,
        way: &Way,
        mut caller: Caller,
    ) -> Result<Caller, Rejection> {
        if let Some(prefix) = &way.scope_prefix {
            caller = caller.with_scopes_unprefixed(prefix);
        }
        if way.allowed.as_ref().is_some_and(|rules| !Rule::any_allows(rules, Some(&caller))) {
            return Err(Rejection::Invalid("The token's user is not allowed here."));
        }
        let granted = way
            .granted
            .iter()
            .filter(|(rule, _)| rule.allows(&caller))
            .flat_map(|(_, scopes)| scopes);
        if let granted @ [_, ..] = &Vec::from_iter(granted)[..] {
            caller = caller.with_scopes(granted.iter().copied());
        }
        for hook in &way.hooks {
            let changed = hook(server, caller.clone()).await;
            let changed = users_verdict(
                changed,
                Rejection::Invalid("The token's user is not allowed here."),
            )?;
            caller = with_expiry_of(&caller, changed);
        }
        while let Some((_, narrower)) = way.implications.iter().find(|(scope, narrower)| {
            caller.has_scope(scope) && !narrower.iter().all(|one| caller.has_scope(one))
        }) {
            caller = caller.with_scopes(narrower);
        }
        if !way.subject_prefix.is_empty() {
            return Ok(caller.with_subject_prefixed(&way.subject_prefix));
        }
        let mut prefixes =
            self.ways.iter().map(|way| &way.subject_prefix).filter(|prefix| !prefix.is_empty());
        if prefixes.any(|prefix| caller.subject().starts_with(prefix)) {
            return Err(Rejection::Invalid("The token's subject is one of another issuer's."));
        }
        Ok(caller)
    }
}

impl Way {
    #[cfg_attr(not(feature = "login"), allow(unused_variables))]
    fn new(auth: Auth, discovery: &Discovery, of_login: Option<Verify>) -> Result<Way, SetupError> {
        #[cfg(feature = "oauth")]
        let claims = || {
            let urls = discovery.urls.as_ref().map(Urls::all).unwrap_or_default();
            oauth::Claims::new(auth.issuer.as_deref().unwrap_or_default(), auth.rules.clone(), urls)
        };
        let (kind, verify) = match &auth.check {
            Check::None => return Err(SetupError::NoneJoined),
            #[cfg(feature = "login")]
            Check::Issued(..) => (Kind::Login, of_login.ok_or(SetupError::NoPublicUrl)?),
            Check::Own(verify) => (Kind::Own, verify.clone()),
            #[cfg(feature = "oauth")]
            Check::Jwt => (Kind::Jwt, oauth::jwt::verifier(claims()?)),
            #[cfg(feature = "oauth")]
            Check::Introspection(login) => {
                (Kind::Introspection, oauth::introspection::verifier(claims()?, login.clone()))
            }
        };
        // A login applies its rules itself, and grants only what its user consented to.
        let (allowed, granted) =
            if kind == Kind::Login { Default::default() } else { (auth.allowed, auth.granted) };
        let Auth { issuer, scope_prefix, hooks, implications, subject_prefix, .. } = auth;
        Ok(Way {
            verify,
            issuer,
            kind,
            scope_prefix,
            allowed,
            granted,
            hooks,
            implications,
            subject_prefix,
        })
    }
}

/// The claims say when a caller's streams must end, and which login is theirs. A hook must lose neither.
fn with_expiry_of(original: &Caller, changed: Caller) -> Caller {
    let mut claims = changed.claims().clone();
    match (&mut claims, original.claims().get("exp")) {
        (Value::Null, _) => claims = original.claims().clone(),
        (Value::Object(claims), Some(expiry)) => {
            claims.extend(
                original.claims().get(ACCOUNT).map(|own| (ACCOUNT.to_owned(), own.clone())),
            );
            claims.entry("exp").or_insert(expiry.clone());
        }
        _ => {}
    }
    changed.with_claims(claims)
}

/// The `iss` of a JWT, by its own account.
fn issuer_named_in(token: &str) -> Option<String> {
    let claims =
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let claims = scan::whole(&claims, MAX_CLAIMS_DEPTH).ok()?;
    json::text(find_member(claims, "iss")?).map(String::from)
}
