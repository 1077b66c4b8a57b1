//! Writes a value as JSON, unless a float in it is not finite.
//!
//! `serde_json` writes NaN and infinity as null without a word, and null can mean "no limit".

use std::cell::Cell;
use std::fmt::{self, Display};

use serde::ser::{self, Serialize, Serializer};

use crate::json;

/// A value as JSON text.
pub struct Written {
    /// The text.
    pub json: String,
    /// It has the null of a `Value`, which a NaN may have become before it got here.
    pub has_untyped_null: bool,
}

/// Why a value has no JSON.
#[derive(Debug)]
pub enum Unwritable {
    /// The float at this path, which is empty for the whole value, is NaN or infinite.
    NotFinite(String),
    /// Its `Serialize` failed.
    Failed(serde_json::Error),
}

impl Display for Unwritable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const WHY: &str = "is NaN or infinite, which JSON cannot carry";
        match self {
            Unwritable::NotFinite(path) if path.is_empty() => write!(f, "the number {WHY}"),
            Unwritable::NotFinite(path) => write!(f, "`{}` {WHY}", json::shorten(path, 200)),
            Unwritable::Failed(error) => error.fmt(f),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Met {
    Nothing,
    UntypedNull,
    FloatThatIsNotFinite,
}

/// Writes `value`.
pub fn write<T: Serialize + ?Sized>(value: &T) -> Result<Written, Unwritable> {
    let met = Cell::new(Met::Nothing);
    match serde_json::to_string(&Watched { inner: value, met: &met }) {
        Ok(json) => Ok(Written { json, has_untyped_null: met.get() == Met::UntypedNull }),
        Err(_) if met.get() == Met::FloatThatIsNotFinite => Err(find_float(value)),
        Err(error) => Err(Unwritable::Failed(error)),
    }
}

/// The watched writing stops just where the whole text has the float's null.
#[cold]
fn find_float<T: Serialize + ?Sized>(value: &T) -> Unwritable {
    let mut before = Vec::new();
    let _ = serde_json::to_writer(
        &mut before,
        &Watched { inner: value, met: &Cell::new(Met::Nothing) },
    );
    match serde_json::to_string(value) {
        Ok(whole) => Unwritable::NotFinite(json::locate(&whole, before.len() + 1, String::new()).0),
        Err(error) => Unwritable::Failed(error),
    }
}

/// A value, a serializer, or a list or object that is being written. Each passes everything on to
/// `inner`, and has whatever it passes on watched in turn.
struct Watched<'a, T> {
    inner: T,
    met: &'a Cell<Met>,
}

impl<'a, T> Watched<'a, T> {
    fn watch<U>(&self, inner: U) -> Watched<'a, U> {
        Watched { inner, met: self.met }
    }
}

impl<T: Serialize + ?Sized> Serialize for Watched<'_, &T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(self.watch(serializer))
    }
}

type Name = &'static str;

/// The methods of `Serializer`, by what each must do besides passing on its arguments.
macro_rules! methods {
    (plain: $($method:ident($($argument:ident: $Type:ty),*))*) => {$(
        fn $method(self, $($argument: $Type),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
    (floats: $($method:ident($Float:ty))*) => {$(
        fn $method(self, value: $Float) -> Result<S::Ok, S::Error> {
            if !value.is_finite() {
                self.met.set(Met::FloatThatIsNotFinite);
                return Err(ser::Error::custom("a float is not finite"));
            }
            self.inner.$method(value)
        }
    )*};
    (wrappers: $($method:ident($($argument:ident: $Type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($argument: $Type,)* value: &T) -> Result<S::Ok, S::Error> {
            let value = self.watch(value);
            self.inner.$method($($argument,)* &value)
        }
    )*};
    (containers: $($method:ident($($argument:ident: $Type:ty),*) -> $Container:ident)*) => {$(
        type $Container = Watched<'a, S::$Container>;

        fn $method(self, $($argument: $Type),*) -> Result<Self::$Container, S::Error> {
            Ok(Watched { inner: self.inner.$method($($argument),*)?, met: self.met })
        }
    )*};
}

impl<'a, S: Serializer> Serializer for Watched<'a, S> {
    type Ok = S::Ok;
    type Error = S::Error;

    methods! { plain:
        serialize_bool(value: bool) serialize_char(value: char)
        serialize_i8(value: i8) serialize_i16(value: i16) serialize_i32(value: i32)
        serialize_i64(value: i64) serialize_i128(value: i128)
        serialize_u8(value: u8) serialize_u16(value: u16) serialize_u32(value: u32)
        serialize_u64(value: u64) serialize_u128(value: u128)
        serialize_str(value: &str) serialize_bytes(value: &[u8])
        serialize_none() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }
    methods! { floats: serialize_f32(f32) serialize_f64(f64) }
    methods! { wrappers:
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }
    methods! { containers:
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_struct(name: Name, length: usize) -> SerializeStruct
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant
    }

    /// This is also the null of a `Value`.
    fn serialize_unit(self) -> Result<S::Ok, S::Error> {
        self.met.set(Met::UntypedNull);
        self.inner.serialize_unit()
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }
}

macro_rules! containers {
    ($($Container:ident { $($method:ident($($key:ident)?))* })*) => {$(
        impl<C: ser::$Container> ser::$Container for Watched<'_, C> {
            type Ok = C::Ok;
            type Error = C::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), C::Error> {
                let value = self.watch(value);
                self.inner.$method($($key,)? &value)
            })*

            fn end(self) -> Result<C::Ok, C::Error> {
                self.inner.end()
            }
        }
    )*};
}

containers! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(key) }
    SerializeStructVariant { serialize_field(key) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[derive(serde::Serialize)]
    enum Place {
        Newtype(Option<f32>),
        Tuple(u128, Vec<f64>),
        Struct {
            pair: (char, f64),
        },
        Map(BTreeMap<u8, f64>),
        Flattened {
            #[serde(flatten)]
            inner: Box<Place>,
        },
    }

    fn places(float: f64) -> [Place; 5] {
        [
            Place::Newtype(Some(float as f32)),
            Place::Tuple(u128::MAX, vec![1.0, float]),
            Place::Struct { pair: ('"', float) },
            Place::Map([(7, float)].into()),
            Place::Flattened { inner: Box::new(Place::Struct { pair: ('a', float) }) },
        ]
    }

    #[test]
    fn a_float_that_is_not_finite_is_named_anywhere_and_other_text_is_unchanged() {
        let paths =
            ["Newtype", "Tuple[1][1]", "Struct.pair[1]", "Map.7", "Flattened.Struct.pair[1]"];
        for float in [f64::NAN, f64::NEG_INFINITY] {
            for (place, path) in places(float).iter().zip(paths) {
                assert!(matches!(write(place), Err(Unwritable::NotFinite(found)) if found == path));
            }
        }
        for place in places(0.5) {
            assert_eq!(write(&place).unwrap().json, serde_json::to_string(&place).unwrap());
        }
        assert!(write(&serde_json::json!([f64::NAN])).unwrap().has_untyped_null);
        assert!(!write(&Place::Newtype(None)).unwrap().has_untyped_null);
    }
}
