//! Names tools. A name does not depend on the order of the document, nor on any filter.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const LONGEST: usize = 64;
const HASH_BYTES: usize = 4;

pub(crate) struct Claim<'a> {
    pub id: Option<&'a str>,
    pub method: &'a str,
    pub path: &'a str,
}

/// One name for each of `claims`.
pub(crate) fn assign(claims: &[Claim]) -> Vec<String> {
    let wanted: Vec<_> = claims.iter().map(Claim::wanted).collect();
    let mut rivals: HashMap<&str, Vec<&Claim>> = HashMap::new();
    for (name, claim) in wanted.iter().zip(claims) {
        rivals.entry(name).or_default().push(claim);
    }
    let name_of = |(name, claim): (&String, &Claim)| {
        let rivals = &rivals[name.as_str()];
        let is_own_id = |claim: &Claim| claim.id == Some(name);
        let is_sole_owner =
            is_own_id(claim) && rivals.iter().filter(|rival| is_own_id(rival)).count() == 1;
        if name.len() <= LONGEST && (rivals.len() == 1 || is_sole_owner) {
            return name.clone();
        }
        let hash = Sha256::digest(format!("{} {}", claim.method, claim.path));
        let start = &name[..name.len().min(LONGEST - 2 * HASH_BYTES - 1)];
        format!("{start}_{}", hex::encode(&hash[..HASH_BYTES]))
    };
    wanted.iter().zip(claims).map(name_of).collect()
}

impl Claim<'_> {
    fn wanted(&self) -> String {
        let from_id = self.id.map(made_valid).filter(|name| !name.is_empty());
        from_id
            .unwrap_or_else(|| made_valid(&format!("{} {}", self.method.to_lowercase(), self.path)))
    }
}

/// `name` in the letters that Anthropic's API allows for an argument, with room for a suffix.
pub(crate) fn of_argument(name: &str) -> String {
    if is_portable(name) {
        return name.to_owned();
    }
    let valid = made_valid(&name.replace('<', " lt ").replace('>', " gt "));
    if valid.is_empty() {
        "value".to_owned()
    } else {
        valid[..valid.len().min(LONGEST - 16)].to_owned()
    }
}

pub(crate) fn is_portable(argument: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    (1..=LONGEST).contains(&argument.len()) && argument.chars().all(is_allowed)
}

fn made_valid(text: &str) -> String {
    let is_invalid = |letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter);
    text.split(is_invalid).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_valid_unique_and_the_same_in_any_order() {
        let mut random = fastrand::Rng::with_seed(5);
        let long = "x".repeat(70);
        let ids = ["a", "a/b", "a_b", "a.b", "é", "", "get_p1", &long];
        let paths: Vec<_> = (0..6).map(|number| format!("/p{number}")).collect();
        for _ in 0..500 {
            let claim =
                |path| Claim { id: ids.get(random.usize(..10)).copied(), method: "GET", path };
            let mut claims: Vec<_> = paths.iter().map(String::as_str).map(claim).collect();
            let mut names = assign(&claims);
            assert!(names.iter().all(|name| (1..=64).contains(&name.len())), "{names:?}");
            assert!(names.iter().all(|name| made_valid(name) == *name), "{names:?}");
            assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len(), "{names:?}");
            claims.reverse();
            names.reverse();
            assert_eq!(assign(&claims), names);
        }
    }
}
