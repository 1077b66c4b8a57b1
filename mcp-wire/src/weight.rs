//! Tells how much memory JSON will take once it is parsed, without parsing it.
//!
//! A tree can take over a hundred times its text, so nothing from a peer becomes one unweighed.

use serde_json::Value;

use crate::special::{find_closing_quote, find_special};

/// The bytes that each thing takes, beyond any text that it holds.
#[derive(Clone, Copy)]
pub struct Prices {
    value: usize,
    string: usize,
    /// A list or an object, which has room for a few entries from the start.
    container: usize,
    member: usize,
}

impl Prices {
    /// `Value`s, maps and sets.
    pub const TREE: Prices = Prices { value: 80, string: 32, container: 320, member: 64 };
    /// Structs and enums, for which serde may first gather what it is given.
    pub const STRUCTS: Prices = Prices { value: 32, string: 0, container: 128, member: 48 };
    /// Lists of numbers and text. A number takes at most a few times its own text.
    pub const LISTS: Prices = Prices { value: 0, string: 24, container: 64, member: 48 };

    /// What one member of an object takes, apart from what is inside its value.
    pub fn of_member(self) -> usize {
        self.member + self.string + self.value
    }

    /// The memory that the JSON text `raw` takes when parsed, beyond its own length.
    pub fn of(self, raw: &str) -> usize {
        let mut weight = 0usize;
        let mut rest = raw.as_bytes();
        while let [byte, tail @ ..] = rest {
            rest = tail;
            weight = weight.saturating_add(match byte {
                b',' => self.value,
                b':' => self.member,
                b'[' | b'{' => self.container + self.value,
                b'"' => {
                    rest = after_string(rest);
                    self.string
                }
                _ => 0,
            });
        }
        weight
    }
}

fn after_string(rest: &[u8]) -> &[u8] {
    // Most strings are short, and end at the first byte that is special.
    let end =
        find_special(rest).filter(|&at| rest[at] == b'"').or_else(|| find_closing_quote(rest));
    end.map_or(&[], |end| &rest[end + 1..])
}

/// Why JSON did not become a tree.
#[allow(missing_docs)]
pub enum NoTree {
    TooHeavy,
    Unreadable(serde_json::Error),
}

/// Parses `raw`, unless its tree would weigh more than `most` bytes.
pub fn tree_within(raw: &str, most: usize) -> Result<Value, NoTree> {
    if Prices::TREE.of(raw) > most {
        return Err(NoTree::TooHeavy);
    }
    raw.parse().map_err(NoTree::Unreadable)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const LETTERS: [char; 8] = ['[', '{', ',', ':', '"', '\\', '\n', 'é'];

    fn any_value(random: &mut fastrand::Rng, depth: u8) -> (Value, usize) {
        let Prices { value, string, container, member } = Prices::TREE;
        let kind = random.u8(..if depth == 0 { 2 } else { 4 });
        let text: String = (0..5).map(|_| random.choice(LETTERS).unwrap()).collect();
        if kind < 2 {
            return [(json!(-1.5), 0), (json!(text), string)][usize::from(kind)].clone();
        }
        let (items, weights): (Vec<_>, Vec<_>) =
            (0..random.usize(1..4)).map(|_| any_value(random, depth - 1)).unzip();
        let count = items.len();
        let weight = container + count * value + weights.iter().sum::<usize>();
        if kind == 2 {
            return (items.into(), weight);
        }
        let members = items.into_iter().enumerate().map(|(n, item)| (format!("{text}{n}"), item));
        (members.collect(), weight + count * (string + member))
    }

    #[test]
    fn only_the_structure_is_weighed_whatever_the_strings_hold() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let (value, weight) = any_value(&mut random, 3);
            assert_eq!(Prices::TREE.of(&format!("{value:#}")), weight, "{value}");
        }
    }
}
