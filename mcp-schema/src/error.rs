//! Why a schema cannot be used.

mcpfn_wire::error_enum! {
    pub enum SchemaError {
        NotASchema { found: String } => "`{found}` is not a schema",
        NotAnObject { role: &'static str } => "an {role} schema must have `\"type\": \"object\"`",
        ForeignReference { reference: String } => "`$ref` {reference} is not a JSON pointer into the same schema",
        Circular => "the schema refers to itself without going into a value",
        TooDeep { most: usize } => "more than {most} references and unions follow one another",
        TooManyParts { most: usize } => "more than {most} schemas describe one value",
        Unenforceable { keyword: String } => "`{keyword}` cannot be enforced; express it another way",
        Pattern { pattern: String, error: regex_lite::Error } => "the pattern `{pattern}` cannot be used: {error}",
        OtherDraft { named: String } => "`$schema` is {named}, but only JSON Schema 2020-12 can be enforced; see that the schema means the same in it, and leave `$schema` out",
        BooleanBound { keyword: &'static str } => "in JSON Schema 2020-12, `{keyword}` is the bound itself",
        RecursiveRef => "`$recursiveRef` is of an older draft; use `$ref`",
        TooLargeToRewrite => "it would grow too large in the portable style",
        InnerId => "an inner `$id` changes what its `$ref`s mean; leave it out",
        MisplacedBound { advice: &'static str } => "{advice}",
        RefusedDefault { name: String, default: String } => "the default of `{name}`, {default}, breaks its own bounds",
        RefusedExample { name: String, example: String } => "the example of `{name}`, {example}, would be refused",
        RepeatedArgument { name: String } => "two arguments are named `{name}`; rename one",
        NotFlattenable => "arguments that are flattened, or that a closure takes, must be a struct, an enum with data or a map",
        NotForForm { name: String } => "a form cannot ask for `{name}`: use text, a number, a boolean, an enum or a list of an enum",
        StrayHeader { header: String } => "the header `{header}` is on a value that `properties` alone do not lead to; put it on an argument",
        HeaderName { header: String } => "`{header}` cannot be part of a header's name; set another with `header = \"..\"`",
        HeaderType { path: String } => "`{path}` cannot go in a header: it must be a string, an integer or a boolean",
        RepeatedHeader { header: String } => "two arguments use the header `{header}`",
    }
}

pub const NOT_A_NUMBER: &str =
    "`min` and `max` bound numbers; for text and lists use `min_len` and `max_len`";
pub const HAS_NO_LENGTH: &str =
    "`min_len` and `max_len` bound text, lists and maps; for numbers use `min` and `max`";
pub const NOT_TEXT: &str = "`pattern` applies only to text";
pub const NOT_A_LIST: &str =
    "`each` bounds the items of a list; for this type, write the bounds without it";
