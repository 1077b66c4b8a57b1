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

pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth_left: usize,
}

/// The position of the first quote, backslash or control character, found eight bytes at a time.
#[inline]
pub(crate) fn find_special(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // Marks the high bit of the first byte that is less than `limit`, and perhaps of later ones.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let marks =
            below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
        if marks != 0 {
            return Some(index * 8 + marks.trailing_zeros() as usize / 8);
        }
    }
    rest.iter()
        .position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))
        .map(|index| words.len() * 8 + index)
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, max_depth: usize) -> Self {
        Scanner { text, at: 0, depth_left: max_depth }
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

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Scanned<()> {
        if self.eat(byte) { Ok(()) } else { Err(Stop::Syntax) }
    }

    pub fn end(&mut self) -> Scanned<()> {
        self.peek().map_or(Ok(()), |_| Err(Stop::Syntax))
    }

    /// Passes over one value, and returns its text.
    pub fn value(&mut self) -> Scanned<&'a str> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'"') => {
                self.string()?;
            }
            Some(b'{') => self.object(|scanner, _, _| scanner.value().map(drop))?,
            Some(b'[') => self.array(|scanner| scanner.value().map(drop))?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            _ => {
                let is_next = |word: &&str| self.rest().starts_with(word.as_bytes());
                let word = ["true", "false", "null"].into_iter().find(is_next);
                self.at += word.ok_or(Stop::Syntax)?.len();
            }
        }
        Ok(&self.text[start..self.at])
    }

    /// `each` gets a key's text with its quotes, and whether it has escapes. It must pass over
    /// the value.
    #[inline]
    pub fn object(
        &mut self,
        mut each: impl FnMut(&mut Self, &'a str, bool) -> Scanned<()>,
    ) -> Scanned<()> {
        self.sequence(*b"{}", |scanner| {
            scanner.peek();
            let start = scanner.at;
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

    #[inline]
    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut each: impl FnMut(&mut Self) -> Scanned<()>,
    ) -> Scanned<()> {
        self.expect(open)?;
        self.depth_left = self.depth_left.checked_sub(1).ok_or(Stop::TooDeep)?;
        if !self.eat(close) {
            each(self)?;
            while self.eat(b',') {
                each(self)?;
            }
            self.expect(close)?;
        }
        self.depth_left += 1;
        Ok(())
    }

    /// Returns whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Scanned<bool> {
        self.expect(b'"')?;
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
            accepted += usize::from(expected.is_ok());
        }
        assert!(accepted > 5000);
    }

    #[test]
    fn depth_counts_nesting_and_not_brackets_in_strings() {
        let text = r#"[{"[[": ["{{"]}, [], [[]]]"#;
        assert_eq!((whole(text, 3), whole(text, 2)), (Ok(text), Err(Stop::TooDeep)));
    }
}
