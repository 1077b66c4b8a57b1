//! Waits for the items of other servers, before a request that may need them.

use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;

use super::skills;
use crate::model::item_info::ItemDetails;
use crate::model::request::Request;
use crate::model::server::Runtime;

/// Gives the server's sources a moment to bring the items that `request` may need.
pub(super) async fn prepare(request: &Request) {
    let server = &request.server;
    let is_known_tool = || {
        request
            .envelope
            .text(Field::Name)
            .and_then(|name| server.tool(&name, request.caller()))
            .is_some_and(|tool| !tool.is_built_in())
    };
    let needs_items = match request.method() {
        Method::CallTool => !is_known_tool(),
        Method::Listen => request.envelope.params_without("").contains("resourceSubscriptions"),
        Method::ReadResource | Method::GetPrompt | Method::Complete | Method::Subscribe => true,
        Method::ListTools | Method::ListResources | Method::ListTemplates | Method::ListPrompts => {
            true
        }
        _ => skills::find(request).is_some(),
    };
    if needs_items {
        server.prepare_sources(request.caller()).await;
    }
}
