//! Reads YAML into a `Value`, which by itself refuses a whole number that is beyond 64 bits.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Such a number becomes a float, as it does in JSON.
pub(crate) struct Tree(pub Value);

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Tree, D::Error> {
        deserializer.deserialize_any(Builder).map(Tree)
    }
}

struct Builder;

macro_rules! scalars {
    ($($method:ident: $given:ty as $kept:ty),*) => {$(
        fn $method<E>(self, value: $given) -> Result<Value, E> {
            Ok(Value::from(value as $kept))
        }
    )*};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool: bool as bool, visit_str: &str as &str, visit_f64: f64 as f64);
    scalars!(visit_i64: i64 as i64, visit_u64: u64 as u64, visit_i128: i128 as f64, visit_u128: u128 as f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Tree(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Tree(member))) = source.next_entry()? {
            members.insert(key, member);
        }
        Ok(members.into())
    }
}
