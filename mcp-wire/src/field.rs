//! The fields of a message whose places are noted as it is read.

/// A field that the server reads, from the envelope, `params` or `params._meta`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Field {
    JsonRpc, Id, Method, Params, Result, Error,
    Name, Uri, Arguments, Meta, Cursor, TaskId, InputResponses, RequestState, RequestId,
    Version, Capabilities, ClientInfo, LogLevel, ProgressToken, TraceParent, TraceState,
}

pub(crate) const FIELD_COUNT: usize = Field::TraceState as usize + 1;

/// The fields of one object.
pub(crate) struct Keys {
    pub all: &'static [(&'static str, Field)],
    /// The field whose key and colon start these bytes, spelled as they nearly always are, and their
    /// length. That takes a few comparisons, where finding a key's end would take many.
    pub at_start: fn(&[u8]) -> Option<(Field, usize)>,
}

/// In two parts, the longest keys are still short enough to be compared without a call.
#[inline(always)]
fn starts_with(bytes: &[u8], key: &[u8]) -> bool {
    let (head, tail) = key.split_at(key.len().min("\"io.modelcontextprotocol/".len()));
    bytes.strip_prefix(head).is_some_and(|rest| rest.starts_with(tail))
}

macro_rules! keys {
    ($($key:literal => $field:ident,)*) => {
        Keys {
            all: &[$(($key, Field::$field)),*],
            at_start: |bytes| {
                $(if starts_with(bytes, concat!('"', $key, "\":").as_bytes()) {
                    return Some((Field::$field, $key.len() + 3));
                })*
                None
            },
        }
    };
}

pub(crate) const ENVELOPE: Keys = keys! {
    "jsonrpc" => JsonRpc,
    "id" => Id,
    "method" => Method,
    "params" => Params,
    "result" => Result,
    "error" => Error,
};
pub(crate) const PARAMS: Keys = keys! {
    "name" => Name,
    "arguments" => Arguments,
    "_meta" => Meta,
    "uri" => Uri,
    "cursor" => Cursor,
    "taskId" => TaskId,
    "inputResponses" => InputResponses,
    "requestState" => RequestState,
    "requestId" => RequestId,
};
pub(crate) const META: Keys = keys! {
    "io.modelcontextprotocol/protocolVersion" => Version,
    "io.modelcontextprotocol/clientCapabilities" => Capabilities,
    "io.modelcontextprotocol/clientInfo" => ClientInfo,
    "io.modelcontextprotocol/logLevel" => LogLevel,
    "progressToken" => ProgressToken,
    "traceparent" => TraceParent,
    "tracestate" => TraceState,
};

impl Field {
    /// Its key in the object that holds it.
    pub fn key(self) -> &'static str {
        let mut keys = PARAMS.all.iter().chain(META.all).chain(ENVELOPE.all);
        keys.find(|(_, field)| *field == self).map_or("", |(key, _)| key)
    }
}
