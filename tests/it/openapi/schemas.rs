//! The schemas that the model is shown.

use mcpfn::SchemaStyle;

use super::*;
use crate::validator::validator;

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// A document whose body is the first of `schemas`.
fn posting(schemas: Value) -> Value {
    let first = schemas.as_object().unwrap().keys().next().unwrap();
    let mut document = with_body("post", "application/json", json!({"schema": reference(first)}));
    document["components"]["schemas"] = schemas;
    document
}

fn schema_of(document: &Value) -> Value {
    definition(&described(document), "it")["inputSchema"].take()
}

#[test]
fn parts_are_merged_and_cycles_are_cut() {
    let schema = schema_of(&posting(json!({
        "Folder": {"allOf": [reference("Named"), {"required": ["size"], "properties": {
            "size": {"type": "integer", "minimum": "0", "exclusiveMinimum": true, "format": "int32"},
            "parent": reference("Folder"),
            "owner": {"allOf": [reference("Named")], "nullable": true},
            "$ref": {"type": "string", "enum": [1, "b"]},
        }}]},
        "Named": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "pattern": "(?<=a)b"}}},
    })));
    let name = json!({"type": "string", "description": "Matching `(?<=a)b`."});
    assert_eq!(schema["required"], json!(["name", "size"]));
    assert_eq!(schema["properties"]["name"], name);
    assert_eq!(schema["properties"]["size"]["minimum"], 1);
    assert_eq!(
        schema["properties"]["owner"],
        json!({"type": "object", "properties": {"name": name}, "required": ["name"]})
    );
    assert_eq!(schema["properties"]["ref"]["enum"], json!(["1", "b"]));
    assert_has(&schema["properties"]["parent"]["description"], "A nested Folder");
}

#[test]
fn a_union_of_bodies_is_laid_flat() {
    let kind = |kind: &str, field: &str| {
        let own = json!({"properties": {"kind": {"const": kind}, field: {"type": "integer"}}, "required": ["kind", field]});
        json!({"allOf": [reference("Pet"), own]})
    };
    let document = posting(json!({
        "Pet": {"oneOf": [reference("Cat"), reference("Dog")]},
        "Cat": kind("cat", "lives"),
        "Dog": kind("dog", "tricks"),
    }));
    let tool = definition(&described(&document), "it");
    assert_eq!(
        tool["inputSchema"]["properties"]["kind"],
        json!({"type": "string", "enum": ["cat", "dog"]})
    );
    assert_eq!(tool["inputSchema"]["required"], json!(["kind"]));
    assert_has(
        tool["description"].as_str().unwrap(),
        r#"Give one of: (kind = "cat", lives), (kind = "dog", tricks)."#,
    );
    assert_eq!(
        Rig::new(&document).sent(json!({"kind": "dog", "tricks": "2"})).body,
        r#"{"kind":"dog","tricks":2}"#
    );
}

#[test]
fn schemas_that_multiply_are_cut_to_size_in_every_style() {
    let node = |_| {
        let links = (0..12).map(|other| (format!("to{other}"), reference(&format!("N{other}"))));
        json!({"properties": links.chain([("any".to_owned(), json!({}))]).collect::<Value>()})
    };
    let document = posting((0..12).map(|number| (format!("N{number}"), node(number))).collect());
    for style in [SchemaStyle::Portable, SchemaStyle::Full, SchemaStyle::OpenAiStrict] {
        let api = parsed(&document).base_url("http://127.0.0.1:1");
        let tool = definition(
            &Builder::new("api", "1").schema_style(style).openapi(api).build().unwrap(),
            "it",
        );
        assert!((10_000..100_000).contains(&tool.to_string().len()), "{}", tool.to_string().len());
        assert_has(&tool, "Its fields are not shown here");
    }
    let deep = json!({"to1": {"to2": {"to3": {"to4": {"any": 1}}}}});
    assert_eq!(Rig::new(&document).sent(deep.clone()).message, deep);
}

/// A schema made of any keywords, whether or not they make sense together.
fn jumble(random: &mut fastrand::Rng, depth: usize) -> Value {
    let types = ["string", "integer", "object", "array", "null", "file", "Boolean"];
    let oddities = [
        json!(1),
        json!("x"),
        json!(true),
        json!(null),
        json!([1, "a", null]),
        json!(-0.5),
        json!({}),
        json!([]),
    ];
    let plain = [
        "enum",
        "const",
        "nullable",
        "minimum",
        "exclusiveMaximum",
        "maxLength",
        "pattern",
        "required",
        "readOnly",
        "default",
        "description",
        "items",
        "properties",
        "type",
        "format",
        "oneOf",
    ];
    let mut schema = json!({});
    for _ in 0..random.usize(..4) {
        let (keyword, value) = match random.usize(..if depth == 0 { 3 } else { 7 }) {
            0 => ("type", json!(types[random.usize(..types.len())])),
            1 => (
                plain[random.usize(..plain.len())],
                oddities[random.usize(..oddities.len())].clone(),
            ),
            2 => ("$ref", reference(["A", "B"][random.usize(..2)])["$ref"].take()),
            3 | 4 => (
                "properties",
                json!({"x": jumble(random, depth - 1), "y": jumble(random, depth - 1)}),
            ),
            5 => (["items", "additionalProperties"][random.usize(..2)], jumble(random, depth - 1)),
            _ => (
                ["allOf", "oneOf", "anyOf"][random.usize(..3)],
                json!([jumble(random, depth - 1), jumble(random, depth - 1)]),
            ),
        };
        schema[keyword] = value;
    }
    schema
}

#[test]
fn any_jumble_gives_a_valid_schema_or_a_reason() {
    let mut random = fastrand::Rng::with_seed(21);
    let mut served = 0;
    for round in 0..300 {
        let document = posting(json!({"A": jumble(&mut random, 3), "B": jumble(&mut random, 2)}));
        let style =
            [SchemaStyle::Portable, SchemaStyle::Full, SchemaStyle::OpenAiStrict][round % 3];
        let api = parsed(&document).base_url("http://127.0.0.1:1");
        match Builder::new("api", "1").schema_style(style).openapi(api).build() {
            Ok(server) => {
                let schema = definition(&server, "it")["inputSchema"].take();
                let _compiles = validator(&schema);
                assert!(!schema.to_string().contains("$ref"), "{schema}");
                served += 1;
            }
            Err(error) => assert_has(error, "leads only to references"),
        }
    }
    assert!(served > 200, "{served}");
}
