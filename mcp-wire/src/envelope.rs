//! Reads a message in one pass, and checks its envelope.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::{INVALID_REQUEST, PARSE_ERROR, RpcError};
use crate::field::Field;
use crate::json;
use crate::method::Method;
use crate::response::{RpcResponse, Status};
use crate::scan::{self, Stop};
use crate::spans::Spans;
use crate::weight::{NoTree, tree_within};

const MAX_TREE_WEIGHT: usize = 4 << 20;
/// An id or a progress token comes back in every message about its request.
const MAX_TOKEN_SIZE: usize = 4 << 10;

/// The most that a message may ask of its reader.
#[derive(Clone, Copy)]
pub struct ParseLimits {
    /// The nesting of arrays and objects.
    pub max_depth: usize,
    /// The messages in a batch.
    pub max_batch: usize,
}

/// One message, or a batch in which each is read on its own.
#[allow(missing_docs)]
pub enum Incoming {
    One(Envelope),
    Batch(Vec<Result<Envelope, RpcResponse>>),
}

impl Incoming {
    /// The JSON text of a single message's id.
    pub fn id(&self) -> Option<&str> {
        match self {
            Incoming::One(message) => message.id(),
            Incoming::Batch(_) => None,
        }
    }

    /// Whether a reply is due.
    pub fn has_request(&self) -> bool {
        match self {
            Incoming::One(message) => message.is_request(),
            Incoming::Batch(all) => all.iter().flatten().any(Envelope::is_request),
        }
    }

    /// Reads one line or body. A fault comes back as the reply that reports it.
    pub fn parse(bytes: Vec<u8>, limits: ParseLimits) -> Result<Incoming, RpcResponse> {
        let mut text = String::from_utf8(bytes)
            .map_err(|error| refuse(None, PARSE_ERROR, format!("Parse error: {error}")))?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if !text.trim_ascii_start().starts_with('[') {
            return Envelope::parse(text, limits).map(Incoming::One);
        }
        let batch = scan::whole(&text, limits.max_depth + 1)
            .map_err(|stop| unreadable(&text, None, stop, limits))?;
        let most = limits.max_batch;
        let mut items = Vec::new();
        json::each_item(batch, &mut |item| {
            if items.len() <= most {
                items.push(item);
            }
        });
        if items.is_empty() || items.len() > most {
            let why = format!("A batch holds 1 to {most} messages (`Limits::max_in_flight`).");
            return Err(refuse(None, INVALID_REQUEST, why));
        }
        let messages = items.iter().map(|item| Envelope::parse((*item).to_owned(), limits));
        Ok(Incoming::Batch(messages.collect()))
    }
}

/// A request, notification or response whose envelope is valid.
#[derive(Clone, Debug)]
pub struct Envelope {
    text: String,
    /// Boxed, because a message is moved many times.
    spans: Box<Spans>,
    method: Option<Method>,
    has_valid_id: bool,
}

impl Envelope {
    fn parse(text: String, limits: ParseLimits) -> Result<Envelope, RpcResponse> {
        let mut message =
            Envelope { text, spans: Box::default(), method: None, has_valid_id: false };
        let outcome = message.spans.read(&message.text, limits.max_depth);
        message.has_valid_id = message.token(Field::Id).is_some();
        let fault = outcome
            .map_err(|stop| unreadable(&message.text, message.refusal_id(), stop, limits))?;
        message.method = message.text(Field::Method).map(|name| Method::named(&name));
        match fault.as_deref().or_else(|| message.fault()) {
            Some(why) => Err(refuse(
                message.refusal_id(),
                INVALID_REQUEST,
                format!("Invalid request: {why}."),
            )),
            None => Ok(message),
        }
    }

    /// The bytes of its text.
    pub fn size(&self) -> usize {
        self.text.len()
    }

    fn has(&self, field: Field) -> bool {
        self.spans.has(field)
    }

