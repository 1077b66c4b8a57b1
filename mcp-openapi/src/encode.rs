//! Makes a request's body from a call's arguments.

use base64::alphabet;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};
use data_url::DataUrl;
use mcpfn_core::{Error, Result};
use mcpfn_wire::json;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::body::{Encoding, Format, JSON, JSON_PATCH, OCTETS};
use crate::endpoint::{Body, Field, Source};
use crate::http::{FormPart, Payload};
use crate::style::{Escape, Kind, Style, compact, items_of, plain};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const NOT_IN_URL: &AsciiSet = &CONTROLS.add(b'#').add(b' ');
const NO_ENCODING: &Encoding = &Encoding { style: None, media_type: None };

pub(crate) struct Encoded {
    /// A multipart form has none here, since its boundary is part of it.
    pub media_type: Option<String>,
    pub payload: Payload,
}

/// A field that has been given a value, which is JSON text.
struct Given<'a> {
    name: &'a str,
    raw: &'a str,
    field: Option<&'a Field>,
}

/// `arguments` are those that no parameter has taken. `None` means that no body is sent.
pub(crate) fn body(body: &Body, arguments: &[(&str, &str)]) -> Result<Option<Encoded>> {
    let value_of =
        |argument: &str| arguments.iter().find(|(key, _)| *key == argument).map(|found| found.1);
    let (fields, takes_others) = match &body.source {
        Source::Whole(argument) => {
            return value_of(argument).map(|raw| whole(body, argument, raw)).transpose();
        }
        Source::Fields { fields, takes_others } => (fields, *takes_others),
    };
    let mut given = Vec::new();
    for field in fields {
        given.extend(value_of(&field.argument).map(|raw| Given {
            name: &field.name,
            raw,
            field: Some(field),
        }));
    }
    for (name, raw) in arguments.iter().filter(|_| takes_others) {
        if fields.iter().all(|field| field.argument != *name && field.name != *name) {
            given.push(Given { name, raw, field: None });
        }
    }
    if given.is_empty() && !body.is_required {
        return Ok(None);
    }
    of_fields(body, &given).map(Some)
}

fn whole(body: &Body, argument: &str, raw: &str) -> Result<Encoded> {
    match (body.format, json::members(raw)) {
        (Format::Json, _) if body.takes_json_patch && raw.starts_with('[') => {
            Ok(as_bytes(JSON_PATCH, compact(raw)))
        }
        (Format::Json, _) => Ok(as_bytes(&body.media_type, compact(raw))),
        (Format::Bytes, _) => {
            let file = file(argument, raw)?;
            let media_type = file.media_type.as_ref().unwrap_or(&body.media_type);
            Ok(as_bytes(media_type, file.bytes))
        }
        (Format::Form | Format::Multipart, Some(members)) => {
            let given = members.iter().map(|(name, raw)| Given { name, raw, field: None });
            of_fields(body, &given.collect::<Vec<_>>())
        }
        _ => Ok(as_bytes(&body.media_type, plain(raw).into_owned())),
    }
}

fn of_fields(body: &Body, given: &[Given]) -> Result<Encoded> {
    if body.format == Format::Multipart || given.iter().any(Given::is_file) {
        let mut parts = Vec::new();
        for given in given {
            parts.extend(given.parts()?);
        }
        return Ok(Encoded { media_type: None, payload: Payload::Multipart(parts) });
    }
    let text = if body.format == Format::Json {
        compact(&json::object(given.iter().map(|given| (given.name, given.raw))))
    } else {
        let pairs = given.iter().flat_map(|given| given.pairs(Escape::Fully));
        pairs.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
    };
    Ok(as_bytes(&body.media_type, text))
}

fn as_bytes(media_type: &str, bytes: impl Into<Vec<u8>>) -> Encoded {
    Encoded { media_type: Some(media_type.to_owned()), payload: Payload::Bytes(bytes.into()) }
}

impl Given<'_> {
    fn is_file(&self) -> bool {
        self.field.is_some_and(|field| field.is_file)
    }

    fn encoding(&self) -> &Encoding {
        self.field.map_or(NO_ENCODING, |field| &field.encoding)
    }

    fn is_json(&self) -> bool {
        self.raw.starts_with('{')
            || self.encoding().media_type.as_deref().map(Format::of) == Some(Format::Json)
    }

    fn pairs(&self, escape: Escape) -> Vec<(String, String)> {
        let kind = if self.is_json() { Kind::Json } else { Kind::Form };
        let style = self.encoding().style.unwrap_or(Style { kind, explode: true, escape });
        // A form has no null. An empty value is how its readers are told to clear one.
        let raw = if self.raw == "null" { r#""""# } else { self.raw };
        Style { escape: if escape == Escape::Nothing { escape } else { style.escape }, ..style }
            .pairs(self.name, raw)
    }

    fn parts(&self) -> Result<Vec<FormPart>> {
        let declared_type = self.encoding().media_type.as_deref();
        if let Some(field) = self.field.filter(|field| field.is_file) {
            let part = |raw| {
                let file = file(&field.argument, raw)?;
                Ok(FormPart {
                    name: self.name.to_owned(),
                    // Servers take a part with no file name for text.
                    file_name: Some(file.name.unwrap_or_else(|| self.name.to_owned())),
                    media_type: file
                        .media_type
                        .or(Some(declared_type.unwrap_or(OCTETS).to_owned())),
                    bytes: file.bytes,
                })
            };
            return items_of(self.raw).into_iter().map(part).collect();
        }
        let holds_objects = items_of(self.raw).iter().any(|item| item.starts_with('{'));
        let media_type = declared_type.or(holds_objects.then_some(JSON));
        let media_type = media_type.filter(|_| self.encoding().style.is_none());
        let parts = self.pairs(Escape::Nothing).into_iter().map(|(name, value)| FormPart {
            name,
            file_name: None,
            media_type: media_type.map(String::from),
            bytes: value.into_bytes(),
        });
        Ok(parts.collect())
    }
}

struct File {
    name: Option<String>,
    media_type: Option<String>,
    bytes: Vec<u8>,
}

fn file(argument: &str, raw: &str) -> Result<File> {
    let unreadable = || {
        Error::invalid_arguments(format!(
            "`{argument}` must be a file's bytes in base64, or a data URL such as `data:text/plain;name=notes.txt,Hello`."
        ))
    };
    let text = plain(raw);
    // To a URL's parser, `#` would end the file, and white space may be no part of it.
    let escaped = match text.split_once(',') {
        Some((head, content)) => format!("{head},{}", utf8_percent_encode(content, NOT_IN_URL)),
        None => String::new(),
    };
    let Ok(url) = DataUrl::process(&escaped) else {
        let bytes =
            BASE64.decode(text.replace(char::is_whitespace, "")).map_err(|_| unreadable())?;
        return Ok(File { name: None, media_type: None, bytes });
    };
    let mime = url.mime_type();
    let name = mime.get_parameter("name").or(mime.get_parameter("filename"));
    let charset = mime.get_parameter("charset").map(|charset| format!("; charset={charset}"));
    Ok(File {
        name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().replace('\\', "_")),
        media_type: Some(format!("{}/{}{}", mime.type_, mime.subtype, charset.unwrap_or_default())),
        bytes: url.decode_to_vec().map_err(|_| unreadable())?.0,
    })
}
