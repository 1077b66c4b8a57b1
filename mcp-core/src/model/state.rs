//! A value that every call shares.

use std::any::{Any, TypeId, type_name};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::base::BoxFuture;
use crate::base::error::{Error, Result};

/// Shared state: the value of type `T`, or the `Arc<T>`, that was passed to `Builder::state`.
///
/// Take it as a parameter. Every call gets the same value, so use a lock or an atomic for what
/// changes. It dereferences to `T`, and is cheap to clone.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// #[derive(Default)]
/// struct Tickets {
///     next: AtomicU64,
/// }
///
/// /// Take a ticket.
/// #[tool]
/// fn take(tickets: State<Tickets>) -> String {
///     format!("Ticket {}", tickets.next.fetch_add(1, Ordering::Relaxed))
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(take).state(Tickets::default()).build()?).await;
/// assert_eq!(client.call("take", json!({})).await?.text(), "Ticket 0");
/// assert_eq!(client.call("take", json!({})).await?.text(), "Ticket 1");
/// # Ok(()) }) }
/// ```
#[derive(Debug, Default)]
pub struct State<T>(pub(crate) Arc<T>);

impl<T> State<T> {
    /// Wraps a value, so that a test can call an annotated function directly.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Count the notes.
    /// #[tool]
    /// fn count(notes: State<Vec<String>>) -> usize {
    ///     notes.len()
    /// }
    ///
    /// assert_eq!(count(State::new(vec!["Buy milk.".to_owned()])), 1);
    /// ```
    pub fn new(value: T) -> Self {
        State(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        State(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

type AnyState = Arc<dyn Any + Send + Sync>;

/// The `T` of a `State<T>`.
#[derive(Clone, Copy)]
pub struct StateType {
    pub(super) id: TypeId,
    pub(super) id_in_arc: TypeId,
    pub(super) name: &'static str,
}

impl StateType {
    /// Describes `T`.
    pub fn of<T: 'static>() -> StateType {
        let (id, id_in_arc) = (TypeId::of::<T>(), TypeId::of::<Arc<T>>());
        StateType { id, id_in_arc, name: type_name::<T>() }
    }
}

/// Where a server keeps its state of one type.
pub struct StateSlot {
    pub(super) type_id: TypeId,
    pub(super) type_name: &'static str,
    pub(super) is_internal: bool,
    value: OnceLock<AnyState>,
    /// Makes the value. It is locked while it runs, so that a second `start` waits for the first.
    making: tokio::sync::Mutex<Option<BoxFuture<Result<AnyState>>>>,
}

impl StateSlot {
    /// Holds a value that is ready.
    pub fn ready<T: Send + Sync + 'static>(value: T) -> StateSlot {
        StateSlot {
            type_id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            is_internal: false,
            value: OnceLock::from(Arc::new(value) as AnyState),
            making: Default::default(),
        }
    }

    /// Holds a value that mcpfn keeps for itself, and that no message should mention.
    pub fn internal<T: Send + Sync + 'static>(value: T) -> StateSlot {
        StateSlot { is_internal: true, ..StateSlot::ready(value) }
    }

    /// Holds a value that `make` gives when the server starts.
    pub fn pending<T, F>(make: impl FnOnce() -> F + Send + 'static) -> StateSlot
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let making = async { Ok(Arc::new(make().await?) as AnyState) };
        StateSlot {
            type_id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            is_internal: false,
            value: OnceLock::new(),
            making: tokio::sync::Mutex::new(Some(Box::pin(making))),
        }
    }

    pub(super) async fn fill(&self) -> Result<()> {
        let mut making = self.making.lock().await;
        if self.value.get().is_some() {
            return Ok(());
        }
        let failed = |why: &dyn std::fmt::Display| {
            Error::other(format!("could not make the `{}`: {why}", self.type_name))
        };
        let Some(make) = making.as_mut() else { return Err(failed(&"an earlier attempt failed")) };
        let made = make.await;
        *making = None;
        let value = made.map_err(|error| failed(&error))?;
        self.value.get_or_init(|| value);
        Ok(())
    }

    pub(super) fn get<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let value = self.value.get().and_then(|value| {
            value.downcast_ref::<Arc<T>>().cloned().or_else(|| value.clone().downcast().ok())
        });
        value.map(State).ok_or_else(|| {
            Error::msg(format!(
                "`state_with` has not made the `{}`, as the server was only built: end the builder with `.start().await?`",
                self.type_name
            ))
        })
    }
}
