//! The methods that a client can call.

use crate::field::Field;

/// A method that the server knows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
#[rustfmt::skip]
pub enum Method {
    CallTool, ReadResource, GetPrompt, ListTools, ListResources, ListTemplates, ListPrompts,
    Complete, Initialize, Discover, Ping, SetLevel, Subscribe, Unsubscribe, Listen,
    GetTask, UpdateTask, CancelTask, Cancelled, RootsChanged,
    ListEvents, PollEvents, StreamEvents, SubscribeToEvents, UnsubscribeFromEvents, Unknown,
}

const METHODS: &[(&str, Method)] = &[
    ("tools/call", Method::CallTool),
    ("resources/read", Method::ReadResource),
    ("prompts/get", Method::GetPrompt),
    ("tools/list", Method::ListTools),
    ("resources/list", Method::ListResources),
    ("resources/templates/list", Method::ListTemplates),
    ("prompts/list", Method::ListPrompts),
    ("completion/complete", Method::Complete),
    ("initialize", Method::Initialize),
    ("server/discover", Method::Discover),
    ("ping", Method::Ping),
    ("logging/setLevel", Method::SetLevel),
    ("resources/subscribe", Method::Subscribe),
    ("resources/unsubscribe", Method::Unsubscribe),
    ("subscriptions/listen", Method::Listen),
    ("tasks/get", Method::GetTask),
    ("tasks/update", Method::UpdateTask),
    ("tasks/cancel", Method::CancelTask),
    ("events/list", Method::ListEvents),
    ("events/poll", Method::PollEvents),
    ("events/stream", Method::StreamEvents),
    ("events/subscribe", Method::SubscribeToEvents),
    ("events/unsubscribe", Method::UnsubscribeFromEvents),
    ("notifications/cancelled", Method::Cancelled),
    ("notifications/roots/list_changed", Method::RootsChanged),
];

impl Method {
    /// The method with this name.
    pub fn named(name: &str) -> Method {
        let known = METHODS.iter().find(|(known, _)| *known == name);
        known.map_or(Method::Unknown, |(_, method)| *method)
    }

    /// The method's name; `_OTHER`, as in OpenTelemetry, for one that is not known.
    pub fn as_str(self) -> &'static str {
        METHODS.iter().find(|(_, method)| *method == self).map_or("_OTHER", |(name, _)| name)
    }

    /// The field that says what the method acts on.
    pub fn target(self) -> Option<Field> {
        match self {
            Method::CallTool | Method::GetPrompt => Some(Field::Name),
            Method::ReadResource => Some(Field::Uri),
            Method::GetTask | Method::UpdateTask | Method::CancelTask => Some(Field::TaskId),
            _ => self.names_event().then_some(Field::Name),
        }
    }

    /// Whether its `name` is an event's.
    pub fn names_event(self) -> bool {
        use Method::*;
        matches!(self, PollEvents | StreamEvents | SubscribeToEvents | UnsubscribeFromEvents)
    }
}
