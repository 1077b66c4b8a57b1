//! An OAuth issuer on loopback, with one key.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;

pub struct Issuer {
    pub url: String,
    key: EcdsaKeyPair,
}

impl Issuer {
    /// It serves until the driver ends.
    pub fn start() -> Result<Issuer> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}", listener.local_addr()?);
        let random = SystemRandom::new();
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &random).map_err(|error| anyhow!(error))?;
        let key = EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &random);
        let key = key.map_err(|error| anyhow!(error))?;

        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let public = json!({"kty": "EC", "crv": "P-256", "kid": "only", "x": BASE64.encode(x), "y": BASE64.encode(y)});
        // One document serves as both the metadata and the set of keys.
        let document = json!({"issuer": url, "jwks_uri": url, "keys": [public]}).to_string();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let _ = answer(&socket, |_| document.clone());
            }
        });
        Ok(Issuer { url, key })
    }

    pub fn token_for(&self, subject: &str) -> Result<String> {
        let expiry = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() + 3600;
        let header = json!({"alg": "ES256", "kid": "only"});
        let claims = json!({"iss": self.url, "aud": "bench", "sub": subject, "exp": expiry, "scope": "read write"});
        let signed = [header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes());
        Ok(format!("{signed}.{}", BASE64.encode(signature.map_err(|error| anyhow!(error))?)))
    }
}

/// `document_for` is given the request's first line.
pub fn answer(mut socket: &TcpStream, document_for: impl Fn(&str) -> String) -> Result<()> {
    let mut reader = BufReader::new(socket);
    let lines = Vec::from_iter(
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
    );
    let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    let document = document_for(lines.first().map_or("", String::as_str));
    let head =
        format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", document.len());
    Ok(write!(socket, "{head}\r\n\r\n{document}")?)
}
