//! The exact request for each place and style of parameter.

use super::*;

/// What is sent for a string, a list and an object.
fn expansions(place: &str, style: &str, explode: bool) -> [String; 3] {
    let parameter =
        json!({"name": "id", "in": place, "style": style, "explode": explode, "schema": {}});
    let path = if place == "path" { "/{id}" } else { "/" };
    let rig = Rig::new(&document("get", path, json!({"parameters": [parameter]})));
    [json!("a b"), json!([3, 4]), json!({"R": 1, "G": "x,y"})].map(|id| {
        let seen = rig.sent(json!({"id": id}));
        match place {
            "path" => seen.path[1..].to_owned(),
            "query" => seen.query,
            "header" => seen.header("id").to_owned(),
            _ => seen.header("cookie").to_owned(),
        }
    })
}

#[test]
fn every_style_is_written_as_the_specification_says() {
    for (place, style, explode, expected) in [
        ("path", "simple", false, ["a%20b", "3,4", "R,1,G,x%2Cy"]),
        ("path", "simple", true, ["a%20b", "3,4", "R=1,G=x%2Cy"]),
        ("path", "label", false, [".a%20b", ".3,4", ".R,1,G,x%2Cy"]),
        ("path", "label", true, [".a%20b", ".3.4", ".R=1.G=x%2Cy"]),
        ("path", "matrix", false, [";id=a%20b", ";id=3,4", ";id=R,1,G,x%2Cy"]),
        ("path", "matrix", true, [";id=a%20b", ";id=3;id=4", ";R=1;G=x%2Cy"]),
        ("query", "form", false, ["id=a%20b", "id=3,4", "id=R,1,G,x%2Cy"]),
        ("query", "form", true, ["id=a%20b", "id=3&id=4", "R=1&G=x%2Cy"]),
        ("query", "spaceDelimited", false, ["id=a%20b", "id=3%204", "id=R%201%20G%20x%2Cy"]),
        ("query", "pipeDelimited", false, ["id=a%20b", "id=3%7C4", "id=R%7C1%7CG%7Cx%2Cy"]),
        ("query", "pipeDelimited", true, ["id=a%20b", "id=3&id=4", "R=1&G=x%2Cy"]),
        (
            "query",
            "deepObject",
            true,
            ["id=a%20b", "id%5B0%5D=3&id%5B1%5D=4", "id%5BR%5D=1&id%5BG%5D=x%2Cy"],
        ),
        ("header", "simple", false, ["a b", "3,4", "R,1,G,x,y"]),
        ("header", "simple", true, ["a b", "3,4", "R=1,G=x,y"]),
        ("cookie", "form", false, ["id=a%20b", "id=3,4", "id=R,1,G,x%2Cy"]),
        ("cookie", "form", true, ["id=a%20b", "id=3; id=4", "R=1; G=x%2Cy"]),
    ] {
        assert_eq!(expansions(place, style, explode), expected, "{place} {style} {explode}");
    }
}

#[test]
fn swagger_has_its_own_formats() {
    for (format, expected) in [
        (json!(null), "id=3,4"),
        (json!("ssv"), "id=3%204"),
        (json!("tsv"), "id=3%094"),
        (json!("pipes"), "id=3%7C4"),
        (json!("multi"), "id=3&id=4"),
    ] {
        let parameter = json!({"name": "id", "in": "query", "type": "array", "items": {"type": "integer"}, "collectionFormat": format});
        let rig = Rig::new(&swagger("get", "/", json!({"parameters": [parameter]})));
        assert_eq!(rig.sent(json!({"id": [3, "4"]})).query, expected);
    }
}

#[test]
fn a_query_holds_only_what_was_given() {
    let parameters = json!([
        {"name": "filter", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}},
        {"name": "next", "in": "query", "allowReserved": true, "schema": {"type": "string"}},
        {"name": "limit", "in": "query", "schema": {"type": "integer", "default": 20, "nullable": true}},
        {"name": "all", "in": "query", "schema": {"type": "boolean"}},
    ]);
    let rig = Rig::new(&document("get", "/it?fixed#variant", json!({"parameters": parameters})));
    assert_eq!(rig.sent(json!({"limit": null})).query, "fixed");
    assert_eq!(
        rig.sent(json!({"filter": {"a": [1]}, "next": "/a?b=c&d#e", "all": "false"})).query,
        "fixed&filter=%7B%22a%22%3A%5B1%5D%7D&next=/a?b=c%26d%23e&all=false"
    );
    call_raw(&rig.server, "it", r#"{"limit": 123456789012345678901}"#);
    assert_eq!(rig.mock.last().unwrap().query, "fixed&limit=123456789012345678901");
}

