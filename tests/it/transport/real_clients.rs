//! Requests as real clients, proxies and containers make them.

use std::net::{TcpListener, TcpStream};

use mcpfn::http::{Auth, HttpRequest, Options};
use mcpfn::prelude::*;

use crate::support::process::{Process, example};
use crate::support::web::{Web, serve};
use crate::support::*;

mod items {
    use super::*;

    #[tool]
    fn say(#[arg(header)] text: String) -> String {
        text
    }

    #[tool]
    fn breaks() -> &'static str {
        "a\u{2028}b\u{2029}c\u{85}d\r\ne\u{b}é©"
    }

    #[tool]
    fn query(request: HttpRequest) -> String {
        request.uri().query().unwrap_or_default().to_owned()
    }
}

fn ping() -> Value {
    request(1, "ping", json!({}))
}

#[test]
fn copies_of_a_header_that_agree_are_one_header() {
    let web = serve(server!(items));
    let version = |value| web.with("mcp-protocol-version", value).post(&ping());
    assert_eq!(version("2025-11-25, 2025-11-25").status, 200);
    assert_has(version("2025-11-25, 2025-06-18").refused(400), "different values");
    // Spelled in two ways, it is sent on two lines.
    let twice = |second| {
        web.with("mcp-protocol-version", "2025-11-25").with("MCP-Protocol-Version", second)
    };
    assert_eq!(twice("2025-11-25,2025-11-25").post(&ping()).status, 200);
    twice("2025-06-18").post(&ping()).refused(400);

    let token = web.post(&initialize("2025-11-25")).header("mcp-session-id").to_owned();
    let session = |second| web.with("mcp-session-id", &format!("{token}, {second}")).post(&ping());
    assert_eq!(session(&*token).status, 200);
    session("another").refused(400);

    let status = |said: &str, header| {
        let web = web.with("mcp-protocol-version", "2026-07-28, 2026-07-28");
        let web = web.with("mcp-method", "tools/call, tools/call").with("mcp-name", "say,say");
        let call = stateless(tool_call(1, "say", json!({"text": said})));
        web.with("mcp-param-text", header).post(&call).status
    };
    for (said, header, expected) in [
        ("a", "a, a", 200),
        ("a, a", "a, a", 200),
        ("a, b", "a, b, a, b", 200),
        ("é", "=?base64?w6k=?=, =?base64?w6k=?=", 200),
        ("a", "a, b", 400),
        ("1", "=?base64?MSwgMQ==?=", 400),
        ("a, a", "a", 400),
    ] {
        assert_eq!(status(said, header), expected, "{said} as {header}");
    }
}

#[test]
fn nothing_that_a_line_reader_splits_on_goes_out_raw() {
    let call = tool_call("\u{2028}", "breaks", json!({}));
    let event = serve(server!(items)).with("accept", "text/event-stream").post(&call).block();
    let mut written = Vec::new();
    let input = call.to_string();
    let stdio =
        mcpfn::stdio::serve_on(server!(items).build().unwrap(), input.as_bytes(), &mut written);
    mcpfn::testing::block_on(stdio).unwrap();
    let written = String::from_utf8(written).unwrap();
    for line in [event.strip_prefix("event: message\ndata: ").unwrap(), &written] {
        assert!(!line.trim_end().contains(['\u{2028}', '\u{2029}', '\u{85}', '\r', '\n', '\u{b}']));
        let reply: Value = line.parse().unwrap();
        assert_eq!(
            (&reply["id"], text(&reply)),
            (&call["id"], "a\u{2028}b\u{2029}c\u{85}d\r\ne\u{b}é©")
        );
    }
}

#[test]
fn a_star_allows_many_hosts() {
    let status = |web: &Web, host| web.with("host", host).post(&ping()).status;
    let any = serve(server!(items).http(Options::new().allow_host("*")));
    assert_eq!(status(&any, "anything.test:8000"), 200);
    any.with("origin", "https://anything.test").post(&ping()).refused(403);

    let options = Options::new().allow_host("*.Example.com").allow_host("https://api.test/mcp");
    let some = serve(server!(items).http(options.allow_origin("https://*.example.com")));
    let hosts = ["a.b.example.com", "api.test", "example.com", "notexample.com"];
    assert_eq!(hosts.map(|host| status(&some, host)), [200, 200, 403, 403]);
    let origins = ["https://a.example.com", "http://a.example.com", "https://a.example.com.test"];
    assert_eq!(origins.map(|page| some.with("origin", page).post(&ping()).status), [200, 403, 403]);

    let (_server, web) =
        Process::http(example("fixture").args(["--allow-host", "mcp,db", "--allow-host", "app"]));
    assert_eq!(
        ["mcp:80", "db", "app", "other"].map(|host| status(&web, host)),
        [200, 200, 200, 403]
    );
}

#[test]
fn a_public_url_with_no_path_is_served_at_its_root_too() {
    let auth = Auth::token("secret").issuer("https://login.test");
    let web =
        serve(server!(items).http(Options::new().public_url("https://host.test/").auth(auth)));
    for (path, suffix) in [("/", ""), ("/mcp", "/mcp")] {
        assert_eq!(web.path(path).bearer("secret").post(&ping()).status, 200);
        let metadata = format!("/.well-known/oauth-protected-resource{suffix}");
        let refusal = web.path(path).post(&ping());
        assert_has(refusal.header("www-authenticate"), &format!("\"https://host.test{metadata}\""));
        assert_eq!(
            web.path(&metadata).get().json()["resource"],
            format!("https://host.test{path}")
        );
    }
    serve(server!(items)).path("/").post(&ping()).refused(404);
}

#[test]
fn a_bare_port_is_open_on_each_loopback_that_the_machine_has() {
    let (_server, web) = Process::http(&mut example("fixture"));
    let port = web.socket().peer_addr().unwrap().port();
    let has_ipv6 = TcpListener::bind("[::1]:0").is_ok();
    assert_eq!(TcpStream::connect(("::1", port)).is_ok(), has_ipv6);
    let host = if has_ipv6 { "[::1]" } else { "localhost" };
    assert_eq!(Web::at(&format!("http://{host}:{port}/mcp")).post(&ping()).status, 200);
}

#[test]
fn the_query_of_an_event_stream_reaches_its_handlers() {
    let (mut stream, web) = serve(server!(items)).sse("/sse?tenant=blue&sessionId=x&note=a%0Ab");
    web.post(&tool_call(1, "query", json!({})));
    let reply = stream.event();
    assert!(text(&reply).ends_with("&tenant=blue&note=a%0Ab"), "{reply}");
    assert_eq!(text(&reply).matches("sessionId").count(), 1);
}
