//! Joins a server's own issuer to its endpoint.

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use http_body_util::BodyExt;
use mcpfn_core::Server;
use mcpfn_login::{Issuer, LARGEST_BODY, Provider, Refusal, Route, Settings};

use crate::auth::{Auth, Check};
use crate::body::Body;
use crate::response::Response;
use crate::verify::{Rejection, Verify};

const TOKEN_LIFETIME: Duration = Duration::from_secs(15 * 60);

impl Auth {
    /// Has people log in at `provider`, and issues them this server's own tokens. Any host can then
    /// connect, with no registration at the provider. It needs an [`allow`](Auth::allow).
    ///
    /// ```no_run
    /// use mcpfn::http::{Auth, Options, Provider};
    ///
    /// let github = Provider::github("Ov23liEXAMPLE", std::env::var("CLIENT_SECRET")?);
    /// let options = Options::new()
    ///     .public_url("https://notes.example.com/mcp")
    ///     .auth(Auth::login(github).allow(["group:acme"]));
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn login(provider: Provider) -> Auth {
        Auth::new(Check::Issued(provider, TOKEN_LIFETIME))
    }

    /// Sets how long the access tokens of a [login](Auth::login) last. The provider is asked about a user
    /// at each refresh, so someone who is removed there loses access within this time. Default: 15 minutes.
    pub fn token_lifetime(mut self, lifetime: Duration) -> Auth {
        let Check::Issued(_, own) = &mut self.check else {
            return self.faulty_if(true, "`token_lifetime` applies only to `Auth::login`");
        };
        *own = lifetime.clamp(Duration::from_secs(1), Duration::from_secs(30 * 24 * 3600));
        self.before_or("token_lifetime")
    }

    pub(crate) fn login_settings(&self) -> Option<Settings> {
        let Check::Issued(provider, token_lifetime) = self.check.clone() else { return None };
        Some(Settings {
            provider,
            allowed: self.allowed.clone().unwrap_or_default(),
            granted: self.granted.clone(),
            token_lifetime,
        })
    }
}

pub(crate) fn verifier(issuer: Arc<Issuer>) -> Verify {
    Arc::new(move |server, request| {
        let Some(token) = request.bearer_token() else {
            return Box::pin(async { Err(Rejection::Missing) });
        };
        if let Some(caller) = issuer.recall(token) {
            return Box::pin(async { Ok(caller) });
        }
        let (issuer, server, token) = (issuer.clone(), server.clone(), token.to_owned());
        Box::pin(async move {
            issuer.verify(&server, &token).await.map_err(|refusal| match refusal {
                Refusal::Invalid(why) => Rejection::Invalid(why),
                Refusal::Unavailable(why) => Rejection::Unavailable(why),
            })
        })
    })
}

/// `wait` is how long the body may take to arrive.
pub(crate) async fn respond(
    (issuer, server): (&Arc<Issuer>, &Server),
    route: Route,
    parts: Arc<Parts>,
    body: impl http_body::Body,
    wait: Duration,
) -> Response {
    let read = async {
        let (mut body, mut bytes) = (std::pin::pin!(body), Vec::new());
        while let Some(frame) = body.frame().await {
            frame
                .ok()?
                .into_data()
                .into_iter()
                .for_each(|data| bytes::BufMut::put(&mut bytes, data));
            (bytes.len() <= LARGEST_BODY).then_some(())?;
        }
        Some(bytes)
    };
    let body = tokio::time::timeout(wait, read).await.ok().flatten();
    mcpfn_login::respond(issuer.clone(), server.clone(), route, parts, body)
        .await
        .map(|text| Body::whole(text.into()))
}
