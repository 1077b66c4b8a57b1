//! State that lasts for one conversation.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use mcpfn_store::backend::Table;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inject::Inject;
use super::kept::{Owner, Place};
use super::type_field;
use crate::base::error::{Error, Result};
use crate::model::ctx::Ctx;
use crate::model::server::Runtime;
use crate::model::signature::Signature;
use crate::session::Session;

/// State with one `T` for each session: a stdio connection, or an HTTP session of the older
/// revisions.
///
/// Take it as a parameter. `T` is a `#[data]` type, and starts as its `Default`. It is stored as
/// JSON where every replica finds it, and ends with its session.
///
/// A stateless HTTP request has no session, and the call then fails, unless the parameter is an
/// `Option<SessionState<T>>`. A [`Handle`](crate::Handle) works for every client.
///
/// ```
/// use mcpfn::SessionState;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// #[data]
/// #[derive(Default)]
/// struct Current {
///     project: String,
/// }
///
/// /// Choose a project for this conversation.
/// #[tool]
/// async fn choose(current: SessionState<Current>, project: String) -> Result<()> {
///     current.set(Current { project }).await
/// }
///
/// /// Say which project is chosen.
/// #[tool]
/// async fn chosen(current: SessionState<Current>) -> Result<String> {
///     Ok(current.get().await?.project)
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(choose, chosen).build()?).await;
/// client.call("choose", json!({"project": "site"})).await?;
/// assert_eq!(client.call("chosen", json!({})).await?.text(), "site");
/// # Ok(()) }) }
/// ```
pub struct SessionState<T> {
    owner: Owner,
    session: Arc<Session>,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned + JsonSchema + Default> SessionState<T> {
    /// Returns a copy of the current value.
    pub async fn get(&self) -> Result<T> {
        self.decode(self.place().read().await?.text.as_deref())
    }

    /// Replaces the value.
    pub async fn set(&self, value: T) -> Result<()> {
        let place = self.place();
        let text = place.encode(&value)?;
        place.change(|_| Ok((text, ()))).await
    }

    /// Changes the value, and returns what `change` returns. Concurrent updates take turns, on any
    /// replica, so that no change is lost.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::SessionState;
    /// #[data]
    /// #[derive(Default)]
    /// struct History {
    ///     queries: Vec<String>,
    /// }
    ///
    /// /// Remember a query for this conversation.
    /// #[tool]
    /// async fn remember(history: SessionState<History>, query: String) -> Result<()> {
    ///     history.update(|history| history.queries.push(query)).await
    /// }
    /// # fn main() {}
    /// ```
    pub async fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let place = self.place();
        let update = |stored: Option<&str>| {
            let mut value = self.decode(stored)?;
            let returned = change(&mut value);
            Ok((place.encode(&value)?, returned))
        };
        place.change(update).await
    }

    fn decode(&self, stored: Option<&str>) -> Result<T> {
        stored.map_or_else(|| Ok(T::default()), |text| self.place().decode(text))
    }

    fn place(&self) -> Place<'_, T> {
        Place {
            owner: &self.owner,
            table: Table::SessionState,
            key: self.session.id().to_owned(),
            ttl: self.owner.server.sessions().state_ttl(&self.session),
            value: PhantomData,
        }
    }
}

impl<T: JsonSchema + 'static> Inject for SessionState<T> {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        let request = ctx.request();
        let Some(session) = request.link.session.clone() else {
            return Err(Error::msg(
                "This keeps state in a session, and the request has none. To serve stateless \
                 clients, the server must use a `Handle`, or an `Option` of `SessionState`.",
            ));
        };
        // A type of the user's may inject this, and declare nothing.
        request.server.sessions().expect_state();
        Ok(SessionState { owner: Owner::of(request), session, value: PhantomData })
    }

    fn declare(signature: &mut Signature) {
        signature.has_session_state = true;
        type_field::note_in_use(&T::schema_id());
    }
}

impl<T> Clone for SessionState<T> {
    fn clone(&self) -> Self {
        SessionState {
            owner: self.owner.clone(),
            session: self.session.clone(),
            value: PhantomData,
        }
    }
}

impl<T> fmt::Debug for SessionState<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SessionState").finish_non_exhaustive()
    }
}
