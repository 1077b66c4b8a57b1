//! How the gateway logs in to an upstream that asks for OAuth.

use mcpfn_client::OAuth;

#[derive(Clone)]
pub(crate) struct OwnLogin {
    pub url: String,
    pub oauth: OAuth,
    /// What follows the URL in the command that logs in.
    pub flags: Vec<String>,
    /// Each user's token at the login's provider is exchanged for one, and nobody links anything.
    pub exchanges: bool,
}

impl OwnLogin {
    /// What whoever runs the gateway must do. A query may hold a key, so it is left out.
    pub(crate) fn advice(&self) -> String {
        let (url, rest) = self
            .url
            .split_once('?')
            .map_or((&*self.url, ""), |(url, _)| (url, ", with the URL's query"));
        let command = shlex::try_join(
            ["mcpfn", "login", url].into_iter().chain(self.flags.iter().map(String::as_str)),
        );
        format!("It needs a login. Run `{}`{rest}.", command.unwrap_or_default())
    }
}
