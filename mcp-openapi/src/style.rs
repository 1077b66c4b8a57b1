//! Writes a value in one of OpenAPI's styles. Values are JSON text, so no digit is lost.

use std::borrow::Cow;

use mcpfn_wire::json::{self, Members};
use mcpfn_wire::redact::ALL_BUT_UNRESERVED;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use crate::syntax::{flag, is_set};

/// For `allowReserved`. What would end the value, or change it, is still encoded.
const QUERY_SYNTAX: &AsciiSet =
    &CONTROLS.add(b' ').add(b'&').add(b'#').add(b'+').add(b'[').add(b']');
/// Many servers do not decode cookies, so only what cannot stand in one is encoded.
const COOKIE_SYNTAX: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Simple,
    Label,
    Matrix,
    Form,
    /// The items of a list, with this between them.
    Delimited(&'static str),
    DeepObject,
    Json,
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub kind: Kind,
    pub explode: bool,
    pub escape: Escape,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escape {
    Fully,
    AllowReserved,
    ForCookie,
    Nothing,
}

enum Shape<'a> {
    Null,
    Scalar(Cow<'a, str>),
    List(Vec<&'a str>),
    Object(Members<'a>),
}

impl Style {
    /// That of a parameter, or of an entry under `encoding`, in OpenAPI 3.
    pub(crate) fn of(described: &Value, default: Kind, escape: Escape) -> Style {
        let kind = match described["style"].as_str() {
            Some("simple") => Kind::Simple,
            Some("label") => Kind::Label,
            Some("matrix") => Kind::Matrix,
            Some("form") => Kind::Form,
            Some("spaceDelimited") => Kind::Delimited(" "),
            Some("pipeDelimited") => Kind::Delimited("|"),
            Some("deepObject") => Kind::DeepObject,
            _ => default,
        };
        let allows_reserved =
            default == Kind::Form && escape == Escape::Fully && is_set(&described["allowReserved"]);
        Style {
            kind,
            explode: flag(&described["explode"]).unwrap_or(kind == Kind::Form),
            escape: if allows_reserved { Escape::AllowReserved } else { escape },
        }
    }

    /// That of a parameter in Swagger 2.0.
    pub(crate) fn of_collection(parameter: &Value, escape: Escape) -> Style {
        let format = parameter["collectionFormat"].as_str();
        let kind = match format {
            Some("ssv") => Kind::Delimited(" "),
            Some("tsv") => Kind::Delimited("\t"),
            Some("pipes") => Kind::Delimited("|"),
            Some("brackets") => Kind::DeepObject,
            _ => Kind::Form,
        };
        Style { kind, explode: format == Some("multi"), escape }
    }

    /// The value as one piece of text, for a path or a header.
    pub(crate) fn text(self, name: &str, raw: &str) -> String {
        match (self.kind, self.explode) {
            (Kind::Json, _) => self.escaped(&compact(raw)),
            (Kind::Matrix, _) => {
                let pairs = Style { kind: Kind::Form, ..self }.pairs(name, raw);
                let written = pairs.iter().map(|(name, value)| match value.as_str() {
                    "" => format!(";{name}"),
                    _ => format!(";{name}={value}"),
                });
                written.collect()
            }
            (Kind::Label, true) => format!(".{}", self.joined(raw, ".")),
            (Kind::Label, false) => format!(".{}", self.joined(raw, ",")),
            _ => self.joined(raw, &self.delimiter()),
        }
    }

    /// The value as names and values, for a query, a form or cookies. Null gives none.
    pub(crate) fn pairs(self, name: &str, raw: &str) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        match (self.kind, shape(raw)) {
            (_, Shape::Null) => {}
            (Kind::Json, _) => pairs.push(self.pair(name, &compact(raw))),
            (Kind::DeepObject, _) => self.add_with_brackets(&mut pairs, name, raw),
            (_, Shape::Object(members)) if self.explode => {
                members.iter().for_each(|(key, raw)| self.add_repeated(&mut pairs, key, raw));
            }
            _ if self.explode => self.add_repeated(&mut pairs, name, raw),
            _ => pairs.push((self.escaped_name(name), self.joined(raw, &self.delimiter()))),
        }
        pairs
    }

    fn add_repeated(self, pairs: &mut Vec<(String, String)>, name: &str, raw: &str) {
        let items = items_of(raw).into_iter().filter(|item| *item != "null");
        pairs.extend(items.map(|item| self.pair(name, &plain(item))));
    }

    /// OpenAPI defines one level. Deeper ones are written as PHP, Rails and Express read them.
    fn add_with_brackets(self, pairs: &mut Vec<(String, String)>, name: &str, raw: &str) {
        match shape(raw) {
            Shape::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.add_with_brackets(pairs, &format!("{name}[{index}]"), item);
                }
            }
            Shape::Object(members) => {
                for (key, member) in members {
                    self.add_with_brackets(pairs, &format!("{name}[{key}]"), member);
                }
            }
            Shape::Scalar(text) => pairs.push(self.pair(name, &text)),
            Shape::Null | Shape::List(_) => pairs.push(self.pair(name, "")),
        }
    }

    fn joined(self, raw: &str, delimiter: &str) -> String {
        let written = |raw: &str| self.escaped(&plain(raw));
        let pieces: Vec<_> = match shape(raw) {
            Shape::Object(members) => {
                let between = if self.explode { "=" } else { delimiter };
                let members = members.iter();
                members.map(|(key, raw)| self.escaped(key) + between + &written(raw)).collect()
            }
            _ => items_of(raw).into_iter().map(written).collect(),
        };
        pieces.join(delimiter)
    }

    fn delimiter(self) -> String {
        match self.kind {
            Kind::Delimited(delimiter) => self.escaped(delimiter),
            _ => ",".to_owned(),
        }
    }

    fn pair(self, name: &str, value: &str) -> (String, String) {
        (self.escaped_name(name), self.escaped(value))
    }

    fn escaped_name(self, name: &str) -> String {
        match self.escape {
            Escape::Nothing => name.to_owned(),
            Escape::ForCookie => self.escaped(name).replace('=', "%3D"),
            Escape::Fully | Escape::AllowReserved => encoded(name),
        }
    }

    fn escaped(self, text: &str) -> String {
        match self.escape {
            Escape::Fully => encoded(text),
            Escape::AllowReserved => with_reserved(text),
            Escape::ForCookie => for_cookie(text),
            Escape::Nothing => text.to_owned(),
        }
    }
}

pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string()
}

/// As in RFC 6570, a `%` stays only if it starts an escape.
fn with_reserved(text: &str) -> String {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let piece = |(index, piece): (usize, &str)| {
        let percent = if index == 0 {
            ""
        } else if is_escape(piece) {
            "%"
        } else {
            "%25"
        };
        format!("{percent}{}", utf8_percent_encode(piece, QUERY_SYNTAX))
    };
    text.split('%').enumerate().map(piece).collect()
}

pub(crate) fn for_cookie(text: &str) -> String {
    utf8_percent_encode(text, COOKIE_SYNTAX).to_string()
}

fn shape(raw: &str) -> Shape<'_> {
    if let Some(members) = json::members(raw) {
        return Shape::Object(members);
    }
    match raw {
        "null" => Shape::Null,
        _ if raw.starts_with('[') => Shape::List(items_of(raw)),
        _ => Shape::Scalar(plain(raw)),
    }
}

/// The items of a list, or else the value alone.
pub(crate) fn items_of(raw: &str) -> Vec<&str> {
    let mut items = Vec::new();
    match json::each_item(raw, &mut |item| items.push(item)) {
        Some(()) => items,
        None => vec![raw],
    }
}

/// A string without its quotes, nothing for null, and anything else as JSON.
pub(crate) fn plain(raw: &str) -> Cow<'_, str> {
    match raw {
        "null" => "".into(),
        _ => json::text(raw).unwrap_or_else(|| compact(raw).into()),
    }
}

/// Valid JSON text, without the space between its tokens.
pub(crate) fn compact(raw: &str) -> String {
    let mut is_in_string = false;
    let mut is_escaped = false;
    let mut compact = raw.to_owned();
    compact.retain(|letter| {
        if letter == '"' && !is_escaped {
            is_in_string = !is_in_string;
        }
        is_escaped = letter == '\\' && !is_escaped;
        is_in_string || !letter.is_ascii_whitespace()
    });
    compact
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn awkward_text(random: &mut fastrand::Rng) -> String {
        let letters = ['a', ' ', '&', '=', '#', '+', '%', '/', '\\', '"', '\n', 'é', '[', ','];
        (0..random.usize(..8)).map(|_| random.choice(letters).unwrap()).collect()
    }

    #[test]
    fn a_query_is_read_back_as_it_was_given() {
        let mut random = fastrand::Rng::with_seed(3);
        let style = Style { kind: Kind::Form, explode: true, escape: Escape::Fully };
        for _ in 0..2000 {
            let name = format!("n{}", awkward_text(&mut random));
            let values = [awkward_text(&mut random), awkward_text(&mut random)];
            let pairs = style.pairs(&name, &json!(values).to_string());
            let query: Vec<_> =
                pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let url = reqwest::Url::parse(&format!("http://api/?{}", query.join("&"))).unwrap();
            let read: Vec<_> = url.query_pairs().into_owned().collect();
            assert_eq!(read, values.map(|value| (name.clone(), value)));
        }
    }

    #[test]
    fn compacting_changes_no_value() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let value = json!({awkward_text(&mut random): [awkward_text(&mut random), 1.5, null]});
            assert_eq!(compact(&format!("{value:#}")), value.to_string());
        }
    }
}
