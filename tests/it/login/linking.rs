//! Each user of a gateway acts as themselves upstream.

use std::sync::{Arc, Mutex};

use mcpfn::client::OAuth;
use mcpfn::proxy::Upstream;

use super::provider::{TOKEN_MARK, mock};
use super::*;
use crate::support::mock::{Mock, plain, saying, with};
use crate::support::process::{Process, example};

const UPSTREAM_MARK: &str = "upstream-token";

/// A server that is its own issuer. Its tool names its caller, and its errors repeat any token.
struct Tracker {
    mock: Mock,
    /// The tokens that no longer work.
    ended: Arc<Mutex<Vec<String>>>,
}

impl Tracker {
    fn start() -> Tracker {
        let ended = Arc::<Mutex<Vec<String>>>::default();
        let shared = ended.clone();
        let mock = mock(move |seen, mock| {
            let (origin, mut ended) = (&mock.origin, shared.lock().unwrap());
            let given = ["code", "refresh_token", "subject_token", "token"]
                .map(|name| seen.parameter(name))
                .concat()
                + seen.header("authorization").trim_start_matches("Bearer ");
            let user =
                given.split('.').nth(1).filter(|_| !ended.iter().any(|one| given.contains(one)));
            match (seen.path.as_str(), user) {
                ("/.well-known/oauth-authorization-server", _) => plain(
                    200,
                    json!({
                        "issuer": origin,
                        "authorization_endpoint": format!("{origin}/authorize"),
                        "token_endpoint": format!("{origin}/token"),
                        "registration_endpoint": format!("{origin}/register"),
                        "revocation_endpoint": format!("{origin}/revoke"),
                        "code_challenge_methods_supported": ["S256"],
                    }),
                ),
                ("/register", _) => plain(201, json!({"client_id": "gateway"})),
                ("/authorize", _) => {
                    let [back, user, state] =
                        ["redirect_uri", "user", "state"].map(|name| seen.parameter(name));
                    with(plain(302, ""), "location", &format!("{back}?code=.{user}.&state={state}"))
                }
                ("/revoke", _) => plain(200, ""),
                ("/token", Some(user)) => {
                    ended.extend(
                        Some(seen.parameter("refresh_token")).filter(|token| !token.is_empty()),
                    );
                    let token =
                        |kind| format!("{UPSTREAM_MARK}-{kind}{}.{user}.", mock.count("/token"));
                    plain(200, json!({"access_token": token("a"), "refresh_token": token("r")}))
                }
                ("/token", None) => {
                    plain(400, json!({"error": "invalid_grant", "error_description": given}))
                }
                ("/mcp", None) => with(plain(401, &given), "www-authenticate", "Bearer"),
                ("/mcp", Some(user)) => match seen.method() {
                    "server/discover" => seen.result(
                        json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
                    ),
                    "tools/list" => seen.result(
                        json!({"tools": [{"name": "me", "inputSchema": {"type": "object"}}]}),
                    ),
                    _ => seen.result(saying(user)),
                },
                _ => plain(404, ""),
            }
        });
        Tracker { mock, ended }
    }

    fn end(&self, part: &str) {
        self.ended.lock().unwrap().push(part.to_owned());
    }
}

fn tools(web: &Web, tokens: &Value) -> String {
    let listed = web
        .bearer(tokens["access_token"].as_str().unwrap())
        .post_stateless(request(1, "tools/list", json!({})))
        .json();
    let names = names_in(listed["result"]["tools"].as_array().unwrap());
    Vec::from_iter(names.split(' ').filter(|name| name.starts_with("up_"))).join(" ")
}

/// With no capabilities, the link comes as text.
fn link_for(web: &Web, tokens: &Value) -> String {
    let mut call = stateless(tool_call(1, "up_link_account", json!({})));
    call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let answer =
        web.bearer(tokens["access_token"].as_str().unwrap()).mirroring(&call).post(&call).json();
    text(&answer).lines().last().unwrap().to_owned()
}

/// Opens `link` as `user`, whose account at the upstream is `there`. Gives the last page.
fn follow(web: &Web, link: &str, user: &str, there: &str) -> String {
    let mut browser = Browser::default();
    let callback = browser.agree_as(user, &|| web.clone(), link);
    let answer = browser.get(web, &callback);
    if answer.status != 303 {
        return answer.text();
    }
    let back = location(Web::at(&format!("{}&user={there}", location(answer))).get());
    assert_eq!(Browser::default().get(web, &back).status, 403);
    browser.get(web, &back).text()
}

fn gateways(provider: &Provider, upstream: Upstream) -> impl Fn() -> Web {
    let (auth, store) = (provider.openid().allow(["anyone"]), Memory::new(100, 1 << 20));
    move || {
        serve(
            builder(auth.clone())
                .proxy("up", upstream.clone())
                .store(store.clone())
                .key("ab".repeat(32)),
        )
    }
}

