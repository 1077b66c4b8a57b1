//! Connects to whichever kind of Redis an address names.

use std::sync::atomic::{AtomicUsize, Ordering};

use mcpfn_wire::throttle::Throttle;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, SingleNodeRoutingInfo, SlotAddr};
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, Pipeline, RedisError, RedisResult,
    TlsMode, Value,
};
use tokio::time::{sleep, timeout};

use crate::address::Address;
use crate::limits::TIMEOUT;

/// Enough to follow a key that has moved to another node of a Cluster.
const CLUSTER_RETRIES: u32 = 3;

/// Where in a Cluster some commands go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Destination {
    /// The slot of the key that they name.
    Key(Route),
    /// They name no key, but must go to the node that has this slot.
    Node(Route),
}

impl Destination {
    pub(crate) fn key(name: &str) -> Destination {
        Destination::Key(Route::with_key(name, SlotAddr::Master))
    }
}

#[derive(Clone)]
pub(crate) enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    /// Also gives the node that it is to, unless it is to a Cluster.
    pub(crate) async fn open(address: &Address) -> RedisResult<(Connection, Option<Client>)> {
        if let Address::Cluster(nodes) = address {
            let cluster = ClusterClient::builder(nodes.clone())
                .connection_timeout(TIMEOUT)
                .response_timeout(TIMEOUT)
                .overall_response_timeout(Some(TIMEOUT * 2))
                .retries(CLUSTER_RETRIES)
                .build()?;
            let connection =
                timeout(TIMEOUT * 2, cluster.get_async_connection()).await.map_err(timed_out)??;
            return Ok((Connection::Cluster(connection), None));
        }
        let node = node(address).await?;
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        let connection = node.get_multiplexed_async_connection_with_config(&config).await?;
        Ok((Connection::Node(connection), Some(node)))
    }

    /// `route` is for commands that name no key, but must go to a certain node of a Cluster.
    pub(crate) async fn run(
        &mut self,
        commands: Pipeline,
        route: Option<Route>,
    ) -> RedisResult<Value> {
        match (self, route) {
            (Connection::Node(node), _) => commands.query_async(node).await,
            (Connection::Cluster(cluster), None) => commands.query_async(cluster).await,
            (Connection::Cluster(cluster), Some(route)) => {
                let count = commands.len();
                let replies = cluster.route_pipeline(
                    commands,
                    0,
                    count,
                    SingleNodeRoutingInfo::SpecificNode(route),
                );
                Value::Array(replies.await?).extract_error()
            }
        }
    }
}

/// The Redis itself, the master as it is now, or the next node of the Cluster.
pub(crate) async fn node(address: &Address) -> RedisResult<Client> {
    match address {
        Address::Single(node) => Client::open(node.clone()),
        Address::Cluster(nodes) => {
            static TURN: AtomicUsize = AtomicUsize::new(0);
            Client::open(nodes[TURN.fetch_add(1, Ordering::Relaxed) % nodes.len()].clone())
        }
        Address::Sentinel { sentinels, master, node } => {
            let mut settings = SentinelNodeConnectionInfo::default()
                .set_redis_connection_info(node.redis_settings().clone());
            if matches!(node.addr(), ConnectionAddr::TcpTls { .. }) {
                settings = settings.set_tls_mode(TlsMode::Secure);
            }
            let mut sentinel = Sentinel::build(sentinels.clone())?;
            let longest = TIMEOUT * sentinels.len() as u32;
            timeout(longest, sentinel.async_master_for(master, Some(&settings)))
                .await
                .map_err(timed_out)?
        }
    }
}

/// Returns once the sentinels name another master. The old one may go on taking writes for some
/// seconds, and then lose them.
pub(crate) async fn replaced(address: &Address, current: Option<&Client>) {
    let (Address::Sentinel { .. }, Some(current)) = (address, current) else {
        return std::future::pending().await;
    };
    let is_current = |master: Client| {
        master.get_connection_info().addr() == current.get_connection_info().addr()
    };
    loop {
        sleep(TIMEOUT / 2).await;
        if !node(address).await.map_or(true, is_current) {
            return;
        }
    }
}

pub(crate) fn timed_out(_: tokio::time::error::Elapsed) -> RedisError {
    std::io::Error::from(std::io::ErrorKind::TimedOut).into()
}

/// What the operator must change, if `error` is a refusal that will not pass by itself.
pub(crate) fn refusal(error: &RedisError) -> Option<&'static str> {
    let text = error.to_string();
    if error.kind() == ErrorKind::AuthenticationFailed
        || text.contains("WRONGPASS")
        || text.contains("uthentication failed")
    {
        Some("Redis refused the user name or the password in its URL")
    } else if text.contains("NOAUTH") {
        Some("Redis wants a password, and its URL has none")
    } else if text.contains("NOPERM") || text.contains("NoPerm") {
        Some(
            "the Redis user lacks a permission; it needs `~mcpfn:* &mcpfn:*` and the commands that mcpfn's manual lists",
        )
    } else {
        None
    }
}

/// Logs a failure, unless `throttle` has let one through lately.
pub(crate) fn report(throttle: &Throttle, what: &str, error: &RedisError) {
    let Some(count) = throttle.pass() else { return };
    match refusal(error) {
        Some(cause) => tracing::error!(target: "mcpfn", %error, count, "{what}: {cause}"),
        None => tracing::warn!(target: "mcpfn", %error, count, "{what}"),
    }
}
