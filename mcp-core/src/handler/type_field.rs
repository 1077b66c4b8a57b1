//! Finds the field in which a record has a value of some type, even if the type has moved since.
//!
//! The field is `type:` and the type's id, which has the path of each type in it.

use std::collections::BTreeSet;
use std::sync::Mutex;

use mcpfn_store::backend::Record;

use crate::base::lock;

const PREFIX: &str = "type:";

/// The fields of the types that this program is known to store. None of them has moved.
static IN_USE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// It cannot be told which type a stored value was of.
pub(super) struct Ambiguous;

pub(super) fn own(type_id: &str) -> String {
    format!("{PREFIX}{type_id}")
}

pub(super) fn note_in_use(type_id: &str) {
    lock(&IN_USE).insert(own(type_id));
}

/// The type's own field, unless the record has that of a namesake which is no longer there.
/// `note_all` must see to it that the program's types have been noted.
pub(super) fn find(
    record: &Record,
    type_id: &str,
    note_all: impl FnOnce(),
) -> Result<String, Ambiguous> {
    let own = own(type_id);
    if record.contains_key(&own) {
        return Ok(own);
    }
    let name = without_paths(&own);
    let is_namesake = |field: &&String| **field != own && without_paths(field) == name;
    let mut stored = Vec::from_iter(record.keys().filter(is_namesake));
    if stored.is_empty() {
        return Ok(own);
    }
    note_all();
    let in_use = lock(&IN_USE);
    stored.retain(|field| !in_use.contains(*field));
    let has_rival = in_use.iter().filter(is_namesake).any(|other| !record.contains_key(other));
    match stored[..] {
        [] => Ok(own),
        [moved] if !has_rival => Ok(moved.clone()),
        _ => Err(Ambiguous),
    }
}

/// `Page<Note>` for `app::Page<app::notes::Note>`.
fn without_paths(field: &str) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_#".contains(letter);
    let (paths, last) = field.rsplit_once("::").unwrap_or(("", field));
    paths.split("::").map(|piece| piece.trim_end_matches(is_in_name)).chain([last]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(stored: &[&str], type_id: &str) -> Option<String> {
        let record = stored.iter().map(|id| (own(id), String::new())).collect();
        find(&record, type_id, || {}).ok()
    }

    #[test]
    fn a_value_follows_its_type_and_never_goes_to_a_namesake() {
        assert_eq!(
            found(&["a::Page<a::Note>"], "b::c::Page<d::Note>").unwrap(),
            "type:a::Page<a::Note>"
        );
        assert_eq!(
            found(&["a::Page<a::Note>"], "a::Page<a::Memo>").unwrap(),
            "type:a::Page<a::Memo>"
        );
        assert_eq!(found(&["a::Twin", "b::Twin"], "c::Twin"), None);
        note_in_use("here::Cart");
        assert_eq!(found(&["here::Cart"], "there::Cart").unwrap(), "type:there::Cart");
        assert_eq!(found(&["gone::Cart"], "there::Cart"), None);
    }
}
