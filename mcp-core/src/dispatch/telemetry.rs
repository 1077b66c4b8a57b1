//! A line of the log and a span for each request. The span is named by OpenTelemetry's conventions for MCP. Arguments, results,
//! URIs and tokens are never recorded.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::RpcResponse;
use tracing::field::Empty;
use tracing::{Instrument, Level, Span};

use super::route::route;
use crate::base::BoxFuture;
use crate::base::error::GENERIC_FAILURE;
use crate::model::request::Request;

/// The conventions do not count these as errors of the server: a request that cannot be parsed, is
/// not valid, or has an unknown method, wrong parameters or an unknown resource.
const CALLERS_MISTAKES: [i32; 5] = [-32700, -32600, -32601, -32602, -32002];

/// The work of answering a request, in its span.
pub(super) fn observed(request: Arc<Request>) -> BoxFuture<RpcResponse> {
    let span = open(&request);
    #[cfg(feature = "otel")]
    let started = otel::begin(&request, &span);
    Box::pin(async move {
        let mut line = tracing::enabled!(target: "mcpfn", Level::INFO).then(|| LogLine {
            request: &request,
            started: Instant::now(),
            outcome: "cancelled",
        });
        let mut work = pin!(route(&request).instrument(span.clone()));
        // Handlers catch their own panics. This is for the user's code that runs outside them, as
        // when a schema is derived or an error is dropped.
        let outcome = poll_fn(|cx| {
            catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)))
                .unwrap_or_else(|_| Poll::Ready(Err(RpcError::internal(GENERIC_FAILURE))))
        })
        .await;
        if request.server.settings().pinned_tools.is_some() {
            // Only now is it known which tool a `call_tool` was for.
            span.record("gen_ai.tool.name", target(&request, Method::CallTool));
        }
        if let Some(line) = &mut line {
            line.outcome = if outcome.is_err() || request.has_failed() { "error" } else { "ok" };
        }
        let failure = failure(&request, &outcome);
        if let Some(failure) = &failure {
            span.record("error.type", failure).record("otel.status_code", "ERROR");
        }
        let code = outcome.as_ref().err().map(|error| error.code.to_string());
        if let Some(code) = &code {
            span.record("rpc.status_code", code);
        }
        #[cfg(feature = "otel")]
        otel::record(&request, started, failure, code);
        outcome.unwrap_or_else(|error| error.response(request.envelope.id()))
    })
}

/// It is written when it is dropped.
struct LogLine<'a> {
    request: &'a Request,
    started: Instant,
    outcome: &'static str,
}

impl Drop for LogLine<'_> {
    fn drop(&mut self) {
        let request = self.request;
        tracing::info!(
            target: "mcpfn",
            method = request.method().as_str(),
            item = request.item.get().map(|info| info.name()),
            caller = request.caller().map(|caller| caller.subject()),
            outcome = self.outcome,
            duration = ?self.started.elapsed(),
            "request"
        );
    }
}

/// The tool or prompt that is named, if it exists: a client's inventions would be unbounded.
fn target(request: &Request, method: Method) -> Option<String> {
    let name = request.envelope.text(Field::Name).filter(|_| request.method() == method)?;
    if let Some(item) = request.item.get() {
        return Some(item.name().to_owned());
    }
    let catalog = request.server.catalog();
    let list = if method == Method::CallTool { &catalog.tools } else { &catalog.prompts };
    list.get(&name).map(|_| name.into_owned())
}

fn open(request: &Request) -> Span {
    let method = request.method();
    // The fields are evaluated only if something is listening.
    tracing::info_span!(
        target: "mcpfn",
        "mcp.request",
        otel.name = match target(request, Method::CallTool).or_else(|| target(request, Method::GetPrompt)) {
            Some(target) => format!("{} {target}", method.as_str()),
            None => method.as_str().to_owned(),
        },
        otel.kind = "server",
        mcp.method.name = method.as_str(),
        mcp.protocol.version = request.revision.as_str(),
        jsonrpc.request.id = request.envelope.id().map(|id| excerpt(id.trim_matches('"'))),
        gen_ai.operation.name = (method == Method::CallTool).then_some("execute_tool"),
        gen_ai.tool.name = target(request, Method::CallTool),
        gen_ai.prompt.name = target(request, Method::GetPrompt),
        "error.type" = Empty,
        rpc.status_code = Empty,
        otel.status_code = Empty,
    )
}

fn failure(request: &Request, outcome: &Result<RpcResponse, RpcError>) -> Option<String> {
    match outcome {
        Err(error) if CALLERS_MISTAKES.contains(&error.code) => None,
        Err(error) => Some(error.code.to_string()),
        Ok(_) => request.has_failed().then(|| "tool_error".to_owned()),
    }
}

#[cfg(feature = "otel")]
mod otel {
    use std::collections::HashMap;

    use opentelemetry::KeyValue;
    use opentelemetry::propagation::TextMapPropagator;
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::*;

    /// Continues the client's trace.
    pub(super) fn begin(request: &Request, span: &Span) -> Instant {
        if !span.is_disabled() && request.envelope.raw(Field::TraceParent).is_some() {
            let info = |field: Field| {
                Some((field.key().to_owned(), request.envelope.text(field)?.into_owned()))
            };
            let carrier: HashMap<_, _> =
                [Field::TraceParent, Field::TraceState].into_iter().filter_map(info).collect();
            // This fails only if the subscriber has no OpenTelemetry layer.
            let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
        }
        Instant::now()
    }

    pub(super) fn record(
        request: &Request,
        started: Instant,
        failure: Option<String>,
        code: Option<String>,
    ) {
        let durations = request.server.durations().get_or_init(|| {
            let seconds =
                [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
            let meter = opentelemetry::global::meter("mcpfn");
            meter
                .f64_histogram("mcp.server.operation.duration")
                .with_unit("s")
                .with_boundaries(seconds.into())
                .build()
        });
        let is_tool_call = request.method() == Method::CallTool;
        let attributes = [
            ("mcp.method.name", Some(request.method().as_str().to_owned())),
            ("mcp.protocol.version", Some(request.revision.to_string())),
            ("gen_ai.tool.name", target(request, Method::CallTool)),
            ("gen_ai.prompt.name", target(request, Method::GetPrompt)),
            ("gen_ai.operation.name", is_tool_call.then(|| "execute_tool".to_owned())),
            ("error.type", failure),
            ("rpc.status_code", code),
        ];
        let attributes: Vec<_> = attributes
            .into_iter()
            .filter_map(|(key, value)| Some(KeyValue::new(key, value?)))
            .collect();
        durations.record(started.elapsed().as_secs_f64(), &attributes);
    }
}
