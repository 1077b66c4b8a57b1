//! Work whose result is carried from one round of questions to the next.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::kept;
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};
use crate::session::control::Control;

tokio::task_local!(static STEP: ());

pub fn is_inside_step() -> bool {
    STEP.try_with(|()| ()).is_ok()
}

/// Holds off a pause, which would drop the step half done.
struct RunningStep<'a>(&'a Control);

impl<'a> RunningStep<'a> {
    fn start(control: &'a Control) -> Self {
        control.conversation().running_steps += 1;
        RunningStep(control)
    }
}

impl Drop for RunningStep<'_> {
    fn drop(&mut self) {
        self.0.conversation().running_steps -= 1;
        self.0.request_attention();
    }
}

pub async fn run<T, E>(
    request: &Arc<Request>,
    key: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E>
where
    T: Serialize + DeserializeOwned,
    E: From<AskError>,
{
    let misuse = |error| {
        AskError::new(key, Problem::Misuse(format!("a step's output must survive JSON: {error}")))
    };
    let control = request.control();
    let key = &*request.full_key(key);
    control.conversation().claim(key)?;
    let _running = RunningStep::start(control);
    let earlier = control.conversation().request_state.steps.get(key).cloned();
    let text = match earlier {
        Some(text) => text,
        None => serde_json::to_string(&STEP.scope((), work).await?).map_err(misuse)?,
    };
    // Read back in the first round too, so that every round and revision sees the same value.
    let output = kept::read_for(request, || serde_json::from_str(&text)).map_err(misuse)?;
    control.conversation().request_state.steps.insert(key.to_owned(), text);
    Ok(output)
}
