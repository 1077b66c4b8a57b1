//! An item as a catalog holds it: checked, named and ready to be listed.

use std::borrow::Cow;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use mcpfn_schema::compile::{ANY, BOOLEAN, NULL};
use mcpfn_schema::headers::Mirrored;
use mcpfn_schema::input::{self, Input};
use mcpfn_schema::keywords::{copy, list, say};
use mcpfn_schema::output::OutputSchema;
use mcpfn_schema::style::SchemaStyle;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::syntax::{name_fault, to_ascii};
use mcpfn_wire::template::Template;
use serde_json::{Value, json};

use super::fault::ItemFault;
use super::item::{Item, Role, TaskMode};
use super::prepared::{CheckedTypes, Prepared};
use super::reshape;
use super::server::Server;
use super::settings::Settings;
use super::source::{self, UpstreamItem};
use super::transform::{Transform, TransformDetails};
use crate::base::caller::Caller;
use crate::base::error::BuildError;
use crate::base::share::Share;

/// What a server knows about one of its tools, resources or prompts.
///
/// [`Server::items`] returns these. Middleware, `Builder::filter` and `Builder::visible` see them
/// too.
///
/// ```
/// use mcpfn::ItemInfo;
/// use mcpfn::prelude::*;
///
/// /// Show the notes.
/// #[tool(read_only)]
/// fn show() {}
///
/// /// Delete the notes.
/// #[tool]
/// fn clear() {}
///
/// # fn main() -> Result<()> {
/// let server = server!(show, clear).filter(ItemInfo::is_read_only).build()?;
/// let items = server.items();
/// assert_eq!(items.len(), 1);
/// assert_eq!(items[0].name(), "show");
/// assert_eq!(items[0].description(), Some("Show the notes."));
/// # Ok(()) }
/// ```
pub struct ItemInfo {
    name: String,
    /// What its mounts have put before its own name.
    prefix: Box<str>,
    /// The changes of each server that it comes through.
    transform: Option<Arc<Transform>>,
    /// Its JSON in its list. It is rendered on first use, so that start-up does not wait for it.
    listing: OnceLock<String>,
    prepared: Arc<Prepared>,
    mounted_from: Option<Mounted>,
    /// A rule that hides that item hides this one too. For a file of a skill, it is the SKILL.md.
    hidden_with: Option<Arc<ItemInfo>>,
    /// Its server gives large results in pages.
    has_pager: bool,
}

/// Where a mounted item comes from.
#[derive(Clone)]
pub(crate) struct Mounted {
    pub server: Server,
    /// The item as that server holds it.
    pub info: Arc<ItemInfo>,
}

impl ItemInfo {
    /// Whether it is a tool, a resource, a prompt or an event.
    pub fn kind(&self) -> Kind {
        self.item().kind
    }

    /// Its name, with any prefix that it is mounted under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A resource's URI or URI template.
    pub fn uri(&self) -> Option<&str> {
        (self.kind() == Kind::Resource).then_some(&self.item().key)
    }

    /// Its description.
    pub fn description(&self) -> Option<&str> {
        let changed = self.transform().and_then(|transform| transform.texts.get("description"));
        changed.unwrap_or(self.item().field("description")).as_str()
    }

    /// Whether it is anything but a tool, or a tool marked `read_only`.
    pub fn is_read_only(&self) -> bool {
        let changed = self.transform().and_then(|transform| transform.hints.get("readOnlyHint"));
        self.kind() != Kind::Tool
            || *changed.unwrap_or(&self.item().field("annotations")["readOnlyHint"]) == true
    }

    /// The scopes that a caller needs.
    pub fn scopes(&self) -> &[String] {
        &self.item().scopes
    }

    /// Its tags, which an imported tool takes from its operation.
    pub fn tags(&self) -> &[String] {
        &self.item().tags
    }

