//! Turns a schema into nodes that are quick to check against.

mod layers;

use std::cmp::Ordering;
use std::collections::HashMap;

use regex_lite::Regex;
use serde_json::Value;

use self::layers::reachable_types;
use crate::bounds::{ALIASES, EXAMPLE, HAS_EACH};
use crate::dialect;
use crate::error::{HAS_NO_LENGTH, NOT_A_LIST, NOT_A_NUMBER, NOT_TEXT, SchemaError};
use crate::keywords::{list, resolve, type_names};
use crate::number::Number;
use crate::patch::CLEARABLE;

/// A set of JSON types.
pub type Types = u8;
pub const NULL: Types = 1;
pub const BOOLEAN: Types = 2;
pub const INTEGER: Types = 4;
pub const FRACTION: Types = 8;
pub const NUMBER: Types = INTEGER | FRACTION;
pub const STRING: Types = 16;
pub const ARRAY: Types = 32;
pub const OBJECT: Types = 64;
pub const ANY: Types = 127;

pub type NodeId = usize;

/// The least and the most of something that is counted.
pub type Count = (Option<usize>, Option<usize>);

#[derive(Default)]
pub struct Node {
    /// The types that can pass, taking account of the schemas that this one refers to.
    pub types: Types,
    pub format: Option<String>,
    /// As JSON text.
    pub default: Option<String>,
    /// `x-mcp-header`.
    pub header: Option<String>,
    /// Other names that serde takes for its one value, or else for the property that it describes.
    pub aliases: Vec<String>,
    /// It is an `Option<Option<T>>`, for which null and absence differ.
    pub is_clearable: bool,
    /// Its items have been given bounds with `each`.
    pub has_each: bool,
    /// As JSON text.
    pub example: Option<String>,
    pub values: Option<Vec<Value>>,
    /// Each with whether it is exclusive.
    pub minimum: Option<(Number, bool)>,
    pub maximum: Option<(Number, bool)>,
    pub multiple_of: Option<Number>,
    pub length: Count,
    pub pattern: Option<Regex>,
    pub prefix_items: Vec<NodeId>,
    pub items: Option<NodeId>,
    pub item_count: Count,
    pub unique: bool,
    pub contains: Option<NodeId>,
    pub properties: Vec<Property>,
    pub pattern_properties: Vec<(Regex, NodeId)>,
    pub additional: Option<NodeId>,
    pub unevaluated: Option<NodeId>,
    pub property_names: Option<NodeId>,
    pub property_count: Count,
    pub all_of: Vec<NodeId>,
    pub unions: Vec<Union>,
    pub not: Option<NodeId>,
    /// `if`, `then` and `else`.
    pub condition: Option<[NodeId; 3]>,
    /// Whether it says more than the Rust type's `Deserialize` can be trusted to enforce.
    pub bounded: bool,
}

impl Node {
    /// `properties` and `required` come in either order.
    fn property(&mut self, name: &str) -> &mut Property {
        let known = self.properties.iter().position(|property| property.name == name);
        let index = known.unwrap_or(self.properties.len());
        if known.is_none() {
            let name = name.to_owned();
            self.properties.push(Property {
                name,
                aliases: Vec::new(),
                node: None,
                required: false,
            });
        }
        &mut self.properties[index]
    }
}

pub struct Property {
    pub name: String,
    pub aliases: Vec<String>,
    /// `None` if the property is only named under `required`.
    pub node: Option<NodeId>,
    pub required: bool,
}

impl Property {
    pub fn answers_to(&self, key: &str) -> bool {
        self.name == key || self.aliases.iter().any(|alias| alias == key)
    }
}

pub struct Union {
    pub branches: Vec<NodeId>,
    /// `oneOf`, where a value must not match two branches.
    pub exclusive: bool,
}

pub struct Compiled {
    nodes: Vec<Node>,
    bounded: bool,
}

impl Compiled {
    /// For a schema that was derived.
    pub fn new(schema: &Value) -> Result<Compiled, SchemaError> {
        Compiler::run(schema, false)
    }

    /// For one of the user's own, which may have been written for another draft.
    pub fn raw(schema: &Value) -> Result<Compiled, SchemaError> {
        Compiler::run(schema, true)
    }

