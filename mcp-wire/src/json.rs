//! Helpers for JSON text that is never turned into a tree. A `raw` is known to be valid JSON.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Map, Value};

use crate::scan::{Scanner, Stop, find_special};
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

/// An object's keys, each with the JSON text of its value.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// An object's keys and raw values, in order and with any repeats.
pub fn members(raw: &str) -> Option<Members<'_>> {
    let mut members = Vec::new();
    let scanned = Scanner::of_valid(raw, MAX_DEPTH).object(|scanner, quoted, has_escapes| {
        let key = if has_escapes { text(quoted) } else { Some(quoted[1..quoted.len() - 1].into()) };
        members.push((key.ok_or(Stop::Syntax)?, scanner.value()?));
        Ok(())
    });
    scanned.ok().map(|()| members)
}

/// The raw values of the first two members with this key, of which a second is a repeat.
pub fn find_member<'a>(raw: &'a str, wanted: &str) -> [Option<&'a str>; 2] {
    let mut found = [None; 2];
    each_member(raw, &mut |key, value| {
        if key == wanted {
            found[usize::from(found[0].is_some())] = Some(value);
        }
    });
    found
}

/// Calls `each` on an object's keys and raw values, keeping none. A key that is not valid Unicode
/// comes as an empty one.
pub fn each_member<'a>(raw: &'a str, each: &mut dyn FnMut(&str, &'a str)) {
    let _ = Scanner::of_valid(raw, MAX_DEPTH).object(|scanner, key, _| {
        scanner.value().map(|value| each(&text(key).unwrap_or_default(), value))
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

/// Appends `text` as a JSON string. Escaping it with `serde_json`, byte by byte, was most of the
/// cost of a large result.
pub fn push_string(out: &mut String, text: &str) {
    /// The library sets aside six times what it is given.
    const PIECE: usize = 8 << 10;
    out.reserve(text.len() + text.len() / 16 + 2);
    out.push('"');
    let (plain, mut rest) = text.split_at(find_special(text.as_bytes()).unwrap_or(text.len()));
    out.push_str(plain);
    while !rest.is_empty() {
        let end = (PIECE..rest.len()).find(|&end| rest.is_char_boundary(end)).unwrap_or(rest.len());
        let quoted = json_escape_simd::escape(&rest[..end]);
        out.push_str(&quoted[1..quoted.len() - 1]);
        rest = &rest[end..];
    }
    out.push('"');
}

/// The bytes that `text` takes between the quotes of a JSON string.
pub fn escaped_len(text: &str) -> usize {
    let mut length = text.len();
    let mut rest = text.as_bytes();
    while let Some(at) = find_special(rest) {
        length += if b"\"\\\n\r\t\x08\x0c".contains(&rest[at]) { 1 } else { 5 };
        rest = &rest[at + 1..];
    }
    length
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
