//! Serves clients at one address on loopback, in front of each build's own endpoint.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue, ORIGIN};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use mcpfn_wire::host::{is_loopback, with_host};
use mcpfn_wire::shared::lock;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::builds::Builds;
use crate::cargo::Project;
use crate::message::{LARGEST_MESSAGE, Message, Reply, SESSION_HEADER, channel};
use crate::over_http;
use crate::server::Transport;
use crate::session::Session;
use crate::stderr::say;

/// Past this, the oldest is forgotten, and its client starts another.
const MOST_SESSIONS: usize = 1000;
/// Each carries one request at a time.
const MOST_CONNECTIONS: usize = 1024;

type Answer = Response<Either<Full<Bytes>, Events>>;

struct Endpoint {
    builds: Arc<Builds>,
    /// Their ids are ours, since a build knows only its own.
    sessions: Mutex<VecDeque<(HeaderValue, Arc<Session>)>>,
}

/// The address at which clients reach every build.
pub struct Listener {
    listener: TcpListener,
    url: String,
}

impl Listener {
    /// It takes only loopback, since the compiler's errors show the code, and no build is there to say
    /// who may read them.
    pub async fn bind(address: &str) -> io::Result<Listener> {
        let address = with_host(address);
        if !address.rsplit_once(':').is_some_and(|(host, _)| is_loopback(host)) {
            return Err(io::Error::other(
                "`mcpfn dev` serves only on loopback; give `--http` a port alone",
            ));
        }
        let listener = TcpListener::bind(address).await?;
        Ok(Listener { url: format!("http://{}/mcp", listener.local_addr()?), listener })
    }

    /// That of the MCP endpoint.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until a signal comes. Every process has ended by then.
    pub async fn serve(self, project: Project) -> io::Result<()> {
        let (Listener { listener, url }, stop) = (self, mcpfn_stdio::shutdown_signal()?);
        say(&format!("{} is listening on {url}", project.name()));
        let stopping = CancellationToken::new();
        let (builds, keeping) = Builds::start(project, Transport::Http, stopping.clone());
        let endpoint = Arc::new(Endpoint { builds, sessions: Mutex::default() });
        let accepting = async {
            let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
            loop {
                let socket = match listener.accept().await {
                    Ok((socket, _)) => socket,
                    // Usually the process is out of file descriptors, until a connection closes.
                    Err(error) => {
                        say(&format!("A connection could not be accepted: {error}"));
                        tokio::time::sleep(Duration::from_secs(1)).await;
                        continue;
                    }
                };
                let endpoint = endpoint.clone();
                let Ok(place) = places.clone().try_acquire_owned() else {
                    say(&format!("A connection was closed, as {MOST_CONNECTIONS} are open."));
                    continue;
                };
                let service = service_fn(move |request| {
                    let endpoint = endpoint.clone();
                    async move { Ok::<_, Infallible>(endpoint.answer(request).await) }
                });
                socket.set_nodelay(true).unwrap_or_default();
                let serving = http1::Builder::new().serve_connection(TokioIo::new(socket), service);
                tokio::spawn(async move {
                    let _place = place;
                    serving.await
                });
            }
        };
        tokio::select! {
            () = accepting => {}
            () = stop => {}
        }
        stopping.cancel();
        let _ = keeping.await;
        Ok(())
    }
}

