//! Hints on whom a piece of content or a resource is for.

use std::time::{Duration, SystemTime};

use serde_json::{Map, Value};

/// Hints that help a client decide what to show to whom.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Annotations(Map<String, Value>);

impl Annotations {
    /// No hints yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that it is meant for the user.
    pub fn for_user(self) -> Self {
        self.for_role("user")
    }

    /// Says that it is meant for the model.
    pub fn for_assistant(self) -> Self {
        self.for_role("assistant")
    }

    /// How much it matters, from 0 (optional) to 1 (needed). Other values are brought into that
    /// range.
    pub fn priority(mut self, priority: f64) -> Self {
        let priority = if priority.is_nan() { 0.0 } else { priority.clamp(0.0, 1.0) };
        self.0.insert("priority".to_owned(), priority.into());
        self
    }

    /// When it last changed.
    pub fn last_modified(mut self, time: SystemTime) -> Self {
        // The format has no room for other years, and a file's time can be anything.
        const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let time = SystemTime::UNIX_EPOCH + since_1970.min(END_OF_9999);
        let text = humantime::format_rfc3339_seconds(time).to_string();
        self.0.insert("lastModified".to_owned(), text.into());
        self
    }

    fn for_role(mut self, role: &str) -> Self {
        let audience = self.0.entry("audience").or_insert_with(|| Value::Array(Vec::new()));
        if let Value::Array(roles) = audience
            && !roles.iter().any(|held| held == role)
        {
            roles.push(role.into());
        }
        self
    }
}

/// The specification's `Annotations`.
pub fn to_json(annotations: Annotations) -> Value {
    annotations.0.into()
}
