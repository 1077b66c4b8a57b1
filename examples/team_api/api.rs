//! The way to the tracker: one pool of connections, and a key for each user.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use mcpfn::Inject;
use mcpfn::prelude::*;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Keys {
    /// The server's own, which no tool uses.
    service: String,
    /// By the subject that the user signs in as.
    users: HashMap<String, String>,
}

pub struct Api {
    pool: Client,
    base: Url,
    keys: Keys,
}

impl Api {
    /// Asks the tracker once, so that a wrong URL or key stops the program as it starts.
    pub async fn connect(url: &str, keys: &Path) -> Result<Api> {
        let Ok(base) = Url::parse(url) else {
            bail!("TRACKER_URL must be a URL, and is {url:?}");
        };
        let keys = read_keys(keys)
            .map_err(|error| Error::msg(format!("cannot read {}: {error}", keys.display())))?;
        // With no proxy and no redirects, the keys go to the tracker and nowhere else.
        let pool = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .timeout(Duration::from_secs(10))
            .build()?;
        let api = Api { pool, base, keys };
        send(api.service().request(Method::GET, &["health"])?).await?;
        Ok(api)
    }

    pub fn service(&self) -> Account {
        self.account(&self.keys.service)
    }

    fn account(&self, key: &str) -> Account {
        // A clone of a reqwest client shares its pool.
        Account { pool: self.pool.clone(), base: self.base.clone(), key: key.to_owned() }
    }
}

fn read_keys(path: &Path) -> Result<Keys> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

/// The tracker as one user. A tool that takes it as a parameter gets its caller's.
pub struct Account {
    pool: Client,
    base: Url,
    key: String,
}

impl Inject for Account {
    /// The caller's bearer token was issued for this server alone, so it is never passed on.
    async fn inject(ctx: &Ctx) -> Result<Account> {
        let caller = Caller::inject(ctx).await?;
        let api = ctx.server().state::<Api>()?;
        match api.keys.users.get(caller.subject()) {
            Some(key) => Ok(api.account(key)),
            None => bail!("{} has no key to the tracker. Ask an admin for one.", caller.subject()),
        }
    }
}

impl Account {
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T> {
        Ok(send(self.request(Method::GET, path)?.query(query)).await?.json().await?)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T> {
        Ok(send(self.request(Method::POST, path)?.json(body)).await?.json().await?)
    }

    /// Each part of `path` is escaped as one segment, so a user's text cannot reach another route.
    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        for &segment in path {
            // These would not be escaped, but dropped.
            if matches!(segment, "" | "." | "..") || segment.contains(char::is_control) {
                bail!("{segment:?} is not a name that the tracker can have.");
            }
        }
        let mut url = self.base.clone();
        url.path_segments_mut()
            .map_err(|()| Error::msg("TRACKER_URL must start with http:// or https://"))?
            .pop_if_empty()
            .extend(path);
        Ok(self.pool.request(method, url).bearer_auth(&self.key))
    }
}

/// Turns a refusal into words that the model can act on.
async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::UNAUTHORIZED => bail!("The tracker refused the key. Ask an admin for another."),
        StatusCode::FORBIDDEN => bail!("The tracker does not let you do that."),
        StatusCode::NOT_FOUND => bail!("The tracker has no such thing, or hides it from you."),
        status => bail!("The tracker answered {status}."),
    }
}
