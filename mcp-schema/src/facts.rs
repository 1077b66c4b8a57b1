//! What the compiler can know of a type's schema, for the checks that the macros emit.
//!
//! `Probe::<T>::FACTS` is the inherent constant if `T` is [`Known`], and otherwise the one from
//! [`Unknown`], which fails no check. So an alias counts as its type, and a foreign type is left to
//! start-up. Each check here fails only what start-up would refuse.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::bytes::Base64;
use crate::compile::{ANY, ARRAY, BOOLEAN, INTEGER, NULL, NUMBER, OBJECT, STRING, Types};
use crate::error::{HAS_NO_LENGTH, NOT_A_LIST, NOT_A_NUMBER, NOT_TEXT};
use crate::path::RelativePath;

/// Why the build should fail, if it should.
type Fault = Option<&'static str>;

const fn fault_if(is_faulty: bool, why: &'static str) -> Fault {
    if is_faulty { Some(why) } else { None }
}

#[derive(Clone, Copy)]
pub struct Facts {
    types: Types,
    /// Its `Default` is zero or empty, and its `From<&str>` keeps the text as it is.
    is_ordinary: bool,
    is_struct: bool,
}

impl Facts {
    pub const UNKNOWN: Facts = Facts::of(ANY);
    pub const TEXT: Facts = Facts::of(STRING);
    pub const LIST: Facts = Facts::of(ARRAY);
    pub const STRUCT: Facts = Facts { is_struct: true, ..Facts::of(OBJECT) };

    const fn of(types: Types) -> Facts {
        Facts { types, is_ordinary: false, is_struct: false }
    }

    const fn ordinary(types: Types) -> Facts {
        Facts { is_ordinary: true, ..Facts::of(types) }
    }

    /// Those of a newtype around this type, which may have any `Default`.
    pub const fn wrapped(self) -> Facts {
        Facts::of(self.types)
    }

    const fn lacks(self, types: Types) -> bool {
        self.types & types == 0
    }

    pub const fn needs_number(self) -> Fault {
        fault_if(self.lacks(NUMBER), NOT_A_NUMBER)
    }

    pub const fn needs_length(self) -> Fault {
        fault_if(self.lacks(STRING | ARRAY | OBJECT), HAS_NO_LENGTH)
    }

    pub const fn needs_text(self) -> Fault {
        fault_if(self.lacks(STRING), NOT_TEXT)
    }

    pub const fn needs_list(self) -> Fault {
        fault_if(self.lacks(ARRAY), NOT_A_LIST)
    }

    pub const fn fits_header(self) -> Fault {
        let fits = self.types == ANY || matches!(self.types & !NULL, STRING | INTEGER | BOOLEAN);
        fault_if(!fits, "this cannot go in a header: it must be a string, an integer or a boolean")
    }

    pub const fn can_flatten(self) -> Fault {
        let is_optional_struct = self.is_struct && !self.lacks(NULL);
        let why = "only a struct, an enum with data or a map can be flattened";
        fault_if(self.lacks(OBJECT) || is_optional_struct, why)
    }

    pub const fn can_be_absent(self) -> Fault {
        let why =
            "this is in the query, so it may be absent: make it an `Option` or give it a default";
        fault_if(self.lacks(NULL), why)
    }

    /// For a default that breaks its bounds, unless the type makes something else of it.
    pub const fn if_ordinary(self, why: &'static str) -> Fault {
        fault_if(self.is_ordinary, why)
    }
}

/// A type whose kind of JSON is certain.
pub trait Known {
    const FACTS: Facts;
}

/// The checks on a type's fields. They are constants, which fail only when they are used: a field's
/// bounds are a fault in an argument, but not in a type that is only returned.
///
/// A constant cannot refer to itself, so a recursive type needs one for each level. `Use` means
/// nothing, but the compiler would evaluate a constant that is not generic even if it were unused.
pub trait CheckedFields<Use> {
    /// Its own fields.
    const LEVEL_1: ();
    /// Those, and the fields of their types.
    const LEVEL_2: ();
    const LEVEL_3: ();
}

pub struct Probe<T: ?Sized, Use = ()>(PhantomData<Use>, PhantomData<T>);

impl<T: Known + ?Sized> Probe<T> {
    pub const FACTS: Facts = T::FACTS;
}

impl<T: CheckedFields<Use> + ?Sized, Use> Probe<T, Use> {
    pub const LEVEL_1: () = T::LEVEL_1;
    pub const LEVEL_2: () = T::LEVEL_2;
    pub const LEVEL_3: () = T::LEVEL_3;
}

pub trait Unknown {
    const FACTS: Facts = Facts::UNKNOWN;
    const LEVEL_1: () = ();
    const LEVEL_2: () = ();
    const LEVEL_3: () = ();
}

impl<T: ?Sized, Use> Unknown for Probe<T, Use> {}

macro_rules! known {
    ($facts:expr => $($ty:ty),*) => { $(impl Known for $ty { const FACTS: Facts = $facts; })* };
}

macro_rules! known_integers {
    ($($integer:ty)*) => {
        known!(Facts::ordinary(INTEGER) => $($integer),*);
        known!(Facts::of(INTEGER) => $(NonZero<$integer>),*);
    };
}

known_integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
known!(Facts::ordinary(NUMBER) => f32, f64);
known!(Facts::of(BOOLEAN) => bool);
known!(Facts::ordinary(STRING) => str, String, Path, PathBuf);
known!(Facts::TEXT => char, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, RelativePath, Base64);

/// Each comes with its generics, of which `T` is the type that it holds.
macro_rules! containers {
    ($facts:expr => $([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Known for $ty {
            const FACTS: Facts = $facts;
        }
        holds_fields!([$($generics)*] $ty);
    )*};
}

macro_rules! holds_fields {
    ([$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*, Use> CheckedFields<Use> for $ty where T: CheckedFields<Use> {
            const LEVEL_1: () = T::LEVEL_1;
            const LEVEL_2: () = T::LEVEL_2;
            const LEVEL_3: () = T::LEVEL_3;
        }
    };
}

containers!(Facts::ordinary(ARRAY) =>
    [T] Vec<T>, [T] VecDeque<T>, [T] LinkedList<T>, [T] BinaryHeap<T>, [T] [T],
    [T] BTreeSet<T>, [T, S] HashSet<T, S>
);
containers!(Facts::ordinary(OBJECT) => [K, T] BTreeMap<K, T>, [K, T, S] HashMap<K, T, S>);

impl<T, const N: usize> Known for [T; N] {
    const FACTS: Facts = Facts::LIST;
}

impl<A, B> Known for (A, B) {
    const FACTS: Facts = Facts::LIST;
}

impl<A, B, C> Known for (A, B, C) {
    const FACTS: Facts = Facts::LIST;
}

impl<T: Known> Known for Option<T> {
    const FACTS: Facts = Facts { types: T::FACTS.types | NULL, is_ordinary: false, ..T::FACTS };
}

impl<T: Known + ?Sized> Known for Box<T> {
    const FACTS: Facts = T::FACTS;
}

impl<T: Known + ?Sized> Known for Arc<T> {
    const FACTS: Facts = T::FACTS;
}

impl<T: Known + ToOwned + ?Sized> Known for Cow<'_, T> {
    const FACTS: Facts = T::FACTS;
}

holds_fields!([T] Option<T>);
holds_fields!([T: ?Sized] Box<T>);
holds_fields!([T: ?Sized] Arc<T>);
