//! Describes an API whose operations are served as tools.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_core::{Error, Item, Result};
use mcpfn_web::http::is_web;
use reqwest::Url;

use crate::credentials::Credentials;
use crate::document::{Document, without_secrets};
use crate::fault::Fault;
use crate::http::Http;
use crate::operation::{self, Operation};
use crate::secret::Secret;
use crate::tool::{Connection, Maker};
use crate::{servers, syntax};

type Filter = Box<dyn Fn(&Operation) -> bool + Send + Sync>;
type Rename = Box<dyn Fn(&Operation) -> String + Send + Sync>;
type Customize = Box<dyn Fn(&Operation, Item) -> Item + Send + Sync>;

/// A REST API, described by Swagger 2.0 or OpenAPI 3. Give it to `Builder::openapi`, which serves
/// each operation as a tool.
///
/// ```no_run
/// use mcpfn::openapi::OpenApi;
/// use mcpfn::prelude::*;
///
/// fn main() -> Result<ExitCode> {
///     let api = OpenApi::from_file("pets.yaml")?
///         .base_url("https://pets.example.com/v1")
///         .header("X-Api-Key", std::env::var("PETS_KEY")?)
///         .filter(|operation| operation.method() == "GET");
///     Ok(server!().openapi(api).run())
/// }
/// ```
#[must_use]
pub struct OpenApi {
    document: Document,
    base_url: Option<String>,
    server_variables: BTreeMap<String, String>,
    credentials: Credentials,
    filters: Vec<Filter>,
    rename: Option<Rename>,
    customizers: Vec<Customize>,
    has_output_schemas: bool,
    has_portable_names: bool,
    timeout: Duration,
    max_reply_size: usize,
}

impl OpenApi {
    /// Reads a document in JSON or YAML. It cannot refer to other files by their paths.
    ///
    /// ```
    /// use mcpfn::Builder;
    /// use mcpfn::openapi::OpenApi;
    ///
    /// let document = "
    /// openapi: 3.1.0
    /// paths:
    ///   /pets:
    ///     get: {operationId: listPets}
    /// ";
    /// let api = OpenApi::parse(document)?.base_url("https://pets.example.com/v1");
    /// let server = Builder::new("pets", "1.0").openapi(api).build()?;
    /// assert_eq!(server.items()[0].name(), "listPets");
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn parse(text: impl AsRef<str>) -> Result<OpenApi> {
        let document = syntax::parse(text.as_ref()).and_then(|root| Document::new(root, None));
        OpenApi::of(document, "the OpenAPI document")
    }

    /// Reads a document, and the local files that it refers to.
    pub fn from_file(path: impl AsRef<Path>) -> Result<OpenApi> {
        OpenApi::of(Document::from_file(path.as_ref()), &path.as_ref().display().to_string())
    }

    /// Downloads a document. If it names its server by a relative URL, that is resolved against
    /// `url`.
    ///
    /// ```no_run
    /// # async fn example() -> mcpfn::Result<()> {
    /// let api = mcpfn::openapi::OpenApi::fetch("https://pets.example.com/openapi.json").await?;
    /// # Ok(()) }
    /// ```
    pub async fn fetch(url: &str) -> Result<OpenApi> {
        let url = web_url(url, "the document's URL").map_err(Error::msg)?;
        let name = without_secrets(url.as_str());
        OpenApi::of(Document::fetch(url).await, &name)
    }

    fn of(document: Result<Document, Fault>, name: &str) -> Result<OpenApi> {
        Ok(OpenApi {
            document: document.map_err(|why| Error::msg(format!("cannot read {name}: {why}")))?,
            base_url: None,
            server_variables: BTreeMap::new(),
            credentials: Credentials::default(),
            filters: Vec::new(),
            rename: None,
            customizers: Vec::new(),
            has_output_schemas: false,
            has_portable_names: true,
            timeout: Duration::from_secs(60),
            max_reply_size: 16 << 20,
        })
    }

    /// Downloads the remote files that the document refers to, from any host that it names. Without
    /// this, the operations that need them are left out.
    ///
    /// ```no_run
    /// # async fn example() -> mcpfn::Result<()> {
    /// let api = mcpfn::openapi::OpenApi::from_file("pets.yaml")?.fetch_references().await;
    /// # Ok(()) }
    /// ```
    pub async fn fetch_references(mut self) -> Self {
        self.document.fetch_references().await;
        self
    }

