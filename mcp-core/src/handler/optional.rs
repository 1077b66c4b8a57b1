//! Finds whether a type is an `Option`, by how it deserializes, so that aliases count too.

use serde::de::value::Error as PlainError;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

/// The value that a missing argument has, if its type allows one: `None` for an `Option`.
pub(super) fn absent<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(NoneInside { options: 0 }).ok()
}

/// The value that null has if it differs from absence: `Some(None)` for an `Option<Option<T>>`.
pub(super) fn cleared<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(NoneInside { options: 1 }).ok()
}

/// Gives a `None` inside so many `Some`s, and fails for any other type.
struct NoneInside {
    options: u8,
}

impl<'de> Deserializer<'de> for NoneInside {
    type Error = PlainError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, PlainError> {
        Err(PlainError::custom("not an option"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, PlainError> {
        match self.options.checked_sub(1) {
            Some(options) => visitor.visit_some(NoneInside { options }),
            None => visitor.visit_none(),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
