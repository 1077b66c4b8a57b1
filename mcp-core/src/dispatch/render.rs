//! Writes what a handler returned as the result of its method.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mcpfn_wire::content::{write_block, write_contents, write_text_block, write_text_contents};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::push_string;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::{Message, adapt_for_hosts, content_of, write_message};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Cache, ResultType, ResultWriter, RpcResponse};
use mcpfn_wire::revision::Revision;

use super::{app_page, render_foreign};
use crate::base::error::{Error, Result};
use crate::base::report::{Class, Report};
use crate::model::hiding::{rpc_error, text_for};
use crate::model::item_info::ItemInfo;
use crate::model::output::Output;
use crate::model::request::Request;

pub(super) fn outcome(
    request: &Request,
    info: &ItemInfo,
    outcome: Result<Output>,
    mut writer: ResultWriter,
) -> Result<RpcResponse, RpcError> {
    let mut output = match outcome.and_then(|output| output.checked_for(info)) {
        Ok(output) => output,
        Err(error) => return failure(request, info, &error, writer),
    };
    if info.kind() == Kind::Resource && info.is_page() {
        app_page::complete(info, &mut output);
    }
    if let Some(result) = &output.foreign {
        request.tool_failed.store(output.is_error, Ordering::Relaxed);
        return render_foreign::render(request, result, &output, writer);
    }
    if info.kind() != Kind::Resource {
        output.messages.iter_mut().for_each(adapt_for_hosts);
    }
    // Room for the escapes and for what follows, so that a large result is never moved.
    let text_copy = output.data_as_text().filter(|_| info.kind() == Kind::Tool).map_or(0, str::len);
    let size = output.size() + text_copy;
    writer.out.reserve(size + size / 8 + text_copy / 8);
    let mut result_type = ResultType::Complete;
    match info.kind() {
        Kind::Tool => {
            request.tool_failed.store(output.is_error, Ordering::Relaxed);
            tool_result(&mut writer, info, &output, request.revision);
        }
        Kind::Prompt => prompt_result(&mut writer, info, &output, request.revision)?,
        _ => {
            resource_result(&mut writer, info, &output, request)?;
            // A gateway would hand its copy to callers whom this server refuses.
            let is_open = info.scopes().is_empty() && !request.server.settings().varies_by_caller;
            let public = info.item().public_cache && is_open;
            result_type = ResultType::Cacheable(Cache { ttl: info.item().ttl, public });
        }
    }
    let meta = output.meta.as_deref();
    Ok(writer.finish(request.revision, request.server.identity(), result_type, meta))
}

/// `response` as it is, unless it has a tool's result and the server gives those in pages.
pub(super) async fn first_page(request: &Arc<Request>, response: RpcResponse) -> RpcResponse {
    match &request.server.settings().pager {
        Some(pager) if request.method() == Method::CallTool => {
            pager(request.clone(), response).await
        }
        _ => response,
    }
}

fn tool_result(writer: &mut ResultWriter, info: &ItemInfo, output: &Output, revision: Revision) {
    write_list(writer.member("content"), output, write_text_block, |out, message| {
        write_block(out, content_of(message), revision);
    });
    if let Some(data) = output.data.as_ref().filter(|_| !output.is_error) {
        let out = writer.member("structuredContent");
        if info.output_schema().map_or(!data.starts_with('{'), |schema| schema.wraps(data)) {
            out.extend([r#"{"result":"#, data, "}"]);
        } else {
            out.push_str(data);
        }
    }
    writer.member("isError").push_str(if output.is_error { "true" } else { "false" });
}

fn resource_result(
    writer: &mut ResultWriter,
    info: &ItemInfo,
    output: &Output,
    request: &Request,
) -> Result<(), RpcError> {
    let uri = request.envelope.require(Field::Uri)?;
    if output.has_no_contents() {
        return Err(RpcError::resource_not_found(&uri, request.revision));
    }
    let mime_type = info.item().field("mimeType").as_str();
    let write_data = |out: &mut String, data: &str| {
        write_text_contents(out, &uri, mime_type.unwrap_or("application/json"), data);
    };
    write_list(writer.member("contents"), output, write_data, |out, message| {
        write_contents(out, content_of(message), &uri, mime_type);
    });
    Ok(())
}

fn prompt_result(
    writer: &mut ResultWriter,
    info: &ItemInfo,
    output: &Output,
    revision: Revision,
) -> Result<(), RpcError> {
    if output.missing {
        let why = format!("The prompt `{}` has nothing for these arguments.", info.name());
        return Err(RpcError::invalid_params(why));
    }
    if let Some(description) = output.description.as_deref().or(info.description()) {
        push_string(writer.member("description"), description);
    }
    let write = |out: &mut String, message: &Message| write_message(out, message, revision);
    let write_data = |out: &mut String, data: &str| write(out, &Message::user(data));
    write_list(writer.member("messages"), output, write_data, write);
    Ok(())
}

/// Writes an array: the data as text, and then the messages.
fn write_list(
    out: &mut String,
    output: &Output,
    write_data: impl Fn(&mut String, &str),
    write_message: impl Fn(&mut String, &Message),
) {
    out.push('[');
    if let Some(data) = output.data_as_text() {
        write_data(out, data);
    }
    for message in &output.messages {
        if !out.ends_with('[') {
            out.push(',');
        }
        write_message(out, message);
    }
    out.push(']');
}

/// A tool's error is a result, for the model to read. Any other is the protocol's error.
fn failure(
    request: &Request,
    info: &ItemInfo,
    error: &Error,
    mut writer: ResultWriter,
) -> Result<RpcResponse, RpcError> {
    let report = Report::of(error);
    let refusal = request.conversation().refusal.take();
    // It is recognized by its text, which survives any error type that it passed through.
    if let Some(refusal) = refusal.filter(|refusal| report.whole.contains(&refusal.message)) {
        return Err(refusal);
    }
    let is_result = match report.class {
        Class::Rpc(_) => false,
        Class::Panic if request.conversation().is_task => false,
        _ => info.kind() == Kind::Tool,
    };
    if !is_result {
        return Err(rpc_error(request, report));
    }
    let text = text_for(request, report);
    request.tool_failed.store(true, Ordering::Relaxed);
    let out = writer.member("content");
    out.push('[');
    write_text_block(out, &text);
    out.push(']');
    writer.member("isError").push_str("true");
    Ok(request.finish(writer, ResultType::Complete))
}
