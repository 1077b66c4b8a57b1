//! Tells which patterns may be published.
//!
//! The server matches with regex-lite, and clients with ECMA-262's `u` mode. A pattern that a client
//! cannot compile costs it every tool, and one that it reads differently refuses good values.

use std::iter::Peekable;
use std::str::Chars;

type Pattern<'a> = Peekable<Chars<'a>>;

/// The characters that both dialects take literally after a backslash.
const SYNTAX: &str = r"^$\.*+?()[]{}|/";

/// Whether `pattern`, which regex-lite accepts, keeps to syntax that means the same in both.
///
/// That rules out `.` and `\s`, which cover different characters in each, and all flags and names.
pub(crate) fn means_the_same(pattern: &str) -> bool {
    read_all(&mut pattern.chars().peekable()).is_some()
}

fn read_all(pattern: &mut Pattern) -> Option<()> {
    // ECMA-262 lets nothing else be repeated: no assertion, and no repetition.
    let mut follows_atom = false;
    while let Some(letter) = pattern.next() {
        follows_atom = match letter {
            '*' | '+' | '?' | '{' if follows_atom => {
                if letter == '{' {
                    read_count(pattern)?;
                }
                pattern.next_if_eq(&'?');
                false
            }
            '*' | '+' | '?' | '{' | '}' | ']' | '.' => return None,
            '(' => {
                if pattern.next_if_eq(&'?').is_some() {
                    pattern.next_if_eq(&':')?;
                }
                false
            }
            '^' | '$' | '|' => false,
            '[' => read_class(pattern).map(|()| true)?,
            '\\' if pattern.next_if(|next| matches!(next, 'b' | 'B')).is_some() => false,
            '\\' => read_escape(pattern).map(|_| true)?,
            _ => true,
        };
    }
    Some(())
}

fn read_count(pattern: &mut Pattern) -> Option<()> {
    pattern.next_if(char::is_ascii_digit)?;
    while pattern.next_if(|next| next.is_ascii_digit() || *next == ',').is_some() {}
    pattern.next_if_eq(&'}').map(drop)
}

#[derive(PartialEq)]
enum Stands {
    ForOne,
    ForMany,
}

/// Reads what follows a backslash.
fn read_escape(pattern: &mut Pattern) -> Option<Stands> {
    let hex_digits = match pattern.next()? {
        'd' | 'D' | 'w' | 'W' => return Some(Stands::ForMany),
        'x' => 2,
        'u' => 4,
        't' | 'n' | 'r' | 'f' | 'v' => 0,
        letter if SYNTAX.contains(letter) => 0,
        _ => return None,
    };
    for _ in 0..hex_digits {
        pattern.next_if(char::is_ascii_hexdigit)?;
    }
    Some(Stands::ForOne)
}

/// Reads what follows a `[`, up to its `]`.
fn read_class(pattern: &mut Pattern) -> Option<()> {
    pattern.next_if_eq(&'^');
    // A dash that comes first is itself.
    if pattern.next_if_eq(&'-').is_some() && pattern.next_if_eq(&']').is_some() {
        return Some(());
    }
    loop {
        let first = read_member(pattern)?;
        let has_dash = pattern.next_if_eq(&'-').is_some();
        if has_dash && pattern.peek() != Some(&']') {
            let is_range = first == Stands::ForOne && read_member(pattern)? == Stands::ForOne;
            if !is_range {
                return None;
            }
            // A dash that comes last is itself too, and any other fails as a member.
            if pattern.next_if_eq(&'-').is_some() {
                return pattern.next_if_eq(&']').map(drop);
            }
        }
        if pattern.next_if_eq(&']').is_some() {
            return Some(());
        }
    }
}

fn read_member(pattern: &mut Pattern) -> Option<Stands> {
    match pattern.next()? {
        '[' | ']' | '-' => None,
        '\\' if pattern.next_if_eq(&'-').is_none() => read_escape(pattern),
        _ => Some(Stands::ForOne),
    }
}

#[cfg(test)]
mod tests {
    use super::means_the_same;

    const SHARED: &[&str] = &[
        r"[a-f0-9]+",
        r"\d{4}-\d{2,}?",
        r"(?:a|b)*",
        r"(é😀)?",
        r"[^\w\-\]]",
        r"[-a]",
        r"[\w.+-]",
        r"[a-z-]",
        r"\x41\u00e9\t",
        r"\.\/\$",
        r"\bx\B",
        "#- ",
        "[-]",
    ];
    const DIFFERENT: &[&str] = &[
        "(?i)a",
        "(?i:a)",
        "(?P<n>a)",
        "(?<m>a)",
        "a.b",
        r"\s",
        r"[\S]",
        r"\A",
        r"\z",
        r"\-",
        r"\#",
        "[[:alpha:]]",
        "[]a]",
        "[^]a]",
        "[--a]",
        "a]",
        "a}",
        "a**",
        "^*",
        r"\b{start}",
        r"\x{41}",
        "a{1, 2}",
        r"\<",
        r"\a",
    ];

    #[test]
    fn a_pattern_is_published_only_if_every_part_of_it_may_be() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut parts: Vec<_> = (0..4).map(|_| SHARED[random.usize(..SHARED.len())]).collect();
            assert!(means_the_same(&format!("^{}$", parts.concat())), "{parts:?}");
            parts.insert(random.usize(..5), DIFFERENT[random.usize(..DIFFERENT.len())]);
            assert!(regex_lite::Regex::new(&parts.concat()).is_ok(), "{parts:?}");
            assert!(!means_the_same(&parts.concat()), "{parts:?}");
        }
    }
}
