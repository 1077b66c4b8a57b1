//! Matches a URI against one template.

use std::sync::OnceLock;

use percent_encoding::percent_decode_str;
use regex_lite::Regex;

use crate::{json, uri};

pub struct Template {
    /// One more than there are path variables: the text before, between and after them.
    pub literals: Vec<String>,
    pub path_variables: Vec<String>,
    pub query_variables: Vec<String>,
    pub spanning_variables: usize,
    /// The path variables that stand for one segment.
    segment_variables: Vec<String>,
    /// Templates with the same pattern match the same URIs.
    pub pattern: String,
    /// Each variable runs to the next slash or to the end, so matching needs no pattern.
    is_by_segment: bool,
    /// Matches in linear time. It is built on first use, to keep start-up quick.
    regex: OnceLock<Option<Regex>>,
}

/// Whether joining `value` to a folder would give a path outside it.
fn leaves_folder(value: &str) -> bool {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
    let bytes = value.as_bytes();
    bytes.first().is_some_and(is_separator)
        || bytes.split(is_separator).any(|segment| segment == b"..")
}

impl Template {
    /// Reads a template that `template_fault` accepts. `is_path` says which variables are
    /// relative paths.
    pub fn new(text: &str, is_path: impl Fn(&str) -> bool) -> Template {
        let (path, query) = text.split_once("{?").unwrap_or((text, ""));
        let literals: Vec<_> = path.split(['{', '}']).step_by(2).map(str::to_owned).collect();
        let variables: Vec<_> = path.split(['{', '}']).skip(1).step_by(2).collect();
        let mut pattern = format!("(?s)^{}", regex_lite::escape(&literals[0]));
        let mut spanning_variables = 0;
        let mut segment_variables = Vec::new();
        for (index, (variable, literal)) in variables.iter().zip(&literals[1..]).enumerate() {
            let spans =
                variable.starts_with('+') || (index + 1 == variables.len() && is_path(variable));
            spanning_variables += usize::from(spans);
            segment_variables.extend((!spans).then(|| (*variable).to_owned()));
            pattern += match spans {
                true if variable.starts_with('+') && query.is_empty() => "(.+)",
                true => "([^?#]+)",
                false => "([^/?#]+)",
            };
            pattern += &regex_lite::escape(literal);
        }
        pattern += if query.is_empty() { "$" } else { r"(?:\?([^#]*))?$" };
        let ends_segment = |(index, literal): (usize, &String)| {
            literal.starts_with('/') || (literal.is_empty() && index == variables.len())
        };
        Template {
            is_by_segment: spanning_variables == 0
                && query.is_empty()
                && literals.iter().enumerate().skip(1).all(ends_segment),
            literals,
            path_variables: variables
                .iter()
                .map(|name| name.trim_start_matches('+').to_owned())
                .collect(),
            query_variables: query
                .split([',', '}'])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            spanning_variables,
            segment_variables,
            pattern,
            regex: OnceLock::new(),
        }
    }

    /// `text` as a URL parser would leave its expansions, if that is any different.
    pub fn normalized_text(text: &str) -> Option<String> {
        let (path, query) = text.split_at(text.find("{?").unwrap_or(text.len()));
        let normal = uri::normalized(path);
        // A variable that stands for a host has lost its capitals, and `..` may have removed one.
        let variables: Vec<_> = path.split(['{', '}']).skip(1).step_by(2).collect();
        let literals: Vec<_> = normal.split(['{', '}']).step_by(2).collect();
        if literals.len() != variables.len() + 1 {
            return None;
        }
        let mut normal = literals[0].to_owned();
        for (variable, literal) in variables.iter().zip(&literals[1..]) {
            normal.extend(["{", variable, "}", literal]);
        }
        Some(normal + query).filter(|normal| normal != text)
    }

    /// The variables in `uri` as a JSON object of strings, each decoded once after matching.
    pub fn capture(&self, uri: &str) -> Option<String> {
        let mut object = String::with_capacity(uri.len() + 64);
        object.push('{');
        let mut add = |name: &str, value: &str| {
            let value = match value.bytes().any(|byte| byte == b'%') {
                true => percent_decode_str(value).decode_utf8().ok()?,
                false => value.into(),
            };
            if leaves_folder(&value)
                && self.segment_variables.iter().any(|variable| variable == name)
            {
                return None;
            } else if object.len() > 1 {
                object.push(',');
            }
            json::push_string(&mut object, name);
            object.push(':');
            json::push_string(&mut object, &value);
            Some(())
        };
        if self.is_by_segment {
            return self.each_segment(uri, &mut add).map(|()| object + "}");
        }
        let mut found = self.groups(uri)?.into_iter();
        for (name, value) in self.path_variables.iter().zip(&mut found) {
            add(name, value)?;
        }
        for pair in found
            .next()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter(|pair| !pair.is_empty())
        {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if !self.path_variables.iter().any(|variable| variable == name) {
                add(name, value)?;
            }
        }
        Some(object + "}")
    }

