//! Finds the bytes that are special in a JSON string: quotes, backslashes and control characters.

/// Most strings end within so many bytes, and are too short to repay setting up vector instructions.
const SHORT: usize = 32;
/// Times a byte, it gives a word of eight of them.
const EACH: u64 = u64::from_le_bytes([1; 8]);

#[inline(always)]
pub(crate) fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Looks at eight bytes at once, as one number.
#[inline(always)]
fn first_in_word(word: &[u8; 8]) -> Option<usize> {
    let word = u64::from_le_bytes(*word);
    // With that bit flipped, a quote comes right after the control characters.
    let below_space_or_quote = (word ^ (EACH * 0x02)).wrapping_sub(EACH * 0x21);
    let backslash = (word ^ (EACH * b'\\' as u64)).wrapping_sub(EACH);
    // A borrow sets a byte's top bit. It may spread, but only to later bytes.
    let marks = (below_space_or_quote | backslash) & !word & (EACH * 0x80);
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

/// The top bit of each quote and backslash among eight bytes of ASCII.
#[inline(always)]
pub(crate) fn quotes_and_backslashes(word: u64) -> u64 {
    let differs_from = |byte: u8| (word ^ (EACH * u64::from(byte))).wrapping_add(EACH * 0x7f);
    !(differs_from(b'"') & differs_from(b'\\')) & (EACH * 0x80)
}

/// The position of the first special byte.
#[inline]
pub(crate) fn find_special(bytes: &[u8]) -> Option<usize> {
    let Some(last_word) = bytes.last_chunk() else {
        return bytes.iter().position(|&byte| is_special(byte));
    };
    let mut at = 0;
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        if let Some(found) = first_in_word(word) {
            return Some(at + found);
        }
        at += 8;
        if at == SHORT {
            return find_in_blocks(&bytes[at..]).map(|found| at + found);
        }
    }
    first_in_word(last_word).map(|found| bytes.len() - 8 + found)
}

/// The compiler tests each block with vector instructions. `memchr` could not look for a range.
fn find_in_blocks(bytes: &[u8]) -> Option<usize> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_rightly_in_every_place() {
        let mut rng = fastrand::Rng::with_seed(4);
        let plain = Vec::from_iter((0..=255).filter(|&byte| !is_special(byte)));
        for length in 0..70 {
            let mut bytes = Vec::from_iter((0..length).map(|_| plain[rng.usize(..plain.len())]));
            assert_eq!(find_special(&bytes), None);
            // From the end, so that special bytes are left behind the one that is tried.
            for at in (0..length).rev() {
                for byte in (0..=255).rev().chain([rng.u8(..0x40)]) {
                    bytes[at] = byte;
                    let expected = bytes.iter().position(|&byte| is_special(byte));
                    assert_eq!(find_special(&bytes), expected, "{bytes:?}");
                }
            }
        }
    }
}
