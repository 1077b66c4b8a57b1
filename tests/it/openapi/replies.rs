//! What the model gets of each kind of reply.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use super::*;
use crate::support::mock::with;
use crate::validator::validator;

fn api() -> OpenApi {
    let schema = json!({"properties": {"id": {"type": "integer"}, "name": {"type": "string"}}, "required": ["id"]});
    let responses = json!({"200": {"content": {"application/json": {"schema": schema}}}});
    parsed(&document("get", "/it", json!({"responses": responses})))
}

fn reply_to(api: OpenApi, media_type: &'static str, body: &'static str) -> Reply {
    Rig::of(api, move |_| with(plain(200, body), "content-type", media_type)).call(json!({}))
}

#[test]
fn each_media_type_becomes_its_own_kind_of_content() {
    let reply = |media_type, body| reply_to(api(), media_type, body);
    let data = reply("application/hal+json", "\u{feff}{\n  \"id\": \"a b\"\n}");
    assert_eq!(
        (data.structured(), data.text()),
        (&json!({"id": "a b"}), r#"{"id":"a b"}"#.to_owned())
    );
    assert_eq!(reply("text/html", "[1]").structured(), &json!({"result": [1]}));
    let broken = reply("application/json", "{oops");
    assert_eq!((broken.is_error(), broken.text()), (false, "{oops".to_owned()));
    assert_eq!(reply("text/csv; charset=latin1", "é").text(), "Ã©");
    assert_eq!(
        reply("image/gif", "GIF").content()[0],
        json!({"type": "image", "data": "R0lG", "mimeType": "image/gif"})
    );
    assert_eq!(reply("application/pdf", "PDF").content()[0]["resource"]["blob"], "UERG");

    let created = Rig::of(api(), |_| with(plain(201, ""), "location", "/it/7"));
    assert_eq!(created.call(json!({})).text(), "The API answered 201 Created.\nLocation: /it/7");
    assert_eq!(created.mock.last().unwrap().header("accept"), "application/json");
    assert!(definition(&created.server, "it").get("outputSchema").is_none());
}

#[test]
fn an_output_schema_fails_no_reply() {
    let server = server_of(api().output_schemas().base_url("http://127.0.0.1:1"));
    let fits = validator(&definition(&server, "it")["outputSchema"]);
    for (body, structured) in [
        (r#"{"name":null}"#, json!({"name": null})),
        (r#"{"id":"x"}"#, json!({})),
        ("oops", json!({})),
    ] {
        let reply = reply_to(api().output_schemas(), "application/json", body);
        assert!(fits(reply.structured()) && !reply.is_error());
        assert_eq!((reply.structured(), reply.text().as_str()), (&structured, body));
    }
    assert!(!fits(&json!({"id": "x"})));
}

#[test]
fn an_error_has_the_status_the_wait_and_the_start_of_the_body() {
    let rig =
        Rig::of(api(), |_| with(plain(429, "slow down ".repeat(100_000)), "retry-after", "30"));
    let reply = rig.call(json!({}));
    assert!(reply.is_error() && reply.text().len() < 2200);
    assert_has(reply.text(), "The API answered 429 Too Many Requests.\nRetry-After: 30\nslow down");
}

#[test]
fn size_and_time_are_bounded_and_the_request_is_dropped() {
    assert_has(reply_to(api().max_reply_size(3), "text/plain", "four").text(), "`max_reply_size`");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let hasty = server_of(api().base_url(&url).timeout(Duration::from_millis(50)));
    assert_has(call(&hasty, "it", json!({})).text(), "Timed out after 50ms");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = server_of(api().base_url(format!("http://{}", silent.local_addr().unwrap())));
    let runtime = Runtime::new().unwrap();
    let client = runtime.block_on(mcpfn::testing::Client::connect(&server));
    let calling = runtime.spawn(async move { client.call("it", json!({})).await });
    let (mut socket, _) = silent.accept().unwrap();
    calling.abort();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket.read_to_end(&mut Vec::new()).expect("the connection should be closed");
}
