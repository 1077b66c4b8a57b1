//! Serves `/metrics` and `/status`, on a port of their own.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{ACCEPT, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use mcpfn_core::transport::Runtime;
use mcpfn_core::{Error, Result, Server};
use mcpfn_wire::host::is_loopback;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::calls::Calls;
use crate::status;

const MOST_CONNECTIONS: usize = 64;
const LONGEST_EXCHANGE: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";

/// Starts to serve at `address`, which is a port on loopback or `HOST:PORT`, until the server stops.
pub async fn listen(server: Server, calls: Arc<Calls>, address: &str) -> Result<()> {
    let address = address.trim();
    let address =
        address.parse::<u16>().map_or(address.to_owned(), |port| format!("127.0.0.1:{port}"));
    let refused = |error| Error::msg(format!("cannot serve metrics at `{address}`: {error}"));
    let listener = TcpListener::bind(&address).await.map_err(refused)?;
    let bound = listener.local_addr()?;
    eprintln!("Metrics are at http://{bound}/metrics, and upstreams at /status.");
    let (stopping, places) =
        (server.stopping().clone(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    tokio::spawn(stopping.run_until_cancelled_owned(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((socket, _)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (server, calls) = (server.clone(), calls.clone());
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(respond(
                    &server,
                    &calls,
                    bound.ip().is_loopback(),
                    &request,
                )))
            });
            let exchange = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(socket), service);
            tokio::spawn(async move { drop((timeout(LONGEST_EXCHANGE, exchange).await, place)) });
        }
    }));
    Ok(())
}

fn respond<B>(
    server: &Server,
    calls: &Calls,
    is_private: bool,
    request: &Request<B>,
) -> Response<String> {
    let header = |name| {
        request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    let names_loopback =
        header(HOST).parse::<Authority>().is_ok_and(|host| is_loopback(host.host()));
    let upstreams = || Vec::from_iter(server.sources().iter().flat_map(|source| source.health()));
    let (status, kind, body) = match request.uri().path() {
        // A web page could otherwise read it, by DNS rebinding.
        _ if is_private && !names_loopback => {
            (StatusCode::FORBIDDEN, TEXT, "The `Host` must be loopback.".to_owned())
        }
        "/metrics" => match calls.text(&upstreams()) {
            Ok(text) => (StatusCode::OK, prometheus::TEXT_FORMAT, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
        },
        "/status" if header(ACCEPT).contains("text/html") => {
            (StatusCode::OK, "text/html; charset=utf-8", status::page(server.name(), &upstreams()))
        }
        "/status" => (StatusCode::OK, "application/json", status::json(&upstreams())),
        _ => (StatusCode::NOT_FOUND, TEXT, "There are only /metrics and /status.".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let policy = "default-src 'none'; style-src 'unsafe-inline'";
    response.headers_mut().extend(
        [(CONTENT_TYPE, kind), (CONTENT_SECURITY_POLICY, policy)]
            .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    response
}
