//! Says what a date or a time should look like. Their parsers say only "premature end of input".
//!
//! The type's own parser decides what is accepted. These shapes only explain what it has refused.

use std::sync::LazyLock;

use regex_lite::Regex;

struct Format {
    name: &'static str,
    shape: Regex,
    expected: &'static str,
}

static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let date = r"\d{4}-\d\d-\d\d";
    let time = r"\d\d:\d\d:\d\d(\.\d+)?";
    let zone = r" ?([Zz]|UTC|[+-]\d\d:?\d\d)";
    let formats = [
        (
            "date-time",
            format!("{date}[Tt ]{time}{zone}"),
            r#"a date and time with a zone, such as "2026-01-31T09:30:00Z" or "2026-01-31T09:30:00+01:00""#,
        ),
        (
            "partial-date-time",
            format!("{date}T{time}"),
            r#"a date and time with no zone, such as "2026-01-31T09:30:00""#,
        ),
        ("date", date.to_owned(), r#"a date such as "2026-01-31""#),
        ("partial-time", r"\d\d:\d\d(:\d\d(\.\d+)?)?".to_owned(), r#"a time such as "09:30:00""#),
    ];
    let compile = |(name, shape, expected): (_, String, _)| {
        Some(Format { name, shape: Regex::new(&format!("^{shape}$")).ok()?, expected })
    };
    formats.into_iter().filter_map(compile).collect()
});

/// What was expected, if `text` plainly is not in the format with this name.
pub(crate) fn expected_instead(name: &str, text: &str) -> Option<&'static str> {
    let format = FORMATS.iter().find(|format| format.name == name)?;
    (!format.shape.is_match(text)).then_some(format.expected)
}
