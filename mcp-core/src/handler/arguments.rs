//! Reads a call's arguments from JSON text into the types of its parameters.

use std::any::{Any, TypeId};

use mcpfn_schema::conform::{Rules, declares};
use mcpfn_schema::fault::Faults;
use mcpfn_schema::input::Input;
use mcpfn_wire::json::{self, Members};
use mcpfn_wire::kind::Kind;
use serde::de::DeserializeOwned;

use super::kept;
use super::optional::{absent, cleared};
use crate::base::error::{Result, argument_error};
use crate::model::ctx::Ctx;

pub struct Arguments<'a> {
    input: &'a Input,
    members: Members<'a>,
    faults: Faults,
    /// After a failure they will be repaired and read again, so it needs no explaining.
    is_first_try: bool,
    /// Every value is then text, whatever its parameter's type.
    is_from_uri: bool,
}

/// Runs `take`, which takes each parameter in turn, on the arguments as they were sent, and if
/// that fails, on their repaired form.
pub fn read<T>(ctx: &Ctx, mut take: impl FnMut(&mut Arguments) -> Option<T>) -> Result<T> {
    let mut taken = None;
    let faults = read_as_caller(ctx, &mut |arguments| {
        taken = take(arguments);
        taken.is_some()
    });
    taken.filter(|_| faults.count == 0).ok_or_else(|| argument_error(&faults))
}

fn read_as_caller(ctx: &Ctx, take: &mut dyn FnMut(&mut Arguments) -> bool) -> Faults {
    kept::read_for(ctx.request(), || read_with(ctx, take))
}

fn read_with(ctx: &Ctx, take: &mut dyn FnMut(&mut Arguments) -> bool) -> Faults {
    let Some(info) = ctx.request().item.get() else { return Faults::default() };
    let input = info.input();
    let raw = ctx.request().arguments();
    let is_from_uri = info.kind() == Kind::Resource;
    if input.is_plain
        && let Some(members) = json::members(raw).filter(|members| input.knows_each_once(members))
        && take(&mut Arguments {
            input,
            members,
            faults: Faults::default(),
            is_first_try: true,
            is_from_uri,
        })
    {
        return Faults::default();
    }
    let mut check = |rules| {
        let (repaired, faults) = ctx.request().conform_arguments(input, rules);
        let known_faults = faults.count;
        let members = json::members(&repaired).unwrap_or_default();
        let mut arguments = Arguments { input, members, faults, is_first_try: false, is_from_uri };
        // Even after faults, because serde knows of others: a malformed date, say.
        take(&mut arguments);
        let serde_refused = arguments.faults.count > known_faults;
        (arguments.faults, serde_refused)
    };
    match check(input.rules) {
        // If it was a date that serde refused, the schema explains that better.
        (_, true) => check(Rules { formats: true, ..input.rules }).0,
        (faults, false) => faults,
    }
}

impl Arguments<'_> {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.members.iter().any(|(key, _)| key == name)
    }

    pub(crate) fn take<T: DeserializeOwned + 'static>(
        &mut self,
        name: &str,
        default: Option<fn() -> T>,
    ) -> Option<T> {
        if self.faults.covers(name) || (name.is_empty() && self.faults.count > 0) {
            return None;
        }
        let rest;
        let raw = if name.is_empty() {
            rest = self.unclaimed();
            &rest
        } else if let Some((_, raw)) = self.members.iter().find(|(key, _)| key == name) {
            *raw
        } else {
            let value = default.map(|default| default()).or_else(absent);
            if value.is_none() {
                self.faults.add(name, || "missing".to_owned());
            }
            return value;
        };
        if raw == "null"
            && let Some(cleared) = cleared()
        {
            return Some(cleared);
        }
        let raw = if self.is_from_uri { unquoted_if_integer(raw, TypeId::of::<T>()) } else { raw };
        let mut string: Option<T> = None;
        read_if_string(&mut string, raw);
        let value = string.map_or_else(|| serde_json::from_str(raw), Ok);
        if let Err(error) = &value
            && !self.is_first_try
        {
            explain(&mut self.faults, name, raw, error);
        }
        value.ok()
    }

    /// What a flattened parameter is read from: the members that no other parameter names.
    fn unclaimed(&self) -> String {
        if self.input.is_unit {
            return "null".to_owned();
        }
        // An enum is read from just its own keys.
        let compiled = &self.input.compiled;
        let root = compiled.root();
        let layers =
            (!root.all_of.is_empty() && root.additional.is_none()).then(|| compiled.layers(root));
        let is_its_own = |key: &str| {
            !self.input.named.contains(&key)
                && layers.as_ref().is_none_or(|layers| declares(layers, key))
        };
        let rest = self.members.iter().filter(|(key, _)| is_its_own(key));
        json::object(rest.map(|(key, value)| (key, value)))
    }
}

/// An id in a URI is too common to be left to the repairs, which would cost more than the rest of the read.
fn unquoted_if_integer(raw: &str, wanted: TypeId) -> &str {
    let integers = [
        TypeId::of::<u64>(),
        TypeId::of::<i64>(),
        TypeId::of::<u32>(),
        TypeId::of::<i32>(),
        TypeId::of::<usize>(),
    ];
    let inner = raw.trim_matches('"');
    if integers.contains(&wanted)
        && !inner.is_empty()
        && inner.bytes().all(|byte| byte.is_ascii_digit())
    {
        inner
    } else {
        raw
    }
}

/// If `value` is an `Option<String>`, and `raw` is a string, this fills it with one copy of the
/// text, where `serde_json` would make several.
fn read_if_string(value: &mut dyn Any, raw: &str) {
    if let Some(string) = value.downcast_mut::<Option<String>>() {
        *string = json::text(raw).map(String::from);
    }
}

/// Turns serde's line and column into a path.
pub(crate) fn explain(faults: &mut Faults, name: &str, raw: &str, error: &serde_json::Error) {
    let line_start: usize =
        raw.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let (path, value) = json::locate(raw, line_start + error.column(), name.to_owned());
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    faults.add(path, || format!("{}, got {}", json::shorten(message, 300), json::excerpt(value)));
}
