//! Small helpers that the whole crate shares.

use std::time::Duration;

use mcpfn_wire::json::{self, decode};
use mcpfn_wire::shared::boxed;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

/// A stream that lasted this long did not fail.
const STEADY: Duration = Duration::from_secs(5);

/// The JSON text of an object's member, unless that is absent or null.
pub(crate) fn member<'a>(raw: &'a str, key: &str) -> Option<&'a str> {
    json::find_member(raw, key).filter(|value| *value != "null")
}

/// An object's member, if it is there and is a `T`.
pub(crate) fn field<T: DeserializeOwned>(raw: &str, key: &str) -> Option<T> {
    decode(member(raw, key)?).ok()
}

/// The JSON text of each item of a list; nothing if it is no list.
pub(crate) fn items(raw: Option<&str>) -> Vec<&str> {
    let mut items = Vec::new();
    json::each_item(raw.unwrap_or_default(), &mut |item| items.push(item));
    items
}

/// Runs a last job, such as a cancellation, from a place that cannot wait for it.
pub(crate) fn spawn_if_possible(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(boxed(work));
    }
}

/// Runs `work` as a task, until `stop` is cancelled.
pub(crate) fn spawn_until(
    stop: CancellationToken,
    work: impl Future<Output = ()> + Send + 'static,
) {
    tokio::spawn(boxed(async { stop.run_until_cancelled_owned(work).await.unwrap_or_default() }));
}

/// The count of failures in a row, once a stream has ended that `lasted` so long.
pub(crate) fn failures_after(failures: u32, lasted: Duration) -> u32 {
    if lasted < STEADY { failures + 1 } else { 0 }
}

/// The wait before trying again, after so many failures in a row.
pub(crate) fn back_off(failures: u32) -> Duration {
    Duration::from_millis(100 << failures.min(8))
}