    pub fn root(&self) -> &Node {
        &self[0]
    }

    /// The node of the root's property with this name.
    pub fn argument(&self, name: &str) -> Option<&Node> {
        let property = self.root().properties.iter().find(|property| property.name == name)?;
        Some(&self[property.node?])
    }

    /// Whether deserializing the arguments enforces all that the schema says. A nested object
    /// rules it out, because serde would pass over a misspelled key in silence. So does a union
    /// of containers, which serde can take exponential time over.
    pub fn is_plain(&self) -> bool {
        let is_container = |id: &&NodeId| self[**id].types & (ARRAY | OBJECT) != 0;
        let mut unions = self.nodes.iter().flat_map(|node| &node.unions);
        self.root().all_of.is_empty()
            && unions.all(|union| union.branches.iter().filter(is_container).count() < 2)
            && !self.is_bounded()
            && self.nodes[1..].iter().all(|node| node.properties.is_empty())
    }

    pub fn is_bounded(&self) -> bool {
        self.bounded
    }

    /// Every `x-mcp-header`, wherever it stands.
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| node.header.as_deref())
    }

    pub fn has_clearable(&self) -> bool {
        self.nodes.iter().any(|node| node.is_clearable)
    }

    pub fn has_floats(&self) -> bool {
        self.nodes.iter().any(|node| node.types != ANY && node.types & FRACTION != 0)
    }

    /// A default that its own bounds refuse, with the name of its argument or field.
    pub fn refused_default(&self) -> Option<(&str, &str)> {
        self.nodes.iter().flat_map(|node| &node.properties).find_map(|property| {
            let id = property.node.filter(|&id| self[id].bounded)?;
            self[id]
                .default
                .as_deref()
                .filter(|default| !self.fits(id, default))
                .map(|default| (&*property.name, default))
        })
    }

    /// The name and the example of a property whose own schema refuses that example.
    pub fn refused_example(&self) -> Option<(&str, &str)> {
        self.nodes.iter().flat_map(|node| &node.properties).find_map(|property| {
            let id = property.node?;
            let example = self[id].example.as_deref()?;
            (!self.fits(id, example)).then_some((&*property.name, example))
        })
    }

    /// A bound that no value of its type could break, such as a minimum on a string.
    pub fn misplaced_bound(&self) -> Option<&'static str> {
        self.nodes.iter().find_map(|node| {
            let counted =
                [(node.length, STRING), (node.item_count, ARRAY), (node.property_count, OBJECT)];
            let counted = counted.iter().filter(|(count, _)| *count != (None, None));
            let countable = counted.fold(0, |all, (_, types)| all | types);
            if node.minimum.or(node.maximum).is_some() && node.types & NUMBER == 0 {
                Some(NOT_A_NUMBER)
            } else if countable != 0 && node.types & countable == 0 {
                Some(HAS_NO_LENGTH)
            } else if node.pattern.is_some() && node.types & STRING == 0 {
                Some(NOT_TEXT)
            } else if node.has_each && node.types & ARRAY == 0 {
                Some(NOT_A_LIST)
            } else {
                None
            }
        })
    }
}

impl std::ops::Index<NodeId> for Compiled {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

/// The range of the Rust integer that schemars calls `format`.
pub fn natural_range(format: &str) -> (Option<i128>, Option<i128>) {
    let Some(width) = format.trim_start_matches('u').strip_prefix("int") else {
        return (None, None);
    };
    let bits = if width.is_empty() { Some(usize::BITS) } else { width.parse().ok() };
    match (format.starts_with('u'), bits.filter(|bits| (8..=64).contains(bits))) {
        (true, bits) => (Some(0), bits.map(|bits| (1 << bits) - 1)),
        (false, bits) => {
            (bits.map(|bits| -(1 << (bits - 1))), bits.map(|bits| (1 << (bits - 1)) - 1))
        }
    }
}

struct Compiler<'a> {
    root: &'a Value,
    is_raw: bool,
    nodes: Vec<Node>,
    references: HashMap<&'a str, NodeId>,
    /// What references have led to. A list, not recursion, as their chains can be very long.
    waiting: Vec<(NodeId, &'a Value)>,
}

impl<'a> Compiler<'a> {
    fn run(root: &'a Value, is_raw: bool) -> Result<Compiled, SchemaError> {
        let mut compiler = Compiler {
            root,
            is_raw,
            nodes: Vec::new(),
            references: HashMap::new(),
            waiting: Vec::new(),
        };
        compiler.add(root)?;
        while let Some((id, schema)) = compiler.waiting.pop() {
            compiler.fill(id, schema)?;
        }
        let mut nodes = compiler.nodes;
        nodes.shrink_to_fit();
        let reachable = reachable_types(&nodes)?;
        nodes.iter_mut().zip(reachable).for_each(|(node, types)| node.types = types);
        Ok(Compiled { bounded: nodes.iter().any(|node| node.bounded), nodes })
    }

