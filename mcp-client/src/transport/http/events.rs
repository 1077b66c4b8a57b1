//! Reads a response that is a stream of events.

use std::sync::Arc;

use mcpfn_wire::event_reader::{Event, EventReader};
use reqwest::Response;

use crate::attribution::Relay;
use crate::error::{Error, ErrorKind, Result};
use crate::router::Router;
use crate::web;

pub(crate) struct Events {
    response: Response,
    /// It remembers the last id, and the wait that the server asks for, from stream to stream.
    pub reader: EventReader,
    most: usize,
    /// That of the request whose stream this is.
    relay: Option<Arc<dyn Relay>>,
}

impl Events {
    pub(crate) fn new(response: Response, router: &Router) -> Events {
        let most = router.limits.max_message_size;
        Events { response, reader: EventReader::new(most), most, relay: None }
    }

    /// Goes on with another stream, in place of one that broke.
    pub(crate) fn resume(&mut self, response: Response) {
        self.response = response;
        self.reader.discard_unfinished();
    }

    /// `None` is the end of the stream.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(event) = self.reader.ready.pop_front() {
                return Ok(Some(event));
            }
            let Some(chunk) = self.response.chunk().await.map_err(web::failure)? else {
                return Ok(None);
            };
            self.reader.feed(&chunk).map_err(|_| Error::too_large(self.most))?;
            if let Some(relay) = &self.relay {
                let counted = relay.count(self.reader.held());
                counted.map_err(|refusal| Error::new(ErrorKind::Limit, refusal.message))?;
            }
        }
    }

    /// Hands each message to the router, until the stream ends or `request` has its reply.
    pub(crate) async fn deliver(
        &mut self,
        router: &Arc<Router>,
        request: Option<u64>,
    ) -> Result<()> {
        self.relay = request.and_then(|id| router.relay_of(id));
        while let Some(event) = self.next().await? {
            if event.is_message() {
                router.receive(event.data, request);
            }
            if request.is_some_and(|id| !router.is_waiting_for(id)) {
                break;
            }
        }
        Ok(())
    }

    /// Reads on to the end, which lets the connection be used again.
    pub(crate) async fn drain(mut self) {
        self.relay = None;
        while let Ok(Some(_)) = self.response.chunk().await {}
    }
}
