//! What hosts are shown.

use std::collections::{BTreeMap, HashMap};

use mcpfn::SchemaStyle;
use mcpfn::prelude::*;

use crate::support::*;

#[data]
struct Address {
    /// The town.
    city: String,
}

#[data]
struct Tree {
    label: Option<String>,
    children: Vec<Tree>,
}

#[data]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Takes its time.
    Slow,
    /// Cuts corners.
    Fast,
}

#[data]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { radius: f64 },
    Square { side: f64 },
}

#[data]
#[serde(deny_unknown_fields)]
#[schemars(title = "Odd")]
struct Odd {
    #[schemars(extend("exclusiveMinimum" = 0))]
    count: i32,
    #[schemars(extend("exclusiveMaximum" = 1.0))]
    share: f64,
}

/// Checks the schema of a parameter `x` of each type, and whether it is required.
macro_rules! cases {
    ($($name:ident: $(#[$arg:meta])* $ty:ty => $required:literal, $schema:tt;)*) => {$(
        #[test]
        fn $name() {
            #[tool]
            fn probe($(#[$arg])* _x: $ty) {}
            let schema = &definition(&server!(probe).build().unwrap(), "probe")["inputSchema"];
            assert_eq!(schema["properties"]["x"], json!($schema), "{schema:#}");
            assert_eq!(schema["required"] == json!(["x"]), $required);
            assert!(schema.as_object().unwrap().keys().all(|key| ["type", "properties", "required"].contains(&key.as_str())));
        }
    )*};
}

#[data]
enum Unit {
    #[serde(rename = "")]
    Count,
    #[serde(rename = "kg")]
    Kilogram,
}

fn any_value() -> Value {
    json!({"description": "Any JSON value.", "anyOf": [
        {"type": "string"}, {"type": "number"}, {"type": "boolean"},
        {"type": "array", "items": {"minLength": 0}},
        {"type": "object", "additionalProperties": {"minLength": 0}},
        {"type": "null"},
    ]})
}

type Maybe<T> = Option<T>;

cases! {
    structs_are_inlined: Address => true,
        {"type": "object", "properties": {"city": {"type": "string", "description": "The town."}}, "required": ["city"]};
    recursion_is_cut: Tree => true, {"type": "object", "required": ["children"], "properties": {
        "label": {"type": "string"},
        "children": {"type": "array", "items": {"type": "object", "additionalProperties": any_value(), "description": "A nested Tree, of the same form as the Tree that holds it."}},
    }};
    an_option_is_the_plain_type: Option<u32> => false, {"type": "integer", "minimum": 0};
    an_option_is_known_by_type_not_spelling: Maybe<Speed> => false,
        {"type": "string", "enum": ["slow", "fast"], "description": "\"slow\": Takes its time. \"fast\": Cuts corners."};
    integer_formats_go: usize => true, {"type": "integer", "minimum": 0};
    other_formats_are_said: url::Url => true, {"type": "string", "description": "Format uri."};
    date_time_stays: chrono::DateTime<chrono::Utc> => true, {"type": "string", "format": "date-time", "description": "Format date-time."};
    any_value_is_no_boolean_schema: Value => true, (any_value());
    a_huge_bound_is_only_said: #[arg(min = 1, max = 9223372036854775807)] u64 => true,
        {"type": "integer", "minimum": 1, "description": "At least 1, at most 9223372036854775807."};
    an_enum_with_an_empty_member_is_only_said: Unit => true, {"type": "string", "description": "One of \"\", \"kg\"."};
    a_shared_pattern_stays: #[arg(pattern = r"^\d+$")] String => true,
        {"type": "string", "pattern": r"^\d+$", "description": r"Matching `^\d+$`."};
    another_pattern_is_only_said: #[arg(pattern = "(?i)^a$")] String => true,
        {"type": "string", "description": "Matching `(?i)^a$`."};
    enums_with_data_are_any_of: Shape => true, {"anyOf": [
        {"type": "object", "properties": {"radius": {"type": "number"}, "kind": {"type": "string", "enum": ["circle"]}}, "required": ["kind", "radius"]},
        {"type": "object", "properties": {"side": {"type": "number"}, "kind": {"type": "string", "enum": ["square"]}}, "required": ["kind", "side"]},
    ]};
    a_tuple_has_one_items: (f64, f64) => true,
        {"type": "array", "minItems": 2, "maxItems": 2, "items": {"type": "number"}, "description": "Exactly 2 items."};
    a_mixed_tuple_says_its_order: (String, bool) => true, {"type": "array", "minItems": 2, "maxItems": 2,
        "items": {"anyOf": [{"type": "string"}, {"type": "boolean"}]}, "description": "In order: string, boolean. Exactly 2 items."};
    defaults_and_bounds_are_said: #[doc = "How many"] #[arg(default = 10, min = 1, max = 100)] usize => false,
        {"type": "integer", "minimum": 1, "maximum": 100, "description": "How many. At least 1, at most 100. Default: 10."};
    exclusive_bounds_titles_and_closed_objects_go: Odd => true, {"type": "object", "required": ["count", "share"], "properties": {
        "count": {"type": "integer", "minimum": 1, "description": "More than 0."},
        "share": {"type": "number", "maximum": 1.0, "description": "Less than 1."},
    }};
    maps_have_no_property_names: BTreeMap<u8, bool> => true,
        {"type": "object", "additionalProperties": {"type": "boolean"}, "description": "Keys match `^\\d+$`."};
    free_maps_are_said_to_be_open: HashMap<String, Value> => true, {"type": "object", "additionalProperties": any_value()};
}

mod items {
    use super::*;

    #[tool]
    fn nothing() {}

    #[tool]
    fn keywords(
        _title: String,
        r#type: bool,
        _default: Option<bool>,
        #[arg(rename = "$ref")] _reference: Option<bool>,
    ) -> bool {
        r#type
    }

    #[tool]
    fn draw(#[arg(flatten)] shape: Shape, _fill: bool) -> Shape {
        shape
    }

    #[tool(rename_all = "camelCase")]
    fn plan(
        home_address: Address,
        #[arg(default = 3)] _days: u8,
        _extra: Option<HashMap<String, u8>>,
    ) -> Option<Tree> {
        Some(Tree { label: Some(home_address.city), children: vec![] })
    }
}

fn input(name: &str, style: SchemaStyle) -> Value {
    definition(&server!(items).schema_style(style).build().unwrap(), name)["inputSchema"].take()
}

#[test]
fn no_parameters_is_an_empty_object() {
    assert_eq!(
        input("nothing", SchemaStyle::Portable),
        json!({"type": "object", "properties": {}})
    );
}

#[test]
fn parameters_named_like_keywords_survive() {
    let properties = json!({"title": {"type": "string"}, "type": {"type": "boolean"}, "default": {"type": "boolean"}, "$ref": {"type": "boolean"}});
    assert_eq!(input("keywords", SchemaStyle::Portable)["properties"], properties);
}

#[test]
fn the_root_is_never_a_union_but_is_still_enforced() {
    let expected = json!({
        "type": "object",
        "properties": {"fill": {"type": "boolean"}, "radius": {"type": "number"}, "kind": {"type": "string", "enum": ["circle", "square"]}, "side": {"type": "number"}},
        "required": ["fill", "kind"],
        "description": "Give one of: (kind = \"circle\", radius), (kind = \"square\", side).",
    });
    assert_eq!(input("draw", SchemaStyle::Portable), expected);
    let server = server!(items).build().unwrap();
    assert_eq!(
        call(&server, "draw", json!({"fill": true, "kind": "square", "side": "2"})).structured(),
        &json!({"kind": "square", "side": 2.0})
    );
    assert_has(
        call(&server, "draw", json!({"fill": true, "kind": "square", "radius": 2})).text(),
        "`side`: missing",
    );
}

#[test]
fn the_full_style_is_left_as_derived() {
    let schema = input("plan", SchemaStyle::Full);
    assert_eq!(schema["properties"]["homeAddress"], json!({"$ref": "#/$defs/Address"}));
    assert_eq!(schema["properties"]["days"]["default"], 3);
    assert_eq!(schema["$defs"]["Address"]["required"], json!(["city"]));
}

#[test]
fn even_in_the_full_style_a_property_is_an_object() {
    #[data]
    struct Payload {
        data: Value,
    }
    #[tool]
    fn store(#[arg(flatten)] _payload: Payload) {}
    let server = server!(store).schema_style(SchemaStyle::Full).build().unwrap();
    assert_eq!(definition(&server, "store")["inputSchema"]["properties"], json!({"data": {}}));
}

#[test]
fn the_strict_style_closes_objects_and_requires_everything() {
    let schema = input("plan", SchemaStyle::OpenAiStrict);
    assert_eq!(schema["required"], json!(["homeAddress", "days", "extra"]));
    assert_eq!(
        (
            &schema["additionalProperties"],
            &schema["properties"]["homeAddress"]["additionalProperties"]
        ),
        (&json!(false), &json!(false))
    );
    assert_eq!(
        schema["properties"]["extra"],
        json!({"anyOf": [{"type": "string"}, {"type": "null"}], "description": "A JSON object, written as a string."})
    );
    let server = server!(items).schema_style(SchemaStyle::OpenAiStrict).build().unwrap();
    assert!(
        !call(
            &server,
            "plan",
            json!({"homeAddress": {"city": "Oslo"}, "days": null, "extra": "{\"a\":1}"})
        )
        .is_error()
    );
}

#[test]
fn output_schemas_keep_null_and_recursion() {
    let server = server!(items).build().unwrap();
    let schema = &definition(&server, "plan")["outputSchema"];
    assert_eq!(schema["required"], json!(["result"]));
    assert_eq!(schema["properties"]["result"]["anyOf"][1], json!({"type": "null"}));
    assert_eq!(
        schema["$defs"]["Tree"]["properties"]["label"],
        json!({"anyOf": [{"type": "string"}, {"type": "null"}]})
    );
    assert_eq!(
        schema["$defs"]["Tree"]["properties"]["children"]["items"],
        json!({"$ref": "#/$defs/Tree"})
    );
    assert_eq!(definition(&server, "draw")["outputSchema"]["type"], "object");
    assert_eq!(definition(&server, "nothing").get("outputSchema"), None);
}
