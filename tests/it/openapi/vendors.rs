//! What the documents and APIs of real vendors do.

use super::*;
use crate::support::mock::with;

fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn with_schemas(body: Value, schemas: Value) -> Value {
    let mut document = with_body("post", "application/json", json!({"schema": body}));
    document["components"] = json!({"schemas": schemas});
    document
}

fn object(field: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {field: schema}})
}

#[test]
fn a_redirected_post_is_sent_again_or_fails() {
    for (status, to, is_sent) in
        [(301, "/it/", true), (301, "/v2/it", true), (302, "/it/", true), (302, "/login", false)]
    {
        let api = parsed(&with_schemas(object("a", json!({"type": "integer"})), json!({})));
        let rig = Rig::of(api, move |seen| match seen.path.as_str() {
            "/it" => with(plain(status, ""), "location", to),
            _ => plain(200, "{}"),
        });
        assert_eq!(rig.call(json!({"a": 1})).is_error(), !is_sent);
        assert_eq!(rig.mock.count("GET"), 0);
        let bodies = Vec::from_iter(rig.mock.seen(to).into_iter().map(|seen| seen.body));
        assert_eq!(bodies, Vec::from_iter(is_sent.then_some(r#"{"a":1}"#)));
    }
}

#[test]
fn yaml_may_have_numbers_beyond_64_bits() {
    let text = "openapi: 3.0.0\npaths:\n  /it:\n    get:\n      operationId: it\n      parameters:\n      - name: n\n        in: query\n        schema: {type: integer, minimum: -9223372036854776000, maximum: 9223372036854776000, example: 99999999999999999999999}\n";
    let rig = Rig::of(OpenApi::parse(text).unwrap(), |_| plain(200, "{}"));
    assert_eq!(rig.sent(json!({"n": -5})).query, "n=-5");
}

#[test]
fn arguments_have_portable_names_unless_told_otherwise() {
    let document =
        document("get", "/it", json!({"parameters": [{"name": "page[size]", "in": "query"}]}));
    assert_eq!(Rig::new(&document).sent(json!({"page_size": "5"})).parameter("page[size]"), "5");
    let rig = Rig::of(parsed(&document).original_names(), |_| plain(200, "{}"));
    assert_eq!(rig.sent(json!({"page[size]": "5"})).parameter("page[size]"), "5");
}

#[test]
fn a_reply_is_decoded_and_shows_its_version_and_its_pages() {
    for coding in ["gzip", "deflate"] {
        let rig = Rig::of(parsed(&document("get", "/it", json!({}))), move |_| {
            let headers = [
                ("content-encoding", coding),
                ("etag", "\"7\""),
                ("x-next-page", "3"),
                ("set-cookie", "a=b"),
                ("x-ratelimit-count", "9"),
            ];
            headers.iter().fold(plain(200, r#"{"a":"é"}"#), |answer, (name, value)| {
                with(answer, name, value)
            })
        });
        assert_eq!(rig.call(json!({})).text(), "{\"a\":\"é\"}\nETag: \"7\"\nx-next-page: 3");
    }
}

#[test]
fn the_fields_of_subtypes_are_shown() {
    let text = json!({"type": "string"});
    let mut schemas = json!({
        "Pet": object("kind", text.clone()),
        "Cat": {"allOf": [reference("Pet"), object("lives", json!({"type": "integer"}))]},
        "Dog": {"allOf": [reference("Pet"), object("bark", text.clone())]},
        "A": object("a", text.clone()),
        "B": object("b", text),
    });
    schemas["Pet"]["discriminator"] =
        json!({"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat"}});
    let either = json!({"allOf": [reference("A"), {"anyOf": [reference("A"), reference("B")]}]});
    let body =
        json!({"properties": {"pet": reference("Pet"), "cat": reference("Cat"), "either": either}});
    let rig = Rig::new(&with_schemas(body, schemas));
    let shown = rig.properties();
    let fields = |name: &str| {
        Vec::from_iter(shown[name]["properties"].as_object().unwrap().keys().cloned()).join(" ")
    };
    assert_eq!(["pet", "cat", "either"].map(fields), ["kind lives bark", "kind lives", "a b"]);
    assert_has(shown["pet"]["description"].as_str().unwrap(), r#"(kind = "cat"), (kind = "Dog")"#);
    let arguments = json!({"pet": {"kind": "cat", "lives": 9}, "either": {"a": "1", "b": "2"}});
    assert_eq!(rig.sent(arguments.clone()).message, arguments);
}

#[test]
fn an_upload_of_3_1_is_a_file_with_its_name_and_type() {
    for (schema, declared, sent) in [
        (json!({}), json!("text/csv"), "text/csv"),
        (json!({}), json!("image/*"), "application/octet-stream"),
        (json!({}), Value::Null, "application/octet-stream"),
        (json!({"type": "string"}), json!("image/png, image/gif"), "image/png"),
        (json!({"contentMediaType": "text/csv"}), Value::Null, "text/csv"),
        (json!({"type": "string", "contentMediaType": "image/png"}), Value::Null, "image/png"),
    ] {
        let content = json!({"schema": object("file", schema), "encoding": {"file": {"contentType": declared}}});
        let mut document = with_body("post", "multipart/form-data", content);
        document["openapi"] = "3.1.0".into();
        let body = Rig::new(&document).sent(json!({"file": "YSxi"})).body;
        assert_has(body, &format!("filename=\"file\"\r\nContent-Type: {sent}\r\n\r\na,b\r\n"));
    }
}

#[test]
fn a_patch_is_labelled_by_its_shape() {
    let mut document =
        with_body("patch", "application/json-patch+json", json!({"schema": {"type": "object"}}));
    for kind in ["strategic-merge-patch+json", "merge-patch+json", "apply-patch+yaml"] {
        document["paths"]["/it"]["patch"]["requestBody"]["content"]
            [format!("application/{kind}")] = json!({"schema": {"type": "object"}});
    }
    let rig = Rig::new(&document);
    for (body, kind) in
        [(json!({"spec": {"a": null}}), "merge"), (json!([{"op": "remove", "path": "/a"}]), "json")]
    {
        let seen = rig.sent(json!({"body": body}));
        assert_eq!(
            (seen.header("content-type"), &seen.message),
            (&*format!("application/{kind}-patch+json"), &body)
        );
    }
}

#[test]
fn a_variable_of_several_segments_keeps_its_slashes_and_its_form() {
    let rig = Rig::new(&document("delete", "/v1/{name=racks/*/rows/*}:purge", json!({})));
    for other in ["racks/1", "racks/1/rows/..", "racks/1/rows/2/3", "users/1/rows/2"] {
        rig.refusal(json!({"name": other}));
    }
    assert_eq!(
        rig.sent(json!({"name": "racks/a b/rows/2?"})).path,
        "/v1/racks/a%20b/rows/2%3F:purge"
    );
    let parameters = json!({"parameters": [{"name": "name", "in": "path"}]});
    assert_eq!(
        Rig::new(&document("get", "/{+name}", parameters)).sent(json!({"name": "a/b"})).path,
        "/a/b"
    );
}

#[test]
fn an_only_value_is_sent_for_the_model_and_an_example_is_shown() {
    let mut document = with_body("post", "application/json", json!({"example": {"colour": "red"}}));
    document["paths"]["/it"]["post"]["parameters"] = json!([
        {"name": "Version", "in": "header", "required": true, "schema": {"enum": ["2021"]}},
        {"name": "v", "in": "query", "required": true, "schema": {"const": 2}},
        {"name": "q", "in": "query", "allowReserved": true, "schema": {"type": "string"}},
    ]);
    let rig = Rig::new(&document);
    assert_has(rig.properties()["body"]["description"].as_str().unwrap(), r#"{"colour":"red"}"#);
    let seen = rig.sent(json!({"body": {"colour": "blue"}, "q": "100% a/%41"}));
    assert_eq!([seen.header("version"), &seen.query], ["2021", "v=2&q=100%25%20a/%41"]);
}

#[test]
fn an_additional_operation_is_served_and_is_not_taken_for_a_read() {
    let others = json!({"additionalOperations": {"COPY": {"operationId": "it"}}});
    let rig = Rig::new(&json!({"openapi": "3.2.0", "paths": {"/it": others}}));
    assert_eq!(rig.sent(json!({})).verb, "COPY");
    assert_eq!(definition(&rig.server, "it")["annotations"]["readOnlyHint"], false);
}

#[test]
fn what_is_built_stays_small_whatever_the_references_multiply() {
    let each = |count: usize, of: &dyn Fn(usize) -> Value| {
        Value::from_iter((0..count).map(|n| (format!("p{n}"), of(n))))
    };
    let tangle = json!({"properties": each(30, &|n| reference(format!("p{n}")))});
    let mut schemas = each(30, &|_| tangle.clone());
    schemas["Default"] = json!({"type": "string", "default": "x".repeat(100_000)});
    schemas["Wide"] = json!({"properties": each(30, &|_| reference("Default"))});
    let values = Value::from_iter((0..20_000).map(|n| n.to_string()));
    for (body, most) in [
        (reference("p0"), 20_000),
        (json!({"properties": each(30, &|_| reference("Wide"))}), 40_000),
        (object("p0", json!({"type": "string", "enum": values})), 1000),
    ] {
        let tool = definition(&described(&with_schemas(body, schemas.clone())), "it");
        assert!(tool["inputSchema"]["properties"]["p0"].is_object());
        assert!(tool.to_string().len() < most, "{}", tool.to_string().len());
    }
}
