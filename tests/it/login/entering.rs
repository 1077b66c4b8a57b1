//! Who gets in, and how: registration, consent and the way back from the provider.

use super::*;

#[test]
fn a_login_that_does_not_say_who_may_enter_does_not_build() {
    let provider = Provider::start();
    let entra = Auth::login(mcpfn::http::Provider::entra("common", "id", "secret"));
    for (auth, said) in [
        (provider.github(), "must say who may enter"),
        (provider.github().allow([""; 0]), "must say who may enter"),
        (provider.github().allow(["org:acme"]), "`org:acme` is not a rule"),
        (provider.github().allow(["user:*@acme.example"]), "has a `*`"),
        (entra.allow(["anyone"]), "one tenant"),
    ] {
        assert_has(builder(auth).build().unwrap_err(), said);
    }
}

#[test]
fn each_step_may_go_to_a_process_that_has_just_started() {
    let (provider, folder) = (Provider::start(), tempfile::tempdir().unwrap());
    let restarted =
        || serve(builder(provider.openid().allow(["group:Eng"])).sqlite(folder.path().join("a")));
    let resource = restarted().path("/.well-known/oauth-protected-resource/mcp").get().json();
    assert_eq!(resource["authorization_servers"], json!([PUBLIC]));
    assert_eq!(
        restarted().path("/.well-known/oauth-authorization-server").get().json()["issuer"],
        PUBLIC
    );

    let (app, mut browser) = (App::new(&restarted()), Browser::default());
    let callback = browser.agree_as(
        "ada",
        &restarted,
        &app.start(&[("resource", "https://notes.example.com/mcp/")]),
    );
    let back = location(browser.get(&restarted(), &callback));
    assert!(back.starts_with(BACK));
    assert_eq!([parameter(&back, "state"), parameter(&back, "iss")], ["a b&c", PUBLIC]);
    let tokens = app.redeem(&restarted(), &parameter(&back, "code"), VERIFIER);
    let tokens = app.refresh(&restarted(), &tokens);
    let requests = provider.mock.count("GET") + provider.mock.count("POST");
    assert_eq!(
        says(&restarted(), &tokens, "whoami"),
        r#"ada Some("ada@example.com") Some("Ada") Eng"#
    );
    assert_eq!(provider.mock.count("GET") + provider.mock.count("POST"), requests);
    let sent = provider.mock.seen("/login/oauth/authorize").remove(0);
    assert!(sent.parameter("resource").is_empty() && sent.parameter("code_challenge") != CHALLENGE);
}

