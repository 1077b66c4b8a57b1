//! Reads what an operation says of its body, and chooses among its media types.

use serde_json::{Value, json};

use crate::document::Document;
use crate::fault::Fault;
use crate::operation::Found;
use crate::style::{Escape, Kind, Style};
use crate::syntax::{entries, is_set, scalar, strings};

pub(crate) const JSON: &str = "application/json";
pub(crate) const OCTETS: &str = "application/octet-stream";
pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// In order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Json,
    Form,
    Multipart,
    Text,
    Bytes,
}

impl Format {
    pub(crate) fn of(media_type: &str) -> Format {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        let is_text = essence.starts_with("text/")
            || ["xml", "yaml", "ndjson", "jsonl", "graphql", "sql", "javascript"]
                .iter()
                .any(|ending| essence.ends_with(ending));
        match essence.as_str() {
            FORM => Format::Form,
            MULTIPART => Format::Multipart,
            _ if essence.ends_with("/json") || essence.ends_with("+json") => Format::Json,
            _ if essence.starts_with("application/x-amz-json") => Format::Json,
            _ if is_text => Format::Text,
            _ => Format::Bytes,
        }
    }
}

/// A body in one media type, as the document declares it.
pub(crate) struct Media<'a> {
    pub media_type: String,
    pub format: Format,
    pub schema: &'a Value,
    /// Null if it has none.
    pub example: &'a Value,
    /// By field: OpenAPI 3's `encoding`, or Swagger's parameters.
    encoding: &'a Value,
    is_swagger: bool,
}

pub(crate) struct Declared<'a> {
    pub media: Media<'a>,
    /// The same body as a multipart form, which may have files besides.
    pub upload: Option<Media<'a>>,
    /// It takes a JSON Patch beside the merge patch that `media` is.
    pub takes_json_patch: bool,
    pub is_required: bool,
    pub description: &'a Value,
}

/// How a field is written in a form.
#[derive(Clone)]
pub(crate) struct Encoding {
    /// If there is none, a list repeats its name and an object is JSON.
    pub style: Option<Style>,
    pub media_type: Option<String>,
}

impl Media<'_> {
    /// The first of the media types that a field may have. It may be a range, such as `image/*`.
    pub(crate) fn types_of(&self, field: &str) -> Option<&str> {
        self.encoding[field]["contentType"].as_str()?.split(',').next().map(str::trim)
    }

    pub(crate) fn encoding_of(&self, field: &str) -> Encoding {
        let described = &self.encoding[field];
        let escape = if self.format == Format::Form { Escape::Fully } else { Escape::Nothing };
        let has_style =
            ["style", "explode", "allowReserved"].iter().any(|key| described.get(key).is_some());
        let style = match self.is_swagger {
            true if described["type"] == "array" => Some(Style::of_collection(described, escape)),
            false if has_style => Some(Style::of(described, Kind::Form, escape)),
            _ => None,
        };
        let media_type = self.types_of(field).filter(|name| !name.contains('*'));
        Encoding { style, media_type: media_type.map(String::from) }
    }
}

/// Swagger's form parameters, as the schema of one object. Null if there are none.
pub(crate) fn form_schema(parameters: &[&Value]) -> Value {
    let mut schema = Value::Null;
    for parameter in parameters.iter().filter(|parameter| parameter["in"] == "formData") {
        if let Some(name) = scalar(&parameter["name"]) {
            schema["properties"][name] = (*parameter).clone();
        }
    }
    schema
}

pub(crate) fn declared<'a>(
    document: &'a Document,
    found: &Found<'a>,
    parameters: &[&'a Value],
    form_schema: &'a Value,
) -> Result<Option<Declared<'a>>, Fault> {
    let consumed = strings(found.own.get("consumes").unwrap_or(&document.root["consumes"]));
    let swagger = |media_type: &str, schema: &'a Value| Media {
        media_type: media_type.to_owned(),
        format: Format::of(media_type),
        schema,
        example: &Value::Null,
        encoding: &schema["properties"],
        is_swagger: true,
    };
    if !form_schema.is_null() {
        let formats: Vec<_> = consumed.map(Format::of).collect();
        let fields = || entries(&form_schema["properties"]).map(|(_, field)| field);
        let is_multipart = fields().any(|field| field["type"] == "file")
            || (formats.contains(&Format::Multipart) && !formats.contains(&Format::Form));
        let media = swagger(if is_multipart { MULTIPART } else { FORM }, form_schema);
        let is_required = fields().any(|field| is_set(&field["required"]));
        return choose(document, vec![media], &json!(is_required), &Value::Null);
    }
    if let Some(body) = parameters.iter().find(|parameter| parameter["in"] == "body") {
        let mut offered: Vec<_> = consumed.map(|name| swagger(name, &body["schema"])).collect();
        if offered.is_empty() {
            offered.push(swagger(JSON, &body["schema"]));
        }
        return choose(document, offered, &body["required"], &body["description"]);
    }
    let body = document.follow(&found.own["requestBody"])?;
    let offered = entries(&body["content"]).map(|(media_type, content)| Media {
        media_type: media_type.clone(),
        format: Format::of(media_type),
        schema: &content["schema"],
        example: content.get("example").unwrap_or_else(|| {
            let first = entries(&content["examples"]).next();
            first
                .and_then(|(_, one)| document.follow(one).ok())
                .map_or(&Value::Null, |one| &one["value"])
        }),
        encoding: &content["encoding"],
        is_swagger: false,
    });
    choose(document, offered.collect(), &body["required"], &body["description"])
}

fn choose<'a>(
    document: &'a Document,
    mut offered: Vec<Media<'a>>,
    required: &Value,
    description: &'a Value,
) -> Result<Option<Declared<'a>>, Fault> {
    for media in &mut offered {
        let schema = document.follow(media.schema)?;
        if media.example.is_null() {
            media.example = schema.get("example").unwrap_or(&schema["examples"][0]);
        }
        let is_data =
            schema["type"] != "string" && schema.as_object().is_some_and(|all| !all.is_empty());
        // `*/*` is what some generators write for JSON.
        if media.media_type.contains('*') && (is_data || media.format == Format::Json) {
            media.format = Format::Json;
            media.media_type = JSON.to_owned();
        } else if media.media_type.contains('*') {
            let is_text = media.format == Format::Text;
            media.media_type = if is_text { "text/plain" } else { OCTETS }.to_owned();
        }
    }
    let is_list =
        |media: &Media| document.follow(media.schema).is_ok_and(|schema| schema["type"] == "array");
    let offers_json_patch = offered.iter().any(|media| media.media_type == JSON_PATCH);
    offered.sort_by_key(|media| {
        let rank = match media.media_type.as_str() {
            JSON => 0,
            MERGE_PATCH if !is_list(media) => 1,
            JSON_PATCH if is_list(media) => 2,
            JSON_PATCH => 4,
            _ => 3,
        };
        (media.format, rank)
    });
    let mut offered = offered.into_iter();
    let Some(media) = offered.next() else { return Ok(None) };
    if media.format == Format::Bytes && media.media_type.starts_with("multipart/") {
        return Err(Fault::MediaType { media_type: media.media_type });
    }
    let upload = offered.find(|other| other.format == Format::Multipart);
    let takes_json_patch = offers_json_patch && media.media_type.ends_with("merge-patch+json");
    Ok(Some(Declared {
        media,
        upload,
        takes_json_patch,
        is_required: is_set(required),
        description,
    }))
}
