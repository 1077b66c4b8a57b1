//! Bytes as an argument.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Bytes that are sent as base64 text, as an argument or in a `#[data]` type.
///
/// It reads the standard and the URL-safe alphabet, with or without padding and line breaks, and a
/// `data:` URL too. To return bytes as content, use a `Blob`.
///
/// ```
/// use mcpfn::Base64;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Upload a file.
/// #[tool]
/// fn upload(file: Base64) -> String {
///     format!("Got {} bytes.", file.0.len())
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(upload).build()?).await;
/// assert_eq!(client.call("upload", json!({"file": "aGVsbG8="})).await?.text(), "Got 5 bytes.");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Base64(pub Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let in_url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
        let encoded = in_url.map_or(text.as_str(), |(_, encoded)| encoded);
        let letters = encoded.trim_end().trim_end_matches('=').bytes();
        let standard: Vec<u8> = letters
            .filter(|letter| !letter.is_ascii_whitespace())
            .map(|letter| match letter {
                b'-' => b'+',
                b'_' => b'/',
                other => other,
            })
            .collect();
        match BASE64_STANDARD_NO_PAD.decode(standard) {
            Ok(bytes) => Ok(Base64(bytes)),
            Err(error) => Err(de::Error::custom(format!("expected base64 ({error})"))),
        }
    }
}

impl JsonSchema for Base64 {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Base64".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "base64", "contentEncoding": "base64"})
    }
}
