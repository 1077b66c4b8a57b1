//! Finds out that an HTTP server has gone, which only a request can show.

use std::sync::Mutex;
use std::time::Duration;

use mcpfn_client::relay::Relaying;
use mcpfn_client::{Client, Error, ErrorKind, Traffic};
use mcpfn_wire::json::find_member;
use mcpfn_wire::shared::lock;
use serde_json::json;

const INTERVAL: Duration = Duration::from_secs(2);
/// The key in `_meta` that marks a probe.
const MARK: &str = "mcpfn-inspector/probe";

pub(crate) fn shows_it_has_gone(error: &Error) -> bool {
    error.kind() == ErrorKind::Connection && error.status().is_none()
}

pub(crate) async fn gone(client: &Client) -> Error {
    if client.notices_its_end() {
        return std::future::pending().await;
    }
    let method = if client.revision().is_stateless() { "server/discover" } else { "ping" };
    loop {
        tokio::time::sleep(INTERVAL).await;
        if let Err(error) = client.request(method, json!({})).with_meta(MARK, true).await
            && shows_it_has_gone(&error)
        {
            return error;
        }
    }
}

/// Tells the probes and their answers from other messages, which they would push off the page.
#[derive(Default)]
pub(crate) struct Probes {
    open_id: Mutex<Option<String>>,
}

impl Probes {
    pub(crate) fn has(&self, traffic: Traffic, message: &str) -> bool {
        let mut open_id = lock(&self.open_id);
        if traffic != Traffic::Sent {
            let is_answered = |id: &mut String| {
                find_member(message, "id") == Some(id) && find_member(message, "method").is_none()
            };
            return open_id.take_if(is_answered).is_some();
        }
        let is_probe =
            ["params", "_meta", MARK].into_iter().try_fold(message, find_member).is_some();
        if is_probe {
            *open_id = find_member(message, "id").map(String::from);
        }
        is_probe
    }
}
