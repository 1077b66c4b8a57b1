//! Checks an item at set-up, and holds what is derived from it: its schemas and its template.

use std::any::TypeId;
use std::sync::OnceLock;

use mcpfn_schema::conform::{Rules, UnknownKeys};
use mcpfn_schema::error::SchemaError;
use mcpfn_schema::input::Input;
use mcpfn_schema::output::OutputSchema;
use mcpfn_schema::path;
use mcpfn_schema::style::SchemaStyle;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::syntax::{is_scope, name_fault, template_fault, to_ascii};
use mcpfn_wire::template::{Template, loosened};
use serde_json::{Map, Value, json};

use super::fault::ItemFault;
use super::item::{Item, Role, TaskMode};
use super::settings::Settings;

pub(super) const STRICT_TWICE: &str = "`SchemaStyle::OpenAiStrict` sends null for absent arguments, so it \
    cannot go with `.strict_arguments()`";

/// The types of argument whose schemas have been found to have no fault.
#[derive(Default)]
pub(super) struct CheckedTypes(Vec<TypeId>);

/// An item that has passed its checks. The servers that mount it share this.
pub(super) struct Prepared {
    pub item: Item,
    pub output: Option<Box<OutputSchema>>,
    pub template: Option<Box<Template>>,
    /// For a client that passes URIs through a URL parser, if that changes them.
    pub normalized_template: Option<Box<Template>>,
    pub style: SchemaStyle,
    input: OnceLock<Box<Input>>,
    is_strict: bool,
}

impl Prepared {
    pub(super) fn new(
        mut item: Item,
        settings: &Settings,
        checked: &mut CheckedTypes,
    ) -> Result<Prepared, Vec<String>> {
        let mut faults = std::mem::take(&mut item.faults);
        faults.append(&mut item.signature.faults);
        let key_fault = match item.kind {
            _ if item.foreign.is_some() => None,
            Kind::Resource => template_fault(&item.key),
            _ => name_fault(&item.key),
        };
        match key_fault {
            Some(fault) => faults.push(fault.to_owned()),
            None => item.key = to_ascii(&item.key).into_owned(),
        }
        if let Some(scope) = item.scopes.iter().find(|scope| !is_scope(scope)) {
            faults.push(format!(
                "the scope {scope:?} must be printable ASCII with no spaces or quotes"
            ));
        }
        if settings.strict_arguments && item.schema_style == Some(SchemaStyle::OpenAiStrict) {
            faults.push(STRICT_TWICE.to_owned());
        }
        if item.resumes && item.task == TaskMode::Never && !item.signature.uses_ctx {
            faults.push("`resume` is for a task: add `task`".to_owned());
        }
        faults.dedup();

        let mut prepared = Prepared {
            style: item.schema_style.unwrap_or(settings.schema_style),
            item,
            output: None,
            template: None,
            normalized_template: None,
            input: OnceLock::new(),
            is_strict: settings.strict_arguments,
        };
        if prepared.item.foreign.is_some() {
            let is_template =
                prepared.item.kind == Kind::Resource && prepared.item.key.contains('{');
            prepared.template = is_template
                .then(|| Box::new(Template::new(&loosened(&prepared.item.key), |_| false)));
        } else if key_fault.is_none() {
            faults.extend(prepared.check_schemas(checked).err().map(|fault| fault.to_string()));
        }
        if faults.is_empty() {
            return Ok(prepared);
        }
        let origin = prepared.item.origin(&prepared.item.key);
        Err(faults.iter().map(|fault| format!("{origin}: {fault}")).collect())
    }

    pub(super) fn input(&self) -> &Input {
        self.input.get_or_init(|| {
            Box::new(self.compile_input().expect("its types were checked at start-up"))
        })
    }

    fn compile_input(&self) -> Result<Input, SchemaError> {
        let item = &self.item;
        let is_tool = item.kind == Kind::Tool;
        let imported = item.imported_schema();
        let rules = Rules {
            // Prompts and URIs carry only strings, so theirs are always converted.
            repair: !self.is_strict || !is_tool,
            unknown_keys: match imported {
                // Its other keys go to the tool that it names, which judges them.
                _ if matches!(item.role, Role::Forwarder { .. }) => UnknownKeys::RefuseMisspelled,
                _ if self.is_strict => UnknownKeys::RefuseEvenFromHosts,
                Some(_) => UnknownKeys::RefuseAtTop,
                None => UnknownKeys::Refuse,
            },
            strict_mode: is_tool && self.style == SchemaStyle::OpenAiStrict,
            ..Rules::FORGIVING
        };
        let compile = |schema| Input::new(&item.signature.parameters, schema, rules);
        let schema = item.input_schema.as_ref().or(imported.as_ref());
        match compile(schema) {
            // The server that it came from checks the arguments too.
            Err(_) if item.foreign.is_some() || imported.is_some() => {
                Input::new(&item.signature.parameters, schema.map(keys_alone).as_ref(), rules)
            }
            compiled => compiled,
        }
    }

