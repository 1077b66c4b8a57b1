//! `requestState`: what a stateless client carries from one round of a call to the next.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::error::Problem;
use crate::dispatch::request::Request;
use crate::schema::conform::canonical;
use crate::state::now;
use crate::state::seal::digest;
use crate::wire::envelope::Field;
use crate::wire::reply::RpcError;

/// How often a question may come out differently before that counts as the handler's fault.
const MOST_CHANGES: u8 = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Carried {
    expires: u64,
    round: usize,
    questions: HashMap<String, Asked>,
    /// Each step's output, as JSON text.
    pub steps: HashMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Asked {
    /// Ties the answer to what was asked. An answer that came with no state has none.
    digest: Option<String>,
    answer: Option<Value>,
    changes: u8,
}

impl Carried {
    /// Takes an answer on trust, for whatever question has this key.
    pub fn presume(&mut self, key: String, answer: Value) {
        self.questions.insert(key, Asked { answer: Some(answer), ..Asked::default() });
    }

    /// The answer to this very question, if there is one. Otherwise notes that it is being asked.
    pub(super) fn recall(&mut self, key: &str, question: &Value) -> Result<Option<Value>, Problem> {
        let asked = self.questions.entry(key.to_owned()).or_default();
        let digest = digest(&canonical(&question.to_string()));
        if asked.digest.replace(digest.clone()).is_some_and(|earlier| earlier != digest) {
            asked.answer = None;
            asked.changes += 1;
        }
        if asked.changes > MOST_CHANGES { Err(Problem::Changing) } else { Ok(asked.answer.clone()) }
    }
}

/// A client's `inputResponses`, by key.
pub fn responses(request: &Request) -> Result<Map<String, Value>, RpcError> {
    let raw = request.message.raw(Field::InputResponses).unwrap_or("{}");
    serde_json::from_str(raw)
        .map_err(|_| RpcError::invalid_params("`params.inputResponses` must be an object."))
}

/// Runs `with` on what ties a state to its caller and its request.
fn tied<T>(request: &Request, with: impl FnOnce(&[&str]) -> T) -> T {
    let method = request.method();
    let target = method.target().and_then(|field| request.message.text(field)).unwrap_or_default();
    let arguments = digest(&canonical(request.arguments()));
    with(&[
        "rounds",
        request.server.name(),
        request.link.subject(),
        method.as_str(),
        &target,
        &arguments,
    ])
}

/// Takes in the state and the answers that a retry brings.
pub fn resume(request: &Request) -> Result<(), RpcError> {
    let message = &request.message;
    if message.raw(Field::RequestState).or(message.raw(Field::InputResponses)).is_none() {
        return Ok(());
    }
    let mut carried = Carried::default();
    let has_state = message.raw(Field::RequestState).is_some();
    if has_state {
        let token = message.require(Field::RequestState)?;
        carried = tied(request, |tie| request.server.0.shared.keys.open(tie, &token)).ok_or_else(|| {
            RpcError::invalid_params("`requestState` is not one that this server gave for this request. Start the call again.")
        })?;
        if carried.expires < now().as_secs() {
            return Err(RpcError::invalid_params(
                "`requestState` has expired (`Limits::answer_timeout`). Start the call again.",
            ));
        }
    }
    for (key, answer) in responses(request)? {
        match carried.questions.get_mut(&key) {
            // A malformed answer is no answer, so its question is asked again.
            _ if !answer.is_object() => {}
            Some(asked) => drop(asked.answer.get_or_insert(answer)),
            None if !has_state => carried.presume(key, answer),
            None => {}
        }
    }
    request.conversation().carried = carried;
    Ok(())
}

/// The members of the `input_required` result for a handler that is waiting on its questions.
pub fn pause(request: &Request) -> Result<Value, RpcError> {
    let (limits, mut conversation) = (request.server.limits(), request.conversation());
    let questions: Map<_, _> = conversation
        .pending()
        .map(|question| (question.id.clone(), question.request.clone()))
        .collect();
    let carried = &mut conversation.carried;
    carried.round += 1;
    if carried.round > limits.max_rounds {
        let most = limits.max_rounds;
        return Err(RpcError::internal(format!(
            "The call still has new questions after {most} rounds (`Limits::max_rounds`). Does a key change each time the function runs?"
        )));
    }
    carried.expires = (now() + limits.answer_timeout).as_secs();
    carried.questions.retain(|_, asked| asked.digest.is_some());
    let state = tied(request, |tie| request.server.0.shared.keys.seal(tie, carried));
    let state = state.filter(|state| state.len() <= limits.max_message_size / 2).ok_or_else(|| {
        RpcError::internal("The call's steps and answers are too large to carry (half of `Limits::max_message_size`).")
    })?;
    Ok(json!({"inputRequests": questions, "requestState": state}))
}
