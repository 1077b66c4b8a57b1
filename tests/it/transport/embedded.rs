//! `http::Service` inside another application.

use axum::Router;
use mcpfn::http::{Auth, Options, Service};
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use crate::support::web::Web;
use crate::support::*;

fn service(options: Options) -> Service {
    Service::new(fixture().http(options).build().unwrap()).unwrap()
}

/// Serves on a free port for the rest of the test run. The client points at `/api/mcp`.
fn serve(app: Router) -> Web {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(|| {
        block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, app).await.unwrap();
        })
    });
    Web::at(&format!("http://{address}/api/mcp"))
}

#[test]
fn stop_ends_the_open_streams() {
    let service = service(Options::new());
    let web = serve(Router::new().nest_service("/api", service.clone()));
    let mut listening =
        web.post_stateless(request(1, "subscriptions/listen", json!({"notifications": {}})));
    assert_eq!(listening.event()["method"], "notifications/subscriptions/acknowledged");
    let mut standing = web.session("2025-11-25").get();
    let (mut sse, _) = web.sse("/api/sse");

    service.stop();
    assert_eq!(listening.event()["method"], "notifications/cancelled");
    assert_eq!(listening.event()["result"]["resultType"], "complete");
    for stream in [&mut listening, &mut standing, &mut sse] {
        assert_eq!(stream.event(), Value::Null);
    }
}

#[test]
fn the_metadata_path_ends_with_the_path_of_the_public_url() {
    assert_eq!(
        service(Options::new()).metadata_path(),
        "/.well-known/oauth-protected-resource/mcp"
    );
    assert_eq!(
        service(Options::new().auth(Auth::none()).public_url("https://example.com/api/mcp/"))
            .metadata_path(),
        "/.well-known/oauth-protected-resource/api/mcp"
    );
}

#[test]
fn a_challenge_leads_to_the_metadata_path() {
    let auth = Auth::token("s3cret").issuer("https://login.example.com");
    let service = service(Options::new().auth(auth).public_url("https://example.com/api/mcp"));
    let path = service.metadata_path();
    let app = Router::new().route_service(&path, service.clone()).nest_service("/api", service);
    let web = serve(app);

    let refusal = web.post(&request(1, "ping", json!({})));
    assert_eq!(
        refusal.header("www-authenticate"),
        format!("Bearer resource_metadata=\"https://example.com{path}\"")
    );
    let metadata = web.path(&path).get().json();
    assert_eq!(metadata["resource"], "https://example.com/api/mcp");
    assert_eq!(metadata["authorization_servers"], json!(["https://login.example.com"]));
}

#[test]
fn with_no_auth_only_loopback_and_the_applications_own_callers_are_served() {
    let status = |app: Router, host| {
        serve(app).with("host", host).post(&request(1, "ping", json!({}))).status
    };
    let app = |options| Router::new().nest_service("/api", service(options));
    assert_eq!(status(app(Options::new()), "127.0.0.1"), 200);
    assert_eq!(status(app(Options::new()), "192.0.2.1:8000"), 403);
    assert_eq!(status(app(Options::new().auth(Auth::none())), "192.0.2.1"), 200);
    let own_layer = axum::Extension(mcpfn::Caller::new("al"));
    assert_eq!(status(app(Options::new()).layer(own_layer), "192.0.2.1"), 200);
}
