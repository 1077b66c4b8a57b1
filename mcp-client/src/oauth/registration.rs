//! Finds the id under which an issuer knows the client, or gets it one.

use mcpfn_web::issuer::Endpoint;
use mcpfn_wire::json::excerpt;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde_json::json;

use super::discovery::Discovered;
use super::fetch::{Fetcher, complaint, failure};
use super::saved::Registration;
use super::settings::OAuth;
use crate::error::{Error, Result};

/// The id that the user gave, or the URL of a metadata document if the issuer takes those.
pub(super) fn given(settings: &OAuth, found: &Discovered) -> Option<Registration> {
    let takes_documents = found.metadata.takes_metadata_documents;
    let document = settings.metadata_document.clone().filter(|_| takes_documents);
    Some(Registration {
        client_id: settings.client_id.clone().or(document)?,
        client_secret: settings.secret.clone().filter(|_| settings.client_id.is_some()),
        token_endpoint_auth_method: None,
        redirect_uris: Vec::new(),
        scope: None,
    })
}

/// Dynamic registration (RFC 7591).
pub(super) async fn register(
    settings: &OAuth,
    fetcher: &Fetcher,
    found: &Discovered,
    name: &str,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Registration> {
    let issuer = excerpt(&found.issuer);
    let Ok(url) = found.metadata.endpoint(Endpoint::Registration) else {
        return Err(Error::unauthorized(format!(
            "The issuer `{issuer}` lets no client register itself. Register one there, with the redirect URI {redirect_uri} or any port of it, and give its id to `{}`.",
            settings.id_setting.as_deref().unwrap_or("OAuth::client_id")
        )));
    };
    let methods = ["none", "client_secret_basic", "client_secret_post"];
    let is_web = Url::parse(redirect_uri)
        .is_ok_and(|uri| uri.scheme() == "https" && !mcpfn_web::http::is_loopback(&uri));
    let mut client = json!({
        "client_name": name,
        "application_type": if is_web { "web" } else { "native" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": found.auth_method(methods).unwrap_or("none"),
    });
    // Some issuers let a client ask only for the scopes that it registered with.
    let mut scopes = scopes.to_vec();
    scopes.extend(
        found.scopes.iter().filter(|scope| !scopes.contains(scope)).cloned().collect::<Vec<_>>(),
    );
    if !scopes.is_empty() {
        client["scope"] = scopes.join(" ").into();
    }
    let request = fetcher.request(Method::POST, url).map_err(failure)?;
    let fetched = fetcher
        .send(request.header(CONTENT_TYPE, "application/json").body(client.to_string()))
        .await
        .map_err(failure)?;
    let why = complaint(fetched.body["error"].as_str(), fetched.body["error_description"].as_str());
    match serde_json::from_value::<Registration>(fetched.body) {
        Ok(registration) if fetched.status.is_success() => {
            Ok(Registration { redirect_uris: vec![redirect_uri.to_owned()], ..registration })
        }
        _ => Err(Error::unauthorized(format!(
            "The issuer `{issuer}` did not register the client: {}, {why}.",
            fetched.status
        ))),
    }
}
