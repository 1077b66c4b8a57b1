//! Reads an `envFile` as VS Code does. The dotenv crates substitute for `$`, and hosts do not.

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// A line that sets nothing is passed over.
pub(super) fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rest = text.as_str();
    let mut variables = Vec::new();
    while !rest.is_empty() {
        let line_end = rest.find('\n').unwrap_or(rest.len());
        let mut end = line_end;
        if let Some(at) = rest[..line_end].find(['=', ':']) {
            let name = rest[..at].trim();
            let name = name.strip_prefix("export ").map_or(name, str::trim_start);
            if !name.is_empty() && !name.starts_with('#') {
                end = at + 1 + length_of_value(&rest[at + 1..]);
                variables
                    .push((name.to_owned(), unquoted(without_comment(&rest[at + 1..end]).trim())));
            }
        }
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    variables
}

/// To the end of its line; or, for a key in PEM and the like, of the line on which its quote closes.
fn length_of_value(text: &str) -> usize {
    let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |at| from + at);
    let start = text.len() - text.trim_start_matches([' ', '\t']).len();
    let quote = text[start..].chars().next().filter(|first| QUOTES.contains(first));
    let close = quote.and_then(|quote| closing(&text[start + 1..], quote)).map(|at| start + 1 + at);
    let ends_line =
        |close: &usize| without_comment(&text[close + 1..line_end(*close)]).trim().is_empty();
    line_end(close.filter(ends_line).unwrap_or(0))
}

fn closing(text: &str, quote: char) -> Option<usize> {
    text.match_indices(quote).map(|(at, _)| at).find(|at| !text[..*at].ends_with('\\'))
}

fn without_comment(value: &str) -> &str {
    let mut from = 0;
    while let Some((at, mark)) =
        value[from..].char_indices().find(|(_, c)| *c == '#' || QUOTES.contains(c))
    {
        from += at + 1;
        match mark {
            '#' => return &value[..from - 1],
            quote => from += closing(&value[from..], quote).map_or(value.len() - from, |at| at + 1),
        }
    }
    value
}

fn unquoted(value: &str) -> String {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    match (inside('"'), inside('\'').or(inside('`'))) {
        (Some(inside), _) => inside.replace("\\n", "\n").replace("\\r", "\r"),
        (_, inside) => inside.unwrap_or(value).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_means_the_same_whatever_is_around_it() {
        let lines = [
            ("PW=pa$word9", Some("pa$word9")),
            ("PW=two words", Some("two words")),
            ("export PW = café ${HOME} # a comment", Some("café ${HOME}")),
            ("PW: https://example.com/?a=b", Some("https://example.com/?a=b")),
            (r#"PW="a # b\n" # c"#, Some("a # b\n")),
            (r"PW='C:\new'", Some(r"C:\new")),
            ("PW=it's", Some("it's")),
            ("PW=\"-----\nAB==\n-----\"", Some("-----\nAB==\n-----")),
            ("PW=", Some("")),
            ("# PW=\"old", None),
            ("stray words", None),
            ("", None),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let chosen: Vec<_> =
                (0..random.usize(..6)).map(|_| random.choice(lines).unwrap()).collect();
            let text = Vec::from_iter(chosen.iter().map(|(line, _)| *line)).join("\n");
            let text = text.replace('\n', random.choice(["\n", "\r\n"]).unwrap());
            let expected = chosen
                .iter()
                .filter_map(|(_, value)| Some(("PW".to_owned(), (*value)?.to_owned())));
            assert_eq!(parse(&text), Vec::from_iter(expected), "{text:?}");
            parse(&String::from_iter(text.chars().filter(|_| random.bool())));
        }
    }
}
