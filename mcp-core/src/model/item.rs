//! A tool, resource or prompt as it is defined, by a macro or by hand.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_schema::style::SchemaStyle;
use mcpfn_wire::annotations::{self, Annotations};
use mcpfn_wire::icon::{self, Icon};
use mcpfn_wire::kind::Kind;
use serde_json::Value;

use super::output::Output;
use super::signature::{Function, Signature};
use super::skill::SkillFile;
use super::source::UpstreamItem;
use super::transform::Transform;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TaskMode {
    Never,
    Optional,
    Required,
}

/// Sets apart the tools that the server itself adds.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "search"), allow(dead_code))]
pub(crate) enum Role {
    Ordinary,
    /// `read_more`.
    Reader,
    /// `search_tools`.
    Searcher,
    /// `call_tool`, and its read-only form.
    Forwarder {
        is_read_only: bool,
    },
}

/// A tool, resource or prompt made from a closure, for items that are only known at run time.
///
/// The closure takes a [`Ctx`](crate::Ctx) and its arguments as one value: a struct whose fields
/// are the arguments, `()` for none, or a `Value` for any. The methods match the options of
/// `#[tool]`, `#[resource]` and `#[prompt]`. Pass the item to `Builder::item`, or to
/// [`Server::add`](crate::Server::add).
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
/// use mcpfn::{Builder, Item};
///
/// #[data]
/// struct Query {
///     limit: u32,
/// }
///
/// fn select_from(table: &'static str) -> Item {
///     let select = move |_ctx, query: Query| async move {
///         Ok(format!("SELECT * FROM {table} LIMIT {}", query.limit))
///     };
///     Item::tool(format!("select_{table}"), select).description("Read rows.").read_only(true)
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let server = Builder::new("db", "1.0.0").items(["users", "orders"].map(select_from)).build()?;
/// let client = Client::connect(&server).await;
/// let reply = client.call("select_users", json!({"limit": 5})).await?;
/// assert_eq!(reply.text(), "SELECT * FROM users LIMIT 5");
/// # Ok(()) }) }
/// ```
#[must_use]
pub struct Item {
    pub(crate) kind: Kind,
    /// A tool's or a prompt's name, or a resource's URI.
    pub(crate) key: String,
    /// What is listed as it stands: `title`, `description`, `icons` and so on.
    pub(crate) fields: Vec<(&'static str, Value)>,
    /// A resource's name.
    pub(crate) name: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) ttl: Duration,
    pub(crate) public_cache: bool,
    pub(crate) task: TaskMode,
    pub(crate) resumes: bool,
    pub(crate) poll_interval: Duration,
    pub(crate) schema_style: Option<SchemaStyle>,
    pub(crate) input_schema: Option<Value>,
    /// As JSON text. It stands in for a derived schema, and is published as one would be.
    pub(crate) imported_schema: Option<Box<str>>,
    pub(crate) output_schema: Option<Value>,
    pub(crate) signature: Signature,
    pub(crate) handler: Function<Output>,
    /// Set if it belongs to another server.
    pub(crate) foreign: Option<Arc<dyn UpstreamItem>>,
    pub(crate) transform: Option<Arc<Transform>>,
    pub(crate) under_usual_name: Option<Box<Item>>,
    /// The options of the Apps extension, which go in `_meta.ui`.
    pub(crate) ui: Option<Box<Value>>,
    pub(crate) skill_file: Option<Box<SkillFile>>,
    pub(crate) role: Role,
    pub(crate) location: &'static Location<'static>,
    pub(crate) faults: Vec<String>,
}

macro_rules! hints {
    ($($(#[$doc:meta])* $method:ident => $key:literal;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, value: bool) -> Self {
            let item = self.only_for(Kind::Tool, stringify!($method));
            let mut hints = item.field("annotations").clone();
            hints[$key] = value.into();
            item.with("annotations", hints)
        }
    )*};
}

impl Item {
    /// Names it, and the line that defines it, for a message.
    pub(super) fn origin(&self, key: &str) -> String {
        if let Some(foreign) = &self.foreign {
            return format!(
                "{} `{}` of `{}`",
                self.kind,
                key.escape_debug(),
                foreign.origin().escape_debug()
            );
        }
        if self.role != Role::Ordinary {
            return format!("the built-in tool `{key}`");
        }
        format!("{} `{key}` at {}:{}", self.kind, self.location.file(), self.location.line())
    }

    pub(super) fn imported_schema(&self) -> Option<Value> {
        self.imported_schema.as_ref().filter(|_| self.input_schema.is_none())?.parse().ok()
    }

    /// The schema that its published ones are made from.
    pub(super) fn source_schema(&self) -> Value {
        // `Input::new` has reported any fault.
        let derived = || self.signature.parameters.derive().unwrap_or_default().schema;
        self.imported_schema().unwrap_or_else(derived)
    }

    pub(super) fn only_for(mut self, kind: Kind, option: &str) -> Self {
        if self.kind != kind {
            self.faults.push(format!("`{option}` applies only to a {kind}"));
        }
        self
    }

