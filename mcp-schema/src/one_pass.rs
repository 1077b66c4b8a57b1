//! Tells in one pass that JSON needs no repair and has no fault, as nearly all of it does.
//!
//! The full walk reads a value again at each level that it is nested in, and keeps what it would
//! need to rewrite it. This goes through structs and lists by itself, hands every other value to
//! the walk, and gives up at the first thing that is out of the ordinary.

use mcpfn_wire::scan::{Scanned, Scanner, Stop};

use crate::compile::{ARRAY, Compiled, NULL, Node, OBJECT, Property};
use crate::conform::Walk;
use crate::fault::Path;

/// What nests more deeply is left to the full walk, which has a limit of its own.
const MAX_DEPTH: usize = 32;
/// The path of any value but the root. No fault is worded here, so it needs no more than that.
const INSIDE: Path = Path::Index(&Path::Root, 0);

/// Stops the scan unless `is_fine`. Why it stopped is never looked at.
fn require(is_fine: bool) -> Scanned<()> {
    if is_fine { Ok(()) } else { Err(Stop::Syntax) }
}

/// Whether no other schema describes the same value.
fn stands_alone(node: &Node) -> bool {
    node.all_of.is_empty()
        && node.unions.is_empty()
        && node.values.is_none()
        && node.not.is_none()
        && node.condition.is_none()
}

fn is_struct(node: &Node) -> bool {
    node.types & OBJECT != 0
        && (1..=u64::BITS as usize).contains(&node.properties.len())
        && node.pattern_properties.is_empty()
        && node.unevaluated.is_none()
        && !node.bounded
        && stands_alone(node)
}

/// The struct that `node` only refers to, as a field of a named type does, optional or not.
fn struct_behind<'s>(schema: &'s Compiled, node: &'s Node) -> Option<&'s Node> {
    let says_more = node.bounded
        || node.values.is_some()
        || !node.properties.is_empty()
        || !node.pattern_properties.is_empty()
        || node.additional.or(node.unevaluated).is_some();
    let inner = match (&node.all_of[..], &node.unions[..]) {
        _ if says_more || node.types & OBJECT == 0 => return None,
        (&[only], []) => &schema[only],
        ([], [union]) => match union.branches[..] {
            [some, none] if schema[none].types == NULL => &schema[some],
            _ => return None,
        },
        _ => return None,
    };
    if is_struct(inner) { Some(inner) } else { struct_behind(schema, inner) }
}

fn is_list(node: &Node) -> bool {
    node.types & ARRAY != 0
        && node.items.is_some()
        && node.prefix_items.is_empty()
        && node.contains.is_none()
        && !node.unique
        && stands_alone(node)
}

impl<'s> Walk<'s> {
    /// If this is false, only the full walk can tell.
    pub(crate) fn passes_at_once(&mut self, node: &'s Node, raw: &str) -> bool {
        let mut scanner = Scanner::of_valid(raw, MAX_DEPTH);
        self.quiet = true;
        match scanner.peek() {
            Some(b'{') if is_struct(node) => self.pass_struct(node, &mut scanner).is_ok(),
            Some(b'[') if is_list(node) => self.pass_list(node, &mut scanner).is_ok(),
            _ => false,
        }
    }

    fn pass(
        &mut self,
        node: &'s Node,
        property: Option<&Property>,
        scanner: &mut Scanner,
    ) -> Scanned<()> {
        match scanner.peek() {
            Some(b'{') if is_struct(node) => return self.pass_struct(node, scanner),
            Some(b'{') => {
                if let Some(inner) = struct_behind(self.schema, node) {
                    return self.pass_struct(inner, scanner);
                }
            }
            Some(b'[') if is_list(node) => return self.pass_list(node, scanner),
            _ => {}
        }
        let raw = scanner.value()?;
        require(property.is_none_or(|property| {
            self.meaning(property, raw).is_some_and(|meant| std::ptr::eq(meant, raw))
        }))?;
        let repaired = self.value(node, raw, &INSIDE);
        require(repaired.is_none() && self.faults.count == 0 && !self.is_exhausted())
    }

