//! The steps of a login in the browser: the consent page, the way to the provider, and the way back.

use http::StatusCode;
use maud::html;
use mcpfn_core::catalog::random_id;
use mcpfn_web::http::is_loopback;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::throttle::Throttle;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::account::{self, CODE_SECONDS, Grant, GrantId, Locked, in_time};
use crate::browser::Browser;
use crate::client::{Client, is_document};
use crate::exchange::{Parameters, Refused, Response, digest, redirect};
use crate::issuer::{Issuer, Purpose};
use crate::link::{self, Ticket};
use crate::page::{decision, page};
use crate::provider::Attempt;
use crate::provider::answers::{Failure, Identity, now};
use crate::token::Code;

/// What a client has asked for.
#[derive(Serialize, Deserialize)]
struct Request {
    /// The digest of its id.
    client: String,
    redirect_uri: String,
    state: Option<String>,
    challenge: String,
    scopes: Vec<String>,
}

/// Why a person is sent to the provider.
#[derive(Serialize, Deserialize)]
enum Goal {
    Authorize(Request),
    Link(Ticket),
}

#[derive(Serialize, Deserialize)]
struct Pending {
    goal: Goal,
    verifier: String,
    nonce: String,
}

impl Request {
    /// The URL that takes the browser back to the client.
    fn answer(&self, issuer: &Issuer, outcome: (&str, &str)) -> Result<String, Refused> {
        let mut url = Url::parse(&self.redirect_uri)
            .map_err(|_| Refused::invalid("The `redirect_uri` is not a URL."))?;
        let state = self.state.as_deref().map(|state| ("state", state));
        url.query_pairs_mut()
            .extend_pairs([outcome].into_iter().chain(state).chain([("iss", issuer.url())]));
        Ok(url.into())
    }
}

fn provider_failed(failure: Failure) -> Refused {
    static FAILURES: Throttle = Throttle::new();
    if let Some(count) = FAILURES.pass() {
        tracing::warn!(target: "mcpfn", count, error = ?failure.to_string(), "a login failed at its provider");
    }
    match failure {
        Failure::Refused { .. } => Refused::new(
            "access_denied",
            "The provider did not confirm this login. Start again from your app.",
        ),
        Failure::Outage { .. } => {
            Refused::unavailable("The provider cannot be used just now. The server's log says why.")
        }
    }
}

/// A fault is shown here and not sent to the client, since anybody can register any redirect URI.
pub(crate) async fn ask_consent(
    browser: &Browser<'_>,
    query: &Parameters,
) -> Result<Response, Refused> {
    let (issuer, id) = (browser.issuer, query.need("client_id")?);
    let challenge = query
        .get("code_challenge")
        .filter(|text| text.len() == 43 && query.get("code_challenge_method") == Some("S256"));
    let challenge = challenge
        .ok_or_else(|| Refused::invalid("The app must use PKCE, with the method S256."))?;
    if query.get("response_type") != Some("code") {
        return Err(Refused::new(
            "unsupported_response_type",
            "The `response_type` must be `code`.",
        ));
    }
    issuer.check_resource(query.get("resource"))?;
    let client = Client::find(issuer, browser.vault, id).await?;
    let is_asked = |scope: &&String| {
        query.get("scope").is_none_or(|asked| asked.split(' ').any(|one| one == *scope))
    };
    let request = Request {
        client: digest(id),
        redirect_uri: client.redirect_uri(query.get("redirect_uri"))?,
        state: query.get("state").map(String::from),
        challenge: challenge.to_owned(),
        scopes: issuer.scopes().into_iter().filter(is_asked).cloned().collect(),
    };
    let (provider, at_provider) = (
        issuer.settings.provider.name(),
        in_time(issuer.provider.scopes()).await.map_err(provider_failed)?,
    );
    let target = Url::parse(&request.redirect_uri)
        .ok()
        .filter(|url| url.scheme() == "https" && !is_loopback(url));
    let publisher = Url::parse(id).ok().filter(|_| is_document(id));
    let name = if client.name.is_empty() { "An app with no name" } else { &client.name };
    let content = html! {
        p { "It would act as you there. Allow it only if you have just asked this app to connect." }
        dl {
            dt { "App" }
            dd {
                b { bdi { (name) } }
                small { @match &publisher {
                    Some(url) => { "As described by " (url.authority()) },
                    None => "It chose this name itself.",
                } }
            }
            dt { "Your access is sent to" }
            dd {
                b { (target.as_ref().map_or("A program on this device", Url::authority)) }
                small { (request.redirect_uri) }
                @if target.is_none() { small { "Any program here could be listening, whatever the name above." } }
            }
            dt { "Scopes at this server" }
            dd { @if request.scopes.is_empty() { "None, only what is open to all who may enter" } @else { (request.scopes.join(", ")) } }
            dt { "Scopes that this server asks of " (provider) }
            dd { (at_provider.join(", ")) }
        }
        p { "Next, you log in at " (provider) "." }
    };
    let title = format!("Let this app use {}?", browser.vault.0.name());
    browser.ask(&Goal::Authorize(request), |sealed| {
        page(
            StatusCode::OK,
            &title,
            html! { (content) (decision(&issuer.endpoint("consent"), sealed, "Allow")) },
        )
    })
}

