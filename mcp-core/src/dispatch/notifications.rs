//! Passes a client's notifications and answers on to its session.

use mcpfn_wire::envelope::{Envelope, tree};
use mcpfn_wire::field::Field;
use mcpfn_wire::json::shorten;
use mcpfn_wire::method::Method;
use serde_json::Value;

use super::started::Started;
use crate::handler::roots;
use crate::model::link::Link;
use crate::model::server::{Runtime, Server};
use crate::session::event::Event;

/// Takes in a notification or an answer for its session. Only a failure is reported.
pub(super) fn pass_on(server: &Server, envelope: &Envelope, link: Link) -> Started {
    let Some(session) = link.session else { return Started::Done(None) };
    let event = event_of(server, envelope, session.id());
    let roots_changed = envelope.method() == Some(Method::RootsChanged);
    let server = server.clone();
    Started::resume(Box::pin(async move {
        let outcome = match event {
            Some(event) => server.sessions().signal(&session, event).await,
            None if roots_changed => roots::forget(&server, &session).await,
            None => Ok(()),
        };
        outcome.err().map(|error| error.response(None))
    }))
}

fn event_of(server: &Server, envelope: &Envelope, session: &str) -> Option<Event> {
    let session = session.to_owned();
    match envelope.method() {
        Some(Method::Cancelled) => {
            Some(Event::Cancel { session, request: envelope.key(Field::RequestId)? })
        }
        Some(_) => None,
        None => {
            let question = envelope.text(Field::Id)?.into_owned();
            Some(Event::Answer { session, question, answer: answer(server, envelope) })
        }
    }
}

/// A response's result, or why there is none.
fn answer(server: &Server, response: &Envelope) -> Result<Value, String> {
    if let Some(result) = response.raw(Field::Result) {
        return server.limits().parse_answer(result);
    }
    let error = response.raw(Field::Error).and_then(|raw| tree(raw).ok()).unwrap_or_default();
    Err(shorten(error["message"].as_str().unwrap_or("it gave no result"), 200))
}
