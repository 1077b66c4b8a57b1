//! Small jobs that nobody waits for, such as sending an answer or a cancellation.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::error::Result;
use crate::util::spawn_if_possible;

/// Past this many at once, more are dropped.
const MOST: u32 = 1024;
const LONGEST: Duration = Duration::from_secs(60);
/// How long closing waits for those that are under way.
const LAST_CHANCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct BackgroundJobs(Arc<Semaphore>);

impl BackgroundJobs {
    pub(crate) fn new() -> BackgroundJobs {
        BackgroundJobs(Arc::new(Semaphore::new(MOST as usize)))
    }

    pub(crate) fn run(&self, job: impl Future<Output = Result<()>> + Send + 'static) {
        let Ok(place) = self.0.clone().try_acquire_owned() else { return };
        spawn_if_possible(async move {
            if let Ok(Err(error)) = timeout(LONGEST, job).await {
                tracing::debug!(target: "mcpfn::client", %error, "a message was not delivered");
            }
            drop(place);
        });
    }

    pub(crate) async fn finished(&self) {
        let _ = timeout(LAST_CHANCE, self.0.acquire_many(MOST)).await;
    }
}
