//! Reads an operation's parameters: the values that go into its path, query, headers and cookies.

use reqwest::header::HeaderName;
use serde_json::Value;

use crate::document::Document;
use crate::fault::Fault;
use crate::operation::Found;
use crate::path::{self, Segments, Template};
use crate::style::{Escape, Kind, Style};
use crate::syntax::{entries, is_set, scalar};

/// OpenAPI says to ignore the first three. The rest belong to the connection.
const RESERVED_HEADERS: [&str; 11] = [
    "accept",
    "content-type",
    "authorization",
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "expect",
    "te",
    "accept-encoding",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

impl Place {
    pub(crate) fn named(name: &str) -> Option<Place> {
        let places = [Place::Path, Place::Query, Place::Header, Place::Cookie];
        places.into_iter().find(|place| place.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Place::Path => "path",
            Place::Query => "query",
            Place::Header => "header",
            Place::Cookie => "cookie",
        }
    }

    /// Whether two names are of the same parameter here.
    pub(crate) fn equates(self, one: &str, other: &str) -> bool {
        one == other || (self == Place::Header && one.eq_ignore_ascii_case(other))
    }
}

/// A parameter, as the document declares it.
pub(crate) struct Declared<'a> {
    pub name: String,
    pub place: Place,
    pub style: Style,
    pub segments: Option<Segments>,
    pub is_required: bool,
    pub schema: &'a Value,
    /// The parameter object, which has its description.
    pub source: &'a Value,
}

/// The operation's own parameter objects, and those of its path that they do not replace.
pub(crate) fn all<'a>(document: &'a Document, found: &Found<'a>) -> Result<Vec<&'a Value>, Fault> {
    let mut all: Vec<&Value> = Vec::new();
    for holder in [found.path_item, found.own] {
        for parameter in document.follow(&holder["parameters"])?.as_array().into_iter().flatten() {
            let parameter = document.follow(parameter)?;
            // Postman exports the blank row at the end of its table.
            if parameter["name"] == "" && parameter["in"] != "body" {
                continue;
            }
            let is_same =
                |held: &&mut &Value| ["name", "in"].iter().all(|key| held[key] == parameter[key]);
            match all.iter_mut().find(is_same) {
                Some(held) => *held = parameter,
                None => all.push(parameter),
            }
        }
    }
    Ok(all)
}

/// Those of `all` that are not part of a body, with one for each variable of `path`.
pub(crate) fn declared<'a>(
    all: &[&'a Value],
    template: &Template,
) -> Result<Vec<Declared<'a>>, Fault> {
    let path = &template.text;
    let variables = Vec::from_iter(template.variables.iter().map(|(name, _)| name.as_str()));
    let mut declared = Vec::new();
    for source in all.iter().filter(|source| source["in"] != "body" && source["in"] != "formData") {
        let name = scalar(&source["name"]).ok_or(Fault::NamelessParameter)?;
        let place = source["in"].as_str().and_then(Place::named);
        let place = place.ok_or_else(|| Fault::ParameterPlace {
            name: name.clone(),
            place: source["in"].to_string(),
        })?;
        let name = if place == Place::Path { path::variable(&name).0.to_owned() } else { name };
        // Some documents write a query parameter into the path, as in `/search?q={q}`.
        let place =
            if place == Place::Query && is_in_query(path, &name) { Place::Path } else { place };
        let is_ignored = match place {
            Place::Path => !variables.contains(&name.as_str()),
            Place::Header => RESERVED_HEADERS.iter().any(|header| place.equates(header, &name)),
            _ => false,
        };
        if place == Place::Header && HeaderName::try_from(&name).is_err() {
            return Err(Fault::HeaderParameter { name: name.to_string() });
        } else if !is_ignored {
            declared.push(Declared::new(name, place, source));
        }
    }
    for variable in variables {
        if !declared.iter().any(|held| held.place == Place::Path && held.name == variable) {
            declared.push(Declared::new(variable.to_owned(), Place::Path, &Value::Null));
        }
    }
    for one in declared.iter_mut().filter(|one| one.place == Place::Path) {
        let variable = template.variables.iter().find(|(name, _)| *name == one.name);
        one.segments = variable.and_then(|(_, segments)| segments.clone());
    }
    Ok(declared)
}

impl<'a> Declared<'a> {
    fn new(name: String, place: Place, source: &'a Value) -> Declared<'a> {
        let (default, escape) = match place {
            Place::Path => (Kind::Simple, Escape::Fully),
            Place::Query => (Kind::Form, Escape::Fully),
            Place::Header => (Kind::Simple, Escape::Nothing),
            Place::Cookie => (Kind::Form, Escape::ForCookie),
        };
        let mut style = Style::of(source, default, escape);
        let schema = if let Some((media_type, content)) = entries(&source["content"]).next() {
            if media_type.contains("json") {
                style.kind = Kind::Json;
            }
            &content["schema"]
        } else if let Some(schema) = source.get("schema") {
            schema
        } else {
            // In Swagger 2.0 a parameter is its own schema.
            style = Style::of_collection(source, escape);
            source
        };
        let is_required = place == Place::Path || is_set(&source["required"]);
        Declared { name, place, style, segments: None, is_required, schema, source }
    }
}

fn is_in_query(path: &str, name: &str) -> bool {
    path.split_once('?').is_some_and(|(_, query)| query.contains(&format!("{{{name}}}")))
}
