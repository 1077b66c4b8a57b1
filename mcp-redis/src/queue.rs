//! Hands commands to the thread that sends them, and words their failures.

use mcpfn_store::backend::{Outcome, StoreError};
use redis::{FromRedisValue, Pipeline};
use tokio::sync::{mpsc, oneshot};

use crate::commands::{Full, Job};
use crate::connection::Destination;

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
            let value = match outcome.await.ok().filter(|_| queued) {
                Some(Ok(value)) => T::from_redis_value(value).ok(),
                Some(Err(Full)) => {
                    return Err(StoreError::unavailable(
                        "Redis has no room for this (its `maxmemory`).",
                    ));
                }
                None => None,
            };
            value.ok_or_else(|| {
                StoreError::unavailable(
                    "Redis, which this request needs, cannot be reached. Try again shortly.",
                )
            })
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
