//! Looks for resumable tasks that no replica is running, and claims them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use mcpfn_store::backend::{Condition, Record, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::shared::boxed;

use super::record::{self, ENDING, Ending, TaskField};
use super::resumption::{self, ATTEMPTS, CALL, LIST};
use super::runner::{self, Resumed};
use crate::model::drain::Draining;
use crate::model::notifier::server_of;
use crate::model::resolve;
use crate::model::server::Server;
use crate::session::journal::{CLAIM, Journal};
use crate::store::seal::random_id;

/// A task whose tool this replica lacks is left to the others for this many leases, and then fails.
const LEASES_FOR_OTHERS: u32 = 20;

/// Each task's last heartbeat, with the time since which it has been that. Only this process's clock
/// counts, so the replicas' clocks need not agree.
type Heartbeats = HashMap<String, (String, Instant)>;

/// Starts to look, unless that has been done or there is no runtime yet. Only a server that is
/// serving calls this, so that a command such as `call` takes on nobody's work.
pub fn resume_tasks(server: &Server) {
    #[cfg(feature = "webhooks")]
    crate::dispatch::events::delivery::start(server);
    let is_resuming = &server.drain().is_resuming;
    if !server.bus().has_replicas() || is_resuming.load(Ordering::Relaxed) {
        return;
    }
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    if is_resuming.swap(true, Ordering::Relaxed) {
        return;
    }
    let watch = server.bus().watchers.watch(vec![LIST.to_owned()]);
    let interval = server.limits().heartbeat();
    let server = server.notifier();
    runtime.spawn(boxed(async move {
        let mut heartbeats = Heartbeats::new();
        while let Some(server) = server_of(&server).filter(|server| !server.is_draining()) {
            // While the store is down no replica can show that it is alive, so that time does not count.
            if server.capabilities().has_resumable_tasks()
                && sweep(&server, &mut heartbeats).await.is_err()
            {
                heartbeats.clear();
            }
            drop(server);
            watch.changed(interval).await;
        }
    }));
}

async fn sweep(server: &Server, heartbeats: &mut Heartbeats) -> Result<(), RpcError> {
    let listed = server.store().read(Table::Resumable, LIST).await?;
    heartbeats.retain(|id, (last, _)| listed.get(id) == Some(last));
    for (id, heartbeat) in listed {
        let (heartbeat, since) =
            heartbeats.entry(id.clone()).or_insert((heartbeat, Instant::now()));
        let is_free = heartbeat.is_empty() || since.elapsed() > server.limits().lease;
        if is_free && !server.is_draining() {
            claim(server, &id, heartbeat, since.elapsed()).await?;
        }
    }
    Ok(())
}

async fn claim(
    server: &Server,
    id: &str,
    heartbeat: &str,
    silence: Duration,
) -> Result<(), RpcError> {
    let store = server.store();
    let limits = server.limits();
    let record = store.read(Table::Tasks, id).await?;
    let stored = TaskField::of(&record);
    let Some(stored) = stored.filter(|_| record.contains_key(CALL) && !record.contains_key(ENDING))
    else {
        return resumption::forget(server, id).await;
    };
    let expires = Duration::from_millis(stored.expires);
    let fail = async |why: String| {
        tracing::error!(target: "mcpfn", task = id, "a task cannot be resumed: {why}");
        record::change(server, id, Ending::failed(&RpcError::internal(why)).write(expires)).await?;
        resumption::forget(server, id).await
    };
    let runnable = resumption::open_call(server, id, &record).and_then(|request| {
        let info =
            resolve::named(&request, Kind::Tool, &request.envelope.text(Field::Name)?).ok()?;
        info.item().resumes.then_some((request, info))
    });
    let Some((request, info)) = runnable else {
        if silence > limits.lease * LEASES_FOR_OTHERS {
            fail(
                "The server that was running this task has stopped, and no other can run it."
                    .to_owned(),
            )
            .await?;
        }
        return Ok(());
    };
    let Ok(admitted) = server.admission().admit_task(request.holder()) else { return Ok(()) };

    // Of the replicas that saw this heartbeat, only one replaces it.
    let is_unchanged =
        Condition::Equals { field: id.to_owned(), value: Some(heartbeat.to_owned()) };
    let beat = Write::Set { field: id.to_owned(), value: random_id(), ttl: limits.task_ttl };
    let journal = Arc::new(Journal::new(request.store(), id, expires, true));
    if !store.write_if(Table::Resumable, LIST, is_unchanged, beat).await?
        || !journal.take_over(record.get(CLAIM).cloned()).await?
    {
        return Ok(());
    }
    // A replica that stopped in good order has cost the task nothing.
    let attempts = attempts_in(&record) + usize::from(!heartbeat.is_empty());
    if attempts > limits.max_task_attempts {
        let most = limits.max_task_attempts;
        return fail(format!("The server that was running this task has died {most} times (`Limits::max_task_attempts`).")).await;
    }
    journal.set(ATTEMPTS, attempts.to_string()).await?;
    // The earlier run may have finished a step just before it was shut out.
    let mut record = store.read(Table::Tasks, id).await?;
    request.conversation().request_state = Journal::state_in(&record);
    tracing::info!(target: "mcpfn", task = id, tool = info.name(), attempts, "resuming a task");
    let call = record.remove(CALL).unwrap_or_default();
    let resumed =
        Resumed { id: id.to_owned(), expires, view: stored.view, journal, call, attempts };
    runner::resume(request, info, resumed, admitted);
    Ok(())
}

fn attempts_in(record: &Record) -> usize {
    record.get(ATTEMPTS).and_then(|count| count.parse().ok()).unwrap_or(1)
}
