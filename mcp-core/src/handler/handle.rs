//! State that the model carries by an id, from one call to the next.
//!
//! A handle's record is under its caller's digest and its id, so no other caller can name it. Each
//! caller also has an index of their handles, which is what bounds their number.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use mcpfn_schema::facts::{Facts, Known};
use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::json::excerpt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kept::{Owner, Place, unavailable};
use super::type_field;
use crate::base::error::{Error, Result};
use crate::base::now;
use crate::store::seal::{digest, random_id};

/// The length of every id that is given out.
const ID_LENGTH: usize = 32;

/// A `T` that the server stores between calls, and that the model refers to by an opaque id. It
/// works with clients of every revision.
///
/// [`Ctx::keep`](crate::Ctx::keep) makes one. Return it from one tool, alone or inside a `#[data]`
/// type, and take it as an argument of another. The value is stored as JSON where every replica
/// finds it, is unknown to other callers, and expires `Limits::handle_ttl` after its last change.
///
/// ```
/// use mcpfn::Handle;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// #[data]
/// struct Basket {
///     items: Vec<String>,
/// }
///
/// /// Start a basket with one item.
/// #[tool]
/// async fn open(ctx: Ctx, item: String) -> Result<Handle<Basket>> {
///     ctx.keep(Basket { items: vec![item] }).await
/// }
///
/// /// Say what is in a basket.
/// #[tool]
/// async fn show(basket: Handle<Basket>) -> Result<String> {
///     Ok(basket.get().await?.items.join(", "))
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(open, show).build()?).await;
/// let opened = client.call("open", json!({"item": "tea"})).await?;
/// let id = &opened.structured()["result"];
/// assert_eq!(client.call("show", json!({"basket": id})).await?.text(), "tea");
/// # Ok(()) }) }
/// ```
pub struct Handle<T> {
    id: String,
    /// `None` if it was deserialized outside a call.
    owner: Option<Owner>,
    value: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    /// The id, as the model sees it.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Handle<T> {
    pub(super) async fn create(owner: Owner, value: T) -> Result<Handle<T>> {
        let handle = Handle { id: random_id(), owner: Some(owner), value: PhantomData };
        let place = handle.place()?;
        let text = place.encode(&value)?;
        let index = Index::of(place.owner);
        index.add(&handle.id).await?;
        if let Err(error) = place.create(text).await {
            // Nobody has the id, so nobody else could free its place.
            let _ = index.remove(handle.id.clone()).await;
            return Err(error);
        }
        Ok(handle)
    }

    /// Returns a copy of the current value.
    pub async fn get(&self) -> Result<T> {
        let place = self.place()?;
        place.decode(&place.read().await?.text.ok_or_else(|| self.unknown())?)
    }

    /// Replaces the value.
    pub async fn set(&self, value: T) -> Result<()> {
        let text = self.place()?.encode(&value)?;
        self.change(|_| Ok((text, ()))).await
    }

    /// Changes the value, and returns what `change` returns. Concurrent updates take turns, on any
    /// replica, so that no change is lost.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Handle;
    /// # #[data]
    /// # struct Basket { items: Vec<String> }
    /// /// Put an item in a basket.
    /// #[tool]
    /// async fn add(basket: Handle<Basket>, item: String) -> Result<()> {
    ///     basket.update(|basket| basket.items.push(item)).await
    /// }
    /// # fn main() {}
    /// ```
    pub async fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let place = self.place()?;
        let update = |stored: &str| {
            let mut value = place.decode(stored)?;
            let returned = change(&mut value);
            Ok((place.encode(&value)?, returned))
        };
        self.change(update).await
    }

    /// Deletes the value, and returns it. If several calls do this at the same time, only one
    /// succeeds.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Handle;
    /// # #[data]
    /// # struct Basket { items: Vec<String> }
    /// /// Order what is in a basket, which is then gone.
    /// #[tool]
    /// async fn order(basket: Handle<Basket>) -> Result<String> {
    ///     Ok(format!("Ordered {} items.", basket.remove().await?.items.len()))
    /// }
    /// # fn main() {}
    /// ```
    pub async fn remove(&self) -> Result<T> {
        let place = self.place()?;
        let text = place.take().await?.ok_or_else(|| self.unknown())?;
        // The value is gone in any case, and the index drops its entry once that expires.
        let _ = Index::of(place.owner).remove(self.id.clone()).await;
        place.decode(&text)
    }

    async fn change<R>(&self, change: impl FnOnce(&str) -> Result<(String, R)>) -> Result<R> {
        let place = self.place()?;
        let returned = place.change(|stored| change(stored.ok_or_else(|| self.unknown())?)).await?;
        // The change is made, so to report a failure here would invite a repeat of it.
        let _ = Index::of(place.owner).renew(&self.id).await;
        Ok(returned)
    }

    fn place(&self) -> Result<Place<'_, T>> {
        let Some(owner) = &self.owner else {
            let why =
                "a `Handle` works only if it came from `Ctx::keep`, a call's arguments or a step";
            return Err(Error::msg(why));
        };
        if self.id.len() != ID_LENGTH {
            return Err(self.unknown());
        }
        Ok(Place {
            owner,
            table: Table::Handles,
            key: format!("{}:{}", digest(&owner.subject), self.id),
            ttl: owner.server.limits().handle_ttl,
            value: PhantomData,
        })
    }

    fn unknown(&self) -> Error {
        Error::invalid_arguments(format!(
            "There is no {} with the id `{}`. It may have been removed, or have expired (`Limits::handle_ttl`); make a new one.",
            T::schema_name(),
            excerpt(&self.id)
        ))
    }
}