    fn check_schemas(&mut self, checked: &mut CheckedTypes) -> Result<(), ItemFault> {
        self.check_input(checked)?;
        let output = match (&self.item.output_schema, self.item.signature.output) {
            (Some(raw), _) => Some(OutputSchema::raw(raw.clone())?),
            (None, Some(derive)) if self.item.kind == Kind::Tool => OutputSchema::derive(derive)?,
            (None, _) => None,
        };
        if let Some(payload) = self.item.signature.payload {
            let derived =
                OutputSchema::derive(payload.schema)?.filter(|schema| !schema.wraps("{}"));
            let schema =
                derived.map_or_else(|| json!({"type": "object"}), |schema| schema.published);
            self.item.fields.push(("payloadSchema", schema));
        }
        self.output = output.map(Box::new);
        Ok(())
    }

    /// A tool that only takes types which have passed before can have no fault, so start-up does
    /// not wait for its schema.
    fn check_input(&mut self, checked: &mut CheckedTypes) -> Result<(), ItemFault> {
        let item = &self.item;
        if item.imported_schema.is_some() && item.input_schema.is_none() {
            return Ok(());
        }
        let parameters = &item.signature.parameters;
        let types_decide = parameters.are_bare() && item.input_schema.is_none();
        let have_passed = types_decide && parameters.types().all(|id| checked.0.contains(&id));
        if have_passed && item.kind == Kind::Tool {
            return Ok(());
        }
        let input = self.compile_input()?;
        if item.kind == Kind::Resource {
            let template = checked_template(&item.key, &input)?;
            if item.key.contains('{') {
                let normalized = Template::normalized_text(&item.key);
                let normalized = normalized.map(|text| checked_template(&text, &input));
                self.normalized_template = normalized.transpose()?.map(Box::new);
                self.template = Some(Box::new(template));
            }
        }
        // Two arguments of a type that names a header would clash, so such a type never passes.
        if types_decide && !have_passed && input.headers.is_empty() {
            checked.0.extend(parameters.types());
        }
        self.input = Box::new(input).into();
        Ok(())
    }
}

/// Pairs a template's variables with the arguments. The macros catch most faults at compile time;
/// those of closures and flattened structs are caught here.
fn checked_template(uri: &str, input: &Input) -> Result<Template, ItemFault> {
    let compiled = &input.compiled;
    let properties = &compiled.root().properties;
    let is_path = |name: &str| {
        let layers = compiled.argument(name).map(|node| compiled.layers(node)).unwrap_or_default();
        layers.iter().any(|layer| layer.format.as_deref() == Some(path::FORMAT))
    };
    let template = Template::new(uri, is_path);
    let variables: Vec<_> =
        template.path_variables.iter().chain(&template.query_variables).collect();
    // A closure that takes a `Value` names no arguments, and takes any.
    let takes_any = properties.is_empty() && !input.is_unit;
    for (index, variable) in variables.iter().enumerate() {
        if variables[..index].contains(variable) {
            return Err(ItemFault::RepeatedVariable { name: (*variable).clone() });
        }
        let is_query = index >= template.path_variables.len();
        match properties.iter().find(|property| property.name == **variable) {
            None if !takes_any => return Err(ItemFault::NoArgument { name: (*variable).clone() }),
            Some(property) if is_query && property.required => {
                return Err(ItemFault::RequiredInQuery { name: (*variable).clone() });
            }
            _ => {}
        }
    }
    match properties.iter().find(|property| !variables.contains(&&property.name)) {
        Some(stray) => Err(ItemFault::NoVariable { name: stray.name.clone() }),
        None => Ok(template),
    }
}

/// A schema that takes the same keys as `schema`, with any values.
fn keys_alone(schema: &Value) -> Value {
    let names = schema["properties"].as_object().into_iter().flatten();
    let properties: Map<_, _> = names.map(|(name, _)| (name.clone(), json!({}))).collect();
    let mut loose = json!({"type": "object", "properties": properties});
    if schema.get("additionalProperties").is_some_and(|others| *others != false) {
        loose["additionalProperties"] = true.into();
    }
    loose
}
