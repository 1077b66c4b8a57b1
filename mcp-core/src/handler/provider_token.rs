//! The caller's token at the provider of a login.

use std::fmt;

use super::inject::Inject;
use crate::base::error::{Error, Result};
use crate::model::ctx::Ctx;
use crate::model::login::{login_of, outermost};

/// The caller's own token at the provider that they logged in with, such as GitHub. Take it as a
/// parameter, to call that provider's API as them. It is refreshed when it is about to expire.
///
/// It has no `Display` and no `Serialize`, and its `Debug` hides it, so it cannot reach a log or a
/// result by accident. The call fails if the caller did not come through `Auth::login`.
pub struct ProviderToken(String);

impl ProviderToken {
    /// What follows `Bearer ` in a request's `Authorization` header.
    pub fn bearer(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for ProviderToken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ProviderToken").finish_non_exhaustive()
    }
}

impl Inject for ProviderToken {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        let login = login_of(outermost(ctx))?;
        let caller = ctx.caller().ok_or_else(|| Error::msg("Nobody is logged in."))?;
        login.provider_token(outermost(ctx), caller).await.map(ProviderToken)
    }
}
