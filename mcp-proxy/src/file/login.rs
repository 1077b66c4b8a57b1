//! An entry's `oauth`.

use mcpfn_client::OAuth;

use crate::own_login::OwnLogin;

#[derive(Clone, Default)]
pub(super) struct Login {
    pub client_id: Option<String>,
    pub secret: Option<String>,
    pub issuer: Option<String>,
    pub scopes: Vec<String>,
    pub exchanges: bool,
}

impl Login {
    pub(super) fn at(&self, url: &str) -> OwnLogin {
        let flags = self.client_id.iter().map(|id| ["--client-id", id]);
        let flags = flags.chain(self.issuer.iter().map(|issuer| ["--issuer", issuer]));
        let flags = flags.chain(self.scopes.iter().map(|scope| ["--scope", scope]));
        let oauth = OAuth::new().scopes(&self.scopes).client_id_comes_from("oauth.clientId");
        let oauth = self.client_id.iter().fold(oauth, OAuth::client_id);
        let oauth = self.secret.iter().fold(oauth, OAuth::secret);
        let oauth = self.issuer.iter().fold(oauth, OAuth::issuer);
        OwnLogin {
            url: url.to_owned(),
            oauth,
            flags: flags.flatten().map(String::from).collect(),
            exchanges: self.exchanges,
        }
    }
}
