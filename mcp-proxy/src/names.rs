//! The names and URIs that an upstream's items ask for. Each follows from the entry and the item
//! alone, so it is the same in every run.

use mcpfn_core::Kind;
use mcpfn_wire::extension::PAGE_SCHEME;
use mcpfn_wire::syntax::to_ascii;
use mcpfn_wire::template::loosened;
use sha2::{Digest, Sha256};

/// The most that the common model APIs take.
const LONGEST_TOOL_NAME: usize = 64;
const LONGEST_PROMPT_NAME: usize = 128;
/// What a prefix keeps of a name that must be cut.
const LONGEST_CUT_PREFIX: usize = 20;
const DIGEST_SIZE: usize = 6;

/// A name or URI that an item asks for. Of two upstreams that ask for the same, it goes to the higher
/// rank, which is that of the longer prefix. If their ranks are equal, it goes to neither.
pub(crate) struct Claim {
    pub key: String,
    pub rank: usize,
}

/// The rank of a name that was chosen by hand, with no prefix.
const CHOSEN: usize = usize::MAX;

#[derive(Clone, PartialEq)]
pub(crate) struct Rename {
    /// Any of the tool's other names.
    pub from: String,
    pub to: String,
    pub keeps_prefix: bool,
}

/// How one upstream's items are named.
#[derive(PartialEq)]
pub(crate) struct Naming {
    label: String,
    /// As it was written, with its `_`.
    prefix: String,
    /// What takes the place of the prefix in a clash.
    qualifier: String,
    /// What stands before a URI in a clash, with its `+`.
    tag: String,
    pub renames: Vec<Rename>,
}

impl Naming {
    /// `labels` are those of all the upstreams, which differ.
    pub(crate) fn new(prefix: &str, label: &str, labels: &[String]) -> Naming {
        let plain = |label: &str| {
            let tag = label.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            if tag.starts_with(|c: char| c.is_ascii_alphabetic()) { tag } else { format!("x{tag}") }
        };
        let is_shared = labels.iter().filter(|other| plain(other) == plain(label)).count() > 1;
        let distinct = if is_shared { format!("-{}", digest(label, "")) } else { String::new() };
        Naming {
            label: label.to_owned(),
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}_") },
            qualifier: format!("{label}_"),
            tag: format!("{}{distinct}+", plain(label)),
            renames: Vec::new(),
        }
    }

    /// What stands before the names of its tools or prompts.
    pub(crate) fn prefix(&self, kind: Kind) -> String {
        with_valid_letters(kind, &self.prefix)
    }

    /// The prefix and the name as they were written, which may not be a valid name.
    pub(crate) fn joined(&self, theirs: &str) -> String {
        format!("{}{theirs}", self.prefix)
    }

    /// The usual name, and then any for a clash.
    pub(crate) fn claims(&self, kind: Kind, theirs: &str) -> Vec<Claim> {
        match self.rename_of(kind, theirs) {
            Some(Rename { to, keeps_prefix: true, .. }) => self.claims_as(kind, to),
            Some(Rename { to, .. }) => vec![Claim { key: to.clone(), rank: CHOSEN }],
            None => self.claims_as(kind, theirs),
        }
    }

    pub(crate) fn rename_of(&self, kind: Kind, theirs: &str) -> Option<&Rename> {
        let names =
            (kind == Kind::Tool && !self.renames.is_empty()).then(|| self.own_names(theirs))?;
        self.renames.iter().rfind(|rename| names.contains(&rename.from))
    }

    fn claims_as(&self, kind: Kind, theirs: &str) -> Vec<Claim> {
        if kind == Kind::Resource {
            let qualified = Claim { key: self.qualified_uri(theirs), rank: 1 };
            return vec![Claim { key: theirs.to_owned(), rank: 0 }, qualified];
        }
        let starts = [&self.prefix, &self.qualifier];
        let starts = starts.into_iter().take(if self.prefix == self.qualifier { 1 } else { 2 });
        let claim = |start: &String| {
            let key = with_valid_letters(kind, &format!("{start}{theirs}"));
            let fits =
                theirs.is_ascii() && start.is_ascii() && (1..=longest(kind)).contains(&key.len());
            Claim {
                key: if fits { key } else { self.digested(kind, start, theirs) },
                rank: start.len(),
            }
        };
        starts.map(claim).collect()
    }

    /// For an item that can have none of its claims.
    pub(crate) fn last_resort(&self, kind: Kind, theirs: &str) -> String {
        match kind {
            Kind::Resource => self.qualified_uri(&self.qualified_uri(theirs)),
            _ => self.digested(kind, &self.prefix, theirs),
        }
    }

    /// Whether some item of this upstream, whose list is not known, could keep `claim` from another.
    pub(crate) fn may_contest(&self, kind: Kind, claim: &Claim) -> bool {
        if kind == Kind::Resource {
            return claim.rank == 0;
        }
        self.reach(kind, &claim.key) >= Some(claim.rank)
    }

    /// The highest rank with which it could ask for this name of a tool or a prompt.
    pub(crate) fn reach(&self, kind: Kind, name: &str) -> Option<usize> {
        if kind == Kind::Tool
            && self.renames.iter().any(|rename| !rename.keeps_prefix && rename.to == name)
        {
            return Some(CHOSEN);
        }
        let starts = [&self.prefix, &self.qualifier].into_iter();
        starts
            .filter(|start| name.starts_with(&with_valid_letters(kind, start)))
            .map(String::len)
            .max()
    }

    /// Every way in which a rule may name one of its tools.
    pub(crate) fn all_names(&self, theirs: &str) -> Vec<String> {
        let mut names = self.own_names(theirs);
        if let Some(rename) = self.rename_of(Kind::Tool, theirs) {
            names.push(rename.to.clone());
            names.extend(self.claims(Kind::Tool, theirs).into_iter().map(|claim| claim.key));
        }
        names
    }

    /// Those that it has before any renaming.
    pub(crate) fn own_names(&self, theirs: &str) -> Vec<String> {
        let ours = self.claims_as(Kind::Tool, theirs).into_iter().map(|claim| claim.key);
        let label = &self.label;
        let of_hosts = [format!("{label}__{theirs}"), format!("mcp__{label}__{theirs}")];
        let others = [theirs.to_owned(), self.joined(theirs), self.last_resort(Kind::Tool, theirs)];
        ours.chain(others).chain(of_hosts).collect()
    }

    /// The tag goes before a URI's scheme, but after that of a page, which hosts insist on.
    pub(crate) fn qualified_uri(&self, uri: &str) -> String {
        let (scheme, rest) = split_before_tag(uri);
        [scheme, &self.tag, rest].concat()
    }

    /// The URI without this upstream's tag, if it has that.
    pub(crate) fn unqualified_uri(&self, uri: &str) -> Option<String> {
        let (scheme, rest) = split_before_tag(uri);
        Some([scheme, rest.strip_prefix(&self.tag)?].concat())
    }

    /// As much of the name as is valid and fits, and a digest that stands for all of it.
    fn digested(&self, kind: Kind, start: &str, theirs: &str) -> String {
        let readable = |text: &str| {
            let words =
                text.split(|c| c == '_' || !is_valid(kind, c)).filter(|word| !word.is_empty());
            words.flat_map(|word| [word, "_"]).collect::<String>()
        };
        let room = longest(kind) - 2 * DIGEST_SIZE - 1;
        let (start, name) = (readable(start), readable(theirs));
        let room_for_start = room.saturating_sub(name.len()).max(LONGEST_CUT_PREFIX);
        let cut = |text: &str, room: usize| {
            let text = format!("{text:.room$}");
            if text.is_empty() || text.ends_with('_') { text } else { text + "_" }
        };
        let stem = cut(&(cut(&start, room_for_start) + &name), room);
        // Some model APIs refuse a name that starts with a digit.
        format!("{}{}", if stem.is_empty() { "t_" } else { &stem }, digest(&self.label, theirs))
    }
}

