//! Writes what a handler returned as the result of its method.

use std::sync::atomic::Ordering;

use super::invoke::not_found;
use super::request::Request;
use crate::error::{Cause, GENERIC_FAILURE};
use crate::handler::content::{write_text_block, write_text_contents};
use crate::wire::envelope::Field;
use crate::wire::json::push_string;
use crate::wire::reply::{Cache, Reply, ResultType, ResultWriter, RpcError};
use crate::{AskError, Content, Error, ItemInfo, Kind, Message, Output, Result};

pub fn outcome(
    request: &Request,
    entry: &ItemInfo,
    outcome: Result<Output>,
    mut writer: ResultWriter,
) -> Result<Reply, RpcError> {
    let checked = outcome.and_then(|output| {
        if let Some(schema) = &entry.prepared.output {
            let absent =
                || Error::other("The tool has an output schema, but its result has no data.");
            schema.check(output.data.as_deref().ok_or_else(absent)?, output.typed)?;
        }
        Ok(output)
    });
    let mut result_type = ResultType::Complete;
    let output = match checked {
        Ok(output) => output,
        Err(error) => {
            let text = failure(request, entry, &error)?;
            request.tool_failed.store(true, Ordering::Relaxed);
            write_list(writer.member("content"), Some(&text), write_text_block, &[], |_, _| {});
            writer.member("isError").push_str("true");
            return Ok(request.finish(writer, result_type));
        }
    };
    let (revision, data, messages) =
        (request.revision, output.data.as_deref(), &output.messages[..]);
    // Room for the escapes and for what follows, so that a large result is never moved.
    writer.out.reserve(output.size() + output.size() / 8);
    match entry.kind() {
        Kind::Tool => {
            write_list(
                writer.member("content"),
                data,
                write_text_block,
                messages,
                |out, message| message.content.write_block(out, revision),
            );
            if let Some(data) = data {
                let wrapped = entry
                    .prepared
                    .output
                    .as_ref()
                    .map_or(!data.starts_with('{'), |schema| schema.wrapped);
                writer.member("structuredContent").extend(if wrapped {
                    [r#"{"result":"#, data, "}"]
                } else {
                    ["", data, ""]
                });
            }
            writer.member("isError").push_str("false");
        }
        Kind::Resource => {
            let uri = request.message.require(Field::Uri)?;
            if output.missing || (data.is_none() && messages.is_empty()) {
                return Err(not_found(request, &uri));
            }
            let mime_type = entry.prepared.item.field("mimeType").as_str();
            let write_data = |out: &mut String, data: &str| {
                write_text_contents(out, &uri, mime_type.unwrap_or("application/json"), data)
            };
            write_list(writer.member("contents"), data, write_data, messages, |out, message| {
                message.content.write_contents(out, &uri, mime_type)
            });
            result_type =
                ResultType::Cacheable(Cache { ttl: entry.prepared.item.ttl, public: false });
        }
        Kind::Prompt if output.missing => {
            return Err(RpcError::invalid_params(format!(
                "The prompt `{}` has nothing for these arguments.",
                entry.name()
            )));
        }
        Kind::Prompt => {
            if let Some(description) = output.description.as_deref().or(entry.description()) {
                push_string(writer.member("description"), description);
            }
            let write_data = |out: &mut String, data: &str| {
                Message::user(Content::text(data)).write(out, revision)
            };
            write_list(writer.member("messages"), data, write_data, messages, |out, message| {
                message.write(out, revision)
            });
        }
    }
    Ok(writer.finish(revision, &request.server.0.identity, result_type, output.meta.as_deref()))
}

/// Writes an array: the data as text, and then the messages.
fn write_list(
    out: &mut String,
    data: Option<&str>,
    write_data: impl Fn(&mut String, &str),
    messages: &[Message],
    write_message: impl Fn(&mut String, &Message),
) {
    out.push('[');
    if let Some(data) = data {
        write_data(out, data);
    }
    for message in messages {
        if !out.ends_with('[') {
            out.push(',');
        }
        write_message(out, message);
    }
    out.push(']');
}

/// The text of a tool's error result, or else the protocol's error.
fn failure(request: &Request, entry: &ItemInfo, error: &Error) -> Result<String, RpcError> {
    let (missing, is_task) = {
        let mut conversation = request.conversation();
        (conversation.missing_capability.take(), conversation.is_task)
    };
    // It is recognized by its text, which survives any error type that it passed through.
    if let Some(missing) = missing.filter(|missing| error.to_string().contains(&missing.message)) {
        return Err(missing);
    }
    let text = message(request, entry, error);
    match (entry.kind(), &*error.0) {
        (Kind::Tool, Cause::Panic) if is_task => Err(RpcError::internal(text)),
        (Kind::Tool, _) => Ok(text),
        (_, Cause::Arguments(_)) => Err(RpcError::invalid_params(text)),
        _ => Err(RpcError::internal(text)),
    }
}

/// What the client may read of an error.
pub fn message(request: &Request, entry: &ItemInfo, error: &Error) -> String {
    let is_masked = std::iter::once(&request.server)
        .chain(entry.mounts())
        .any(|server| server.0.settings.mask_errors);
    match &*error.0 {
        Cause::Foreign(_) if is_masked && error.downcast_ref::<AskError>().is_none() => {
            tracing::error!(target: "mcpfn", error = ?error.to_string(), "{} `{}` failed", entry.kind(), entry.key());
            GENERIC_FAILURE.to_owned()
        }
        _ => error.to_string(),
    }
}
