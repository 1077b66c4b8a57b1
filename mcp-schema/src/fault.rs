//! What is wrong with a value, and where.

use std::fmt;

use mcpfn_wire::json;

/// Where a value lies. It lives on the stack, and is spelled out only for a fault.
#[derive(Clone, Copy)]
pub enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Path::Root => Ok(()),
            Path::Key(Path::Root, key) => f.write_str(&json::excerpt(key)),
            Path::Key(parent, key) => write!(f, "{parent}.{}", json::excerpt(key)),
            Path::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// The first few faults in full, and a count of them all.
#[derive(Default, Debug)]
pub struct Faults {
    shown: Vec<(String, String)>,
    pub count: usize,
}

const MOST_SHOWN: usize = 20;

impl Faults {
    pub fn add(&mut self, path: impl fmt::Display, problem: impl FnOnce() -> String) {
        self.count += 1;
        if self.shown.len() < MOST_SHOWN {
            self.shown
                .push((json::shorten(&path.to_string(), 200), json::shorten(&problem(), 1500)));
        }
    }

    pub fn absorb(&mut self, other: Faults) {
        self.count += other.count;
        self.shown.extend(other.shown);
        self.shown.truncate(MOST_SHOWN);
    }

    /// Whether a fault may lie in or under the top-level key.
    #[inline]
    pub fn covers(&self, key: &str) -> bool {
        self.count > 0 && self.has_one_under(key)
    }

    fn has_one_under(&self, key: &str) -> bool {
        if self.count > self.shown.len() || self.shown.iter().any(|(path, _)| path.is_empty()) {
            return true;
        }
        let mut rests = self.shown.iter().filter_map(|(path, _)| path.strip_prefix(key));
        rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (path, problem) in &self.shown {
            f.write_str("\n- ")?;
            if !path.is_empty() {
                write!(f, "`{path}`: ")?;
            }
            f.write_str(problem)?;
        }
        if self.count > self.shown.len() {
            write!(f, "\n- and {} more", self.count - self.shown.len())?;
        }
        Ok(())
    }
}

/// Words that models put around a name without changing its meaning, as in `is_dry_run`.
const FILLERS_BEFORE: &[&str] = &["is", "has", "should", "do", "use", "with", "enable", "include"];
const FILLERS_AFTER: &[&str] = &["flag", "enabled", "mode"];

/// Whether `sent` is `name` but for case, separators, a filler word or one mistyped letter.
pub fn is_misspelling(sent: &str, name: &str) -> bool {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    if sent.len() > name.len() * 2 + 10 {
        return false;
    }
    let is_padded = without_filler(sent).is_some_and(|bare| fold(bare) == fold(name))
        || without_filler(name).is_some_and(|bare| fold(bare) == fold(sent));
    let sent = fold(sent);
    let name = fold(name);
    is_padded || sent == name || (name.len() >= 4 && strsim::osa_distance(&sent, &name) == 1)
}

/// `name` less its first or last word, if that is a filler.
fn without_filler(name: &str) -> Option<&str> {
    let is_filler = |word: &str, fillers: &[&str]| {
        fillers.iter().any(|filler| filler.eq_ignore_ascii_case(word.trim_matches(['_', '-'])))
    };
    let starts_word = |letter: char| matches!(letter, '_' | '-') || letter.is_uppercase();
    let mut splits = name.match_indices(starts_word).map(|(at, _)| name.split_at(at));
    splits.find_map(|(head, tail)| {
        if is_filler(head, FILLERS_BEFORE) {
            Some(tail)
        } else {
            is_filler(tail, FILLERS_AFTER).then_some(head)
        }
    })
}

/// A sentence that suggests the name nearest to `sent`, or nothing if none is near.
pub fn suggestion<'a>(sent: &str, names: impl Iterator<Item = &'a str>) -> String {
    let sent = json::shorten(sent, 128).to_lowercase();
    let scored = names.map(|name| (strsim::jaro_winkler(&sent, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))) {
        Some((score, name)) if score > 0.7 => format!(" Did you mean `{name}`?"),
        _ => String::new(),
    }
}
