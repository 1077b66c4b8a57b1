//! An item that has been checked and rendered, as the catalog holds it.

use std::any::TypeId;

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::input::{self, Input, Mirrored};
use super::item::{Item, Kind, TaskMode};
use super::syntax::{is_scope, name_fault, template_fault};
use super::template::Template;
use crate::handler::path;
use crate::schema::output::OutputSchema;
use crate::schema::{list, portable};
use crate::server::Settings;
use crate::{Caller, SchemaStyle, Server};

/// What a server knows about one of its tools, resources or prompts.
pub struct ItemInfo {
    name: String,
    /// The item's JSON in its list, rendered when it is first wanted: start-up does not wait for it.
    listing: OnceLock<String>,
    pub(crate) prepared: Arc<Prepared>,
    pub(crate) mounted_from: Option<(Server, Arc<ItemInfo>)>,
}

pub(crate) struct Prepared {
    pub item: Item,
    input: OnceLock<Box<Input>>,
    repairs: bool,
    pub output: Option<Box<OutputSchema>>,
    template: Option<Box<Template>>,
    style: SchemaStyle,
}

impl ItemInfo {
    /// `sound` holds the argument types whose schemas have been checked.
    pub(crate) fn prepare(
        mut item: Item,
        settings: &Settings,
        sound: &mut Vec<TypeId>,
    ) -> Result<ItemInfo, Vec<String>> {
        let mut faults = std::mem::take(&mut item.faults);
        let syntax = if item.kind == Kind::Resource {
            template_fault(&item.key)
        } else {
            name_fault(&item.key)
        };
        faults.extend(syntax.map(str::to_owned));
        if syntax.is_none() {
            item.key = super::ascii(&item.key).into_owned();
        }
        for (_, name) in item
            .signature
            .states
            .iter()
            .filter(|(id, _)| !settings.states.iter().any(|held| held.0 == *id))
        {
            faults.push(format!("it needs `State<{name}>`; pass one to `.state(..)`"));
        }
        if let Some(scope) = item.scopes.iter().find(|scope| !is_scope(scope)) {
            faults.push(format!(
                "the scope {scope:?} must be printable ASCII with no spaces or quotes"
            ));
        }
        faults.dedup();
        let mut prepared = Prepared {
            item,
            input: OnceLock::new(),
            repairs: !settings.strict_arguments,
            output: None,
            template: None,
            style: settings.schema_style,
        };
        if syntax.is_none() {
            faults.extend(prepared.check(sound).err());
        }
        let item = &mut prepared.item;
        if !faults.is_empty() {
            return Err(faults
                .iter()
                .map(|fault| format!("{}: {fault}", origin(item, &item.key)))
                .collect());
        }
        let name = item.name.take().unwrap_or_else(|| item.key.clone());
        Ok(ItemInfo {
            name,
            listing: OnceLock::new(),
            prepared: Arc::new(prepared),
            mounted_from: None,
        })
    }

    pub(crate) fn listing(&self) -> &str {
        self.listing.get_or_init(|| self.definition().to_string())
    }

    /// The item as a server that mounts `server` under `prefix` holds it.
    pub(crate) fn mounted(
        self: &Arc<Self>,
        server: &Server,
        prefix: &str,
    ) -> Result<ItemInfo, String> {
        let name =
            if prefix.is_empty() { self.name.clone() } else { format!("{prefix}_{}", self.name) };
        if let Some(fault) = name_fault(&name).filter(|_| self.kind() != Kind::Resource) {
            return Err(self.fault(&format!("under the prefix `{prefix}`: {fault}")));
        }
        let mounted_from = Some((server.clone(), self.clone()));
        Ok(ItemInfo {
            name,
            listing: OnceLock::new(),
            prepared: self.prepared.clone(),
            mounted_from,
        })
    }

    /// Whether it is a tool, a resource or a prompt.
    pub fn kind(&self) -> Kind {
        self.prepared.item.kind
    }

    /// Its name, with any prefix that it is mounted under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A resource's URI or URI template.
    pub fn uri(&self) -> Option<&str> {
        (self.kind() == Kind::Resource).then_some(&self.prepared.item.key)
    }

