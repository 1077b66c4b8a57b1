//! A host's file as JSON, whichever language it is written in, with the line of each field.

use std::collections::HashMap;
use std::path::Path;

use jsonc_parser::ast;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

/// No field that is read lies deeper.
const DEEPEST: usize = 8;

/// The names that lead to a field.
pub(super) type Place = Vec<String>;

/// Where it is not valid. A parser's own words are left out, since they may quote a secret.
pub(super) struct NotValid {
    pub language: &'static str,
    pub line: Option<usize>,
}

#[derive(Default)]
pub(super) struct Document {
    pub root: Value,
    /// Where each field starts in the text.
    starts: HashMap<Place, usize>,
    /// The fields that are given twice, of which a parser keeps only one.
    pub repeated: Vec<Place>,
    text: String,
}

impl Document {
    pub(super) fn parse(text: String, path: &Path) -> Result<Document, NotValid> {
        let mut document = Document::default();
        match path
            .extension()
            .map(|end| end.to_ascii_lowercase())
            .as_ref()
            .and_then(|end| end.to_str())
        {
            Some("toml") => document.read_toml(&text)?,
            Some("yaml" | "yml") => {
                let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
                let line =
                    |error: serde_saphyr::Error| usize::try_from(error.location()?.line()).ok();
                let read = serde_saphyr::from_str_with_options(&text, options);
                document.root =
                    read.map_err(|error| NotValid { language: "YAML", line: line(error) })?;
            }
            _ => document.read_json(&text)?,
        }
        Ok(Document { text, ..document })
    }

    /// The line of a field, or else of the nearest one that it is in.
    pub(super) fn line_of(&self, place: &[String]) -> Option<usize> {
        let start = (1..=place.len()).rev().find_map(|length| self.starts.get(&place[..length]))?;
        Some(line_at(&self.text, *start))
    }

    fn read_json(&mut self, text: &str) -> Result<(), NotValid> {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let parsed = parsed
            .map_err(|error| NotValid { language: "JSON", line: Some(error.line_display()) })?;
        if let Some(root) = parsed.value {
            self.note_json(&root, &mut Place::new());
            self.root = root.into();
        }
        Ok(())
    }

    fn note_json(&mut self, value: &ast::Value, place: &mut Place) {
        let Some(object) = value.as_object().filter(|_| place.len() < DEEPEST) else { return };
        for field in &object.properties {
            place.push(field.name.as_str().to_owned());
            if self.starts.insert(place.clone(), field.range.start).is_some() {
                self.repeated.push(place.clone());
            } else {
                self.note_json(&field.value, place);
            }
            place.pop();
        }
    }

    fn read_toml(&mut self, text: &str) -> Result<(), NotValid> {
        let not_valid = |error: toml::de::Error| NotValid {
            language: "TOML",
            line: error.span().map(|span| line_at(text, span.start)),
        };
        self.note_toml(DeTable::parse(text).map_err(not_valid)?.get_ref(), &mut Place::new());
        self.root = toml::from_str(text).map_err(not_valid)?;
        Ok(())
    }

    fn note_toml(&mut self, table: &DeTable, place: &mut Place) {
        for (name, value) in table {
            place.push(name.get_ref().to_string());
            self.starts.insert(place.clone(), name.span().start);
            if let DeValue::Table(inner) = value.get_ref() {
                self.note_toml(inner, place);
            }
            place.pop();
        }
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
