//! An OAuth issuer with real keys, which signs whatever a test wants.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use axum::http::{HeaderMap, StatusCode, Uri};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mcpfn::{Value, json};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};

pub const RESOURCE: &str = "https://notes.example.com/api/mcp";

pub struct Key(&'static str, pub EcdsaKeyPair);

impl Key {
    pub fn new(id: &'static str) -> Key {
        let document = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
        Key(id, EcdsaKeyPair::from_pkcs8(&ES256, document.as_ref(), &SystemRandom::new()).unwrap())
    }

    pub fn public(&self) -> Value {
        let (x, y) = self.1.public_key().as_ref()[1..].split_at(32);
        json!({"kty": "EC", "crv": "P-256", "alg": "ES256", "kid": self.0, "x": BASE64.encode(x), "y": BASE64.encode(y)})
    }

    pub fn unsigned(&self, algorithm: &str, claims: &Value) -> String {
        [&json!({"alg": algorithm, "kid": self.0}), claims]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".")
    }

    pub fn sign_as(&self, algorithm: &str, claims: &Value) -> String {
        self.signed(self.unsigned(algorithm, claims))
    }

    /// With this `typ` in its header.
    pub fn sign_typed(&self, kind: &str, claims: &Value) -> String {
        let header = json!({"alg": "ES256", "kid": self.0, "typ": kind});
        self.signed([&header, claims].map(|part| BASE64.encode(part.to_string())).join("."))
    }

    fn signed(&self, message: String) -> String {
        format!(
            "{message}.{}",
            BASE64.encode(self.1.sign(&SystemRandom::new(), message.as_bytes()).unwrap())
        )
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_as("ES256", claims)
    }
}

#[derive(Default)]
pub struct Issuer {
    pub url: String,
    pub keys: Mutex<Vec<Value>>,
    pub fetches: AtomicUsize,
    pub is_down: AtomicBool,
    /// What it says of each opaque token, and how often it has been asked.
    pub opaque: Mutex<HashMap<String, Value>>,
    pub introspections: AtomicUsize,
}

impl Issuer {
    /// It has a path, and only OpenID discovery: the last place that is tried.
    pub fn start(key: &Key) -> Arc<Issuer> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/tenant", listener.local_addr().unwrap());
        let issuer = Arc::new(Issuer {
            url,
            keys: Mutex::new(vec![json!({"kty": "unheard-of"}), key.public()]),
            ..Issuer::default()
        });
        let shared = issuer.clone();
        let app =
            axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| {
                std::future::ready(shared.respond(uri.path(), &headers, &body))
            });
        std::thread::spawn(|| {
            mcpfn::testing::block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
            })
        });
        issuer
    }

    fn respond(&self, path: &str, headers: &HeaderMap, body: &str) -> Result<String, StatusCode> {
        match path {
            _ if self.is_down.load(SeqCst) => Err(StatusCode::BAD_GATEWAY),
            // The first place to look may have a document that lacks what is wanted.
            "/.well-known/oauth-authorization-server/tenant" => Ok(json!({"issuer": self.url}).to_string()),
            "/tenant/.well-known/openid-configuration" => {
                Ok(json!({"issuer": self.url, "jwks_uri": format!("{}/keys", self.url), "introspection_endpoint": format!("{}/about", self.url)})
                    .to_string())
            }
            "/tenant/keys" => {
                self.fetches.fetch_add(1, SeqCst);
                Ok(json!({"keys": *self.keys.lock().unwrap()}).to_string())
            }
            "/tenant/about" if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("notes:a%3Ab")) => Err(StatusCode::UNAUTHORIZED),
            "/tenant/about" => {
                self.introspections.fetch_add(1, SeqCst);
                let (_, token) = url::form_urlencoded::parse(body.as_bytes()).next().unwrap();
                Ok(self.opaque.lock().unwrap().get(&*token).unwrap_or(&json!({"active": false})).to_string())
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    /// Valid claims, but for `changes`. A null removes a claim.
    pub fn claims(&self, changes: Value) -> Value {
        let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
        let mut claims = json!({"iss": self.url, "aud": RESOURCE, "exp": expiry, "sub": "al", "scope": "notes:write"});
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }
}
