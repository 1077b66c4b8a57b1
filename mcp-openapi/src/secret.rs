//! The value of a credential or a header.

use std::sync::Arc;

use mcpfn_core::login::ProviderToken;
use mcpfn_core::{Caller, Ctx, Error, Inject, Result};
use mcpfn_wire::shared::BoxFuture;

/// The value of a credential or a header. A string converts into one that is the same for every
/// caller.
///
/// ```
/// use mcpfn::openapi::Secret;
///
/// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
/// let api = api.credential("apiKey", Secret::from("k-12345678"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Secret(Source);

#[derive(Clone)]
enum Source {
    Fixed(String),
    ProviderToken,
    ForCaller(Arc<dyn Fn(Caller) -> BoxFuture<Result<String>> + Send + Sync>),
}

impl Secret {
    /// Gets the secret from `function` on each call, so that each caller can have their own. A call
    /// that has no caller fails.
    ///
    /// ```
    /// use mcpfn::openapi::Secret;
    ///
    /// # async fn look_up_token(_: &str) -> mcpfn::Result<String> { Ok(String::new()) }
    /// # fn example(api: mcpfn::openapi::OpenApi) -> mcpfn::Result<()> {
    /// let token = Secret::for_caller(async |caller| look_up_token(caller.subject()).await);
    /// let api = api.credential("oauth", token);
    /// # Ok(()) }
    /// ```
    pub fn for_caller<F>(function: impl Fn(Caller) -> F + Send + Sync + 'static) -> Secret
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        Secret(Source::ForCaller(Arc::new(move |caller| Box::pin(function(caller)))))
    }

    pub(crate) fn provider_token() -> Secret {
        Secret(Source::ProviderToken)
    }

    pub(crate) fn fixed(&self) -> Option<&str> {
        match &self.0 {
            Source::Fixed(value) => Some(value),
            Source::ForCaller(_) | Source::ProviderToken => None,
        }
    }

    pub(crate) async fn value_for(&self, ctx: &Ctx) -> Result<String> {
        match (&self.0, ctx.caller()) {
            (Source::ProviderToken, _) => Ok(ProviderToken::inject(ctx).await?.bearer().to_owned()),
            (Source::Fixed(value), _) => Ok(value.clone()),
            (Source::ForCaller(function), Some(caller)) => {
                Ok(function(caller.clone()).await?.trim().to_owned())
            }
            (Source::ForCaller(_), None) => {
                Err(Error::msg("This API needs the caller's credentials, and nobody is logged in."))
            }
        }
    }
}

impl From<&str> for Secret {
    fn from(value: &str) -> Secret {
        // A key that was read from a file ends with a line break.
        Secret(Source::Fixed(value.trim().to_owned()))
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Secret {
        value.as_str().into()
    }
}
