//! Output schemas. Clients validate results against them, so they are never narrowed.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::bounds::remove_marks;
use crate::compile::{ANY, Compiled, OBJECT};
use crate::conform::Rules;
use crate::derive::{Derive, standalone};
use crate::error::SchemaError;
use crate::hosts;
use crate::keywords::{remove, visit};
use crate::patch::CLEARABLE;

mcpfn_wire::error_enum! {
    pub enum Misfit {
        Result { hint: &'static str, faults: String } => "The result does not fit the tool's output schema{hint}:{faults}",
    }
}

pub struct OutputSchema {
    pub published: Value,
    /// The value is not always an object, so it travels as `{"result": ..}`.
    wrapped: bool,
    compiled: Compiled,
    is_raw: bool,
    /// It asks more of a value than its Rust type does.
    has_bounds: bool,
}

impl OutputSchema {
    /// The schema of what a type serializes to; `None` if that can be anything.
    pub fn derive(derive: Derive) -> Result<Option<OutputSchema>, SchemaError> {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let mut generator =
            settings.with(|settings| settings.inline_subschemas = true).into_generator();
        let mut schema = standalone(derive(&mut generator).to_value(), generator);
        // Once the formats are gone, the range of a `u32` looks like a bound.
        let has_bounds = Compiled::new(&schema)?.is_bounded();
        visit(&mut schema, &mut |node| {
            if *node == true {
                *node = json!({});
            }
            remove_marks(node);
            remove(node, CLEARABLE);
            // Validators warn of formats that they do not know, or refuse the schema.
            if !matches!(node["format"].as_str(), Some("date-time" | "date" | "uuid")) {
                remove(node, "format");
            }
        });
        let compiled = Compiled::new(&schema)?;
        let wrapped = match compiled.root().types {
            ANY => return Ok(None),
            types => types != OBJECT,
        };
        if wrapped {
            let definitions = remove(&mut schema, "$defs");
            schema =
                json!({"type": "object", "properties": {"result": schema}, "required": ["result"]});
            if let Some(definitions) = definitions {
                schema["$defs"] = definitions;
            }
        } else {
            schema["type"] = "object".into();
        }
        hosts::output(&mut schema);
        if wrapped {
            // FastMCP's client then hands over the value, and not its wrapper.
            schema["x-fastmcp-wrap-result"] = true.into();
        }
        Ok(Some(OutputSchema { published: schema, wrapped, compiled, is_raw: false, has_bounds }))
    }

    pub fn raw(schema: Value) -> Result<OutputSchema, SchemaError> {
        if schema["type"] != "object" {
            return Err(SchemaError::NotAnObject { role: "output" });
        }
        Ok(OutputSchema {
            compiled: Compiled::raw(&schema)?,
            published: schema,
            wrapped: false,
            is_raw: true,
            has_bounds: true,
        })
    }

    /// Whether `data` travels as `{"result": ..}`. A raw schema describes what travels.
    pub fn wraps(&self, data: &str) -> bool {
        self.wrapped || !data.starts_with('{')
    }

    /// Refuses a result that clients would. A derived type breaks its own schema by a declared
    /// bound, or by a float that has become null in a `Value`. Else it takes a
    /// `Serialize` that disagrees with the schema, which a debug build is enough to find.
    pub fn check(&self, data: &str, is_typed: bool, has_untyped_null: bool) -> Result<(), Misfit> {
        let may_have_lost_float = has_untyped_null && self.compiled.has_floats();
        if is_typed && !may_have_lost_float && !self.has_bounds && !cfg!(debug_assertions) {
            return Ok(());
        }
        let wrapped = (self.is_raw && self.wraps(data)).then(|| format!(r#"{{"result":{data}}}"#));
        match self.compiled.conform(wrapped.as_deref().unwrap_or(data), Rules::EXACT).1 {
            faults if faults.count == 0 => Ok(()),
            faults => {
                let hint = if may_have_lost_float {
                    " (`json!` makes null of NaN and infinity)"
                } else {
                    ""
                };
                Err(Misfit::Result { hint, faults: faults.to_string() })
            }
        }
    }
}
