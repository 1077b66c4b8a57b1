//! Starts one message, whether it came alone or in a batch.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::find_member;
use mcpfn_wire::response::RpcResponse;

use super::started::{Started, poll_once};
use super::{notifications, own_method, telemetry};
use crate::base::budget::UNCOUNTED;
use crate::model::link::Link;
use crate::model::request::Request;
use crate::model::server::{Runtime, Server};

pub(super) fn start_one(server: &Server, envelope: Envelope, link: Link) -> Started {
    if envelope.is_request() {
        start_request(server, envelope, link)
    } else if own_method::find(server, &envelope).is_some() {
        without_response(start_request(server, envelope, link))
    } else {
        notifications::pass_on(server, &envelope, link)
    }
}

fn start_request(server: &Server, envelope: Envelope, mut link: Link) -> Started {
    if envelope.size() > UNCOUNTED && link.charge.is_none() {
        match server.budget(link.caller.as_ref()).charge(envelope.size()) {
            Ok(charge) => link.charge = charge,
            Err(error) => return Started::Done(Some(error.response(envelope.id()))),
        }
    }
    let request = match Request::new(server, envelope, link) {
        Ok(request) => request,
        Err(refusal) => return Started::Done(Some(refusal)),
    };
    let mut work = telemetry::observed(request.clone());
    if let Poll::Ready(response) = poll_once(&mut work) {
        return Started::Done(Some(counted(server, &request.link, response)));
    }
    let session = request.link.session.as_ref();
    let registration =
        session.map(|session| server.bus().running.register(session.id(), request.clone()));
    Started::Running(Box::pin(async move {
        let _registration = registration;
        // It ends before the call leaves the table.
        let mut work = work;
        let control = request.control();
        let mut cancelled = pin!(control.cancelled());
        // In this order, a call that is done by now never joins the list of those that wait.
        poll_fn(|cx| {
            if control.is_cancelled() {
                return Poll::Ready(None);
            }
            match work.as_mut().poll(cx) {
                Poll::Ready(response) => {
                    Poll::Ready(Some(counted(&request.server, &request.link, response)))
                }
                Poll::Pending => cancelled.as_mut().poll(cx).map(|()| None),
            }
        })
        .await
    }))
}

/// Counts a reply's bytes until it has been written, or puts a refusal in its place. A connection
/// needs none of this: it starts no request while its client is not reading.
pub(super) fn counted(server: &Server, link: &Link, mut response: RpcResponse) -> RpcResponse {
    if response.text.len() <= UNCOUNTED || link.session.as_ref().is_some_and(|s| s.is_connection())
    {
        return response;
    }
    match server.budget(link.caller.as_ref()).charge_reply(response.text.len()) {
        Ok(charge) => {
            response.charge = charge;
            response
        }
        Err(_) => {
            let why = "This ran, but there is no room for its reply just now (`Limits::max_buffered_size`).";
            RpcError::unavailable(why).response(id_of(&response))
        }
    }
}

pub(super) fn id_of(response: &RpcResponse) -> Option<&str> {
    find_member(&response.text, "id")
}

/// A notification is served as a request is, but never answered.
fn without_response(started: Started) -> Started {
    match started {
        Started::Done(_) => Started::Done(None),
        Started::Running(work) => Started::Running(Box::pin(async {
            work.await;
            None
        })),
    }
}
