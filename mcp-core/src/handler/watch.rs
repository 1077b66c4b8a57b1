//! Follows one call from its start to its end, for the server's observers.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::throttle::Throttle;

use crate::model::item_info::ItemDetails;
use crate::model::observer::{Observed, Outcome};
use crate::model::request::Request;

/// It is empty if nothing observes the server. If it is dropped, the call counts as cancelled.
#[derive(Default)]
pub(crate) struct Watch(Option<Box<Watched>>);

struct Watched {
    request: Arc<Request>,
    started: Instant,
    has_run: bool,
}

impl Watch {
    pub(crate) fn start(request: &Arc<Request>) -> Watch {
        let watched = || {
            Box::new(Watched { request: request.clone(), started: Instant::now(), has_run: false })
        };
        Watch((!request.server.settings().observers.is_empty()).then(watched))
    }

    /// It comes last before the call runs.
    pub(crate) fn admit(&mut self) -> Result<(), RpcError> {
        let Some(watched) = &mut self.0 else { return Ok(()) };
        let checked =
            watched.request.server.settings().observers.iter().try_for_each(|one| one.check());
        watched.has_run = checked.is_ok();
        checked.map_err(|error| unrecorded(&error, "This did not run"))
    }

    pub(crate) fn end_with(
        &mut self,
        reply: Result<RpcResponse, RpcError>,
    ) -> Result<RpcResponse, RpcError> {
        if self.0.is_some() {
            self.end(reply.as_ref().ok().map(|reply| reply.text.len()))?;
        }
        reply
    }

    /// `size` is that of its result, if it has one.
    pub(crate) fn end(&mut self, size: Option<usize>) -> Result<(), RpcError> {
        let Some(Watched { request, has_run, .. }) = self.0.as_deref() else { return Ok(()) };
        let outcome = match size {
            _ if !has_run || request.was_refused() => Outcome::Refused,
            Some(_) if !request.has_failed() => Outcome::Ok,
            _ => Outcome::Error,
        };
        self.end_as(outcome, size.unwrap_or_default())
    }

    pub(crate) fn end_as(&mut self, outcome: Outcome, reply_size: usize) -> Result<(), RpcError> {
        let Some(watched) = self.0.take() else { return Ok(()) };
        match watched.tell(outcome, reply_size) {
            Err(error) if watched.has_run => {
                Err(unrecorded(&error, "This has run, but its result is withheld"))
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.end_as(Outcome::Cancelled, 0);
    }
}

impl Watched {
    fn tell(&self, outcome: Outcome, reply_size: usize) -> io::Result<()> {
        let request = &self.request;
        let (kind, field) = match request.method() {
            Method::CallTool => (Kind::Tool, Field::Name),
            Method::GetPrompt => (Kind::Prompt, Field::Name),
            method if method.names_event() => (Kind::Event, Field::Name),
            _ => (Kind::Resource, Field::Uri),
        };
        let asked = request.attempted.get().map_or_else(
            || request.envelope.text(field).unwrap_or_default(),
            |name| (&**name).into(),
        );
        // Its caller is told that a hidden item does not exist, and an observer is told the truth.
        let hidden = || match kind {
            Kind::Resource if asked.len() > request.server.limits().max_uri_size => None,
            Kind::Resource => request.server.catalog().resource(&asked).map(|found| found.info),
            _ => request.server.catalog().get(kind, &asked).cloned(),
        };
        let found = request.item.get().filter(|_| request.attempted.get().is_none()).cloned();
        let (is_found, info) = (found.is_some(), found.or_else(hidden));
        let call = Observed {
            kind,
            asked: info
                .as_ref()
                .filter(|_| kind != Kind::Resource)
                .map_or(&asked, |info| info.name()),
            item: info.as_ref().map(|info| info.key()),
            upstream: info.as_ref().and_then(|info| Some(info.foreign()?.origin())),
            within: request.outer().and_then(|outer| Some(outer.item.get()?.key())),
            caller: request.caller(),
            client: request.client(),
            arguments: request.sent_arguments(),
            outcome: match info {
                _ if is_found => outcome,
                Some(_) => Outcome::Refused,
                None => Outcome::Unknown,
            },
            duration: self.started.elapsed(),
            request_size: request.envelope.size(),
            reply_size,
        };
        // Each is told, even after one has failed.
        let mut told = Ok(());
        for observer in &request.server.settings().observers {
            told = observer.record(&call).and(told);
        }
        told
    }
}

fn unrecorded(error: &io::Error, what: &str) -> RpcError {
    static FAILURES: Throttle = Throttle::new();
    if let Some(count) = FAILURES.pass() {
        tracing::error!(target: "mcpfn", %error, count, "the audit trail cannot be written, so calls are refused");
    }
    RpcError::unavailable(format!("{what}, because the server cannot write its audit trail."))
}
