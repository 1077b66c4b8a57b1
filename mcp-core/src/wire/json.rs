//! Helpers for JSON text that is never turned into a tree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A JSON string, borrowed from the input unless it has escapes.
pub struct Text<'a>(pub Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;
        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Text<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Text<'de>, E> {
                Ok(Text(Cow::Borrowed(text)))
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<'de>, E> {
                Ok(Text(Cow::Owned(text.to_owned())))
            }
        }
        deserializer.deserialize_str(TextVisitor)
    }
}

/// The string that the valid JSON value `raw` spells, if it is one.
pub fn text(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::from_str(raw).ok().map(Cow::Owned)
}

pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// An object's keys and raw values, in order and with any repeats.
pub fn members(raw: &str) -> Option<Members<'_>> {
    struct MembersVisitor;
    impl<'de> Visitor<'de> for MembersVisitor {
        type Value = Members<'de>;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<'de>, A::Error> {
            let mut members = Vec::new();
            while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
                members.push((key, value.get()));
            }
            Ok(members)
        }
    }
    serde_json::Deserializer::from_str(raw).deserialize_map(MembersVisitor).ok()
}

/// An array's raw items.
pub fn items(raw: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(raw).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// Writes an object from keys and raw values.
pub fn object<K: AsRef<str>, V: AsRef<str>>(members: impl IntoIterator<Item = (K, V)>) -> String {
    let mut out = String::from("{");
    for (key, value) in members {
        if out.len() > 1 {
            out.push(',');
        }
        push_string(&mut out, key.as_ref());
        out.push(':');
        out.push_str(value.as_ref());
    }
    out + "}"
}

/// Appends `text` as a JSON string. This tests a block at a time and copies whole runs, where
/// `serde_json` goes byte by byte: most of the cost of a large text result.
pub fn push_string(out: &mut String, text: &str) {
    const BLOCK: usize = 16;
    let special = |byte: u8| byte < 0x20 || byte == b'"' || byte == b'\\';
    out.reserve(text.len() + text.len() / 16 + 2);
    out.push('"');
    let mut copied = 0;
    for (index, block) in text.as_bytes().chunks(BLOCK).enumerate() {
        if let Ok(whole) = <&[u8; BLOCK]>::try_from(block)
            && !whole.iter().fold(false, |found, &byte| found | special(byte))
        {
            continue;
        }
        for (offset, &byte) in block.iter().enumerate().filter(|(_, byte)| special(**byte)) {
            let at = index * BLOCK + offset;
            out.push_str(&text[copied..at]);
            copied = at + 1;
            match byte {
                b'"' => out.push_str("\\\""),
                b'\\' => out.push_str("\\\\"),
                b'\n' => out.push_str("\\n"),
                b'\r' => out.push_str("\\r"),
                b'\t' => out.push_str("\\t"),
                _ => out.push_str(&format!("\\u{byte:04x}")),
            }
        }
    }
    out.push_str(&text[copied..]);
    out.push('"');
}

pub fn quoted(text: &str) -> String {
    let mut out = String::new();
    push_string(&mut out, text);
    out
}

/// Whether arrays and objects nest more than `limit` deep.
pub fn deeper_than(text: &str, limit: usize) -> bool {
    let bytes = text.as_bytes();
    if memchr::memchr2_iter(b'[', b'{', bytes).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    bytes.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// A client's text, cut short and on one line, to quote in an error or a log.
pub fn excerpt(text: &str) -> String {
    shorten(text, 80).replace(char::is_control, " ")
}

pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}… ({} bytes)", &text[..end], text.len()),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn any_text(rng: &mut fastrand::Rng) -> String {
        let alphabet =
            ['a', 'b', ' ', '"', '\\', '\n', '\u{1}', '\u{7f}', 'é', '😀', '[', '{', '}'];
        let plain = rng.usize(..40);
        let noise = (0..rng.usize(..40)).map(|_| alphabet[rng.usize(..alphabet.len())]);
        noise.chain("x".repeat(plain).chars()).collect()
    }

    #[test]
    fn strings_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let original = any_text(&mut rng) + &any_text(&mut rng);
            let written = quoted(&original);
            assert_eq!(serde_json::from_str::<String>(&written).unwrap(), original);
            assert_eq!(text(&written).unwrap(), original);
        }
    }

    #[test]
    fn depth_ignores_brackets_in_strings() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let depth = rng.usize(1..12);
            let nested = (0..depth).fold(Value::Null, |inner, _| match rng.bool() {
                true => json!([any_text(&mut rng), inner]),
                false => json!({ any_text(&mut rng): inner }),
            });
            assert!(!deeper_than(&nested.to_string(), depth));
            assert!(deeper_than(&nested.to_string(), depth - 1));
        }
    }
}
