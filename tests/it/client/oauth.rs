//! What the conformance suite leaves out of logging in: refreshing, the store, and refusals.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn::client::{Client, ErrorKind, OAuth, TokenStore};
use mcpfn::json;
use mcpfn::testing::block_on;

use crate::support::assert_has;
use crate::support::mock::*;

/// A server and its issuer. Tokens are numbered, and those below `oldest` have expired.
struct World {
    issuer: Mock,
    server: Mock,
    oldest: Arc<AtomicUsize>,
}

impl World {
    async fn start() -> World {
        World::of(false).await
    }

    /// An old server has sessions, and refuses `server/discover` whatever the token.
    async fn of(is_old: bool) -> World {
        let issuer = Mock::start(|seen, mock| match seen.path.as_str() {
            "/.well-known/oauth-authorization-server" => plain(200, json!({
                "issuer": mock.origin,
                "authorization_endpoint": format!("{}/authorize", mock.origin),
                "token_endpoint": format!("{}/token", mock.origin),
                "registration_endpoint": format!("{}/register", mock.origin),
                "revocation_endpoint": format!("{}/revoke", mock.origin),
                "code_challenge_methods_supported": ["S256"],
            })),
            "/revoke" => plain(200, ""),
            "/register" => plain(201, json!({"client_id": "registered"})),
            "/authorize" => {
                let back = format!("{}?code=c&state={}", seen.parameter("redirect_uri"), seen.parameter("state"));
                with(plain(302, ""), "location", &back)
            }
            _ if seen.parameter("refresh_token") == "refresh-2" => plain(400, json!({"error": "invalid_grant"})),
            _ => {
                let n = mock.count("/token");
                plain(200, json!({"access_token": n.to_string(), "refresh_token": format!("refresh-{n}"), "expires_in": "60"}))
            }
        })
        .await;
        let oldest = Arc::new(AtomicUsize::new(1));
        let least = oldest.clone();
        let issuer_url = format!("{}/", issuer.origin);
        let server = Mock::start(move |seen, mock| {
            let token =
                seen.header("authorization").strip_prefix("Bearer ").and_then(|n| n.parse().ok());
            if seen.path.starts_with("/.well-known") {
                plain(200, json!({"resource": mock.url(), "authorization_servers": [issuer_url]}))
            } else if seen.message["params"]["name"] == "write" {
                with(
                    plain(403, ""),
                    "www-authenticate",
                    r#"Bearer error="insufficient_scope", scope="write""#,
                )
            } else if token.is_none_or(|n: usize| n < least.load(SeqCst))
                || (is_old && seen.method() == "server/discover")
            {
                let challenge = r#"Basic realm="x", Bearer error="invalid_token", scope="read""#;
                with(plain(401, "Session not found"), "www-authenticate", challenge)
            } else if is_old {
                seen.as_old_server("s")
            } else {
                seen.as_new_server()
            }
        })
        .await;
        World { issuer, server, oldest }
    }

    async fn connect(&self, oauth: OAuth) -> mcpfn::client::Result<Client> {
        let builder =
            Client::builder().limits(|limits| limits.login_timeout = Duration::from_secs(3));
        builder.header("x-key", "private").oauth(oauth).connect(self.server.url()).await
    }