/// The ids of one caller's handles, each with its expiry in milliseconds since 1970.
struct Index<'a> {
    owner: &'a Owner,
    key: String,
}

impl Index<'_> {
    fn of(owner: &Owner) -> Index<'_> {
        Index { owner, key: digest(&owner.subject) }
    }

    async fn add(&self, id: &str) -> Result<()> {
        if self.add_if_room(id).await? {
            return Ok(());
        }
        self.remove_expired().await?;
        if self.add_if_room(id).await? {
            return Ok(());
        }
        let most = self.owner.server.limits().max_handles;
        Err(Error::msg(format!(
            "You hold {most} handles already (`Limits::max_handles`). Remove some, or wait for them to expire."
        )))
    }

    async fn add_if_room(&self, id: &str) -> Result<bool> {
        let server = &self.owner.server;
        let max_fields = server.limits().max_handles;
        let has_room = Condition::HasRoomFor { field: id.to_owned(), max_fields };
        let store = self.owner.store();
        let added = store.write_if(Table::HandleIndex, &self.key, has_room, self.entry(id));
        added.await.map_err(unavailable)
    }

    async fn renew(&self, id: &str) -> Result<()> {
        self.write(self.entry(id)).await
    }

    async fn remove(&self, id: String) -> Result<()> {
        self.write(Write::Unset { field: id }).await
    }

    async fn remove_expired(&self) -> Result<()> {
        let store = self.owner.store();
        let entries = store.read(Table::HandleIndex, &self.key).await.map_err(unavailable)?;
        let now = now().as_millis();
        for (id, expires) in entries {
            if !expires.parse().is_ok_and(|expires: u128| expires > now) {
                self.remove(id).await?;
            }
        }
        Ok(())
    }

    fn entry(&self, id: &str) -> Write {
        let ttl = self.owner.server.limits().handle_ttl;
        Write::Set { field: id.to_owned(), value: (now() + ttl).as_millis().to_string(), ttl }
    }

    async fn write(&self, write: Write) -> Result<()> {
        let store = self.owner.store();
        store.write(Table::HandleIndex, &self.key, write).await.map_err(unavailable)
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Handle { id: self.id.clone(), owner: self.owner.clone(), value: PhantomData }
    }
}

// With no authorization the id is all that guards the value, so it stays out of logs.
impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}

impl<T> Serialize for Handle<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.id)
    }
}

impl<'de, T> Deserialize<'de> for Handle<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A model reads the id as JSON text, and may copy its quotes too.
        let id = String::deserialize(deserializer)?.trim().trim_matches('"').to_owned();
        Ok(Handle { id, owner: Owner::reading(), value: PhantomData })
    }
}

impl<T: JsonSchema> JsonSchema for Handle<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}Handle", T::schema_name()).into()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("mcpfn::Handle<{}>", T::schema_id()).into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        type_field::note_in_use(&T::schema_id());
        let description = format!("The id of one {}, as this server gave it.", T::schema_name());
        json_schema!({"type": "string", "description": description})
    }
}

impl<T> Known for Handle<T> {
    const FACTS: Facts = Facts::TEXT;
}
