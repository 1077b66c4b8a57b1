//! What a server's login and its gateway ask of each other.

use std::sync::Arc;

use super::ctx::Ctx;
use super::server::Server;
use crate::base::BoxFuture;
use crate::base::caller::Caller;
use crate::base::error::{Error, Result};

/// It holds the key of a caller's account. That is sealed, so no other issuer's token can name one.
pub const ACCOUNT_CLAIM: &str = "mcpfn_account";

/// The login of a server that issues its own tokens.
pub trait LoginService: Send + Sync {
    /// The caller's token at the login's provider, which is refreshed if need be.
    fn provider_token(
        self: Arc<Self>,
        server: &Server,
        caller: &Caller,
    ) -> BoxFuture<Result<String>>;

    /// `caller` as the rules see them today, or `None` if their login has ended.
    fn current(
        self: Arc<Self>,
        server: &Server,
        caller: &Caller,
    ) -> BoxFuture<Result<Option<Caller>>>;

    /// A URL at which `caller`, and nobody else, can once link their account at `upstream`.
    fn link_url(&self, server: &Server, caller: &Caller, upstream: &str) -> Result<String>;
}

/// An upstream at which each user logs in for themselves.
pub trait Linkable: Send + Sync {
    /// Gives the URL of the upstream's own login, and a secret text that `finish` needs.
    fn begin(&self, redirect_uri: &str) -> BoxFuture<Result<(String, String)>>;

    /// `returned` is the URL that the browser came back to.
    fn finish(&self, subject: &str, begun: &str, returned: &str) -> BoxFuture<Result<()>>;
}

/// Makes `login` the server's, unless it has one.
pub fn set_login(server: &Server, login: Arc<dyn LoginService>) {
    server.login().get_or_init(|| login);
}

/// Fails if the server has none.
pub fn login_of(server: &Server) -> Result<Arc<dyn LoginService>> {
    let none = || {
        Error::msg(
            "This needs a user who has logged in over HTTP, and the server has no login (`Auth::login`, or `--login`).",
        )
    };
    server.login().get().cloned().ok_or_else(none)
}

/// The server that the client of `ctx` is connected to, which has the login and the store.
pub fn outermost(ctx: &Ctx) -> &Server {
    &ctx.request().server
}
