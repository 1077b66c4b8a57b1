//! Logs in as the suite's issuer expects: it has no page, and sends the browser straight back.

use std::error::Error;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use mcpfn::client::{IdentityProvider, OAuth};
use mcpfn::{Value, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair};

/// The id that the suite expects of a client with a metadata document. Nothing is served there.
const DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

pub fn settings(context: &Value) -> OAuth {
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO").unwrap_or_default();
    let text = |key: &str| context[key].as_str().map(str::to_owned);
    let mut oauth = match text("client_id") {
        Some(id) if scenario.contains("client-credentials") => OAuth::client_credentials(id),
        Some(id) => OAuth::new().client_id(id),
        // Another scenario would try to fetch the document.
        None if scenario.contains("cimd") => OAuth::new().metadata_document(DOCUMENT),
        None => OAuth::new(),
    };
    if let Some(secret) = text("client_secret") {
        oauth = oauth.secret(secret);
    }
    if let Some((id, key)) = text("client_id").zip(text("private_key_pem")) {
        oauth = oauth.assertion(move |audience| assertion(&id, &key, audience));
    }
    if let Some(((issuer, id), token)) =
        text("idp_issuer").zip(text("idp_client_id")).zip(text("idp_id_token"))
    {
        oauth = oauth.enterprise(IdentityProvider::new(issuer, id, move || {
            std::future::ready(Ok(token.clone()))
        }));
    }
    // The suite does not say which issuer its made-up credentials are for.
    oauth = oauth.send_secret_to_any_issuer();
    // This stands in for a browser. It follows the redirect, and so comes to the client's listener.
    oauth.browser(async |url| {
        reqwest::Client::builder().no_proxy().build()?.get(url).send().await?;
        Ok(None)
    })
}

fn assertion(id: &str, pem: &str, audience: &str) -> Result<String, Box<dyn Error + Send + Sync>> {
    let random = SystemRandom::new();
    let key: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    let key = EcdsaKeyPair::from_pkcs8(&ES256, &BASE64_STANDARD.decode(key)?, &random)
        .map_err(|error| error.to_string())?;
    let now = SystemTime::UNIX_EPOCH.elapsed()?;
    let claims = json!({
        "iss": id, "sub": id, "aud": audience, "iat": now.as_secs(), "exp": now.as_secs() + 60, "jti": now.as_nanos().to_string(),
    });
    let signed = [json!({"alg": "ES256"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let signature = key.sign(&random, signed.as_bytes()).map_err(|error| error.to_string())?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
