//! Structs for the JSON objects of other programs, which lose nothing that they do not know.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Declares structs whose fields each have a JSON key. A member that is unknown, of another type or
/// equal to its field's default stays in `other`, and is written back from there.
#[macro_export]
macro_rules! open_objects {
    ($($(#[$doc:meta])* $Name:ident {
        $($(#[$field_doc:meta])* $field:ident: $Type:ty = $key:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[non_exhaustive]
        pub struct $Name {
            $($(#[$field_doc])* #[doc = concat!("In JSON it is `", $key, "`.")] pub $field: $Type,)*
            /// The members that have no field here, or that do not fit theirs.
            pub other: ::serde_json::Map<String, ::serde_json::Value>,
        }

        impl<'de> ::serde::Deserialize<'de> for $Name {
            fn deserialize<D: ::serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let members = $crate::object::members_of(::serde::Deserialize::deserialize(from)?);
                let mut other = members.ok_or_else(|| ::serde::de::Error::custom("expected an object"))?;
                Ok($Name { $($field: $crate::object::take(&mut other, $key),)* other })
            }
        }

        impl ::serde::Serialize for $Name {
            fn serialize<S: ::serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let mut members = ::serde_json::Map::new();
                $(if self.$field != <$Type>::default() {
                    members.insert($key.to_owned(), ::serde_json::json!(self.$field));
                })*
                for (key, value) in &self.other {
                    members.entry(key).or_insert_with(|| value.clone());
                }
                members.serialize(to)
            }
        }
    )*};
}

/// PHP writes an empty object as `[]`, and some servers declare a capability with `true`.
pub fn members_of(value: Value) -> Option<Map<String, Value>> {
    match value {
        Value::Object(members) => Some(members),
        Value::Array(items) => items.is_empty().then(Map::new),
        other => (other == true).then(Map::new),
    }
}

/// Takes the member `key` out of `members`, if it is a `T` other than the default.
pub fn take<T>(members: &mut Map<String, Value>, key: &str) -> T
where
    T: DeserializeOwned + Default + PartialEq,
{
    let found = members.get(key).and_then(|value| T::deserialize(value).ok()).unwrap_or_default();
    if found != T::default() {
        members.shift_remove(key);
    }
    found
}
