//! Passes over JSON values, and checks them as it goes.
//!
//! Each function takes a position and gives the one after what it passed, so that it stays in a register.

use std::num::NonZeroUsize;

use crate::special::{find_closing_quote, find_special};

/// `None` if the text is not JSON, or nests too deeply.
pub(crate) type After = Option<NonZeroUsize>;

/// Why a scan stopped early.
#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The text is not JSON.
    Syntax,
    /// It nests more deeply than is allowed.
    TooDeep,
}

pub(crate) struct Skipper {
    pub depth_left: usize,
    /// The text has been checked before, so the insides of its strings need not be.
    pub is_valid: bool,
    pub has_met_escape: bool,
    is_too_deep: bool,
}

/// The next byte that is not white space, and its position.
#[inline(always)]
pub(crate) fn token(bytes: &[u8], mut at: usize) -> Option<(usize, u8)> {
    loop {
        let byte = *bytes.get(at)?;
        if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
            return Some((at, byte));
        }
        at += 1;
    }
}

impl Skipper {
    #[inline]
    pub(crate) fn new(max_depth: usize) -> Skipper {
        Skipper {
            depth_left: max_depth,
            is_valid: false,
            has_met_escape: false,
            is_too_deep: false,
        }
    }

    /// Why it has given `None`.
    pub(crate) fn stop(&self) -> Stop {
        if self.is_too_deep { Stop::TooDeep } else { Stop::Syntax }
    }

    /// `first` is the value's first byte, which is at `at`.
    #[inline(always)]
    pub(crate) fn value(&mut self, bytes: &[u8], (at, first): (usize, u8)) -> After {
        match first {
            b'"' => self.string(bytes, at + 1),
            b'{' => self.object(bytes, at + 1),
            b'[' => self.array(bytes, at + 1),
            b'-' | b'0'..=b'9' => number(bytes, at + usize::from(first == b'-')),
            _ => word(bytes, at),
        }
    }

    fn object(&mut self, bytes: &[u8], at: usize) -> After {
        self.sequence(bytes, at, b'}', |skipper, first| {
            let (_, value) = skipper.key(bytes, first)?;
            skipper.value(bytes, token(bytes, value)?)
        })
    }

    fn array(&mut self, bytes: &[u8], at: usize) -> After {
        self.sequence(bytes, at, b']', |skipper, first| skipper.value(bytes, first))
    }

    /// From after its opening bracket. `each` passes over one item or member, from its first byte.
    #[inline(always)]
    pub(crate) fn sequence(
        &mut self,
        bytes: &[u8],
        at: usize,
        close: u8,
        mut each: impl FnMut(&mut Skipper, (usize, u8)) -> After,
    ) -> After {
        self.is_too_deep = self.depth_left == 0;
        self.depth_left = self.depth_left.checked_sub(1)?;
        let mut next = token(bytes, at)?;
        if next.1 != close {
            loop {
                next = token(bytes, each(self, next)?.get())?;
                if next.1 != b',' {
                    break;
                }
                next = token(bytes, next.0 + 1)?;
            }
        }
        self.depth_left += 1;
        NonZeroUsize::new(next.0 + 1).filter(|_| next.1 == close)
    }

    /// The positions after a key's closing quote, and after its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self, bytes: &[u8], (at, first): (usize, u8)) -> Option<(usize, usize)> {
        let end = (first == b'"').then(|| self.string(bytes, at + 1))??.get();
        let (colon, _) = token(bytes, end).filter(|&(_, byte)| byte == b':')?;
        Some((end, colon + 1))
    }

    /// From after its opening quote.
    #[inline(always)]
    pub(crate) fn string(&mut self, bytes: &[u8], at: usize) -> After {
        // Most strings end at the first byte that is special.
        let at = at + find_special(bytes.get(at..)?)?;
        match bytes.get(at)? {
            b'"' => NonZeroUsize::new(at + 1),
            _ => self.rest_of_string(bytes, at),
        }
    }

    fn rest_of_string(&mut self, bytes: &[u8], mut at: usize) -> After {
        self.has_met_escape = true;
        if self.is_valid {
            return NonZeroUsize::new(at + find_closing_quote(bytes.get(at..)?)? + 1);
        }
        loop {
            at += match bytes.get(at..)? {
                [b'"', ..] => return NonZeroUsize::new(at + 1),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
                {
                    6
                }
                _ => return None,
            };
            at += find_special(bytes.get(at..)?)?;
        }
    }
}

/// From after any minus sign.
fn number(bytes: &[u8], at: usize) -> After {
    let mut at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(bytes, at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        let has_sign = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = digits(bytes, at + 1 + usize::from(has_sign))?;
    }
    NonZeroUsize::new(at)
}

#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    (at > start).then_some(at)
}

fn word(bytes: &[u8], at: usize) -> After {
    match bytes.get(at..)? {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => NonZeroUsize::new(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => NonZeroUsize::new(at + 5),
        _ => None,
    }
}
