//! Goes through the keys that have a prefix, on one node after another.

use mcpfn_store::backend::{KeyPage, StoreError};
use redis::cluster_routing::{Route, SlotAddr};
use redis::{Value, pipe};

use crate::connection::Destination;
use crate::queue::Queue;

/// `from` is a slot, which stands for the node of a Cluster that has it, and that node's cursor.
pub(crate) async fn page(
    queue: Queue,
    is_cluster: bool,
    prefix: String,
    from: Option<String>,
) -> Result<KeyPage, StoreError> {
    let (slot, cursor) =
        from.as_deref().and_then(|from| from.split_once(' ')).unwrap_or(("0", "0"));
    let slot: u16 = slot.parse().unwrap_or_default();
    let node = Destination::Node(Route::new(slot, SlotAddr::Master));
    let mut scan = pipe();
    // The server's name is in hex, so the prefix has nothing that a pattern would obey.
    scan.cmd("SCAN").arg(cursor).arg("MATCH").arg(format!("{prefix}*")).arg("COUNT").arg(100);
    let (cursor, names) = queue.run_one::<(String, Vec<String>)>(&scan, node).await?;
    let keys =
        names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect();
    if cursor != "0" || !is_cluster {
        return Ok(KeyPage { keys, next: (cursor != "0").then(|| format!("{slot} {cursor}")) });
    }
    let ranges = queue.run_one::<Vec<Vec<Value>>>(pipe().cmd("CLUSTER").arg("SLOTS"), node).await?;
    let starts =
        ranges.iter().filter_map(|range| redis::from_redis_value_ref::<u16>(range.first()?).ok());
    Ok(KeyPage {
        keys,
        next: starts.filter(|start| *start > slot).min().map(|start| format!("{start} 0")),
    })
}
