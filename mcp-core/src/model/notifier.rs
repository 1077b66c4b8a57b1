//! Tells subscribed clients of changes, through a server and every server that mounts it.

use std::sync::Weak;

use mcpfn_wire::kind::Kind;

use super::server::{Inner, Server};
use crate::session::event::Event;

/// Sends change notifications to subscribed clients, on every replica. It never blocks, and works
/// from any thread, inside a request or not.
///
/// Get one from [`Server::notifier`] or [`Ctx::notifier`](crate::Ctx::notifier).
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// The state of the build.
/// #[resource("build://status")]
/// fn status() -> String {
///     "Passing.".to_owned()
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let server = server!(status).build()?;
/// let client = Client::connect(&server).await;
/// client.subscribe("build://status").await?;
///
/// server.notifier().resource_updated("build://status");
/// let update = client.notification("notifications/resources/updated").await.unwrap();
/// assert_eq!(update["uri"], "build://status");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Notifier(Weak<Inner>);

impl Notifier {
    /// Tells the subscribers of the resource at `uri` that it has changed.
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.send(Event::Updated { uri: uri.into() });
    }

    /// Tells clients that the list of tools, resources or prompts has changed. [`Server::add`] and
    /// its like do this themselves; call it when a template's `list` function would return
    /// something new.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Create a note.
    /// #[tool]
    /// fn create(ctx: Ctx, id: u64, text: &str) -> Result<()> {
    ///     std::fs::write(format!("notes/{id}.txt"), text)?;
    ///     ctx.notifier().list_changed(mcpfn::Kind::Resource);
    ///     Ok(())
    /// }
    /// ```
    pub fn list_changed(&self, kind: Kind) {
        self.send(Event::ListChanged { kind });
    }

    /// Tells the client that was asked that its user has finished on the page of a
    /// [`Ctx::ask_url`](crate::Ctx::ask_url). The id is from
    /// [`Ctx::elicitation_id`](crate::Ctx::elicitation_id).
    ///
    /// ```
    /// # use mcpfn::Notifier;
    /// // Your login page's handler calls this, on any replica, with the id that the tool kept.
    /// fn signed_in(notifier: &Notifier, elicitation_id: String) {
    ///     notifier.elicitation_complete(elicitation_id);
    /// }
    /// ```
    pub fn elicitation_complete(&self, id: impl Into<String>) {
        self.send(Event::ElicitationComplete { id: id.into() });
    }

    fn send(&self, event: Event) {
        if let Some(server) = server_of(self) {
            server.announce(&event);
        }
    }
}

/// The notifier's server, unless that has been dropped.
pub fn server_of(notifier: &Notifier) -> Option<Server> {
    Server::upgrade(&notifier.0)
}

impl Server {
    /// Returns a [`Notifier`], which tells subscribed clients of changes from anywhere in your
    /// program.
    pub fn notifier(&self) -> Notifier {
        Notifier(self.downgrade())
    }

    fn announce(&self, event: &Event) {
        // The outcome is not awaited: a notifier works from plain threads too.
        let _sending = self.bus().broadcast(event.clone());
        for (parent, _) in self.parents() {
            parent.announce(event);
        }
    }
}