    /// Its description.
    pub fn description(&self) -> Option<&str> {
        self.prepared.item.field("description").as_str()
    }

    /// Whether it is a resource, a prompt, or a tool marked `read_only`.
    pub fn is_read_only(&self) -> bool {
        self.kind() != Kind::Tool || self.prepared.item.field("annotations")["readOnlyHint"] == true
    }

    /// The scopes that a caller needs.
    pub fn scopes(&self) -> &[String] {
        &self.prepared.item.scopes
    }

    /// Its entry in `tools/list` or the like.
    pub fn definition(&self) -> Value {
        let (Prepared { item, output, template, .. }, mut definition) =
            (&*self.prepared, json!({"name": self.name}));
        for (key, value) in &item.fields {
            definition[key] = value.clone();
        }
        match item.kind {
            Kind::Tool => definition["inputSchema"] = self.input_schema(),
            Kind::Prompt => definition["arguments"] = prompt_arguments(&self.input_schema()),
            Kind::Resource => {
                definition[if template.is_some() { "uriTemplate" } else { "uri" }] =
                    item.key.as_str().into()
            }
        }
        if let Some(output) = output {
            definition["outputSchema"] = output.published.clone();
        }
        definition
    }

    /// The schema of its arguments or URI variables.
    pub fn input_schema(&self) -> Value {
        let style =
            if self.kind() == Kind::Tool { self.prepared.style } else { SchemaStyle::Portable };
        self.input_schema_in(style)
    }

    /// The same schema, whatever style clients are shown.
    #[doc(hidden)]
    pub fn input_schema_in(&self, style: SchemaStyle) -> Value {
        input::published(&self.prepared.item, style)
    }

    /// Whether only clients that support tasks can call it.
    pub fn requires_task(&self) -> bool {
        self.prepared.item.task == TaskMode::Required
    }

    /// What identifies it among its kind: its URI or else its name.
    #[doc(hidden)]
    pub fn key(&self) -> &str {
        self.uri().unwrap_or(&self.name)
    }

    #[doc(hidden)]
    pub fn mirrored(&self) -> &[Mirrored] {
        &self.prepared.input().headers
    }

    #[doc(hidden)]
    pub fn origin(&self) -> String {
        origin(&self.prepared.item, self.key())
    }

    /// The arguments that take any JSON value.
    #[doc(hidden)]
    pub fn untyped_arguments(&self) -> Vec<&str> {
        let compiled = &self.prepared.input().compiled;
        let is_untyped = |id: usize| compiled[id].types == crate::schema::compile::ANY;
        let untyped = compiled
            .root()
            .properties
            .iter()
            .filter(|property| property.node.is_some_and(is_untyped));
        untyped.map(|property| property.name.as_str()).collect()
    }

    pub(crate) fn fault(&self, fault: &str) -> String {
        format!("{}: {fault}", self.origin())
    }

    pub(super) fn template(&self) -> Option<&Template> {
        self.prepared.template.as_deref()
    }

    /// The mounted servers that it comes through, outermost first.
    pub(crate) fn mounts(&self) -> impl Iterator<Item = &Server> {
        std::iter::successors(self.mounted_from.as_ref(), |(_, inner)| inner.mounted_from.as_ref())
            .map(|(server, _)| server)
    }

    /// The mounted server that defined it.
    pub(crate) fn home(&self) -> Option<&Server> {
        self.mounts().last()
    }

    pub(crate) fn allows(&self, caller: Option<&Caller>) -> bool {
        Caller::holds(caller, self.scopes())
    }

    /// The values that an argument can take, if it is an enum or a boolean.
    pub(crate) fn choices(&self, argument: &str) -> Option<Vec<String>> {
        let compiled = &self.prepared.input().compiled;
        let node = &compiled
            [compiled.root().properties.iter().find(|property| property.name == argument)?.node?];
        if node.types & !crate::schema::compile::NULL == crate::schema::compile::BOOLEAN {
            return Some(vec!["true".to_owned(), "false".to_owned()]);
        }
        let choices = compiled.choices(node)?.into_iter();
        Some(
            choices
                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                .collect(),
        )
    }

