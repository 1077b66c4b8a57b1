//! Hands commands to the thread that sends them, and words their failures.

use mcpfn_store::backend::{Outcome, StoreError};
use redis::{FromRedisValue, Pipeline};
use tokio::sync::{mpsc, oneshot};

use crate::commands::{Failure, Job};
use crate::connection::Destination;

const UNREACHABLE: &str = "Redis, which this request needs, cannot be reached.";

pub(crate) fn no_room() -> StoreError {
    StoreError::unavailable("Redis has no room for this (its `maxmemory`).")
}

/// For an operation that changes nothing, and so can always be tried again.
pub(crate) fn harmless<T: 'static>(outcome: Outcome<T>) -> Outcome<T> {
    Box::pin(async {
        outcome.await.map_err(|error| {
            if matches!(error, StoreError::Unconfirmed { .. }) { unreachable() } else { error }
        })
    })
}

fn unreachable() -> StoreError {
    StoreError::unavailable(format!("{UNREACHABLE} Try again shortly."))
}

#[derive(Clone)]
pub(crate) struct Queue(pub mpsc::Sender<Job>);

impl Queue {
    pub(crate) fn run<T: FromRedisValue + 'static>(
        &self,
        commands: &Pipeline,
        to: Destination,
    ) -> Outcome<T> {
        let (reply, outcome) = oneshot::channel();
        let queued = self.0.try_send(Job { commands: commands.clone(), to, reply }).is_ok();
        Box::pin(async move {
            match outcome.await.ok().filter(|_| queued).ok_or_else(unreachable)? {
                Ok(value) => T::from_redis_value(value).map_err(|_| unreachable()),
                Err(Failure::Full) => Err(no_room()),
                Err(Failure::Unanswered) => {
                    Err(StoreError::Unconfirmed { why: UNREACHABLE.to_owned() })
                }
            }
        })
    }

    /// The reply to a pipeline that has one command.
    pub(crate) fn run_one<T: FromRedisValue + 'static>(
        &self,
        command: &Pipeline,
        to: Destination,
    ) -> Outcome<T> {
        let replies = self.run::<(T,)>(command, to);
        Box::pin(async { replies.await.map(|(only,)| only) })
    }
}
