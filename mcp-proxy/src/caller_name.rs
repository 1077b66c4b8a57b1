//! What `${caller}` stands for. Users name files by it, so it must never change.

use mcpfn_core::Caller;
use sha2::{Digest, Sha256};

pub(crate) const VARIABLE: &str = "${caller}";

/// The name of the connection that only lists. No subject has it, as no digest follows its `_`.
const FOR_LISTS: &str = "gateway_lists";
const LONGEST_PLAIN: usize = 32;

/// A text in which `${caller}` may stand: the pieces around each.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Text(pub Vec<String>);

impl Text {
    pub(crate) fn of(text: &str) -> Text {
        Text(text.split(VARIABLE).map(String::from).collect())
    }

    pub(crate) fn names_caller(&self) -> bool {
        self.0.len() > 1
    }

    pub(crate) fn for_caller(&self, caller: Option<&Caller>) -> String {
        self.0.join(&caller.map_or(FOR_LISTS.to_owned(), |caller| name_of(caller.subject())))
    }
}

/// Small letters, digits and at most one `_`, so that it is the same file on every system, and is
/// neither a path, nor a flag, nor anything to a shell.
fn name_of(subject: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let stem = subject.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_device_on_windows = ["con", "prn", "aux", "nul", "com", "lpt"].contains(&stem);
    if (1..=LONGEST_PLAIN).contains(&subject.len())
        && subject.chars().all(|letter| is_plain(&letter))
        && !is_device_on_windows
    {
        return subject.to_owned();
    }
    let readable: String = subject.to_ascii_lowercase().chars().filter(is_plain).take(24).collect();
    format!("{readable}_{}", hex::encode(&Sha256::digest(subject)[..16]))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn names_stay_as_they_are() {
        assert_eq!(name_of("ada"), "ada");
        assert_eq!(name_of(""), "_e3b0c44298fc1c149afbf4c8996fb924");
        assert!(name_of("Ada@example.com").starts_with("adaexamplecom_"));
    }

    #[test]
    fn no_subject_gives_a_path_a_flag_or_anothers_name() {
        let taken = name_of("A");
        let pieces =
            ["a", "A", "..", "/", "\\", "-", "_", " ", "é", "nul", "$(x)", &taken, FOR_LISTS];
        let mut random = fastrand::Rng::with_seed(2);
        let mut given = HashMap::from([(FOR_LISTS.to_owned(), None)]);
        for _ in 0..5000 {
            let subject: String =
                (0..random.usize(..4)).map(|_| random.choice(pieces).unwrap()).collect();
            let name = name_of(&subject);
            let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
            assert!(name.chars().all(is_safe) && !["", "nul"].contains(&&*name), "{name}");
            assert_eq!(*given.entry(name).or_insert(Some(subject.clone())), Some(subject));
        }
    }
}
