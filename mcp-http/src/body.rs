//! A response's body: one piece of JSON, or a stream of events.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::activity::OpenRequest;
use crate::events::Events;

/// The body of a [`Service`](crate::service::Service)'s responses.
pub struct Body {
    whole: Bytes,
    events: Option<Box<Events>>,
    open_request: Option<OpenRequest>,
}

impl Body {
    pub(crate) fn whole(text: String) -> Body {
        Body { whole: text.into(), events: None, open_request: None }
    }

    /// Keeps the connection marked as in use, until the body has been sent.
    pub(crate) fn hold(&mut self, open_request: OpenRequest) {
        self.open_request = Some(open_request);
    }

    pub(crate) fn events(events: Events) -> Body {
        Body { whole: Bytes::new(), events: Some(Box::new(events)), open_request: None }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match &mut self.events {
            Some(events) => ready!(events.poll_next(cx)).map(Bytes::from),
            None => Some(std::mem::take(&mut self.whole)).filter(|whole| !whole.is_empty()),
        };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.events.is_none() && self.whole.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        if self.events.is_some() {
            SizeHint::new()
        } else {
            SizeHint::with_exact(self.whole.len() as u64)
        }
    }
}
