//! Finds, at compile time, how a return type becomes an [`Output`].
//!
//! `Returns::<R>::NEW.result().error().option().leaf()` peels `Result`, then `Option`, then looks
//! at what is left. At each step an inherent method that fits the type wins over a trait's
//! fallback. Trait impls alone cannot do this: `String` is both text and `Serialize`.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Deref;

use futures_core::Stream;
use mcpfn_schema::derive::Derive;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::report::Report;
use crate::base::tool_error::{ErasedError, is_tool_error};
use crate::model::output::Output;
use crate::model::signature::Signature;
use crate::model::structured::Structured;
use crate::session::ask_error::AskError;

pub struct Returns<R>(PhantomData<R>);

impl<R> Returns<R> {
    pub const NEW: Self = Returns(PhantomData);
}

impl<T, E> Returns<Result<T, E>> {
    pub fn result(self) -> Split<Result<T, E>, T, E> {
        Split(|result| result)
    }
}

pub trait NotResult<R> {
    fn result(self) -> Split<R, R, Infallible>;
}

impl<R> NotResult<R> for Returns<R> {
    fn result(self) -> Split<R, R, Infallible> {
        Split(Ok)
    }
}

pub struct Split<R, T, E>(fn(R) -> Result<T, E>);

impl<R, T, E: StdError + Send + Sync + 'static> Split<R, T, E> {
    pub fn error(self) -> Fallible<R, T, E> {
        Fallible(self.0, Into::into, name_unless_shown::<E>)
    }
}

fn name_unless_shown<E: 'static>() -> Option<&'static str> {
    let id = TypeId::of::<E>();
    let is_shown =
        [TypeId::of::<Infallible>(), TypeId::of::<AskError>()].contains(&id) || is_tool_error(id);
    (!is_shown).then(type_name::<E>)
}

/// mcpfn's own error, or one whose author has said how it becomes that.
pub trait OwnError<R, T, E> {
    fn error(self) -> Fallible<R, T, E>;
}

impl<R, T, E: Into<Error>> OwnError<R, T, E> for Split<R, T, E> {
    fn error(self) -> Fallible<R, T, E> {
        Fallible(self.0, Into::into, || None)
    }
}

pub trait Text: Display {}

impl Text for String {}
impl Text for &str {}
impl Text for Cow<'_, str> {}
impl Text for Box<str> {}

/// A string, which its author wrote for the model.
pub trait TextError<R, T, E> {
    fn error(self) -> Fallible<R, T, E>;
}

impl<R, T, E: Text> TextError<R, T, E> for Split<R, T, E> {
    fn error(self) -> Fallible<R, T, E> {
        Fallible(self.0, Error::msg, || None)
    }
}

/// `Box<dyn Error>`, and anyhow's error.
pub trait BoxedError<R, T, E> {
    fn error(self) -> Fallible<R, T, E>;
}

impl<R, T, E: Deref<Target: ErasedError>> BoxedError<R, T, E> for &Split<R, T, E> {
    fn error(self) -> Fallible<R, T, E> {
        Fallible(self.0, |error| Report::of_chain(error.as_error()).into(), name::<E>)
    }
}

fn name<E>() -> Option<&'static str> {
    Some(type_name::<E>())
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used as an error",
    note = "implement `Display` for it, or return `mcpfn::Result`"
)]
pub trait Reportable: Display {}

#[diagnostic::do_not_recommend]
impl<E: Display> Reportable for E {}

pub trait OtherError<R, T, E> {
    fn error(self) -> Fallible<R, T, E>
    where
        E: Reportable;
}

impl<R, T, E> OtherError<R, T, E> for &mut Split<R, T, E> {
    fn error(self) -> Fallible<R, T, E>
    where
        E: Reportable,
    {
        Fallible(self.0, |error| Error::other(error.to_string()), name::<E>)
    }
}

