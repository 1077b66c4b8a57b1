//! `Auth::login`, against a provider on loopback.

mod entering;
mod linking;
mod provider;
mod tokens;

use std::collections::BTreeMap;
use std::time::Duration;

use mcpfn::Builder;
use mcpfn::http::{Auth, Options, ProviderToken};
use mcpfn::prelude::*;
use mcpfn::store::Memory;
use url::Url;

use self::provider::Provider;
use crate::support::web::{Response, Web, serve};
use crate::support::*;

const PUBLIC: &str = "https://notes.example.com";
const BACK: &str = "https://app.example.com/back";
/// These two are the example of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

#[tool]
fn whoami(caller: Caller) -> String {
    let groups = Vec::from_iter(caller.groups()).join("+");
    format!("{} {:?} {:?} {groups}", caller.subject(), caller.email(), caller.name())
}

#[tool(scopes = ["write"])]
fn wipe() {}

/// Says which of the provider's tokens it has, backwards so that no search finds it.
#[tool]
fn token_at_provider(token: ProviderToken) -> String {
    format!("{token:?} {}", String::from_iter(token.bearer().chars().rev()))
}

fn builder(auth: Auth) -> Builder {
    let options = Options::new().public_url(format!("{PUBLIC}/mcp")).auth(auth);
    server!(whoami, wipe, token_at_provider).name("notes").http(options)
}

/// Each call gives another replica of one server.
fn replicas(auth: Auth) -> impl Fn() -> Web {
    let store = Memory::new(1000, 1 << 24);
    move || serve(builder(auth.clone()).store(store.clone()).key("ab".repeat(32)))
}

fn encoded(pairs: &[(&str, &str)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn parameter(url: &str, name: &str) -> String {
    let url = Url::parse(url).unwrap();
    url.query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into())
        .unwrap_or_default()
}

fn post_form(web: &Web, endpoint: &str, form: &[(&str, &str)]) -> Response {
    let web = web
        .path(&format!("/mcp/oauth/{endpoint}"))
        .with("content-type", "application/x-www-form-urlencoded");
    web.send("POST", encoded(form))
}

fn register(web: &Web, metadata: Value) -> Value {
    web.path("/mcp/oauth/register").post(&metadata).json()
}

/// It keeps cookies, and follows no redirect by itself.
#[derive(Clone, Default)]
struct Browser {
    cookies: BTreeMap<String, String>,
}

impl Browser {
    /// `server` stands at the public URL.
    fn send(&mut self, server: &Web, url: &str, form: Option<String>) -> Response {
        let web = url.strip_prefix(PUBLIC).map_or_else(|| Web::at(url), |path| server.path(path));
        let cookies =
            Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}")));
        let web = web.with("cookie", &cookies.join("; "));
        let response = form.map_or_else(|| web.get(), |form| web.send("POST", form));
        for line in response.headers.get_all("set-cookie") {
            let (name, value) =
                line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        response
    }

    fn get(&mut self, server: &Web, url: &str) -> Response {
        self.send(server, url, None)
    }

    fn press(&mut self, server: &Web, page: &str, decision: &str) -> Response {
        let after = |start: &str| page.split_once(start).expect(page).1.split('"').next().unwrap();
        self.send(
            server,
            after("action=\""),
            Some(encoded(&[
                ("request", after("name=\"request\" value=\"")),
                ("decision", decision),
            ])),
        )
    }

    /// Agrees on the page at `url`, and logs in at the provider. Gives the URL of the server's callback.
    fn agree_as(&mut self, user: &str, server: &dyn Fn() -> Web, url: &str) -> String {
        let page = self.get(&server(), url).text();
        let at_provider = location(self.press(&server(), &page, "allow"));
        location(Web::at(&format!("{at_provider}&user={user}")).get())
    }
}

#[track_caller]
fn location(response: Response) -> String {
    let location = response.headers.get("location").map(|url| url.to_str().unwrap().to_owned());
    location.unwrap_or_else(|| panic!("no redirect: {}", response.text()))
}

/// A host that has registered.
struct App {
    id: String,
}

impl App {
    fn new(web: &Web) -> App {
        let registered = register(web, json!({"client_name": "<Agent>", "redirect_uris": [BACK]}));
        App { id: registered["client_id"].as_str().unwrap().to_owned() }
    }

    fn start_at(&self, origin: &str, changes: &[(&str, &str)]) -> String {
        let mut query = BTreeMap::from([
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", BACK),
            ("state", "a b&c"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
        ]);
        query.extend(changes.iter().copied());
        format!("{origin}/mcp/oauth/authorize?{}", encoded(&Vec::from_iter(query)))
    }

    fn start(&self, changes: &[(&str, &str)]) -> String {
        self.start_at(PUBLIC, changes)
    }

    /// What the server's callback answers.
    fn try_as(&self, user: &str, web: &Web) -> Response {
        let mut browser = Browser::default();
        let callback = browser.agree_as(user, &|| web.clone(), &self.start(&[]));
        browser.get(web, &callback)
    }

    fn redeem(&self, web: &Web, code: &str, verifier: &str) -> Value {
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", BACK),
        ];
        post_form(web, "token", &form).json()
    }

    fn log_in(&self, user: &str, web: &Web) -> Value {
        self.redeem(web, &parameter(&location(self.try_as(user, web)), "code"), VERIFIER)
    }

    fn refresh(&self, web: &Web, tokens: &Value) -> Value {
        let token = tokens["refresh_token"].as_str().unwrap();
        post_form(
            web,
            "token",
            &[("grant_type", "refresh_token"), ("client_id", &self.id), ("refresh_token", token)],
        )
        .json()
    }
}

#[track_caller]
fn call_with(web: &Web, tokens: &Value, tool: &str) -> Response {
    let token = tokens["access_token"].as_str().unwrap_or_else(|| panic!("{tokens}"));
    web.bearer(token).post_stateless(tool_call(1, tool, json!({})))
}

#[track_caller]
fn says(web: &Web, tokens: &Value, tool: &str) -> String {
    text(&call_with(web, tokens, tool).json()).to_owned()
}

const SECOND: Duration = Duration::from_secs(1);
