//! Hears the other replicas' events, and subscribes again whenever the link fails.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use mcpfn_store::backend::{Delivery, Inbox};
use mcpfn_wire::throttle::Throttle;
use redis::{Client, RedisResult};
use tokio::time::{sleep, timeout};

use crate::connection::{refusal, report};
use crate::limits::TIMEOUT;
use crate::nodes::{Nodes, timed_out};

/// The wait after a refusal, which only the operator can put right.
const AFTER_REFUSAL: Duration = Duration::from_secs(5);

pub(crate) struct Subscriber {
    pub channel: String,
    pub inbox: Inbox,
    pub is_up: Arc<AtomicBool>,
}

impl Subscriber {
    /// Never returns.
    pub(crate) async fn listen(&self, nodes: &Nodes) {
        let mut is_first = true;
        loop {
            let outcome = self.hear_until_replaced(nodes, is_first).await;
            self.is_up.store(false, Ordering::Relaxed);
            is_first = false;
            let mut wait = TIMEOUT / 8;
            if let Err(error) = outcome {
                static FAILURES: Throttle = Throttle::new();
                report(
                    &FAILURES,
                    "cannot subscribe to the other replicas' events in Redis",
                    &error,
                );
                if refusal(&error).is_some() {
                    // Commands may still work, so what the events would have said can be looked up.
                    (self.inbox)(Delivery::Down);
                    wait = AFTER_REFUSAL;
                }
            }
            sleep(wait).await;
        }
    }

    async fn hear_until_replaced(&self, nodes: &Nodes, is_first: bool) -> RedisResult<()> {
        // Any node of a Cluster hears what is published on the others.
        let node = nodes.next().await?;
        tokio::select! {
            Err(error) = self.hear(&node, is_first) => Err(error),
            () = nodes.replaced(Some(&node)) => Ok(()),
        }
    }

    async fn hear(&self, node: &Client, is_first: bool) -> RedisResult<Infallible> {
        let (mut sink, mut messages) =
            timeout(TIMEOUT, node.get_async_pubsub()).await.map_err(timed_out)??.split();
        timeout(TIMEOUT, sink.subscribe(&self.channel)).await.map_err(timed_out)??;
        self.is_up.store(true, Ordering::Relaxed);
        if !is_first {
            (self.inbox)(Delivery::Gap);
        }
        loop {
            match timeout(TIMEOUT * 2, messages.next()).await {
                Ok(Some(message)) => {
                    (self.inbox)(Delivery::Event(message.get_payload().unwrap_or_default()))
                }
                Ok(None) => {
                    return Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into());
                }
                // A link that died without closing looks just like a quiet one.
                Err(_) => timeout(TIMEOUT, sink.ping::<()>()).await.map_err(timed_out)??,
            }
        }
    }
}
