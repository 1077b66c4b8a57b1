//! `#[arg(parse)]`: a value that travels as text, through `FromStr` and `Display`.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use mcpfn_schema::parameters::Argument;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{Error as PlainError, StrDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::arguments::Arguments;
use super::param::{Finishing, FromClient, Param};
use crate::model::ctx::Ctx;
use crate::model::signature::Signature;

/// Markers that keep the impls apart. The compiler infers the one that fits.
pub struct OwnText;
pub struct HumanTime;
pub struct InOption<M>(PhantomData<M>);
pub struct InList<M>(PhantomData<M>);

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be parsed from text",
    label = "`#[arg(parse)]` needs `FromStr`",
    note = "implement `FromStr` for it, with an error that has `Display`; an `Option` or a `Vec` of such a type works too"
)]
pub trait FromText<Marker: 'static>: Sized + Send + 'static {
    fn text_schema(generator: &mut SchemaGenerator) -> Schema;

    fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;

    /// The value of a default that is written as text.
    fn from_literal(text: &str) -> Result<Self, PlainError> {
        Self::from_text(StrDeserializer::new(text))
    }

    /// The same, for a default that start-up has tried.
    #[track_caller]
    fn default_from(text: &str) -> Self {
        match Self::from_literal(text) {
            Ok(value) => value,
            Err(error) => panic!("the default {text:?} cannot be parsed: {error}"),
        }
    }

    // The rest stand in for the methods of `Param`.

    fn declare(signature: &mut Signature, argument: Argument) {
        if let Some(text) = argument.default.as_ref().and_then(|default| default.as_str())
            && let Err(error) = Self::from_literal(text)
        {
            let name = argument.name;
            signature
                .faults
                .push(format!("the default of `{name}`, {text:?}, cannot be parsed: {error}"));
        }
        <Parsed<Self, Marker> as Param<FromClient>>::declare(signature, argument);
    }

    fn read(
        arguments: &mut Arguments,
        name: &str,
        default: Option<fn() -> Self>,
    ) -> Option<Option<Self>> {
        match default.filter(|_| !arguments.has(name)) {
            Some(default) => Some(Some(default())),
            None => arguments.take::<Parsed<Self, Marker>>(name, None).map(|parsed| Some(parsed.0)),
        }
    }

    fn finish(read: Option<Self>, _: &Ctx) -> Finishing<'_, Self> {
        Finishing::Read(read)
    }
}

/// Parses while the text is being read, so that an error has the position of that very text.
struct Parser<T>(fn(&str) -> Result<T, String>);

impl<T> Visitor<'_> for Parser<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

/// The `format` tells the model what the text is, and tells the repairs that "" is not a value.
fn text_in(format: &str) -> Schema {
    json_schema!({"type": "string", "format": format})
}

#[diagnostic::do_not_recommend]
impl<T: FromStr<Err: Display> + Send + 'static> FromText<OwnText> for T {
    fn text_schema(_: &mut SchemaGenerator) -> Schema {
        let path = type_name::<T>().split('<').next().unwrap_or_default();
        text_in(path.rsplit("::").next().unwrap_or_default())
    }

    fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(Parser(|text| text.parse().map_err(|e: T::Err| e.to_string())))
    }
}

#[diagnostic::do_not_recommend]
impl FromText<HumanTime> for Duration {
    fn text_schema(_: &mut SchemaGenerator) -> Schema {
        text_in("duration, such as 5s or 1h 30m")
    }

    fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        deserializer.deserialize_str(Parser(|text| {
            humantime::parse_duration(text).map_err(|error| {
                format!(r#"expected a duration such as "5s" or "1h 30m" ({error})"#)
            })
        }))
    }
}

#[diagnostic::do_not_recommend]
impl<T: FromText<M>, M: 'static> FromText<InOption<M>> for Option<T> {
    fn text_schema(generator: &mut SchemaGenerator) -> Schema {
        Option::<Parsed<T, M>>::json_schema(generator)
    }

    fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::<Parsed<T, M>>::deserialize(deserializer)?.map(|parsed| parsed.0))
    }

    fn from_literal(text: &str) -> Result<Self, PlainError> {
        T::from_literal(text).map(Some)
    }
}

#[diagnostic::do_not_recommend]
impl<T: FromText<M>, M: 'static> FromText<InList<M>> for Vec<T> {
    fn text_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<Parsed<T, M>>::json_schema(generator)
    }

    fn from_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Vec::<Parsed<T, M>>::deserialize(deserializer)?;
        Ok(items.into_iter().map(|parsed| parsed.0).collect())
    }
}

/// Gives serde and schemars a type to work with.
struct Parsed<T, M>(T, PhantomData<fn() -> M>);

impl<'de, T: FromText<M>, M: 'static> Deserialize<'de> for Parsed<T, M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Parsed(T::from_text(deserializer)?, PhantomData))
    }
}

impl<T: FromText<M>, M: 'static> JsonSchema for Parsed<T, M> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        type_name::<T>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::text_schema(generator)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as text",
    label = "`#[arg(parse)]` on a type that is sent needs `Display`",
    note = "implement `Display` for it, or write `#[data(input)]`"
)]
pub trait ToText<Marker> {
    fn to_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

#[diagnostic::do_not_recommend]
impl<T: Display> ToText<OwnText> for T {
    fn to_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[diagnostic::do_not_recommend]
impl ToText<HumanTime> for Duration {
    fn to_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*self))
    }
}

#[diagnostic::do_not_recommend]
impl<T: ToText<M>, M> ToText<InOption<M>> for Option<T> {
    fn to_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(|value| Written(value, PhantomData)).serialize(serializer)
    }
}

#[diagnostic::do_not_recommend]
impl<T: ToText<M>, M> ToText<InList<M>> for Vec<T> {
    fn to_text<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|value| Written(value, PhantomData)))
    }
}

/// The text of a parsed variable of a URI.
pub fn parsed_variable<T: ToText<M>, M>(value: &T) -> serde_json::Value {
    value.to_text(serde_json::value::Serializer).unwrap_or_default()
}

struct Written<'a, T, M>(&'a T, PhantomData<M>);

impl<T: ToText<M>, M> Serialize for Written<'_, T, M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_text(serializer)
    }
}
