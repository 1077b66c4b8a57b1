//! A server's capabilities follow from what is registered. They never shrink.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::catalog::item::TaskMode;
use crate::state::client::TASKS;
use crate::{ItemInfo, Kind, Revision, Server};

const COMPLETIONS: u8 = 8;
const LOGGING: u8 = 16;
const TASK_SUPPORT: u8 = 32;

fn of_kind(kind: Kind) -> u8 {
    1 << kind as u8
}

pub fn of_server(server: &Server) -> u8 {
    match () {
        () if server.0.settings.dynamic => u8::MAX,
        () if server.0.middleware.is_empty() => 0,
        () => LOGGING | TASK_SUPPORT,
    }
}

pub fn of_item(entry: &ItemInfo) -> u8 {
    let item = &entry.prepared.item;
    // With a `Ctx`, a function or its middleware may log or detach.
    let has_ctx =
        item.signature.uses_ctx || entry.mounts().any(|server| !server.0.middleware.is_empty());
    let may_detach = item.kind == Kind::Tool && (has_ctx || item.task != TaskMode::Never);
    let extras =
        [(entry.can_complete(), COMPLETIONS), (has_ctx, LOGGING), (may_detach, TASK_SUPPORT)];
    extras.iter().filter(|(has, _)| *has).fold(of_kind(item.kind), |all, (_, one)| all | one)
}

fn has(server: &Server, capability: u8) -> bool {
    server.0.capabilities.load(Ordering::Relaxed) & capability != 0
}

pub fn offers(server: &Server, kind: Kind) -> bool {
    has(server, of_kind(kind))
}

pub fn declare(server: &Server, revision: Revision) -> Value {
    let all = [
        (offers(server, Kind::Tool), "tools", json!({"listChanged": true})),
        (
            offers(server, Kind::Resource),
            "resources",
            json!({"listChanged": true, "subscribe": true}),
        ),
        (offers(server, Kind::Prompt), "prompts", json!({"listChanged": true})),
        (has(server, COMPLETIONS), "completions", json!({})),
        (has(server, LOGGING), "logging", json!({})),
        (has(server, TASK_SUPPORT) && revision.is_stateless(), "extensions", json!({TASKS: {}})),
    ];
    all.into_iter().filter(|(has, ..)| *has).map(|(_, name, settings)| (name, settings)).collect()
}
