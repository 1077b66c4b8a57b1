//! A call that goes on without its caller.

use std::sync::Arc;

use mcpfn_wire::method::Method;

use crate::error::Result;
use crate::handshake::Connection;
use crate::polling;
use crate::reply::Reply;
use crate::router::Observer;
use crate::util::field;

/// A call that runs in the background on the server, whether or not anybody waits for it. Dropping
/// this leaves it running, and [`Client::task`](crate::Client::task) finds it again by its id.
///
/// ```no_run
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// let task = client.call("reindex", ()).start().await?;
/// println!("{:?} is {}", task.id(), task.status().await?);
/// let reply = task.wait().await?;
/// # Ok(()) }
/// ```
pub struct Task {
    pub(crate) connection: Arc<Connection>,
    pub(crate) state: State,
    pub(crate) observer: Option<Observer>,
}

pub(crate) enum State {
    /// The task's id.
    Started(String),
    /// The server answered the call itself.
    Answered(Reply),
}

impl Task {
    /// Its id; `None` if the server answered at once, and made no task.
    pub fn id(&self) -> Option<&str> {
        match &self.state {
            State::Started(id) => Some(id),
            State::Answered(_) => None,
        }
    }

    /// Asks the server for its status: `working`, `input_required`, `completed`, `failed` or
    /// `cancelled`.
    pub async fn status(&self) -> Result<String> {
        let Some(id) = self.id() else { return Ok("completed".to_owned()) };
        let task = polling::ask(&self.connection.link, Method::GetTask, id).await?;
        Ok(field(task.json(), "status").unwrap_or_default())
    }

    /// Waits for its result, and answers its questions meanwhile.
    pub async fn wait(&self) -> Result<Reply> {
        match &self.state {
            State::Started(id) => {
                polling::follow(&self.connection.link, id, self.observer.clone(), None).await
            }
            State::Answered(reply) => Ok(reply.clone()),
        }
    }

    /// Asks the server to stop it.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let task = client.call("reindex", ()).start().await?;
    /// mcpfn::sleep(std::time::Duration::from_secs(60)).await;
    /// if task.status().await? == "working" {
    ///     task.cancel().await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn cancel(&self) -> Result<()> {
        let Some(id) = self.id() else { return Ok(()) };
        polling::ask(&self.connection.link, Method::CancelTask, id).await.map(drop)
    }
}
