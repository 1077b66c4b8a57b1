//! The ways to reach a server.

#[cfg(feature = "process")]
mod descendants;
#[cfg(feature = "process")]
pub(crate) mod group;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "process")]
pub(crate) mod process;
pub(crate) mod stream;
#[cfg(feature = "process")]
mod tether;

use std::sync::Arc;

use crate::error::Result;
use crate::request::Request;
use crate::router::Router;

#[derive(Clone)]
pub(crate) enum Transport {
    Stream(Arc<stream::ByteStream>),
    #[cfg(feature = "http")]
    Streamable(Arc<http::streamable::Streamable>),
    #[cfg(feature = "http")]
    Sse(Arc<http::sse::Sse>),
}

impl Transport {
    /// Sends a request, whose reply then goes to the router. It may return before that has come.
    #[cfg_attr(not(feature = "http"), allow(unused_variables))]
    pub(crate) async fn send(
        &self,
        request: &Request,
        id: u64,
        text: String,
        router: &Arc<Router>,
    ) -> Result<()> {
        // The others are boxed, so that a call on a stream has a small future.
        match self {
            Transport::Stream(stream) => stream.send(&text),
            #[cfg(feature = "http")]
            Transport::Streamable(streamable) => {
                Box::pin(streamable.request(request, id, text, router)).await
            }
            #[cfg(feature = "http")]
            Transport::Sse(sse) => Box::pin(sse.post(text)).await,
        }
    }

    /// Sends a message that gets no reply.
    pub(crate) async fn notify(&self, text: String) -> Result<()> {
        match self {
            Transport::Stream(stream) => stream.send(&text),
            #[cfg(feature = "http")]
            Transport::Streamable(streamable) => streamable.notify(text).await,
            #[cfg(feature = "http")]
            Transport::Sse(sse) => sse.post(text).await,
        }
    }

    pub(crate) fn stream(&self) -> Option<&Arc<stream::ByteStream>> {
        match self {
            Transport::Stream(stream) => Some(stream),
            #[cfg(feature = "http")]
            _ => None,
        }
    }

    /// Whether the server can tell this connection's requests from another's, with no session.
    pub(crate) fn may_hold_state(&self) -> bool {
        #[cfg(feature = "http")]
        if let Transport::Streamable(streamable) = self {
            return !streamable.remote.cookies.is_empty();
        }
        true
    }

    /// A number that changes whenever the client's token does.
    pub(crate) fn credentials(&self) -> u64 {
        #[cfg(feature = "oauth")]
        if let Transport::Streamable(streamable) = self {
            return streamable.remote.credentials();
        } else if let Transport::Sse(sse) = self {
            return sse.remote.credentials();
        }
        0
    }

    /// Lets go of what the server holds for us, once the router has been closed.
    pub(crate) async fn finish(&self) {
        match self {
            Transport::Stream(stream) => stream.ended.cancelled().await,
            #[cfg(feature = "http")]
            Transport::Streamable(streamable) => streamable.end_session().await,
            #[cfg(feature = "http")]
            Transport::Sse(_) => {}
        }
    }
}
