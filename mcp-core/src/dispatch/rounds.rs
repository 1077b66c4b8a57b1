//! Pauses a stateless call at its questions, and resumes it when the client brings the answers.

use std::time::Duration;

use mcpfn_schema::conform::canonical;
use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::is_empty_list;
use mcpfn_wire::method::Method;
use serde_json::{Map, Value, json};

use crate::base::caller::CLOCK_SKEW;
use crate::base::now;
use crate::model::request::Request;
use crate::session::request_state::RequestState;
use crate::store::seal::digest;

/// A client's `inputResponses`, by key. A malformed answer is no answer, and is left out, so that
/// its question is asked again.
pub(super) fn responses(request: &Request) -> Result<Map<String, Value>, RpcError> {
    let raw = request.envelope.raw(Field::InputResponses).filter(|raw| !is_empty_list(raw));
    let raw = raw.unwrap_or("{}");
    let refusal =
        |why| RpcError::invalid_params(format!("`params.inputResponses` is refused: {why}."));
    let Value::Object(mut responses) =
        request.server.limits().parse_answer(raw).map_err(refusal)?
    else {
        return Err(RpcError::invalid_params("`params.inputResponses` must be an object."));
    };
    responses.retain(|_, answer| answer.is_object());
    Ok(responses)
}

/// Takes in the state and the answers that a retry brings.
pub(super) fn resume(request: &Request) -> Result<(), RpcError> {
    let has_state = request.envelope.raw(Field::RequestState).is_some();
    if !has_state && request.envelope.raw(Field::InputResponses).is_none() {
        return Ok(());
    }
    let mut state = if has_state { open(request)? } else { RequestState::default() };
    for (key, answer) in responses(request)? {
        if has_state {
            state.answer(&key, answer);
        } else {
            state.answer_in_advance(key, answer);
        }
    }
    request.make_room_to_parse("The answers", state.weight())?;
    request.conversation().request_state = state;
    Ok(())
}

/// Uses up the request's state, if the user has agreed to anything in it. Every such round counts,
/// or repeating an earlier one would give a fresh state for the last.
pub(super) async fn spend(request: &Request) -> Result<(), RpcError> {
    let expires = {
        let state = &request.conversation().request_state;
        if !state.has_agreement() {
            return Ok(());
        }
        // A state still opens throughout its last second, and replicas' clocks differ.
        Duration::from_secs(state.expires).saturating_add(CLOCK_SKEW)
    };
    let key = digest(&request.envelope.require(Field::RequestState)?);
    let field = || "used".to_owned();
    let is_unused = Condition::Equals { field: field(), value: None };
    let ttl = expires.saturating_sub(now());
    let write = Write::Set { field: field(), value: String::new(), ttl };
    if request.store().write_if(Table::Confirmations, &key, is_unused, write).await? {
        return Ok(());
    }
    Err(RpcError::invalid_params(
        "This `requestState` has been used, and a confirmation is good for one run. That run may have had its effect, so check before you start the call again.",
    ))
}

/// The members of the `input_required` result for a handler that is waiting on its questions.
pub(super) fn pause(request: &Request) -> Result<Value, RpcError> {
    let limits = request.server.limits();
    let mut conversation = request.conversation();
    let questions = conversation.input_requests();
    let state = &mut conversation.request_state;
    state.round += 1;
    if state.round > limits.max_rounds {
        let most = limits.max_rounds;
        return Err(RpcError::internal(format!(
            "The call still has new questions after {most} rounds (`Limits::max_rounds`). Does a key change each time the function runs?"
        )));
    }
    state.expires = (now() + limits.answer_timeout).as_secs();
    state.forget_unasked();
    let token = with_context(request, |context| request.server.keys().seal(context, state));
    let token = token.filter(|token| token.len() <= limits.max_message_size / 2).ok_or_else(|| {
        RpcError::internal("The call's steps and answers are too large to carry (half of `Limits::max_message_size`).")
    })?;
    Ok(json!({"inputRequests": questions, "requestState": token}))
}

fn open(request: &Request) -> Result<RequestState, RpcError> {
    let token = request.envelope.require(Field::RequestState)?;
    let state: Option<RequestState> =
        with_context(request, |context| request.server.keys().open(context, &token));
    let why = match state {
        Some(state) if state.expires >= now().as_secs() => return Ok(state),
        Some(_) => "`requestState` has expired (`Limits::answer_timeout`).",
        None => "`requestState` is not one that this server gave for this request.",
    };
    Err(RpcError::invalid_params(format!("{why} Start the call again.")))
}

/// A state opens only for the same server, caller, item and arguments.
fn with_context<T>(request: &Request, use_context: impl FnOnce(&[&str]) -> T) -> T {
    let method = request.method();
    let target = match request.item.get() {
        // With `call_tool`, it is not the tool that the request names.
        Some(tool) if method == Method::CallTool => tool.name().into(),
        _ => method.target().and_then(|field| request.envelope.text(field)).unwrap_or_default(),
    };
    let arguments = digest(&canonical(request.sent_arguments()));
    let server = request.server.name();
    use_context(&["rounds", server, request.subject(), method.as_str(), &target, &arguments])
}
