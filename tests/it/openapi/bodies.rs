//! The exact request for each type of body.

use super::*;

const FORM: &str = "application/x-www-form-urlencoded";

/// The body, with `|` for each boundary and line break.
fn parts(seen: &Seen) -> String {
    let boundary =
        seen.header("content-type").strip_prefix("multipart/form-data; boundary=").unwrap();
    let body = seen.body.replace(&format!("--{boundary}"), "").replace("\r\n", "|");
    body.replace("Content-Disposition: form-data; ", "")
}

#[test]
fn json_keeps_nulls_and_digits_and_gets_repairs() {
    let schema = json!({"type": "object", "properties": {
        "id": {"type": "integer", "readOnly": true},
        "note": {"type": "string", "nullable": true},
        "name": {"type": "string"},
        "size": {"type": "number"},
        "tags": {"type": "array", "items": {"type": "string"}},
    }, "required": ["id"]});
    let rig =
        Rig::new(&with_body("patch", "application/merge-patch+json", json!({"schema": schema})));
    assert_eq!(rig.properties()["note"]["anyOf"], json!([{"type": "string"}, {"type": "null"}]));
    let arguments = r#"{"note": null, "name": null, "size": 0.10000000000000000001, "tags": "[\"a\"]", "toolCallId": 1}"#;
    call_raw(&rig.server, "it", arguments);
    let seen = rig.mock.last().unwrap();
    assert_eq!(seen.body, r#"{"note":null,"size":0.10000000000000000001,"tags":["a"]}"#);
    assert_eq!(seen.header("content-type"), "application/merge-patch+json");
    assert_eq!(rig.sent(json!({})).body, "{}");
}

#[test]
fn a_body_without_fields_is_one_argument() {
    for (media_type, schema, body, sent) in [
        ("application/json", json!({"type": "array"}), json!([1, 2]), "[1,2]"),
        ("application/json", json!({"type": "object"}), json!({"a": 1}), r#"{"a":1}"#),
        ("text/plain", json!({"type": "string"}), json!("a\nb"), "a\nb"),
        ("application/xml", json!({"properties": {"a": {}}}), json!("<a/>"), "<a/>"),
        ("application/octet-stream", json!({}), json!("aG\nk"), "hi"),
        (FORM, json!({"type": "object"}), json!({"a": "b c"}), "a=b%20c"),
    ] {
        let seen = Rig::new(&with_body("post", media_type, json!({"schema": schema})))
            .sent(json!({"body": body}));
        assert_eq!([seen.header("content-type"), &seen.body], [media_type, sent]);
    }
}

#[test]
fn an_optional_body_may_be_left_out() {
    let schema = json!({"properties": {"a": {"type": "integer"}}, "required": ["a"], "additionalProperties": {"type": "string"}});
    let body = json!({"content": {"*/*": {"schema": schema}}});
    let rig = Rig::new(&document("post", "/it", json!({"requestBody": body})));
    let seen = rig.sent(json!({}));
    assert_eq!([seen.header("content-type"), seen.header("content-length")], ["", "0"]);
    let seen = rig.sent(json!({"a": 1, "other": "x"}));
    assert_eq!(
        [seen.header("content-type"), &seen.body],
        ["application/json", r#"{"a":1,"other":"x"}"#]
    );
}

#[test]
fn a_form_nests_as_its_encoding_says() {
    let or_unset = json!({"anyOf": [{"type": "integer"}, {"type": "string", "enum": [""]}]});
    let list = json!({"type": "array"});
    let content = json!({
        "schema": {"properties": {"items": list, "to": list, "csv": list, "meta": {"type": "object"}, "limit": or_unset}},
        "encoding": {"items": {"style": "deepObject", "explode": true}, "csv": {"explode": false}},
    });
    let arguments = json!({"items": [{"price": "p&q", "tax": {"on": true}}], "to": ["+1", "2"], "csv": [1, 2], "meta": {"a": 1}, "limit": ""});
    let seen = Rig::new(&with_body("post", FORM, content)).sent(arguments);
    assert_eq!(seen.header("content-type"), FORM);
    assert_eq!(
        seen.body.replace("%5B", "[").replace("%5D", "]"),
        "items[0][price]=p%26q&items[0][tax][on]=true&to=%2B1&to=2&csv=1,2&meta=%7B%22a%22%3A1%7D&limit="
    );
}

#[test]
fn a_multipart_form_carries_files() {
    let file = json!({"type": "string", "format": "binary"});
    let content = json!({
        "schema": {"properties": {"title": {"type": "string"}, "meta": {"type": "object"}, "cover": file, "pages": {"type": "array", "items": file}}},
        "encoding": {"cover": {"contentType": "image/gif, image/png"}},
    });
    let rig = Rig::new(&with_body("post", "multipart/form-data", content));
    assert_has(
        rig.refusal(json!({"cover": "/etc/hosts?"})),
        "`cover` must be a file's bytes in base64",
    );
    let pages = ["data:text/markdown;name=a%22%0Ab.md,# One\ntwo", "data:text/plain;base64,aGk="];
    assert_eq!(
        parts(&rig.sent(json!({"title": "é", "meta": {"a": 1}, "cover": "R0lG", "pages": pages}))),
        concat!(
            r#"|name="title"||é||name="meta"|Content-Type: application/json||{"a":1}|"#,
            r#"|name="cover"; filename="cover"|Content-Type: image/gif||GIF|"#,
            "|name=\"pages\"; filename=\"a%22 b.md\"|Content-Type: text/markdown||# One\ntwo|",
            r#"|name="pages"; filename="pages"|Content-Type: text/plain||hi|--|"#,
        )
    );
}

#[test]
fn json_is_preferred_until_there_is_a_file() {
    let text = json!({"type": "string"});
    let mut document = with_body(
        "post",
        "multipart/form-data",
        json!({"schema": {"properties": {"text": text, "file": {"type": "string", "contentEncoding": "binary"}}}}),
    );
    document["paths"]["/it"]["post"]["requestBody"]["content"]["application/json"] =
        json!({"schema": {"properties": {"text": text}}});
    let rig = Rig::new(&document);
    assert_eq!(rig.sent(json!({"text": "a"})).body, r#"{"text":"a"}"#);
    assert_has(
        parts(&rig.sent(json!({"text": "a", "file": "aGk="}))),
        r#"name="text"||a||name="file"; filename"#,
    );
}

#[test]
fn swagger_has_bodies_and_forms_among_its_parameters() {
    let rig = |parameters| Rig::new(&swagger("post", "/it", json!({"parameters": parameters})));
    let body = json!({"name": "pet", "in": "body", "schema": {"properties": {"name": {"type": "string"}}}});
    assert_eq!(rig(json!([body])).sent(json!({"name": "Rex"})).body, r#"{"name":"Rex"}"#);

    let ids = json!({"name": "ids", "in": "formData", "type": "array", "required": true});
    let form = rig(json!([ids]));
    assert_has(form.refusal(json!({})), "ids");
    assert_eq!(form.sent(json!({"ids": [1, 2]})).body, "ids=1,2");

    let upload = rig(json!([ids, {"name": "f", "in": "formData", "type": "file"}]));
    assert_eq!(
        parts(&upload.sent(json!({"ids": [1, 2], "f": "aGk="}))),
        r#"|name="ids"||1,2||name="f"; filename="f"|Content-Type: application/octet-stream||hi|--|"#
    );
}

#[test]
fn fields_that_the_schema_allows_but_does_not_list_are_sent() {
    for more in [
        json!({"discriminator": {"propertyName": "a"}}),
        json!({"patternProperties": {"^b": {}}}),
        json!({"required": ["b"]}),
    ] {
        let schema = json!({"allOf": [{"properties": {"a": {}}}, more]});
        let rig = Rig::new(&with_body("post", "application/json", json!({"schema": schema})));
        assert_eq!(rig.sent(json!({"a": 1, "b": 2})).body, r#"{"a":1,"b":2}"#);
    }
}