#[test]
fn each_user_links_their_own_account_and_can_unlink_it() {
    let (provider, tracker) = (Provider::start(), Tracker::start());
    let replica = gateways(&provider, Upstream::oauth(&tracker.mock.url(), OAuth::new()));
    let (web, other) = (replica(), replica());
    let [ada, bo] = ["ada", "bo"].map(|user| App::new(&web).log_in(user, &web));
    assert_eq!(tools(&web, &ada), "up_link_account");
    assert_has(call_with(&web, &ada, "up_me").text(), "Call `up_link_account` first");

    let link = link_for(&web, &ada);
    assert_has(follow(&other, &link, "bo", "bo-there"), "made for someone else");
    assert_eq!(tracker.mock.count("/authorize"), 0);
    assert_has(follow(&other, &link, "ada", "ada-there"), "is linked");
    assert_has(follow(&web, &link, "ada", "other"), "has been used");
    assert_eq!(
        [tools(&web, &ada), tools(&web, &bo)],
        ["up_me up_unlink_account", "up_link_account"]
    );
    follow(&web, &link_for(&other, &bo), "bo", "bo-there");
    assert_eq!(
        [says(&other, &ada, "up_me"), says(&other, &bo, "up_me"), says(&web, &ada, "up_me")],
        ["ada-there", "bo-there", "ada-there"]
    );

    // Both replicas find the token expired, and one refreshes it.
    tracker.end("-a1.");
    let both = std::thread::scope(|scope| {
        [&web, &other]
            .map(|web| scope.spawn(|| says(web, &ada, "up_me")))
            .map(|one| one.join().unwrap())
    });
    assert_eq!((both, tracker.mock.count("/token")), (["ada-there"; 2].map(String::from), 3));

    assert_has(says(&web, &ada, "up_unlink_account"), "no longer linked");
    assert_eq!(tracker.mock.count("/revoke"), 1);
    assert_has(says(&other, &ada, "up_me"), "/oauth/link?ticket=");
    tracker.end("bo-there");
    assert_has(says(&other, &bo, "up_me"), "/oauth/link?ticket=");
    assert!(tracker.mock.seen("/mcp").iter().all(|seen| seen.header("authorization").is_empty()
        || seen.header("authorization").contains(UPSTREAM_MARK)));
}

#[test]
fn a_client_that_can_is_asked_to_open_the_link() {
    let (provider, tracker) = (Provider::start(), Tracker::start());
    let web = gateways(&provider, Upstream::oauth(&tracker.mock.url(), OAuth::new()))();
    let tokens = App::new(&web).log_in("ada", &web);
    let mut hello = initialize("2025-11-25");
    hello["params"]["capabilities"] = json!({"elicitation": {"url": {}}});
    let user = web.bearer(tokens["access_token"].as_str().unwrap());
    let session = user.with("mcp-session-id", user.post(&hello).header("mcp-session-id"));
    let mut call = session.post(&tool_call(1, "up_link_account", json!({})));
    let question = call.event();
    session.post(&json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}));
    follow(&web, question["params"]["url"].as_str().unwrap(), "ada", "ada-there");
    assert_has(text(&call.event()), "is linked");
}

#[test]
fn a_providers_token_is_exchanged_with_no_browser() {
    let (provider, tracker) = (Provider::start(), Tracker::start());
    let oauth = OAuth::new().client_id("gateway").issuer(&tracker.mock.origin);
    let web = gateways(&provider, Upstream::token_exchange(&tracker.mock.url(), oauth))();
    for user in ["ada", "bo"] {
        assert_eq!(says(&web, &App::new(&web).log_in(user, &web), "up_me"), user);
    }
    let sent = tracker.mock.seen("/token").remove(0);
    assert_eq!(
        [sent.parameter("grant_type"), sent.parameter("resource")],
        ["urn:ietf:params:oauth:grant-type:token-exchange", &tracker.mock.url()]
    );
}

#[test]
fn no_token_is_in_the_log_a_result_an_error_or_the_store() {
    let (provider, tracker, folder) =
        (Provider::start(), Tracker::start(), tempfile::tempdir().unwrap());
    let mut command = example("fixture");
    command
        .env("FIXTURE_PART", "linking")
        .env("FIXTURE_ISSUER", &provider.mock.origin)
        .env("FIXTURE_UPSTREAM", tracker.mock.url());
    let (process, web) = Process::http(
        command.env("MCPFN_SQLITE_PATH", folder.path().join("a")).env("RUST_LOG", "debug"),
    );
    let app = App::new(&web);
    let tokens = app.log_in("ada", &web);
    let mut seen = follow(&web, &link_for(&web, &tokens), "ada", "ada-there");
    assert_eq!(says(&web, &tokens, "up_me"), "ada-there");
    tracker.end("ada-there");
    seen += &call_with(&web, &tokens, "up_me").text();
    provider.state().users["ada"] = Value::Null;
    seen += &app.refresh(&web, &tokens).to_string();
    seen += &process.logged("a user is logged out");
    for file in folder.path().read_dir().unwrap() {
        seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    assert_has(&seen, ":account:");
    assert_has(&seen, ":link:");
    let own = ["access_token", "refresh_token"].map(|kind| tokens[kind].as_str().unwrap());
    for secret in
        [TOKEN_MARK, UPSTREAM_MARK, "the-app-secret", "ada@example.com"].into_iter().chain(own)
    {
        assert!(!seen.contains(secret), "{secret}");
    }
}
