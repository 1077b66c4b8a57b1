//! Refuses a Redis that drops keys when it is full. All of ours expire, so any policy may drop them.

use futures_util::future::join_all;
use redis::{Client, InfoDict, cmd};

use crate::address::Address;
use crate::connection::connect;
use crate::nodes::Nodes;

/// What is wrong, if a node says so. One that cannot be asked is given the benefit of the doubt.
pub(crate) async fn fault(nodes: &Nodes) -> Option<String> {
    let all = match &nodes.address {
        Address::Cluster(named) => {
            named.iter().flat_map(|node| Client::open(node.clone())).collect()
        }
        _ => vec![nodes.next().await.ok()?],
    };
    let policy = join_all(all.iter().map(evicting_policy)).await.into_iter().flatten().next()?;
    Some(format!(
        "Redis has a `maxmemory` and the policy `{}`, so it may drop a running task, or bring an ended session back. Set `maxmemory-policy noeviction`.",
        policy.escape_debug()
    ))
}

async fn evicting_policy(node: &Client) -> Option<String> {
    let info: InfoDict =
        cmd("INFO").arg("memory").query_async(&mut connect(node).await.ok()?).await.ok()?;
    let has_limit = info.get::<u64>("maxmemory")? > 0;
    info.get::<String>("maxmemory_policy").filter(|policy| has_limit && policy != "noeviction")
}