    /// Whether it has this tag.
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags().iter().any(|own| own == tag)
    }

    /// Whether only clients that support tasks can call it.
    pub fn requires_task(&self) -> bool {
        self.item().task == TaskMode::Required
    }

    /// Its definition as JSON: its entry in `tools/list`, or in the list of its kind.
    ///
    /// ```
    /// # use mcpfn::{Kind, Server, Value};
    /// fn tool_definitions(server: &Server) -> Vec<Value> {
    ///     let tools = server.items().into_iter().filter(|item| item.kind() == Kind::Tool);
    ///     tools.map(|tool| tool.definition()).collect()
    /// }
    /// ```
    pub fn definition(&self) -> Value {
        if self.foreign().is_some() {
            return mcpfn_wire::json::decode::<Value>(self.listing())
                .ok()
                .unwrap_or_else(|| json!({"name": self.name}));
        }
        let mut definition = json!({"name": self.name});
        for (key, value) in &self.item().fields {
            definition[key] = value.clone();
        }
        self.transform()
            .into_iter()
            .for_each(|transform| reshape::wording(transform, &mut definition));
        match self.kind() {
            Kind::Tool | Kind::Event => definition["inputSchema"] = self.input_schema(),
            Kind::Prompt => {
                let full = self.enforced_schema();
                definition["arguments"] = prompt_arguments(&self.simplified_schema(), &full);
            }
            _ if self.template().is_some() => definition["uriTemplate"] = self.key().into(),
            _ => definition["uri"] = self.key().into(),
        }
        if let Some(output) = self.output_schema().filter(|_| !self.is_paged()) {
            definition["outputSchema"] = output.published.clone();
        }
        definition
    }

    /// The schema of its arguments or URI variables.
    pub fn input_schema(&self) -> Value {
        match self.kind() {
            Kind::Tool => self.input_schema_in(self.prepared.style),
            _ => self.input_schema_in(SchemaStyle::Portable),
        }
    }
}

impl ItemInfo {
    /// The schema of its arguments, whatever style clients are shown.
    fn input_schema_in(&self, style: SchemaStyle) -> Value {
        self.schema_as(|source| input::published(source, style))
    }

    /// A schema of the user's own stands as it is, and any other goes through `convert`.
    fn schema_as(&self, convert: impl FnOnce(Value) -> Value) -> Value {
        let reshaped = |schema| {
            self.transform()
                .into_iter()
                .fold(schema, |schema, transform| reshape::schema(transform, schema))
        };
        match &self.item().input_schema {
            Some(raw) => reshaped(raw.clone()),
            None => convert(reshaped(self.item().source_schema())),
        }
    }
}

impl ItemInfo {
    pub(super) fn prepare(
        mut item: Item,
        settings: &Settings,
        checked: &mut CheckedTypes,
    ) -> Result<ItemInfo, Vec<String>> {
        let head = item.skill_file.as_mut().and_then(|file| file.head.take());
        let head = item.under_usual_name.take().map(|usual| *usual).or(head);
        let head = head.map(|head| ItemInfo::prepare(head, settings, checked)).transpose()?;
        let mut prepared = Prepared::new(item.with_ui_listed(), settings, checked)?;
        let name = prepared.item.name.take().unwrap_or_else(|| prepared.item.key.clone());
        Ok(ItemInfo {
            name,
            prefix: Box::default(),
            transform: prepared.item.transform.take(),
            listing: OnceLock::new(),
            prepared: Arc::new(prepared),
            mounted_from: None,
            hidden_with: head.map(Arc::new),
            has_pager: settings.pager.is_some(),
        })
    }

    /// The item as `parent` holds it, which mounts `server` under `prefix`.
    pub(super) fn mounted(
        self: &Arc<Self>,
        server: &Server,
        parent: &Server,
        prefix: &str,
    ) -> Result<ItemInfo, ItemFault> {
        let name = self.name_under(prefix);
        if self.kind() != Kind::Resource
            && let Some(fault) = name_fault(&name)
        {
            return Err(ItemFault::NameUnderPrefix {
                item: self.origin(),
                prefix: prefix.to_owned(),
                why: fault,
            });
        }
        let head = self.hidden_with.as_ref().map(|head| head.mounted(server, parent, prefix));
        Ok(ItemInfo {
            name,
            prefix: if prefix.is_empty() {
                self.prefix.clone()
            } else {
                format!("{prefix}_{}", self.prefix).into()
            },
            transform: self.transform.clone(),
            listing: OnceLock::new(),
            hidden_with: head.transpose()?.map(Arc::new),
            prepared: self.prepared.clone(),
            mounted_from: Some(Mounted { server: server.clone(), info: self.clone() }),
            has_pager: parent.settings().pager.is_some(),
        })
    }

    /// The tool with the changes of `transform`, or else why those cannot be made.
    pub(super) fn transformed(&self, transform: &Transform) -> Result<ItemInfo, Vec<String>> {
        let faults = transform.faults_for(&self.enforced_schema());
        if !faults.is_empty() {
            return Err(faults
                .iter()
                .map(|why| self.fault(&format!("it cannot be transformed: {why}")))
                .collect());
        }
        Ok(ItemInfo {
            name: transform.name.clone().unwrap_or_else(|| self.name.clone()),
            prefix: self.prefix.clone(),
            transform: Some(Arc::new(
                self.transform().cloned().unwrap_or_default().then(transform),
            )),
            listing: OnceLock::new(),
            prepared: self.prepared.clone(),
            mounted_from: self.mounted_from.clone(),
            hidden_with: self.hidden_with.clone(),
            has_pager: self.has_pager,
        })
    }

