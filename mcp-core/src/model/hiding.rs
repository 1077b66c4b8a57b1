//! What a client may read of an error.

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;
use tracing::subscriber::NoSubscriber;

use super::item_info::ItemDetails;
use super::request::Request;
use crate::base::report::{Class, Report};
use crate::base::tool_error::Meaning;

const REMEDY: &str =
    "To let the model read an error type's messages, put `#[derive(ToolError)]` on it.";

/// The text for the client of `request`. What is hidden goes to the log.
pub(crate) fn text_for(request: &Request, report: Report) -> String {
    if !hides_errors(request) {
        return report.whole;
    } else if !report.has_hidden_part {
        return report.for_model;
    }
    let info = request.item.get();
    let what =
        info.map_or("a request".to_owned(), |info| format!("{} `{}`", info.kind(), info.key()));
    let error = report.whole;
    // It may be in a question for the client's model, which must be the same in each round.
    let reference = &request.server.keys().digest(&error)[..8];
    // With nothing to write the log, the error would be lost.
    if tracing::dispatcher::get_default(|log| log.is::<NoSubscriber>()) {
        eprintln!("error: {what} failed. {REMEDY} reference={reference} error={error:?}");
    }
    tracing::error!(target: "mcpfn", %reference, ?error, "{what} failed. {REMEDY}");
    let words = report.for_model.trim_end_matches('.');
    format!("{words}. The server's log has the details, under the reference {reference}.")
}

/// They are shown to a developer, or if every server that `request` passes through shows them.
pub(crate) fn hides_errors(request: &Request) -> bool {
    let mounts = request.item.get().into_iter().flat_map(|info| info.mounts());
    let mut servers = std::iter::once(&request.server).chain(mounts);
    !request.link.is_developer && !servers.all(|server| server.settings().show_errors)
}

/// The protocol's error, which is what anything but a tool fails with.
pub(crate) fn rpc_error(request: &Request, report: Report) -> RpcError {
    let meaning = match report.class {
        Class::Rpc(own) => return own,
        Class::Text(meaning) => meaning,
        Class::Panic => Meaning::Failure,
    };
    let text = text_for(request, report);
    match meaning {
        Meaning::Failure => RpcError::internal(text),
        Meaning::NotFound if request.method() == Method::ReadResource => {
            let uri = request.envelope.text(Field::Uri).unwrap_or_default();
            let mut error = RpcError::resource_not_found(&uri, request.revision);
            error.message = text;
            error
        }
        Meaning::NotFound | Meaning::InvalidArguments => RpcError::invalid_params(text),
    }
}
