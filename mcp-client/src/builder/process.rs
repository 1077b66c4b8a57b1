//! Starts a server as a child process.

use super::ClientBuilder;
use crate::client::Client;
use crate::confinement::Confinement;
use crate::error::Result;
use crate::program::Program;
use crate::transport::process::Launcher;

impl Client {
    /// Starts a server as a child process, and connects to it over stdio. `program` is a command
    /// line or a `Command`: see [`Program`].
    ///
    /// ```no_run
    /// # async fn example() -> mcpfn::Result<()> {
    /// let client = mcpfn::client::Client::spawn("python3 server.py").await?;
    /// # Ok(()) }
    /// ```
    pub async fn spawn(program: impl Into<Program>) -> Result<Client> {
        Client::builder().spawn(program).await
    }
}

impl ClientBuilder {
    /// Starts a server as a child process, and connects to it.
    pub async fn spawn(self, program: impl Into<Program>) -> Result<Client> {
        let Program(command) = program.into();
        let launcher = Launcher::new(command?, self.confinement.as_ref());
        Box::pin(self.handshake()?.with_process(launcher)).await.map(Client::new)
    }
}

/// A builder whose child, if it starts one, is a gateway's.
pub fn confined(builder: ClientBuilder, confinement: Confinement) -> ClientBuilder {
    ClientBuilder { confinement: Some(confinement), ..builder }
}
