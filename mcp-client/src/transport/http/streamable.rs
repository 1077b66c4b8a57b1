//! Streamable HTTP: each message is a POST, and its reply is JSON or a stream of events.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_web::http::Body;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method as McpMethod;
use mcpfn_wire::revision::Revision;
use mcpfn_wire::shared::lock;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Response};
use tokio::time::{sleep, timeout};

use super::events::Events;
use super::remote::{Outgoing, Remote};
use crate::error::{Error, ErrorKind, Result};
use crate::request::Request;
use crate::router::Router;
use crate::util::back_off;
use crate::{mirror, web};

static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");
static LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");

/// How often in a row a broken stream may fail to be resumed.
const MOST_RESUMPTIONS: u32 = 5;
/// How long a stream may stay open after its reply, and how long ending a session may take.
const TIDYING_UP: Duration = Duration::from_secs(2);

pub(crate) struct Streamable {
    pub remote: Remote,
    session: Mutex<Session>,
}

/// What the headers of each request say.
#[derive(Clone)]
pub(crate) struct Session {
    pub revision: Revision,
    pub id: Option<HeaderValue>,
}

impl Streamable {
    pub(crate) fn new(remote: Remote) -> Streamable {
        Streamable { remote, session: Mutex::new(Session { revision: Revision::LATEST, id: None }) }
    }

    pub(crate) fn session(&self) -> Session {
        lock(&self.session).clone()
    }

    pub(crate) fn restore(&self, session: Session) {
        *lock(&self.session) = session;
    }

    pub(crate) fn set_revision(&self, revision: Revision) {
        lock(&self.session).revision = revision;
    }

    pub(crate) async fn request(
        &self,
        request: &Request,
        id: u64,
        text: String,
        router: &Arc<Router>,
    ) -> Result<()> {
        let session = self.session();
        let is_opening = request.is(McpMethod::Initialize);
        let mut headers = if is_opening { HeaderMap::new() } else { session.headers() };
        if session.revision.is_stateless() && !is_opening {
            add_mirrored(&mut headers, request)?;
        }
        // A server may refuse a method that it does not know with 401, which no new login mends.
        let may_log_in = !request.has_fallback || !self.remote.is_logged_in();
        let response = self.post(headers, text, may_log_in).await?;
        if is_opening {
            let mut id = response.headers().get(&SESSION).cloned();
            id.iter_mut().for_each(|id| id.set_sensitive(true));
            lock(&self.session).id = id;
        }
        if web::is_event_stream(&response) {
            let session = if is_opening { self.session() } else { session };
            return self.follow(Events::new(response, router), &session, id, router).await;
        }
        let most = router.limits.max_message_size;
        let count = |size| request.relay.as_ref().map_or(Ok(()), |relay| relay.count(size));
        let body = Body::read_counted(response, most, count).await.map_err(web::failure)?;
        let body = body.whole().ok_or_else(|| Error::too_large(most))?;
        let start = String::from_utf8_lossy(&body[..body.len().min(80)]).into_owned();
        router.receive(body, Some(id));
        if router.is_waiting_for(id) {
            let server = web::origin(&self.remote.url);
            return Err(Error::protocol(format!(
                "{server} did not answer in MCP, but with `{}`.",
                excerpt(&start)
            )));
        }
        Ok(())
    }

