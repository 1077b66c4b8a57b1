//! Why an item cannot be put in a catalog.

use mcpfn_schema::error::SchemaError;

mcpfn_wire::error_enum! {
    pub enum ItemFault {
        Schema { error: SchemaError } => "{error}",
        RepeatedVariable { name: String } => "`{name}` is in the template twice",
        NoArgument { name: String } => "no argument is named `{name}`",
        RequiredInQuery { name: String } => "`{name}` is in the query, so it may be absent: make it an `Option` or give it a default",
        NoVariable { name: String } => "the argument `{name}` is not a variable of the URI",
        Clash { item: String, first: String } => "{item}: it clashes with {first}",
        NameUnderPrefix { item: String, prefix: String, why: &'static str } => "{item}: under the prefix `{prefix}`: {why}",
    }
}

impl From<SchemaError> for ItemFault {
    fn from(error: SchemaError) -> ItemFault {
        ItemFault::Schema { error }
    }
}
