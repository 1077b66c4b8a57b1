//! Writes a value as JSON, unless a float in it is not finite.
//!
//! `serde_json` writes NaN and infinity as null without a word, and null can mean "no limit". It
//! also looks at strings and keys byte by byte, which was the largest cost of a structured result.
//! The text here is otherwise the same as its own, and is always on one line.

use std::fmt::{self, Display};

use serde::ser::{self, Serialize, Serializer};

use crate::json;
use crate::special::is_special;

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

/// Writes `value`.
pub fn write<T: Serialize + ?Sized>(value: &T) -> Result<Written, Unwritable> {
    let mut writer = Writer { out: String::with_capacity(128), ..Writer::default() };
    value.serialize(&mut writer).map_err(Unwritable::Failed)?;
    writer.finish()
}

type Step<T = ()> = serde_json::Result<T>;
type Name = &'static str;

#[derive(Default)]
struct Writer {
    out: String,
    has_untyped_null: bool,
    /// Where the null of the first float that is not finite starts.
    not_finite_at: Option<usize>,
    /// The next string is JSON text already.
    is_verbatim: bool,
}

/// A list or an object that is being written. Each item is followed by a comma, and the last comma is
/// taken back.
struct Open<'a> {
    writer: &'a mut Writer,
    closing: &'static str,
}

impl Writer {
    fn finish(self) -> Result<Written, Unwritable> {
        match self.not_finite_at {
            Some(at) => {
                Err(Unwritable::NotFinite(json::locate(&self.out, at + 1, String::new()).0))
            }
            None => Ok(Written { json: self.out, has_untyped_null: self.has_untyped_null }),
        }
    }

    #[inline]
    fn push(&mut self, text: &str) -> Step {
        self.out.push_str(text);
        Ok(())
    }

    #[inline]
    fn open(&mut self, opening: &str, closing: &'static str) -> Step<Open<'_>> {
        self.push(opening).map(|()| Open { writer: self, closing })
    }

    #[cold]
    fn push_verbatim(&mut self, text: &str) -> Step {
        self.is_verbatim = false;
        self.push(&json::on_one_line(text.to_owned()))
    }

    fn open_variant(&mut self, variant: Name) {
        self.out.push('{');
        json::push_string(&mut self.out, variant);
        self.out.push(':');
    }

    /// Where the compiler sees the name, this comes down to a copy.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field_name(&mut self, name: Name) {
        if name.bytes().fold(false, |any, byte| any | is_special(byte)) {
            json::push_string(&mut self.out, name);
            return self.out.push(':');
        }
        self.out.reserve(name.len() + 3);
        self.out.push('"');
        self.out.push_str(name);
        self.out.push_str("\":");
    }

    /// Makes a key of the value that was written from `start`.
    fn end_key(&mut self, start: usize) -> Step {
        match self.out.as_bytes().get(start) {
            Some(b'"') => self.push(":"),
            Some(b'-' | b'0'..=b'9' | b't' | b'f') => {
                self.out.insert(start, '"');
                self.push("\":")
            }
            _ => Err(ser::Error::custom("key must be a string")),
        }
    }
}

macro_rules! numbers {
    (integers: $($method:ident($Type:ty))*) => {$(
        fn $method(self, value: $Type) -> Step {
            self.push(itoa::Buffer::new().format(value))
        }
    )*};
    (floats: $($method:ident($Type:ty))*) => {$(
        fn $method(self, value: $Type) -> Step {
            if value.is_finite() {
                return self.push(zmij::Buffer::new().format_finite(value));
            }
            self.not_finite_at.get_or_insert(self.out.len());
            self.push("null")
        }
    )*};
}

impl<'a> Serializer for &'a mut Writer {
    type Ok = ();
    type Error = serde_json::Error;
    type SerializeSeq = Open<'a>;
    type SerializeTuple = Open<'a>;
    type SerializeTupleStruct = Open<'a>;
    type SerializeTupleVariant = Open<'a>;
    type SerializeMap = Open<'a>;
    type SerializeStruct = Open<'a>;
    type SerializeStructVariant = Open<'a>;

