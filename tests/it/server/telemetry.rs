//! Spans, and with the `otel` feature their parents and durations.

use mcpfn::json;

use crate::support::process::{Process, example};
use crate::support::*;

#[test]
fn logs_follow_rust_log_and_name_the_request_but_not_its_arguments() {
    let mut server = Process::start(example("fixture").env("RUST_LOG", "trace"));
    server.send(stateless(tool_call(7, "announce", json!({"uri": "secret://hunter2"}))));
    let log = server.logged("announcing");
    for field in [
        "otel.name=\"tools/call announce\"",
        "mcp.method.name=\"tools/call\"",
        "gen_ai.tool.name=\"announce\"",
        "jsonrpc.request.id=\"7\"",
    ] {
        assert_has(&log, field);
    }
    assert!(!log.contains("hunter2") && !log.contains('\x1b'), "{log}");
}

#[test]
#[cfg(feature = "otel")]
fn the_clients_trace_is_continued_and_durations_are_recorded() {
    use opentelemetry::trace::{SpanKind, TracerProvider};
    use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
    use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider};
    use tracing_subscriber::prelude::*;

    let spans = InMemorySpanExporter::default();
    let metrics = InMemoryMetricExporter::default();
    let meters = SdkMeterProvider::builder().with_periodic_exporter(metrics.clone()).build();
    opentelemetry::global::set_meter_provider(meters.clone());
    let tracer =
        SdkTracerProvider::builder().with_simple_exporter(spans.clone()).build().tracer("test");
    let mut call = tool_call(1, "echo", json!({}));
    call["params"]["_meta"]["traceparent"] =
        "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".into();
    // With only one subscriber, tracing lets any thread decide for all that a span is unwanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _subscribed = tracing_subscriber::registry()
        .with(tracing_opentelemetry::layer().with_tracer(tracer))
        .set_default();
    exchange(&fixture().build().unwrap(), &[call.to_string()]);

    let span = spans.get_finished_spans().unwrap().remove(0);
    assert_eq!((&*span.name, span.span_kind), ("tools/call echo", SpanKind::Server));
    assert_eq!(
        format!("{}-{}", span.span_context.trace_id(), span.parent_span_id),
        "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331"
    );
    assert!(span.attributes.contains(&opentelemetry::KeyValue::new("error.type", "tool_error")));
    meters.force_flush().unwrap();
    assert_has(
        format!("{:?}", metrics.get_finished_metrics().unwrap()),
        "mcp.server.operation.duration",
    );
}
