//! What a proxy needs of a client: single rounds as JSON text, and a call's own questions.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use mcpfn_wire::json::{self, Members};
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::method::Method;
use mcpfn_wire::shared::BoxFuture;

pub use crate::attribution::Relay;
use crate::client::Client;
use crate::error::Result;
#[cfg(feature = "oauth")]
pub use crate::oauth::in_halves::{begin_login, finish_login};
use crate::reply::Reply;
use crate::request::{Request, push_member};
use crate::router::Observer;
use crate::transport::Transport;
use crate::util::member;
#[cfg(feature = "process")]
pub use crate::{
    builder::confined,
    confinement::Confinement,
    program::{located, words_of},
    transport::group::Group,
};
use crate::{call, polling, rounds};

/// One round of a call, a read or a get. Its parts are JSON text.
#[allow(missing_docs)]
pub struct Forward<'a> {
    pub method: Method,
    pub target: &'a str,
    pub members: &'a [(&'static str, &'a str)],
    pub meta: &'a Members<'a>,
    /// Those of the proxy's own client. Only a stateless server is told them, and the log level.
    pub capabilities: &'a str,
    pub log_level: Option<LogLevel>,
    pub wants_progress: bool,
}

/// What came of a round.
#[allow(missing_docs)]
pub enum Forwarded {
    Complete(Reply),
    InputRequired(Reply),
    /// The id of the task that the call has become.
    Task(String),
}

fn progress_to(relay: &Arc<dyn Relay>) -> Observer {
    let relay = relay.clone();
    Arc::new(move |method, params| {
        if method == "notifications/progress" {
            relay.notify(method, params);
        }
    })
}

/// What a proxy asks of a client.
pub trait Relaying {
    /// Sends one round.
    fn forward(&self, forward: Forward, relay: Arc<dyn Relay>) -> BoxFuture<Result<Forwarded>>;
    /// Follows a task to its end. Dropping this cancels the task.
    fn follow(&self, id: String, relay: Arc<dyn Relay>) -> BoxFuture<Result<Forwarded>>;
    /// The JSON text of each item of a list, as it is now.
    fn definitions(&self, method: Method) -> impl Future<Output = Result<Vec<String>>> + Send;
    /// Whether a forwarded request is under way.
    fn is_relaying(&self) -> bool;
    /// Whether the server can tell this client's requests from another's with the same credentials.
    fn has_session(&self) -> bool;
    /// False over HTTP, where only a request shows that the server has gone.
    fn notices_its_end(&self) -> bool;
    /// How often the server has forgotten its session, which was then replaced.
    fn sessions_lost(&self) -> u64;
}

impl Relaying for Client {
    fn forward(&self, forward: Forward, relay: Arc<dyn Relay>) -> BoxFuture<Result<Forwarded>> {
        let mut request = Request::on(forward.method, forward.target);
        for (key, raw) in forward.members {
            push_member(&mut request.members, key, raw);
        }
        for (key, raw) in forward.meta {
            push_member(&mut request.meta, key, raw);
        }
        request.members = json::on_one_line(request.members);
        request.meta = json::on_one_line(request.meta);
        if self.connection.link.is_stateless() {
            let identity = &self.connection.link.identity_meta;
            let mut standing =
                String::with_capacity(identity.len() + forward.capabilities.len() + 128);
            standing.push_str(identity);
            standing.push_str(r#","io.modelcontextprotocol/clientCapabilities":"#);
            standing.push_str(forward.capabilities);
            if let Some(level) =
                forward.log_level.and_then(|level| serde_json::to_string(&level).ok())
            {
                standing.push_str(r#","io.modelcontextprotocol/logLevel":"#);
                standing.push_str(&level);
            }
            request.standing_meta = Some(standing);
        }
        let observer = forward.wants_progress.then(|| progress_to(&relay));
        request.relay = Some(relay);
        let Client { connection, catalog } = self.clone();
        Box::pin(async move {
            let asks_for_task = call::ask_for_old_task(&catalog, &mut request, false).await;
            let reply = rounds::send(&catalog, &mut request, observer).await?;
            // Searching the text is many times quicker than passing over its members.
            let may_go_on = connection.link.is_stateless()
                && [r#""input_required""#, r#""task""#]
                    .iter()
                    .any(|raw| reply.json().contains(raw));
            let result_type = may_go_on.then(|| member(reply.json(), "resultType")).flatten();
            match (result_type, asks_for_task.then(|| member(reply.json(), "task")).flatten()) {
                (Some(r#""input_required""#), _) => Ok(Forwarded::InputRequired(reply)),
                (Some(r#""task""#), _) => polling::id_of(reply.json()).map(Forwarded::Task),
                (_, Some(task)) => polling::id_of(task).map(Forwarded::Task),
                _ => Ok(Forwarded::Complete(reply)),
            }
        })
    }

    fn follow(&self, id: String, relay: Arc<dyn Relay>) -> BoxFuture<Result<Forwarded>> {
        let following = polling::follow_or_cancel(
            self.connection.clone(),
            id,
            Some(progress_to(&relay)),
            Some(relay),
        );
        Box::pin(async { following.await.map(Forwarded::Complete) })
    }

    async fn definitions(&self, method: Method) -> Result<Vec<String>> {
        self.connection.link.router.cache.clear();
        self.catalog.list(method).await
    }

    fn is_relaying(&self) -> bool {
        self.connection.link.router.is_relaying()
    }

    fn has_session(&self) -> bool {
        let link = &self.connection.link;
        !link.is_stateless() || link.transport.may_hold_state()
    }

    fn notices_its_end(&self) -> bool {
        matches!(self.connection.link.transport, Transport::Stream(_))
    }

    fn sessions_lost(&self) -> u64 {
        self.connection.link.sessions_lost.load(Ordering::SeqCst)
    }
}
