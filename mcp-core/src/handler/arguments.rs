//! Reads a call's arguments from JSON text into the types of its parameters.

use std::any::Any;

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
        let mut simple: Option<T> = None;
        read_if_simple(&mut simple, raw, self.is_from_uri);
        let value = simple.map_or_else(|| serde_json::from_str(raw), Ok);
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

/// If `value` is an `Option` of a `String` or of a common integer, and `raw` is just that, this fills it.
/// `serde_json` would copy a string several times. An id in a URI comes as text, and is too common to
/// be left to the repairs, which would cost more than the rest of the read.
#[cfg_attr(not(debug_assertions), inline(always))]
fn read_if_simple(value: &mut dyn Any, raw: &str, is_from_uri: bool) {
    macro_rules! integers {
        ($($Integer:ty),*) => {$(
            if let Some(integer) = value.downcast_mut::<Option<$Integer>>() {
                *integer = digits(raw, is_from_uri).and_then(|digits| digits.parse().ok());
            }
        )*};
    }
    integers!(i64, u64, i32, u32, usize);
    if let Some(string) = value.downcast_mut::<Option<String>>() {
        *string = json::text(raw).map(String::from);
    }
}

/// The text that may be an integer, unless it starts as only Rust's and not JSON's could.
fn digits(raw: &str, is_from_uri: bool) -> Option<&str> {
    let digits = if is_from_uri { raw.strip_prefix('"')?.strip_suffix('"')? } else { raw };
    matches!(digits.as_bytes(), [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])
        .then_some(digits)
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