    /// The text of each variable of the path, and then of any query.
    fn groups<'a>(&self, uri: &'a str) -> Option<Vec<&'a str>> {
        let regex = self.regex.get_or_init(|| Regex::new(&self.pattern).ok()).as_ref()?;
        let captures = regex.captures(uri)?;
        Some(
            captures.iter().skip(1).map(|group| group.map_or("", |group| group.as_str())).collect(),
        )
    }

    /// Calls `each` with the name and text of each variable, for as long as `uri` matches.
    fn each_segment<'a>(
        &self,
        uri: &'a str,
        mut each: impl FnMut(&str, &'a str) -> Option<()>,
    ) -> Option<()> {
        let mut rest = uri.strip_prefix(&self.literals[0])?;
        for (name, literal) in self.path_variables.iter().zip(&self.literals[1..]) {
            let (value, after) = rest.split_at(
                rest.bytes()
                    .position(|byte| matches!(byte, b'/' | b'?' | b'#'))
                    .unwrap_or(rest.len()),
            );
            rest = after.strip_prefix(literal).filter(|_| !value.is_empty())?;
            each(name, value)?;
        }
        rest.is_empty().then_some(())
    }
}

/// A template of ours that matches at least the URIs which any RFC 6570 template gives. Its
/// variables have no names, so two that match the same URIs come out the same.
pub fn loosened(mut template: &str) -> String {
    let mut loose = String::new();
    while let Some((literal, rest)) = template.split_once('{') {
        let (expression, rest) = rest.split_once('}').unwrap_or((rest, ""));
        loose += &literal.replace('}', "");
        template = rest;
        if expression.starts_with('?') {
            return loose + "{?query}";
        }
        let is_plain = expression.starts_with(char::is_alphanumeric) && !expression.contains('*');
        loose += if is_plain { "{part}" } else { "{+rest}" };
    }
    loose + &template.replace('}', "")
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::{Value, json};

    use super::*;
    use crate::syntax::template_fault;

    fn noise(rng: &mut fastrand::Rng, alphabet: &str) -> String {
        let letters: Vec<_> = alphabet.chars().collect();
        (0..rng.usize(1..10)).map(|_| letters[rng.usize(..letters.len())]).collect()
    }

    #[test]
    fn matching_undoes_expansion() {
        let template = Template::new("x://{a}/mid.{b}/{+c}{?d,e}", |_| false);
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let values: [String; 4] = std::array::from_fn(|_| noise(&mut rng, "ab/%25+ ?#&=é\n."));
            let [a, b, c, e] =
                values.each_ref().map(|value| utf8_percent_encode(value, NON_ALPHANUMERIC));
            let captured = template.capture(&format!("x://{a}/mid.{b}/{c}/z?e={e}"));
            let [a, b, c, e] = values;
            assert_eq!(captured.is_none(), leaves_folder(&a) || leaves_folder(&b));
            let Some(captured) = captured else { continue };
            assert_eq!(
                captured.parse::<Value>().unwrap(),
                json!({"a": a, "b": b, "c": c + "/z", "e": e})
            );
        }
    }

    #[test]
    fn matching_by_segment_agrees_with_the_pattern() {
        let template = Template::new("x:{a}/b{c}", |_| false);
        assert!(template.is_by_segment);
        let mut rng = fastrand::Rng::with_seed(7);
        let mut matched = 0;
        for _ in 0..20_000 {
            let uri = format!("x:{}", noise(&mut rng, "abbb//?é"));
            let mut values = Vec::new();
            let outcome = template.each_segment(&uri, |_, value| {
                values.push(value);
                Some(())
            });
            assert_eq!(outcome.map(|()| values), template.groups(&uri), "{uri}");
            matched += usize::from(outcome.is_some());
        }
        assert!(matched > 100);
    }

    #[test]
    fn every_accepted_template_matches_its_own_expansion() {
        let mut rng = fastrand::Rng::with_seed(6);
        let mut with_variables = 0;
        for _ in 0..20_000 {
            let text = format!("x:{}", noise(&mut rng, "{{{}}}aab+?,/(é"));
            if template_fault(&text).is_none() {
                let template = Template::new(&text, |_| false);
                assert!(template.capture(&template.literals.join("v")).is_some(), "{text}");
                with_variables += usize::from(!template.path_variables.is_empty());
            }
        }
        assert!(with_variables > 50);
    }

    #[test]
    fn a_loosened_template_matches_what_the_original_gives() {
        for (template, uri) in [
            ("x://{a}/b", "x://1/b"),
            ("x://r{/path*}", "x://r/1/2"),
            ("x://{path*}/end{?a,b}{&c}", "x://1/2/end?a=1&c=2"),
            ("{+any}", "urn:x"),
        ] {
            assert!(
                Template::new(&loosened(template), |_| false).capture(uri).is_some(),
                "{template}"
            );
        }
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..9))
                .map(|_| random.choice(['{', '}', '?', 'é', '(']).unwrap())
                .collect();
            let template = Template::new(&loosened(&text), |_| false);
            assert_eq!(template.literals.len(), template.path_variables.len() + 1, "{text}");
        }
    }
}
