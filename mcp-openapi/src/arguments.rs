//! Lays an operation's parameters and body out flat, as the arguments of one tool.

use mcpfn_schema::flatten::FieldChoices;
use mcpfn_schema::keywords::{list, say, type_names};
use mcpfn_schema::patch::CLEARABLE;
use serde_json::{Map, Value, json};

use crate::body::{self, Format, Media};
use crate::credentials::{Credential, Credentials};
use crate::document::Document;
use crate::endpoint::{Body, Field, Layout, Parameter, Source};
use crate::inline::{Inliner, Stop};
use crate::keywords::{BINARY, ENCODED, allows_null};
use crate::syntax::{abridged, entries, is_set, is_within, strings};
use crate::unions::fold;
use crate::{names, parameter};

const FILE: &str = "The file's bytes in base64, or a data URL with its type and name, such as \
    `data:text/plain;name=notes.txt,Hello` or `data:image/png;name=a.png;base64,iVBO...`. \
    In text, write `%` as `%25`.";
const LARGEST_EXAMPLE: usize = 64 << 10;

/// What an operation takes, as the document declares it.
pub(crate) struct Inputs<'a> {
    pub parameters: Vec<parameter::Declared<'a>>,
    pub body: Option<body::Declared<'a>>,
    /// It changes something that exists, so null and absence mean different things.
    pub is_update: bool,
    pub may_have_body: bool,
    pub has_portable_names: bool,
    pub document: &'a Document,
    pub credentials: &'a Credentials,
    /// The credentials that its security schemes call for.
    pub sent: &'a [Credential],
}

#[derive(Default)]
pub(crate) struct Arguments {
    pub layout: Layout,
    properties: Map<String, Value>,
    required: Vec<String>,
    /// The schema of arguments with other names, if the body takes any.
    others: Option<Value>,
    /// What the model should know about the body as a whole.
    pub note: Option<String>,
}

