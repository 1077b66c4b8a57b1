//! A call that one function makes of another tool, with `Ctx::call`.

use std::sync::Arc;

use mcpfn_schema::conform::canonical;
use mcpfn_wire::content::read_block;
use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::find_member;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::Message;
use mcpfn_wire::method::Method;
use mcpfn_wire::unescape::without_lone_surrogates;
use mcpfn_wire::weight::Prices;
use serde_json::{Value, json};

use super::run::{Handler, TimeLimit};
use super::start::start;
use super::watch::Watch;
use super::{finished_call, step};
use crate::base::error::{Error, Result};
use crate::base::report::{Class, Report};
use crate::base::tool_error::Meaning;
use crate::model::hiding::{hides_errors, text_for};
use crate::model::item_info::ItemInfo;
use crate::model::output::Output;
use crate::model::request::{Request, own_envelope};
use crate::model::resolve;
use crate::model::server::Runtime;
use crate::store::seal::digest;

const MAX_DEPTH: usize = 16;

pub(super) async fn call(outer: &Arc<Request>, name: &str, arguments: Value) -> Result<Output> {
    let refused = |error: RpcError| Error::msg(error.message);
    if outer.depth() >= MAX_DEPTH {
        return Err(Error::msg(format!("Tools call one another more than {MAX_DEPTH} deep.")));
    }
    // A mounted function knows its neighbours by their own names, but the call must enter where
    // the client's did, or it would get past the outer server's guards.
    let name = format!("{}{name}", outer.item.get().map_or("", |info| info.prefix()));
    let name = outer.server.settings().served_name(Kind::Tool, name);
    if outer.server.tool(&name, outer.caller()).is_none() {
        outer.server.prepare_sources(outer.caller()).await;
    }
    let info = resolve::named(outer, Kind::Tool, &name).map_err(refused)?;
    let key = key_prefix(outer, &name, &arguments);
    // The outer function may run again, and one call must still have its effect only once.
    let is_kept = !info.is_read_only() && outer.revision.is_stateless() && !step::is_inside_step();
    if let Some(earlier) = step::recall(outer, &key).filter(|_| is_kept) {
        return finished_call::read(&earlier);
    }
    let request = Request::nested(outer, envelope(outer, &name, arguments)?, key.clone(), None);
    request.item.get_or_init(|| info.clone());
    let mut watch = Watch::start(&request);
    let _within_share = request.admit_to_upstream(&info).map_err(refused)?;
    let _admitted =
        request.server.admission().admit_nested_call(request.holder()).map_err(refused)?;
    watch.admit().map_err(refused)?;
    let outcome = run(outer, &request, &info).await;
    let recorded = watch.end(outcome.as_ref().ok().map(Output::size));
    if is_kept && let Some(text) = finished_call::write(outer, &outcome) {
        step::keep(outer, &key, text).await?;
    }
    recorded.map_err(refused).and(outcome)
}

async fn run(outer: &Request, request: &Arc<Request>, info: &Arc<ItemInfo>) -> Result<Output> {
    let mut handler = Handler::new(request, |ctx| start(ctx, info));
    let outcome = handler.run(TimeLimit::of_item(request, info)).await;
    let checked = outcome.and_then(|output| output.checked_for(info));
    let error = match checked.and_then(|output| as_our_own(outer, output)) {
        Ok(output) if output.is_error => return Err(Error::msg(output.to_text())),
        // Its type vouches for its own tool's schema, not for that of whatever returns it next.
        Ok(output) => return Ok(Output { typed: false, ..output }),
        Err(error) => error,
    };
    let report = Report::of(&error);
    Err(match report.class {
        // They are not the arguments that the client sent, nor is it the resource that it asked for.
        Class::Text(Meaning::InvalidArguments | Meaning::NotFound) => {
            Error::msg(format!("`{}`: {}", info.name(), text_for(request, report)))
        }
        // It comes from a mounted server that hides errors, and the outer call would show it.
        Class::Text(_) if hides_errors(request) && !hides_errors(outer) => {
            Error::msg(text_for(request, report))
        }
        _ => error,
    })
}

/// An upstream's result is taken apart, as the function may return it as any kind of item, under
/// a schema of its own, or show it to a model.
fn as_our_own(outer: &Request, mut output: Output) -> Result<Output> {
    let Some(result) = output.foreign.take() else { return Ok(output) };
    let member = |key| find_member(&result, key).filter(|raw| *raw != "null");
    let tree = |key| -> Result<Value> {
        let raw = member(key).unwrap_or("null");
        let limits = outer.server.limits();
        let allowed = limits.allow_parsing("The upstream's result", Prices::TREE.of(raw));
        allowed.map_err(|error| Error::msg(error.message))?;
        Ok(without_lone_surrogates(raw).parse()?)
    };
    let blocks = tree("content")?;
    let theirs = blocks.as_array().into_iter().flatten().map(read_block).map(Message::user);
    output.messages.splice(..0, theirs);
    output.data = member("structuredContent").map(String::from);
    output.has_own_text = !output.messages.is_empty();
    if let Value::Object(mut meta) = tree("_meta")? {
        // These describe the upstream, and its request.
        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
        meta.extend(output.meta.take().into_iter().flat_map(|added| *added));
        output.meta = (!meta.is_empty()).then(|| Box::new(meta));
    }
    Ok(output)
}

fn envelope(outer: &Request, name: &str, arguments: Value) -> Result<Envelope> {
    let is_object = arguments.is_object() || arguments.is_null();
    let mut params = json!({"name": name});
    params["arguments"] = arguments;
    match own_envelope(&outer.server, Method::CallTool, params) {
        Some(envelope) if is_object => Ok(envelope),
        _ => Err(Error::msg(format!(
            "The arguments for `{name}` must be an object, nested no more than `Limits::max_depth`."
        ))),
    }
}

/// It must come out the same in each round, even if a step has skipped an earlier call. So it
/// counts only the calls that are just like this one.
fn key_prefix(outer: &Request, name: &str, arguments: &Value) -> String {
    let call = format!("{name}.{:.12}", digest(&canonical(&arguments.to_string())));
    let call = outer.full_key(&call);
    let mut conversation = outer.conversation();
    let count = conversation.nested_calls.entry(call.to_string()).or_default();
    *count += 1;
    format!("{call}.{count}.")
}