    fn is_response(&self) -> bool {
        !self.has(Field::Method) && (self.has(Field::Result) || self.has(Field::Error))
    }

    /// The id to refuse it under. A response's id is ours, and might be one of the client's too.
    fn refusal_id(&self) -> Option<&str> {
        self.id().filter(|_| !self.is_response())
    }

    fn fault(&self) -> Option<&'static str> {
        let is_response = self.is_response();
        if self.text(Field::JsonRpc).is_none_or(|version| version != "2.0") {
            Some("`jsonrpc` must be \"2.0\"")
        } else if self.method.is_some() == is_response {
            Some("a message needs a `method` that is a string, or else a `result` or an `error`")
        } else if !is_response && self.has(Field::Id) && !self.has_valid_id {
            Some("`id` must be a string or an integer, of at most 4 KiB")
        } else {
            None
        }
    }

    /// A field's JSON text, unless it is absent or null.
    #[inline]
    pub fn raw(&self, field: Field) -> Option<&str> {
        self.text.get(self.spans.span(field)?)
    }

    /// A field's value, if it is a string.
    #[inline]
    pub fn text(&self, field: Field) -> Option<Cow<'_, str>> {
        let span = self.spans.span(field)?;
        if self.spans.has_escapes {
            return self.unescaped(field);
        }
        let is_string = self.text.as_bytes().get(span.start) == Some(&b'"');
        self.text.get(span.start + 1..span.end - 1).filter(|_| is_string).map(Cow::from)
    }

    #[inline(never)]
    fn unescaped(&self, field: Field) -> Option<Cow<'_, str>> {
        json::text(self.raw(field)?)
    }

    /// A field of `params` that must be a string.
    pub fn require(&self, field: Field) -> Result<Cow<'_, str>, RpcError> {
        self.text(field).ok_or_else(|| {
            let mut why = format!("`params.{}` must be a string.", field.key());
            let params = self.params().unwrap_or_default();
            let stray = ["tool", "prompt", "resource", "url"]
                .into_iter()
                .find(|key| params[key].is_string());
            if let Some(stray) = stray {
                why += &format!(" Write \"{}\" where you wrote \"{stray}\".", field.key());
            }
            RpcError::invalid_params(why)
        })
    }

    /// `params` as a tree, less any arguments, for the methods whose speed does not matter.
    pub fn params(&self) -> Result<Value, RpcError> {
        tree(&self.params_without("arguments"))
    }

    /// The JSON text of `params`, less one member. If they are absent, that is `{}`.
    pub fn params_without(&self, omitted: &str) -> String {
        let params = self.raw(Field::Params).and_then(json::members);
        json::object(params.into_iter().flatten().filter(|(key, _)| key != omitted))
    }

    /// The id's JSON text.
    #[inline]
    pub fn id(&self) -> Option<&str> {
        self.raw(Field::Id).filter(|_| self.has_valid_id)
    }

    /// The JSON text of a field that must be a string or an integer.
    #[inline]
    pub fn token(&self, field: Field) -> Option<&str> {
        self.raw(field).filter(|raw| raw.len() <= MAX_TOKEN_SIZE).filter(|raw| {
            raw.starts_with('"')
                || (raw.len() < 20 && raw.bytes().all(|byte| byte.is_ascii_digit()))
                || raw.parse::<f64>().is_ok_and(|n| n.fract() == 0.0)
        })
    }

    /// The method, or `None` for a response.
    pub fn method(&self) -> Option<Method> {
        self.method
    }

    /// Whether a reply is due.
    #[inline]
    pub fn is_request(&self) -> bool {
        self.method.is_some() && self.has_valid_id
    }

    /// Whether this is the request that `notification` cancels.
    pub fn is_cancelled_by(&self, notification: &Envelope) -> bool {
        notification.method == Some(Method::Cancelled)
            && self.key(Field::Id) == notification.key(Field::RequestId)
    }

    /// An id in one spelling, whatever its escapes.
    pub fn key(&self, field: Field) -> Option<String> {
        let raw = self.token(field)?;
        Some(json::text(raw).map_or_else(|| raw.to_owned(), |text| json::quoted(&text)))
    }
}