/// The form in which two keys are the same if they cannot both be served.
pub(crate) fn compared(kind: Kind, key: &str) -> String {
    if kind == Kind::Resource { loosened(&to_ascii(key)) } else { key.to_owned() }
}

fn split_before_tag(uri: &str) -> (&str, &str) {
    uri.strip_prefix(PAGE_SCHEME).map_or(("", uri), |rest| (PAGE_SCHEME, rest))
}

fn digest(label: &str, name: &str) -> String {
    hex::encode(&Sha256::digest(format!("{label}\0{name}"))[..DIGEST_SIZE])
}

fn longest(kind: Kind) -> usize {
    if kind == Kind::Tool { LONGEST_TOOL_NAME } else { LONGEST_PROMPT_NAME }
}

fn is_valid(kind: Kind, letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter) || (letter == '.' && kind != Kind::Tool)
}

fn with_valid_letters(kind: Kind, name: &str) -> String {
    name.replace(|letter| !is_valid(kind, letter), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_one_that_models_take() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || -> String {
            let length = random.choice([0, 2, 40, 200]).unwrap();
            (0..length).map(|_| random.choice(['a', 'b', ' ', '.', '_', 'é']).unwrap()).collect()
        };
        for _ in 0..2000 {
            let (naming, theirs) = (Naming::new(&text(), &text(), &[]), text());
            let claims = naming.claims(Kind::Tool, &theirs).into_iter().map(|claim| claim.key);
            for name in claims.chain([naming.last_resort(Kind::Tool, &theirs)]) {
                let is_valid = name.chars().all(|letter| is_valid(Kind::Tool, letter));
                assert!(is_valid && (1..=64).contains(&name.len()), "{name}");
            }
        }
    }
}
