//! Keeps the stream of a Streamable HTTP session open, and replaces a session that the server has
//! forgotten.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mcpfn_wire::error::METHOD_NOT_FOUND;
use mcpfn_wire::method::Method;
use mcpfn_wire::revision::Revision;
use mcpfn_wire::shared::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::{open, subscription};
use crate::error::{Error, Result};
use crate::link::Link;
use crate::reply::Reply;
use crate::request::Request;
use crate::router::Observer;
use crate::transport::http::events::Events;
use crate::transport::http::streamable::{Session, Streamable};
use crate::util::{back_off, failures_after, spawn_until};

/// Some servers drop a question unless the session's stream is open, so that is waited for. Others
/// send nothing on it, not even headers, until they have an event, so it is not waited for long.
const STREAM_WAIT: Duration = Duration::from_secs(1);
const PING_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn start_listening(link: &Arc<Link>, streamable: &Arc<Streamable>) {
    let (tried, first_try) = oneshot::channel();
    let listening = listen(link.clone(), streamable.clone(), tried);
    spawn_until(link.router.closed.clone(), listening);
    let _ = timeout(STREAM_WAIT, first_try).await;
}

pub(super) async fn exchange_in_session(
    link: &Arc<Link>,
    streamable: &Arc<Streamable>,
    request: &Request,
    observer: Option<Observer>,
) -> Result<Reply> {
    drop(link.renewal.read().await);
    let session = streamable.session();
    match link.exchange(request, observer.clone()).await {
        Err(error) if session.has_ended(&error) || refuses_a_ping(link, &session, &error).await => {
            renew(link, streamable, session).await?;
            link.exchange(request, observer).await
        }
        outcome => outcome,
    }
}

/// An answer to the request itself may come from a tool that ran, or from a server that repeats the id
/// as it refuses the session. Only that server refuses a ping in the same way.
async fn refuses_a_ping(link: &Link, session: &Session, error: &Error) -> bool {
    if session.id.is_none() || !matches!(error.status(), Some(400 | 404)) {
        return false;
    }
    let is_alike = |other: Error| (other.status(), other.code()) == (error.status(), error.code());
    let ping = Request::new(Method::Ping.as_str());
    let answer = timeout(PING_WAIT, link.exchange(&ping, None)).await;
    error.code() != Some(METHOD_NOT_FOUND.into())
        && answer.is_ok_and(|one| one.is_err_and(is_alike))
}

/// In a task of its own, so that a caller who gives up leaves no session half open.
fn renew(link: &Arc<Link>, streamable: &Arc<Streamable>, ended: Session) -> BoxFuture<Result<()>> {
    let link = link.clone();
    let streamable = streamable.clone();
    let renewal = tokio::spawn(async move {
        let _alone = link.renewal.write().await;
        if streamable.session().id != ended.id {
            return Ok(());
        }
        let limit = link.router.limits.connect_timeout;
        let outcome = tokio::select! {
            outcome = reopen(&link, ended.revision) => outcome,
            () = link.router.clock.elapsed(limit) => Err(Error::timeout("Opening a new session", limit, "connect_timeout")),
            () = link.router.closed.cancelled() => return Err(Error::closed()),
        };
        // The next request then finds that the session has ended, and tries again.
        outcome.inspect_err(|_| streamable.restore(ended))
    });
    Box::pin(async { renewal.await.unwrap_or_else(|_| Err(Error::closed())) })
}

async fn reopen(link: &Arc<Link>, revision: Revision) -> Result<()> {
    open(link, revision).await?;
    link.sessions_lost.fetch_add(1, Ordering::SeqCst);
    for watcher in link.router.watchers.all() {
        let subscribed = match &watcher.uri {
            Some(uri) => link.exchange(&subscription(Method::Subscribe, uri), None).await.map(drop),
            None => Ok(()),
        };
        match subscribed {
            Ok(()) => watcher.push_everything(),
            Err(error) => watcher.fail(error),
        }
    }
    Ok(())
}

/// Reads the stream on which the server sends what belongs to no request, and opens it again
/// whenever it breaks. `tried` is dropped once the first attempt has been answered.
async fn listen(link: Arc<Link>, streamable: Arc<Streamable>, tried: oneshot::Sender<()>) {
    let session = streamable.session();
    let mut opened = streamable.open_stream(&session, None).await;
    drop(tried);
    let mut failures = 0;
    while opened.as_ref().is_err_and(Error::is_passing) && streamable.session().id == session.id {
        failures += 1;
        sleep(back_off(failures)).await;
        opened = streamable.open_stream(&session, None).await;
    }
    // A server need not have such a stream.
    let Ok(response) = opened else { return };
    let mut events = Events::new(response, &link.router);
    loop {
        let start = Instant::now();
        let _ = events.deliver(&link.router, None).await;
        failures = failures_after(failures, start.elapsed());
        loop {
            sleep(events.reader.retry.unwrap_or_default().max(back_off(failures))).await;
            if streamable.session().id != session.id {
                return;
            }
            match streamable.open_stream(&session, events.reader.last_id.as_deref()).await {
                Ok(response) => break events.resume(response),
                Err(error) if error.status() == Some(400) && events.reader.last_id.is_some() => {
                    events.reader.last_id = None
                }
                // With nothing to listen for, the next request can renew it.
                Err(error)
                    if session.has_ended(&error) && link.router.watchers.all().is_empty() =>
                {
                    return;
                }
                Err(error) if session.has_ended(&error) => {
                    drop(renew(&link, &streamable, session.clone()).await)
                }
                Err(_) => {}
            }
            failures += 1;
        }
        if events.reader.last_id.is_none() {
            link.router.watchers.all().iter().for_each(|watcher| watcher.push_everything());
        }
    }
}