/// Parses part of `params`, within bounds that are far above any real use.
pub fn tree(raw: &str) -> Result<Value, RpcError> {
    let tree =
        if raw.len() > 1 << 20 { Err(NoTree::TooHeavy) } else { tree_within(raw, MAX_TREE_WEIGHT) };
    tree.map_err(|fault| {
        RpcError::invalid_params(match fault {
            NoTree::TooHeavy => {
                "Apart from arguments, `params` may have at most 1 MiB, and take 4 MiB when parsed."
                    .to_owned()
            }
            NoTree::Unreadable(error) => format!("`params` cannot be read: {error}."),
        })
    })
}

fn unreadable(text: &str, id: Option<&str>, stop: Stop, limits: ParseLimits) -> RpcResponse {
    if stop == Stop::TooDeep {
        let why = format!(
            "Invalid request: it nests more than {} deep (`Limits::max_depth`).",
            limits.max_depth
        );
        return refuse(id, INVALID_REQUEST, why);
    }
    // Parsing into a tree words the error better.
    let cause = match tree_within(text, MAX_TREE_WEIGHT) {
        Err(NoTree::Unreadable(error)) => Some(error),
        _ => serde_json::from_str::<IgnoredAny>(text).err(),
    };
    let cause = cause.map(|error| error.to_string());
    refuse(None, PARSE_ERROR, format!("Parse error: {}", cause.unwrap_or_default()))
}

fn refuse(id: Option<&str>, code: i32, why: String) -> RpcResponse {
    RpcError::new(code, why).status(Status::BadRequest).response(id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn parse(bytes: &[u8]) -> Result<Incoming, RpcResponse> {
        Incoming::parse(bytes.to_vec(), ParseLimits { max_depth: 64, max_batch: 1024 })
    }

    #[test]
    fn fields_agree_with_a_tree_parser_on_damaged_messages() {
        let intact = json!({"jsonrpc": "2.0", "id": "a\"é", "method": "tools/call", "params":
            {"name": "x\ny", "arguments": {"id": [1, {"name": 2}]}, "_meta": {"progressToken": 7}}});
        let intact = serde_json::to_vec_pretty(&intact).unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        let mut refused = 0;
        for _ in 0..5000 {
            let mut bytes = intact.clone();
            for _ in 0..rng.usize(..3) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.choice(*b"{}[]\",:\\ 1aM\xff").unwrap();
            }
            let tree = serde_json::from_slice::<Value>(&bytes);
            match parse(&bytes) {
                Ok(Incoming::One(message)) => {
                    let tree = tree.unwrap();
                    let read =
                        |field| message.raw(field).map_or(Value::Null, |raw| raw.parse().unwrap());
                    assert_eq!(read(Field::Id), tree["id"]);
                    assert_eq!(read(Field::Name), tree["params"]["name"]);
                    assert_eq!(read(Field::Arguments), tree["params"]["arguments"]);
                    assert_eq!(
                        read(Field::ProgressToken),
                        tree["params"]["_meta"]["progressToken"]
                    );
                    accepted += 1;
                }
                Ok(Incoming::Batch(_)) => assert!(tree.unwrap().is_array()),
                Err(reply) => {
                    let code = if tree.is_ok() { INVALID_REQUEST } else { PARSE_ERROR };
                    assert_eq!(reply.text.parse::<Value>().unwrap()["error"]["code"], code);
                    refused += 1;
                }
            }
        }
        assert!(accepted > 500 && refused > 500);
    }

    #[test]
    fn a_fault_keeps_an_id_that_follows_it() {
        let reply =
            parse(br#"{"jsonrpc":"2.0","method":"ping","params":[1],"id":9}"#).err().unwrap();
        assert_eq!(reply.text.parse::<Value>().unwrap()["id"], 9);
    }
}