    pub(crate) fn can_complete(&self) -> bool {
        let properties = || self.prepared.input().compiled.root().properties.iter();
        self.kind() != Kind::Tool
            && (!self.prepared.item.signature.completers.is_empty()
                || properties().any(|property| self.choices(&property.name).is_some()))
    }
}

impl std::fmt::Debug for ItemInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.origin())
    }
}

impl Prepared {
    /// Builds the parts that can turn out to be faulty. A tool that only takes types which have
    /// passed before cannot be, so start-up does not wait for its input.
    fn check(&mut self, sound: &mut Vec<TypeId>) -> Result<(), String> {
        let (item, signature) = (&self.item, &self.item.signature);
        let is_familiar =
            signature.is_unadorned() && signature.types.iter().all(|id| sound.contains(id));
        if !is_familiar || item.input_schema.is_some() || item.kind != Kind::Tool {
            let input = Input::new(item, self.repairs)?;
            if item.kind == Kind::Resource {
                self.template = Some(Box::new(checked_template(item, &input)?))
                    .filter(|_| item.key.contains('{'));
            }
            // Two arguments of a type that names a header would clash.
            if !is_familiar
                && signature.is_unadorned()
                && item.input_schema.is_none()
                && input.headers.is_empty()
            {
                sound.extend(&signature.types);
            }
            self.input = Box::new(input).into();
        }
        let output =
            match (&item.output_schema, signature.output.filter(|_| item.kind == Kind::Tool)) {
                (Some(raw), _) => Some(OutputSchema::raw(Value::clone(raw))?),
                (None, derive) => derive.map(OutputSchema::derive).transpose()?.flatten(),
            };
        self.output = output.map(Box::new);
        Ok(())
    }

    pub fn input(&self) -> &Input {
        let build =
            || Input::new(&self.item, self.repairs).expect("its types were checked at start-up");
        self.input.get_or_init(|| Box::new(build()))
    }
}

fn origin(item: &Item, key: &str) -> String {
    format!("{} `{key}` at {}:{}", item.kind, item.location.file(), item.location.line())
}

fn prompt_arguments(schema: &Value) -> Value {
    let arguments = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        let mut argument = json!({"name": name, "required": list(schema, "required").iter().any(|entry| entry == name)});
        portable::copy(property, &mut argument, "description");
        if let values @ [_, ..] = list(property, "enum") {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            portable::say(&mut argument, &format!("One of {}.", values.join(", ")));
        }
        argument
    });
    arguments.collect()
}

/// The macros catch most of this at compile time; closures and flattened structs are caught here.
fn checked_template(item: &Item, input: &Input) -> Result<Template, String> {
    let (compiled, properties) = (&input.compiled, &input.compiled.root().properties);
    let property = |name: &str| properties.iter().find(|property| property.name == name);
    let template = Template::new(&item.key, |name| {
        let layers = property(name)
            .and_then(|property| property.node)
            .map(|id| compiled.layers(&compiled[id]));
        layers.is_some_and(|layers| {
            layers.iter().any(|layer| layer.format.as_deref() == Some(path::FORMAT))
        })
    });
    let variables: Vec<_> =
        template.path_variables.iter().chain(&template.query_variables).collect();
    for (index, variable) in variables.iter().enumerate() {
        let is_query = index >= template.path_variables.len();
        match property(variable) {
            _ if variables[..index].contains(variable) => {
                return Err(format!("`{variable}` is in the template twice"));
            }
            None if !properties.is_empty() || input.is_unit => {
                return Err(format!("no argument is named `{variable}`"));
            }
            Some(property) if is_query && property.required => {
                return Err(format!(
                    "`{variable}` is in the query, so it may be absent: make it an `Option` or give it a default"
                ));
            }
            _ => {}
        }
    }
    match properties.iter().find(|property| !variables.contains(&&property.name)) {
        Some(stray) => Err(format!("the argument `{}` is not a variable of the URI", stray.name)),
        None => Ok(template),
    }
}
