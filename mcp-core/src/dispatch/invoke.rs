//! `tools/call`, `resources/read` and `prompts/get`: one path for all three.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};

use super::{forward, intake, render, rounds, tasks};
use crate::base::give_way;
use crate::handler::run::{Handler, TimeLimit};
use crate::handler::start::start;
use crate::handler::watch::Watch;
use crate::model::drain::Draining;
use crate::model::item::TaskMode;
use crate::model::item_info::ItemInfo;
use crate::model::observer::Outcome;
use crate::model::request::Request;
use crate::model::resolve;

/// How long a reply waits, so that the client reads the progress before it on its own.
const PROGRESS_HEAD_START: Duration = Duration::from_millis(25);

/// Why a request is answered before its handler has finished.
enum Interruption {
    /// The handler is dropped, and runs again when the client returns with answers.
    Pause,
    /// The handler goes on as a task.
    Detach,
}

pub(super) async fn invoke(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let mut watch = Watch::start(request);
    let reply = run(request, &mut watch).await;
    watch.end_with(reply)
}

async fn run(request: &Arc<Request>, watch: &mut Watch) -> Result<RpcResponse, RpcError> {
    let info = target(request)?;
    intake::take_in(request, info)?;
    if info.requires_task() {
        request.require_tasks()?;
    }
    if info.item().task != TaskMode::Never
        && request.server.is_draining()
        && !request.server.bus().has_replicas()
    {
        // It would end with this process, where a later call may find the next.
        return Err(RpcError::unavailable("The server is shutting down."));
    }
    if request.revision.is_stateless() {
        rounds::resume(request)?;
    }
    let _within_share = request.admit_to_upstream(info)?;
    let _admitted = request.server.admission().admit_call(request.holder())?;
    if request.envelope.raw(Field::RequestState).is_some() {
        Box::pin(rounds::spend(request)).await?;
    }
    watch.admit()?;
    let mut handler = Handler::new(request, |ctx| start(ctx, info));
    let limit = TimeLimit::of_item(request, info);
    let interruption = tokio::select! {
        biased;
        outcome = handler.run(limit) => {
            let response = render::outcome(request, info, outcome, request.writer())?;
            let response = render::first_page(request, response).await;
            if must_let_progress_land(request) {
                Box::pin(tokio::time::sleep(PROGRESS_HEAD_START)).await;
            }
            return Ok(response);
        }
        interruption = interruption(request) => interruption,
    };
    match interruption {
        Interruption::Pause => {
            let response = request.result(&rounds::pause(request)?, ResultType::InputRequired);
            watch.end_as(Outcome::InputRequired, response.text.len()).map(|()| response)
        }
        Interruption::Detach => {
            Box::pin(tasks::runner::create(request, info, handler, watch)).await
        }
    }
}

/// Over stdio and HTTP+SSE, version 1 of the TypeScript client handles a reply ahead of any progress
/// that it read along with it, and then reports that progress as an error.
fn must_let_progress_land(request: &Request) -> bool {
    request.envelope.raw(Field::ProgressToken).is_some()
        && request.link.session.as_ref().is_some_and(|session| session.has_one_stream())
        && request.conversation().progress.is_some()
}

/// Finds the item that the request names, and notes it there.
fn target(request: &Request) -> Result<&Arc<ItemInfo>, RpcError> {
    let name = || request.envelope.require(Field::Name);
    let info = match request.method() {
        Method::CallTool => {
            forward::through(request, resolve::named(request, Kind::Tool, &name()?)?)?
        }
        Method::GetPrompt => resolve::named(request, Kind::Prompt, &name()?)?,
        _ => {
            let found = resolve::resource(request, &request.envelope.require(Field::Uri)?)?;
            request.variables.get_or_init(|| found.variables);
            found.info
        }
    };
    Ok(request.item.get_or_init(|| info))
}

async fn interruption(request: &Request) -> Interruption {
    // A quick plain function is done by the second poll.
    give_way().await;
    loop {
        request.control().attention_requested().await;
        let conversation = request.conversation();
        if conversation.wants_to_detach() {
            return Interruption::Detach;
        } else if request.revision.is_stateless() && conversation.can_pause() {
            return Interruption::Pause;
        }
    }
}
