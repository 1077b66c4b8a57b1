//! Tokens that clients carry but can neither read nor forge.
//!
//! Format 1, in unpadded URL-safe base64: the byte 1, a 24-byte nonce, and JSON under
//! XChaCha20-Poly1305. Its context, which must be the same to open it, is the associated data.

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const FORMAT: u8 = 1;

/// The first key seals; all of them open.
#[derive(Clone)]
pub(crate) struct Keys {
    first: Vec<[u8; 32]>,
    /// Those that the store keeps, which are known only once it has been opened.
    kept: Arc<OnceLock<Vec<[u8; 32]>>>,
}

impl Default for Keys {
    fn default() -> Self {
        Keys { first: vec![random()], kept: Arc::default() }
    }
}

impl Keys {
    /// Reads keys in hex, separated by commas.
    pub(crate) fn new(keys: Option<&str>) -> Result<Keys, hex::FromHexError> {
        let Some(keys) = keys else { return Ok(Keys::default()) };
        keys.split(',')
            .map(|key| hex::FromHex::from_hex(key.trim()))
            .collect::<Result<_, _>>()
            .map(|first| Keys { first, kept: Arc::default() })
    }

    /// From now on, this and its clones use `others`.
    pub(crate) fn replace_with(&self, others: Keys) {
        self.kept.get_or_init(|| others.first);
    }

    fn all(&self) -> &[[u8; 32]] {
        self.kept.get().unwrap_or(&self.first)
    }

    pub(crate) fn seal(&self, context: &[&str], contents: &impl Serialize) -> Option<String> {
        let nonce: [u8; 24] = random();
        let payload =
            Payload { msg: &serde_json::to_vec(contents).ok()?, aad: &associated(context) };
        let sealed = XChaCha20Poly1305::new(self.all().first()?.into())
            .encrypt((&nonce).into(), payload)
            .ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&[FORMAT], &nonce[..], &sealed].concat()))
    }

    /// A digest that is the same on every replica, and against which no client can test a guess.
    pub(crate) fn digest(&self, text: &str) -> String {
        let key = self.all().first().map(hex::encode).unwrap_or_default();
        digest(&format!("{key}{text}"))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, context: &[&str], token: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
        let (nonce, msg) = bytes.strip_prefix(&[FORMAT])?.split_first_chunk::<24>()?;
        let aad = &associated(context);
        let open = |key: &[u8; 32]| {
            XChaCha20Poly1305::new(key.into()).decrypt(nonce.into(), Payload { msg, aad }).ok()
        };
        serde_json::from_slice(&self.all().iter().find_map(open)?).ok()
    }
}

/// Each part follows its length, so that no two lists give the same bytes.
fn associated(parts: &[&str]) -> Vec<u8> {
    parts
        .iter()
        .flat_map(|part| (part.len() as u64).to_le_bytes().into_iter().chain(part.bytes()))
        .collect()
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// An id that nobody can guess.
pub fn random_id() -> String {
    hex::encode(random::<16>())
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    bytes
}