fn plain(status: StatusCode, text: &str) -> Answer {
    let mut response = Response::new(Either::Left(text.to_owned().into()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

/// A page on the web must not reach us, whether by its own name or by ours.
fn is_local(headers: &HeaderMap) -> bool {
    let names_loopback = |value: &HeaderValue| {
        Uri::try_from(value.as_bytes()).is_ok_and(|uri| uri.host().is_some_and(is_loopback))
    };
    headers.get(HOST).is_some_and(names_loopback)
        && headers.get_all(ORIGIN).iter().all(names_loopback)
}

impl Endpoint {
    async fn answer(&self, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        if !is_local(&head.headers) {
            return plain(
                StatusCode::FORBIDDEN,
                "`mcpfn dev` serves only requests whose Host and Origin name this machine.",
            );
        }
        let Ok(body) =
            Limited::new(body, LARGEST_MESSAGE).collect().await.map(|body| body.to_bytes())
        else {
            return plain(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large.");
        };
        let message = Message::parse(&body);
        let id = head.headers.get(SESSION_HEADER).filter(|_| message.method != "initialize");
        let is_ours = match head.method {
            Method::POST => !message.is_unread(),
            Method::GET | Method::DELETE => id.is_some(),
            _ => false,
        };
        if !is_ours || head.uri.path().trim_end_matches('/') != "/mcp" {
            return self.pass_on(Request::from_parts(head, body)).await;
        }
        let found = id.map(|id| {
            lock(&self.sessions)
                .iter()
                .find(|(one, _)| one == id)
                .map(|(_, session)| session.clone())
        });
        let Some(session) = found.unwrap_or_else(|| Some(Session::new(self.builds.clone()))) else {
            return plain(StatusCode::NOT_FOUND, "Session not found.");
        };
        if head.method == Method::DELETE {
            lock(&self.sessions).retain(|(one, _)| Some(one) != id);
            return plain(StatusCode::OK, "");
        }
        let (is_stream, opens_session) =
            (head.method == Method::GET, message.method == "initialize");
        let ((client, replies), own) = (channel(), session.clone());
        tokio::spawn(async move {
            tokio::select! {
                _ = own.follow(None, head.headers.clone(), &client), if is_stream => {}
                () = own.serve(message, head.headers.clone(), &client), if !is_stream => {}
                () = client.closed() => {}
            }
        });
        let mut response = respond(replies, is_stream).await;
        if opens_session && response.status() == StatusCode::OK {
            let (id, mut sessions) = (HeaderValue::from(fastrand::u64(..)), lock(&self.sessions));
            sessions.truncate(MOST_SESSIONS);
            sessions.push_front((id.clone(), session));
            response.headers_mut().insert(SESSION_HEADER, id);
        }
        response
    }

    /// For what is not a message, such as a page of a login.
    async fn pass_on(&self, request: Request<Bytes>) -> Answer {
        let server = match self.builds.newest().await {
            Ok(server) => server,
            Err(why) => return plain(StatusCode::SERVICE_UNAVAILABLE, &why),
        };
        let answering =
            async { over_http::whole(over_http::send(server.address()?, request).await?).await };
        match answering.await {
            Some(response) => response.map(|body| Either::Left(body.into())),
            None => plain(StatusCode::BAD_GATEWAY, "The server gave no answer."),
        }
    }
}

async fn respond(mut replies: mpsc::Receiver<Reply>, is_stream: bool) -> Answer {
    let mut headers = HeaderMap::new();
    let first = loop {
        match replies.recv().await {
            None => return plain(StatusCode::ACCEPTED, ""),
            Some(Reply::Other(response)) => return response.map(|body| Either::Left(body.into())),
            Some(Reply::Message(message)) => break Some(*message),
            Some(Reply::Opened(theirs)) => {
                let is_kept = |name: &str| {
                    name.starts_with("access-control-") || ["vary", "cache-control"].contains(&name)
                };
                headers.extend(
                    theirs
                        .iter()
                        .filter(|(name, _)| is_kept(name.as_str()))
                        .map(|(name, value)| (name.clone(), value.clone())),
                );
                if is_stream {
                    break None;
                }
            }
        }
    };
    let (kind, body) = match first {
        Some(message) if message.is_response() => {
            ("application/json", Either::Left(message.text.into()))
        }
        first => ("text/event-stream", Either::Right(Events { first, replies })),
    };
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    let mut response = Response::new(body);
    *response.headers_mut() = headers;
    response
}

struct Events {
    first: Option<Message>,
    replies: mpsc::Receiver<Reply>,
}

impl Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        loop {
            if let Some(message) = self.first.take() {
                return Poll::Ready(Some(Ok(Frame::data(
                    format!("data: {}\n\n", message.text).into(),
                ))));
            }
            match ready!(self.replies.poll_recv(cx)) {
                Some(Reply::Message(message)) => self.first = Some(*message),
                Some(Reply::Opened(_)) => {}
                Some(Reply::Other(_)) | None => return Poll::Ready(None),
            }
        }
    }
}
