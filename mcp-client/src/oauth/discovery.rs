//! Finds a server's issuer, and that issuer's endpoints.

use mcpfn_web::issuer::{Endpoint, IssuerError, Metadata, is_same_issuer};
use mcpfn_wire::json::excerpt;
use reqwest::Url;
use serde_json::{Value, json};

use super::fetch::{Fetcher, failure};
use crate::error::{Error, Result};
use crate::web;

pub(super) struct Discovered {
    /// What tokens are asked to be for, spelled as the server spells it.
    pub resource: String,
    /// The scopes that the server lists.
    pub scopes: Vec<String>,
    pub issuer: String,
    pub metadata: Metadata,
}

impl Discovered {
    pub(super) fn endpoint(&self, endpoint: Endpoint, fetcher: &Fetcher) -> Result<Url> {
        self.metadata.endpoint(endpoint).and_then(|url| fetcher.checked(url)).map_err(failure)
    }

    /// That scope brings a refresh token. Alone, it would replace the issuer's default scopes.
    pub(super) fn with_offline_access(&self, scopes: &[String]) -> Vec<String> {
        let offline = "offline_access".to_owned();
        let is_wanted = self.metadata.scopes.contains(&offline)
            && !scopes.is_empty()
            && !scopes.contains(&offline);
        scopes.iter().cloned().chain(is_wanted.then_some(offline)).collect()
    }

    /// The first of `methods` with which the issuer lets a client authenticate.
    pub(super) fn auth_method(&self, methods: [&'static str; 3]) -> Option<&'static str> {
        methods
            .into_iter()
            .find(|method| self.metadata.auth_methods.iter().any(|own| own == method))
    }
}

/// `named` is where the server said that its metadata is. Of several issuers, `preferred` is taken.
pub(super) async fn discover(
    fetcher: &Fetcher,
    named: Option<&str>,
    preferred: Option<&str>,
) -> Result<Discovered> {
    let server = &fetcher.server;
    let origin = web::origin(server);
    let at_root = format!("{origin}/.well-known/oauth-protected-resource");
    let places = match named {
        Some(named) => vec![named.to_owned()],
        None => vec![format!("{at_root}{}", server.path().trim_end_matches('/')), at_root],
    };
    let Some(document) = first_document(fetcher, places).await? else {
        return match named {
            Some(named) => Err(Error::unauthorized(format!(
                "The server's metadata is not at `{}`, as it says.",
                excerpt(named)
            ))),
            None => as_its_own_issuer(fetcher).await,
        };
    };
    let resource = document["resource"].as_str().unwrap_or_default();
    if !Url::parse(resource).is_ok_and(|resource| web::is_within(server, &resource)) {
        return Err(Error::unauthorized(format!(
            "The server's metadata is for `{}`, and not for the URL that the client was given.",
            excerpt(resource)
        )));
    }
    let issuers = texts(&document["authorization_servers"]);
    let chosen = issuers
        .iter()
        .find(|issuer| preferred.is_some_and(|preferred| is_same_issuer(issuer, preferred)));
    let issuer = chosen
        .or(issuers.first())
        .ok_or_else(|| Error::unauthorized("The server's metadata names no issuer."))?;
    let metadata = fetcher.metadata(issuer, Ok).await.map_err(failure)?;
    Ok(Discovered {
        resource: resource.to_owned(),
        scopes: texts(&document["scopes_supported"]),
        issuer: metadata.issuer.clone(),
        metadata,
    })
}

/// At 2025-03-26 a server has no metadata. It is its own issuer, whose endpoints have usual paths.
async fn as_its_own_issuer(fetcher: &Fetcher) -> Result<Discovered> {
    let origin = web::origin(&fetcher.server);
    let metadata = match fetcher.metadata(&origin, Ok).await {
        Err(IssuerError::Unpublished { .. }) => {
            let usual = json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            });
            serde_json::from_value(usual).unwrap_or_default()
        }
        found => found.map_err(failure)?,
    };
    Ok(Discovered {
        resource: format!("{origin}{}", fetcher.server.path().trim_end_matches('/')),
        scopes: Vec::new(),
        issuer: metadata.issuer.clone(),
        metadata,
    })
}

async fn first_document(fetcher: &Fetcher, mut places: Vec<String>) -> Result<Option<Value>> {
    places.dedup();
    for place in &places {
        if let Some(document) = fetcher.document(place).await.map_err(failure)? {
            return Ok(Some(document));
        }
    }
    Ok(None)
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}