    /// The type of the payloads that are emitted to it, if it is such an event.
    pub(crate) fn emitted_as(&self) -> Option<std::any::TypeId> {
        self.item().signature.payload?.emitted_as
    }

    pub(crate) fn transform(&self) -> Option<&Transform> {
        self.transform.as_deref()
    }

    fn name_under(&self, prefix: &str) -> String {
        if prefix.is_empty() { self.name.clone() } else { format!("{prefix}_{}", self.name) }
    }

    /// Its key in a server that mounts it under `prefix`.
    pub(super) fn key_under(&self, prefix: &str) -> String {
        self.uri().map_or_else(|| self.name_under(prefix), str::to_owned)
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(super) fn fault(&self, fault: &str) -> String {
        format!("{}: {fault}", self.origin())
    }

    pub(crate) fn item(&self) -> &Item {
        &self.prepared.item
    }

    pub(crate) fn input(&self) -> &Input {
        self.prepared.input()
    }

    pub(crate) fn output_schema(&self) -> Option<&OutputSchema> {
        self.prepared.output.as_deref()
    }

    pub(super) fn template(&self) -> Option<&Template> {
        self.prepared.template.as_deref()
    }

    pub(super) fn normalized_template(&self) -> Option<&Template> {
        self.prepared.normalized_template.as_deref()
    }

    pub(crate) fn listing(&self) -> &str {
        self.listing.get_or_init(|| match self.foreign() {
            Some(foreign) => self.as_listed_here(foreign.definition()).into_owned(),
            None => self.definition().to_string(),
        })
    }

    /// The same, for a foreign item that each caller may be shown differently.
    pub(crate) fn listing_for(&self, caller: Option<&Caller>) -> Cow<'_, str> {
        match self.foreign().and_then(|foreign| foreign.definition_for(caller)) {
            Some(definition) => self.as_listed_here(definition),
            None => self.listing().into(),
        }
    }

    fn as_listed_here<'a>(&self, definition: &'a str) -> Cow<'a, str> {
        let definition = self.transform().map_or(definition.into(), |transform| {
            Cow::from(reshape::foreign(transform, definition))
        });
        if self.mounted_from.is_some() || self.is_paged() {
            source::edited(&definition, &self.name, !self.is_paged()).into()
        } else {
            definition
        }
    }

    /// Whether its result may be cut into pages, which would not fit an output schema.
    pub(crate) fn is_paged(&self) -> bool {
        self.has_pager && !self.is_app_tool()
    }

    /// Itself, and then each item with which it is hidden.
    pub(super) fn and_hidden_with(&self) -> impl Iterator<Item = &ItemInfo> {
        std::iter::successors(Some(self), |info| info.hidden_with.as_deref())
    }

    /// Whether a call of it is a request to another server or to a REST API.
    pub(crate) fn is_run_elsewhere(&self) -> bool {
        self.foreign().is_some() || self.item().imported_schema.is_some()
    }

    pub(crate) fn foreign(&self) -> Option<&Arc<dyn UpstreamItem>> {
        self.item().foreign.as_ref()
    }

    pub(crate) fn share(&self) -> Option<&Share> {
        self.foreign()?.share()
    }

    pub(super) fn mounted_from(&self) -> Option<&Mounted> {
        self.mounted_from.as_ref()
    }

    pub(super) fn is_mounted_from(&self, original: &Arc<ItemInfo>) -> bool {
        self.mounted_from().is_some_and(|mounted| Arc::ptr_eq(&mounted.info, original))
    }

    pub(super) fn mounted_chain(&self) -> impl Iterator<Item = &Mounted> {
        std::iter::successors(self.mounted_from(), |outer| outer.info.mounted_from())
    }

    /// The mounted servers that it comes through, outermost first.
    pub(crate) fn mounts(&self) -> impl Iterator<Item = &Server> {
        self.mounted_chain().map(|mounted| &mounted.server)
    }

    /// The mounted server that defined it.
    pub(crate) fn home(&self) -> Option<&Server> {
        self.mounts().last()
    }

    /// Whether `caller` holds its scopes.
    pub(crate) fn allows(&self, caller: Option<&Caller>) -> bool {
        Caller::holds(caller, self.scopes())
    }

    /// The values that an argument can take, if it is an enum or a boolean.
    pub(crate) fn choices(&self, argument: &str) -> Option<Vec<String>> {
        let compiled = &self.input().compiled;
        let node = compiled.argument(argument)?;
        if node.types & !NULL == BOOLEAN {
            return Some(vec!["true".to_owned(), "false".to_owned()]);
        }
        let as_text =
            |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Some(compiled.choices(node)?.into_iter().map(as_text).collect())
    }

    pub(super) fn can_complete(&self) -> bool {
        let has_completions = matches!(self.kind(), Kind::Resource | Kind::Prompt);
        if !has_completions || self.foreign().is_some() {
            return has_completions;
        }
        let mut arguments = self.input().compiled.root().properties.iter();
        !self.item().signature.completers.is_empty()
            || arguments.any(|argument| self.choices(&argument.name).is_some())
    }
}

