//! The middleware that is built in.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::Message;

use crate::base::error::Error;
use crate::base::rate_limit::RateLimit;
use crate::model::middleware::Middleware;

const NO_TEXT_COPY: &str =
    "The result is too large to repeat as text. It is in the structured content.";

/// Allows each caller a burst of `calls`, which refills evenly over `period`.
pub fn rate_limit(calls: u32, period: Duration) -> Middleware {
    let limit = RateLimit::new(calls, period, "rate_limit");
    Arc::new(move |call| match limit.spend(call.ctx().request().subject()) {
        Ok(()) => Box::pin(call.run()),
        Err(why) => Box::pin(std::future::ready(Err(Error::msg(why)))),
    })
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
