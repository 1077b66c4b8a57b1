//! The HTTP+SSE transport of 2024-11-05: one stream brings every message, and names where to post.

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Url};

use super::events::Events;
use super::remote::{Outgoing, Remote};
use crate::error::{Error, Result};
use crate::router::Router;
use crate::util::spawn_until;
use crate::web;

pub(crate) struct Sse {
    pub remote: Remote,
    endpoint: Url,
}

impl Sse {
    /// The session lasts as long as the stream, whose end closes the router.
    pub(crate) async fn open(remote: Remote, router: &Arc<Router>) -> Result<Sse> {
        let headers =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("text/event-stream"))]);
        let outgoing = Outgoing {
            method: Method::GET,
            url: &remote.url,
            headers,
            body: None,
            may_log_in: true,
        };
        let response = remote.send(outgoing).await?;
        let no_endpoint = || Error::protocol("The server did not say where to post.");
        if !web::is_event_stream(&response) {
            return Err(no_endpoint());
        }
        let base = response.url().clone();
        let mut events = Events::new(response, router);
        let named = loop {
            let event = events.next().await?.ok_or_else(no_endpoint)?;
            if event.name == "endpoint" {
                break String::from_utf8_lossy(&event.data).into_owned();
            }
        };
        let endpoint = base.join(named.trim()).map_err(|_| no_endpoint())?;
        if endpoint.origin() != remote.url.origin() {
            let why = format!(
                "The server wants messages posted to another origin, {}.",
                web::origin(&endpoint)
            );
            return Err(Error::connection(why));
        }
        let router = router.clone();
        spawn_until(router.closed.clone(), async move {
            let ended = events.deliver(&router, None).await;
            router.close(
                ended.err().unwrap_or(Error::connection("The server closed its event stream.")),
            );
        });
        Ok(Sse { remote, endpoint })
    }

    pub(crate) async fn post(&self, text: String) -> Result<()> {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let outgoing = Outgoing {
            method: Method::POST,
            url: &self.endpoint,
            headers,
            body: Some(text.into()),
            may_log_in: true,
        };
        let response = self.remote.send(outgoing).await?;
        // Reading its few words lets the connection be used again.
        let _ = web::read_body(response, 4 << 10).await;
        Ok(())
    }
}
