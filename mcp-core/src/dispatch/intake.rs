//! Takes in a call's arguments and answers, if there is room for what they will become.

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::weight::Prices;
use mcpfn_wire::{json, scan};

use crate::model::item_info::ItemInfo;
use crate::model::request::Request;

/// Text of up to this size is not weighed: that would slow the common call, and bound little.
const UNWEIGHED: usize = 1 << 10;

pub fn take_in(request: &Request, info: &ItemInfo) -> Result<(), RpcError> {
    if !request.arguments().starts_with('{') {
        let arguments = as_object(request)
            .ok_or_else(|| RpcError::invalid_params("`params.arguments` must be an object."))?;
        request.variables.get_or_init(|| arguments);
    }
    let arguments = request.arguments();
    let answers = request.envelope.raw(Field::InputResponses).unwrap_or_default();
    if arguments.len() + answers.len() <= UNWEIGHED {
        return Ok(());
    }
    let weight = info.input().weigh(arguments);
    request.server.limits().allow_parsing("The arguments", weight)?;
    // Answers that weigh more are refused as they are read.
    let answers = Prices::TREE.of(answers).min(request.server.limits().max_answer_weight());
    // What is parsed has a copy of each string.
    let charge = request.budget().charge(weight + answers + arguments.len())?;
    request.parsed.get_or_init(|| charge);
    Ok(())
}

/// Some hosts pass on the model's arguments as JSON text, and PHP writes no arguments as `[]`.
fn as_object(request: &Request) -> Option<String> {
    let text = json::text(request.arguments());
    let raw = match text.as_deref().map(str::trim) {
        Some("") => "{}",
        Some(text) => scan::whole(text, request.server.limits().max_depth).ok()?,
        None => request.arguments(),
    };
    let raw = if json::is_empty_list(raw) { "{}" } else { raw };
    raw.starts_with('{').then(|| raw.to_owned())
}
