//! Opens the session of a revision before 2026-07-28, and sends requests in it.

#[cfg(feature = "http")]
mod streamable;

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method;
use mcpfn_wire::revision::Revision;
use serde_json::json;

use crate::agreement::Agreement;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::reply::Reply;
use crate::request::Request;
use crate::router::Observer;
#[cfg(feature = "http")]
use crate::transport::Transport;
use crate::util::field;

/// Some servers declare logging, and then never answer its one method.
const SET_LEVEL_WAIT: Duration = Duration::from_secs(1);

/// The first SDKs called 2024-11-05 by this date.
const FIRST_DRAFT: &str = "2024-10-07";

/// The handshake, asking for `wanted`.
pub(crate) async fn open(link: &Arc<Link>, wanted: Revision) -> Result<()> {
    let reply = match initialize(link, wanted).await {
        // It should have answered with its own revision, but some only name that in an error.
        Err(refusal) => match earlier_revision_in(&refusal, wanted) {
            Some(earlier) => initialize(link, earlier).await?,
            None => return Err(refusal),
        },
        Ok(reply) => reply,
    };
    let date: String = field(reply.json(), "protocolVersion").unwrap_or_default();
    let unknown = || {
        Error::protocol(format!(
            "The server speaks the revision `{}`, which is unknown.",
            excerpt(&date)
        ))
    };
    let revision =
        revision_of(&date).filter(|revision| !revision.is_stateless()).ok_or_else(unknown)?;
    link.agreement.get_or_init(|| Agreement::read(revision, &reply));
    #[cfg(feature = "http")]
    if let Transport::Streamable(streamable) = &link.transport {
        streamable.set_revision(revision);
    }
    link.notify("notifications/initialized").await?;
    #[cfg(feature = "http")]
    if let Transport::Streamable(streamable) = &link.transport {
        streamable::start_listening(link, streamable).await;
    }
    if let Some((level, _)) =
        link.router.handlers.log.as_ref().filter(|_| link.offers(|server| server.logging.is_some()))
    {
        // Many servers that log have no such method. Their messages are filtered here instead.
        let request =
            Request::new(Method::SetLevel.as_str()).with("level", &json!(level).to_string());
        let _ = tokio::time::timeout(SET_LEVEL_WAIT, link.exchange(&request, None)).await;
    }
    Ok(())
}

async fn initialize(link: &Link, wanted: Revision) -> Result<Reply> {
    let params = json!({
        "protocolVersion": wanted.as_str(),
        "capabilities": link.identity.capabilities,
        "clientInfo": link.identity.info,
    });
    link.exchange(&Request::any(Method::Initialize.as_str(), &params.to_string()), None).await
}

/// No field for it is agreed on, so any date in the error counts.
fn earlier_revision_in(refusal: &Error, wanted: Revision) -> Option<Revision> {
    let sent = refusal.json()?;
    let dates = Revision::ALL.iter().map(|revision| revision.as_str()).chain([FIRST_DRAFT]);
    let named = dates.filter(|date| sent.contains(date)).filter_map(revision_of);
    named.filter(|revision| *revision < wanted).max()
}

pub(crate) fn revision_of(date: &str) -> Option<Revision> {
    if date == FIRST_DRAFT { Some(Revision::V2024_11_05) } else { Revision::parse(date) }
}

/// Sends a request, and sends it again in a new session if the server has forgotten the old one.
pub(crate) async fn exchange(
    link: &Arc<Link>,
    request: &Request,
    observer: Option<Observer>,
) -> Result<Reply> {
    match &link.transport {
        #[cfg(feature = "http")]
        Transport::Streamable(streamable) if !link.is_stateless() => {
            Box::pin(streamable::exchange_in_session(link, streamable, request, observer)).await
        }
        _ => link.exchange(request, observer).await,
    }
}

/// `resources/subscribe` or `resources/unsubscribe`.
pub(crate) fn subscription(method: Method, uri: &str) -> Request {
    Request::new(method.as_str()).with_text("uri", uri)
}
