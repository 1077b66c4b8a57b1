//! HTTP+SSE, the transport of 2024-11-05. A POST is served wherever it lands, and what it
//! produces is passed to the replica that holds the session's stream.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::request::Parts;
use mcpfn_core::transport::{
    Incoming, Link, OUTBOX_CAPACITY, Reply, RpcError, Session, SessionKind, Started, Stream,
};
use mcpfn_core::{Caller, Revision, Server};
use tokio::sync::mpsc;

use crate::mirror;
use crate::response::{self, Response};
use crate::service::{Site, unaddressed};

/// A reply that is ready this soon is also the POST's body, so that curl shows it.
const ECHO_WINDOW: Duration = Duration::from_millis(100);

impl Site {
    pub(crate) async fn open_sse(&self, caller: Option<Caller>) -> Result<Response, Reply> {
        let session = self.server.new_session(SessionKind::Streamed, caller.as_ref());
        let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
        let stream =
            Stream::of_session(&self.server, &session, outbox).await.map_err(unaddressed)?;
        // A mounted service does not know its prefix, so its link is relative.
        let parent = match &self.public {
            _ if !self.is_standalone => String::new(),
            public => format!("{}/", public.as_ref().map_or("", |url| url.parent())),
        };
        let endpoint = format!(
            "event: endpoint\ndata: {parent}messages?sessionId={}\n\n",
            self.server.session_token(&session)
        );
        Ok(self.stream(endpoint, messages, stream.run_as_session(session)))
    }

    pub(crate) async fn post_message(
        &self,
        parts: Arc<Parts>,
        body: Vec<u8>,
        caller: Option<Caller>,
    ) -> Result<Response, Reply> {
        let mut query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let no_session = || {
            unaddressed(RpcError::invalid_request(
                "POST to the URL that the `endpoint` event of GET /sse gave, with its `sessionId`.",
            ))
        };
        let (_, token) = query.find(|(name, _)| name == "sessionId").ok_or_else(no_session)?;
        let session = self
            .server
            .resume_session(SessionKind::Streamed, token.trim(), caller.as_ref())
            .await
            .map_err(unaddressed)?;
        let incoming = Incoming::parse(body, self.server.limits());
        // A gateway may have let it pass on the word of such headers.
        let stated = mirror::stated_revision(&parts.headers).ok().flatten();
        if let Some(incoming) =
            incoming.as_ref().ok().filter(|_| stated.is_some_and(Revision::is_stateless))
        {
            mirror::check(&self.server, &parts.headers, incoming)
                .map_err(|error| error.reply(incoming.id()))?;
        }
        let expects_reply = incoming.as_ref().map_or(true, Incoming::has_request);
        let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
        let link = Link {
            session: Some(session.clone()),
            revision: None,
            outbox: Some(outbox),
            caller,
            data: Some(parts),
        };
        let started = incoming.map_or_else(
            |refusal| Started::Done(Some(refusal)),
            |incoming| self.server.start(incoming, link),
        );
        let relayed = tokio::spawn(relay(self.server.clone(), session, started, messages));
        // A notification or an answer takes no time, and its sender should hear if it was lost.
        let reply = if expects_reply {
            tokio::time::timeout(ECHO_WINDOW, relayed).await.ok()
        } else {
            Some(relayed.await)
        };
        Ok(reply
            .and_then(|reply| reply.ok()?)
            .map_or_else(|| response::empty(StatusCode::ACCEPTED), |reply| self.reply(reply)))
    }
}

/// Passes a call's messages and then its reply to the session's stream.
async fn relay(
    server: Server,
    session: Arc<Session>,
    started: Started,
    mut messages: mpsc::Receiver<String>,
) -> Option<Reply> {
    let deliver = async |text| {
        if let Err(error) = server.deliver(&session, text).await {
            tracing::warn!(target: "mcpfn", ?error, "a message for an HTTP+SSE client was lost");
        }
    };
    let reply = match started {
        Started::Done(reply) => reply,
        Started::Running(mut work) => loop {
            tokio::select! {
                Some(text) = messages.recv() => deliver(text).await,
                reply = &mut work => break reply,
            }
        },
    };
    messages.close();
    while let Ok(text) = messages.try_recv() {
        deliver(text).await;
    }
    deliver(reply.as_ref()?.text.clone()).await;
    reply
}
