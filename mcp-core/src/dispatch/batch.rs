//! Starts the messages of a batch, and gathers their responses into one.

use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Charge, RpcResponse, Status};
use mcpfn_wire::revision::RevisionFeatures;
use tokio::task::JoinSet;

use super::single::{counted, id_of, start_one};
use super::started::Started;
use crate::model::link::Link;
use crate::model::server::Server;

pub(super) fn start_batch(
    server: &Server,
    envelopes: Vec<Result<Envelope, RpcResponse>>,
    link: Link,
) -> Started {
    let revision = link.default_revision();
    if !revision.has_batches() {
        return Started::Done(Some(RpcError::no_batches(revision).response(None)));
    }
    let mut responses = Responses::within(server.limits().max_message_size);
    let mut running = JoinSet::new();
    let mut in_turn = Vec::new();
    for envelope in envelopes {
        match envelope.and_then(allowed_in_batch) {
            Err(refusal) => responses.add(Some(refusal)),
            Ok(envelope) if takes_turns(server, &envelope) => in_turn.push(envelope),
            Ok(envelope) => match start_one(server, envelope, link.clone()) {
                Started::Done(response) => responses.add(response),
                Started::Running(work) => {
                    running.spawn(work);
                }
            },
        }
    }
    if running.is_empty() && in_turn.is_empty() {
        return Started::Done(responses.finish().map(|all| counted(server, &link, all)));
    }
    let server = server.clone();
    Started::Running(Box::pin(async move {
        for envelope in in_turn {
            responses.add(match start_one(&server, envelope, link.clone()) {
                Started::Done(response) => response,
                Started::Running(work) => work.await,
            });
        }
        while let Some(outcome) = running.join_next().await {
            responses.add(outcome.ok().flatten());
        }
        responses.finish().map(|all| counted(&server, &link, all))
    }))
}

/// These take no call slot, so all at once they could fill the queue to a shared store.
fn takes_turns(server: &Server, envelope: &Envelope) -> bool {
    let writes = [Method::Subscribe, Method::Unsubscribe, Method::SetLevel];
    server.bus().has_replicas() && envelope.method().is_some_and(|method| writes.contains(&method))
}

fn allowed_in_batch(envelope: Envelope) -> Result<Envelope, RpcResponse> {
    if envelope.method() == Some(Method::Initialize) || envelope.raw(Field::Version).is_some() {
        let why =
            "Neither `initialize` nor a request that names its own revision can be in a batch.";
        return Err(RpcError::invalid_request(why).response(envelope.id()));
    }
    Ok(envelope)
}

/// The responses to a batch, which are all held until the last is ready.
struct Responses {
    text: String,
    charges: Vec<Charge>,
    limit: usize,
}

impl Responses {
    fn within(limit: usize) -> Responses {
        Responses { text: String::new(), charges: Vec::new(), limit }
    }

    fn add(&mut self, response: Option<RpcResponse>) {
        let Some(mut response) = response else { return };
        if self.text.len() > self.limit {
            let why = "This ran, but the batch's replies are over `Limits::max_message_size`.";
            response = RpcError::invalid_request(why).response(id_of(&response));
        }
        self.text.push(if self.text.is_empty() { '[' } else { ',' });
        self.text.push_str(&response.text);
        self.charges.push(response.charge);
    }

    fn finish(self) -> Option<RpcResponse> {
        (!self.text.is_empty()).then(|| RpcResponse {
            text: self.text + "]",
            status: Status::Ok,
            charge: None,
        })
    }
}
