//! Tokens as real issuers shape them, and more than one way to log in.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::SystemTime;

use mcpfn::http::{Auth, Options, Service};
use mcpfn::prelude::*;

use super::oauth::notes;
use crate::support::issuer::{Issuer, Key, RESOURCE};
use crate::support::web::{Web, serve};
use crate::support::*;

#[tool(scopes = ["read"])]
fn whoami(ctx: Ctx, caller: Caller, also: Option<String>) -> Result<String> {
    ctx.require_scopes(also)?;
    Ok(caller.subject().to_owned())
}

struct Tenant {
    key: Key,
    issuer: Arc<Issuer>,
}

impl Tenant {
    fn new() -> Tenant {
        let key = Key::new("a");
        Tenant { issuer: Issuer::start(&key), key }
    }

    fn oauth(&self) -> Auth {
        Auth::oauth(&self.issuer.url)
    }

    fn claims(&self, mut changes: Value) -> Value {
        changes.as_object_mut().unwrap().entry("scope").or_insert("read".into());
        self.issuer.claims(changes)
    }

    fn token(&self, changes: Value) -> String {
        self.key.sign(&self.claims(changes))
    }
}

fn guarded(auth: Auth) -> Web {
    serve(server!(self).key("01".repeat(32)).http(Options::new().public_url(RESOURCE).auth(auth)))
}

/// The caller's subject, or else the status.
fn who(web: &Web, token: &str) -> String {
    let response = web.bearer(token).post(&tool_call(1, "whoami", json!({})));
    if response.status == 200 {
        text(&response.json()).to_owned()
    } else {
        response.status.to_string()
    }
}

