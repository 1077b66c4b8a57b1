//! Schemas that the user wrote.

use mcpfn::prelude::*;
use mcpfn::{BuildError, Builder, Item, Server};

use crate::support::*;

fn server(schema: Value) -> Result<Server, BuildError> {
    let echo = Item::tool("echo", |_, arguments: Value| async move { Ok(arguments.to_string()) });
    Builder::new("raw", "1").item(echo.input_schema(schema)).build()
}

#[test]
fn another_draft_is_refused_and_not_misread() {
    let with = |property: Value| json!({"type": "object", "properties": {"x": property}});
    for (schema, why) in [
        (
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}),
            "draft-07",
        ),
        (with(json!({"$schema": "https://json-schema.org/draft/2019-09/schema"})), "2019-09"),
        (with(json!({"minimum": 0, "exclusiveMinimum": true})), "the bound itself"),
        (with(json!({"$recursiveRef": "#"})), "older draft"),
        (with(json!({"$id": "inner", "items": {"$ref": "#"}})), "inner `$id`"),
    ] {
        assert_has(server(schema).err().unwrap(), why);
    }
    let current = "https://json-schema.org/draft/2020-12/schema";
    server(json!({"$schema": current, "type": "object", "properties": {"$schema": {}}})).unwrap();
}

/// There are 2^60 paths through each of these, so anything but linear time never ends.
#[test]
fn references_may_branch_at_every_level() {
    for keyword in ["anyOf", "allOf"] {
        let mut schema = json!({"type": "object", "properties": {"x": {"$ref": "#/$defs/a0"}}});
        for (level, name) in (0..=60).flat_map(|level| [(level, "a"), (level, "b")]) {
            let next =
                ["a", "b"].map(|name| json!({"$ref": format!("#/$defs/{name}{}", level + 1)}));
            schema["$defs"][format!("{name}{level}")] =
                if level == 60 { json!({"enum": [1, 2]}) } else { json!({keyword: next}) };
        }
        let server = server(schema).unwrap();
        assert_eq!(call(&server, "echo", json!({"x": 2})).text(), r#"{"x":2}"#);
        assert_has(call(&server, "echo", json!({"x": []})).text(), "`x`: expected one of 1, 2,");
        assert!(call(&server, "echo", json!({"x": 3})).is_error());
    }
}

#[test]
fn a_long_chain_of_types_is_fine_and_one_of_bare_references_is_refused() {
    let chain = |link: fn(Value) -> Value| {
        let mut schema = json!({"type": "object", "$ref": "#/$defs/0", "$defs": {"5000": {}}});
        for level in 0..5000 {
            schema["$defs"][level.to_string()] =
                link(json!({"$ref": format!("#/$defs/{}", level + 1)}));
        }
        server(schema)
    };
    chain(|next| json!({"properties": {"next": next}})).unwrap();
    assert_has(chain(|next| next).err().unwrap(), "more than 256 references");
}

#[test]
fn unevaluated_properties_follow_the_standard() {
    let one = |name: &str| json!({"properties": {name: {"const": 1}}, "required": [name]});
    // Each allowed object is written as the values of `a`, `b` and `c`, with 0 for an absent one.
    for (mut schema, allowed) in [
        (json!({"anyOf": [one("a"), one("b")]}), "010 100 110"),
        (json!({"oneOf": [one("a"), one("b")]}), "010 100"),
        (json!({"allOf": [one("a")], "required": ["b"]}), ""),
        (json!({"if": one("a"), "then": one("b"), "else": one("c")}), "001 110"),
        (
            json!({"allOf": [{"additionalProperties": {"const": 1}}]}),
            "000 001 010 011 100 101 110 111",
        ),
        (
            json!({"allOf": [{"unevaluatedProperties": {"const": 2}}]}),
            "000 002 020 022 200 202 220 222",
        ),
        (json!({"not": {"not": one("a")}, "patternProperties": {"^b": {}}}), ""),
    ] {
        schema["type"] = "object".into();
        schema["unevaluatedProperties"] = false.into();
        let server = server(schema.clone()).unwrap();
        for [a, b, c] in (0..27).map(|case| [case / 9, case / 3 % 3, case % 3]) {
            let members = [("a", a), ("b", b), ("c", c)];
            let sent: Value = members.into_iter().filter(|(_, value)| *value > 0).collect();
            let is_taken = !call(&server, "echo", sent.clone()).is_error();
            assert_eq!(
                is_taken,
                allowed.contains(&format!("{a}{b}{c}")),
                "{sent} against {schema}"
            );
        }
    }
}