#[test]
fn rules_take_verified_addresses_groups_and_subjects_and_grant_scopes() {
    let provider = Provider::start();
    for (auth, allowed) in [
        (provider.openid().allow(["user:Ada@example.com"]), "ada"),
        (provider.openid().allow(["domain:example.com"]), "ada bo"),
        (provider.openid().allow(["user:eve"]).allow(["group:Eng"]), "ada eve"),
        (provider.github().allow(["domain:example.com"]), "ada bo"),
        (provider.github().allow(["group:eng/core", "user:2", "user:eve"]), "ada bo"),
    ] {
        let web = replicas(auth)();
        let app = App::new(&web);
        let is_let_in = |user: &&str| app.try_as(user, &web).status == 303;
        assert_eq!(
            Vec::from_iter(["ada", "bo", "eve"].into_iter().filter(is_let_in)).join(" "),
            allowed
        );
    }

    let web =
        replicas(provider.github().allow(["domain:example.com"]).grant("group:Eng", ["write"]))();
    let app = App::new(&web);
    assert_has(app.try_as("eve", &web).text(), "may not use notes");
    let [ada, bo] = ["ada", "bo"].map(|user| app.log_in(user, &web));
    assert_has(says(&web, &ada, "whoami"), r#"1 Some("ada@example.com") Some("ada") eng+Eng+"#);
    assert_eq!([&ada, &bo].map(|tokens| call_with(&web, tokens, "wipe").status), [200, 403]);
    // What the user was not asked about is not granted.
    let mut browser = Browser::default();
    let callback =
        browser.agree_as("ada", &|| web.clone(), &app.start(&[("scope", "offline_access")]));
    let narrow =
        app.redeem(&web, &parameter(&location(browser.get(&web, &callback)), "code"), VERIFIER);
    assert_eq!(call_with(&web, &narrow, "wipe").status, 403);
}

#[test]
fn an_id_token_for_another_client_issuer_login_or_user_lets_nobody_in() {
    let provider = Provider::start();
    let web = replicas(provider.openid().allow(["anyone"]))();
    for forged in [
        json!({"aud": "other"}),
        json!({"azp": "other"}),
        json!({"iss": "https://other"}),
        json!({"nonce": "other"}),
        json!({"exp": 5}),
        json!({"sub": "bo"}),
    ] {
        provider.state().forged = forged.clone();
        assert_ne!(App::new(&web).try_as("ada", &web).status, 303, "{forged}");
    }
}

#[test]
fn consent_names_the_client_and_cannot_be_framed_or_forged() {
    let provider = Provider::start();
    let web = replicas(provider.github().allow(["anyone"]).grant("anyone", ["write"]))();
    let (app, mut browser) = (App::new(&web), Browser::default());
    let shown = browser.get(&web, &app.start(&[]));
    assert_has(shown.header("content-security-policy"), "frame-ancestors 'none'");
    for part in ["__Host-", "HttpOnly", "Secure", "SameSite=Lax"] {
        assert_has(shown.header("set-cookie"), part);
    }
    let page = shown.text();
    for part in ["&lt;Agent&gt;", BACK, "write", "read:org"] {
        assert_has(&page, part);
    }
    let mut victim = Browser::default();
    assert_eq!(victim.press(&web, &page, "allow").status, 403);
    victim.get(&web, &app.start(&[]));
    assert_eq!(victim.press(&web, &page, "allow").status, 403);
    assert_eq!(
        browser.press(&web.with("origin", "http://localhost:3000"), &page, "allow").status,
        403
    );
    assert_eq!(provider.mock.count("GET"), 0);
    assert_eq!(parameter(&location(browser.press(&web, &page, "deny")), "error"), "access_denied");
}

#[test]
fn the_callback_works_once_and_only_in_the_browser_that_consented() {
    let provider = Provider::start();
    let web = replicas(provider.openid().allow(["anyone"]))();
    let (app, mut browser, mut other) = (App::new(&web), Browser::default(), Browser::default());
    let [first, second] =
        [(); 2].map(|()| browser.agree_as("ada", &|| web.clone(), &app.start(&[])));
    other.agree_as("bo", &|| web.clone(), &app.start(&[]));
    assert_eq!(other.get(&web, &first).status, 403);
    let mut copy = browser.clone();
    assert_eq!([&first, &first, &second].map(|url| browser.get(&web, url).status), [303, 403, 303]);
    assert_eq!(copy.get(&web, &first).status, 400);
}

#[test]
fn a_bad_request_is_shown_and_redirects_nowhere() {
    let provider = Provider::start();
    let web = replicas(provider.openid().allow(["anyone"]))();
    let app = App::new(&web);
    for (change, said) in [
        (("redirect_uri", "https://app.example.com/back/more"), "redirect_uri"),
        (("code_challenge_method", "plain"), "PKCE"),
        (("code_challenge", ""), "PKCE"),
        (("response_type", "token"), "response_type"),
        (("resource", "https://other.example.com/mcp"), "invalid_target"),
        (("client_id", "unknown"), "does not know the app"),
        (("client_id", &format!("{}/client.json", provider.mock.origin)), "https"),
        (
            (
                "client_id",
                &format!("{}/client.json", provider.mock.origin.replace("http", "https")),
            ),
            "public address",
        ),
    ] {
        let refusal = Browser::default().get(&web, &app.start(&[change]));
        assert_eq!(refusal.status, 400);
        assert_has(refusal.text(), said);
    }
    assert_eq!(provider.mock.count("/client.json"), 0);
    for uri in [
        "http://app.example.com/back",
        "javascript:alert(1)",
        "https://app.example.com/#a",
        "back",
        &format!("{BACK}/{}", "a".repeat(2000)),
    ] {
        assert_eq!(
            register(&web, json!({"redirect_uris": [uri]}))["error"],
            "invalid_redirect_uri",
            "{uri}"
        );
    }
    assert!(
        register(&web, json!({"redirect_uris": ["cursor://auth/callback", "http://localhost:1"]}))
            ["client_id"]
            .is_string()
    );
}

#[test]
fn a_flood_of_registrations_and_pending_logins_costs_no_user_their_grant() {
    let provider = Provider::start();
    let web = serve(
        builder(provider.openid().allow(["user:ada"]))
            .store(Memory::new(2, 4096))
            .key("ab".repeat(32)),
    );
    let app = App::new(&web);
    let tokens = app.log_in("ada", &web);
    for _ in 0..40 {
        Browser::default().agree_as("eve", &|| web.clone(), &App::new(&web).start(&[]));
        assert_eq!(App::new(&web).try_as("eve", &web).status, 403);
    }
    assert_eq!(call_with(&web, &app.refresh(&web, &tokens), "whoami").status, 200);
}

#[test]
fn a_jwts_claims_are_held_to_rules_too() {
    use crate::support::issuer::{Issuer, Key, RESOURCE};

    let key = Key::new("1");
    let issuer = Issuer::start(&key);
    let auth =
        Auth::oauth(&issuer.url).allow(["group:eng", "group:ops"]).grant("group:ops", ["write"]);
    let web = serve(server!(wipe).http(Options::new().public_url(RESOURCE).auth(auth)));
    let status = |group| {
        call_with(&web, &json!({"access_token": key.sign(&issuer.claims(json!({"groups": [group], "scope": "read"})))}), "wipe").status
    };
    assert_eq!(["sales", "eng", "ops"].map(status), [401, 403, 200]);
}
