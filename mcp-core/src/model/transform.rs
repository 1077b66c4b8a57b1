//! What is changed about a tool that somebody else wrote.

use mcpfn_wire::syntax::name_fault;
use serde_json::{Map, Value};

use crate::base::caller::Caller;
use crate::base::rule::Rule;

/// Changes to a tool that you did not write: an upstream's, an imported one or a mounted one.
/// `Builder::transform` passes one to your function.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Write a note.
/// #[tool]
/// fn write(folder: &str, name: &str) -> String {
///     format!("Wrote {folder}/{name}.")
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let server = server!(write).transform("write", |tool| tool.rename("share").fix("folder", "team"));
/// let client = Client::connect(&server.build()?).await;
/// assert_eq!(client.call("share", json!({"name": "a"})).await?.text(), "Wrote team/a.");
/// assert!(client.call("share", json!({"name": "a", "folder": "hr"})).await?.is_error());
/// # Ok(()) }) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Transform {
    pub(crate) name: Option<String>,
    /// Its `title` and `description`.
    pub(crate) texts: Map<String, Value>,
    pub(crate) hints: Map<String, Value>,
    /// These three are by the argument's name.
    pub(crate) descriptions: Map<String, Value>,
    pub(crate) defaults: Map<String, Value>,
    pub(crate) fixed: Map<String, Value>,
    pub(crate) confirms: bool,
    /// Each list must have a rule that is about the caller.
    pub(crate) allowed: Vec<Vec<Rule>>,
    pub(crate) faults: Vec<String>,
}

macro_rules! hints {
    ($($method:ident => $key:literal;)*) => {$(
        #[doc = concat!("Sets its `", $key, "`, as [`Item::", stringify!($method), "`](crate::Item::", stringify!($method), ") does.")]
        pub fn $method(mut self, value: bool) -> Self {
            self.hints.insert($key.to_owned(), value.into());
            self
        }
    )*};
}

impl Transform {
    /// Serves it under this name, and no longer under its own.
    pub fn rename(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.faults
            .extend(name_fault(&name).map(|why| format!("its new name is not valid: {why}")));
        Transform { name: Some(name), ..self }
    }

    /// Replaces its name for people to read.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.texts.insert("title".to_owned(), title.into().into());
        self
    }

    /// Replaces its description.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.texts.insert("description".to_owned(), description.into().into());
        self
    }

    /// Replaces the description of one of its arguments.
    pub fn describe(mut self, argument: impl Into<String>, description: impl Into<String>) -> Self {
        self.descriptions.insert(argument.into(), description.into().into());
        self
    }

    hints! {
        read_only => "readOnlyHint";
        destructive => "destructiveHint";
        idempotent => "idempotentHint";
        open_world => "openWorldHint";
    }

    /// Gives an argument this value when the caller leaves it out.
    pub fn default_value(mut self, argument: impl Into<String>, value: impl Into<Value>) -> Self {
        self.defaults.insert(argument.into(), value.into());
        self
    }

    /// Always gives an argument this value. Callers are not shown it, and a call that gives it is refused.
    pub fn fix(mut self, argument: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fixed.insert(argument.into(), value.into());
        self
    }

    /// Asks the user before each call, and shows them its arguments. A client that cannot ask is refused.
    pub fn confirm(self) -> Self {
        Transform { confirms: true, ..self }
    }

    /// Shows it only to those whom one of these rules is about, such as `group:admin`. They are those of
    /// `Auth::allow`. A second call narrows the first.
    pub fn allow(mut self, rules: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match Rule::parse_all(rules) {
            Ok(rules) => self.allowed.push(rules),
            Err(why) => self.faults.push(why.to_string()),
        }
        self
    }

    pub(crate) fn allows(&self, caller: Option<&Caller>) -> bool {
        self.allowed.iter().all(|rules| Rule::any_allows(rules, caller))
    }

    pub(crate) fn changes_arguments(&self) -> bool {
        !self.fixed.is_empty() || !self.defaults.is_empty()
    }
}

/// What the gateway and the builder need of a transform.
#[allow(missing_docs)]
pub trait TransformDetails {
    fn new_name(&self) -> Option<&str>;
    fn has_rules(&self) -> bool;
    /// What is wrong with it, whatever its tool.
    fn own_faults(&self) -> &[String];
    /// Why it cannot apply to a tool whose arguments have this schema.
    fn faults_for(&self, schema: &Value) -> Vec<String>;
    /// One that makes its changes, and then those of `later`.
    fn then(&self, later: &Transform) -> Transform;
}

impl TransformDetails for Transform {
    fn new_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    fn has_rules(&self) -> bool {
        !self.allowed.is_empty()
    }

    fn own_faults(&self) -> &[String] {
        &self.faults
    }

    fn faults_for(&self, schema: &Value) -> Vec<String> {
        [self.faults.clone(), super::reshape::faults(self, schema)].concat()
    }

    fn then(&self, later: &Transform) -> Transform {
        let (mut both, later) = (self.clone(), later.clone());
        both.name = later.name.or(both.name);
        both.texts.extend(later.texts);
        both.hints.extend(later.hints);
        both.descriptions.extend(later.descriptions);
        both.defaults.extend(later.defaults);
        both.fixed.extend(later.fixed);
        both.defaults.retain(|name, _| !both.fixed.contains_key(name));
        both.confirms |= later.confirms;
        both.allowed.extend(later.allowed);
        both.faults.extend(later.faults);
        both
    }
}
