//! Accepts connections, times out idle ones, and shuts down in good order.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use mcpfn_core::transport::RpcError;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Service;
use crate::service::Site;

/// Shared by a connection and each request on it that is not yet answered in full.
#[derive(Default)]
pub struct Activity {
    has_stirred: AtomicBool,
}

/// How many connections over the limit are told why, at a time. The rest are just closed.
const MOST_REFUSALS: usize = 64;

impl Service {
    /// Serves HTTP/1.1 and HTTP/2 on `listener` until `shutdown` resolves. Then streams end, and
    /// calls get `Limits::shutdown_timeout` to finish.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let site = self.0;
        let (mut connections, mut refusals, mut shutdown) =
            (JoinSet::new(), JoinSet::new(), pin!(shutdown));
        let closing = watch::Sender::new(false);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut shutdown => break,
            };
            while connections.try_join_next().or_else(|| refusals.try_join_next()).is_some() {}
            match accepted {
                Ok((socket, _)) if connections.len() < site.options.max_connections => {
                    connections.spawn(converse(site.clone(), socket, closing.subscribe()));
                }
                Ok((socket, _)) if refusals.len() < MOST_REFUSALS => {
                    drop(refusals.spawn(refuse(socket)))
                }
                Ok(_) => {}
                Err(error) => {
                    // Usually the process is out of file descriptors, until a connection closes.
                    tracing::warn!(target: "mcpfn", %error, "could not accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        site.server.stop();
        closing.send_replace(true);
        let finished = async {
            while connections.join_next().await.is_some() {}
            site.server.drained().await;
        };
        let _ = timeout(site.server.limits().shutdown_timeout, finished).await;
    }
}

async fn converse(site: Arc<Site>, socket: TcpStream, mut closing: watch::Receiver<bool>) {
    // Without this, each small write on a stream waits for the last to be acknowledged.
    let _ = socket.set_nodelay(true);
    let activity = Arc::new(Activity::default());
    let service = service_fn(|request: http::Request<hyper::body::Incoming>| {
        activity.has_stirred.store(true, Ordering::Relaxed);
        let (site, activity, (parts, body)) =
            (site.clone(), activity.clone(), request.into_parts());
        let parts = Arc::new(parts);
        async move {
            give_way().await;
            let mut response = site.respond(parts, body).await;
            give_way().await;
            response.body_mut().activity = Some(activity);
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Most replies are small, and one plain write of them is the cheaper system call.
    builder.http1().writev(false);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let (watched, wait) = (Arc::downgrade(&activity), site.options.idle_timeout);
    // In a task of its own, the watch costs the connection's every poll next to nothing.
    let ((mut alarm, rung), first) = (oneshot::channel::<()>(), watched.clone());
    tokio::spawn(async move {
        tokio::select! {
            () = idle(&first, wait) => {}
            _ = closing.wait_for(|closing| *closing) => {}
            () = alarm.closed() => {}
        }
    });
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = rung => {}
    }
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        () = idle(&watched, wait) => {}
    }
}

/// Resolves when a connection has had nothing to do for `wait`. One slow timer for the whole
/// connection is cheaper than one for each request, and covers HTTP/2 and half-sent headers too.
async fn idle(activity: &Weak<Activity>, wait: Duration) {
    const CHECKS: u32 = 4;
    let mut quiet = 0;
    while quiet < CHECKS {
        sleep(wait / CHECKS).await;
        let is_busy = activity
            .upgrade()
            .is_some_and(|activity| activity.has_stirred.swap(false, Ordering::Relaxed))
            || activity.strong_count() > 1;
        quiet = if is_busy { 0 } else { quiet + 1 };
    }
}

async fn refuse(mut socket: TcpStream) {
    let body =
        RpcError::unavailable("Too many connections are open (`http::Options::max_connections`).")
            .reply(None)
            .text;
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json";
    let response = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let farewell = async {
        socket.write_all(response.as_bytes()).await?;
        socket.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the response.
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    let _ = timeout(Duration::from_secs(1), farewell).await;
}

/// Lets the other connections that are ready go first.
///
/// Under load this sorts the work into phases: all the reads, all the calls, all the writes. The
/// kernel's network code then does not push the server's out of the processor's caches between
/// one call and the next. Unlike `yield_now`, it does not wait for a poll of the sockets.
async fn give_way() {
    let mut has_waited = false;
    let wait = poll_fn(|cx| match std::mem::replace(&mut has_waited, true) {
        true => Poll::Ready(()),
        false => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    });
    wait.await;
}