/// How to find the error, how to convert it, and its type's name if the model cannot read it.
pub struct Fallible<R, T, E>(fn(R) -> Result<T, E>, fn(E) -> Error, fn() -> Option<&'static str>);

impl<R, L, E> Fallible<R, Option<L>, E> {
    pub fn option(self) -> Optional<R, Option<L>, E, L> {
        Optional { fallible: self, unwrap: |option| option, is_option: true }
    }
}

pub trait NotOption<R, T, E> {
    fn option(self) -> Optional<R, T, E, T>;
}

impl<R, T, E> NotOption<R, T, E> for Fallible<R, T, E> {
    fn option(self) -> Optional<R, T, E, T> {
        Optional { fallible: self, unwrap: Some, is_option: false }
    }
}

pub struct Optional<R, T, E, L> {
    fallible: Fallible<R, T, E>,
    unwrap: fn(T) -> Option<L>,
    is_option: bool,
}

impl<R, T, E, L: Into<Output>> Optional<R, T, E, L> {
    pub fn leaf(self) -> Shape<R, T, E, L> {
        Shape {
            optional: self,
            schema: None,
            output: |leaf| Ok(leaf.map(Into::into).unwrap_or_default()),
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be returned to a client",
    label = "not text, content or data",
    note = "put `#[data]` on the type, or derive `Serialize` and `JsonSchema` for it"
)]
pub trait Data {
    fn schema(optional: bool) -> Derive;
    fn output(value: Option<Self>) -> Result<Output>
    where
        Self: Sized;
}

#[diagnostic::do_not_recommend]
impl<L: Serialize + JsonSchema> Data for L {
    fn schema(optional: bool) -> Derive {
        if optional {
            SchemaGenerator::subschema_for::<Option<L>>
        } else {
            SchemaGenerator::subschema_for::<L>
        }
    }

    fn output(value: Option<L>) -> Result<Output> {
        Ok(Output { typed: true, ..Output::from_data(&value)? })
    }
}

#[diagnostic::do_not_recommend]
impl<L: Serialize + JsonSchema> Data for Structured<L> {
    fn schema(optional: bool) -> Derive {
        <L as Data>::schema(optional)
    }

    fn output(value: Option<Self>) -> Result<Output> {
        match value {
            Some(structured) => Ok(Output { typed: true, ..structured.into_output()? }),
            None => L::output(None),
        }
    }
}

pub trait DataLeaf<R, T, E, L> {
    fn leaf(self) -> Shape<R, T, E, L>;
}

impl<R, T, E, L: Data> DataLeaf<R, T, E, L> for Optional<R, T, E, L> {
    fn leaf(self) -> Shape<R, T, E, L> {
        Shape { schema: Some(L::schema(self.is_option)), optional: self, output: L::output }
    }
}

/// No type has this, so it only carries its message.
#[diagnostic::on_unimplemented(
    message = "an iterator or a stream cannot be returned to a client",
    label = "a result is sent whole",
    note = "`collect` it, and return a `Vec`"
)]
pub trait Collected {}

/// A `leaf` for what cannot be returned. It asks for a trait that the type lacks, and so picks the
/// error. The compiler tries a receiver by value, then by `&`, and last by `&mut`.
macro_rules! refused_leaf {
    ($Trait:ident for $Receiver:ty where L: $Is:path, lacks $Lacks:ident) => {
        pub trait $Trait<R, T, E, L> {
            fn leaf(self) -> Shape<R, T, E, L>
            where
                L: $Lacks;
        }

        impl<R, T, E, L: $Is> $Trait<R, T, E, L> for $Receiver {
            fn leaf(self) -> Shape<R, T, E, L>
            where
                L: $Lacks,
            {
                unreachable!("a call of this does not compile")
            }
        }
    };
}

refused_leaf!(IteratorLeaf for &Optional<R, T, E, L> where L: Iterator, lacks Collected);
refused_leaf!(StreamLeaf for &Optional<R, T, E, L> where L: Stream, lacks Collected);
refused_leaf!(OtherLeaf for &mut Optional<R, T, E, L> where L: Sized, lacks Data);

pub struct Shape<R, T, E, L> {
    optional: Optional<R, T, E, L>,
    schema: Option<Derive>,
    output: fn(Option<L>) -> Result<Output>,
}

impl<R, T, E, L> Shape<R, T, E, L> {
    pub fn declare(self, signature: &mut Signature) {
        signature.output = self.schema;
        signature.hidden_error_type = self.optional.fallible.2();
    }

    pub fn convert(self, returned: R) -> Result<Output> {
        let Fallible(split, report, _) = self.optional.fallible;
        let leaf = (self.optional.unwrap)(split(returned).map_err(report)?);
        let missing = leaf.is_none();
        Ok(Output { missing, ..(self.output)(leaf)? })
    }
}