pub(crate) fn ask_to_link(browser: &Browser<'_>, query: &Parameters) -> Result<Response, Refused> {
    let (issuer, ticket) = (browser.issuer, link::ticket_in(browser, query)?);
    let title = format!("Link your account at {}?", ticket.upstream);
    let content = html! {
        p { (browser.vault.0.name()) " would then use " b { (ticket.upstream) } " as you, whenever you call its tools." }
        p { "You first log in at " (issuer.settings.provider.name()) ", to show that this link was made for you." }
    };
    browser.ask(&Goal::Link(ticket), |sealed| {
        page(
            StatusCode::OK,
            &title,
            html! { (content) (decision(&issuer.endpoint("consent"), sealed, "Continue")) },
        )
    })
}

pub(crate) async fn take_consent(
    browser: &Browser<'_>,
    form: &Parameters,
) -> Result<Response, Refused> {
    let issuer = browser.issuer;
    let goal = match browser.answer(form)? {
        (goal, true) => goal,
        (goal, false) => return give_up(issuer, &goal),
    };
    let (state, pending) =
        (random_id(), Pending { goal, verifier: random_id() + &random_id(), nonce: random_id() });
    let attempt = Attempt {
        redirect_uri: &issuer.endpoint("callback"),
        state: &state,
        challenge: &digest(&pending.verifier),
        nonce: &pending.nonce,
    };
    let mut response = redirect(
        in_time(issuer.provider.authorization_url(attempt))
            .await
            .map_err(provider_failed)?
            .as_str(),
    )?;
    browser.leave(&mut response, &state, &pending)?;
    Ok(response)
}

fn give_up(issuer: &Issuer, goal: &Goal) -> Result<Response, Refused> {
    match goal {
        Goal::Authorize(request) => redirect(&request.answer(issuer, ("error", "access_denied"))?),
        Goal::Link(_) => Ok(page(
            StatusCode::OK,
            "Nothing was linked",
            html! { p { "You can close this page." } },
        )),
    }
}

pub(crate) async fn come_back(
    browser: &Browser<'_>,
    query: &Parameters,
) -> Result<Response, Refused> {
    let (issuer, vault, state) = (browser.issuer, browser.vault, query.need("state")?);
    let Pending { goal, verifier, nonce } = browser.come_back(state)?;
    match query.get("error") {
        Some("access_denied") => return give_up(issuer, &goal),
        Some(error) => {
            return Err(provider_failed(Failure::outage(format!(
                "it answered `{}`",
                excerpt(error)
            ))));
        }
        None => {}
    }
    let turn = issuer
        .logins
        .try_acquire()
        .map_err(|_| Refused::unavailable("Too many people are logging in. Try again shortly."))?;
    let issued = in_time(issuer.provider.redeem(
        query.need("code")?,
        &verifier,
        &issuer.endpoint("callback"),
        query.get("iss"),
    ))
    .await
    .map_err(provider_failed)?;
    let identity = in_time(issuer.provider.identify(&issued, Some(&nonce)))
        .await
        .map_err(provider_failed)?
        .unwrap_or_default();
    drop(turn);
    if !issuer.allows(&identity.caller()) {
        return not_allowed(browser, &identity, &goal);
    }
    let account = account::key_of(issuer, &identity.subject);
    let mut locked = Locked::new(issuer, vault, &account).await?;
    match goal {
        Goal::Link(ticket) => {
            // A provider may end the user's earlier tokens as it gives these.
            locked.log_in(identity, issued.tokens, None).await?;
            drop(locked);
            link::go_to_upstream(browser, ticket, &account).await
        }
        Goal::Authorize(request) => {
            let id = GrantId { account, grant: digest(state)[..16].to_owned() };
            let (client, scopes) = (request.client.clone(), request.scopes.clone());
            let grant = Grant {
                id: id.grant.clone(),
                client,
                scopes,
                generation: 0,
                spent: Vec::new(),
                used: now(),
            };
            locked.log_in(identity, issued.tokens, Some(grant)).await?;
            let code = Code {
                id,
                challenge: request.challenge.clone(),
                redirect_uri: digest(&request.redirect_uri),
            };
            redirect(&request.answer(
                issuer,
                ("code", &issuer.seal(vault, Purpose::Code, CODE_SECONDS, &code)?),
            )?)
        }
    }
}

/// It shows all that a rule could name, so that the person can ask to be let in.
fn not_allowed(
    browser: &Browser<'_>,
    identity: &Identity,
    goal: &Goal,
) -> Result<Response, Refused> {
    tracing::info!(target: "mcpfn", subject = ?identity.subject, "no rule allows a user who has logged in");
    let back = match goal {
        Goal::Authorize(request) => {
            Some(request.answer(browser.issuer, ("error", "access_denied"))?)
        }
        Goal::Link(_) => None,
    };
    let listed = |all: &[String]| if all.is_empty() { "None".to_owned() } else { all.join(", ") };
    let content = html! {
        p { "You logged in, but this account may not use " (browser.vault.0.name()) ". If it should, show this page to whoever runs the server." }
        dl {
            dt { "User" } dd { (identity.subject) @if let Some(name) = &identity.name { " (" bdi { (name) } ")" } }
            dt { "Verified addresses" } dd { (listed(&identity.emails)) }
            dt { "Groups" } dd { (listed(&identity.groups)) }
        }
        @if let Some(url) = back { p { a href=(url) { "Go back to your app" } } }
    };
    Ok(page(StatusCode::FORBIDDEN, "You are not allowed in", content))
}
