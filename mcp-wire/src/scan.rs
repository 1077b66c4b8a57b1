//! Checks JSON text and finds where its values lie, without building or decoding any.
//!
//! Doing this through `serde_json` was half the cost of a call. It still decodes every value that
//! is used, and words every syntax error.

/// Why a scan stopped early.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The text is not JSON.
    Syntax,
    /// It nests more deeply than is allowed.
    TooDeep,
}

/// The outcome of a scan.
pub type Scanned<T> = Result<T, Stop>;

/// A place in JSON text.
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth_left: usize,
    /// The text has been checked before, so the insides of its strings need not be.
    is_valid: bool,
    pub(crate) has_met_escape: bool,
}

/// The position of the first quote, backslash or control character.
#[inline(always)]
pub(crate) fn find_special(bytes: &[u8]) -> Option<usize> {
    let is_special = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    // The compiler tests each block with vector instructions. Most strings are too short to repay
    // a call of `memchr`, which could not look for a range either.
    let (blocks, rest) = bytes.as_chunks::<16>();
    for (index, block) in blocks.iter().enumerate() {
        let mut marks = [0; 16];
        for (mark, &byte) in marks.iter_mut().zip(block) {
            *mark = if is_special(byte) { 0xff } else { 0 };
        }
        let marks = u128::from_le_bytes(marks);
        if marks != 0 {
            return Some(index * 16 + marks.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&byte| is_special(byte)).map(|index| blocks.len() * 16 + index)
}

/// The position of the quote that ends the string which `bytes` are inside.
pub(crate) fn find_closing_quote(bytes: &[u8]) -> Option<usize> {
    let backslashes_before =
        |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
    memchr::memchr_iter(b'"', bytes).find(|&at| backslashes_before(at) % 2 == 0)
}

impl<'a> Scanner<'a> {
    /// Starts at the beginning of `text`.
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Scanner { text, at: 0, depth_left: max_depth, is_valid: false, has_met_escape: false }
    }

    /// For text that is known to be JSON.
    pub fn of_valid(text: &'a str, max_depth: usize) -> Self {
        Scanner { is_valid: true, ..Scanner::new(text, max_depth) }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        // Most JSON has no white space to pass over.
        let is_next = self.text.as_bytes().get(self.at) == Some(&byte) || self.peek() == Some(byte);
        if is_next {
            self.at += 1;
        }
        is_next
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Scanned<()> {
        if self.eat(byte) { Ok(()) } else { Err(Stop::Syntax) }
    }

    pub(crate) fn end(&mut self) -> Scanned<()> {
        self.peek().map_or(Ok(()), |_| Err(Stop::Syntax))
    }

    /// Passes over one value, and returns its text.
    #[inline]
    pub fn value(&mut self) -> Scanned<&'a str> {
        self.peek();
        let start = self.at;
        self.skip()?;
        Ok(&self.text[start..self.at])
    }

    #[inline(always)]
    fn skip(&mut self) -> Scanned<()> {
        if self.eat(b'"') { self.string().map(drop) } else { self.skip_other() }
    }

    fn skip_other(&mut self) -> Scanned<()> {
        match self.rest() {
            [b'{', ..] => self.sequence(*b"{}", |scanner| {
                scanner.expect(b'"')?;
                scanner.string()?;
                scanner.expect(b':')?;
                scanner.skip()
            }),
            [b'[', ..] => self.array(Scanner::skip),
            [b'-' | b'0'..=b'9', ..] => self.number(),
            rest => {
                let words = ["true", "false", "null"];
                let word = words.into_iter().find(|word| rest.starts_with(word.as_bytes()));
                self.at += word.ok_or(Stop::Syntax)?.len();
                Ok(())
            }
        }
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
            let has_escapes = scanner.string()?;
            let key = &scanner.text[start..scanner.at];
            scanner.expect(b':')?;
            each(scanner, key, has_escapes)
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
        self.depth_left = self.depth_left.checked_sub(1).ok_or(Stop::TooDeep)?;
        if !self.eat(close) {
            loop {
                each(self)?;
                if !self.eat(b',') {
                    break;
                }
            }
            self.expect(close)?;
        }
        self.depth_left += 1;
        Ok(())
    }

    /// Passes over a string from after its opening quote, and returns whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Scanned<bool> {
        // Most strings are short, and end at the first byte that is special.
        let rest = self.rest();
        let plain = find_special(rest).ok_or(Stop::Syntax)?;
        self.at += plain;
        if rest[plain] != b'"' {
            return self.rest_of_string();
        }
        self.at += 1;
        Ok(false)
    }

    fn rest_of_string(&mut self) -> Scanned<bool> {
        self.has_met_escape = true;
        if self.is_valid {
            self.at += find_closing_quote(self.rest()).ok_or(Stop::Syntax)? + 1;
            return Ok(true);
        }
        loop {
            self.at += find_special(self.rest()).ok_or(Stop::Syntax)?;
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
                {
                    6
                }
                _ => return Err(Stop::Syntax),
            };
        }
        self.at += 1;
        Ok(true)
    }

    fn number(&mut self) -> Scanned<()> {
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    #[inline]
    fn skip_one_of<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let is_next = bytes.iter().any(|byte| self.rest().first() == Some(byte));
        self.at += usize::from(is_next);
        is_next
    }

    fn digits(&mut self) -> Scanned<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(Stop::Syntax) }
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