#[test]
fn an_argument_stays_in_its_place() {
    let parameters = json!([
        {"name": "X-Note", "in": "header", "schema": {"type": "string"}},
        {"name": "theme", "in": "cookie", "schema": {"type": "string"}},
        {"name": "Host", "in": "header", "schema": {"type": "string"}},
    ]);
    let rig = Rig::new(&document("get", "/users/{id}/posts", json!({"parameters": parameters})));
    for id in ["", ".", "..", "../admin", "a/../../b", "..\\a"] {
        assert_has(rig.refusal(json!({"id": id})), "`id` is part of the URL's path");
    }
    assert_has(
        rig.refusal(json!({"id": "1", "X-Note": "a\r\nX-Admin: 1"})),
        "`X-Note` is sent as a header",
    );
    let seen = rig.sent(json!({"id": "a/b?c#%2e{id}é", "theme": "x; admin=1"}));
    assert_eq!(seen.path, "/users/a%2Fb%3Fc%23%252e%7Bid%7D%C3%A9/posts");
    assert_eq!(seen.header("cookie"), "theme=x%3B%20admin=1");
    assert!(rig.properties().get("Host").is_none());
}

#[test]
fn names_that_clash_all_stay_reachable() {
    let mut document = with_body(
        "put",
        "application/json",
        json!({"schema": {"properties": {"id": {"type": "integer"}}}}),
    );
    let mut item = document["paths"]["/it"].take();
    item["parameters"] =
        json!([{"name": "id", "in": "query", "required": true}, {"name": "id", "in": "path"}]);
    item["put"]["parameters"] =
        json!([{"name": "id", "in": "query", "schema": {"type": "string"}}]);
    document["paths"] = json!({"/{id}": item});
    let rig = Rig::new(&document);
    assert_eq!(definition(&rig.server, "it")["inputSchema"]["required"], json!(["id"]));
    let seen = rig.sent(json!({"id": "p", "id_query": "q", "id_body": 3}));
    assert_eq!([seen.path, seen.query, seen.body], ["/p", "id=q", r#"{"id":3}"#]);
}

#[test]
fn servers_give_the_base_url() {
    let mock = mock(|_| plain(200, "{}"));
    let host = mock.origin.trim_start_matches("http://");
    let path_of = |api| {
        call(&server_of(api), "it", json!({}));
        mock.last().unwrap().path
    };
    let mut new = document("get", "/it", json!({}));
    let variables = json!({"host": {"default": "127.0.0.1:1"}, "version": {"default": 2}});
    new["servers"] = json!([{"url": "http://{host}/v{version}/", "variables": variables}]);
    assert_eq!(path_of(parsed(&new).server_variable("host", host)), "/v2/it");
    new["paths"]["/it"]["get"]["servers"] = json!([{"url": format!("{}/own", mock.origin)}]);
    assert_eq!(path_of(parsed(&new)), "/own/it");
    assert_eq!(path_of(parsed(&new).base_url(format!("{}/other/", mock.origin))), "/other/it");

    let mut old = swagger("get", "/it", json!({"schemes": ["http"]}));
    old["host"] = host.into();
    old["basePath"] = "/api".into();
    assert_eq!(path_of(parsed(&old)), "/api/it");
}

#[test]
fn awkward_names_can_be_made_portable() {
    let parameters = ["at<", "at>", "page[size]"].map(|name| json!({"name": name, "in": "query"}));
    let api = parsed(&document("get", "/", json!({"parameters": parameters}))).portable_names();
    let seen =
        Rig::of(api, |_| plain(200, "{}")).sent(json!({"at_lt": 1, "at_gt": 2, "page_size": 3}));
    assert_eq!(seen.query, "at%3C=1&at%3E=2&page%5Bsize%5D=3");
}

#[test]
fn an_unknown_argument_is_refused_and_not_dropped() {
    let status = json!({"name": "status", "in": "query", "schema": {"type": "string"}});
    let rig = Rig::new(&document("delete", "/things", json!({"parameters": [status]})));
    assert_has(
        rig.refusal(json!({"filter": "old"})),
        "`filter`: unknown key; the keys here are `status`",
    );
    assert_eq!(rig.sent(json!({"toolCallId": "c1"})).path, "/things");
    let bare = Rig::new(&document("delete", "/things", json!({})));
    assert_has(bare.refusal(json!({"filter": "old"})), "`filter`: unknown key");
}

#[test]
fn a_parameter_whose_name_is_blank_costs_nothing() {
    let parameters = json!([{"name": "", "in": "header"}, {"name": "", "in": "query"}, {"name": "a", "in": "query"}]);
    let rig = Rig::new(&document("get", "/", json!({"parameters": parameters})));
    assert_eq!(rig.sent(json!({"a": 1})).query, "a=1");
}
