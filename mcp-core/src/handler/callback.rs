//! The functions named by `complete = f` and `list = f`.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Value, json};

use super::signature::Signature;
use super::{BoxFuture, blocking};
use crate::dispatch::lists;
use crate::{Ctx, Error, Inject, Result};

/// What the user has typed so far. Inject it into a function named by `#[arg(complete = f)]`.
#[derive(Clone, Debug)]
pub struct Completion(Value);

impl Completion {
    /// The text of the argument being completed.
    pub fn value(&self) -> &str {
        self.0["argument"]["value"].as_str().unwrap_or_default()
    }

    /// Another argument, if it is already filled in.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.0["context"]["arguments"][name].as_str()
    }

    /// The candidates that start with what was typed, in any letter case.
    pub fn matching(&self, candidates: impl IntoIterator<Item = impl Display>) -> Vec<String> {
        matching(self.value(), candidates)
    }
}

pub(crate) fn matching(
    typed: &str,
    candidates: impl IntoIterator<Item = impl Display>,
) -> Vec<String> {
    let typed = typed.to_lowercase();
    let candidates = candidates.into_iter().map(|candidate| candidate.to_string());
    candidates.filter(|candidate| candidate.to_lowercase().starts_with(&typed)).collect()
}

impl Inject for Completion {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        ctx.0.message.params().map(Completion).map_err(|error| Error::msg(error.message))
    }

    fn declare(_: &mut Signature) {}
}

/// The part of a list that is wanted. Inject it into a function named by `list = f`, which then
/// need only return the first [`limit`](Page::limit) URIs after [`after`](Page::after), in byte
/// order. A function that ignores it and returns everything is paged just the same.
#[derive(Clone, Debug)]
pub struct Page {
    after: Option<String>,
    limit: usize,
}

impl Page {
    /// The last URI that the client has seen.
    pub fn after(&self) -> Option<&str> {
        self.after.as_deref()
    }

    /// How many resources are wanted.
    pub fn limit(&self) -> usize {
        self.limit
    }
}

impl Inject for Page {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        let after = lists::cursor(&ctx.0).map_err(|error| Error::msg(error.message))?;
        // One more than a page shows whether another page follows.
        Ok(Page { after, limit: ctx.0.server.limits().page_size + 1 })
    }

    fn declare(_: &mut Signature) {}
}

/// One resource in the list that a template gives of its own.
#[derive(Clone, Debug)]
pub struct Listed {
    pub(crate) uri: String,
    pub(crate) fields: Value,
}

impl Listed {
    /// A resource that can be read at `uri`.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        let uri = uri.into();
        Listed { fields: json!({"uri": uri, "name": name.into()}), uri }
    }

    /// Says what it is.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.with("description", description.into().into())
    }

    /// Gives its MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        self.with("mimeType", mime_type.into().into())
    }

    /// Gives its size in bytes.
    pub fn size(self, bytes: u64) -> Self {
        self.with("size", bytes.into())
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.fields[key] = value;
        self
    }
}

pub type Erased<T> = Arc<dyn Fn(Ctx) -> BoxFuture<Result<Vec<T>>> + Send + Sync>;

pub trait IntoList<T> {
    fn into_list(self) -> Result<Vec<T>>;
}

impl<D: Display> IntoList<String> for Vec<D> {
    fn into_list(self) -> Result<Vec<String>> {
        Ok(self.iter().map(ToString::to_string).collect())
    }
}

impl IntoList<Listed> for Vec<Listed> {
    fn into_list(self) -> Result<Vec<Listed>> {
        Ok(self)
    }
}

impl<T, L: IntoList<T>, E: Into<Error>> IntoList<T> for Result<L, E> {
    fn into_list(self) -> Result<Vec<T>> {
        self.map_err(Into::into)?.into_list()
    }
}

#[diagnostic::on_unimplemented(
    message = "this function cannot be used for `complete` or `list`",
    note = "it may take up to four injected parameters, such as `State<T>` and `Completion` or `Page`",
    note = "it must return a `Vec`, or a `Result` of one: of `Display` values to complete, of `Listed` to list"
)]
pub trait Callback<Marker, T> {
    fn erase(self, signature: &mut Signature) -> Erased<T>;
}

pub struct Plain;
pub struct Async;

macro_rules! callbacks {
    ($(($($param:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        #[allow(non_snake_case, unused_variables)]
        impl<F, R, T, $($param: Inject),*> Callback<(Plain, $($param),*), T> for F
        where
            F: Fn($($param),*) -> R + Clone + Send + Sync + 'static,
            R: IntoList<T>,
            T: Send + 'static,
        {
            fn erase(self, signature: &mut Signature) -> Erased<T> {
                $($param::declare(signature);)*
                Arc::new(move |ctx| {
                    let function = self.clone();
                    Box::pin(async move {
                        $(let $param = $param::inject(&ctx).await?;)*
                        blocking(&ctx, move || function($($param),*).into_list()).await
                    })
                })
            }
        }

        #[diagnostic::do_not_recommend]
        #[allow(non_snake_case, unused_variables)]
        impl<F, R, T, $($param: Inject),*> Callback<(Async, $($param),*), T> for F
        where
            F: Fn($($param),*) -> R + Clone + Send + Sync + 'static,
            R: Future<Output: IntoList<T>> + Send,
        {
            fn erase(self, signature: &mut Signature) -> Erased<T> {
                $($param::declare(signature);)*
                Arc::new(move |ctx| {
                    let function = self.clone();
                    Box::pin(async move {
                        $(let $param = $param::inject(&ctx).await?;)*
                        function($($param),*).await.into_list()
                    })
                })
            }
        }
    )*};
}

callbacks! { () (A) (A, B) (A, B, C) (A, B, C, D) }
