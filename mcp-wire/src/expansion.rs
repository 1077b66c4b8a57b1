//! Fills in a URI template, so that matching the result gives the same values back.

use percent_encoding::percent_encode_byte;
use serde_json::Value;

use crate::syntax::to_ascii;

/// `template` is one that `template_fault` accepts. A value with an empty name is an object, whose
/// members are the variables. A null is left out.
pub fn expand(template: &str, values: &[(&str, Value)]) -> String {
    let text_of = |variable: &str| {
        let found = values.iter().find_map(|(name, value)| match *name {
            "" => value.get(variable),
            _ => (*name == variable).then_some(value),
        });
        match found? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    };
    let template = to_ascii(template);
    let (path, query) = template.split_once("{?").unwrap_or((&template, ""));
    let mut pieces = path.split(['{', '}']);
    let mut uri = pieces.next().unwrap_or_default().to_owned();
    let mut separator = None;
    let mut has_spanned = false;
    while let (Some(variable), Some(literal)) = (pieces.next(), pieces.next()) {
        let spans = variable.starts_with('+');
        let text = text_of(variable.trim_start_matches('+')).unwrap_or_default();
        push_encoded(&mut uri, &text, |byte| {
            (is_unreserved(byte) || (spans && byte == b'/')) && Some(byte) != separator
        });
        uri += literal;
        // A variable takes all that it can, so the next must not hold what divides the two.
        has_spanned |= spans;
        separator = literal.bytes().next().filter(|_| has_spanned || !literal.contains('/'));
    }
    let names = query.split([',', '}']).filter(|name| !name.is_empty());
    for (index, (name, text)) in names.filter_map(|name| Some((name, text_of(name)?))).enumerate() {
        uri.extend([if index == 0 { "?" } else { "&" }, name, "="]);
        push_encoded(&mut uri, &text, is_unreserved);
    }
    uri
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

fn push_encoded(uri: &mut String, text: &str, is_kept: impl Fn(u8) -> bool) {
    for byte in text.bytes() {
        if is_kept(byte) { uri.push(byte.into()) } else { *uri += percent_encode_byte(byte) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::template::Template;

    #[test]
    fn matching_gives_back_the_values() {
        let letters: Vec<_> = "ab/%25+ ?#&=é\n.-".chars().collect();
        let mut random = fastrand::Rng::with_seed(3);
        for text in ["x://{a}/{b}{?c}", "x://{a}.{b}-{c}", "x://{+a}/in/{+b}{?c}", "x:{a}/{+b}.{c}"]
        {
            let template = Template::new(text, |_| false);
            for _ in 0..500 {
                let [a, b, c] = ["a", "b", "c"].map(|name| {
                    let noise = (0..random.usize(..8)).map(|_| random.choice(&letters).unwrap());
                    // A template refuses a value that would climb out of a folder.
                    (name, json!(format!("v{}", String::from_iter(noise)).replace("..", ".x")))
                });
                let expected = json!({"a": a.1, "b": b.1, "c": c.1});
                let uri = expand(text, &[a, b, c]);
                let captured = template.capture(&uri).unwrap_or_else(|| panic!("{uri}"));
                assert_eq!(captured.parse::<Value>().unwrap(), expected, "{uri}");
            }
        }
    }
}
