//! Shows a default in a schema, without asking that its type be `Serialize`.

use serde::Serialize;
use serde_json::Value;

/// A default value, for its schema to show if the type can be serialized.
pub struct Shown<T>(pub T);

impl<T: Serialize> Shown<T> {
    pub fn shown(self) -> Option<Value> {
        // Through text, or an `f32` would gain digits.
        serde_json::to_string(&self.0).ok()?.parse().ok()
    }
}

/// The fallback, which the compiler picks when the inherent method does not apply.
pub trait NotShown: Sized {
    fn shown(self) -> Option<Value> {
        None
    }
}

impl<T> NotShown for Shown<T> {}
