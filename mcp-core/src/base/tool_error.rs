//! What `#[derive(ToolError)]` emits, and how an error of such a type is known again.
//!
//! `?` erases an error's type, and stable Rust cannot ask a `dyn Error` for another trait. So each
//! derive registers a function that tries the downcast.

use std::any::TypeId;
use std::error::Error as StdError;
use std::ops::Deref;

pub type AnyError = dyn StdError + 'static;

/// What one value of a `ToolError` type says of itself.
pub enum Variant<'a> {
    Shown(Meaning),
    Hidden,
    /// It is shown unless it wraps another error, such as this one among its fields.
    Unmarked(Option<&'a AnyError>),
}

/// What a message for the model stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Failure,
    NotFound,
    InvalidArguments,
}

pub struct ToolErrorType {
    pub id: fn() -> TypeId,
    pub variant_of: fn(&AnyError) -> Option<Variant<'_>>,
}

#[linkme::distributed_slice]
pub static TOOL_ERRORS: [ToolErrorType];

pub fn variant_of(error: &AnyError) -> Option<Variant<'_>> {
    TOOL_ERRORS.iter().find_map(|known| (known.variant_of)(error))
}

pub fn is_tool_error(id: TypeId) -> bool {
    TOOL_ERRORS.iter().any(|known| (known.id)() == id)
}

/// What anyhow's error, a `Box<dyn Error>` and mcpfn's own error point to.
pub trait ErasedError {
    fn as_error(&self) -> &AnyError;
}

macro_rules! erased_errors {
    ($($Erased:ty),*) => {$(
        impl ErasedError for $Erased {
            fn as_error(&self) -> &AnyError {
                self
            }
        }
    )*};
}

erased_errors!(dyn StdError, dyn StdError + Send, dyn StdError + Send + Sync);

/// `Field(&field).error()` gives the error that a field holds, if its type is that of an error. The
/// compiler takes the first method that fits: the inherent one, then by value, by `&` and by `&mut`.
pub struct Field<'a, T>(pub &'a T);

impl<'a, T: StdError + 'static> Field<'a, T> {
    pub fn error(self) -> Option<&'a AnyError> {
        Some(self.0)
    }
}

pub trait BoxedField<'a> {
    fn error(self) -> Option<&'a AnyError>;
}

impl<'a, T: Deref<Target: ErasedError + 'a>> BoxedField<'a> for Field<'a, T> {
    fn error(self) -> Option<&'a AnyError> {
        Some(self.0.deref().as_error())
    }
}

/// An `Option` or a list of errors.
pub trait ListedField<'a> {
    fn error(self) -> Option<&'a AnyError>;
}

impl<'a, T, E: StdError + 'static> ListedField<'a> for &Field<'a, T>
where
    &'a T: IntoIterator<Item = &'a E>,
{
    fn error(self) -> Option<&'a AnyError> {
        self.0.into_iter().next().map(|error| error as &AnyError)
    }
}

pub trait PlainField<'a> {
    fn error(self) -> Option<&'a AnyError>;
}

impl<'a, T> PlainField<'a> for &mut Field<'a, T> {
    fn error(self) -> Option<&'a AnyError> {
        None
    }
}