    numbers! { integers:
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
    }
    numbers! { floats: serialize_f32(f32) serialize_f64(f64) }

    #[inline]
    fn serialize_bool(self, value: bool) -> Step {
        if value { self.push("true") } else { self.push("false") }
    }

    fn serialize_char(self, value: char) -> Step {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Step {
        if self.is_verbatim {
            return self.push_verbatim(value);
        }
        json::push_string(&mut self.out, value);
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> Step {
        value.serialize(self)
    }

    fn serialize_none(self) -> Step {
        self.push("null")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Step {
        value.serialize(self)
    }

    /// This is also the null of a `Value`.
    fn serialize_unit(self) -> Step {
        self.has_untyped_null = true;
        self.push("null")
    }

    fn serialize_unit_struct(self, _: Name) -> Step {
        self.push("null")
    }

    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Step {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Step {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Step {
        self.open_variant(variant);
        value.serialize(&mut *self)?;
        self.push("}")
    }

    fn serialize_seq(self, length: Option<usize>) -> Step<Open<'a>> {
        // A guess, which spares a long list most of its moves to a larger buffer.
        self.out.reserve(length.unwrap_or(0).min(1 << 10) * 64);
        self.open("[", "]")
    }

    fn serialize_tuple(self, _: usize) -> Step<Open<'a>> {
        self.open("[", "]")
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Step<Open<'a>> {
        self.open("[", "]")
    }

    fn serialize_tuple_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Step<Open<'a>> {
        self.open_variant(variant);
        self.open("[", "]}")
    }

    fn serialize_map(self, _: Option<usize>) -> Step<Open<'a>> {
        self.open("{", "}")
    }

    #[inline]
    fn serialize_struct(self, name: Name, _: usize) -> Step<Open<'a>> {
        // A `RawValue`, and a number of arbitrary precision, each come as a struct with their text in it.
        if name.starts_with("$serde_json::private::") {
            return self.open("", "");
        }
        self.open("{", "}")
    }

    fn serialize_struct_variant(self, _: Name, _: u32, variant: Name, _: usize) -> Step<Open<'a>> {
        self.open_variant(variant);
        self.open("{", "}}")
    }
}

impl Open<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        value.serialize(&mut *self.writer)?;
        self.writer.push(",")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Step {
        if self.closing.is_empty() {
            self.writer.is_verbatim = true;
        } else {
            self.writer.field_name(name);
        }
        self.item(value)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(self) -> Step {
        let out = &mut self.writer.out;
        out.truncate(out.len() - usize::from(out.ends_with(',')));
        self.writer.push(self.closing)
    }
}

macro_rules! containers {
    ($($Container:ident { $method:ident($($name:ident)?) => $write:ident })*) => {$(
        impl ser::$Container for Open<'_> {
            type Ok = ();
            type Error = serde_json::Error;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Step {
                self.$write($($name,)? value)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(self) -> Step {
                self.close()
            }
        }
    )*};
}

containers! {
    SerializeSeq { serialize_element() => item }
    SerializeTuple { serialize_element() => item }
    SerializeTupleStruct { serialize_field() => item }
    SerializeTupleVariant { serialize_field() => item }
    SerializeStruct { serialize_field(name) => field }
    SerializeStructVariant { serialize_field(name) => field }
}

