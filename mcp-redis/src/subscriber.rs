//! Hears the other replicas' events, and subscribes again whenever the link fails.

use futures_util::StreamExt;
use mcpfn_core::backend::{Delivery, Inbox};
use redis::Client;
use tokio::time::{sleep, timeout};

use crate::limits::TIMEOUT;

/// Never returns.
pub async fn listen(client: &Client, channel: &str, inbox: Inbox) {
    let mut is_first = true;
    loop {
        hear(client, channel, &inbox, is_first).await;
        is_first = false;
        sleep(TIMEOUT / 8).await;
    }
}

/// Returns when the link fails. The commands' connection logs why.
async fn hear(client: &Client, channel: &str, inbox: &Inbox, is_first: bool) -> Option<()> {
    let (mut sink, mut messages) =
        timeout(TIMEOUT, client.get_async_pubsub()).await.ok()?.ok()?.split();
    timeout(TIMEOUT, sink.subscribe(channel)).await.ok()?.ok()?;
    if !is_first {
        inbox(Delivery::Gap);
    }
    loop {
        match timeout(TIMEOUT * 2, messages.next()).await {
            Ok(message) => inbox(Delivery::Event(message?.get_payload().unwrap_or_default())),
            // A link that died without closing looks just like a quiet one.
            Err(_) => timeout(TIMEOUT, sink.ping::<()>()).await.ok()?.ok()?,
        }
    }
}
