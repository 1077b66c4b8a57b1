//! Which of an upstream's tools are served.

use std::collections::HashSet;

use heck::ToSnakeCase;
use wildmatch::WildMatch;

/// Names of tools, in which `*` stands for any text.
#[derive(Clone, Default)]
pub(crate) struct ToolRules {
    /// A tool must be in each of these lists.
    pub included: Vec<Vec<String>>,
    pub excluded: Vec<String>,
    /// These are meant for all of a file's entries, so one need not match anything here.
    pub excluded_everywhere: Vec<String>,
}

/// The rules, ready to judge the tools of one list.
pub(crate) struct Judge<'a> {
    included: Vec<Names<'a>>,
    excluded: Names<'a>,
    excluded_everywhere: Names<'a>,
}

struct Names<'a> {
    written: &'a [String],
    /// The form in which rules and names are compared.
    compared: fn(&str) -> String,
    whole: HashSet<String>,
    patterns: Vec<(String, WildMatch)>,
    matched: HashSet<String>,
}

impl ToolRules {
    /// What lets a tool in must be exact, and what holds one back need not be.
    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge {
            included: self.included.iter().map(|rules| Names::new(rules, str::to_owned)).collect(),
            excluded: Names::new(&self.excluded, in_words),
            excluded_everywhere: Names::new(&self.excluded_everywhere, in_words),
        }
    }
}

impl Judge<'_> {
    /// `names` gives all that the tool is called, upstream and here.
    pub(crate) fn serves(&mut self, names: impl FnOnce() -> Vec<String>) -> bool {
        let Judge { included, excluded, excluded_everywhere } = self;
        if included.is_empty()
            && excluded.written.is_empty()
            && excluded_everywhere.written.is_empty()
        {
            return true;
        }
        let names = names();
        // Each list sees each tool, so that it learns which of its rules match.
        let missing = included.iter_mut().map(|list| list.has(&names)).filter(|has| !has).count();
        (missing == 0) & !excluded.has(&names) & !excluded_everywhere.has(&names)
    }

    /// The rules that have matched no tool.
    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &String> {
        self.included.iter().chain([&self.excluded]).flat_map(|list| {
            list.written.iter().filter(|rule| !list.matched.contains(&key_of(rule, list.compared)))
        })
    }
}

impl<'a> Names<'a> {
    fn new(written: &'a [String], compared: fn(&str) -> String) -> Names<'a> {
        let (patterns, whole): (Vec<_>, Vec<_>) =
            written.iter().map(|rule| key_of(rule, compared)).partition(|rule| rule.contains('*'));
        let patterns = patterns.into_iter().map(|rule| (rule.clone(), WildMatch::new(&rule)));
        let (whole, patterns) = (whole.into_iter().collect(), patterns.collect());
        Names { written, compared, whole, patterns, matched: HashSet::new() }
    }

    fn has(&mut self, names: &[String]) -> bool {
        let mut found = Vec::new();
        for name in names.iter().map(|name| (self.compared)(name)) {
            let patterns = self.patterns.iter().filter(|(_, pattern)| pattern.matches(&name));
            found.extend(patterns.map(|(rule, _)| rule).chain(self.whole.get(&name)).cloned());
        }
        let has_any = !found.is_empty();
        self.matched.extend(found);
        has_any
    }
}

/// Gemini CLI lets a rule have arguments in parentheses, and takes no notice of them.
fn key_of(rule: &str, compared: fn(&str) -> String) -> String {
    let name = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    compared(name.map_or(rule, |(name, _)| name).trim())
}

/// `deleteAll`, `delete-all` and `DELETE_ALL` are all `delete_all`.
fn in_words(name: &str) -> String {
    let is_separator = |letter: char| !letter.is_alphanumeric();
    let pieces: Vec<_> = name.split('*').collect();
    let spelled = pieces.iter().enumerate().map(|(index, piece)| {
        let words = piece.to_snake_case();
        let starts_apart = index > 0 && piece.starts_with(is_separator) && !words.is_empty();
        let ends_apart = index + 1 < pieces.len() && piece.ends_with(is_separator);
        format!(
            "{}{words}{}",
            if starts_apart { "_" } else { "" },
            if ends_apart { "_" } else { "" }
        )
    });
    spelled.collect::<Vec<_>>().join("*")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serves(rules: &ToolRules, name: &str) -> bool {
        rules.judge().serves(|| vec![name.to_owned(), format!("up_{name}")])
    }

    #[test]
    fn a_tool_is_held_back_in_any_spelling_and_let_in_only_in_its_own() {
        for rule in [
            "deleteAll",
            "DELETE-ALL",
            "up__delete_all",
            "delete_*",
            "*All",
            "*_all",
            " delete_all(x)",
        ] {
            let rules = ToolRules { excluded: vec![rule.to_owned()], ..ToolRules::default() };
            assert!(!serves(&rules, "delete_all") && serves(&rules, "deleted_items"), "{rule}");
        }
        for (rule, is_let_in) in [("read_file", true), ("up_read_*", true), ("readFile", false)] {
            let rules = ToolRules { included: vec![vec![rule.to_owned()]], ..ToolRules::default() };
            assert_eq!(serves(&rules, "read_file"), is_let_in, "{rule}");
        }
    }

    #[test]
    fn any_name_is_held_back_by_itself() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3000 {
            let letters =
                (0..random.usize(..7)).map(|_| random.choice(['a', 'B', '_', '.', 'é', '1', '?']));
            let name: String = letters.flatten().collect();
            let rules = ToolRules { excluded: vec![name.clone()], ..ToolRules::default() };
            assert!(!serves(&rules, &name), "{name}");
        }
    }
}
