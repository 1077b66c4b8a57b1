//! A server's capabilities follow from what is registered. They never shrink.

use std::sync::atomic::{AtomicU16, Ordering};

use mcpfn_wire::client_info::TASKS;
use mcpfn_wire::definition::{ListCapability, ServerCapabilities};
use mcpfn_wire::extension::{APPS, EVENTS, SKILLS};
use mcpfn_wire::kind::Kind;
use mcpfn_wire::revision::Revision;
use serde_json::json;

use super::item::TaskMode;
use super::item_info::ItemInfo;
use super::settings::Settings;

// The three lowest bits stand for tools, resources and prompts.
const COMPLETIONS: u16 = 8;
const LOGGING: u16 = 16;
const TASK_SUPPORT: u16 = 32;
const APP_SUPPORT: u16 = 64;
const SKILL_SUPPORT: u16 = 128;
/// Clients are not told of this one.
const RESUMPTION: u16 = 256;
const EVENT_SUPPORT: u16 = 512;

fn bit_of(kind: Kind) -> u16 {
    if kind == Kind::Event { EVENT_SUPPORT } else { 1 << kind as u16 }
}

pub(crate) struct Capabilities(AtomicU16);

impl Capabilities {
    /// Those of a server that has no items yet.
    pub(crate) fn new(settings: &Settings) -> Capabilities {
        let bits = if !settings.sources.is_empty() {
            // Clients ask before the other servers have said what they offer.
            !RESUMPTION
        } else if settings.dynamic {
            !(RESUMPTION | APP_SUPPORT | SKILL_SUPPORT | EVENT_SUPPORT)
        } else if !settings.middleware.is_empty() {
            LOGGING | TASK_SUPPORT
        } else if !settings.methods.is_empty() {
            LOGGING
        } else {
            0
        };
        Capabilities(AtomicU16::new(bits))
    }

    /// Adds those that `info` needs.
    pub(crate) fn cover(&self, info: &ItemInfo) {
        let item = info.item();
        // With a `Ctx`, a function or its middleware may log or detach.
        let has_ctx = item.signature.uses_ctx
            || info.mounts().any(|server| !server.settings().middleware.is_empty());
        let mut bits = bit_of(item.kind);
        if info.can_complete() {
            bits |= COMPLETIONS;
        }
        if has_ctx {
            bits |= LOGGING;
        }
        if item.kind == Kind::Tool && (has_ctx || item.task != TaskMode::Never) {
            bits |= TASK_SUPPORT;
        }
        if item.resumes {
            bits |= RESUMPTION;
        }
        if info.is_app_tool() {
            bits |= APP_SUPPORT;
        }
        if item.skill_file.is_some() {
            bits |= SKILL_SUPPORT;
        }
        self.0.fetch_or(bits, Ordering::Relaxed);
    }

    fn has(&self, bit: u16) -> bool {
        self.0.load(Ordering::Relaxed) & bit != 0
    }

    pub(crate) fn offers(&self, kind: Kind) -> bool {
        self.has(bit_of(kind))
    }

    pub(crate) fn has_resumable_tasks(&self) -> bool {
        self.has(RESUMPTION)
    }

    pub(crate) fn has_apps(&self) -> bool {
        self.has(APP_SUPPORT)
    }

    pub(crate) fn has_skills(&self) -> bool {
        self.has(SKILL_SUPPORT)
    }

    pub(crate) fn declare(&self, settings: &Settings, revision: Revision) -> ServerCapabilities {
        let list = |kind| {
            let mut list = ListCapability::default();
            list.list_changed = true;
            list.subscribe = kind == Kind::Resource;
            self.offers(kind).then_some(list)
        };
        let mut declared = ServerCapabilities::default();
        declared.tools = list(Kind::Tool);
        declared.resources = list(Kind::Resource);
        declared.prompts = list(Kind::Prompt);
        // ChatGPT looks here, and takes only webhooks.
        declared.events =
            (self.offers(Kind::Event) && settings.courier.is_some()).then(|| json!({}));
        declared.completions = self.has(COMPLETIONS).then(|| json!({}));
        declared.logging = self.has(LOGGING).then(|| json!({}));
        for (is_offered, name, settings) in [
            (self.has(TASK_SUPPORT) && revision.is_stateless(), TASKS, json!({})),
            (
                self.offers(Kind::Event) && revision.is_stateless(),
                EVENTS,
                json!({"listChanged": true}),
            ),
            (self.has_apps(), APPS, json!({})),
            (self.has_skills(), SKILLS, json!({"directoryRead": true})),
        ] {
            declared.extensions.extend(is_offered.then(|| (name.to_owned(), settings)));
        }
        declared.extensions.extend(settings.extensions.clone());
        declared.experimental = settings.experimental.clone();
        declared
    }
}
