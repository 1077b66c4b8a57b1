//! Work whose result is carried from one round of questions to the next.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{AskError, Problem};
use crate::Ctx;

tokio::task_local!(static STEP: ());

pub(super) fn is_inside_step() -> bool {
    STEP.try_with(|()| ()).is_ok()
}

/// Holds off a pause, which would drop the step half done.
struct Unfinished<'a>(&'a Ctx);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.0.conversation().running_steps -= 1;
        self.0.0.attention.notify_one();
    }
}

impl Ctx {
    /// Awaits `work`, unless an earlier round of this call already did, and gives its output, as it
    /// comes back from JSON.
    ///
    /// A function that asks questions may run again from its start after each answer. Put in a
    /// step whatever is costly, has an effect, or would come out differently. This is not an
    /// exactly-once guarantee: a client that repeats a round, or starts over, runs the step again.
    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, AskError> {
        self.try_step(key, async { Ok(work.await) }).await
    }

    /// Like [`step`](Ctx::step), for work that can fail. Only a success is carried.
    pub async fn try_step<T, E>(
        &self,
        key: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<AskError>,
    {
        let misuse = |error| {
            AskError::new(
                key,
                Problem::Misuse(format!("a step's output must survive JSON: {error}")),
            )
        };
        let carried = {
            let mut conversation = self.0.conversation();
            conversation.claim(key)?;
            conversation.running_steps += 1;
            conversation.carried.steps.get(key).cloned()
        };
        let _unfinished = Unfinished(self);
        let text = match carried {
            Some(text) => text,
            None => serde_json::to_string(&STEP.scope((), work).await?).map_err(misuse)?,
        };
        // Read back in the first round too, so that every round and revision sees the same value.
        let output = serde_json::from_str(&text).map_err(misuse)?;
        self.0.conversation().carried.steps.insert(key.to_owned(), text);
        Ok(output)
    }
}
