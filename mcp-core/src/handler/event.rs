//! What an `#[event]` function takes and returns.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::SystemTime;

use mcpfn_wire::finite;
use mcpfn_wire::json::quoted;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inject::Inject;
use crate::base::error::{Cause, Error, Result};
use crate::model::ctx::Ctx;
use crate::model::events::{Payload, checked_members};
use crate::model::output::{Output, foreign_output};
use crate::model::signature::Signature;

/// Where a subscriber has got to. An `#[event(history)]` function takes it, and returns a [`History`].
#[derive(Debug)]
pub struct Since {
    cursor: Option<String>,
    limit: usize,
}

impl Since {
    /// A cursor that the function gave earlier, or `None` for a subscriber who starts now. It comes from the
    /// client, so check it as you would an argument.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }

    /// How many events are wanted. If there are that many, the function is asked again at once.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

impl Inject for Since {
    async fn inject(ctx: &Ctx) -> Result<Since> {
        let params = ctx.request().envelope.params().map_err(Cause::Rpc)?;
        let limit = params["maxEvents"].as_u64().filter(|_| ctx.request().method().names_event());
        let limit = limit
            .ok_or_else(|| Error::msg("`Since` is only for an `#[event(history)]` function."))?;
        Ok(Since { cursor: params["cursor"].as_str().map(String::from), limit: limit as usize })
    }
}

/// What a source that keeps its own history has after a cursor, oldest first.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::{History, Since};
///
/// #[data]
/// #[derive(Clone)]
/// struct Order {
///     item: String,
/// }
///
/// /// An order was placed.
/// #[event(history)]
/// fn order_placed(since: Since, orders: State<Vec<Order>>) -> Result<History<Order>> {
///     let seen = since.cursor().map_or(Ok(orders.len()), str::parse)?;
///     let mut history = History::at(seen);
///     for (index, order) in orders.iter().enumerate().skip(seen).take(since.limit()) {
///         history.push(index + 1, order);
///     }
///     Ok(history)
/// }
/// # fn main() {}
/// ```
#[must_use]
pub struct History<P> {
    cursor: String,
    /// Each as JSON text.
    events: Vec<Result<String>>,
    is_truncated: bool,
    payload: PhantomData<fn(&P)>,
}

impl<P: Serialize> History<P> {
    /// One with no events, whose subscriber goes on from `cursor`.
    pub fn at(cursor: impl ToString) -> History<P> {
        History {
            cursor: cursor.to_string(),
            events: Vec::new(),
            is_truncated: false,
            payload: PhantomData,
        }
    }

    /// Adds an event. `cursor` is the place just after it, and is its id too.
    pub fn push(&mut self, cursor: impl ToString, payload: &P) {
        self.push_at(cursor, SystemTime::now(), payload);
    }

    /// The same, for one whose time is known.
    pub fn push_at(&mut self, cursor: impl ToString, time: SystemTime, payload: &P) {
        self.cursor = cursor.to_string();
        let members = finite::write(payload)
            .map_err(Error::msg)
            .and_then(|data| checked_members(&self.cursor, time, data.json));
        self.events.push(
            members.map(|members| format!(r#"{{{members},"cursor":{}}}"#, quoted(&self.cursor))),
        );
    }

    /// Says that the source no longer has all that came after the subscriber's cursor.
    pub fn truncated(self) -> History<P> {
        History { is_truncated: true, ..self }
    }
}

#[diagnostic::on_unimplemented(
    message = "an `#[event]` function cannot return `{Self}`",
    label = "it must say whether the payload is for this subscriber",
    note = "return a `bool`, or a `Result` of one; with `#[event(history)]`, return a `History`"
)]
pub trait Verdict {
    fn into_output(self) -> Result<Output>;
}

#[diagnostic::do_not_recommend]
impl Verdict for bool {
    fn into_output(self) -> Result<Output> {
        Ok(Output { missing: !self, ..Output::default() })
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<Error>> Verdict for Result<bool, E> {
    fn into_output(self) -> Result<Output> {
        self.map_err(Into::into)?.into_output()
    }
}

#[diagnostic::on_unimplemented(
    message = "an `#[event(history)]` function cannot return `{Self}`",
    note = "return a `History` of a `#[data]` struct, or a `Result` of one"
)]
pub trait Recalled {
    fn declare(signature: &mut Signature);
    fn into_output(self) -> Result<Output>;
}

#[diagnostic::do_not_recommend]
impl<P: JsonSchema> Recalled for History<P> {
    fn declare(signature: &mut Signature) {
        signature.payload =
            Some(Payload { schema: SchemaGenerator::subschema_for::<P>, emitted_as: None });
    }

    /// It has the form of a result of `events/poll`, as an upstream's has.
    fn into_output(self) -> Result<Output> {
        let events = self.events.into_iter().collect::<Result<Vec<_>>>()?.join(",");
        foreign_output(&format!(
            r#"{{"events":[{events}],"cursor":{},"truncated":{}}}"#,
            quoted(&self.cursor),
            self.is_truncated
        ))
    }
}

#[diagnostic::do_not_recommend]
impl<P: JsonSchema, E: Into<Error>> Recalled for Result<History<P>, E> {
    fn declare(signature: &mut Signature) {
        History::<P>::declare(signature);
    }

    fn into_output(self) -> Result<Output> {
        self.map_err(Into::into)?.into_output()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an event's payload",
    note = "the first parameter is the payload, as in `comment: &Comment`; put `#[data]` on its struct"
)]
pub trait EventPayload: Sized {
    fn declare(signature: &mut Signature);
    /// `None` if the function is run only to check a subscription.
    fn of(ctx: &Ctx) -> Result<Option<Arc<Self>>>;
}

#[diagnostic::do_not_recommend]
impl<P: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static> EventPayload for P {
    fn declare(signature: &mut Signature) {
        signature.payload = Some(Payload {
            schema: SchemaGenerator::subschema_for::<P>,
            emitted_as: Some(TypeId::of::<P>()),
        });
    }

    fn of(ctx: &Ctx) -> Result<Option<Arc<P>>> {
        let Some(occurrence) = ctx.request().entry().and_then(|entry| entry.occurrence.as_ref())
        else {
            return Ok(None);
        };
        let payload = occurrence.payload.get_or_init(|| {
            let read = serde_json::from_str::<P>(&occurrence.data);
            let unreadable = |error: &serde_json::Error| {
                tracing::error!(target: "mcpfn", why = ?error.classify(), "a stored event does not fit `{}`, so its subscribers are told of a gap", std::any::type_name::<P>());
            };
            Some(Arc::new(read.inspect_err(unreadable).ok()?) as _)
        });
        // As after a panic, there is no use in trying again.
        payload
            .clone()
            .and_then(|payload| payload.downcast().ok())
            .map(Some)
            .ok_or_else(|| Cause::Panic.into())
    }
}
