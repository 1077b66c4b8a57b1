//! Helpers for JSON text that is never turned into a tree. A `raw` is known to be valid JSON.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Map, Value};

pub use crate::escape::{escaped_len, push_string};
use crate::scan::{Scanner, Stop};
use crate::unescape::unescape;

/// Deeper than any argument can be, repairs included, and shallow enough for the stack.
pub const MAX_DEPTH: usize = 256;

/// The string that the valid JSON value `raw` spells, if it is one.
#[inline]
pub fn text(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if inner.as_bytes().contains(&b'\\') {
        unescape(inner).map(Cow::Owned)
    } else {
        Some(inner.into())
    }
}

#[inline(always)]
fn key_of(quoted: &str, has_escapes: bool) -> Option<Cow<'_, str>> {
    if has_escapes { text(quoted) } else { quoted.get(1..quoted.len() - 1).map(Cow::from) }
}

/// An object's keys, each with the JSON text of its value.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// An object's keys and raw values, in order and with any repeats.
pub fn members(raw: &str) -> Option<Members<'_>> {
    let mut members = Vec::with_capacity(4);
    let scanned = Scanner::of_valid(raw, MAX_DEPTH).object(|scanner, quoted, has_escapes| {
        members.push((key_of(quoted, has_escapes).ok_or(Stop::Syntax)?, scanner.value()?));
        Ok(())
    });
    scanned.ok().map(|()| members)
}

/// The raw value of the first member with this key.
pub fn find_member<'a>(raw: &'a str, wanted: &str) -> Option<&'a str> {
    let mut found = None;
    let _ = Scanner::of_valid(raw, MAX_DEPTH).object(|scanner, quoted, has_escapes| {
        let value = scanner.value()?;
        found = (key_of(quoted, has_escapes).unwrap_or_default() == wanted).then_some(value);
        // An error is the way to stop early.
        found.map_or(Ok(()), |_| Err(Stop::Syntax))
    });
    found
}

/// Calls `each` on an object's keys and raw values, keeping none. A key that is not valid Unicode
/// comes as an empty one.
pub fn each_member<'a>(raw: &'a str, each: &mut dyn FnMut(&str, &'a str)) {
    let _ = Scanner::of_valid(raw, MAX_DEPTH).object(|scanner, quoted, has_escapes| {
        let key = key_of(quoted, has_escapes).unwrap_or_default();
        scanner.value().map(|value| each(&key, value))
    });
}

/// Calls `each` on an array's raw items, which are slices of `raw`.
pub fn each_item<'a>(raw: &'a str, each: &mut dyn FnMut(&'a str)) -> Option<()> {
    Scanner::of_valid(raw, MAX_DEPTH).array(|scanner| scanner.value().map(&mut *each)).ok()
}

/// Where `part`, which is a slice of `whole`, starts in it.
pub fn offset(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// The path and text of the innermost value in `raw` that reaches to byte `offset`.
pub fn locate(mut raw: &str, offset: usize, mut path: String) -> (String, &str) {
    let target = raw.as_ptr().addr() + offset;
    let holds =
        |value: &str| (1..=value.len()).contains(&target.wrapping_sub(value.as_ptr().addr()));
    loop {
        if let Some((key, value)) =
            members(raw).and_then(|all| all.into_iter().find(|(_, value)| holds(value)))
        {
            let dot = if path.is_empty() { "" } else { "." };
            let _ = write!(path, "{dot}{}", excerpt(&key));
            raw = value;
            continue;
        }
        let mut index = 0;
        let mut found = None;
        each_item(raw, &mut |item| {
            found = found.or(holds(item).then_some((index, item)));
            index += 1;
        });
        let Some((index, item)) = found else { return (path, raw) };
        let _ = write!(path, "[{index}]");
        raw = item;
    }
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

/// Appends members to an object that already has one.
pub fn push_members(out: &mut String, members: &Map<String, Value>) {
    for (key, value) in members {
        out.push(',');
        push_string(out, key);
        out.push(':');
        out.push_str(&value.to_string());
    }
}

/// The same JSON text with no line break, which would end a message. A `RawValue` may have some.
pub fn on_one_line(json: String) -> String {
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_some() {
        json.replace(['\n', '\r'], " ")
    } else {
        json
    }
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    let mut out = String::new();
    push_string(&mut out, text);
    out
}

/// A client's text, cut short and on one line, to quote in an error or a log.
pub fn excerpt(text: &str) -> String {
    shorten(text, 80).replace(char::is_control, " ")
}

/// The first `characters` of `text`, and its whole size if that leaves any out.
pub fn shorten(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}… ({} bytes)", &text[..end], text.len()),
        None => text.to_owned(),
    }
}

/// Whether valid JSON text is `[]`, which is also how PHP writes an empty object.
pub fn is_empty_list(raw: &str) -> bool {
    raw.strip_prefix('[').is_some_and(|rest| rest.trim_ascii_start() == "]")
}

/// Parses another program's JSON. One in JavaScript may have cut a character in half.
pub fn decode<T: serde::de::DeserializeOwned>(raw: &str) -> serde_json::Result<T> {
    serde_json::from_str(&crate::unescape::without_lone_surrogates(raw))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn any_text(rng: &mut fastrand::Rng) -> String {
        let alphabet =
            ['a', 'b', ' ', '"', '\\', '\n', '\u{1}', '\u{8}', '\u{7f}', 'é', '😀', '[', '{', '}'];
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
            assert_eq!(escaped_len(&original) + 2, written.len());
        }
        let long: String = (0..5000).map(|_| any_text(&mut rng)).collect();
        assert_eq!(quoted(&long), serde_json::to_string(&long).unwrap());
    }
}
