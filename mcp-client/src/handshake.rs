//! Finds out which revision and which transport a server speaks.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::UNSUPPORTED_VERSION;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method;
use mcpfn_wire::revision::Revision;
use mcpfn_wire::shared::boxed;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::agreement::Agreement;
use crate::clock::Clock;
use crate::error::{Error, ErrorKind, Result};
use crate::handlers::Handlers;
use crate::limits::Limits;
use crate::link::{Identity, Link};
use crate::reply::Reply;
use crate::request::Request;
use crate::router::Router;
use crate::session;
use crate::transport::Transport;
#[cfg(feature = "http")]
use crate::transport::http::{remote::Remote, sse::Sse, streamable::Streamable};
#[cfg(feature = "process")]
use crate::transport::process::Launcher;
use crate::transport::stream::ByteStream;
use crate::util::spawn_if_possible;

/// Some old servers never answer a method that they do not know. After this long they are tried
/// with `initialize` as well.
const PROBE_WAIT: Duration = Duration::from_secs(3);
const LATEST_WITH_SESSIONS: Revision = Revision::V2025_11_25;

pub(crate) struct Handshake {
    pub identity: Identity,
    pub handlers: Handlers,
    pub limits: Limits,
    pub clock: Clock,
    /// The only revision to ask for.
    pub revision: Option<Revision>,
}

/// A connection that is closed when it is dropped.
pub(crate) struct Connection {
    pub link: Arc<Link>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.link.hang_up();
        let transport = self.link.transport.clone();
        spawn_if_possible(async move { transport.finish().await });
    }
}

/// What `server/discover` showed.
enum Probed {
    Stateless(Reply),
    /// The server wants a session, at this revision or an earlier one.
    Session(Revision),
    /// The token has expired, or the server answers so to a method that it does not know.
    TokenRefused,
}

#[cfg(feature = "http")]
enum Greeted {
    Done(Result<Connection>),
    LoggedInSince,
}

#[cfg(feature = "http")]
impl Greeted {
    fn or_unauthorized(self) -> Result<Connection> {
        match self {
            Greeted::Done(outcome) => outcome,
            Greeted::LoggedInSince => {
                Err(Error::unauthorized("The server refuses each new token."))
            }
        }
    }
}

impl Handshake {
    #[cfg(feature = "process")]
    pub(crate) async fn with_process(&self, mut launcher: Launcher) -> Result<Connection> {
        let mut start = || {
            let router = self.router();
            Ok(self.connection(Transport::Stream(launcher.start(&router)?), router))
        };
        let first = start()?;
        match self.timed(&first, self.greet_stream(&first.link)).await {
            // Some old servers exit if their first message is not `initialize`.
            Err(error) if error.kind() == ErrorKind::Connection && self.revision.is_none() => {
                let second = start()?;
                self.timed(&second, session::open(&second.link, LATEST_WITH_SESSIONS)).await?;
                Ok(second)
            }
            outcome => outcome.map(|()| first),
        }
    }

