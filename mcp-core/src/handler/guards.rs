//! The middleware that is built in.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::Message;

use crate::base::error::{Error, Result};
use crate::base::rate_limit::RateLimit;
use crate::model::middleware::Middleware;
use crate::model::request::Request;
use crate::store::seal::digest;

const NO_TEXT_COPY: &str =
    "The result is too large to repeat as text. It is in the structured content.";

/// Allows each caller a burst of `calls`, which refills evenly over `period`.
pub fn rate_limit(calls: u32, period: Duration) -> Middleware {
    let limit = RateLimit::new(calls, period, "rate_limit");
    Arc::new(move |call| match spend_here(&limit, call.ctx().request()) {
        Ok(()) => Box::pin(call.run()),
        Err(why) => Box::pin(std::future::ready(Err(why))),
    })
}

/// The same, counted in the store that replicas share. While that is down, each counts for itself.
pub fn shared_rate_limit(calls: u32, period: Duration) -> Middleware {
    let limit = Arc::new(RateLimit::new(calls, period, "shared_rate_limit"));
    Arc::new(move |call| {
        let limit = limit.clone();
        Box::pin(async move {
            let request = call.ctx().request();
            if calls == 0 || is_free(request) || !request.server.bus().has_replicas() {
                spend_here(&limit, request)?;
                return call.run().await;
            }
            let key = digest(&format!(
                "{:?}",
                (call.server().name(), calls, period.as_micros(), request.subject())
            ));
            match request.store().spend(&key, period / calls, period).await {
                Ok(None) => {}
                Ok(Some(wait)) => return Err(limit.refusal(wait)),
                Err(_) => spend_here(&limit, request)?,
            }
            call.run().await
        })
    })
}

fn spend_here(limit: &RateLimit, request: &Request) -> Result<()> {
    if is_free(request) { Ok(()) } else { limit.spend(request.subject()) }
}

/// A resumed task was paid for when it was first called, and the caller did not ask for a trial read.
fn is_free(request: &Request) -> bool {
    let is_resumed =
        || request.conversation().journal.as_ref().is_some_and(|journal| journal.is_resumed);
    request.link.is_trial || (request.depth() == 0 && is_resumed())
}

/// Replaces a result of more than `bytes` with an error, unless it fits without its text copy.
pub fn max_result_size(bytes: usize) -> Middleware {
    Arc::new(move |call| {
        Box::pin(async move {
            let kind = call.item().kind();
            let mut output = call.run().await?;
            let size = output.sent_size(kind);
            if size <= bytes {
                return Ok(output);
            }
            if kind == Kind::Tool && !output.is_error && output.data_as_text().is_some() {
                output.has_own_text = true;
                output.messages.insert(0, Message::user(NO_TEXT_COPY));
                if output.sent_size(kind) <= bytes {
                    return Ok(output);
                }
            }
            Err(Error::msg(format!(
                "The result is {size} bytes, over the limit of {bytes} (`max_result_size`). Ask for less."
            )))
        })
    })
}
