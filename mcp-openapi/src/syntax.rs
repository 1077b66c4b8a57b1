//! Reads JSON or YAML, and the values in it, as vendors really write them.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::fault::Fault;
use crate::tree::Tree;

/// The largest document, or file that one refers to.
pub(crate) const MAX_FILE_SIZE: usize = 64 << 20;
/// YAML's aliases can multiply a small file, so its nodes are counted too.
const MAX_YAML_NODES: usize = 4_000_000;

/// UTF-8, unless a byte-order mark says otherwise.
pub(crate) fn parse_bytes(bytes: &[u8]) -> Result<Value, Fault> {
    parse(&encoding_rs::UTF_8.decode(bytes).0)
}

pub(crate) fn parse(text: &str) -> Result<Value, Fault> {
    let text = text.trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        // YAML may start with a brace too, but then JSON's error is the likelier help.
        Some('{') => serde_json::from_str(text).or_else(|error| {
            yaml(text).map_err(|_| Fault::Syntax { language: "JSON", error: error.to_string() })
        }),
        Some('<') => Err(Fault::Markup),
        _ => yaml(text),
    }
}

fn yaml(text: &str) -> Result<Value, Fault> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // `NO`, `on` and `007` are a country, a word and a code.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_indentation: false,
        emit_comments: false,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_YAML_NODES,
            max_events: 2 * MAX_YAML_NODES,
            max_aliases: MAX_YAML_NODES,
            max_depth: 128,
            max_total_scalar_bytes: MAX_FILE_SIZE,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map(|Tree(root)| root)
        .map_err(|error| Fault::Syntax { language: "YAML", error: error.to_string() })
}

/// A boolean, which some documents put in quotes.
pub(crate) fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

pub(crate) fn is_set(value: &Value) -> bool {
    flag(value) == Some(true)
}

/// A string, or a number or boolean that lacks its quotes.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Text for a reader, if there is any.
pub(crate) fn prose(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// `text`, cut to so many characters.
pub(crate) fn abridged(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Whether its text would take about `most` bytes or fewer. It looks no further than that.
pub(crate) fn is_within(value: &Value, most: usize) -> bool {
    fn rest_after(value: &Value, room: usize) -> Option<usize> {
        let room = room.checked_sub(4)?;
        match value {
            Value::String(text) => room.checked_sub(text.len()),
            Value::Array(items) => items.iter().try_fold(room, |room, item| rest_after(item, room)),
            _ => entries(value).try_fold(room, |room, (key, member)| {
                rest_after(member, room.checked_sub(key.len())?)
            }),
        }
    }
    rest_after(value, most).is_some()
}

/// The members of an object. Anything else has none.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The strings in a list.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str)
}