impl std::fmt::Debug for ItemInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.origin())
    }
}

/// The entry that `item` would have in its list. A `style` wins even over the tool's own.
pub fn definition(mut item: Item, style: Option<SchemaStyle>) -> Result<Value, BuildError> {
    item.schema_style = style.or(item.schema_style);
    let prepared = ItemInfo::prepare(item, &Settings::default(), &mut CheckedTypes::default());
    prepared.map(|info| info.definition()).map_err(BuildError::of_all)
}

/// A prompt's arguments are listed by name, with no schema. Only the `full` one has titles.
fn prompt_arguments(schema: &Value, full: &Value) -> Value {
    let mut arguments = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = list(schema, "required").iter().any(|entry| entry == name);
        let mut argument = json!({"name": name, "required": is_required});
        copy(&full["properties"][name], &mut argument, "title");
        copy(property, &mut argument, "description");
        let values: Vec<_> = list(property, "enum").iter().map(Value::to_string).collect();
        if !values.is_empty() {
            say(&mut argument, &format!("One of {}.", values.join(", ")));
        }
        arguments.push(argument);
    }
    arguments.into()
}

/// What the transports, the gateway and the command line read of an item.
#[allow(missing_docs)]
pub trait ItemDetails {
    /// The schema of its arguments in few keywords, for the command line.
    fn simplified_schema(&self) -> Value;
    /// The schema that its arguments are held to.
    fn enforced_schema(&self) -> Value;
    /// What identifies it among its kind: its URI or else its name.
    fn key(&self) -> &str;
    fn mirrored(&self) -> &[Mirrored];
    fn template_matches(&self, uri: &str) -> bool;
    /// Whether a source of this very server put it there.
    fn is_from_own_source(&self) -> bool;
    /// Whether the server itself added it, for searching or for reading on.
    fn is_built_in(&self) -> bool;
    fn location(&self) -> &'static Location<'static>;
    fn origin(&self) -> String;
    /// The name of its error type, if the model is shown none of that type's messages.
    fn hidden_error_type(&self, server: &Server) -> Option<&'static str>;
    /// The arguments that take any JSON value.
    fn untyped_arguments(&self) -> Vec<&str>;
    /// Its entry in `skills/list`, if it is a SKILL.md.
    fn skill(&self, caller: Option<&Caller>) -> Option<&Value>;
}

impl ItemDetails for ItemInfo {
    fn simplified_schema(&self) -> Value {
        self.schema_as(|source| input::simplified(&source))
    }

    fn enforced_schema(&self) -> Value {
        self.schema_as(input::enforced)
    }

    fn key(&self) -> &str {
        self.uri().unwrap_or(&self.name)
    }

    fn mirrored(&self) -> &[Mirrored] {
        &self.input().headers
    }

    fn template_matches(&self, uri: &str) -> bool {
        self.template().is_some_and(|template| template.capture(&to_ascii(uri)).is_some())
    }

    fn is_from_own_source(&self) -> bool {
        self.foreign().is_some() && self.mounted_from.is_none()
    }

    fn is_built_in(&self) -> bool {
        self.item().role != Role::Ordinary
    }

    fn location(&self) -> &'static Location<'static> {
        self.item().location
    }

    fn origin(&self) -> String {
        self.item().origin(self.key())
    }

    fn hidden_error_type(&self, server: &Server) -> Option<&'static str> {
        let is_shown = self.mounts().chain([server]).all(|server| server.settings().show_errors);
        self.item().signature.hidden_error_type.filter(|_| !is_shown)
    }

    fn untyped_arguments(&self) -> Vec<&str> {
        let compiled = &self.input().compiled;
        let names = compiled.root().properties.iter().map(|property| property.name.as_str());
        names.filter(|name| compiled.argument(name).is_some_and(|node| node.types == ANY)).collect()
    }

    fn skill(&self, caller: Option<&Caller>) -> Option<&Value> {
        match self.foreign() {
            Some(foreign) => foreign.skill_for(caller),
            None => self.item().skill_file.as_ref()?.entry.as_ref(),
        }
    }
}
