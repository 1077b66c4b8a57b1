//! Turns a text into the terms that it is found by.

use std::collections::HashSet;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// English words that say nothing about a tool. Those such as `on`, `off` and `up` do.
const STOP_WORDS: &str = "a about all also am an and any are as at be been being but by can could \
    d did do does for from had has have he her here him his how i if in into is it its just ll m \
    may me might must my of or our please re s shall she should so some such t than that the their \
    them then there these they this those to us ve very was we were what when where which while \
    who whom why will with would you your";
/// What is longer is a hash or a blob.
const LONGEST_WORD: usize = 64;

pub(super) fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_in_word) {
        rest = &rest[start..];
        let is_unspaced = rest.starts_with(has_no_spaces);
        let ends_run = |letter| !is_in_word(letter) || has_no_spaces(letter) != is_unspaced;
        let (run, after) = rest.split_at(rest.find(ends_run).unwrap_or(rest.len()));
        if is_unspaced {
            add_pairs(run, &mut terms);
        } else {
            add_identifier(run, &mut terms);
        }
        rest = after;
    }
    terms
}

/// `GitHub` is found by `git`, by `hub` and by `github`.
fn add_identifier(identifier: &str, terms: &mut Vec<String>) {
    let parts = parts(identifier);
    let whole = (parts.len() > 1).then_some(identifier);
    let stemmer = Stemmer::create(Algorithm::English);
    // The `O` and `Auth` of `getOAuthToken` are one word.
    let is_initial = |part: &str| part.len() == 1 && part.starts_with(char::is_uppercase);
    let pairs = parts.windows(2).filter(|pair| parts.len() > 2 && is_initial(pair[0]));
    let joined: Vec<_> = pairs.map(<[&str]>::concat).collect();
    let words = parts.iter().copied().chain(joined.iter().map(String::as_str)).chain(whole);
    for word in words.filter(|word| word.len() <= LONGEST_WORD) {
        let word: String = word.to_lowercase().nfd().filter(|letter| !is_accent(*letter)).collect();
        if !word.is_empty() && !is_stop_word(&word) {
            terms.push(stemmer.stem(&word).into_owned());
        }
    }
}

fn is_accent(letter: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&letter)
}

fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    SET.contains(word)
}

/// `getHTTPStatus2` has `get`, `HTTP`, `Status` and `2`, and `listURLs` has `list` and `URLs`.
fn parts(identifier: &str) -> Vec<&str> {
    let letters: Vec<_> = identifier.char_indices().collect();
    let letter_at = |index: usize| letters.get(index).map(|(_, letter)| *letter);
    let is_lower_at = |index| letter_at(index).is_some_and(char::is_lowercase);
    let mut parts = Vec::new();
    let mut start = 0;
    for (index, pair) in letters.windows(2).enumerate() {
        let [(_, before), (at, letter)] = *pair else { continue };
        let is_plural = letter_at(index + 2) == Some('s') && !is_lower_at(index + 3);
        let follows_acronym = before.is_uppercase() && is_lower_at(index + 2) && !is_plural;
        if before.is_numeric() != letter.is_numeric()
            || (letter.is_uppercase() && (before.is_lowercase() || follows_acronym))
        {
            parts.push(&identifier[start..at]);
            start = at;
        }
    }
    parts.push(&identifier[start..]);
    parts
}

/// With no spaces to show where words end, each character and each pair of them is a term.
fn add_pairs(run: &str, terms: &mut Vec<String>) {
    let letters: Vec<_> = run.chars().collect();
    terms.extend(letters.iter().map(char::to_string));
    terms.extend(letters.windows(2).map(String::from_iter));
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || is_accent(letter) || has_no_spaces(letter)
}

/// Thai, Lao, Burmese, Khmer, kana and Han. Korean has spaces, but joins its particles to words.
fn has_no_spaces(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0x0E00..=0x0EFF
            | 0x1000..=0x109F
            | 0x1780..=0x17FF
            | 0x3040..=0x30FF
            | 0x3400..=0x9FFF
            | 0xAC00..=0xD7AF
            | 0xF900..=0xFAFF
            | 0x20000..=0x323AF
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_split_and_words_are_stemmed() {
        for (text, expected) in [
            ("getHTTPStatus2", "get http status 2 gethttpstatus2"),
            ("getOAuthKey", "get o auth key oauth getoauthkey"),
            ("Zürich Zu\u{308}rich", "zurich zurich"),
            ("list_URLs", "list url"),
            ("What are the running jobs?", "run job"),
            ("查天气 API", "查 天 气 查天 天气 api"),
        ] {
            assert_eq!(terms(text).join(" "), expected);
        }
    }

    #[test]
    fn the_parts_of_any_text_make_it_up() {
        let mut random = fastrand::Rng::with_seed(24);
        for _ in 0..3000 {
            let letters = ['a', 's', 'B', 'İ', 'ß', '1', '天', 'ั', '_', '😀'];
            let text: String =
                (0..random.usize(..9)).map(|_| random.choice(letters).unwrap()).collect();
            assert_eq!(parts(&text).concat(), text);
            assert!(terms(&text).iter().all(|term| !term.is_empty()), "{text}");
        }
    }
}