#[test]
fn the_metadata_names_the_url_that_the_client_used_if_it_is_ours() {
    let tenant = Tenant::new();
    let web = serve(server!(self).http(Options::new().allow_host("*").auth(tenant.oauth())));
    let port = web.origin.rsplit(':').next().unwrap();
    for (host, path, expected_host, expected_path) in [
        ("localhost", "/mcp", "localhost", "/mcp"),
        ("127.0.0.1", "/sse", "127.0.0.1", "/sse"),
        ("LOCALHOST", "/messages", "localhost", "/sse"),
        ("elsewhere.example", "/mcp", "127.0.0.1", "/mcp"),
    ] {
        let client = web
            .with("host", &format!("{host}:{port}"))
            .with("x-forwarded-host", "elsewhere.example");
        let origin = format!("http://{expected_host}:{port}");
        let place = format!("/.well-known/oauth-protected-resource{expected_path}");
        let challenge = format!(r#"Bearer scope="read", resource_metadata="{origin}{place}""#);
        assert_eq!(client.path(path).get().header("www-authenticate"), challenge);
        let resource = client.path(&place).get().json()["resource"].take();
        assert_eq!(resource, format!("{origin}{expected_path}"));
        assert_eq!(who(&client, &tenant.token(json!({"aud": resource}))), "al");
    }
    assert_eq!(
        who(&web, &tenant.token(json!({"aud": format!("http://elsewhere.example:{port}/mcp")}))),
        "401"
    );
    let public = guarded(tenant.oauth());
    assert_eq!(
        who(&public, &tenant.token(json!({"aud": "https://notes.example.com/api/sse"}))),
        "al"
    );
    assert_eq!(who(&public, &tenant.token(json!({"aud": "https://localhost/api/mcp"}))), "401");
}

#[test]
fn the_audience_and_the_scopes_may_be_in_other_claims() {
    let tenant = Tenant::new();
    let cognito = guarded(tenant.oauth().audience_claim("client_id").audiences(["app", "cli"]));
    let roles =
        guarded(tenant.oauth().scopes_from(["roles", "realm_access.roles", "https://x.example/p"]));
    for (web, changes, expected) in [
        (&cognito, json!({"aud": null, "client_id": "app"}), "al"),
        (&cognito, json!({"client_id": "cli"}), "al"),
        (&cognito, json!({"aud": "app", "client_id": "other"}), "401"),
        (&cognito, json!({"aud": "app"}), "401"),
        (&roles, json!({}), "al"),
        (&roles, json!({"scope": null, "roles": ["read"]}), "al"),
        (&roles, json!({"scope": null, "realm_access": {"roles": ["read"]}}), "al"),
        (&roles, json!({"scope": null, "https://x.example/p": "write read"}), "al"),
        (&roles, json!({"scope": null, "roles": ["cannot read"], "permissions": ["read"]}), "403"),
    ] {
        assert_eq!(who(web, &tenant.token(changes.clone())), expected, "{changes}");
    }
}

#[test]
fn scopes_are_advertised_with_their_prefix_and_a_handler_can_ask_for_more() {
    let tenant = Tenant::new();
    let web = guarded(
        tenant.oauth().scope_prefix("api://app/").initial_scopes(["read", "offline_access"]),
    );
    assert_has(web.get().header("www-authenticate"), r#"scope="api://app/read offline_access""#);
    let metadata = web.path("/.well-known/oauth-protected-resource/api/mcp").get().json();
    assert_eq!(metadata["scopes_supported"], json!(["api://app/read", "offline_access"]));
    for (scope, expected) in [("read", "al"), ("api://app/read", "al"), ("api://other/read", "403")]
    {
        assert_eq!(who(&web, &tenant.token(json!({"scope": scope}))), expected);
    }
    let call = |scope, also| {
        web.bearer(&tenant.token(json!({"scope": scope}))).post(&tool_call(
            1,
            "whoami",
            json!({"also": also}),
        ))
    };
    let refusal = call("read", "admin");
    assert_has(
        refusal.header("www-authenticate"),
        r#"error="insufficient_scope", scope="api://app/read api://app/admin""#,
    );
    refusal.refused(403);
    assert_eq!(text(&call("read admin", "admin").json()), "al");
    assert_has(text(&call("read", "a\", b=\"c").json()), "cannot be a scope");
}

#[test]
fn an_id_token_is_refused_whatever_else_it_says() {
    let tenant = Tenant::new();
    let with_scope =
        |auth: Auth| auth.map_caller(async |caller| Ok(Some(caller.with_scopes(["read"]))));
    let usual = guarded(with_scope(tenant.oauth()));
    let strict = guarded(with_scope(tenant.oauth().access_tokens_only()));
    let entra =
        |client: &str| json!({"scope": null, "tid": "t", "ver": "2.0", "roles": [], client: "c"});
    for (header, changes, expected) in [
        ("at+jwt", json!({}), ["al", "al"]),
        ("JWT", json!({"token_use": "access"}), ["al", "al"]),
        ("JWT", json!({"typ": "Bearer", "nonce": "n"}), ["al", "al"]),
        ("JWT", json!({}), ["al", "401"]),
        ("JWT", json!({"scope": null}), ["al", "401"]),
        ("JWT", entra("azp"), ["al", "401"]),
        ("JWT", entra("name"), ["401", "401"]),
        ("JWT", json!({"token_use": "id"}), ["401", "401"]),
        ("JWT", json!({"typ": "ID"}), ["401", "401"]),
        ("JWT", json!({"typ": "Refresh"}), ["401", "401"]),
        ("JWT", json!({"typ": "id_token+jwt"}), ["401", "401"]),
        ("id_token+jwt", json!({}), ["401", "401"]),
        ("logout+jwt", json!({}), ["401", "401"]),
        ("JWT", json!({"scope": null, "nonce": "n", "at_hash": "h"}), ["401", "401"]),
        ("at+jwt", json!({"token_use": "id"}), ["401", "401"]),
        ("id_token+jwt", json!({"token_use": "access"}), ["401", "401"]),
    ] {
        let token = tenant.key.sign_typed(header, &tenant.claims(changes.clone()));
        assert_eq!([who(&usual, &token), who(&strict, &token)], expected, "{header} {changes}");
    }
}

#[test]
fn the_log_says_which_audience_came_and_which_was_expected() {
    let tenant = Tenant::new();
    let (process, web) = notes(&tenant.issuer.url);
    let token = tenant.token(json!({"aud": "account"}));
    assert_eq!(who(&web, &token), "401");
    let log = process.logged(r#"its `aud` is "account", and must be one of"#);
    assert!(log.contains(RESOURCE) && !log.contains(&token), "{log}");
}

#[test]
fn an_opaque_token_is_asked_about_once() {
    let tenant = Tenant::new();
    let auth = |secret| Auth::introspection(&tenant.issuer.url, "notes", secret);
    let web = guarded(auth("a:b").or(Auth::token("key").subject_prefix("own#")));
    for (token, changes, expected) in [
        ("good+", json!({"active": true, "iss": null, "token_type": "Bearer"}), "al"),
        ("program", json!({"active": true, "sub": null, "client_id": "cron"}), "client:cron"),
        ("revoked", json!({"active": false}), "401"),
        ("old", json!({"active": true, "exp": 1}), "401"),
        ("foreign", json!({"active": true, "aud": "other"}), "401"),
        ("refresh", json!({"active": true, "token_type": "refresh_token"}), "401"),
    ] {
        tenant.issuer.opaque.lock().unwrap().insert(token.to_owned(), tenant.claims(changes));
        assert_eq!(who(&web, token), expected, "{token}");
    }
    assert_eq!([who(&web, "good+"), who(&web, "key")], ["al", "own#token"]);
    assert_eq!(tenant.issuer.introspections.load(SeqCst), 6);
    assert_eq!(who(&guarded(auth("wrong")), "good+"), "503");
    let strict = guarded(auth("a:b").access_tokens_only());
    assert_eq!([who(&strict, "good+"), who(&strict, "program")], ["al", "401"]);
    let expired = tenant.token(json!({"exp": 1}));
    assert_eq!(who(&guarded(tenant.oauth().or(auth("wrong"))), &expired), "401");

    let two = auth("a:b")
        .or(Auth::introspection("https://other.example", "a", "b").subject_prefix("other#"));
    let server = server!(self).http(Options::new().public_url(RESOURCE).auth(two)).build().unwrap();
    assert_has(Service::new(server).err().unwrap(), "only one issuer");
}

#[test]
fn one_subject_from_two_issuers_is_two_callers_and_earlier_sessions_still_open() {
    let [first, second] = [Tenant::new(), Tenant::new()];
    let session = guarded(first.oauth()).bearer(&first.token(json!({}))).session("2025-11-25");
    let keys = Auth::request_verifier(async |request| {
        Ok((request.header("x-api-key") == Some("k1"))
            .then(|| Caller::new("al").with_scopes(["admin"])))
    });
    let partner = second.oauth().subject_prefix(format!("{}#", second.issuer.url));
    let keys = keys.subject_prefix("own#");
    let web = guarded(first.oauth().implies("admin", ["read"]).or(partner).or(keys));
    let second_al = format!("{}#al", second.issuer.url);
    assert_eq!(who(&session.via(&web), &first.token(json!({}))), "al");
    assert_eq!(who(&session.via(&web), &second.token(json!({}))), "404");
    assert_eq!(who(&web, &second.token(json!({}))), second_al);
    assert_eq!(who(&web, &first.token(json!({"sub": second_al}))), "401");
    assert_eq!(who(&web, &first.key.sign(&second.claims(json!({})))), "401");
    let with_key = |key| web.with("x-api-key", key).post(&tool_call(1, "whoami", json!({})));
    assert_eq!((text(&with_key("k1").json()), with_key("k2").status), ("own#al", 401));
    let metadata = web.path("/.well-known/oauth-protected-resource/api/mcp").get().json();
    assert_eq!(metadata["authorization_servers"], json!([first.issuer.url, second.issuer.url]));
}

#[test]
fn a_hook_makes_the_caller_and_streams_end_with_the_token() {
    let tenant = Tenant::new();
    let by_email = tenant.oauth().map_caller(async |caller| {
        Ok(caller.claims()["email"].as_str().map(|email| {
            Caller::new(email).with_scopes(["read"]).with_claims(json!({"team": "ops"}))
        }))
    });
    let web = guarded(by_email);
    assert_eq!(who(&web, &tenant.token(json!({}))), "401");
    let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 4;
    let token = tenant.token(json!({"email": "al@example.com", "exp": expiry}));
    assert_eq!(who(&web, &token), "al@example.com");
    let web = web.bearer(&token);
    let listen = request(1, "subscriptions/listen", json!({"notifications": {}}));
    for stream in [web.session("2025-11-25").get(), web.sse("/sse").0, web.post_stateless(listen)] {
        assert_eq!(stream.status, 200);
        stream.text();
        assert!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() >= expiry);
    }
}

fn user_42(key: &'static str) -> Auth {
    Auth::verifier(move |token| async move {
        Ok((token == key || token == "both").then(|| Caller::new("42").with_scopes(["read"])))
    })
}

fn fault_of(auth: Auth) -> String {
    server!(self).http(Options::new().auth(auth)).build().unwrap_err().to_string()
}

#[test]
fn joined_auths_need_prefixes_and_the_error_gives_those_that_keep_their_subjects() {
    let partner = Auth::oauth("https://partner.example");
    assert_has(
        fault_of(user_42("a").or(partner).or(user_42("b")).or(user_42("c"))),
        r#"`.subject_prefix("https://partner.example#")` on number 2, and `.subject_prefix("own#")` on number 3, and `.subject_prefix("own2#")` on number 4"#,
    );
}

#[test]
fn subjects_do_not_depend_on_the_order_of_or() {
    let prefixed = |key, prefix| user_42(key).subject_prefix(prefix);
    for auth in [user_42("a").or(prefixed("b", "b#")), prefixed("b", "b#").or(user_42("a"))] {
        let web = guarded(auth);
        assert_eq!(["a", "b", "both"].map(|token| who(&web, token)), ["42", "b#42", "42"]);
    }
    for second in ["team", "team4"] {
        assert_has(
            fault_of(prefixed("a", "team").or(prefixed("b", second))),
            "could get one subject",
        );
    }
}

#[test]
fn a_restriction_comes_before_or() {
    let late = user_42("a").or(user_42("b").subject_prefix("b#")).map_caller(async |_| Ok(None));
    let server = server!(self).http(Options::new().auth(late)).build().unwrap();
    assert_has(Service::new(server).err().unwrap(), "before `or`");
}

#[test]
fn a_stream_ends_at_once_if_its_caller_expired_long_ago() {
    let stale = async |_| Ok(Some(Caller::new("al").with_claims(json!({"exp": 1}))));
    let stream = guarded(Auth::verifier(stale)).bearer("any").session("2025-11-25").get();
    assert_eq!(stream.status, 200);
    stream.text();
}