impl ser::SerializeMap for Open<'_> {
    type Ok = ();
    type Error = serde_json::Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Step {
        let start = self.writer.out.len();
        key.serialize(&mut *self.writer)?;
        self.writer.end_key(start)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Step {
        self.item(value)
    }

    fn end(self) -> Step {
        self.close()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::value::RawValue;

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

    #[derive(serde::Serialize)]
    struct Marker;

    #[derive(serde::Serialize)]
    struct Pair(i8, Box<Any>);

    #[derive(serde::Serialize)]
    struct Wrapper(Box<Any>);

    #[derive(serde::Serialize)]
    struct Named {
        #[serde(rename = "needs \"escapes\"\n")]
        odd: Box<Any>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rare: Option<bool>,
    }

    #[derive(serde::Serialize)]
    enum Tagged {
        #[serde(rename = "a\\b")]
        Unit,
        Newtype(Box<Any>),
        Tuple(Box<Any>, u16),
        EmptyTuple(),
        Struct {
            inner: Box<Any>,
        },
        EmptyStruct {},
    }

    /// Each shape that serde has.
    #[derive(serde::Serialize)]
    #[serde(untagged)]
    enum Any {
        Unit,
        Marker(Marker),
        Bool(bool),
        Char(char),
        Signed(i128),
        Unsigned(u64),
        Single(f32),
        Double(f64),
        Text(String),
        Bytes(std::ffi::CString),
        Shown(std::net::Ipv4Addr),
        Raw(Box<RawValue>),
        Optional(Option<Box<Any>>),
        Wrapper(Wrapper),
        Pair(Pair),
        Tuple((u8, Box<Any>)),
        Named(Named),
        Tagged(Tagged),
        List(Vec<Any>),
        #[serde(serialize_with = "as_map")]
        Map(Vec<(Any, Any)>),
    }

    fn as_map<S: Serializer>(entries: &[(Any, Any)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
    }

    fn any(rng: &mut fastrand::Rng) -> Any {
        let inner = |rng: &mut fastrand::Rng| Box::new(any(rng));
        let letter =
            |rng: &mut fastrand::Rng| rng.choice(['a', ',', '"', '\\', '\n', '\0', 'é']).unwrap();
        match rng.u8(..25) {
            0 => Any::Unit,
            1 => Any::Marker(Marker),
            2 => Any::Bool(rng.bool()),
            3 => Any::Char(letter(rng)),
            4 => Any::Signed(rng.i128(..) >> rng.u8(..128)),
            5 => Any::Unsigned(rng.u64(..)),
            6 => Any::Single(rng.f32() * 10f32.powi(rng.i32(-30..30))),
            7 => Any::Double(-rng.f64() * 10f64.powi(rng.i32(-30..30))),
            8 => Any::Text((0..rng.usize(..5)).map(|_| letter(rng)).collect()),
            9 => Any::Bytes([c"", c"ab"][rng.usize(..2)].into()),
            10 => Any::Shown(rng.u32(..).into()),
            11 => Any::Raw(RawValue::from_string(r#"[1, "a,"]"#.into()).unwrap()),
            12 => Any::Optional(rng.bool().then(|| inner(rng))),
            13 => Any::Wrapper(Wrapper(inner(rng))),
            14 => Any::Pair(Pair(rng.i8(..), inner(rng))),
            15 => Any::Tuple((rng.u8(..), inner(rng))),
            16 => Any::Named(Named { odd: inner(rng), rare: rng.bool().then_some(true) }),
            17 => Any::Tagged(Tagged::Unit),
            18 => Any::Tagged(Tagged::Newtype(inner(rng))),
            19 => Any::Tagged(Tagged::Tuple(inner(rng), rng.u16(..))),
            20 => Any::Tagged(Tagged::Struct { inner: inner(rng) }),
            21 => {
                Any::Tagged(if rng.bool() { Tagged::EmptyTuple() } else { Tagged::EmptyStruct {} })
            }
            22 => Any::List((0..rng.usize(..5)).map(|_| any(rng)).collect()),
            _ => Any::Map((0..rng.usize(..3)).map(|_| (any(rng), any(rng))).collect()),
        }
    }

    #[test]
    fn it_writes_and_refuses_just_what_serde_json_does() {
        let mut rng = fastrand::Rng::with_seed(9);
        let mut refused = 0;
        for _ in 0..20_000 {
            let value = any(&mut rng);
            let expected = serde_json::to_string(&value).ok();
            refused += usize::from(expected.is_none());
            assert_eq!(write(&value).ok().map(|written| written.json), expected);
        }
        assert!((200..5000).contains(&refused));
    }

    #[test]
    fn a_raw_value_is_put_on_one_line() {
        let raw = RawValue::from_string("{\r\n\"a\":1\n}".into()).unwrap();
        assert_eq!(write(&[raw]).unwrap().json, r#"[{  "a":1 }]"#);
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
