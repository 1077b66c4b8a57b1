//! A request, before it has an id.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use mcpfn_wire::json::{self, push_string};
use mcpfn_wire::method::Method;
use serde::Serialize;

use crate::attribution::Relay;
use crate::error::{Error, Result};
use crate::util::member;

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Cow<'static, str>,
    /// The tool, prompt, resource or task that it acts on.
    pub target: Option<String>,
    /// The members of `params` but for `_meta`, as JSON text without braces.
    pub members: String,
    /// The same for `_meta`.
    pub meta: String,
    /// The `Mcp-Param-*` headers that go with it.
    pub headers: Vec<(String, String)>,
    /// For a proxy: what to say in place of the client's own capabilities, and whom it is for.
    pub standing_meta: Option<String>,
    pub relay: Option<Arc<dyn Relay>>,
    /// If it fails, another request is tried in its place.
    pub has_fallback: bool,
}

impl Request {
    pub(crate) fn new(method: impl Into<Cow<'static, str>>) -> Request {
        Request {
            method: method.into(),
            target: None,
            members: String::new(),
            meta: String::new(),
            headers: Vec::new(),
            standing_meta: None,
            relay: None,
            has_fallback: false,
        }
    }

    /// One of the methods that act on something.
    pub(crate) fn on(method: Method, target: &str) -> Request {
        let mut request = Request::new(method.as_str());
        if let Some(field) = method.target() {
            request.members = String::with_capacity(128);
            request = request.with_text(field.key(), target);
            request.target = Some(target.to_owned());
        }
        request
    }

    /// Any method, with the JSON text of its `params`.
    pub(crate) fn any(method: &str, params: &str) -> Request {
        let mut request = Request::new(method.to_owned());
        let target = Method::named(method).target().and_then(|field| member(params, field.key()));
        request.target = target.and_then(json::text).map(String::from);
        for (key, raw) in json::members(params).unwrap_or_default() {
            if key == "_meta" {
                json::each_member(raw, &mut |key, raw| push_member(&mut request.meta, key, raw));
            } else {
                push_member(&mut request.members, &key, raw);
            }
        }
        request
    }

    /// Adds a member, from its JSON text.
    pub(crate) fn with(mut self, key: &str, raw: &str) -> Request {
        push_member(&mut self.members, key, raw);
        self
    }

    pub(crate) fn with_text(self, key: &str, text: &str) -> Request {
        let mut request = self.with(key, "");
        push_string(&mut request.members, text);
        request
    }

    pub(crate) fn is(&self, method: Method) -> bool {
        self.method == method.as_str()
    }

    /// The message. `standing_meta` has the members of `_meta` that every request carries.
    pub(crate) fn write(&self, id: u64, standing_meta: &str, wants_progress: bool) -> String {
        let size = self.members.len() + self.meta.len() + standing_meta.len();
        let mut out = String::with_capacity(size + 128);
        let _ = write!(out, r#"{{"jsonrpc":"2.0","id":{id},"method":"#);
        push_string(&mut out, &self.method);
        out.push_str(r#","params":{"#);
        out.push_str(&self.members);
        let token = if wants_progress { format!(r#""progressToken":{id}"#) } else { String::new() };
        let mut meta =
            [standing_meta, &self.meta, &token].into_iter().filter(|part| !part.is_empty());
        if let Some(first) = meta.next() {
            out.extend([if self.members.is_empty() { "" } else { "," }, r#""_meta":{"#, first]);
            out.extend(meta.flat_map(|part| [",", part]));
            out.push('}');
        }
        out + "}}"
    }
}

pub(crate) fn push_member(members: &mut String, key: &str, raw: &str) {
    if !members.is_empty() {
        members.push(',');
    }
    push_string(members, key);
    members.push(':');
    members.push_str(raw);
}

/// `value` as a JSON object on one line. Nothing, such as `()`, is an empty one.
pub(crate) fn to_object(value: &impl Serialize, what: &str) -> Result<String> {
    match mcpfn_wire::finite::write(value).map(|written| written.json) {
        Ok(text) if text == "null" => Ok("{}".to_owned()),
        Ok(text) if text.starts_with('{') => Ok(text),
        Ok(_) => Err(Error::invalid_input(format!("The {what} must be a JSON object."))),
        Err(error) => {
            Err(Error::invalid_input(format!("The {what} cannot be written as JSON: {error}.")))
        }
    }
}
