//! Asks GitHub's API who a user is, since GitHub has no OpenID Connect for users.

use mcpfn_web::issuer::Fetcher;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::answers::{Failure, Identity};

pub(super) const SCOPES: [&str; 2] = ["read:org", "user:email"];
const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 10;

#[derive(Deserialize)]
struct User {
    id: u64,
    login: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Email {
    email: String,
    #[serde(default)]
    primary: bool,
    #[serde(default)]
    verified: bool,
}

#[derive(Deserialize)]
struct Organisation {
    login: String,
}

#[derive(Deserialize)]
struct Team {
    slug: String,
    organization: Organisation,
}

struct Api<'a> {
    fetcher: &'a Fetcher,
    url: String,
    token: &'a str,
}

pub(super) async fn identify(
    fetcher: &Fetcher,
    site: &str,
    token: &str,
) -> Result<Identity, Failure> {
    let url = if site == "https://github.com" {
        "https://api.github.com".to_owned()
    } else {
        format!("{site}/api/v3")
    };
    let api = Api { fetcher, url, token };
    let user: User =
        api.get("/user").await?.ok_or_else(|| Failure::refused("GitHub does not show the user"))?;
    let mut emails: Vec<Email> = api.list("/user/emails").await?;
    emails.sort_by_key(|email| !email.primary);
    let organisations =
        api.list::<Organisation>("/user/orgs").await?.into_iter().map(|one| one.login);
    let teams = api
        .list::<Team>("/user/teams")
        .await?
        .into_iter()
        .map(|team| format!("{}/{}", team.organization.login, team.slug));
    // GitHub's names are the same in any case, and people write them in either way.
    let mut groups =
        Vec::from_iter(organisations.chain(teams).flat_map(|name| [name.to_lowercase(), name]));
    groups.dedup();
    Ok(Identity {
        subject: user.id.to_string(),
        emails: emails
            .into_iter()
            .filter(|email| email.verified)
            .map(|email| email.email)
            .collect(),
        name: user.name.or(Some(user.login)),
        groups,
    })
}

impl Api<'_> {
    /// `None` if the token may not see it.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        let request = self.fetcher.request(Method::GET, &format!("{}{path}", self.url))?;
        let answer = self.fetcher.send(request.bearer_auth(self.token)).await?;
        let is_rate_limited = answer.headers.contains_key("retry-after")
            || answer.headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
            // A secondary limit has no header of its own.
            || answer.body["documentation_url"].as_str().is_some_and(|page| page.contains("rate-limit"));
        match answer.status {
            StatusCode::OK => serde_json::from_value(answer.body)
                .map(Some)
                .map_err(|_| Failure::outage(format!("GitHub's {path} cannot be read"))),
            StatusCode::UNAUTHORIZED => Err(Failure::refused("GitHub refuses the user's token")),
            StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if !is_rate_limited => Ok(None),
            status => Err(Failure::outage(format!("GitHub answered {status} for {path}"))),
        }
    }

    async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            all.extend(
                self.get::<Vec<T>>(&format!("{path}?per_page={PAGE_SIZE}&page={page}"))
                    .await?
                    .into_iter()
                    .flatten(),
            );
            if all.len() < page * PAGE_SIZE {
                break;
            }
        }
        Ok(all)
    }
}
