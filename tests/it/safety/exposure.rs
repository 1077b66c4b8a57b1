//! A server does not lose its authorization, and is not open by accident.

use std::net::TcpStream;
use std::process::Command;

use mcpfn::http::{Auth, Options, Service};
use mcpfn::testing::block_on;
use mcpfn::{Builder, json};

use crate::support::process::{Process, example};
use crate::support::web::{Web, serve};
use crate::support::*;

fn guarded() -> Options {
    Options::new().auth(Auth::token("secret"))
}

fn status(web: &Web) -> u16 {
    web.post(&request(1, "ping", json!({}))).status
}

#[test]
fn later_options_keep_what_earlier_ones_set() {
    let first = guarded().sse(false).allow_host("first");
    let web = serve(fixture().http(first).http(Options::new().replay().allow_host("second")));
    assert_eq!(status(&web), 401);
    let web = web.bearer("secret");
    assert_eq!(
        ["first", "second", "third"].map(|host| status(&web.with("host", host))),
        [200, 200, 403]
    );
    assert_eq!(web.path("/sse").get().status, 404);
}

#[test]
fn a_second_auth_does_not_replace_the_first() {
    let other = || Auth::token("other");
    for builder in [
        fixture().http(guarded().auth(other())),
        fixture().http(guarded()).http(Options::new().auth(other())),
    ] {
        assert_has(builder.build().unwrap_err(), "join them with `or`");
    }
    let opened = fixture().http(guarded()).http(Options::new().auth(Auth::none()));
    assert_has(opened.build().unwrap_err(), "would drop");
    let joined = fixture().http(Options::new().auth(Auth::none().or(other())));
    assert_has(joined.build().unwrap_err(), "would let in everyone");
}

#[test]
fn a_server_with_an_auth_cannot_be_mounted() {
    let mount =
        |inner: Builder| Builder::new("outer", "1").mount("hr", inner.build().unwrap()).build();
    assert_has(mount(fixture().http(guarded())).unwrap_err(), "mounted as `hr` has an `Auth`");
    mount(fixture().http(Options::new().replay())).unwrap();
}

const BEYOND_LOOPBACK: [&[&str]; 2] =
    [&["--http", "0.0.0.0:0"], &["--http", "0", "--public-url", "https://example.com/mcp"]];

fn started(program: &mut Command) -> (Process, Web) {
    let process = Process::start(program);
    let web = Web::at(&format!("{}/mcp", process.web().origin.replace("0.0.0.0", "127.0.0.1")));
    (process, web)
}

#[test]
fn with_no_auth_a_server_does_not_start_beyond_loopback() {
    for flags in BEYOND_LOOPBACK {
        // Container tools pass on a variable that is not set as an empty one.
        let mut process = Process::start(example("demo").args(flags).env("MCPFN_TOKEN", " "));
        assert!(!process.exit().success());
        assert_has(process.logged("Set MCPFN_TOKEN"), "`--no-auth`");
    }
    let (_process, web) =
        Process::http(example("demo").args(["--public-url", "http://localhost:81"]));
    assert_eq!(status(&web), 200);
}

#[test]
fn one_variable_protects_any_server() {
    for flags in
        BEYOND_LOOPBACK.into_iter().chain([&["--http", "0"][..], &["--http", "0", "--no-auth"]])
    {
        let (_process, web) = started(example("demo").args(flags).env("MCPFN_TOKEN", "secret\n"));
        assert_eq!(
            [status(&web), status(&web.bearer("wrong")), status(&web.bearer("secret"))],
            [401, 401, 200]
        );
    }
}

#[test]
#[cfg(feature = "oauth")]
fn the_variable_is_no_second_way_in_to_a_server_that_has_an_auth() {
    let mut own = example("fixture");
    own.env("FIXTURE_PART", "login").env("FIXTURE_ISSUER", "http://127.0.0.1:1");
    let (_process, web) = Process::http(own.env("MCPFN_TOKEN", "secret"));
    assert_eq!(status(&web.bearer("secret")), 401);
}

#[test]
fn a_server_can_be_opened_on_purpose_unless_it_has_an_auth() {
    let flags = BEYOND_LOOPBACK[1];
    let (_process, web) = started(example("demo").args(flags).arg("--no-auth"));
    assert_eq!(status(&web), 200);
    let open = Options::new().public_url("https://example.com").auth(Auth::none());
    assert_eq!(status(&serve(fixture().http(open))), 200);

    let mut guarded = example("fixture");
    let mut process =
        Process::start(guarded.env("FIXTURE_PART", "baskets").args(flags).arg("--no-auth"));
    assert!(!process.exit().success());
    process.logged("`--no-auth` or `Auth::none()` would drop");
}

#[test]
fn a_service_with_no_auth_refuses_a_public_url_and_an_open_listener() {
    let public = fixture().http(Options::new().public_url("https://example.com/mcp"));
    assert_has(Service::new(public.build().unwrap()).err().unwrap(), "`Auth::none()`");
    block_on(async {
        let listener = tokio::net::TcpListener::bind("0.0.0.0:0").await.unwrap();
        let service = Service::new(fixture().build().unwrap()).unwrap();
        assert_has(service.serve(listener, async {}).await.unwrap_err(), "`Auth::none()`");
    });
}

#[test]
fn localhost_is_not_shared_with_another_program() {
    // Without IPv6, `localhost` has only one address, and there is nothing to share.
    let Ok(other) = std::net::TcpListener::bind("[::1]:0") else { return };
    let port = other.local_addr().unwrap().port().to_string();
    let mut process = Process::start(example("demo").args(["--http", &port]));
    assert!(!process.exit().success());
    process.logged(&port);
}

/// While the server is paused, only its listen queue can take a connection.
#[test]
#[cfg(target_os = "linux")]
fn a_burst_of_connections_fits_in_the_listen_queue() {
    let most = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
    let (process, web) = Process::http(&mut example("demo"));
    let address = web.origin["http://".len()..].parse().unwrap();
    process.signal("STOP");
    for count in 0..most.trim().parse::<usize>().unwrap().min(600) {
        let connected = TcpStream::connect_timeout(&address, TIMEOUT);
        assert!(connected.is_ok(), "connection {count} had to wait");
    }
    process.signal("CONT");
    assert_eq!(status(&web), 200);
}

#[test]
#[cfg(all(unix, feature = "client"))]
fn a_child_gets_our_own_secrets_only_if_they_are_set_for_it() {
    let report = "sh -c 'echo key=$MCPFN_KEY, token=$MCPFN_TOKEN. >&2; exit 1'";
    let mut client = example("client");
    let output = client.arg(report).env("MCPFN_KEY", "k").env("MCPFN_TOKEN", "t").output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "key=, token=.");

    let mut command = Command::new("sh");
    command.args(["-c", "echo key=$MCPFN_KEY. >&2; exit 1"]).env("MCPFN_KEY", "given");
    assert_has(block_on(mcpfn::client::Client::spawn(command)).unwrap_err(), "key=given.");
}