    fn pass_struct(&mut self, node: &'s Node, scanner: &mut Scanner) -> Scanned<()> {
        let schema = self.schema;
        let mut seen = 0u64;
        scanner.object(|scanner, quoted, has_escapes| {
            let key = &quoted[1..quoted.len() - 1];
            let mut properties = node.properties.iter().enumerate();
            let found = properties.find(|(_, property)| property.answers_to(key));
            let (position, property) = found.ok_or(Stop::Syntax)?;
            let inner = &schema[property.node.ok_or(Stop::Syntax)?];
            let is_alias = !property.aliases.is_empty() && property.name != key;
            require(!has_escapes && !is_alias && seen & (1 << position) == 0)?;
            require(!(self.rules.strict_mode && inner.is_clearable))?;
            seen |= 1 << position;
            self.pass(inner, Some(property), scanner)
        })?;
        let mut properties = node.properties.iter().enumerate();
        require(
            properties
                .all(|(position, property)| !property.required || seen & (1 << position) != 0),
        )
    }

    fn pass_list(&mut self, node: &'s Node, scanner: &mut Scanner) -> Scanned<()> {
        let item = &self.schema[node.items.ok_or(Stop::Syntax)?];
        let mut count = 0;
        scanner.array(|scanner| {
            count += 1;
            self.pass(item, None, scanner)
        })?;
        require(self.allows(node.item_count, count))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::conform::Rules;

    fn any_object(random: &mut fastrand::Rng, depth: u8) -> String {
        let scalars = ["1", "0", "2.0", r#""2""#, r#""""#, r#""null""#, r#""abc""#, "null", "[]"];
        let member = |_| {
            let key = random.choice(["n", "n", "s", "list", "inner", "other", r"\u006e"]).unwrap();
            let value = match (key, random.u8(..4)) {
                ("n", 1..) => "1".to_owned(),
                ("inner", 1..) if depth > 0 => any_object(random, depth - 1),
                ("list", count @ 1..) if depth > 0 => {
                    let items: Vec<_> = (0..count).map(|_| any_object(random, depth - 1)).collect();
                    format!("[{}]", items.join(", "))
                }
                _ => random.choice(scalars).unwrap().to_owned(),
            };
            format!(r#""{key}": {value}"#)
        };
        format!("{{{}}}", (0..1 + depth).map(member).collect::<Vec<_>>().join(","))
    }

    #[test]
    fn what_passes_at_once_is_left_alone_by_the_full_walk() {
        let number = json!({"type": "integer", "minimum": 1});
        let inner = json!({"type": "object", "properties": {"n": number}, "required": ["n"]});
        let schema = Compiled::new(&json!({"type": "object", "required": ["n"], "properties": {
            "n": number,
            "s": {"type": "string", "maxLength": 2},
            "inner": {"anyOf": [{"$ref": "#/$defs/inner"}, {"type": "null"}]},
            "list": {"type": "array", "items": {"$ref": "#/$defs/inner"}, "maxItems": 2},
        }, "$defs": {"inner": inner}}))
        .unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        let mut passed = 0;
        for _ in 0..20_000 {
            let raw = any_object(&mut random, 1);
            let rules = random.choice([Rules::EXACT, Rules::FORGIVING]).unwrap();
            if Walk::new(&schema, rules, &raw).passes_at_once(schema.root(), &raw) {
                let mut walk = Walk::new(&schema, rules, &raw);
                let repaired = walk.value(schema.root(), &raw, &Path::Root);
                assert_eq!((repaired, walk.faults.count), (None, 0), "{raw}");
                passed += 1;
            }
        }
        assert!(passed > 500, "{passed}");
    }
}
