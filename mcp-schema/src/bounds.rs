//! Writes what `#[arg]` declares into a schema, for parameters and fields alike.

use schemars::Schema;
use schemars::transform::Transform;
use serde_json::{Value, json};

use crate::keywords::{remove, say, type_names};
use crate::shown::Shown;

/// Carries serde's aliases from `#[data]` to the checker. It is never published.
pub const ALIASES: &str = "x-mcpfn-aliases";

/// Carries an `example` to the checker and to the description. It is never published.
pub const EXAMPLE: &str = "x-mcpfn-example";
/// Marks a schema whose items have been given bounds. It is never published.
pub const HAS_EACH: &str = "x-mcpfn-each";

const LENGTH: [&str; 2] = ["minLength", "maxLength"];
const ITEMS: [&str; 2] = ["minItems", "maxItems"];
const PROPERTIES: [&str; 2] = ["minProperties", "maxProperties"];

#[derive(Clone, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Bounds {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub min_len: Option<usize>,
    pub max_len: Option<usize>,
    pub pattern: Option<&'static str>,
    /// The bounds of a list's items.
    pub each: Option<Box<Bounds>>,
    pub example: Option<Box<Value>>,
    pub aliases: &'static [&'static str],
}

impl Bounds {
    pub fn with_aliases(self, aliases: &'static [&'static str]) -> Self {
        Bounds { aliases, ..self }
    }
}

/// The other names that serde takes for a variant of an enum.
pub struct VariantAliases(pub &'static [&'static str]);

impl Transform for VariantAliases {
    fn transform(&mut self, schema: &mut Schema) {
        let variant = schema.ensure_object();
        let Some(Value::Object(properties)) = variant.get_mut("properties") else {
            variant.insert(ALIASES.to_owned(), self.0.into());
            return;
        };
        // The name is the value of a tag, or else the one key.
        let tag = properties.values().position(|property| property.get("const").is_some());
        let named = tag.or((properties.len() == 1).then_some(0));
        match named.and_then(|index| properties.values_mut().nth(index)) {
            Some(named @ Value::Object(_)) => named[ALIASES] = self.0.into(),
            Some(any) => *any = json!({ALIASES: self.0}),
            None => {}
        }
    }
}

/// Changes nothing, but makes schemars keep a plain variant in its place among documented ones.
pub fn keep_in_place(_: &mut Schema) {}

/// The Rust numbers that can be a `min` or a `max`.
#[diagnostic::on_unimplemented(message = "`min` and `max` take a number, not `{Self}`")]
pub trait Limit: serde::Serialize {}

macro_rules! limits {
    ($($number:ty)*) => { $(#[diagnostic::do_not_recommend] impl Limit for $number {})* };
}

limits!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

/// A `min` or a `max` as JSON.
pub fn limit<T: Limit>(number: T) -> Value {
    Shown(number).shown().unwrap_or_default()
}

impl Transform for Bounds {
    fn transform(&mut self, schema: &mut Schema) {
        let types = self
            .min_len
            .or(self.max_len)
            .map(|_| type_names(schema.as_value()))
            .unwrap_or_default();
        // Behind a reference the type is not known, and each keyword binds only its own type.
        let measures: &[[&str; 2]] = if types.is_empty() {
            &[LENGTH, ITEMS, PROPERTIES]
        } else if types.contains(&"array") {
            &[ITEMS]
        } else if types.contains(&"object") {
            &[PROPERTIES]
        } else {
            &[LENGTH]
        };
        let mut set = |keyword: &str, value: Option<Value>| {
            if let Some(value) = value {
                schema.insert(keyword.to_owned(), value);
            }
        };
        set("minimum", self.min.clone());
        set("maximum", self.max.clone());
        for [least, most] in measures {
            set(least, self.min_len.map(Value::from));
            set(most, self.max_len.map(Value::from));
        }
        set("pattern", self.pattern.map(Value::from));
        set(ALIASES, (!self.aliases.is_empty()).then(|| self.aliases.into()));
        set(EXAMPLE, self.example.as_deref().cloned());
        if let Some(each) = &mut self.each {
            let items = schema.remove("items").and_then(|items| Schema::try_from(items).ok());
            let mut items = items.unwrap_or_default();
            each.transform(&mut items);
            schema.insert("items".to_owned(), items.to_value());
            schema.insert(HAS_EACH.to_owned(), true.into());
        }
    }
}

pub(crate) fn describe_example(example: Option<&Value>, to: &mut Value) {
    if let Some(example) = example {
        say(to, &format!("Example: {example}."));
    }
}

/// Takes the marks of `#[arg]` out of one schema that is published as it was derived.
pub(crate) fn remove_marks(schema: &mut Value) {
    remove(schema, ALIASES);
    remove(schema, HAS_EACH);
    let example = remove(schema, EXAMPLE);
    describe_example(example.as_ref(), schema);
}
