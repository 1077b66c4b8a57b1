//! Says which Redis to connect to, and when that has changed.

use std::sync::atomic::{AtomicUsize, Ordering};

use redis::{Client, ConnectionAddr, ConnectionInfo, RedisError, RedisResult};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::address::Address;
use crate::limits::TIMEOUT;

pub(crate) struct Nodes {
    pub address: Address,
    /// The host and port that the sentinels name.
    pub master: watch::Sender<Option<(String, u16)>>,
}

impl Nodes {
    /// The Redis itself, the master as it is now, or the next node of the Cluster.
    pub(crate) async fn next(&self) -> RedisResult<Client> {
        match &self.address {
            Address::Single(node) => Client::open(node.clone()),
            Address::Cluster(nodes) => {
                static TURN: AtomicUsize = AtomicUsize::new(0);
                Client::open(nodes[TURN.fetch_add(1, Ordering::Relaxed) % nodes.len()].clone())
            }
            Address::Sentinel { node, .. } => {
                let mut changes = self.master.subscribe();
                let known = timeout(TIMEOUT * 2, changes.wait_for(Option::is_some))
                    .await
                    .map_err(timed_out)?;
                Client::open(moved(
                    node,
                    known.ok().and_then(|known| known.clone()).unwrap_or_default(),
                ))
            }
        }
    }

    /// Returns once `current` is not known to be the master.
    pub(crate) async fn replaced(&self, current: Option<&Client>) {
        let (Address::Sentinel { .. }, Some(current)) = (&self.address, current) else {
            return std::future::pending().await;
        };
        let current = current.get_connection_info();
        let is_current = |master| moved(current, master).addr() == current.addr();
        let _ = self
            .master
            .subscribe()
            .wait_for(|master| !master.clone().is_some_and(is_current))
            .await;
    }
}

fn moved(node: &ConnectionInfo, to: (String, u16)) -> ConnectionInfo {
    let mut address = node.addr().clone();
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
        &mut address
    {
        (*host, *port) = to;
    }
    node.clone().set_addr(address)
}

pub(crate) fn timed_out(_: tokio::time::error::Elapsed) -> RedisError {
    std::io::Error::from(std::io::ErrorKind::TimedOut).into()
}
