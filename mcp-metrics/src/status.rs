//! The state of each upstream, for a program and for a person.

use humantime::format_rfc3339_seconds;
use maud::{DOCTYPE, PreEscaped, html};
use mcpfn_core::catalog::{Health, UpstreamState};
use serde_json::{Value, json};

const STYLE: &str = ":root { color-scheme: light dark; font: 15px system-ui, sans-serif }
table { border-collapse: collapse } th, td { padding: .4em .8em; text-align: left; vertical-align: top }
tr + tr { border-top: 1px solid #8886 } p { margin: 0 0 .4em; white-space: pre-wrap; overflow-wrap: anywhere }
.down { color: #e22; font-weight: bold }";

fn word(state: UpstreamState) -> &'static str {
    match state {
        UpstreamState::Starting => "starting",
        UpstreamState::Up => "up",
        UpstreamState::Down => "down",
        UpstreamState::Idle => "idle",
    }
}

pub(crate) fn json(upstreams: &[Health]) -> String {
    let describe = |one: &Health| {
        json!({
            "name": one.name,
            "state": word(one.state),
            "tools": one.tools,
            "connections": one.connections,
            "last_error": one.last_error.as_ref().map(|(_, why)| why),
            "last_error_time": one.last_error.as_ref().map(|(time, _)| format_rfc3339_seconds(*time).to_string()),
            "faults": one.faults,
        })
    };
    json!({"upstreams": upstreams.iter().map(describe).collect::<Value>()}).to_string()
}

pub(crate) fn page(server: &str, upstreams: &[Health]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="refresh" content="10";
            title { "Status of " (server) }
            style { (PreEscaped(STYLE)) }
            h1 { "Upstreams of " (server) }
            table {
                tr { th { "Upstream" } th { "State" } th { "Tools" } th { "Connections" } th { "Last error, and faults" } }
                @for one in upstreams {
                    tr {
                        td { (one.name) }
                        td class=(word(one.state)) { (word(one.state)) }
                        td { (one.tools) }
                        td { (one.connections) }
                        td {
                            @if let Some((time, why)) = &one.last_error { p { (format_rfc3339_seconds(*time)) " " (why) } }
                            @for fault in &one.faults { p { (fault) } }
                        }
                    }
                }
            }
        }
    };
    page.into_string()
}
