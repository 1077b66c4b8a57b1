//! Waits for the items of other servers, before a request that may need them.

use std::time::Duration;

use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;

use super::skills;
use crate::model::item_info::ItemDetails;
use crate::model::request::Request;
use crate::model::server::Runtime;

/// Clients take a server that is slow to answer `server/discover` for an old one.
const LONGEST_DISCOVERY: Duration = Duration::from_secs(2);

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
        // A client reads instructions only here.
        Method::Initialize => true,
        Method::Discover => {
            let preparing = server.prepare_sources(request.caller());
            return tokio::time::timeout(LONGEST_DISCOVERY, preparing).await.unwrap_or_default();
        }
        Method::Listen => request.envelope.params_without("").contains("resourceSubscriptions"),
        Method::ReadResource | Method::GetPrompt | Method::Complete | Method::Subscribe => true,
        Method::ListTools | Method::ListResources | Method::ListTemplates | Method::ListPrompts => {
            true
        }
        method => {
            method == Method::ListEvents || method.names_event() || skills::find(request).is_some()
        }
    };
    if needs_items {
        server.prepare_sources(request.caller()).await;
    }
}
