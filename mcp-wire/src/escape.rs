//! Writes text as a JSON string. Escaping it with `serde_json`, byte by byte, was most of the cost of
//! a large result.

use crate::special::{find_special, quotes_and_backslashes};

/// The library sets aside six times what it is given.
const PIECE: usize = 8 << 10;
/// The same for `push_json`, which doubles it at most, and on the stack.
const JSON_PIECE: usize = 1 << 10;

/// Appends `text` as a JSON string.
pub fn push_string(out: &mut String, text: &str) {
    if find_special(text.as_bytes()).is_some() {
        return push_escaped(out, text);
    }
    out.reserve(text.len() + 2);
    out.push('"');
    out.push_str(text);
    out.push('"');
}

#[inline(never)]
fn push_escaped(out: &mut String, mut text: &str) {
    out.reserve(text.len() + text.len() / 16 + 2);
    out.push('"');
    let mut is_like_json = text.starts_with(['{', '[']);
    while !text.is_empty() {
        let most = if is_like_json { JSON_PIECE } else { PIECE };
        let end = (most..text.len()).find(|&end| text.is_char_boundary(end)).unwrap_or(text.len());
        let (piece, rest) = text.split_at(end);
        is_like_json = is_like_json && push_json(out, piece.as_bytes()).is_some();
        if !is_like_json {
            let quoted = json_escape_simd::escape(piece);
            out.push_str(&quoted[1..quoted.len() - 1]);
        }
        text = rest;
    }
    out.push('"');
}

/// A tool's data is repeated as text, which has a quote every few bytes. The library starts afresh
/// after each, and takes over twice as long as this. `None` unless `piece` is printable ASCII.
fn push_json(out: &mut String, piece: &[u8]) -> Option<()> {
    if !piece.iter().fold(true, |all, byte| all & (b' '..0x80).contains(byte)) {
        return None;
    }
    let mut escaped = [0; 2 * JSON_PIECE + 8];
    let mut length = 0;
    let (words, rest) = piece.as_chunks::<8>();
    let mut last = [b' '; 8];
    last[..rest.len()].copy_from_slice(rest);
    let mut add = |bytes: &[u8; 8]| {
        *escaped.get_mut(length..)?.first_chunk_mut()? = *bytes;
        let word = u64::from_le_bytes(*bytes);
        let mut marks = quotes_and_backslashes(word);
        while marks != 0 {
            // A backslash goes here, and the rest of the word is written again after it.
            let at = marks.trailing_zeros() as usize / 8;
            let place = escaped.get_mut(length + at..)?.first_chunk_mut::<9>()?;
            place[0] = b'\\';
            place[1..].copy_from_slice(&(word >> (8 * at)).to_le_bytes());
            length += 1;
            marks &= marks - 1;
        }
        length += 8;
        Some(())
    };
    words.iter().try_for_each(&mut add)?;
    add(&last)?;
    out.push_str(str::from_utf8(escaped.get(..length - (8 - rest.len()))?).ok()?);
    Some(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_like_json_is_escaped_as_serde_json_does() {
        let alphabets = ["\"", "\"\\", "\"\\!#[]a\u{7f} ", "aaaaaaaaaaaaaaaaaaaa\""];
        let mut rng = fastrand::Rng::with_seed(12);
        for round in 0..2000 {
            let alphabet = Vec::from_iter(alphabets[round % alphabets.len()].chars());
            let length = [0, JSON_PIECE - 20, 2 * JSON_PIECE - 20][round % 3] + rng.usize(..40);
            let letters = (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]);
            let mut text = String::from_iter(['{'].into_iter().chain(letters));
            let whole = text.len().min(JSON_PIECE);
            assert!(push_json(&mut String::new(), &text.as_bytes()[..whole]).is_some());
            if rng.bool() {
                text.insert(rng.usize(1..=text.len()), rng.choice(['é', '\n', '\u{1f}']).unwrap());
            }
            let mut written = String::new();
            push_string(&mut written, &text);
            assert_eq!(written, serde_json::to_string(&text).unwrap());
        }
    }
}