    pub(crate) fn field(&self, key: &str) -> &Value {
        self.fields.iter().find(|(held, _)| *held == key).map_or(&Value::Null, |(_, value)| value)
    }

    pub(super) fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.fields.retain(|(held, _)| *held != key);
        self.fields.reserve_exact(1);
        self.fields.push((key, value.into()));
        self
    }

    /// Sets a resource's name, which is otherwise its URI.
    pub fn name(self, name: impl Into<String>) -> Self {
        Item { name: Some(name.into()), ..self.only_for(Kind::Resource, "name") }
    }

    /// Sets a name for people to read.
    pub fn title(self, title: impl Into<String>) -> Self {
        self.with("title", title.into())
    }

    /// Sets the description, which tells the model what the item does.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.with("description", description.into())
    }

    /// Sets a resource's MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        self.only_for(Kind::Resource, "mime_type").with("mimeType", mime_type.into())
    }

    /// Sets an icon, as an `https:` or `data:` URI.
    pub fn icon(self, uri: impl Into<String>) -> Self {
        self.icons([Icon::new(uri)])
    }

    /// Sets several icons, for different sizes and themes.
    pub fn icons(self, icons: impl IntoIterator<Item = Icon>) -> Self {
        self.with("icons", icon::to_json(icons))
    }

    /// Adds hints on whom a resource is for, and how much it matters.
    pub fn annotations(self, annotations: Annotations) -> Self {
        self.only_for(Kind::Resource, "annotations")
            .with("annotations", annotations::to_json(annotations))
    }

    /// Sets the size of a resource in bytes, before any encoding. A template cannot have one.
    pub fn size(mut self, bytes: u64) -> Self {
        if self.kind == Kind::Resource && self.key.contains('{') {
            self.faults.push("a template has no one `size`; give each `Listed` its own".to_owned());
        }
        self.only_for(Kind::Resource, "size").with("size", bytes)
    }

    /// Sets the item's `_meta`, which must be an object.
    pub fn meta(mut self, meta: Value) -> Self {
        if !meta.is_object() {
            self.faults.push("`meta` must be a JSON object".to_owned());
        }
        self.with("_meta", meta)
    }

    hints! {
        /// Tells the host whether a tool changes nothing. Like the other hints, it is not enforced.
        ///
        /// ```
        /// # use mcpfn::Item;
        /// let status = Item::tool("status", async |_, ()| Ok("Up.")).read_only(true);
        /// let reset = Item::tool("reset", async |_, ()| Ok(())).destructive(true);
        /// ```
        read_only => "readOnlyHint";
        /// Tells the host whether a tool may destroy something.
        destructive => "destructiveHint";
        /// Tells the host whether calling a tool twice does no more than calling it once.
        idempotent => "idempotentHint";
        /// Tells the host whether a tool reaches things outside the server's own domain, as a web
        /// search does.
        open_world => "openWorldHint";
    }

    /// Adds scopes that a caller must hold, all of them, to use the item.
    ///
    /// ```
    /// # use mcpfn::Item;
    /// let reset = Item::tool("reset", async |_, ()| Ok(())).scopes(["notes:write", "admin"]);
    /// ```
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Adds tags, by which `Builder::filter`, `Builder::visible` and middleware can pick out groups
    /// of items. Clients are not told of them.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Sets how long a tool may run, in place of `Limits::call_timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Item { timeout: Some(timeout), ..self.only_for(Kind::Tool, "timeout") }
    }

    /// Sets how long a client may cache what it reads from a resource.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use mcpfn::Item;
    /// let terms = Item::resource("docs://terms", async |_, ()| Ok("Be kind."))
    ///     .ttl(Duration::from_secs(3600))
    ///     .public_cache(true);
    /// ```
    pub fn ttl(self, ttl: Duration) -> Self {
        Item { ttl, ..self.only_for(Kind::Resource, "ttl") }
    }

    /// Marks a resource as the same for every caller, so that a gateway may share its cached copy.
    /// It has no effect if the resource has scopes, or the server hides items from some callers.
    pub fn public_cache(self, value: bool) -> Self {
        Item { public_cache: value, ..self.only_for(Kind::Resource, "public_cache") }
    }

    /// Sets how often a client should poll a tool's task, or an event. Default: 500 ms, or for an event, 1 s.
    pub fn poll_interval(self, interval: Duration) -> Self {
        let kind = if self.kind == Kind::Event { Kind::Event } else { Kind::Tool };
        Item { poll_interval: interval, ..self.only_for(kind, "poll_interval") }
    }

    /// Runs a tool as a background task for clients that support tasks, and as an ordinary call for
    /// others.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use mcpfn::Item;
    /// let render = Item::tool("render", async |_, ()| Ok("Rendered."))
    ///     .task()
    ///     .poll_interval(Duration::from_secs(2))
    ///     .timeout(Duration::from_secs(3600));
    /// ```
    pub fn task(self) -> Self {
        Item { task: TaskMode::Optional, ..self.only_for(Kind::Tool, "task") }
    }

    /// Runs a tool as a task, and refuses clients that do not support tasks.
    pub fn task_required(self) -> Self {
        Item { task: TaskMode::Required, ..self.only_for(Kind::Tool, "task") }
    }

    /// Lets another replica resume a tool's task from its finished steps, if the replica that runs
    /// it stops. It needs Redis. A step that was in progress may run twice.
    ///
    /// ```
    /// # use mcpfn::{Ctx, Item};
    /// let sum = Item::tool("sum", async |ctx: Ctx, ()| {
    ///     let total = ctx.step("add", async { 2 + 2 }).await?;
    ///     Ok(format!("The total is {total}."))
    /// });
    /// let sum = sum.task().resume(true);
    /// ```
    pub fn resume(self, value: bool) -> Self {
        Item { resumes: value, ..self.only_for(Kind::Tool, "resume") }
    }

    /// Sets how a tool's input schema is written, in place of the server's style.
    pub fn schema_style(self, style: SchemaStyle) -> Self {
        Item { schema_style: Some(style), ..self.only_for(Kind::Tool, "schema_style") }
    }

    /// Replaces the derived input schema with your own JSON Schema. It is published untouched, and
    /// enforced.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Item;
    /// let schema = json!({
    ///     "type": "object",
    ///     "properties": {"port": {"type": "integer", "minimum": 1}},
    ///     "required": ["port"],
    /// });
    /// let check = async |_ctx: Ctx, input: Value| Ok(format!("{} is open.", input["port"]));
    /// let tool = Item::tool("check_port", check).input_schema(schema);
    /// ```
    pub fn input_schema(self, schema: Value) -> Self {
        Item { input_schema: Some(schema), ..self }
    }

    /// Gives a tool an output schema, in place of any derived one. It describes the structured
    /// content, in which data that is not an object is wrapped as `{"result": ..}`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Item;
    /// let count = Item::tool("count", async |_, ()| Output::from_data(&json!({"rows": 3})))
    ///     .output_schema(json!({"type": "object", "required": ["rows"]}));
    /// ```
    pub fn output_schema(self, schema: Value) -> Self {
        Item { output_schema: Some(schema), ..self.only_for(Kind::Tool, "output_schema") }
    }
}

