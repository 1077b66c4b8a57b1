//! Codes, tokens and their ends.

use std::thread::sleep;

use mcpfn::openapi::OpenApi;

use super::*;
use crate::support::mock::plain;

#[test]
fn a_code_needs_its_client_and_its_verifier_and_works_once() {
    let provider = Provider::start();
    let web = replicas(provider.openid().allow(["anyone"]))();
    let app = App::new(&web);
    let code = parameter(&location(app.try_as("ada", &web)), "code");
    assert_eq!(app.redeem(&web, &code, "wrong")["error"], "invalid_grant");
    assert_eq!(App::new(&web).redeem(&web, &code, VERIFIER)["error"], "invalid_grant");
    let tokens = app.redeem(&web, &code, VERIFIER);
    assert_eq!(call_with(&web, &tokens, "whoami").status, 200);
    assert_eq!(app.redeem(&web, &code, VERIFIER)["error"], "invalid_grant");
    assert_eq!(call_with(&web, &tokens, "whoami").status, 401);
}

#[test]
fn a_client_with_a_secret_must_show_it() {
    let provider = Provider::start();
    let web = replicas(provider.openid().allow(["anyone"]))();
    let registered = register(
        &web,
        json!({"redirect_uris": [BACK], "token_endpoint_auth_method": "client_secret_post"}),
    );
    let [id, secret] =
        ["client_id", "client_secret"].map(|name| registered[name].as_str().unwrap());
    let app = App { id: id.to_owned() };
    let code = parameter(&location(app.try_as("ada", &web)), "code");
    assert_eq!(app.redeem(&web, &code, VERIFIER)["error"], "invalid_client");
    let basic = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("{id}:{secret}"));
    assert!(app.redeem(&web.with("authorization", &format!("Basic {basic}")), &code, VERIFIER)["access_token"].is_string());
}

#[test]
fn a_token_is_good_only_for_its_server_and_only_as_what_it_is() {
    let (provider, store) = (Provider::start(), Memory::new(100, 1 << 20));
    let at = |url: &str| {
        let builder =
            builder(provider.openid().allow(["anyone"])).http(Options::new().public_url(url));
        serve(builder.store(store.clone()).key("ab".repeat(32)))
    };
    let web = at("https://notes.example.com/mcp");
    let app = App::new(&web);
    let tokens = app.log_in("ada", &web);
    assert_eq!(call_with(&at("https://other.example.com/mcp"), &tokens, "whoami").status, 401);
    for other in [&tokens["refresh_token"], &json!(app.id), &json!("provider-token-1.ada.")] {
        assert_eq!(call_with(&web, &json!({"access_token": other}), "whoami").status, 401);
    }
    assert_eq!(
        app.refresh(&web, &json!({"refresh_token": tokens["access_token"]}))["error"],
        "invalid_grant"
    );
}

#[test]
fn two_refreshes_at_once_on_two_replicas_both_work_and_later_reuse_ends_the_grant() {
    let provider = Provider::start();
    let replica = replicas(provider.openid().allow(["anyone"]).token_lifetime(4 * SECOND));
    let webs = [replica(), replica()];
    let app = App::new(&webs[0]);
    let [first, other_grant] = [(); 2].map(|()| app.log_in("ada", &webs[0]));
    let both = std::thread::scope(|scope| {
        webs.each_ref()
            .map(|web| scope.spawn(|| app.refresh(web, &first)))
            .map(|one| one.join().unwrap())
    });
    assert!(both.iter().all(|tokens| call_with(&webs[1], tokens, "whoami").status == 200));
    assert_eq!(provider.mock.count("/token"), 3);

    sleep(5 * SECOND);
    assert_eq!(call_with(&webs[1], &both[0], "whoami").status, 401);
    let newest = app.refresh(&webs[0], &both[1]);
    assert_eq!(app.refresh(&webs[1], &first)["error"], "invalid_grant");
    assert_eq!(app.refresh(&webs[0], &newest)["error"], "invalid_grant");
    assert!(app.refresh(&webs[0], &other_grant)["access_token"].is_string());
}

