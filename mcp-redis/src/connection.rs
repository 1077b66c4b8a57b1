//! Connects to whichever kind of Redis an address names.

use mcpfn_wire::throttle::Throttle;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, SingleNodeRoutingInfo, SlotAddr};
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, Pipeline, RedisError, RedisResult, ServerErrorKind,
    Value,
};
use tokio::time::{Instant, sleep, timeout};

use crate::address::Address;
use crate::limits::TIMEOUT;
use crate::nodes::{Nodes, timed_out};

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
    pub(crate) async fn open(all: &Nodes) -> RedisResult<(Connection, Option<Client>)> {
        if let Address::Cluster(nodes) = &all.address {
            let cluster = ClusterClient::builder(nodes.clone())
                .connection_timeout(TIMEOUT)
                .response_timeout(TIMEOUT)
                .overall_response_timeout(Some(TIMEOUT * 2))
                // The library would also send again what may have run.
                .retries(0)
                .build()?;
            let connection =
                timeout(TIMEOUT * 2, cluster.get_async_connection()).await.map_err(timed_out)??;
            return Ok((Connection::Cluster(connection), None));
        }
        let node = all.next().await?;
        Ok((Connection::Node(connect(&node).await?), Some(node)))
    }

    /// Sends commands again only if a Cluster has said that it did not run them, as while a key moves.
    pub(crate) async fn run(
        &mut self,
        commands: Pipeline,
        route: Option<Route>,
    ) -> RedisResult<Value> {
        use ServerErrorKind::{Ask, ExecAbort, Moved, TryAgain};
        let Connection::Cluster(_) = self else { return self.run_once(commands, route).await };
        let start = Instant::now();
        loop {
            let outcome = self.run_once(commands.clone(), route).await;
            let has_moved = |error: &RedisError| {
                matches!(error.kind(), ErrorKind::Server(Ask | ExecAbort | Moved | TryAgain))
                    && !is_full(error)
            };
            if start.elapsed() > TIMEOUT || !outcome.as_ref().is_err_and(has_moved) {
                return outcome;
            }
            sleep(TIMEOUT / 100).await;
        }
    }

    /// `route` is for commands that name no key, but must go to a certain node of a Cluster.
    async fn run_once(&mut self, commands: Pipeline, route: Option<Route>) -> RedisResult<Value> {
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

pub(crate) async fn connect(node: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    node.get_multiplexed_async_connection_with_config(&config).await
}

/// Transactions and scripts each wrap this error in one of their own.
pub(crate) fn is_full(error: &RedisError) -> bool {
    error.to_string().contains("'maxmemory'")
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