    pub(crate) async fn with_streams(
        &self,
        input: impl AsyncRead + Unpin + Send + 'static,
        output: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Result<Connection> {
        let router = self.router();
        let stream = ByteStream::new("the server".to_owned(), &router);
        tokio::spawn(boxed(stream.clone().run(input, output, router.clone())));
        let connection = self.connection(Transport::Stream(stream), router);
        self.timed(&connection, self.greet_stream(&connection.link)).await.map(|()| connection)
    }

    async fn greet_stream(&self, link: &Arc<Link>) -> Result<()> {
        let mut probe = Box::pin(self.probe(link));
        let probed = match timeout(PROBE_WAIT, &mut probe).await {
            Ok(probed) => probed?,
            Err(_) if self.revision.is_some() => probe.await?,
            // It may only be slow to start. Once it has `initialize`, that decides, unless it refuses.
            Err(_) => match session::open(link, LATEST_WITH_SESSIONS).await {
                Err(refusal) if refusal.kind() == ErrorKind::Server => {
                    match timeout(PROBE_WAIT, probe).await {
                        Ok(Ok(stateless @ Probed::Stateless(_))) => stateless,
                        _ => return Err(refusal),
                    }
                }
                opened => return opened,
            },
        };
        agree(link, probed).await
    }

    #[cfg(feature = "http")]
    pub(crate) async fn with_remote(&self, remote: Remote) -> Result<Connection> {
        let greeting = async {
            match self.greet_remote(&remote).await {
                // The probe was refused for an old token, and says nothing about the revision.
                Greeted::LoggedInSince => self.greet_remote(&remote).await.or_unauthorized(),
                Greeted::Done(outcome) => outcome,
            }
        };
        let refusal = match self.within_time(greeting).await {
            Err(error) if matches!(error.status(), Some(400 | 404 | 405)) => error,
            outcome => return outcome,
        };
        let router = self.router();
        let sse = match self.within_time(Sse::open(remote, &router)).await {
            Ok(sse) => sse,
            Err(error) if error.status().is_none() && error.kind() != ErrorKind::Protocol => {
                return Err(error);
            }
            Err(error) if error.kind() == ErrorKind::Unauthorized => return Err(error),
            Err(_) => return Err(refusal),
        };
        let second = self.connection(Transport::Sse(Arc::new(sse)), router);
        let wanted = self.revision.unwrap_or(LATEST_WITH_SESSIONS).min(LATEST_WITH_SESSIONS);
        self.timed(&second, session::open(&second.link, wanted)).await?;
        Ok(second)
    }

    #[cfg(feature = "http")]
    async fn greet_remote(&self, remote: &Remote) -> Greeted {
        let [first, second] = [(); 2].map(|()| {
            let streamable = Arc::new(Streamable::new(remote.clone()));
            self.connection(Transport::Streamable(streamable), self.router())
        });
        let link = first.link.clone();
        let mut probe = Box::pin(self.probe(&link));
        let in_session = async {
            self.clock.elapsed(PROBE_WAIT).await;
            session::open(&second.link, LATEST_WITH_SESSIONS).await
        };
        // It may only be slow to start, so the probe goes on beside `initialize`.
        let probed = tokio::select! {
            biased;
            probed = &mut probe => probed,
            opened = in_session, if self.revision.is_none() => match opened {
                Ok(()) => return Greeted::Done(Ok(second)),
                Err(refusal) => timeout(PROBE_WAIT, probe).await.unwrap_or(Err(refusal)),
            },
        };
        let was_refused = matches!(probed, Ok(Probed::TokenRefused));
        let credentials = link.transport.credentials();
        let agreed = async { agree(&link, probed?).await }.await;
        if was_refused && link.transport.credentials() != credentials {
            return Greeted::LoggedInSince;
        }
        Greeted::Done(agreed.map(|()| first))
    }

    async fn probe(&self, link: &Link) -> Result<Probed> {
        if let Some(old) = self.revision.filter(|revision| !revision.is_stateless()) {
            return Ok(Probed::Session(old));
        }
        let mut request = Request::new(Method::Discover.as_str());
        request.has_fallback = self.revision.is_none();
        let mut outcome = link.exchange(&request, None).await;
        // During an upgrade, one replica may refuse a revision that the server as a whole has.
        if outcome.is_err() && supported(&outcome).contains(&Revision::LATEST) {
            outcome = link.exchange(&request, None).await;
        }
        let supported = supported(&outcome);
        let best_with_sessions = supported.iter().filter(|revision| !revision.is_stateless()).max();
        match outcome {
            Ok(reply) if supported.contains(&Revision::LATEST) => Ok(Probed::Stateless(reply)),
            Err(error) if self.revision.is_some() || rules_out_initialize(&error, link) => {
                Err(error)
            }
            Err(error) if error.kind() == ErrorKind::Unauthorized => Ok(Probed::TokenRefused),
            Ok(_) if self.revision.is_some() => {
                Err(Error::protocol(format!("The server does not speak {}.", Revision::LATEST)))
            }
            Err(error)
                if error.code() == Some(i64::from(UNSUPPORTED_VERSION))
                    && best_with_sessions.is_none() =>
            {
                let listed = excerpt(&error.data().unwrap_or_default()["supported"].to_string());
                Err(Error::protocol(format!(
                    "The server speaks none of our revisions, but {listed}."
                )))
            }
            _ => Ok(Probed::Session(best_with_sessions.copied().unwrap_or(LATEST_WITH_SESSIONS))),
        }
    }

    fn router(&self) -> Arc<Router> {
        Router::new(self.limits.clone(), self.handlers.clone(), self.clock.clone())
    }

    fn connection(&self, transport: Transport, router: Arc<Router>) -> Connection {
        Connection { link: Link::new(transport, router, self.identity.clone()) }
    }

    async fn timed(
        &self,
        connection: &Connection,
        greeting: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        match (self.within_time(greeting).await, connection.link.transport.stream()) {
            // It may be waiting for a password, or may be no MCP server at all.
            (Err(error), Some(process)) if error.kind() == ErrorKind::Timeout => {
                Err(Error::new(ErrorKind::Timeout, format!("{error}{}", process.end_of_stderr())))
            }
            (outcome, _) => outcome,
        }
    }

    async fn within_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.limits.connect_timeout;
        tokio::select! {
            outcome = work => outcome,
            () = self.clock.elapsed(limit) => Err(Error::timeout("Connecting", limit, "connect_timeout")),
        }
    }
}

async fn agree(link: &Arc<Link>, probed: Probed) -> Result<()> {
    match probed {
        Probed::Session(revision) => session::open(link, revision).await,
        Probed::TokenRefused => session::open(link, LATEST_WITH_SESSIONS).await,
        Probed::Stateless(reply) => {
            link.agreement.get_or_init(|| Agreement::read(Revision::LATEST, &reply));
            Ok(())
        }
    }
}

/// The revisions that we know, of those that the outcome of `server/discover` names.
fn supported(outcome: &Result<Reply>) -> Vec<Revision> {
    let dates = match outcome {
        Ok(reply) => reply.to_value().get("supportedVersions").cloned(),
        Err(error) if error.code() == Some(i64::from(UNSUPPORTED_VERSION)) => {
            error.data().and_then(|data| data.get("supported").cloned())
        }
        Err(_) => None,
    };
    let dates = dates.iter().filter_map(Value::as_array).flatten();
    dates.filter_map(|date| session::revision_of(date.as_str()?)).collect()
}

/// Old servers refuse what they do not know in every way that there is, so little does: only a
/// login that failed, and the end of a stream.
fn rules_out_initialize(error: &Error, link: &Link) -> bool {
    match error.kind() {
        ErrorKind::Unauthorized => error.status().is_none(),
        ErrorKind::Connection => link.transport.stream().is_some(),
        _ => false,
    }
}