    fn grants(&self) -> String {
        self.issuer
            .seen("/token")
            .iter()
            .map(|seen| seen.parameter("grant_type"))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Before it follows the redirect, a stranger's page makes it ask the listener for something else.
fn with_browser() -> OAuth {
    OAuth::new().browser(async |url| {
        let browser = reqwest::Client::builder().no_proxy().build()?;
        let parsed = url::Url::parse(&url)?;
        let (_, listener) = parsed.query_pairs().find(|(key, _)| key == "redirect_uri").unwrap();
        assert_eq!(
            browser.get(format!("{listener}?code=forged&state=wrong")).send().await?.status(),
            404
        );
        browser.get(url).send().await?;
        Ok(None)
    })
}

#[derive(Clone, Default)]
struct Memory(Arc<Mutex<HashMap<String, String>>>);

impl TokenStore for Memory {
    fn load(&self, server: &str) -> std::io::Result<Option<String>> {
        Ok(self.0.lock().unwrap().get(server).cloned())
    }

    fn save(&self, server: &str, login: &str) -> std::io::Result<()> {
        self.0.lock().unwrap().insert(server.to_owned(), login.to_owned());
        Ok(())
    }
}

#[test]
fn a_token_is_refreshed_once_for_many_calls_and_then_a_person_is_asked_again() {
    block_on(async {
        let world = World::start().await;
        let client = world.connect(with_browser()).await.unwrap();
        for oldest in [2, 3] {
            world.oldest.store(oldest, SeqCst);
            tokio::try_join!(client.call("a", ()), client.call("b", ()), client.call("c", ()))
                .unwrap();
        }
        assert_eq!(
            world.grants(),
            "authorization_code refresh_token refresh_token authorization_code"
        );
        for seen in world.issuer.seen("/token") {
            assert_eq!(seen.parameter("resource"), world.server.url());
            assert_eq!([seen.header("x-key"), seen.header("authorization")], ["", ""]);
        }
        world.oldest.store(usize::MAX, SeqCst);
        assert_has(client.call("a", ()).await.unwrap_err(), "refuses the tokens");
    });
}

#[test]
fn a_saved_login_needs_no_browser() {
    block_on(async {
        let world = World::start().await;
        let store = Memory::default();
        world.connect(with_browser().store(store.clone())).await.unwrap();
        world.oldest.store(2, SeqCst);
        let no_browser = OAuth::new().browser(async |_| Err("nobody is here".into()));
        let no_browser = no_browser.store(store);
        world.connect(no_browser.clone()).await.unwrap();
        let other_tenant =
            Client::builder().oauth(no_browser.clone()).connect(world.server.url() + "?tenant=b");
        assert_has(other_tenant.await.unwrap_err(), "nobody is here");
        assert_has(
            world.connect(no_browser.client_id("other")).await.unwrap_err(),
            "nobody is here",
        );
        assert_eq!(world.grants(), "authorization_code refresh_token");
    });
}

#[test]
fn a_login_of_format_1_opens_and_is_shown_only_to_its_issuer() {
    block_on(async {
        let world = World::start().await;
        let store = Memory::default();
        for (issuer, sent) in
            [(world.issuer.origin.as_str(), "refresh-1"), ("https://earlier.example.com", "")]
        {
            let mut saved: mcpfn::Value = include_str!("../../data/login-1.json").parse().unwrap();
            saved["issuer"] = issuer.into();
            // One that has expired, so that the refresh token is needed.
            saved["access_token"] = "0".into();
            store.save(&world.server.url(), &saved.to_string()).unwrap();
            world.connect(with_browser().store(store.clone())).await.unwrap();
            assert_eq!(world.issuer.seen("/token").pop().unwrap().parameter("refresh_token"), sent);
        }
    });
}

#[test]
fn a_login_that_fails_says_why() {
    block_on(async {
        let world = World::start().await;
        let denied = OAuth::new().browser(async |url| {
            let state = url.split("state=").nth(1).unwrap().split('&').next().unwrap();
            Ok(Some(format!("app:/back?state={state}&error=access_denied")))
        });
        let machine = OAuth::client_credentials("robot").secret("hunter2");
        for (oauth, said) in [
            (denied, "access_denied"),
            (machine.clone(), "Add `.issuer(URL)`"),
            (OAuth::new().client_id("app").secret("hunter2"), "Add `.issuer(URL)`"),
            (
                OAuth::client_credentials("robot").assertion(|_| Ok("jwt".into())),
                "Add `.issuer(URL)`",
            ),
            (
                OAuth::new().browser(async |_| Ok(Some("app:/back?state=x&code=c".into()))),
                "not for this login",
            ),
            (OAuth::new().browser(async |_| Ok(None)), "`client::Limits::login_timeout`"),
            (
                machine.clone().issuer("https://login.example.com"),
                "credentials are for `https://login.example.com`",
            ),
        ] {
            assert_has(world.connect(oauth).await.unwrap_err(), said);
        }
        assert_eq!(world.grants(), "");
        let error = Client::connect(world.server.url()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unauthorized);
        assert_has(error, "It wants a token");
        world.connect(machine.clone().issuer(&world.issuer.origin)).await.unwrap();
        world.connect(machine.send_secret_to_any_issuer()).await.unwrap();
        assert_eq!(world.grants(), "client_credentials client_credentials");
    });
}

#[test]
fn clients_that_share_a_store_spend_a_refresh_token_once() {
    block_on(async {
        let world = World::start().await;
        let oauth = with_browser().store(Memory::default());
        world.connect(oauth.clone()).await.unwrap();
        world.oldest.store(2, SeqCst);
        tokio::try_join!(world.connect(oauth.clone()), world.connect(oauth.clone())).unwrap();
        assert_eq!(world.grants(), "authorization_code refresh_token");

        oauth.log_out(&world.server.url()).await.unwrap();
        assert_eq!(world.issuer.seen("/revoke")[0].parameter("token"), "refresh-2");
        assert!(!oauth.is_logged_in(&world.server.url()).await.unwrap());
    });
}

#[test]
fn a_withheld_scope_is_asked_for_once_in_each_run() {
    block_on(async {
        let world = World::start().await;
        let oauth = with_browser().store(Memory::default());
        for logins in [2, 3] {
            let client = world.connect(oauth.clone()).await.unwrap();
            for _ in 0..2 {
                assert_has(
                    client.call("write", ()).await.unwrap_err(),
                    "asked for and not granted",
                );
            }
            assert_eq!(world.issuer.count("/authorize"), logins);
        }
    });
}

#[test]
fn a_new_login_does_not_count_on_an_old_registration() {
    block_on(async {
        let world = World::start().await;
        let store = Memory::default();
        world.connect(with_browser().store(store.clone())).await.unwrap();
        let mut saved: mcpfn::Value =
            store.load(&world.server.url()).unwrap().unwrap().parse().unwrap();
        saved["refresh_token"] = mcpfn::Value::Null;
        saved["registration"]["client_id"] = "forgotten".into();
        store.save(&world.server.url(), &saved.to_string()).unwrap();
        world.oldest.store(2, SeqCst);
        let client = world.connect(with_browser().store(store)).await.unwrap();
        assert_eq!(world.issuer.seen("/authorize")[1].parameter("client_id"), "registered");
        assert_eq!(client.revision(), mcpfn::Revision::V2026_07_28);
    });
}

#[test]
fn a_refused_token_is_refreshed_whatever_the_body_says_and_a_refused_probe_opens_no_browser() {
    block_on(async {
        let world = World::of(true).await;
        let oauth = with_browser().store(Memory::default());
        let client = world.connect(oauth.clone()).await.unwrap();
        world.oldest.store(2, SeqCst);
        client.call("a", ()).await.unwrap();
        assert_eq!(world.grants(), "authorization_code refresh_token");
        assert_eq!(world.server.count("initialize"), 1);
        world.connect(oauth).await.unwrap();
        assert_eq!(world.issuer.count("/authorize"), 1);
    });
}
