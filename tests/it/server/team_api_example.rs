//! The `team_api` example, against a mock of the API that it wraps.

#[path = "../../../examples/team_api"]
mod tracker {
    mod api;
    pub mod server;
    mod tools;
    pub mod usage;
}

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use mcpfn::http::{Auth, Options, Service};
use mcpfn::testing::{self, Client};
use mcpfn::{Builder, Caller, Revision, Server, Value, json};
use percent_encoding::percent_decode_str;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use crate::support::web::Web;
use crate::support::{assert_has, text, tool_call};

struct Mock {
    url: String,
    keys: NamedTempFile,
    /// Each request as `KEY METHOD URI BODY`.
    requests: Mutex<Vec<String>>,
    is_down: AtomicBool,
}

impl Mock {
    async fn start() -> Arc<Mock> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let keys = NamedTempFile::new().unwrap();
        let users = json!({"alice": "alice-key", "bob": "bob-key", "local": "local-key"});
        std::fs::write(&keys, json!({"service": "service-key", "users": users}).to_string())
            .unwrap();
        let mock = Arc::new(Mock {
            url: format!("http://{}/api/", listener.local_addr().unwrap()),
            keys,
            requests: Mutex::default(),
            is_down: AtomicBool::new(false),
        });
        let app = axum::Router::new().fallback(answer).with_state(mock.clone());
        tokio::spawn(axum::serve(listener, app).into_future());
        mock
    }

    fn builder(&self) -> Builder {
        tracker::server::builder(self.url.clone(), self.keys.path().into())
    }

    /// A server that has started, with the request that this took forgotten.
    async fn server(&self) -> Server {
        let server = self.builder().start().await.unwrap();
        assert_eq!(self.take_requests(), ["service-key GET /api/health"]);
        server
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

async fn answer(
    State(mock): State<Arc<Mock>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Result<String, StatusCode> {
    if mock.is_down.load(Ordering::SeqCst) {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    assert!(!format!("{headers:?}").contains("-token"), "a caller's token came upstream");
    let key = headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ");
    let line = format!("{key} {method} {uri} {body}");
    mock.requests.lock().unwrap().push(line.trim_end().to_owned());

    let author = key.trim_end_matches("-key");
    let path: Vec<_> = uri.path().split('/').skip(2).collect();
    let reply = match (method.as_str(), &path[..]) {
        ("GET", ["health"]) | ("POST", ["usage"]) => json!({}),
        ("GET", ["projects"]) => json!([{"name": "web", "archived": false}]),
        (_, ["projects", "missing", ..]) => return Err(StatusCode::NOT_FOUND),
        ("GET", ["projects", name]) => {
            json!({"name": percent_decode_str(name).decode_utf8_lossy(), "archived": false})
        }
        ("POST", ["projects", name, "archive"]) => json!({"name": name, "archived": true}),
        ("GET", ["projects", name, "issues"]) => {
            json!([{"number": 1, "title": format!("Fix {name}"), "author": author}])
        }
        ("POST", ["projects", _, "issues"]) => {
            json!({"number": 2, "title": body.parse::<Value>().unwrap()["title"], "author": author})
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(reply.to_string())
}

async fn connect(server: &Server, subject: &str) -> Client {
    connect_at(server, subject, Revision::LATEST).await
}

async fn connect_at(server: &Server, subject: &str, revision: Revision) -> Client {
    Client::builder(server)
        .revision(revision)
        .caller(Caller::new(subject))
        .header("authorization", format!("Bearer {subject}-token"))
        .connect()
        .await
}

async fn say(client: &Client, tool: &str, arguments: Value) -> String {
    client.call(tool, arguments).await.unwrap().text()
}

#[tokio::test]
async fn each_caller_goes_upstream_with_their_own_key() {
    let mock = Mock::start().await;
    let server = mock.server().await;
    let alice = connect(&server, "alice").await;
    let bob = connect(&server, "bob").await;
    let issue = json!({"project": "web", "title": "Slow"});
    let (hers, his) =
        tokio::join!(alice.call("create_issue", issue.clone()), say(&bob, "create_issue", issue));
    let hers = hers.unwrap();
    assert_eq!(hers.text(), "Filed in web: #2 Slow (by alice)");
    assert_eq!(hers.structured(), &json!({"number": 2, "title": "Slow", "author": "alice"}));
    assert_eq!(his, "Filed in web: #2 Slow (by bob)");
    assert_eq!(mock.take_requests().len(), 2);

    let stranger = connect(&server, "carol").await;
    assert_has(say(&stranger, "list_projects", json!({})).await, "carol has no key");
    let nobody = Client::builder(&server).caller(None).connect().await;
    assert_has(say(&nobody, "list_projects", json!({})).await, "needs a caller");
    assert_eq!(mock.take_requests(), [""; 0]);
}

#[tokio::test]
async fn each_conversation_has_its_own_current_project() {
    let mock = Mock::start().await;
    let server = mock.server().await;
    for &revision in Revision::ALL {
        let alice = connect_at(&server, "alice", revision).await;
        let bob = connect_at(&server, "bob", revision).await;
        let alice_again = connect_at(&server, "alice", revision).await;
        say(&alice, "use_project", json!({"project": "web"})).await;
        say(&bob, "use_project", json!({"project": "app"})).await;
        assert_has(say(&bob, "use_project", json!({"project": "missing"})).await, "no such thing");

        let named = say(&alice, "search_issues", json!({"project": "docs"})).await;
        assert_eq!(named, "#1 Fix docs (by alice)");
        assert_eq!(say(&alice, "search_issues", json!({})).await, "#1 Fix web (by alice)");
        assert_eq!(say(&bob, "search_issues", json!({})).await, "#1 Fix app (by bob)");
        assert_has(say(&alice_again, "search_issues", json!({})).await, "call use_project first");
    }
}

#[tokio::test]
async fn a_stateless_client_names_the_project_in_each_call() {
    let mock = Mock::start().await;
    let auth = Auth::verifier(async |token| Ok(token.strip_suffix("-token").map(Caller::new)));
    let server = mock.builder().http(Options::new().auth(auth)).start().await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback_service(Service::new(server).unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());

    let client = tokio::task::spawn_blocking(move || {
        let web = Web::at(&url).bearer("bob-token");
        let call = |tool, arguments| web.post_stateless(tool_call(1, tool, arguments)).json();
        assert_has(text(&call("use_project", json!({"project": "web"}))), "in each call");
        assert_eq!(text(&call("search_issues", json!({}))), "Pass `project`.");
        assert_eq!(text(&call("search_issues", json!({"project": "web"}))), "#1 Fix web (by bob)");
    });
    client.await.unwrap();
}

#[tokio::test]
async fn text_stays_text_in_urls() {
    let mock = Mock::start().await;
    let alice = connect(&mock.server().await, "alice").await;
    say(&alice, "search_issues", json!({"project": "../a b?c#d\\%2e", "query": "x&y=z#"})).await;
    say(&alice, "use_project", json!({"project": "%2e%2e"})).await;
    for project in ["", ".", "..", ".\t."] {
        assert_has(say(&alice, "search_issues", json!({"project": project})).await, "not a name");
    }
    assert_eq!(
        mock.take_requests(),
        [
            "alice-key GET /api/projects/..%2Fa%20b%3Fc%23d%5C%252e/issues?q=x%26y%3Dz%23",
            "alice-key GET /api/projects/%252e%252e",
        ]
    );
}

#[tokio::test]
async fn only_an_admin_has_the_admin_tool() {
    let mock = Mock::start().await;
    let server = mock.server().await;
    let admin = Caller::new("alice").with_scopes(["tracker:admin"]);
    let alice = Client::builder(&server).caller(admin).connect().await;
    let bob = connect(&server, "bob").await;
    let is_archive = |tool: &Value| tool["name"] == "admin_archive_project";
    assert!(alice.tools().await.unwrap().iter().any(is_archive));
    assert!(!bob.tools().await.unwrap().iter().any(is_archive));

    let web = json!({"project": "web"});
    assert_eq!(bob.call("admin_archive_project", web.clone()).await.unwrap_err().code, -32602);
    let reply = alice.call("admin_archive_project", web).await.unwrap();
    assert_eq!(reply.structured()["archived"], true);
    assert_eq!(mock.take_requests(), ["alice-key POST /api/projects/web/archive {}"]);
}

#[tokio::test]
async fn usage_is_flushed_on_shutdown_even_after_a_failed_report() {
    let mock = Mock::start().await;
    let server = mock.server().await;
    let alice = connect(&server, "alice").await;
    let bob = connect(&server, "bob").await;
    for client in [&alice, &bob, &alice] {
        assert_eq!(say(client, "list_projects", json!({})).await, "web");
    }
    assert_eq!(mock.take_requests().len(), 3);

    mock.is_down.store(true, Ordering::SeqCst);
    assert_has(tracker::usage::flush(server).await.unwrap_err(), "503");
    mock.is_down.store(false, Ordering::SeqCst);
    alice.shutdown().await.unwrap();
    assert_eq!(mock.take_requests(), [r#"service-key POST /api/usage {"alice":2,"bob":1}"#]);
}

#[tokio::test]
async fn describing_it_needs_no_upstream_but_starting_it_does() {
    let mock = Mock::start().await;
    let server = mock.builder().build().unwrap();
    assert_has(testing::manifest(&server), "admin_archive_project");
    assert_eq!(testing::lint(&server), []);
    assert_eq!(mock.take_requests(), [""; 0]);

    mock.is_down.store(true, Ordering::SeqCst);
    assert_has(mock.builder().start().await.err().unwrap(), "503");
}

#[cfg(all(unix, feature = "oauth"))]
#[tokio::test]
async fn the_program_flushes_at_the_end_of_input_and_on_a_signal() {
    use crate::support::process::{Process, example};

    let manifest = example("team_api").env_clear().arg("manifest").output().unwrap();
    assert!(manifest.status.success());
    assert_has(String::from_utf8(manifest.stdout).unwrap(), "search_issues");

    let mock = Mock::start().await;
    let client = tokio::task::spawn_blocking(move || {
        for is_signalled in [false, true] {
            let mut command = example("team_api");
            command.env("TRACKER_URL", &mock.url).env("TRACKER_KEYS", mock.keys.path());
            let mut process = Process::start(&mut command);
            assert_eq!(text(&process.ask(tool_call(1, "list_projects", json!({})))), "web");
            if is_signalled {
                process.signal("TERM");
            } else {
                process.finish();
            }
            assert!(process.exit().success());
            assert_eq!(
                mock.take_requests(),
                [
                    "service-key GET /api/health",
                    "local-key GET /api/projects",
                    r#"service-key POST /api/usage {"local":1}"#,
                ]
            );
        }
    });
    client.await.unwrap();
}
