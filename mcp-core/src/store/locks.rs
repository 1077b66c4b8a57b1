//! Makes the updates of one record take turns, so that the code of each runs just once.
//!
//! Within a process they queue. Between replicas, the one at the head of each queue takes a lease
//! in the backend. A lease can run out under its holder, so the update's write must still be
//! conditional.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use mcpfn_store::backend::{Backend, Condition, StoreError, Table, Write};
use tokio::sync::OwnedMutexGuard;

use crate::base::lock;
use crate::store::seal::random_id;

/// How long a replica that dies in the middle of an update holds up the others.
pub(super) const LEASE: Duration = Duration::from_secs(5);
const MAX_WAIT: Duration = Duration::from_secs(15);
const MAX_PAUSE: Duration = Duration::from_millis(16);
const HOLDER: &str = "holder";

type Queue = tokio::sync::Mutex<()>;

pub(super) struct Locks {
    queues: Mutex<Queues>,
    /// The backend, if other processes use it too.
    shared: Option<Arc<dyn Backend>>,
}

#[derive(Default)]
struct Queues {
    by_name: HashMap<String, Weak<Queue>>,
    /// Queues that have emptied are forgotten when there are more than this.
    sweep_above: usize,
}

/// The turn to update a record, until it is dropped.
pub(crate) struct Lock {
    // Dropped first, so that the next in the queue finds the lease given up.
    _lease: Option<Lease>,
    _turn: OwnedMutexGuard<()>,
}

struct Lease {
    backend: Arc<dyn Backend>,
    name: String,
    holder: String,
    length: Duration,
}

impl Locks {
    pub(super) fn new(shared: Option<Arc<dyn Backend>>) -> Locks {
        Locks { queues: Mutex::default(), shared }
    }

    pub(super) async fn acquire(&self, name: String, length: Duration) -> Result<Lock, StoreError> {
        let turn = self.queue(&name).lock_owned().await;
        let Some(backend) = self.shared.clone() else {
            return Ok(Lock { _lease: None, _turn: turn });
        };
        // It is made before it is held, so that it is given up even if this is cancelled midway.
        let lease = Lease { backend, name, holder: random_id(), length };
        lease.take().await?;
        Ok(Lock { _lease: Some(lease), _turn: turn })
    }

    fn queue(&self, name: &str) -> Arc<Queue> {
        let mut queues = lock(&self.queues);
        if let Some(queue) = queues.by_name.get(name).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.by_name.len() > queues.sweep_above {
            queues.by_name.retain(|_, queue| queue.strong_count() > 0);
            queues.sweep_above = queues.by_name.len() * 2 + 64;
        }
        let queue = Arc::new(Queue::new(()));
        queues.by_name.insert(name.to_owned(), Arc::downgrade(&queue));
        queue
    }
}

impl Lease {
    async fn take(&self) -> Result<(), StoreError> {
        let start = Instant::now();
        let mut pause = Duration::from_millis(1);
        while start.elapsed() < MAX_WAIT {
            let is_free = Condition::Equals { field: HOLDER.to_owned(), value: None };
            let take = Write::Set {
                field: HOLDER.to_owned(),
                value: self.holder.clone(),
                ttl: self.length,
            };
            let taken = self.backend.write_if(Table::Locks, &self.name, is_free, take).await;
            // The update itself has not begun.
            let not_begun = |error| match error {
                StoreError::Unconfirmed { why } => {
                    StoreError::unavailable(why + " Nothing was changed. Try again shortly.")
                }
                error => error,
            };
            if taken.map_err(not_begun)? {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
        Err(StoreError::unavailable(
            "Other calls kept this value busy for too long. Try again shortly.",
        ))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_ours =
            Condition::Equals { field: HOLDER.to_owned(), value: Some(self.holder.clone()) };
        let _releasing = self.backend.write_if(Table::Locks, &self.name, is_ours, Write::Delete);
    }
}
