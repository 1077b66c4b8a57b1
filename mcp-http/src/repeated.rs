//! Headers that come more than once, because two layers of a client each add them. Proxies join
//! such copies with commas. Copies that agree are one header.

use http::{HeaderMap, HeaderName, HeaderValue};
use mcpfn_wire::error::RpcError;

/// The header's one line. Its copies may still be joined, as a name can have commas of its own.
pub(crate) fn line<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, RpcError> {
    let mut agreed: Option<&str> = None;
    for value in headers.get_all(name) {
        let value = printable(value).ok_or_else(|| refusal(name, "must be printable ASCII"))?;
        agreed = Some(match (agreed, value.trim_ascii()) {
            (None, value) => value,
            (Some(first), value) if first == value => value,
            (Some(first), value) if one_copy(first) == one_copy(value) => one_copy(value),
            _ => return Err(refusal(name, DIFFER)),
        });
    }
    Ok(agreed)
}

/// A session's id is long, and `to_str` goes byte by byte. No value has control characters but tabs.
fn printable(value: &HeaderValue) -> Option<&str> {
    match value.len() {
        ..32 => value.to_str().ok(),
        _ => str::from_utf8(value.as_bytes()).ok().filter(|text| text.is_ascii()),
    }
}

/// The value of a header that has no commas of its own.
pub(crate) fn token<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a str>, RpcError> {
    match line(headers, name)? {
        Some(joined) if joined.bytes().fold(false, |any, byte| any | (byte == b',')) => {
            match one_copy(joined) {
                mixed if mixed.contains(',') => Err(refusal(name, DIFFER)),
                value => Ok(Some(value)),
            }
        }
        value => Ok(value),
    }
}

/// What is between the commas, if that is the same each time; otherwise the whole line.
pub(crate) fn one_copy(line: &str) -> &str {
    let Some(comma) = line.bytes().position(|byte| byte == b',') else { return line };
    let first = line[..comma].trim_ascii();
    if is_copies_of(line, first) { first } else { line }
}

pub(crate) fn is_copies_of(mut line: &str, value: &str) -> bool {
    while let Some(rest) = line.strip_prefix(value) {
        match rest.trim_ascii_start().strip_prefix(',') {
            Some(next) => line = next.trim_ascii_start(),
            None => return rest.is_empty(),
        }
    }
    false
}

const DIFFER: &str = "comes more than once, with different values";

fn refusal(name: &HeaderName, why: &str) -> RpcError {
    RpcError::header_mismatch(format!("`{name}` {why}"))
}
