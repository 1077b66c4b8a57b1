//! Serves one connection, until it closes, sits idle, or its listener shuts down.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http_body::Body;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use mcpfn_core::transport::give_way;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use crate::activity::{Activity, Quiet};
use crate::endpoint::Endpoint;
use crate::{response, route};

/// Larger replies go at once, as a round of them would not stay in the processor's caches.
const LARGEST_HELD_BACK: u64 = 4 << 10;

pub(crate) async fn serve(endpoint: Arc<Endpoint>, socket: TcpStream, closing: CancellationToken) {
    // Without this, each small write on a stream waits for the last to be acknowledged.
    let _ = socket.set_nodelay(true);
    let activity = Arc::new(Activity::default());
    let service = service_fn(|request: http::Request<hyper::body::Incoming>| {
        let open_request = activity.open_request();
        let endpoint = endpoint.clone();
        let (parts, body) = request.into_parts();
        let parts = Arc::new(parts);
        // Under load, giving way sorts the work into phases: all the reads, all the calls, all the
        // writes. The kernel's network code then does not push the server's out of the processor's
        // caches between one call and the next.
        async move {
            give_way().await;
            let mut response = route::respond(&endpoint, parts.clone(), body).await;
            if let Some(parts) = Arc::into_inner(parts) {
                response::recycle(parts.headers);
            }
            if response.body().size_hint().lower() <= LARGEST_HELD_BACK {
                give_way().await;
            }
            response.body_mut().hold(open_request);
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Most replies are small, and one plain write of them is the cheaper system call.
    builder.http1().writev(false);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));

    let idle_timeout = endpoint.options.idle_timeout;
    // In a task of its own, the timer adds next to nothing to each poll of the connection.
    let mut should_close = tokio::spawn(quiet_or_closing(activity.clone(), idle_timeout, closing));
    tokio::select! {
        biased;
        _ = &mut connection => return should_close.abort(),
        quiet = &mut should_close => if let Ok(Some(Quiet::Stalled)) = quiet {
            return;
        },
    }
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        _ = activity.quiet_for(idle_timeout) => {}
    }
}

async fn quiet_or_closing(
    activity: Arc<Activity>,
    wait: Duration,
    closing: CancellationToken,
) -> Option<Quiet> {
    closing.run_until_cancelled(activity.quiet_for(wait)).await
}
