//! Tells a client how to get a token: in the resource's metadata (RFC 9728), and in challenges.

use std::collections::BTreeSet;

use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use mcpfn_core::Server;
use mcpfn_wire::host::is_loopback;
use serde_json::json;

use crate::public_url::{PublicUrl, WELL_KNOWN};
use crate::response::{self, Response};

/// OpenID's own scopes, which no issuer wants a prefix for.
const STANDARD_SCOPES: [&str; 4] = ["openid", "profile", "email", "offline_access"];

/// The URLs that an endpoint is served at. A client holds the metadata to the one that it was given.
#[derive(Clone)]
pub(crate) struct Urls {
    /// The public URL's comes first.
    origins: Vec<String>,
    path: String,
    /// That of HTTP+SSE, if it lies outside `path`.
    sse_path: Option<String>,
    has_root: bool,
}

impl Urls {
    pub(crate) fn new(public: &PublicUrl, has_own_sse: bool) -> Urls {
        let aliases =
            ["localhost", "127.0.0.1", "[::1]"].into_iter().filter(|_| is_loopback(&public.host));
        let aliases = aliases.map(|host| public.origin.replacen(&public.host, host, 1));
        Urls {
            origins: [public.origin.clone()].into_iter().chain(aliases).collect(),
            path: public.path.clone(),
            sse_path: has_own_sse.then(|| format!("{}/sse", public.parent())),
            has_root: public.has_root,
        }
    }

    #[cfg(feature = "oauth")]
    pub(crate) fn all(&self) -> Vec<String> {
        let paths =
            [Some(self.path.as_str()), self.sse_path.as_deref(), self.has_root.then_some("")];
        let at = |origin| paths.into_iter().flatten().map(move |path| format!("{origin}{path}"));
        BTreeSet::from_iter(self.origins.iter().flat_map(at)).into_iter().collect()
    }

    #[cfg(feature = "login")]
    pub(crate) fn for_login(&self) -> mcpfn_login::Urls {
        mcpfn_login::Urls {
            origin: self.origins[0].clone(),
            path: self.path.clone(),
            resources: self.all(),
        }
    }

    /// The `Host` header only chooses among ours.
    fn origin_for(&self, parts: &Parts) -> &str {
        let header = || parts.headers.get(header::HOST)?.to_str().ok();
        let host = parts
            .uri
            .authority()
            .map(|authority| authority.as_str())
            .or_else(header)
            .unwrap_or_default();
        let is_named = |origin: &&String| {
            origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host))
        };
        self.origins.iter().find(is_named).unwrap_or(&self.origins[0])
    }

    /// The path that a client was given, if it has asked for `asked`. The root is empty.
    fn path_for(&self, asked: &str) -> &str {
        let asked = asked.trim_end_matches('/');
        match &self.sse_path {
            _ if asked.is_empty() && self.has_root => "",
            Some(sse)
                if asked != self.path
                    && (asked.ends_with("/sse") || asked.ends_with("/messages")) =>
            {
                sse
            }
            _ => &self.path,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Discovery {
    /// It is there if there are issuers.
    pub urls: Option<Urls>,
    pub issuers: Vec<String>,
    pub initial_scopes: Option<Vec<String>>,
    pub scope_prefix: String,
}

impl Discovery {
    /// The scopes that a client should ask for at first.
    fn first_scopes(&self, server: &Server) -> BTreeSet<String> {
        match &self.initial_scopes {
            Some(scopes) => scopes.iter().map(|scope| self.prefixed(scope)).collect(),
            None => server
                .items()
                .iter()
                .flat_map(|item| item.scopes())
                .map(|scope| self.prefixed(scope))
                .collect(),
        }
    }

    fn prefixed(&self, scope: &str) -> String {
        let is_whole = scope.starts_with(&self.scope_prefix) || STANDARD_SCOPES.contains(&scope);
        if is_whole { scope.to_owned() } else { format!("{}{scope}", self.scope_prefix) }
    }

    /// Has a 401 say how to log in. `why` is given if the request had a token.
    pub(crate) fn ask_for_token(
        &self,
        response: &mut Response,
        server: &Server,
        parts: &Parts,
        why: Option<&str>,
    ) {
        let scopes = Vec::from_iter(self.first_scopes(server)).join(" ");
        let mut parameters = why
            .map_or(Vec::new(), |why| vec![("error", "invalid_token"), ("error_description", why)]);
        parameters.extend((!scopes.is_empty()).then_some(("scope", scopes.as_str())));
        self.challenge(response, parts, &parameters);
    }

    /// Has a 403 name the scopes that are needed, which are separated by spaces.
    pub(crate) fn ask_for_scopes(&self, response: &mut Response, parts: &Parts, scopes: &str) {
        let scopes: Vec<_> = scopes.split(' ').map(|scope| self.prefixed(scope)).collect();
        self.challenge(
            response,
            parts,
            &[("error", "insufficient_scope"), ("scope", &scopes.join(" "))],
        );
    }

    /// No value has a quote: each is our own text, a URL or a scope.
    fn challenge(&self, response: &mut Response, parts: &Parts, parameters: &[(&str, &str)]) {
        let url = self.urls.as_ref().map(|urls| {
            [urls.origin_for(parts), WELL_KNOWN, urls.path_for(parts.uri.path())].concat()
        });
        let place = url.as_deref().map_or(("realm", "mcp"), |url| ("resource_metadata", url));
        let all: Vec<_> = parameters
            .iter()
            .chain([&place])
            .map(|(name, value)| format!("{name}=\"{value}\""))
            .collect();
        if let Ok(value) = HeaderValue::try_from(format!("Bearer {}", all.join(", "))) {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, value);
        }
    }

    pub(crate) fn metadata(&self, server: &Server, parts: &Parts) -> Option<Response> {
        let urls = self.urls.as_ref()?;
        let path = urls.path_for(parts.uri.path().strip_prefix(WELL_KNOWN)?);
        let mut metadata = json!({
            "resource": format!("{}{}", urls.origin_for(parts), if path.is_empty() { "/" } else { path }),
            "authorization_servers": self.issuers,
            "bearer_methods_supported": ["header"],
            "resource_name": server.name(),
        });
        let scopes = self.first_scopes(server);
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Some(response::json(StatusCode::OK, metadata.to_string()))
    }
}
