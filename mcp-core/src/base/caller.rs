//! Who is making a request.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::now;

/// How far an issuer's clock may differ from ours.
pub const CLOCK_SKEW: Duration = Duration::from_secs(30);

/// Resolves when the `exp` among a caller's claims has passed, and never if there is none.
pub fn token_expiry(caller: Option<&Caller>) -> impl Future<Output = ()> + use<> {
    let expires = caller
        .and_then(|caller| Duration::try_from_secs_f64(caller.claims()["exp"].as_f64()?).ok());
    // A token that has only just expired was let in, and lasts until it would not be.
    let left = expires.map(|expires| {
        let grace_left = expires.saturating_add(CLOCK_SKEW).saturating_sub(now());
        expires.checked_sub(now()).unwrap_or(grace_left)
    });
    async move {
        match left {
            Some(left) => tokio::time::sleep(left).await,
            None => std::future::pending().await,
        }
    }
}

/// The authenticated identity behind a request. Take it as a parameter; a client cannot supply it.
///
/// Over stdio it is the user who started the process: the subject `local`, with every scope. Over
/// HTTP with no authorization there is no caller, so take an `Option<Caller>` there.
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// Say who you are.
/// #[tool]
/// fn whoami(caller: Caller) -> String {
///     let role = if caller.has_scope("admin") { "an admin" } else { "a user" };
///     format!("{} is {role}.", caller.subject())
/// }
///
/// assert_eq!(whoami(Caller::new("ann").with_scopes(["admin"])), "ann is an admin.");
/// ```
#[derive(Clone)]
pub struct Caller(Arc<Identity>);

/// It leaves out the claims, where a verifier may have put a token.
impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Identity { subject, scopes, .. } = &*self.0;
        f.debug_struct("Caller")
            .field("subject", subject)
            .field("scopes", scopes)
            .finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Identity {
    subject: String,
    /// `None` is every scope.
    scopes: Option<Vec<String>>,
    claims: Value,
    /// Every client of the server is this one caller.
    stands_for_all: bool,
}

impl Caller {
    /// Makes a caller with no scopes. The `subject` is the user's id: sessions, tasks and questions
    /// belong to it.
    pub fn new(subject: impl Into<String>) -> Self {
        Caller(Arc::new(Identity {
            subject: subject.into(),
            scopes: Some(Vec::new()),
            claims: Value::Null,
            stands_for_all: false,
        }))
    }

    /// Makes a caller that holds every scope.
    ///
    /// ```
    /// # use mcpfn::Caller;
    /// assert!(Caller::unrestricted("root").has_scope("notes:write"));
    /// assert!(!Caller::new("guest").has_scope("notes:write"));
    /// ```
    pub fn unrestricted(subject: impl Into<String>) -> Self {
        let mut caller = Caller::new(subject);
        Arc::make_mut(&mut caller.0).scopes = None;
        caller
    }

    pub(crate) fn stands_for_all(&self) -> bool {
        self.0.stands_for_all
    }

    /// Grants the caller more scopes.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        if let Some(held) = &mut Arc::make_mut(&mut self.0).scopes {
            held.extend(scopes.into_iter().map(Into::into));
        }
        self
    }

    /// Attaches whatever else is known about the caller, such as a token's claims.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// let caller = Caller::new("ann").with_claims(json!({"email": "ann@example.com"}));
    /// assert_eq!(caller.claims()["email"], "ann@example.com");
    /// ```
    pub fn with_claims(mut self, claims: Value) -> Self {
        Arc::make_mut(&mut self.0).claims = claims;
        self
    }

    /// The user's id.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// Whether the caller holds a scope.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.0.scopes.as_ref().is_none_or(|held| held.iter().any(|one| one == scope))
    }

    /// What is not authenticated belongs to the empty subject.
    pub(crate) fn subject_of(caller: Option<&Caller>) -> &str {
        caller.map_or("", Caller::subject)
    }

    pub(crate) fn holds(caller: Option<&Caller>, scopes: &[String]) -> bool {
        scopes.iter().all(|scope| caller.is_some_and(|caller| caller.has_scope(scope)))
    }

    /// All of it as JSON, for a task that another process may run.
    pub(crate) fn to_stored(&self) -> Value {
        let Identity { subject, scopes, claims, stands_for_all } = &*self.0;
        json!({"subject": subject, "scopes": scopes, "claims": claims, "standsForAll": stands_for_all})
    }

    pub(crate) fn from_stored(stored: &Value) -> Option<Caller> {
        Some(Caller(Arc::new(Identity {
            subject: stored["subject"].as_str()?.to_owned(),
            scopes: serde_json::from_value(stored.get("scopes")?.clone()).ok()?,
            claims: stored["claims"].clone(),
            stands_for_all: stored["standsForAll"] == true,
        })))
    }

    /// The claims that [`with_claims`](Caller::with_claims) attached, or null if there are none.
    pub fn claims(&self) -> &Value {
        &self.0.claims
    }

    /// Their email address, if the claims say that it is verified.
    pub fn email(&self) -> Option<&str> {
        let is_true = |claim: &str| self.claims()[claim] == true || self.claims()[claim] == "true";
        // The second is Entra's.
        self.claims()["email"].as_str().filter(|_| is_true("email_verified") || is_true("xms_edov"))
    }

    /// Their name, for showing. They may have chosen it themselves, so base no decision on it.
    pub fn name(&self) -> Option<&str> {
        self.claims()["name"].as_str()
    }

    /// Their groups, roles, organisations and teams: what the claims `groups`, `roles`, `cognito:groups`
    /// and `realm_access.roles` have.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let claims = self.claims();
        [
            &claims["groups"],
            &claims["roles"],
            &claims["cognito:groups"],
            &claims["realm_access"]["roles"],
        ]
        .into_iter()
        .flat_map(texts)
    }

    /// A GitHub account may have several.
    pub(crate) fn verified_addresses(&self) -> impl Iterator<Item = &str> {
        self.email().into_iter().chain(texts(&self.claims()["verified_emails"]))
    }
}

/// Whoever could start the process.
pub fn local_caller() -> Caller {
    sole_caller("local")
}

/// The one caller of a server that cannot tell its clients apart.
pub fn sole_caller(subject: &str) -> Caller {
    let mut caller = Caller::unrestricted(subject);
    Arc::make_mut(&mut caller.0).stands_for_all = true;
    caller
}

/// What an `Auth` does to the callers that it has accepted.
#[allow(missing_docs)]
pub trait Prefixing {
    /// Also grants each of its scopes that starts with `prefix`, without that.
    fn with_scopes_unprefixed(self, prefix: &str) -> Self;
    fn with_subject_prefixed(self, prefix: &str) -> Self;
}

impl Prefixing for Caller {
    fn with_scopes_unprefixed(self, prefix: &str) -> Self {
        let held = self.0.scopes.iter().flatten();
        let bare: Vec<_> =
            held.filter_map(|scope| scope.strip_prefix(prefix)).map(String::from).collect();
        if bare.is_empty() { self } else { self.with_scopes(bare) }
    }

    fn with_subject_prefixed(mut self, prefix: &str) -> Self {
        let identity = Arc::make_mut(&mut self.0);
        identity.subject.insert_str(0, prefix);
        identity.stands_for_all = false;
        self
    }
}

/// Whether `caller` is one user among others, and not whoever runs the server or has its one token.
pub fn is_one_of_many(caller: &Caller) -> bool {
    !caller.stands_for_all()
}

/// A string, or the strings in a list.
fn texts(claim: &Value) -> impl Iterator<Item = &str> {
    claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}
