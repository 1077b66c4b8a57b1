//! Writes the results that other servers gave.

use std::borrow::Cow;
use std::time::Duration;

use mcpfn_wire::content::{write_block, write_contents};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{self, find_member, quoted};
use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::{content_of, write_message};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Cache, ResultType, ResultWriter, RpcResponse};
use mcpfn_wire::revision::{Revision, RevisionFeatures};

use crate::model::output::Output;
use crate::model::request::Request;

/// The tool that gives the next page of a result, and where in `_meta` its cursor is.
pub(crate) const READ_MORE: &str = "read_more";
pub(crate) const CURSOR_KEY: &str = "mcpfn/nextCursor";

/// Writes `result` as it came, but for what is ours to say, what middleware has added to it in
/// `output`, and what the client's revision does not have.
pub(crate) fn render(
    request: &Request,
    result: &str,
    output: &Output,
    mut writer: ResultWriter,
) -> Result<RpcResponse, RpcError> {
    let result = with_reader_renamed(request, result);
    let result = &*with_data_as_text(request, &result);
    let revision = request.revision;
    let kind =
        request.item.get().map(|info| info.kind()).filter(|_| request.method() != Method::Complete);
    let mut meta = Vec::new();
    let mut ttl = Duration::ZERO;
    let unreadable =
        || RpcError::internal("The upstream's result has a key that is not valid Unicode.");
    for (key, raw) in json::members(result).ok_or_else(unreadable)? {
        match &*key {
            "resultType" | "cacheScope" => {}
            "ttlMs" => ttl = Duration::from_millis(raw.parse().unwrap_or(0)),
            "_meta" => meta = json::members(raw).unwrap_or_default(),
            "isError" if output.is_error => {}
            "content" | "contents" | "messages" if raw.starts_with('[') => {
                write_list(writer.member(&key), raw, output, request)
            }
            // Before 2026-07-28 it must be an object.
            "structuredContent" if !revision.is_stateless() && !raw.starts_with('{') => {}
            "isError" | "structuredContent" => writer.member(&key).push_str(raw),
            _ => writer
                .member(
                    quoted(&key)
                        .strip_prefix('"')
                        .and_then(|key| key.strip_suffix('"'))
                        .unwrap_or_default(),
                )
                .push_str(raw),
        }
    }
    if output.is_error {
        writer.member("isError").push_str("true");
    }
    let added = output.meta.as_deref().into_iter().flatten();
    let added: Vec<_> = added.map(|(key, value)| (key.as_str(), value.to_string())).collect();
    let about_upstream =
        ["io.modelcontextprotocol/serverInfo", "io.modelcontextprotocol/related-task"];
    meta.retain(|(key, _)| {
        !about_upstream.contains(&&**key) && added.iter().all(|(own, _)| own != key)
    });
    meta.extend(added.iter().map(|(key, raw)| ((*key).into(), raw.as_str())));
    let meta = (!meta.is_empty()).then(|| json::object(meta));
    let result_type = match kind {
        Some(Kind::Resource) => ResultType::Cacheable(Cache { ttl, public: false }),
        _ => ResultType::Complete,
    };
    Ok(writer.finish_with_raw_meta(
        revision,
        request.server.identity(),
        result_type,
        meta.as_deref(),
    ))
}

/// The JSON text of the cursor in a result that is one of several pages.
pub(crate) fn cursor_in(result: &str) -> Option<&str> {
    let meta = result.contains(CURSOR_KEY).then(|| find_member(result, "_meta"))??;
    find_member(meta, CURSOR_KEY)
}

/// A page of an upstream's result tells the model of a tool that has a prefix here.
fn with_reader_renamed<'a>(request: &Request, result: &'a str) -> Cow<'a, str> {
    let Some((cursor, info)) = cursor_in(result).zip(request.item.get()) else {
        return result.into();
    };
    let advice = |prefix: &str| {
        let text = quoted(&format!(r#"{prefix}{READ_MORE}` with {{"cursor":{cursor}}}"#));
        text[1..text.len() - 1].to_owned()
    };
    result.replace(&advice(""), &advice(&info.tool_prefix())).into()
}

/// A client that will not get a tool's structured output needs it as text. Any other still needs
/// the member `content`.
fn with_data_as_text<'a>(request: &Request, result: &'a str) -> Cow<'a, str> {
    let starts_with_a_block = result.starts_with(r#"{"content":[{"#);
    if request.method() != Method::CallTool
        || starts_with_a_block
        || !result.contains("structuredContent")
    {
        return result.into();
    }
    let [content, data] = ["content", "structuredContent"].map(|key| find_member(result, key));
    let has_content = content.is_some_and(|raw| raw.starts_with('[') && !json::is_empty_list(raw));
    let Some(data) = data.filter(|data| !has_content && *data != "null") else {
        return result.into();
    };
    let revision = request.revision;
    let is_read =
        revision.is_stateless() || (revision >= Revision::V2025_06_18 && data.starts_with('{'));
    if is_read && content.is_some_and(json::is_empty_list) {
        return result.into();
    }
    let blocks = format!("[{}]", json::object([("type", quoted("text")), ("text", quoted(data))]));
    let mut members = json::members(result).unwrap_or_default();
    members.retain(|(key, _)| key != "content");
    members.insert(0, ("content".into(), &blocks));
    json::object(members).into()
}

fn write_list(out: &mut String, list: &str, output: &Output, request: &Request) {
    let revision = request.revision;
    if output.messages.is_empty() && revision.has_resource_links() {
        return out.push_str(list);
    }
    out.push('[');
    json::each_item(list, &mut |item| {
        match (find_member(item, "role"), find_member(item, "content")) {
            (Some(role), Some(block)) => out
                .push_str(&json::object([("role", role), ("content", &adapted(block, revision))])),
            _ => out.push_str(&adapted(item, revision)),
        }
        out.push(',');
    });
    for message in &output.messages {
        match request.item.get().map(|info| info.kind()) {
            Some(Kind::Prompt) => write_message(out, message, revision),
            Some(Kind::Resource) => write_contents(
                out,
                content_of(message),
                &request.envelope.text(Field::Uri).unwrap_or_default(),
                None,
            ),
            _ => write_block(out, content_of(message), revision),
        }
        out.push(',');
    }
    if out.ends_with(',') {
        out.pop();
    }
    out.push(']');
}

/// A block of a type that `revision` has, as our own would be written for it.
fn adapted(block: &str, revision: Revision) -> String {
    let raw = |key| find_member(block, key).unwrap_or(r#""""#);
    let text = |key| json::text(raw(key)).unwrap_or_default();
    match &*text("type") {
        "resource_link" if !revision.has_resource_links() => json::object([
            ("type", quoted("text")),
            ("text", quoted(&format!("{}: {}", text("name"), text("uri")))),
        ]),
        "audio" if !revision.has_audio() => {
            let resource = json::object([
                ("uri", r#""blob://result""#),
                ("mimeType", raw("mimeType")),
                ("blob", raw("data")),
            ]);
            json::object([("type", quoted("resource")), ("resource", resource)])
        }
        _ => block.to_owned(),
    }
}
