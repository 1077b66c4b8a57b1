//! Why a document, one of its operations or a request is of no use.

use mcpfn_schema::error::SchemaError;
use mcpfn_web::http::WebError;
use reqwest::StatusCode;

mcpfn_wire::error_enum! {
    /// What is wrong with a document, or with the settings that go with it.
    pub enum Fault {
        Unreadable { cause: String } => "{cause}",
        Download { error: SendError } => "{error}",
        Refused { status: StatusCode } => "the server answered {status}",
        NoSuchFile => "there is no such file",
        TooLarge { mebibytes: usize } => "it is over the limit of {mebibytes} MiB",
        Syntax { language: &'static str, error: String } => "it is not valid {language}: {error}",
        Markup => "it is HTML or XML, not JSON or YAML",
        Version { version: String } => "its version is {version}, and not 2 or 3",
        NoVersion => "it has neither `openapi` nor `swagger` at its top",
        Reference { reference: String, why: String } => "the reference `{reference}` {why}",
        EndlessReference { reference: String } => "the reference {reference} leads only to references",
        Schema { error: SchemaError } => "{error}",
        DefinitionTooLarge { kilobytes: usize } => "its definition cannot be cut to {kilobytes} kB",
        NamelessParameter => "a parameter has no name",
        ParameterPlace { name: String, place: String } => "the parameter `{name}` is `in` {place}",
        HeaderParameter { name: String } => "`{name}` is not a valid name for a header",
        UnclosedPath => "its path has a `{{` that is not closed",
        MediaType { media_type: String } => "a body of `{media_type}` is not supported",
        NoServer { remedy: &'static str } => "the document does not say where the API is; {remedy}",
        UnknownVariable { name: String } => "the document's first server has no variable `{name}`",
        UnsetVariable { name: String, remedy: &'static str } => "the server variable `{name}` has no value; set `server_variable` (`--server-variable`), or {remedy}",
        NotWebUrl { what: &'static str } => "{what} must be a whole URL that starts with `http://` or `https://`",
        HeaderName => "a header's name may hold only letters, digits and hyphens",
        HeaderValue { name: String } => "the header `{name}` has a line break or a control character",
        UnusedCredential { name: String, schemes: String } => "the credential `{name}` names neither a parameter nor one of the security schemes, which are {schemes}",
        TokenWithoutBaseUrl => "users' tokens would go wherever the document says; set `base_url` (`--base-url`)",
        NoOperations => "the document has no operations",
        AllFiltered { count: usize } => "the filters leave none of the {count} operations",
        NoneServed { first: String } => "no operation can be served; the first is {first}",
    }
}

mcpfn_wire::error_enum! {
    /// Why a request got no reply.
    pub enum SendError {
        Web { error: WebError } => "{error}",
        TooManyRedirects { most: usize } => "there were more than {most} redirects",
        Moved { origin: String } => "the API has moved to {origin}; change the base URL",
        Unclear { place: String } => "the API answered 302 Found, which leads to {place} and does not say whether the request was carried out. Check that before you send it again",
        BodyRedirected { origin: String } => "it was redirected, with its body, to another origin, {origin}",
        MediaType { media_type: String } => "`{media_type}` is not a media type",
    }
}

impl Fault {
    pub fn unreadable(cause: impl ToString) -> Fault {
        Fault::Unreadable { cause: cause.to_string() }
    }
}

impl From<SchemaError> for Fault {
    fn from(error: SchemaError) -> Fault {
        Fault::Schema { error }
    }
}

impl From<SendError> for Fault {
    fn from(error: SendError) -> Fault {
        Fault::Download { error }
    }
}

impl From<WebError> for SendError {
    fn from(error: WebError) -> SendError {
        SendError::Web { error }
    }
}
