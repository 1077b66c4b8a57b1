//! Builds one schema from a function's parameters.

use std::any::TypeId;

use schemars::transform::Transform;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::bounds::Bounds;
use crate::compile::{Compiled, OBJECT};
use crate::derive::{Derive, input_generator, standalone};
use crate::error::SchemaError;
use crate::keywords::{list, remove, resolve};
use crate::{keywords, patch};

/// What the attributes say of one parameter.
#[derive(Default)]
pub struct Argument {
    /// Empty for a parameter that is flattened.
    pub name: &'static str,
    pub title: Option<&'static str>,
    pub description: Option<&'static str>,
    pub optional: bool,
    pub is_clearable: bool,
    pub default: Option<Value>,
    pub bounds: Bounds,
    pub header: Option<&'static str>,
}

/// The parameters whose values come from the client.
#[derive(Default)]
pub struct Parameters(Vec<Parameter>);

struct Parameter {
    argument: Argument,
    type_id: TypeId,
    derive: Derive,
}

#[derive(Default)]
pub struct Derived {
    pub schema: Value,
    /// A closure's arguments are `()`.
    pub is_unit: bool,
}

impl Parameters {
    pub fn with_capacity(capacity: usize) -> Parameters {
        Parameters(Vec::with_capacity(capacity))
    }

    pub fn push<T: JsonSchema + 'static>(&mut self, argument: Argument) {
        let derive = SchemaGenerator::subschema_for::<T>;
        self.0.push(Parameter { argument, type_id: TypeId::of::<T>(), derive });
    }

    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.0.iter().map(|parameter| parameter.type_id)
    }

    /// The names of those that are not flattened.
    pub fn names(&self) -> Vec<&'static str> {
        let names = self.0.iter().map(|parameter| parameter.argument.name);
        names.filter(|name| !name.is_empty()).collect()
    }

    /// Whether their types alone decide if the schema has a fault.
    pub fn are_bare(&self) -> bool {
        self.0.iter().all(|Parameter { argument, .. }| {
            !argument.name.is_empty()
                && argument.bounds == Bounds::default()
                && argument.header.is_none()
                && argument.default.is_none()
        })
    }

    pub fn derive(&self) -> Result<Derived, SchemaError> {
        let mut generator = input_generator();
        let mut object = Object::new();
        let mut flattened = Vec::new();
        for Parameter { argument, derive, .. } in &self.0 {
            let schema = derive(&mut generator);
            if argument.name.is_empty() {
                flattened.push(schema.to_value());
            } else {
                object.add_argument(argument, schema)?;
            }
        }
        let is_unit = |schema: &Value| schema["type"] == "null";
        for schema in flattened.iter().filter(|schema| !is_unit(schema)) {
            object.flatten(schema, json!({"$defs": generator.definitions()}))?;
        }
        let schema = standalone(object.finish(), generator);
        Ok(Derived { schema, is_unit: flattened.iter().any(is_unit) })
    }
}

/// The schema of the arguments, as it is put together.
struct Object {
    root: Value,
    properties: Map<String, Value>,
    required: Vec<Value>,
    /// What flattened enums add, under `allOf`.
    unions: Vec<Value>,
}

impl Object {
    fn new() -> Object {
        let root = json!({"type": "object"});
        Object { root, properties: Map::new(), required: Vec::new(), unions: Vec::new() }
    }

    fn add_property(&mut self, name: &str, schema: Value) -> Result<(), SchemaError> {
        match self.properties.insert(name.to_owned(), schema) {
            None => Ok(()),
            Some(_) => Err(SchemaError::RepeatedArgument { name: name.to_owned() }),
        }
    }

    fn add_argument(
        &mut self,
        argument: &Argument,
        mut schema: schemars::Schema,
    ) -> Result<(), SchemaError> {
        argument.bounds.clone().transform(&mut schema);
        if argument.is_clearable {
            patch::mark_clearable(&mut schema);
        }
        let keywords = schema.ensure_object();
        for (keyword, value) in [
            ("title", argument.title.map(Value::from)),
            ("description", argument.description.map(Value::from)),
            ("default", argument.default.clone()),
            ("x-mcp-header", argument.header.map(Value::from)),
        ] {
            if let Some(value) = value {
                keywords.insert(keyword.to_owned(), value);
            }
        }
        if !argument.optional {
            self.required.push(argument.name.into());
        }
        self.add_property(argument.name, schema.to_value())
    }

    /// Makes the fields of `schema` arguments. `definitions` has what it may refer to.
    fn flatten(&mut self, schema: &Value, mut definitions: Value) -> Result<(), SchemaError> {
        let target = schema["$ref"].as_str().and_then(|path| resolve(&definitions, path));
        let schema = &target.unwrap_or(schema).clone();
        definitions["allOf"] = json!([schema]);
        let can_be_object = Compiled::new(&definitions)?.root().types & OBJECT != 0;
        let is_option = schema["anyOf"][1]["type"] == "null";
        if !can_be_object || is_option {
            return Err(SchemaError::NotFlattenable);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.add_property(name, property.clone())?;
        }
        self.required.extend_from_slice(list(schema, "required"));
        for keyword in ["additionalProperties", "patternProperties", "propertyNames"] {
            keywords::copy(schema, &mut self.root, keyword);
        }
        if *schema == true || schema["additionalProperties"] == true {
            self.root["additionalProperties"] = json!({});
        }
        for keyword in ["$ref", "allOf", "anyOf", "oneOf"] {
            if let Some(value) = schema.get(keyword) {
                self.unions.push(json!({keyword: value}));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Value {
        // A variant that is closed to other keys would refuse the other arguments.
        let enums =
            self.unions.iter_mut().filter_map(|union| union.get_mut("oneOf")?.as_array_mut());
        for variant in enums.flatten() {
            remove(variant, "additionalProperties");
        }
        self.root["properties"] = self.properties.into();
        for (keyword, entries) in [("required", self.required), ("allOf", self.unions)] {
            if !entries.is_empty() {
                self.root[keyword] = entries.into();
            }
        }
        self.root
    }
}
