//! The rules for names, URI templates and scopes. The first two are `const`, so that the macros
//! can apply them at compile time and `Server::add` at run time.

use std::borrow::Cow;

use percent_encoding::{CONTROLS, utf8_percent_encode};

/// A URI is ASCII. People write `café` in one all the same, and some clients encode that.
pub fn to_ascii(uri: &str) -> Cow<'_, str> {
    // With no early exit, this looks at many bytes at once.
    let is_plain = uri.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    if is_plain { uri.into() } else { utf8_percent_encode(uri, CONTROLS).into() }
}

/// Whether OAuth allows `text` as a scope.
pub fn is_scope(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
}

/// Why the specification does not allow `name` for a tool or a prompt.
pub const fn name_fault(name: &str) -> Option<&'static str> {
    let mut rest = name.as_bytes();
    if rest.is_empty() || rest.len() > 128 {
        return Some("a name has 1 to 128 characters; set another with `name = \"..\"`");
    }
    while let [byte, tail @ ..] = rest {
        if !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'-' | b'.') {
            return Some(
                "a name has only ASCII letters, digits, `_`, `-` and `.`; set another with `name = \"..\"`",
            );
        }
        rest = tail;
    }
    None
}

/// Why `template` is neither a URI nor a template that can be matched.
pub const fn template_fault(template: &str) -> Option<&'static str> {
    let mut rest = template.as_bytes();
    while let [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'-' | b'.', tail @ ..] = rest {
        rest = tail;
    }
    if !matches!(rest, [b':', ..]) || rest.len() == template.len() {
        return Some("a URI starts with a scheme, as in `notes://today`");
    }
    let mut has_query = false;
    while let [byte, tail @ ..] = rest {
        rest = tail;
        match byte {
            b'}' => return Some("this `}` closes nothing; write variables as `{name}`"),
            0..=b' ' => return Some("a URI has no spaces; write `%20`"),
            b'?' => has_query = true,
            b'{' => {
                let is_query = matches!(rest, [b'?', ..]);
                if let [b'?' | b'+', tail @ ..] = rest {
                    rest = tail;
                }
                let mut length = 0;
                while let [byte, tail @ ..] = rest {
                    match byte {
                        b',' if is_query && length > 0 => length = 0,
                        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => length += 1,
                        _ => break,
                    }
                    rest = tail;
                }
                rest = match rest {
                    [] => return Some("this `{` is never closed; write variables as `{name}`"),
                    [b'}', _, ..] if is_query => return Some("`{?..}` must come last"),
                    [b'}'] if is_query && has_query => {
                        return Some("use either `?` or `{?..}`, not both");
                    }
                    [b'}', b'{', next, ..] if *next != b'?' => {
                        return Some("two variables need something between them, such as `/`");
                    }
                    [b'}', tail @ ..] if length > 0 => tail,
                    _ => {
                        return Some(
                            "write a variable as `{name}`, `{+name}` or `{?first,second}`",
                        );
                    }
                };
            }
            _ => {}
        }
    }
    None
}

/// Fails the build, when it is evaluated as a constant.
#[track_caller]
pub const fn refuse(fault: Option<&'static str>) {
    if let Some(fault) = fault {
        panic!("{}", fault);
    }
}

/// Whether HTTP allows `text` as the name of a header.
pub fn is_header_name(text: &str) -> bool {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !text.is_empty() && text.chars().all(is_token)
}
