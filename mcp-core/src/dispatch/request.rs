//! One request, with the same facts whatever its revision and transport.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::Value;
use tokio::sync::{Notify, mpsc};

use crate::conversation::Conversation;
use crate::state::session::Session;
use crate::wire::envelope::{Field, Incoming, Message, Method, tree};
use crate::wire::reply::{Reply, ResultType, ResultWriter, RpcError, Status};
use crate::{Caller, ClientInfo, Ctx, ItemInfo, LogLevel, Revision, Server, lock};

/// How many messages may wait for a client. Past it, progress and log messages are dropped.
pub const OUTBOX_CAPACITY: usize = 1024;

/// What a transport knows about a request, beyond its text.
#[derive(Clone, Default)]
#[allow(missing_docs)]
pub struct Link {
    pub session: Option<Arc<Session>>,
    /// The revision that a header states.
    pub revision: Option<Revision>,
    /// Takes the messages that precede the reply; `None` if the client cannot receive any.
    pub outbox: Option<mpsc::Sender<String>>,
    pub caller: Option<Caller>,
    /// Whatever the transport offers to handlers.
    pub data: Option<Arc<dyn Any + Send + Sync>>,
}

impl Link {
    pub(crate) fn subject(&self) -> &str {
        self.caller.as_ref().map_or("", Caller::subject)
    }

    /// The revision of a message that does not name its own.
    pub(crate) fn standing_revision(&self) -> Revision {
        let agreed = self.session.as_ref().and_then(|session| lock(&session.facts).revision);
        agreed.or(self.revision).unwrap_or(Revision::UNSTATED)
    }

    fn revision_of(&self, message: &Message) -> Result<Revision, RpcError> {
        let lacks = |field: Field, what: &str| {
            RpcError::invalid_params(format!("`params._meta` needs `{}`, {what}.", field.key()))
                .status(Status::BadRequest)
        };
        let Some(date) = message.text(Field::Version) else {
            let is_stateless = self.revision.is_some_and(Revision::is_stateless)
                || message.raw(Field::Capabilities).is_some();
            return match message.method() {
                Some(Method::Initialize) => Ok(Revision::UNSTATED),
                _ if is_stateless || message.raw(Field::Version).is_some() => {
                    Err(lacks(Field::Version, "a string"))
                }
                Some(Method::Discover) => Ok(Revision::LATEST),
                _ => Ok(self.standing_revision()),
            };
        };
        let revision =
            Revision::parse(&date).ok_or_else(|| RpcError::unsupported_version(&date))?;
        if revision.is_stateless()
            && !message.raw(Field::Capabilities).is_some_and(|raw| raw.starts_with('{'))
        {
            return Err(lacks(Field::Capabilities, "an object"));
        }
        Ok(revision)
    }
}

pub struct Request {
    pub server: Server,
    pub message: Message,
    pub link: Link,
    pub revision: Revision,
    pub entry: OnceLock<Arc<ItemInfo>>,
    /// A resource's URI variables, as a JSON object.
    pub variables: OnceLock<String>,
    /// A tool reported an error as its result.
    pub tool_failed: AtomicBool,
    /// Wakes the code that drives the handler, to look at the conversation.
    pub attention: Notify,
    pub cancellation: Notify,
    log_level: Option<LogLevel>,
    client: OnceLock<Box<ClientInfo>>,
    conversation: Mutex<Conversation>,
    over: AtomicBool,
}

impl Request {
    pub fn new(server: &Server, message: Message, link: Link) -> Result<Arc<Request>, Reply> {
        let revision = link.revision_of(&message).map_err(|error| error.reply(message.id()))?;
        let log_level = message
            .raw(Field::LogLevel)
            .map(log_level)
            .transpose()
            .map_err(|error| error.reply(message.id()))?;
        Ok(Arc::new(Request {
            server: server.clone(),
            message,
            link,
            revision,
            entry: OnceLock::new(),
            variables: OnceLock::new(),
            tool_failed: AtomicBool::new(false),
            attention: Notify::new(),
            cancellation: Notify::new(),
            log_level,
            client: OnceLock::new(),
            conversation: Mutex::default(),
            over: AtomicBool::new(false),
        }))
    }

