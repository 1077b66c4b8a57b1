//! An entry's `oauth`: how the gateway logs in to its server.

use mcpfn_client::{OAuth, SavedLogins};

#[derive(Clone, Default)]
pub(super) struct Login {
    pub client_id: Option<String>,
    pub secret: Option<String>,
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
}

impl Login {
    /// Uses what `mcpfn login` saved. A gateway has no user at hand, so it opens no browser.
    pub(super) fn saved_for(&self, url: &str) -> OAuth {
        let flags = self.client_id.iter().map(|id| ("--client-id", id));
        let flags = flags.chain(self.issuer.iter().map(|issuer| ("--issuer", issuer)));
        let flags = flags.chain(self.scopes.iter().map(|scope| ("--scope", scope)));
        let words = ["mcpfn", "login", url].into_iter();
        let command = shlex::try_join(words.chain(flags.flat_map(|(flag, value)| [flag, value])));
        let advice = format!("It needs a login. Run `{}`.", command.unwrap_or_default());
        let oauth = OAuth::new().store(SavedLogins).scopes(&self.scopes).never_ask(advice);
        let oauth = self.client_id.iter().fold(oauth, OAuth::client_id);
        let oauth = self.secret.iter().fold(oauth, OAuth::secret);
        self.issuer.iter().fold(oauth, OAuth::issuer)
    }
}
