//! A provider that is both GitHub and an OpenID provider. A login names its user in the query.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::SystemTime;

use mcpfn::http::Auth;
use mcpfn::{Value, json};
use tokio::runtime::Runtime;

use crate::support::issuer::Key;
use crate::support::mock::*;

/// Each of its tokens starts with this.
pub const TOKEN_MARK: &str = "provider-token";
const SECRET: &str = "the-app-secret";

#[derive(Default)]
pub struct State {
    /// By name. One who is not here has been removed.
    pub users: Value,
    /// These replace claims of each ID token.
    pub forged: Value,
    pub is_down: bool,
    pub token_seconds: u64,
    issued: usize,
    /// Each refresh token works once.
    spent: Vec<String>,
}

pub struct Provider {
    pub mock: Mock,
    state: Arc<Mutex<State>>,
}

pub fn mock(answer: impl Fn(&Seen, &Mock) -> Answer + Send + Sync + 'static) -> Mock {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(Mock::start(answer))
}

impl Provider {
    pub fn start() -> Provider {
        let users = json!({
            "ada": {"id": 1, "name": "Ada", "email": "ada@example.com", "email_verified": true, "groups": ["Eng"]},
            "bo": {"id": 2, "name": "Bo", "email": "bo@example.com", "email_verified": true, "groups": []},
            "eve": {"id": 3, "name": "<Eve>", "email": "ada@example.com", "email_verified": false, "groups": []},
        });
        let state = Arc::new(Mutex::new(State { users, token_seconds: 3600, ..State::default() }));
        let (shared, key) = (state.clone(), Key::new("1"));
        Provider {
            mock: mock(move |seen, mock| shared.lock().unwrap().answer(seen, &mock.origin, &key)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn openid(&self) -> Auth {
        Auth::login(mcpfn::http::Provider::oidc(&self.mock.origin, "app", SECRET))
    }

    pub fn github(&self) -> Auth {
        Auth::login(mcpfn::http::Provider::github_enterprise(&self.mock.origin, "app", SECRET))
    }
}

impl State {
    fn answer(&mut self, seen: &Seen, origin: &str, key: &Key) -> Answer {
        let name = seen.header("authorization").split('.').nth(1).unwrap_or_default();
        let user = &self.users[name];
        let groups = || user["groups"].as_array().unwrap().iter();
        let body = match seen.path.as_str() {
            _ if self.is_down => return plain(503, ""),
            "/.well-known/openid-configuration" => json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/login/oauth/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "userinfo_endpoint": format!("{origin}/me"),
                "jwks_uri": format!("{origin}/keys"),
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
            "/keys" => json!({"keys": [key.public()]}),
            "/login/oauth/authorize" => {
                let [back, user, nonce, state] =
                    ["redirect_uri", "user", "nonce", "state"].map(|name| seen.parameter(name));
                return with(
                    plain(302, ""),
                    "location",
                    &format!("{back}?code=.{user}.{nonce}&state={state}"),
                );
            }
            "/token" | "/login/oauth/access_token" => return self.issue(seen, origin, key),
            _ if user.is_null() => return plain(401, "{}"),
            "/me" => {
                json!({"sub": name, "name": user["name"], "email": user["email"], "email_verified": user["email_verified"], "groups": user["groups"]})
            }
            "/api/v3/user" => json!({"id": user["id"], "login": name, "name": null}),
            "/api/v3/user/emails" => {
                json!([{"email": user["email"], "verified": user["email_verified"], "primary": true}])
            }
            "/api/v3/user/orgs" => groups().map(|group| json!({"login": group})).collect(),
            "/api/v3/user/teams" => groups()
                .map(|group| json!({"slug": "core", "organization": {"login": group}}))
                .collect(),
            _ => return plain(404, ""),
        };
        plain(200, body)
    }

    fn issue(&mut self, seen: &Seen, origin: &str, key: &Key) -> Answer {
        assert_eq!([seen.parameter("client_secret"), seen.parameter("resource")], [SECRET, ""]);
        let refresh = seen.parameter("refresh_token");
        let given = refresh.clone() + &seen.parameter("code");
        let [_, user, nonce] = Vec::from_iter(given.split('.'))[..] else { panic!("{given}") };
        if self.users[user].is_null() || self.spent.contains(&refresh) {
            return plain(400, json!({"error": "invalid_grant", "error_description": given}));
        }
        self.spent.extend(Some(refresh).filter(|token| !token.is_empty()));
        self.issued += 1;
        let token = format!("{TOKEN_MARK}-{}.{user}.", self.issued);
        if seen.path != "/token" {
            return plain(200, json!({"access_token": token}));
        }
        let expiry = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
        let mut claims =
            json!({"iss": origin, "aud": "app", "sub": user, "exp": expiry, "nonce": nonce});
        claims
            .as_object_mut()
            .unwrap()
            .extend(self.forged.as_object().cloned().unwrap_or_default());
        plain(
            200,
            json!({"access_token": token, "refresh_token": format!("r{token}"), "id_token": key.sign(&claims), "expires_in": self.token_seconds}),
        )
    }
}
