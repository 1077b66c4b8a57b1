//! Tells which of the fields that the gateway does not act on may be meant to restrict something.

use mcpfn_schema::fault::is_misspelling;
use serde_json::Value;

/// Hosts' fields that restrict nothing here, though they sound as if they might. They say which tools
/// need no approval from the host's user, or how the host logs in.
const HARMLESS: &str = "autoapprove autoapproved autoapprovetools alwaysallow tooltimeout \
    tooltimeoutsec tooltimeoutms toolcalltimeout supportsparalleltoolcalls oauth oauthscopes auth \
    oauthresource authprovidertype chatmenu customuservars";
/// Parts of the names of fields that restrict.
const RESTRICTING: &str = "allow deny denied block exclu inclu disabl enabl scope sandbox permi \
    restrict only filter polic approv tool role group access confirm forbid hid omit whitelist \
    blacklist limit share session isolat override inactive protect authtoken experimentalenvironment";
/// What a misspelt field may have been meant for.
const OURS: [&str; 11] = [
    "allow",
    "overrides",
    "disabled",
    "enabled",
    "scopes",
    "includeTools",
    "excludeTools",
    "perSession",
    "shared",
    "inheritEnv",
    "sandboxEnabled",
];

/// `excludeTools`, `exclude_tools` and `ExcludeTools` are one field.
pub(super) fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

/// A value that asks for nothing, whatever its field, unless that is a list of what is allowed.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

/// The name of this field, or of one inside it, if that may be a restriction.
pub(super) fn restriction_in<'a>(name: &'a str, value: &'a Value) -> Option<&'a str> {
    let field = plain(name);
    let is_note = name.starts_with(['/', '#', '$'])
        || field.contains("comment")
        || field.contains("description");
    if is_note || HARMLESS.split_whitespace().any(|harmless| harmless == field) {
        return None;
    }
    let sounds_so = RESTRICTING.split_whitespace().any(|part| field.contains(part))
        || ["user", "users", "active"].contains(&field.as_str())
        || meant_for(name).is_some();
    let says_what_is_allowed =
        ["allow", "inclu", "enabl", "whitelist", "only"].iter().any(|part| field.contains(part));
    let is_idle = value.is_null() || (is_blank(value) && !says_what_is_allowed);
    if sounds_so {
        return (!is_idle).then_some(name);
    }
    value.as_object()?.iter().find_map(|(name, value)| restriction_in(name, value))
}

/// The field of ours that `name` is a misspelling of.
pub(super) fn meant_for(name: &str) -> Option<&'static str> {
    OURS.into_iter().find(|ours| is_misspelling(name, ours))
}
