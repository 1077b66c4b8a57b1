//! Takes in a call's arguments, if there is room for what they will become.

use mcpfn_wire::error::RpcError;
use mcpfn_wire::weight::Prices;
use mcpfn_wire::{json, scan};

use crate::base::budget::UNWEIGHED;
use crate::model::item_info::ItemInfo;
use crate::model::request::Request;

pub(super) fn take_in(request: &Request, info: &ItemInfo) -> Result<(), RpcError> {
    if !request.arguments().starts_with('{') {
        let arguments = as_object(request, request.arguments())
            .ok_or_else(|| RpcError::invalid_params("`params.arguments` must be an object."))?;
        request.variables.get_or_init(|| arguments);
    }
    let arguments = request.arguments();
    if arguments.len() <= UNWEIGHED {
        return Ok(());
    }
    request.make_room_to_parse("The arguments", info.input().weigh(arguments))
}

/// Makes room to list the members of arguments whose schema is not yet known.
pub(super) fn weigh_members(request: &Request) -> Result<(), RpcError> {
    let arguments = request.arguments();
    if arguments.len() <= UNWEIGHED {
        return Ok(());
    }
    request.make_room_to_parse("The arguments", Prices::LISTS.of(arguments))
}

/// Some hosts pass on the model's arguments as JSON text, and PHP writes no arguments as `[]`.
pub(super) fn as_object(request: &Request, arguments: &str) -> Option<String> {
    let text = json::text(arguments);
    let raw = match text.as_deref().map(str::trim) {
        Some("") => "{}",
        Some(text) => scan::whole(text, request.server.limits().max_depth).ok()?,
        None => arguments,
    };
    let raw = if json::is_empty_list(raw) { "{}" } else { raw };
    raw.starts_with('{').then(|| raw.to_owned())
}
