//! The settings outside a file's entries by which hosts turn servers and tools off.

use serde_json::Value;
use wildmatch::WildMatch;

use super::fault::{Fault, cannot_honour};
use super::fields::{is_blank, plain};

/// What a setting does. Each is found by the names that lead to it, with dots between.
#[derive(Clone, Copy)]
enum Effect {
    AllowsServers,
    DeniesServers,
    DeniesTools,
    /// Claude Code's rules, of which only those that start with `mcp__` are about servers.
    DeniesByRule,
    /// opencode's maps, from a tool's name to `false` or `"deny"`; or Amazon Q's list.
    SwitchesTools,
    /// It cannot be honoured, unless its value is blank or this one.
    IsForeign(&'static str),
}

const SETTINGS: [(&str, Effect); 24] = [
    ("mcp.allowed", Effect::AllowsServers),
    ("allowmcpservers", Effect::AllowsServers),
    ("allowedmcpservers", Effect::AllowsServers),
    ("mcp.excluded", Effect::DeniesServers),
    ("excludemcpservers", Effect::DeniesServers),
    ("deniedmcpservers", Effect::DeniesServers),
    ("disabledmcpservers", Effect::DeniesServers),
    ("disabledmcpjsonservers", Effect::DeniesServers),
    ("disabledservers", Effect::DeniesServers),
    ("excludetools", Effect::DeniesTools),
    ("disabledtools", Effect::DeniesTools),
    ("tools.exclude", Effect::DeniesTools),
    ("amp.tools.disable", Effect::DeniesTools),
    ("permissions.deny", Effect::DeniesByRule),
    ("tools", Effect::SwitchesTools),
    ("permission", Effect::SwitchesTools),
    ("includetools", Effect::IsForeign("null")),
    ("scopes", Effect::IsForeign("null")),
    ("tools.sandbox", Effect::IsForeign("false")),
    ("admin.mcp.enabled", Effect::IsForeign("true")),
    ("admin.mcp.config", Effect::IsForeign("null")),
    ("amp.mcppermissions", Effect::IsForeign("null")),
    ("chat.mcp.access", Effect::IsForeign(r#""all""#)),
    ("mcpproxy.options.authtokens", Effect::IsForeign("null")),
];

#[derive(Default)]
pub(super) struct Policy {
    /// A server must be in each of these lists.
    allowed: Vec<Vec<String>>,
    denied: Vec<String>,
    pub denied_tools: Vec<String>,
}

impl Policy {
    /// Adds what the fields of `object`, which is at `place`, say.
    pub(super) fn add(&mut self, object: &Value, place: &[String], faults: &mut Vec<Fault>) {
        self.add_within(object, "", &mut place.to_vec(), faults);
    }

    /// Whether one of the settings is at this place, or inside it.
    pub(super) fn reads(place: &[String]) -> bool {
        let path = plain(&place.join(".")) + ".";
        SETTINGS.iter().any(|(setting, _)| format!("{setting}.").starts_with(&path))
    }

    pub(super) fn allows(&self, server: &str) -> bool {
        let is_denied =
            |name: &String| WildMatch::new_case_insensitive(name.trim()).matches(server);
        let is_allowed = |name: &String| WildMatch::new(name.trim()).matches(server);
        self.allowed.iter().all(|names| names.iter().any(is_allowed))
            && !self.denied.iter().any(is_denied)
    }

    fn add_within(
        &mut self,
        object: &Value,
        outer: &str,
        place: &mut Vec<String>,
        faults: &mut Vec<Fault>,
    ) {
        for (name, value) in
            object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            let path = format!("{outer}{}", plain(name));
            place.push(name.clone());
            let effect = SETTINGS.iter().find(|(setting, _)| *setting == path);
            if effect.is_some_and(|(_, effect)| self.honour(*effect, value).is_none()) {
                faults.push(Fault { place: place.clone(), why: cannot_honour(&place.join(".")) });
            }
            let inner = path + ".";
            if SETTINGS.iter().any(|(setting, _)| setting.starts_with(&inner)) {
                self.add_within(value, &inner, place, faults);
            }
            place.pop();
        }
    }

    /// `None` if it cannot be honoured.
    fn honour(&mut self, effect: Effect, value: &Value) -> Option<()> {
        // Claude Code's lists may also pick servers by their commands or URLs.
        let name = |item: &Value| item.as_str().or(item["serverName"].as_str()).map(String::from);
        let names = || value.as_array()?.iter().map(name).collect::<Option<Vec<_>>>();
        match (effect, value) {
            // opencode's servers are in `mcp`, and one may have the name of a setting.
            (Effect::AllowsServers | Effect::DeniesServers, Value::Object(entry))
                if entry.contains_key("type") => {}
            (Effect::AllowsServers, _) => self.allowed.push(names()?),
            (Effect::DeniesServers, _) => self.denied.extend(names()?),
            (Effect::DeniesTools, _) => self.denied_tools.extend(names()?),
            (Effect::DeniesByRule, _) => {
                for rule in names()? {
                    match rule.strip_prefix("mcp__") {
                        Some(server) if !server.contains("__") => {
                            self.denied.push(server.to_owned())
                        }
                        Some(_) => self.denied_tools.push(rule),
                        None if rule == "*" => self.denied_tools.push(rule),
                        None => {}
                    }
                }
            }
            (Effect::SwitchesTools, Value::Object(switches)) => {
                let off = switches.iter().filter(|(_, state)| **state == false || *state == "deny");
                self.denied_tools.extend(off.map(|(name, _)| name.clone()));
            }
            (Effect::SwitchesTools, Value::Array(tools)) => {
                let restricts =
                    tools.iter().any(Value::is_string) && !tools.iter().any(|tool| tool == "*");
                return (!restricts).then_some(());
            }
            (Effect::SwitchesTools, all) => {
                self.denied_tools.extend((all == "deny").then(|| "*".to_owned()))
            }
            (Effect::IsForeign(idle), _) => {
                return (is_blank(value) || idle.parse().ok().as_ref() == Some(value))
                    .then_some(());
            }
        }
        Some(())
    }
}
