//! Checks JSON text and finds where its values lie, without building or decoding any.
//!
//! Doing this through `serde_json` was half the cost of a call. It still decodes every value that
//! is used, and words every syntax error.

pub use crate::skip::Stop;
use crate::skip::{Skipper, token};

/// The outcome of a scan.
pub type Scanned<T> = Result<T, Stop>;

/// A place in JSON text.
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    skipper: Skipper,
}

impl<'a> Scanner<'a> {
    /// Starts at the beginning of `text`.
    #[inline]
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Scanner { text, at: 0, skipper: Skipper::new(max_depth) }
    }

    /// For text that is known to be JSON.
    #[inline]
    pub fn of_valid(text: &'a str, max_depth: usize) -> Self {
        let mut scanner = Scanner::new(text, max_depth);
        scanner.skipper.is_valid = true;
        scanner
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        let (at, byte) = token(self.text.as_bytes(), self.at)?;
        self.at = at;
        Some(byte)
    }

    #[inline(always)]
    fn eat(&mut self, wanted: u8) -> bool {
        let next = token(self.text.as_bytes(), self.at).filter(|&(_, byte)| byte == wanted);
        next.inspect(|(at, _)| self.at = at + 1).is_some()
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Scanned<()> {
        if self.eat(byte) { Ok(()) } else { Err(Stop::Syntax) }
    }

    fn end(&mut self) -> Scanned<()> {
        self.peek().map_or(Ok(()), |_| Err(Stop::Syntax))
    }

    /// Passes over one value, and returns its text.
    pub fn value(&mut self) -> Scanned<&'a str> {
        let bytes = self.text.as_bytes();
        let first = token(bytes, self.at).ok_or(Stop::Syntax)?;
        self.at = self.skipper.value(bytes, first).ok_or_else(|| self.skipper.stop())?.get();
        self.text.get(first.0..self.at).ok_or(Stop::Syntax)
    }

    /// `each` gets a key's text with its quotes, and whether it has escapes. It must pass over
    /// the value.
    #[inline]
    pub fn object(
        &mut self,
        mut each: impl FnMut(&mut Self, &'a str, bool) -> Scanned<()>,
    ) -> Scanned<()> {
        self.sequence(*b"{}", |scanner| {
            scanner.expect(b'"')?;
            let start = scanner.at - 1;
            scanner.skipper.has_met_escape = false;
            let end = scanner.skipper.string(scanner.text.as_bytes(), scanner.at);
            scanner.at = end.ok_or(Stop::Syntax)?.get();
            let key = scanner.text.get(start..scanner.at).ok_or(Stop::Syntax)?;
            scanner.expect(b':')?;
            each(scanner, key, scanner.skipper.has_met_escape)
        })
    }

    /// `each` must pass over one item.
    #[inline]
    pub fn array(&mut self, each: impl FnMut(&mut Self) -> Scanned<()>) -> Scanned<()> {
        self.sequence(*b"[]", each)
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut each: impl FnMut(&mut Self) -> Scanned<()>,
    ) -> Scanned<()> {
        self.expect(open)?;
        self.skipper.depth_left = self.skipper.depth_left.checked_sub(1).ok_or(Stop::TooDeep)?;
        if !self.eat(close) {
            loop {
                each(self)?;
                if !self.eat(b',') {
                    break;
                }
            }
            self.expect(close)?;
        }
        self.skipper.depth_left += 1;
        Ok(())
    }
}

/// The text of the one value that `text` holds, without the space around it.
pub fn whole(text: &str, max_depth: usize) -> Scanned<&str> {
    let mut scanner = Scanner::new(text, max_depth);
    let value = scanner.value()?;
    scanner.end().map(|()| value)
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    #[test]
    fn it_accepts_just_what_serde_json_does() {
        let pieces = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            "\"",
            "\"k\":",
            "\"a long string, [with] é\"",
            "\\",
            "\\n",
            "\\u00e9",
            "\\u12",
            " ",
            "\n",
            "\u{1}",
            "\u{c}",
            "0",
            "12",
            "-",
            "+",
            ".",
            "e",
            "E",
            "true",
            "null",
            "nul",
            "é",
            "[1,2]",
            "{\"a\":{}}",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        let mut accepted = 0;
        for _ in 0..200_000 {
            let text: String =
                (0..rng.usize(..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let expected = serde_json::from_str::<IgnoredAny>(&text).map(|_| text.trim());
            assert_eq!(whole(&text, 64).ok(), expected.as_ref().ok().copied(), "{text:?}");
            if let Ok(value) = expected {
                assert_eq!(Scanner::of_valid(&text, 64).value(), Ok(value));
                accepted += 1;
            }
        }
        assert!(accepted > 5000);
    }

    #[test]
    fn depth_counts_nesting_and_not_brackets_in_strings() {
        let text = r#"[{"[[": ["{{"]}, [], [[]]]"#;
        assert_eq!((whole(text, 3), whole(text, 2)), (Ok(text), Err(Stop::TooDeep)));
    }
}