    fn reserve(&mut self) -> NodeId {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn add(&mut self, schema: &'a Value) -> Result<NodeId, SchemaError> {
        let id = self.reserve();
        self.fill(id, schema).map(|()| id)
    }

    fn follow(&mut self, reference: &'a Value) -> Result<NodeId, SchemaError> {
        let pointer = reference.as_str().unwrap_or_default();
        if pointer == "#" {
            return Ok(0);
        }
        if let Some(&id) = self.references.get(pointer) {
            return Ok(id);
        }
        let target = resolve(self.root, pointer)
            .ok_or_else(|| SchemaError::ForeignReference { reference: reference.to_string() })?;
        let id = self.reserve();
        self.references.insert(pointer, id);
        self.waiting.push((id, target));
        Ok(id)
    }

    fn fill(&mut self, id: NodeId, schema: &'a Value) -> Result<(), SchemaError> {
        if self.is_raw {
            dialect::check(schema, id == 0)?;
        }
        let mut node = Node { types: ANY, ..Node::default() };
        match schema {
            Value::Bool(allowed) => node.types = if *allowed { ANY } else { 0 },
            Value::Object(keywords) => {
                for (keyword, value) in keywords {
                    self.keyword(&mut node, schema, keyword, value)?;
                }
            }
            _ => return Err(SchemaError::NotASchema { found: schema.to_string() }),
        }
        let (least, most) = node.format.as_deref().map(natural_range).unwrap_or_default();
        for (bound, natural, tighter) in [
            (&mut node.minimum, least, Ordering::Greater),
            (&mut node.maximum, most, Ordering::Less),
        ] {
            let natural = natural.map(Number::Integer);
            tighten(bound, natural, false, tighter);
            node.bounded |= *bound != natural.map(|limit| (limit, false));
        }
        self.nodes[id] = node;
        Ok(())
    }

    fn add_all(&mut self, schemas: &'a Value) -> Result<Vec<NodeId>, SchemaError> {
        schemas.as_array().into_iter().flatten().map(|schema| self.add(schema)).collect()
    }

    fn keyword(
        &mut self,
        node: &mut Node,
        schema: &'a Value,
        keyword: &str,
        value: &'a Value,
    ) -> Result<(), SchemaError> {
        let entries = || value.as_object().into_iter().flatten();
        match keyword {
            "type" => {
                node.types &=
                    type_names(schema).into_iter().map(named_type).fold(0, |all, one| all | one)
            }
            "default" => node.default = Some(value.to_string()),
            "x-mcp-header" => node.header = value.as_str().map(str::to_owned),
            CLEARABLE => node.is_clearable = true,
            HAS_EACH => node.has_each = true,
            EXAMPLE => node.example = Some(value.to_string()),
            ALIASES => node.aliases = serde_json::from_value(value.clone()).unwrap_or_default(),
            "minimum" | "exclusiveMinimum" => tighten(
                &mut node.minimum,
                Number::of(value),
                keyword != "minimum",
                Ordering::Greater,
            ),
            "maximum" | "exclusiveMaximum" => {
                tighten(&mut node.maximum, Number::of(value), keyword != "maximum", Ordering::Less)
            }
            "required" => {
                for name in value.as_array().into_iter().flatten().filter_map(Value::as_str) {
                    node.property(name).required = true;
                }
            }
            "format" => node.format = value.as_str().map(str::to_owned),
            "enum" | "const" => {
                let values = if keyword == "enum" {
                    list(schema, keyword).to_vec()
                } else {
                    vec![value.clone()]
                };
                node.types &= values.iter().fold(0, |all, value| all | type_of(&value.to_string()));
                node.values = Some(values);
            }
            "$ref" => node.all_of.push(self.follow(value)?),
            "allOf" => node.all_of.extend(self.add_all(value)?),
            "anyOf" | "oneOf" => {
                node.unions
                    .push(Union { branches: self.add_all(value)?, exclusive: keyword == "oneOf" });
            }
            "prefixItems" => node.prefix_items = self.add_all(value)?,
            "items" => node.items = Some(self.add(value)?),
            "additionalProperties" => node.additional = Some(self.add(value)?),
            "unevaluatedProperties" => node.unevaluated = Some(self.add(value)?),
            "properties" => {
                for (name, property) in entries() {
                    let id = self.add(property)?;
                    let known = node.property(name);
                    known.node = Some(id);
                    if self.nodes[id].values.is_none() {
                        known.aliases = std::mem::take(&mut self.nodes[id].aliases);
                    }
                }
            }
            "patternProperties" => {
                for (pattern, property) in entries() {
                    node.pattern_properties.push((regex(pattern)?, self.add(property)?));
                }
            }
            _ => return self.bound(node, schema, keyword, value),
        }
        Ok(())
    }

    fn bound(
        &mut self,
        node: &mut Node,
        schema: &'a Value,
        keyword: &str,
        value: &'a Value,
    ) -> Result<(), SchemaError> {
        let count = value.as_u64().and_then(|count| count.try_into().ok());
        match keyword {
            "multipleOf" => node.multiple_of = Number::of(value),
            "minLength" => node.length.0 = count,
            "maxLength" => node.length.1 = count,
            "minItems" => node.item_count.0 = count,
            "maxItems" => node.item_count.1 = count,
            "minProperties" => node.property_count.0 = count,
            "maxProperties" => node.property_count.1 = count,
            "pattern" => node.pattern = Some(regex(value.as_str().unwrap_or_default())?),
            "uniqueItems" => node.unique = value == true,
            "contains" => node.contains = Some(self.add(value)?),
            "propertyNames" => node.property_names = Some(self.add(value)?),
            "not" => node.not = Some(self.add(value)?),
            "if" => {
                let mut branch =
                    |keyword| self.add(schema.get(keyword).unwrap_or(&Value::Bool(true)));
                node.condition = Some([branch("if")?, branch("then")?, branch("else")?]);
            }
            "$dynamicRef" | "dependencies" | "dependentRequired" | "dependentSchemas"
            | "minContains" | "maxContains" | "unevaluatedItems" => {
                return Err(SchemaError::Unenforceable { keyword: keyword.to_owned() });
            }
            _ => return Ok(()),
        }
        node.bounded = true;
        Ok(())
    }
}

/// Keeps the stricter of two bounds.
fn tighten(
    held: &mut Option<(Number, bool)>,
    limit: Option<Number>,
    exclusive: bool,
    tighter: Ordering,
) {
    let Some(limit) = limit else { return };
    if held.is_none_or(|(held, _)| {
        limit.partial_cmp(&held) == Some(tighter) || (limit == held && exclusive)
    }) {
        *held = Some((limit, exclusive));
    }
}

fn regex(pattern: &str) -> Result<Regex, SchemaError> {
    Regex::new(pattern).map_err(|error| SchemaError::Pattern { pattern: pattern.to_owned(), error })
}

fn named_type(name: &str) -> Types {
    match name {
        "null" => NULL,
        "boolean" => BOOLEAN,
        "integer" => INTEGER,
        "number" => NUMBER,
        "string" => STRING,
        "array" => ARRAY,
        "object" => OBJECT,
        _ => 0,
    }
}

/// The type of a valid JSON value. As for serde, `5.0` and `-0` are not integers.
pub fn type_of(raw: &str) -> Types {
    match raw.as_bytes().first() {
        Some(b'"') => STRING,
        Some(b'{') => OBJECT,
        Some(b'[') => ARRAY,
        Some(b't' | b'f') => BOOLEAN,
        Some(b'n') => NULL,
        _ if raw == "-0" || raw.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => FRACTION,
        _ => INTEGER,
    }
}
