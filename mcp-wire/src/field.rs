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

/// The fields of one object, each with its key.
pub(crate) type Keys = &'static [(&'static str, Field)];

pub(crate) const ENVELOPE: Keys = &[
    ("jsonrpc", Field::JsonRpc),
    ("id", Field::Id),
    ("method", Field::Method),
    ("params", Field::Params),
    ("result", Field::Result),
    ("error", Field::Error),
];
pub(crate) const PARAMS: Keys = &[
    ("name", Field::Name),
    ("arguments", Field::Arguments),
    ("_meta", Field::Meta),
    ("uri", Field::Uri),
    ("cursor", Field::Cursor),
    ("taskId", Field::TaskId),
    ("inputResponses", Field::InputResponses),
    ("requestState", Field::RequestState),
    ("requestId", Field::RequestId),
];
pub(crate) const META: Keys = &[
    ("io.modelcontextprotocol/protocolVersion", Field::Version),
    ("io.modelcontextprotocol/clientCapabilities", Field::Capabilities),
    ("io.modelcontextprotocol/clientInfo", Field::ClientInfo),
    ("io.modelcontextprotocol/logLevel", Field::LogLevel),
    ("progressToken", Field::ProgressToken),
    ("traceparent", Field::TraceParent),
    ("tracestate", Field::TraceState),
];

impl Field {
    /// Its key in the object that holds it.
    pub fn key(self) -> &'static str {
        let mut keys = ENVELOPE.iter().chain(PARAMS).chain(META);
        keys.find(|(_, field)| *field == self).map_or("", |(key, _)| key)
    }
}