    pub fn method(&self) -> Method {
        self.message.method().unwrap_or(Method::Unknown)
    }

    /// The arguments, or a resource's URI variables, as JSON text.
    pub fn arguments(&self) -> &str {
        self.variables
            .get()
            .map(String::as_str)
            .or(self.message.raw(Field::Arguments))
            .unwrap_or("{}")
    }

    pub fn client(&self) -> &ClientInfo {
        self.client.get_or_init(|| {
            let field = |field| self.message.raw(field).and_then(|raw| tree(raw).ok());
            Box::new(match (field(Field::Capabilities), &self.link.session) {
                (Some(capabilities), _) => {
                    ClientInfo::new(&field(Field::ClientInfo).unwrap_or_default(), capabilities)
                }
                (None, Some(session)) => lock(&session.facts).client.clone(),
                (None, None) => ClientInfo::default(),
            })
        })
    }

    /// The least level that the client wants to hear of.
    pub fn log_level(&self) -> Option<LogLevel> {
        if self.revision.is_stateless() {
            return self.log_level;
        }
        // A bare request, as from curl, gets no messages, and so a plain reply.
        self.link
            .session
            .as_ref()
            .map(|session| lock(&session.facts).log_level.unwrap_or(LogLevel::Info))
    }

    pub fn session(&self) -> Result<&Session, RpcError> {
        let why = "This method needs a session: send `initialize`, then its `Mcp-Session-Id` with each request.";
        self.link.session.as_deref().ok_or_else(|| RpcError::invalid_request(why))
    }

    pub fn conversation(&self) -> MutexGuard<'_, Conversation> {
        lock(&self.conversation)
    }

    /// Sends a notification, unless the call is over or the client is far behind.
    pub fn notify(&self, text: String) {
        if let Some(outbox) = self.link.outbox.as_ref().filter(|_| !self.is_over()) {
            let _ = outbox.try_send(text);
        }
    }

    pub fn is_over(&self) -> bool {
        self.over.load(Ordering::Relaxed)
    }

    /// Marks the handler as done with, so that whatever it left running stops talking.
    pub fn end(&self) {
        self.over.store(true, Ordering::Relaxed);
        self.conversation().end();
    }

    /// Stops the call, without letting the handler run any further.
    pub fn cancel(&self) {
        self.over.store(true, Ordering::Relaxed);
        self.cancellation.notify_one();
    }

    pub fn writer(&self) -> ResultWriter {
        ResultWriter::new(self.message.id())
    }

    pub fn finish(&self, writer: ResultWriter, result_type: ResultType) -> Reply {
        writer.finish(self.revision, &self.server.0.identity, result_type, None)
    }

    /// A result with the members of `object`.
    pub fn result(&self, object: &Value, result_type: ResultType) -> Reply {
        self.finish(self.writer().with(object), result_type)
    }

    pub fn acknowledge(&self) -> Reply {
        self.finish(self.writer(), ResultType::Complete)
    }
}

pub fn log_level(raw: &str) -> Result<LogLevel, RpcError> {
    let why =
        "A log level is one of debug, info, notice, warning, error, critical, alert and emergency.";
    serde_json::from_str(raw).map_err(|_| RpcError::invalid_params(why))
}

impl Ctx {
    /// A context outside any request, whose questions have these answers and no others.
    #[doc(hidden)]
    pub fn standing_alone(server: &Server, answers: Vec<(String, Value)>) -> Option<Ctx> {
        let capabilities = serde_json::json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
        let meta = serde_json::json!({Field::Version.key(): Revision::LATEST.as_str(), Field::Capabilities.key(): capabilities});
        let message = serde_json::json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"_meta": meta}});
        let Incoming::One(message) =
            Incoming::parse(message.to_string().into(), server.limits()).ok()?
        else {
            return None;
        };
        let request = Request::new(
            server,
            message,
            Link { caller: Some(Caller::local()), ..Link::default() },
        )
        .ok()?;
        answers
            .into_iter()
            .for_each(|(key, answer)| request.conversation().carried.presume(key, answer));
        request.conversation().end();
        Some(Ctx(request))
    }
}