    /// Sets the URL that each path is added to. It replaces the document's servers and base path.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        OpenApi { base_url: Some(url.into()), ..self }
    }

    /// Sets a variable in the URL of the document's server, in place of its default.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// // The document's server is `https://{region}.example.com`.
    /// let api = api.server_variable("region", "eu");
    /// # Ok(()) }
    /// ```
    pub fn server_variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.server_variables.insert(name.into(), value.into());
        self
    }

    /// Sends a header with every request. A parameter of that name is hidden from the model.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.header("Authorization", format!("Bearer {}", std::env::var("SHOP_TOKEN")?));
    /// # Ok(()) }
    /// ```
    pub fn header(mut self, name: impl Into<String>, value: impl Into<Secret>) -> Self {
        self.credentials.headers.push((name.into().trim().to_owned(), value.into()));
        self
    }

    /// Sets the secret for the security scheme with this name: a key, a token, or `user:password`.
    /// `name` may also be that of a parameter or a field, which is then hidden from the model.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.credential("apiKey", std::env::var("SHOP_KEY")?);
    /// # Ok(()) }
    /// ```
    pub fn credential(mut self, name: impl Into<String>, secret: impl Into<Secret>) -> Self {
        self.credentials.named.push((name.into(), secret.into()));
        self
    }

    /// Sends the caller's own token at the provider of the server's login, as `Authorization: Bearer`, with
    /// every request. It needs a [`base_url`](OpenApi::base_url), so that the document cannot say where
    /// that token goes.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.base_url("https://api.github.com").send_provider_token();
    /// # Ok(()) }
    /// ```
    pub fn send_provider_token(mut self) -> Self {
        self.credentials.sends_provider_token = true;
        self
    }

    /// Takes credentials and headers from the environment. With the prefix `SHOP`, these are
    /// variables such as `SHOP_CREDENTIAL_API_KEY` and `SHOP_HEADER_AUTHORIZATION`.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.env_prefix("SHOP");
    /// # Ok(()) }
    /// ```
    pub fn env_prefix(mut self, prefix: &str) -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        self.credentials.add_variables(prefix, variables);
        self
    }

    /// Serves only the operations that `keep`, and every other filter, accepts.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.filter(|operation| operation.path().starts_with("/orders"));
    /// # Ok(()) }
    /// ```
    pub fn filter(mut self, keep: impl Fn(&Operation) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(keep));
        self
    }

    /// Names each tool, in place of [`Operation::name`].
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.rename(|operation| format!("shop_{}", operation.name()));
    /// # Ok(()) }
    /// ```
    pub fn rename(self, name: impl Fn(&Operation) -> String + Send + Sync + 'static) -> Self {
        OpenApi { rename: Some(Box::new(name)), ..self }
    }

    /// Passes each tool through `change`, which can give it another description, scopes or other
    /// hints.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.customize(|operation, tool| match operation.method() {
    ///     "DELETE" => tool.scopes(["admin"]),
    ///     _ => tool,
    /// });
    /// # Ok(()) }
    /// ```
    pub fn customize(
        mut self,
        change: impl Fn(&Operation, Item) -> Item + Send + Sync + 'static,
    ) -> Self {
        self.customizers.push(Box::new(change));
        self
    }

    /// Publishes the schemas of the API's replies, as the tools' output schemas. A reply that does
    /// not fit its schema is given as text.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.output_schemas();
    /// # Ok(()) }
    /// ```
    pub fn output_schemas(self) -> Self {
        OpenApi { has_output_schemas: true, ..self }
    }

    /// Renames the arguments that some model APIs refuse, such as `page[size]` to `page_size`. This is
    /// the default, and undoes [`original_names`](OpenApi::original_names).
    pub fn portable_names(self) -> Self {
        OpenApi { has_portable_names: true, ..self }
    }

    /// Leaves each argument's name as the document has it, even if some model APIs refuse it.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.original_names();
    /// # Ok(()) }
    /// ```
    pub fn original_names(self) -> Self {
        OpenApi { has_portable_names: false, ..self }
    }

    /// All of the document's operations, whatever the filters.
    pub fn operations(&self) -> Vec<Operation> {
        operation::find(&self.document, drop).into_iter().map(|found| found.operation).collect()
    }

    /// Sets how long a call may take. Default: 60 seconds.
    ///
    /// ```
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let api = api.timeout(std::time::Duration::from_secs(10)).max_reply_size(1 << 20);
    /// # Ok(()) }
    /// ```
    pub fn timeout(self, timeout: Duration) -> Self {
        OpenApi { timeout, ..self }
    }

    /// Sets the most bytes that are read of a reply. Default: 16 MiB.
    pub fn max_reply_size(self, bytes: usize) -> Self {
        OpenApi { max_reply_size: bytes, ..self }
    }
}

fn web_url(text: &str, what: &'static str) -> Result<Url, Fault> {
    let url = Url::parse(text.trim()).ok().filter(is_web);
    url.ok_or(Fault::NotWebUrl { what })
}

/// Logs each operation that is left out, and fails if that leaves none.
pub fn into_tools(api: OpenApi) -> Result<Vec<Item>, Fault> {
    api.credentials.check_headers()?;
    if api.credentials.sends_provider_token && api.base_url.is_none() {
        return Err(Fault::TokenWithoutBaseUrl);
    }
    let maker = Maker {
        document: &api.document,
        base_url: api.base_url.as_deref().map(|url| web_url(url, "the base URL")).transpose()?,
        server_variables: &api.server_variables,
        credentials: &api.credentials,
        has_output_schemas: api.has_output_schemas,
        has_portable_names: api.has_portable_names,
        connection: Arc::new(Connection {
            http: Http::default(),
            max_reply_size: api.max_reply_size,
        }),
    };
    let mut left_out = Vec::new();
    let mut tools = Vec::new();
    let all = operation::find(&api.document, |fault| left_out.push(fault));
    for found in all.iter().filter(|found| api.filters.iter().all(|keep| keep(&found.operation))) {
        let operation = &found.operation;
        let name =
            api.rename.as_ref().map_or_else(|| operation.name().to_owned(), |name| name(operation));
        match maker.tool(name, found) {
            Ok(tool) => {
                let changes = api.customizers.iter();
                tools.push(
                    changes.fold(tool.timeout(api.timeout), |tool, change| change(operation, tool)),
                );
            }
            Err(why) => {
                left_out.push(format!("{} {}: {why}", operation.method(), operation.path()))
            }
        }
    }
    if tools.is_empty() {
        return Err(match left_out.first() {
            Some(first) => Fault::NoneServed { first: first.clone() },
            None if all.is_empty() => Fault::NoOperations,
            None => Fault::AllFiltered { count: all.len() },
        });
    }
    for fault in left_out {
        tracing::warn!("left out {}", fault.replace(char::is_control, " "));
    }
    servers::check_variables(&api.document, &all, &api.server_variables)?;
    api.credentials.check_all_used(&api.document)?;
    Ok(tools)
}
