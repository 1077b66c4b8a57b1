//! Work whose result is carried from one round of questions to the next.

use std::fmt::Display;
use std::sync::Arc;

use mcpfn_wire::finite;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::kept;
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};
use crate::session::control::Control;

tokio::task_local!(static STEP: ());

pub(super) fn is_inside_step() -> bool {
    STEP.try_with(|()| ()).is_ok()
}

/// `work`, which on another thread still knows whether it is inside a step.
pub(super) fn in_same_step<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let is_inside = is_inside_step();
    move || if is_inside { STEP.sync_scope((), work) } else { work() }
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

pub(super) async fn run<T, E>(
    request: &Arc<Request>,
    key: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E>
where
    T: Serialize + DeserializeOwned,
    E: From<AskError>,
{
    let control = request.control();
    let key = &*request.full_key(key);
    control.conversation().claim(key)?;
    let earlier = recall(request, key);
    let is_new = earlier.is_none();
    if is_new {
        await_turn(request).await;
    }
    let _running = RunningStep::start(control);
    let text = match earlier {
        Some(text) => text,
        None => {
            let written = finite::write(&STEP.scope((), work).await?);
            written.map_err(|fault| not_json(key, fault))?.json
        }
    };
    // Read back in the first round too, so that every round and revision sees the same value.
    let output = kept::read_for(request, || serde_json::from_str(&text));
    let output = output.map_err(|error| not_json(key, error))?;
    if is_new {
        keep(request, key, text).await?;
    }
    Ok(output)
}

fn not_json(key: &str, why: impl Display) -> AskError {
    AskError::new(key, Problem::Misuse(format!("a step's output must survive JSON: {why}")))
}

/// What an earlier round or run kept under this key.
pub(super) fn recall(request: &Request, key: &str) -> Option<String> {
    request.conversation().request_state.steps.get(key).cloned()
}

/// Keeps `text` for the later rounds of this call, and the later runs of its task.
pub(super) async fn keep(request: &Request, key: &str, text: String) -> Result<(), AskError> {
    let _running = RunningStep::start(request.control());
    let journal = request.conversation().journal.clone();
    if let Some(journal) = journal {
        let kept: usize =
            request.conversation().request_state.steps.values().map(String::len).sum();
        if kept + text.len() > request.server.limits().max_message_size / 2 {
            let why =
                "the task's steps are too large to store (half of `Limits::max_message_size`)";
            return Err(AskError::new(key, Problem::Misuse(why.to_owned())));
        }
        journal.keep_step(key, &text).await;
    }
    request.conversation().request_state.steps.insert(key.to_owned(), text);
    Ok(())
}

/// A resumable task starts a step only if it still has its claim, and its server is not stopping.
async fn await_turn(request: &Request) {
    let Some(journal) = request.conversation().journal.clone() else { return };
    if request.server.draining().is_cancelled() && !is_inside_step() {
        request.conversation().is_between_steps = true;
        request.control().request_attention();
        std::future::pending::<()>().await;
    }
    journal.confirm().await;
}
