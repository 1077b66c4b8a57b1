//! Other servers and API documents can send any JSON as a schema.

use fastrand::Rng;
use mcpfn_schema::compare::{Direction, breaks};
use mcpfn_schema::flatten::alternatives;
use mcpfn_schema::{input, portable};
use serde_json::{Value, json};

const KEYWORDS: &str = "$ref $ref $defs allOf anyOf oneOf properties properties required type type \
    const enum items prefixItems additionalProperties patternProperties propertyNames description \
    default minimum exclusiveMaximum format pattern a b";
const WORDS: &str = "# #/$defs/a #/$defs/b #/properties/a #/allOf/0 #/anyOf/1 #/none a b null \
    string integer object array";

fn any_json(random: &mut Rng, depth: u32) -> Value {
    let word = |random: &mut Rng, all: &'static str| {
        random.choice(all.split_whitespace().collect::<Vec<_>>()).unwrap()
    };
    match random.u32(..if depth == 0 { 4 } else { 12 }) {
        0 => random.choice([json!(null), json!(true), json!(false), json!(-1.5)]).unwrap(),
        1..=3 => word(random, WORDS).into(),
        4..=6 => (0..random.u32(..4)).map(|_| any_json(random, depth - 1)).collect(),
        _ => (0..random.u32(..6))
            .map(|_| (word(random, KEYWORDS), any_json(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn no_json_makes_anything_panic() {
    let mut random = Rng::with_seed(33);
    let mut with_choices = 0;
    for _ in 0..10_000 {
        let [schema, other] = [4, 3].map(|depth| any_json(&mut random, depth));
        let found = alternatives(&schema, &schema).unwrap();
        with_choices += usize::from(found.len() > 1);
        for flat in found {
            let merged = flat.merged();
            let is_gone = |keyword| merged.get(keyword).is_none();
            assert!(["$ref", "allOf", "anyOf", "oneOf"].iter().all(is_gone), "{schema}");
            assert!(flat.unions.is_empty(), "{schema}");
        }
        assert_eq!(portable::input(&schema)["type"], "object", "{schema}");
        assert!(input::made_portable(&schema).into_iter().all(|made| made["type"] == "object"));
        for direction in [Direction::Input, Direction::Output] {
            // Each is worded for a person.
            assert!(breaks(&schema, &other, direction).iter().all(|change| change.contains(' ')));
        }
    }
    assert!(with_choices > 100, "{with_choices}");
}

#[test]
fn outer_keywords_win_and_properties_add_up() {
    let schema = json!({
        "$defs": {"base": {"title": "inner", "properties": {"a": {"minimum": 1}}, "required": ["a"]}},
        "title": "outer",
        "properties": {"a": {"type": "integer"}},
        "allOf": [{"$ref": "#/$defs/base"}],
        "anyOf": [{"required": ["b"]}, false, {"type": "null"}],
    });
    let found = alternatives(&schema, &schema).unwrap();
    let object = json!({
        "title": "outer",
        "properties": {"a": {"allOf": [{"type": "integer"}, {"minimum": 1}]}},
        "required": ["a", "b"],
    });
    assert_eq!(
        Vec::from_iter(found.iter().map(|flat| flat.merged())),
        [object, json!({"type": "null"})]
    );
}

#[test]
fn unions_that_multiply_are_refused_and_count_as_a_break() {
    let choice = json!({"anyOf": [{"minimum": 1}, {"maximum": 0}]});
    let schema = json!({"allOf": vec![choice; 40]});
    assert!(alternatives(&schema, &schema).is_err());
    assert_eq!(breaks(&json!({}), &schema, Direction::Input).len(), 1);
}

#[test]
fn a_break_is_found_behind_any_reference() {
    let with = |argument: Value| {
        let nullable = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        json!({"$defs": {"base": {"type": "object"}, "nullable": nullable}, "properties": {"x": argument}})
    };
    let subtypes = |type_of_b: &str| {
        let subtype = |name: &str, kind: &str| json!({"$ref": "#/$defs/base", "properties": {name: {"type": kind}}});
        json!({"$ref": "#/$defs/base", "oneOf": [subtype("a", "string"), subtype("b", type_of_b)]})
    };
    for (old, new) in [
        (subtypes("string"), subtypes("integer")),
        (json!({"type": "string"}), json!({"$ref": "#elsewhere"})),
        (
            json!({"$ref": "#/$defs/nullable"}),
            json!({"$ref": "#/$defs/nullable", "type": "string"}),
        ),
    ] {
        assert_eq!(breaks(&with(old), &with(new.clone()), Direction::Input).len(), 1, "{new}");
    }
}

#[test]
fn a_wide_union_is_followed_but_several_together_are_refused() {
    let wide = json!({"anyOf": Vec::from_iter((0..4000).map(|value| json!({"const": value})))});
    assert_eq!(alternatives(&wide, &wide).unwrap().len(), 4000);
    let several = json!({"allOf": vec![wide; 12]});
    assert!(alternatives(&several, &several).is_err());
}

#[test]
fn comparing_nested_unions_ends_and_counts_as_a_break() {
    let nested = |leaf: &str| {
        let level = |number: usize| {
            let inner = json!({"$ref": format!("#/$defs/{}", number + 1)});
            let branch =
                |name: &str| json!({"type": "object", "properties": {name: inner, "next": inner}});
            (number.to_string(), json!({"anyOf": [branch("a"), branch("b"), branch("c")]}))
        };
        let mut definitions: Value = (0..30).map(level).collect();
        definitions["30"] = json!({"type": leaf});
        json!({"$ref": "#/$defs/0", "$defs": definitions})
    };
    let found = breaks(&nested("string"), &nested("integer"), Direction::Input);
    assert_eq!(found, ["the input has too many alternatives to be compared"]);
}
