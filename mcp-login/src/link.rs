//! Links a user's account at an upstream. They first prove at the provider that the link is theirs.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use maud::html;
use mcpfn_core::login::Linkable;
use mcpfn_core::transport::Runtime;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::browser::Browser;
use crate::exchange::{Parameters, Refused, Response, redirect};
use crate::issuer::Purpose;
use crate::page::page;

pub(crate) const LINK_SECONDS: u64 = 900;

/// What a link stands for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub id: String,
    /// The key of the account that alone may use it.
    pub account: String,
    /// What the server calls that user.
    pub subject: String,
    pub upstream: String,
}

#[derive(Serialize, Deserialize)]
struct AtUpstream {
    ticket: Ticket,
    begun: String,
}

pub(crate) fn ticket_in(browser: &Browser, query: &Parameters) -> Result<Ticket, Refused> {
    let ticket = browser.issuer.open(browser.vault, Purpose::Link, query.need("ticket")?);
    ticket.ok_or_else(|| Refused::invalid("This link has expired. Ask for a new one."))
}

fn upstream_of(browser: &Browser, ticket: &Ticket) -> Result<Arc<dyn Linkable>, Refused> {
    let found =
        browser.vault.0.sources().iter().find_map(|source| source.linkable(&ticket.upstream));
    found.ok_or_else(|| Refused::invalid("The server no longer has what this link is for."))
}

fn failed(error: mcpfn_core::Error) -> Refused {
    Refused::invalid(format!("The account was not linked. {error}"))
}

/// `account` is that of whoever has just logged in with this browser.
pub(crate) async fn go_to_upstream(
    browser: &Browser<'_>,
    ticket: Ticket,
    account: &str,
) -> Result<Response, Refused> {
    if ticket.account != account {
        return Err(Refused::new(
            "access_denied",
            "This link was made for someone else, so nothing was linked. If someone sent it to you, they may have been trying to get the use of your account.",
        ));
    }
    let (url, begun) = upstream_of(browser, &ticket)?
        .begin(&browser.issuer.endpoint("linked"))
        .await
        .map_err(failed)?;
    // It is remembered for as long as a page that was opened with it can lead here.
    if !browser.vault.is_first_use(&ticket.id, Duration::from_secs(3 * LINK_SECONDS)).await? {
        return Err(Refused::invalid("This link has been used. Ask for a new one."));
    }
    let state = Url::parse(&url)
        .ok()
        .and_then(|url| Some(url.query_pairs().find(|(name, _)| name == "state")?.1.into_owned()));
    let mut response = redirect(&url)?;
    browser.leave(&mut response, &state.unwrap_or_default(), &AtUpstream { ticket, begun })?;
    Ok(response)
}

pub(crate) async fn finish(browser: &Browser<'_>, query: &Parameters) -> Result<Response, Refused> {
    let AtUpstream { ticket, begun } = browser.come_back(query.need("state")?)?;
    if !browser
        .vault
        .is_first_use(&format!("{}:end", ticket.id), Duration::from_secs(LINK_SECONDS))
        .await?
    {
        return Err(Refused::invalid("This link has been used. Ask for a new one."));
    }
    let returned = format!(
        "{}?{}",
        browser.issuer.endpoint("linked"),
        browser.request.uri.query().unwrap_or_default()
    );
    upstream_of(browser, &ticket)?
        .finish(&ticket.subject, &begun, &returned)
        .await
        .map_err(failed)?;
    let content = html! { p { "Your account at " b { (ticket.upstream) } " is linked. You can close this page, and go back to your app." } };
    Ok(page(StatusCode::OK, "Linked", content))
}