#[test]
fn revoking_either_token_ends_the_grant_on_every_replica() {
    let provider = Provider::start();
    let replica = replicas(provider.github().allow(["anyone"]));
    let (web, other) = (replica(), replica());
    let app = App::new(&web);
    for kind in ["access_token", "refresh_token"] {
        let tokens = app.log_in("ada", &web);
        let revoke = |app: &App| {
            post_form(
                &web,
                "revoke",
                &[("client_id", &app.id), ("token", tokens[kind].as_str().unwrap())],
            )
            .status
        };
        assert_eq!(
            (revoke(&App::new(&web)), call_with(&other, &tokens, "whoami").status),
            (200, 200)
        );
        assert_eq!((revoke(&app), call_with(&web, &tokens, "whoami").status), (200, 401));
        eventually(|| call_with(&other, &tokens, "whoami").status == 401);
        assert_eq!(app.refresh(&other, &tokens)["error"], "invalid_grant");
    }
}

#[test]
fn an_outage_logs_nobody_out_and_a_removal_does() {
    for of in [Provider::openid, Provider::github] {
        let provider = Provider::start();
        let web = replicas(of(&provider).allow(["group:Eng", "user:bo@example.com"]))();
        let app = App::new(&web);
        let tokens = ["ada", "bo"].map(|user| app.log_in(user, &web));
        provider.state().is_down = true;
        let tokens = tokens.map(|tokens| app.refresh(&web, &tokens));
        provider.state().is_down = false;
        let tokens = tokens.map(|tokens| app.refresh(&web, &tokens));
        assert!(tokens.iter().all(|tokens| call_with(&web, tokens, "whoami").status == 200));

        provider.state().users["ada"]["groups"] = json!([]);
        provider.state().users["bo"] = Value::Null;
        for tokens in tokens {
            assert_eq!(app.refresh(&web, &tokens)["error"], "invalid_grant");
            assert_eq!(call_with(&web, &tokens, "whoami").status, 401);
        }
    }
}

#[test]
fn a_tool_gets_the_callers_own_token_at_the_provider_fresh() {
    let provider = Provider::start();
    provider.state().token_seconds = 5;
    let auth = provider.openid().allow(["anyone"]).or(Auth::token("shared").subject_prefix("own#"));
    let replica = replicas(auth);
    let webs = [replica(), replica()];
    let app = App::new(&webs[0]);
    let [ada, bo] = ["ada", "bo"].map(|user| app.log_in(user, &webs[0]));
    provider.state().token_seconds = 3600;
    let both = std::thread::scope(|scope| {
        webs.each_ref()
            .map(|web| scope.spawn(|| says(web, &ada, "token_at_provider")))
            .map(|one| one.join().unwrap())
    });
    assert_eq!(both, ["ProviderToken { .. } .ada.3-nekot-redivorp"; 2]);
    assert_has(says(&webs[0], &bo, "token_at_provider"), ".ob.4-");
    assert_has(
        says(&webs[0], &json!({"access_token": "shared"}), "token_at_provider"),
        "needs a user who has logged in",
    );
}

#[test]
fn an_imported_api_is_sent_that_token_only_if_told_to() {
    let provider = Provider::start();
    let echo = provider::mock(|seen, _| plain(200, json!({"sent": seen.header("authorization")})));
    let api = |name: &str| {
        OpenApi::parse(
            json!({"openapi": "3.0.0", "paths": {"/": {"get": {"operationId": name}}}}).to_string(),
        )
        .unwrap()
    };
    assert_has(
        server!(wipe).openapi(api("a").send_provider_token()).build().unwrap_err(),
        "`base_url`",
    );
    let server = builder(provider.github().allow(["anyone"]))
        .store(Memory::new(100, 1 << 20))
        .key("ab".repeat(32));
    let web = serve(
        server
            .openapi(api("plain").base_url(&echo.origin))
            .openapi(api("as_user").base_url(&echo.origin).send_provider_token()),
    );
    let tokens = App::new(&web).log_in("bo", &web);
    assert_eq!(
        ["plain", "as_user"].map(|tool| says(&web, &tokens, tool)),
        [r#"{"sent":""}"#, r#"{"sent":"Bearer (hidden)"}"#]
    );
    assert_eq!(echo.last().unwrap().header("authorization"), "Bearer provider-token-1.bo.");
}
