//! Whom a rule such as `group:eng` is about.

use super::caller::Caller;

/// One rule of an `allow`.
#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// `anyone`
    Anyone,
    /// `user:X`, for a subject or a verified address.
    User(String),
    /// `group:X`
    Group(String),
    /// `domain:X`, for a verified address.
    Domain(String),
    /// `scope:X`
    Scope(String),
}

mcpfn_wire::error_enum! {
    /// Why a text is no rule.
    pub enum RuleError {
        Unknown { text: String } => "`{text}` is not a rule. Write `user:X`, `group:X`, `domain:X`, `scope:X` or `anyone`",
        Pattern { text: String } => "the rule `{text}` has a `*`, but a rule names exactly one. Write `domain:X` or `anyone`",
    }
}

impl std::str::FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Rule, RuleError> {
        let (kind, name) = text
            .split_once(':')
            .map_or((text.trim(), ""), |(kind, name)| (kind.trim(), name.trim()));
        let text = text.escape_debug().to_string();
        Ok(match (kind, name.to_owned()) {
            ("anyone", _) if name.is_empty() => Rule::Anyone,
            _ if name.is_empty() => return Err(RuleError::Unknown { text }),
            ("user" | "domain", _) if name.contains('*') => {
                return Err(RuleError::Pattern { text });
            }
            ("user", name) => Rule::User(name),
            ("group", name) => Rule::Group(name),
            ("domain", _) => Rule::Domain(name.trim_start_matches('@').to_owned()),
            ("scope", name) => Rule::Scope(name),
            _ => return Err(RuleError::Unknown { text }),
        })
    }
}

impl Rule {
    /// Fails at the first that is no rule.
    pub fn parse_all(
        texts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Rule>, RuleError> {
        texts.into_iter().map(|text| text.as_ref().parse()).collect()
    }

    /// Whether any of `rules` is about `caller`. A request with no caller is only `anyone`.
    pub fn any_allows(rules: &[Rule], caller: Option<&Caller>) -> bool {
        rules.iter().any(|rule| caller.map_or(*rule == Rule::Anyone, |caller| rule.allows(caller)))
    }

    /// Whoever runs the server, or has its one shared token, is allowed everything.
    pub fn allows(&self, caller: &Caller) -> bool {
        let mut addresses = caller.verified_addresses();
        caller.stands_for_all()
            || match self {
                Rule::Anyone => true,
                Rule::User(name) => {
                    caller.subject() == name || addresses.any(|one| one.eq_ignore_ascii_case(name))
                }
                Rule::Group(name) => caller.groups().any(|group| group == name),
                Rule::Domain(name) => addresses
                    .filter_map(|one| one.rsplit_once('@'))
                    .any(|(_, domain)| domain.eq_ignore_ascii_case(name)),
                Rule::Scope(name) => caller.has_scope(name),
            }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_counts_only_if_it_is_verified_and_only_whole() {
        let allows = |rule: &str, email: &str, verified: serde_json::Value| {
            let caller = Caller::new("7")
                .with_claims(json!({"email": email, "email_verified": verified, "roles": ["eng"]}));
            rule.parse::<Rule>().unwrap().allows(&caller)
        };
        assert!(allows("user:Ada@example.com", "ada@Example.com", json!(true)));
        assert!(allows(" domain: @example.com", "ada@example.com", json!("true")));
        assert!(allows("user:7", "", json!(null)) && allows("group:eng", "", json!(null)));
        for verified in [json!(false), json!("false"), json!(null)] {
            assert!(!allows("user:ada@example.com", "ada@example.com", verified.clone()));
            assert!(!allows("domain:example.com", "ada@example.com", verified));
        }
        for other in [
            "a@evil-example.com",
            "a@example.com.evil",
            "a@example.com@evil",
            "a@sub.example.com",
            "example.com",
        ] {
            assert!(!allows("domain:example.com", other, json!(true)), "{other}");
        }
    }

    #[test]
    fn only_anyone_lets_in_a_stranger() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let pieces = ["user", "group", "domain", "scope", "anyone", ":", "@", "*", " ", "x"];
            let text: String =
                (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect();
            let is_let_in = text.parse::<Rule>().is_ok_and(|rule| rule.allows(&Caller::new("")));
            assert!(!is_let_in || text.replace([' ', ':'], "") == "anyone", "{text}");
        }
    }
}