/// An item of another server's. `key` is its name here, or its URI.
pub fn foreign_item(kind: Kind, key: String, foreign: Arc<dyn UpstreamItem>) -> Item {
    let definition =
        mcpfn_wire::json::decode::<Value>(foreign.definition()).ok().unwrap_or_default();
    let invoked = foreign.clone();
    let mut item =
        new_item(kind, key, Signature::default(), Arc::new(move |ctx| invoked.invoke(ctx)));
    item.signature.uses_ctx = true;
    item.input_schema = Some(mcpfn_wire::definition::input_schema(kind, &definition));
    item.name = definition["name"].as_str().filter(|_| kind == Kind::Resource).map(String::from);
    item.foreign = Some(foreign);
    let known = ["description", "annotations", "mimeType", "_meta"].into_iter();
    let known = known.filter(|key| !definition[key].is_null());
    known.fold(item, |item, key| item.with(key, definition[key].clone()))
}

/// An item that `handler` serves.
#[track_caller]
pub fn new_item(
    kind: Kind,
    key: impl Into<String>,
    signature: Signature,
    handler: Function<Output>,
) -> Item {
    Item {
        kind,
        key: key.into(),
        fields: Vec::new(),
        name: None,
        scopes: Vec::new(),
        tags: Vec::new(),
        timeout: None,
        ttl: Duration::ZERO,
        public_cache: false,
        task: TaskMode::Never,
        resumes: false,
        poll_interval: Duration::from_millis(if kind == Kind::Event { 1000 } else { 500 }),
        schema_style: None,
        input_schema: None,
        imported_schema: None,
        output_schema: None,
        signature,
        handler,
        foreign: None,
        transform: None,
        under_usual_name: None,
        ui: None,
        skill_file: None,
        role: Role::Ordinary,
        location: Location::caller(),
        faults: Vec::new(),
    }
}

/// What the sources of items set, and users cannot.
#[allow(missing_docs)]
pub trait ItemSetup {
    fn location(&self) -> &'static Location<'static>;
    fn defined_at(self, location: &'static Location<'static>) -> Item;
    fn skill_file(self, file: SkillFile) -> Item;
    /// It has another name for now, and a rule that hides `usual` must hide it too.
    fn in_place_of(self, usual: Item) -> Item;
    /// The source has checked it, and has named the item.
    fn transformed(self, transform: Option<Arc<Transform>>) -> Item;
}

impl ItemSetup for Item {
    fn location(&self) -> &'static Location<'static> {
        self.location
    }

    fn defined_at(self, location: &'static Location<'static>) -> Item {
        Item { location, ..self }
    }

    fn skill_file(self, file: SkillFile) -> Item {
        Item { skill_file: Some(Box::new(file)), ..self }
    }

    fn transformed(self, transform: Option<Arc<Transform>>) -> Item {
        Item { transform, ..self }
    }

    fn in_place_of(self, usual: Item) -> Item {
        Item { under_usual_name: Some(Box::new(usual)), ..self }
    }
}