impl Arguments {
    pub(crate) fn of<'a>(
        inputs: &Inputs<'a>,
        inliner: &mut Inliner<'a>,
    ) -> Result<Arguments, Stop> {
        let mut arguments = Arguments::default();
        // In a clash, the path keeps the plain name.
        let (in_path, others): (Vec<_>, Vec<_>) =
            inputs.parameters.iter().partition(|declared| declared.place == parameter::Place::Path);
        for declared in in_path.into_iter().chain(others) {
            if !inputs.sent.iter().any(|sent| sent.covers(declared.place, &declared.name)) {
                arguments.add_parameter(declared, inputs, inliner)?;
            }
        }
        if let Some(declared) = &inputs.body {
            arguments.add_body(declared, inputs, inliner)?;
        }
        Ok(arguments)
    }

    pub(crate) fn schema(&self) -> Value {
        let mut schema = json!({"type": "object", "properties": self.properties});
        if !self.required.is_empty() {
            schema["required"] = json!(self.required);
        }
        if let Some(others) = &self.others {
            schema["additionalProperties"] = others.clone();
        }
        schema
    }

    fn add_parameter<'a>(
        &mut self,
        declared: &parameter::Declared<'a>,
        inputs: &Inputs,
        inliner: &mut Inliner<'a>,
    ) -> Result<(), Stop> {
        let mut schema = inliner.argument(declared.schema)?;
        if schema.get("type").or(schema.get("anyOf")).is_none() && declared.source.is_null() {
            schema["type"] = "string".into();
        }
        if !std::ptr::eq(declared.schema, declared.source) {
            if let Some(description) = inliner.description(&declared.source["description"]) {
                describe_first(&mut schema, description);
            }
            if is_set(&declared.source["deprecated"]) {
                say(&mut schema, "Deprecated.");
            }
        }
        let place = declared.place;
        let (name, segments) = (declared.name.clone(), declared.segments.clone());
        if let Some(form) = segments.as_ref().filter(|form| form.0 != "**") {
            say(&mut schema, &format!("Of the form `{}`.", form.0));
        }
        let has_credential = || inputs.credentials.for_parameter(inputs.document, &name).is_some();
        let fixed = match list(&schema, "enum") {
            [only]
                if declared.is_required && place != parameter::Place::Path && !has_credential() =>
            {
                Some(only.to_string())
            }
            _ => None,
        };
        let argument = match fixed {
            Some(_) => name.clone(),
            None => self.add(&name, place.name(), schema, declared.is_required, inputs),
        };
        let style = declared.style;
        self.layout.parameters.push(Parameter { argument, name, place, style, segments, fixed });
        Ok(())
    }

    fn add_body<'a>(
        &mut self,
        declared: &body::Declared<'a>,
        inputs: &Inputs,
        inliner: &mut Inliner<'a>,
    ) -> Result<(), Stop> {
        let media = &declared.media;
        let mut schema = match media.format {
            Format::Bytes => json!({"type": "string", "description": FILE}),
            Format::Text => text_schema(&media.media_type, &inliner.arguments(media.schema)?),
            _ => as_one_object(media.schema, inliner)?,
        };
        let source = if schema.get("properties").is_some() {
            let sentences: Vec<_> = inliner.choices.iter().map(FieldChoices::sentence).collect();
            self.note = (!sentences.is_empty()).then(|| sentences.join(" "));
            let mut fields = self.add_fields(&schema, media, declared.is_required, inputs);
            if let Some(upload) = &declared.upload {
                let mut files = as_one_object(upload.schema, inliner)?;
                if let Some(Value::Object(properties)) = files.get_mut("properties") {
                    let is_new = |name: &String| fields.iter().all(|field| field.name != *name);
                    properties.retain(|name, property| is_file(property) && is_new(name));
                }
                files["required"] = Value::Null;
                fields.extend(self.add_fields(&files, upload, false, inputs));
            }
            self.others = schema.get("additionalProperties").cloned();
            Source::Fields { fields, takes_others: self.others.is_some() }
        } else if inputs.may_have_body || declared.is_required {
            if let Some(description) = inliner.description(declared.description) {
                describe_first(&mut schema, description);
            }
            let is_untyped = schema.get("type").or(schema.get("anyOf")).is_none();
            if is_untyped && (media.format != Format::Json || media.example.is_object()) {
                schema["type"] = "object".into();
            }
            if !media.example.is_null()
                && media.format != Format::Bytes
                && is_within(media.example, LARGEST_EXAMPLE)
            {
                let example =
                    media.example.as_str().map_or_else(|| media.example.to_string(), String::from);
                say(&mut schema, &format!("For example: {}", abridged(&example, 2000)));
            }
            if declared.takes_json_patch {
                let description = schema["description"].take();
                schema = json!({"anyOf": [{"type": "object"}, {"type": "array", "items": {"type": "object"}}]});
                say(&mut schema, description.as_str().unwrap_or_default());
                say(&mut schema, "An object is a merge patch, and a list is a JSON Patch.");
            }
            Source::Whole(self.add("body", "content", schema, declared.is_required, inputs))
        } else {
            return Ok(());
        };
        self.layout.body = Some(Body {
            media_type: media.media_type.clone(),
            format: media.format,
            is_required: declared.is_required,
            takes_json_patch: declared.takes_json_patch,
            source,
        });
        Ok(())
    }

    fn add_fields(
        &mut self,
        object: &Value,
        media: &Media,
        is_body_required: bool,
        inputs: &Inputs,
    ) -> Vec<Field> {
        let mut fields = Vec::new();
        for (name, property) in entries(&object["properties"]) {
            let mut encoding = media.encoding_of(name);
            let one = property.get("items").unwrap_or(property);
            let own_type = one["contentMediaType"].as_str();
            let is_file = match media.format {
                Format::Multipart => {
                    let named = media.types_of(name).or(own_type).map(Format::of);
                    let is_untyped = one.get("type").or(one.get("anyOf")).is_none();
                    let is_raw = is_untyped
                        || own_type.is_some()
                        || (named == Some(Format::Bytes) && one["type"] == "string");
                    // From 3.1, a part that has no type at all is bytes.
                    let is_of_file = named
                        .map_or(inputs.document.has_raw_parts(), |format| format != Format::Json);
                    is_file(property) || (is_raw && is_of_file && one.get(ENCODED).is_none())
                }
                Format::Json => false,
                _ => is_file(property),
            };
            if encoding.media_type.is_none() && is_file {
                encoding.media_type = own_type.filter(|name| !name.contains('*')).map(String::from);
            }
            let mut schema = if is_file { file_schema(property) } else { property.clone() };
            let is_needed = strings(&object["required"]).any(|one| one == name);
            let is_required = is_needed && is_body_required;
            if is_needed && !is_required {
                say(&mut schema, "Required if any field of the body is given.");
            }
            if inputs.is_update && !is_required && allows_null(&schema) {
                schema[CLEARABLE] = true.into();
            }
            let argument = self.add(name, "body", schema, is_required, inputs);
            fields.push(Field { argument, name: name.clone(), is_file, encoding });
        }
        fields
    }

    /// Gives the name of the argument, which is `name` unless that is taken.
    fn add(
        &mut self,
        name: &str,
        place: &str,
        mut schema: Value,
        is_required: bool,
        inputs: &Inputs,
    ) -> String {
        let mut argument =
            if inputs.has_portable_names { names::of_argument(name) } else { name.to_owned() };
        while self.is_taken(&argument) {
            argument = format!("{argument}_{place}");
        }
        if let Some(secret) = inputs.credentials.for_parameter(inputs.document, name) {
            self.layout.filled.push((argument.clone(), secret.clone()));
            return argument;
        }
        if argument != name {
            say(&mut schema, &format!("Sent as `{name}` in the {place}."));
        }
        if is_required {
            self.required.push(argument.clone());
        }
        self.properties.insert(argument.clone(), schema);
        argument
    }

    fn is_taken(&self, argument: &str) -> bool {
        self.properties.contains_key(argument)
            || self.layout.filled.iter().any(|(filled, _)| filled == argument)
    }
}

