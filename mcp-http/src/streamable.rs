//! Streamable HTTP: stateless requests, and the sessions of the 2025 revisions.

use std::cell::Cell;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode};
use mcpfn_core::transport::{
    Field, Incoming, Link, Method, OUTBOX_CAPACITY, Reply, SessionKind, Started, Status, Stream,
};
use mcpfn_core::{Caller, Revision};
use tokio::sync::mpsc;

use crate::body::{COMMENT, Events, Work, event};
use crate::mirror;
use crate::request::Accepts;
use crate::response::{self, Response};
use crate::service::{Site, unaddressed};

static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

thread_local! {
    /// Most calls send nothing before their reply, so their channel can serve the next.
    static SPARE: Cell<Option<(mpsc::Sender<String>, mpsc::Receiver<String>)>> = const { Cell::new(None) };
}

/// Shell scripts that cut the header out of a response often keep a stray space, or find nothing.
fn session_token(parts: &Parts) -> Option<&str> {
    parts
        .headers
        .get(&SESSION)
        .map(|token| token.to_str().unwrap_or("?").trim_ascii())
        .filter(|token| !token.is_empty())
}

impl Site {
    pub(crate) async fn post(
        &self,
        parts: Arc<Parts>,
        body: Vec<u8>,
        caller: Option<Caller>,
    ) -> Result<Response, Reply> {
        let (server, accepts) = (&self.server, Accepts::of(&parts.headers));
        if !accepts.json && !accepts.events {
            return Ok(response::refusal(
                StatusCode::NOT_ACCEPTABLE,
                "Accept `application/json`, `text/event-stream` or both.",
            ));
        }
        let incoming = Incoming::parse(body, server.limits())?;
        let revision = mirror::check(server, &parts.headers, &incoming)
            .map_err(|error| error.reply(incoming.id()))?;
        let is_stateless = revision.is_some_and(Revision::is_stateless);
        let is_initialize = matches!(&incoming, Incoming::One(message) if message.method() == Some(Method::Initialize) && message.raw(Field::Version).is_none());
        let session = match session_token(&parts) {
            _ if is_initialize => Some(server.new_session(SessionKind::Sealed, caller.as_ref())),
            Some(token) if !is_stateless => Some(
                server
                    .resume_session(SessionKind::Sealed, token, caller.as_ref())
                    .await
                    .map_err(|error| error.reply(incoming.id()))?,
            ),
            _ => None,
        };
        let created = session.clone().filter(|_| is_initialize);
        let expects_reply = incoming.has_request();
        let (outbox, messages) = SPARE.take().unwrap_or_else(|| mpsc::channel(OUTBOX_CAPACITY));
        let link = Link {
            session,
            revision,
            outbox: accepts.events.then(|| outbox.clone()),
            caller,
            data: Some(parts),
        };
        let mut response = match server.start(incoming, link) {
            // The count comes first: once no handler holds a sender, the channel stays as it is.
            Started::Done(Some(reply))
                if accepts.json && outbox.strong_count() == 1 && messages.is_empty() =>
            {
                SPARE.set(Some((outbox, messages)));
                self.reply(reply)
            }
            started => {
                Box::pin(self.follow(started, messages, accepts, is_stateless, expects_reply)).await
            }
        };
        if let Some(session) = created.filter(|session| session.is_initialized())
            && let Ok(token) = HeaderValue::try_from(server.session_token(&session))
        {
            response.headers_mut().insert(&SESSION, token);
        }
        Ok(response)
    }

    /// Answers a message that could not be answered at once with plain JSON.
    async fn follow(
        &self,
        started: Started,
        messages: mpsc::Receiver<String>,
        accepts: Accepts,
        is_stateless: bool,
        expects_reply: bool,
    ) -> Response {
        let mut work = match started {
            Started::Done(reply) => Work::Done(reply),
            // Only on a stateless revision does hanging up mean cancelling.
            Started::Running(work) => {
                Work::Running { task: tokio::spawn(work), stops_with_client: is_stateless }
            }
        };
        if !accepts.events || !expects_reply {
            return work
                .finish()
                .await
                .map_or_else(|| response::empty(StatusCode::ACCEPTED), |reply| self.reply(reply));
        }
        let mut events = Events::new(messages, work, self.options.keep_alive);
        match events.sole_reply().await {
            Some(reply) if accepts.json || reply.status != Status::Ok => return self.reply(reply),
            Some(reply) => events.opening = Some(event(&reply.text)),
            None => {}
        }
        response::stream(events)
    }

    /// GET opens a session's stream, and DELETE ends the session.
    pub(crate) async fn manage_session(
        &self,
        parts: &Parts,
        caller: Option<Caller>,
    ) -> Result<Response, Reply> {
        let is_stateless = mirror::stated_revision(&parts.headers)
            .map_err(unaddressed)?
            .is_some_and(Revision::is_stateless);
        let Some(token) = session_token(parts).filter(|_| !is_stateless) else {
            return Ok(response::wrong_method(
                "POST",
                "This is an MCP endpoint: send messages with POST. GET and DELETE need an `Mcp-Session-Id`.",
            ));
        };
        let session = self
            .server
            .resume_session(SessionKind::Sealed, token, caller.as_ref())
            .await
            .map_err(unaddressed)?;
        if parts.method == http::Method::DELETE {
            self.server.end_session(&session).await.map_err(unaddressed)?;
            return Ok(response::empty(StatusCode::OK));
        } else if !Accepts::of(&parts.headers).events {
            return Ok(response::refusal(
                StatusCode::NOT_ACCEPTABLE,
                "Accept `text/event-stream`.",
            ));
        }
        let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
        let stream =
            Stream::of_session(&self.server, &session, outbox).await.map_err(unaddressed)?;
        Ok(self.stream(COMMENT.to_owned(), messages, async move { stream.run().await }))
    }

    /// A stream that lasts as long as `run`, which ends by itself when the client goes.
    pub(crate) fn stream(
        &self,
        opening: String,
        messages: mpsc::Receiver<String>,
        run: impl Future<Output = ()> + Send + 'static,
    ) -> Response {
        let task = tokio::spawn(async {
            run.await;
            None
        });
        let mut events = Events::new(
            messages,
            Work::Running { task, stops_with_client: false },
            self.options.keep_alive,
        );
        events.opening = Some(opening);
        response::stream(events)
    }
}