    /// Reads a request's stream up to its reply. If it breaks, the request is never sent again,
    /// since it may have run; but a server that numbers its events can be asked for the rest.
    async fn follow(
        &self,
        mut events: Events,
        session: &Session,
        id: u64,
        router: &Arc<Router>,
    ) -> Result<()> {
        let mut failures = 0;
        loop {
            let last_seen = events.reader.last_id.clone();
            let ended = events.deliver(router, Some(id)).await;
            if !router.is_waiting_for(id) {
                tokio::spawn(timeout(TIDYING_UP, events.drain()));
                return Ok(());
            }
            let mut why = match ended {
                Err(error) if error.kind() != ErrorKind::Connection => return Err(error),
                Err(error) => error.to_string(),
                Ok(()) => "The server closed the stream.".to_owned(),
            };
            // A server may close again and again, to be polled, if it says how often.
            let is_polled = events.reader.retry.is_some();
            failures =
                if is_polled || events.reader.last_id != last_seen { 0 } else { failures + 1 };
            let last_id =
                events.reader.last_id.clone().filter(|_| !session.revision.is_stateless());
            loop {
                if last_id.is_none() || failures >= MOST_RESUMPTIONS {
                    return Err(Error::connection(format!(
                        "{why} No reply came, and the request may have run."
                    )));
                }
                sleep(events.reader.retry.unwrap_or_default().max(back_off(failures))).await;
                match self.open_stream(session, last_id.as_deref()).await {
                    Ok(response) => break events.resume(response),
                    Err(error) => {
                        failures = if error.is_passing() { failures + 1 } else { MOST_RESUMPTIONS };
                        why = format!("The stream broke, and could not be resumed: {error}");
                    }
                }
            }
        }
    }

    /// Opens the session's own stream, or the rest of the stream that had the event `last_id`.
    pub(crate) async fn open_stream(
        &self,
        session: &Session,
        last_id: Option<&str>,
    ) -> Result<Response> {
        let mut headers = session.headers();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        headers.extend(last_id.and_then(|id| Some((LAST_EVENT.clone(), id.try_into().ok()?))));
        let outgoing = Outgoing {
            method: Method::GET,
            url: &self.remote.url,
            headers,
            body: None,
            may_log_in: false,
        };
        let response = self.remote.send(outgoing).await?;
        let refusal =
            || Error::protocol("The server answered GET with no event stream.").with_status(405);
        web::is_event_stream(&response).then_some(response).ok_or_else(refusal)
    }

    pub(crate) async fn notify(&self, text: String) -> Result<()> {
        self.post(self.session().headers(), text, false).await.map(drop)
    }

    async fn post(
        &self,
        mut headers: HeaderMap,
        text: String,
        may_log_in: bool,
    ) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let body = Some(text.into());
        self.remote
            .send(Outgoing {
                method: Method::POST,
                url: &self.remote.url,
                headers,
                body,
                may_log_in,
            })
            .await
    }

    pub(crate) async fn end_session(&self) {
        let session = {
            let mut session = lock(&self.session);
            Session { id: session.id.take(), ..*session }
        };
        if session.id.is_some() {
            let headers = session.headers();
            let outgoing = Outgoing {
                method: Method::DELETE,
                url: &self.remote.url,
                headers,
                body: None,
                may_log_in: false,
            };
            // A server need not allow it, and forgets the session in time anyway.
            let _ = timeout(TIDYING_UP, self.remote.send(outgoing)).await;
        }
    }
}

impl Session {
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(&VERSION, HeaderValue::from_static(self.revision.as_str()));
        if let Some(id) = self.id.as_ref().filter(|_| !self.revision.is_stateless()) {
            headers.insert(&SESSION, id.clone());
        }
        headers
    }

    /// Whether `error` says that the server no longer knows this session, and so ran nothing.
    pub(crate) fn has_ended(&self, error: &Error) -> bool {
        self.id.is_some() && error.is_about_session()
    }
}

fn add_mirrored(headers: &mut HeaderMap, request: &Request) -> Result<()> {
    let invalid =
        |_| Error::invalid_input(format!("`{}` cannot be a method.", excerpt(&request.method)));
    headers.insert(&METHOD, HeaderValue::try_from(&*request.method).map_err(invalid)?);
    if let Some(target) = &request.target {
        headers.insert(&NAME, HeaderValue::try_from(mirror::encoded(target)).map_err(invalid)?);
    }
    for (name, value) in &request.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            headers.insert(name, value);
        }
    }
    Ok(())
}