/// Folds a union of objects into one, so that their fields can stand side by side.
fn as_one_object<'a>(declared: &'a Value, inliner: &mut Inliner<'a>) -> Result<Value, Stop> {
    let mut schema = inliner.arguments(declared)?;
    let mut branches = list(&schema, "anyOf").to_vec();
    branches.retain(|branch| branch["type"] != "null");
    if !branches.is_empty() && branches.iter().all(|branch| branch.get("properties").is_some()) {
        schema = json!({"type": "object", "properties": {}});
        inliner.choices = Vec::from_iter(fold(&mut schema, &branches));
    }
    Ok(schema)
}

/// The model writes the text itself, so it is told of any structure in it.
fn text_schema(media_type: &str, declared: &Value) -> Value {
    let mut schema =
        json!({"type": "string", "description": format!("The body, as {media_type}.")});
    if declared.get("properties").or(declared.get("items")).is_some() {
        say(&mut schema, &format!("It holds: {}", abridged(&declared.to_string(), 4000)));
    }
    schema
}

fn is_file(schema: &Value) -> bool {
    schema["format"] == BINARY
        || schema.get("items").is_some_and(is_file)
        || list(schema, "anyOf").iter().any(is_file)
}

fn file_schema(declared: &Value) -> Value {
    let is_list = |schema: &Value| type_names(schema).contains(&"array");
    let mut schema = if is_list(declared) || list(declared, "anyOf").iter().any(is_list) {
        json!({"type": "array", "items": {"type": "string", "description": FILE}})
    } else {
        json!({"type": "string", "description": FILE})
    };
    if let Some(description) = declared["description"].as_str() {
        describe_first(&mut schema, description.to_owned());
    }
    schema
}

/// Puts `description` before whatever `schema` says of itself.
fn describe_first(schema: &mut Value, description: String) {
    let own = std::mem::replace(&mut schema["description"], description.clone().into());
    let own = own.as_str().unwrap_or_default();
    // FastAPI says the same in both places.
    say(schema, own.strip_prefix(&description).unwrap_or(own).trim_start_matches(['.', ' ']));
}
