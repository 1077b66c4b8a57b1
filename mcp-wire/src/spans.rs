//! Notes where each known field lies in the text of a message.

use std::ops::Range;

use crate::field::{ENVELOPE, FIELD_COUNT, Field, Keys, META, PARAMS};
use crate::json;
use crate::skip::{After, Skipper, Stop, token};

/// In a message, its `params` or their `_meta`.
const MAX_UNKNOWN_MEMBERS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    /// Where each field starts and ends. One that is absent or null ends at 0. `Limits::check` keeps
    /// messages short enough for these offsets.
    by_field: [(u32, u32); FIELD_COUNT],
    /// A bit for each field that is there, even as null.
    given: u32,
    /// Some string of the message has one.
    pub has_escapes: bool,
}

impl Spans {
    pub(crate) fn has(&self, field: Field) -> bool {
        self.given & (1 << field as u32) != 0
    }

    #[inline]
    pub(crate) fn span(&self, field: Field) -> Option<Range<usize>> {
        let (start, end) = self.by_field[field as usize];
        (end > 0).then_some(start as usize..end as usize)
    }

    /// Reads a message, and returns any fault in its shape. It goes on past that, to find the id.
    pub(crate) fn read(&mut self, text: &str, max_depth: usize) -> Result<Option<String>, Stop> {
        let bytes = text.as_bytes();
        let mut skipper = Skipper::new(max_depth);
        let mut reader = Reader { text, spans: self, fault: None };
        let end = token(bytes, 0).and_then(|first| reader.object(&mut skipper, first, &ENVELOPE));
        reader.spans.has_escapes = skipper.has_met_escape;
        match end.filter(|end| token(bytes, end.get()).is_none()) {
            Some(_) => Ok(reader.fault),
            None => Err(skipper.stop()),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    spans: &'a mut Spans,
    fault: Option<String>,
}

impl Reader<'_> {
    /// Reads one of the three objects that hold known fields.
    fn object(&mut self, skipper: &mut Skipper, first: (usize, u8), keys: &Keys) -> After {
        if first.1 != b'{' {
            return self.in_place_of_object(skipper, first);
        }
        let bytes = self.text.as_bytes();
        let mut unknown = 0;
        skipper.sequence(bytes, first.0 + 1, b'}', |skipper, key| {
            let (field, after_key) = match (keys.at_start)(bytes.get(key.0..)?) {
                Some((field, length)) => (Some(field), key.0 + length),
                None => self.other_key(skipper, key, keys, &mut unknown)?,
            };
            let first = token(bytes, after_key)?;
            if let Some(field) = field {
                if self.spans.has(field) {
                    self.note_repeat(field);
                }
                self.spans.given |= 1 << field as u32;
            }
            let end = match field {
                Some(Field::Params) => self.object(skipper, first, &PARAMS),
                Some(Field::Meta) => self.object(skipper, first, &META),
                _ => skipper.value(bytes, first),
            }?;
            if let Some(field) = field.filter(|_| first.1 != b'n') {
                self.spans.by_field[field as usize] = (first.0 as u32, end.get() as u32);
            }
            Some(end)
        })
    }

    #[cold]
    fn in_place_of_object(&mut self, skipper: &mut Skipper, first: (usize, u8)) -> After {
        let end = skipper.value(self.text.as_bytes(), first)?;
        let raw = self.text.get(first.0..end.get())?;
        if raw != "null" && !json::is_empty_list(raw) {
            self.fault = Some("a message, its `params` and their `_meta` must be objects".into());
        }
        Some(end)
    }

    #[cold]
    fn note_repeat(&mut self, field: Field) {
        // The fields inside a repeated object come twice too, but they are not the cause.
        self.fault.get_or_insert_with(|| format!("`{}` appears twice", field.key()));
    }

    /// Passes over a key that is unknown, or has escapes or a space before its colon.
    #[inline(never)]
    fn other_key(
        &mut self,
        skipper: &mut Skipper,
        first: (usize, u8),
        keys: &Keys,
        unknown: &mut usize,
    ) -> Option<(Option<Field>, usize)> {
        let (end, after) = skipper.key(self.text.as_bytes(), first)?;
        let key = json::text(self.text.get(first.0..end)?).unwrap_or_default();
        if let Some(&(_, field)) = keys.all.iter().find(|(known, _)| *known == key) {
            return Some((Some(field), after));
        }
        *unknown += 1;
        if *unknown == MAX_UNKNOWN_MEMBERS {
            self.fault = Some(format!("an object of it has {unknown} unknown members"));
        }
        // A gateway whose parser ignores case would read this as the real field.
        let folded = if key.len() < 64 { key.to_uppercase() } else { String::new() };
        if let Some((known, _)) =
            keys.all.iter().find(|(known, _)| known.eq_ignore_ascii_case(&folded))
        {
            self.fault = Some(format!("`{key}` must be spelled `{known}`"));
        }
        Some((None, after))
    }
}
