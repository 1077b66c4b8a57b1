//! One request, with the same facts whatever its revision and transport.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use mcpfn_schema::conform::Rules;
use mcpfn_schema::fault::Faults;
use mcpfn_schema::input::Input;
use mcpfn_wire::client_info::{self, ClientInfo, TASKS};
use mcpfn_wire::envelope::{Envelope, Incoming};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::log_level::{self, LogLevel};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, ResultWriter, RpcResponse};
use mcpfn_wire::revision::Revision;
use mcpfn_wire::weight::tree_within;
use serde_json::{Value, json};

use super::item_info::ItemInfo;
use super::link::Link;
use super::server::{Runtime, Server};
use crate::base::budget::{Budget, UNCOUNTED, UNWEIGHED};
use crate::base::caller::Caller;
use crate::base::lock;
use crate::base::pool::{Held, Holder};
use crate::session::Session;
use crate::session::control::{Control, Controlled, LazyConversation};
use crate::session::event_log::Logged;
use crate::session::outbox::Outgoing;
use crate::store::Store;

pub(crate) struct Request {
    pub server: Server,
    pub envelope: Envelope,
    pub link: Link,
    pub revision: Revision,
    /// What it calls, reads or gets, once that has been found.
    pub item: OnceLock<Arc<ItemInfo>>,
    /// As a JSON object: a resource's URI variables, or arguments that came in another form.
    pub variables: OnceLock<String>,
    /// The arguments with those that its tool's transform adds.
    pub settled_arguments: OnceLock<String>,
    /// The tool that a `call_tool` named, if that could not be called.
    pub attempted: OnceLock<Box<str>>,
    /// A guard that runs after the call was admitted has kept its function from running.
    was_refused: AtomicBool,
    /// It has failed for lack of time or of threads, and not by its function's choice.
    pub has_run_out: AtomicBool,
    /// For what its arguments and answers take once parsed.
    parsed: Mutex<Vec<Held>>,
    /// A tool reported an error as its result.
    pub tool_failed: AtomicBool,
    /// A plain `fn` has been started for it, which nothing can interrupt.
    has_used_thread: AtomicBool,
    /// Set for a call that another call makes with `Ctx::call`.
    nesting: Option<Box<Nesting>>,
    control: Control,
    log_level: Option<LogLevel>,
    client: OnceLock<Box<ClientInfo>>,
}

/// What a request says of its client is kept as long as the request, so its tree must be small.
const MAX_CLIENT_WEIGHT: usize = 128 << 10;

struct Nesting {
    outer: Arc<Request>,
    /// Keeps its questions and steps apart from those of every other call in the request.
    key_prefix: String,
    /// What an event's function is asked about.
    entry: Option<Arc<Logged>>,
}

/// A request that no client sent, with `params` as JSON. There is none if a client's would have been
/// refused, as when it nests too deeply.
pub(crate) fn own_envelope(
    server: &Server,
    method: Method,
    params: impl Display,
) -> Option<Envelope> {
    let method = method.as_str();
    let message = format!(r#"{{"jsonrpc":"2.0","id":0,"method":"{method}","params":{params}}}"#);
    match Incoming::parse(message.into(), server.limits().into()) {
        Ok(Incoming::One(envelope)) => Some(envelope),
        _ => None,
    }
}

impl Request {
    /// A fault comes back as the response that reports it.
    pub(crate) fn new(
        server: &Server,
        envelope: Envelope,
        link: Link,
    ) -> Result<Arc<Request>, RpcResponse> {
        let refuse = |error: RpcError| error.response(envelope.id());
        let revision = link.revision_of(&envelope).map_err(refuse)?;
        let log_level = envelope.raw(Field::LogLevel).map(log_level::parse);
        let log_level = log_level.transpose().map_err(refuse)?;
        Ok(Arc::new(Request {
            server: server.clone(),
            envelope,
            link,
            revision,
            nesting: None,
            control: Control::default(),
            item: OnceLock::new(),
            variables: OnceLock::new(),
            settled_arguments: OnceLock::new(),
            attempted: OnceLock::new(),
            was_refused: AtomicBool::new(false),
            has_run_out: AtomicBool::new(false),
            parsed: Mutex::default(),
            tool_failed: AtomicBool::new(false),
            has_used_thread: AtomicBool::new(false),
            log_level,
            client: OnceLock::new(),
        }))
    }

    /// A call that `outer` makes, as the same caller and in the same conversation.
    pub(crate) fn nested(
        outer: &Arc<Request>,
        envelope: Envelope,
        key_prefix: String,
        entry: Option<Arc<Logged>>,
    ) -> Arc<Request> {
        Arc::new(Request {
            server: outer.server.clone(),
            envelope,
            link: outer.link.clone(),
            revision: outer.revision,
            item: OnceLock::new(),
            variables: OnceLock::new(),
            settled_arguments: OnceLock::new(),
            attempted: OnceLock::new(),
            was_refused: AtomicBool::new(false),
            has_run_out: AtomicBool::new(false),
            parsed: Mutex::default(),
            tool_failed: AtomicBool::new(false),
            has_used_thread: AtomicBool::new(false),
            nesting: Some(Box::new(Nesting { outer: outer.clone(), key_prefix, entry })),
            control: Control::default(),
            log_level: outer.log_level,
            client: OnceLock::new(),
        })
    }

    /// This request, and then each that it is nested in.
    fn chain(&self) -> impl Iterator<Item = &Request> {
        std::iter::successors(Some(self), |inner| Some(&*inner.nesting.as_ref()?.outer))
    }

    /// The request that the client sent.
    pub(crate) fn outermost(&self) -> &Request {
        self.chain().last().unwrap_or(self)
    }

    /// How many calls it is nested in.
    pub(crate) fn depth(&self) -> usize {
        self.chain().count() - 1
    }

    /// The key of one of its questions or steps, as the conversation knows it.
    pub(crate) fn full_key<'a>(&self, key: &'a str) -> Cow<'a, str> {
        match &self.nesting {
            Some(nesting) => format!("{}{key}", nesting.key_prefix).into(),
            None => key.into(),
        }
    }

    /// A nested call shares that of the request that the client sent.
    pub(crate) fn control(&self) -> &Control {
        &self.outermost().control
    }

    pub(crate) fn note_use_of_thread(&self) {
        self.chain().for_each(|request| request.has_used_thread.store(true, Ordering::Relaxed));
    }

    pub(crate) fn has_used_thread(&self) -> bool {
        self.has_used_thread.load(Ordering::Relaxed)
    }

    /// Whether nobody waits for its result any more.
    pub(crate) fn is_over(&self) -> bool {
        self.chain().any(|request| request.control.is_over())
    }

    /// Marks its handler as done with. A call that it is nested in goes on.
    pub(crate) fn end(&self) {
        self.control.end();
    }

    pub(crate) fn method(&self) -> Method {
        self.envelope.method().unwrap_or(Method::Unknown)
    }

    pub(crate) fn caller(&self) -> Option<&Caller> {
        self.link.caller.as_ref()
    }

    /// Whom its sessions, tasks and questions belong to.
    pub(crate) fn subject(&self) -> &str {
        Caller::subject_of(self.caller())
    }

    pub(crate) fn holder(&self) -> Holder {
        Holder::of(self.caller())
    }

    /// Counts it against the share of its item's upstream, if that has one.
    pub(crate) fn admit_to_upstream(
        &self,
        info: &ItemInfo,
    ) -> Result<impl Sized + use<>, RpcError> {
        let admit =
            |share| self.server.admission().admit_upstream_call(share, self.envelope.size());
        info.share().map(admit).transpose()
    }

    pub(crate) fn budget(&self) -> Budget {
        self.server.budget(self.caller())
    }

    /// Counts what a part of it will take once parsed, for as long as it lasts. `what` starts a sentence.
    pub(crate) fn make_room_to_parse(&self, what: &str, weight: usize) -> Result<(), RpcError> {
        self.server.limits().allow_parsing(what, weight)?;
        if weight > UNCOUNTED && self.envelope.size() > UNWEIGHED {
            lock(&self.parsed).push(self.budget().hold_for(self.envelope.size(), weight)?);
        }
        Ok(())
    }

    /// The store, with any new record as its caller's.
    pub(crate) fn store(&self) -> Store {
        self.server.store().for_owner(self.subject())
    }

    /// The arguments, or a resource's URI variables, as JSON text.
    pub(crate) fn arguments(&self) -> &str {
        self.settled_arguments.get().map_or_else(|| self.sent_arguments(), String::as_str)
    }

    /// The same, without those that a transform adds.
    pub(crate) fn sent_arguments(&self) -> &str {
        match self.variables.get() {
            Some(variables) => variables,
            None => self.envelope.raw(Field::Arguments).unwrap_or("{}"),
        }
    }

    /// Its arguments with their repairs made, and the faults that remain.
    pub(crate) fn conform_arguments(&self, input: &Input, rules: Rules) -> (Cow<'_, str>, Faults) {
        input.compiled.conform_ignoring(
            self.arguments(),
            rules,
            &Vec::from_iter(self.ignored_arguments()),
        )
    }

    pub(crate) fn ignored_arguments(&self) -> impl Iterator<Item = &str> {
        let mounts = self.item.get().into_iter().flat_map(|info| info.mounts());
        let lists = mounts.chain([&self.server]).map(|server| &server.settings().ignored_arguments);
        lists.flatten().map(String::as_str)
    }

    pub(crate) fn note_refusal(&self) {
        self.was_refused.store(true, Ordering::Relaxed);
    }

    pub(crate) fn was_refused(&self) -> bool {
        self.was_refused.load(Ordering::Relaxed)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.tool_failed.load(Ordering::Relaxed)
    }

    pub(crate) fn entry(&self) -> Option<&Logged> {
        self.nesting.as_ref()?.entry.as_deref()
    }

    /// The call that it is nested in.
    pub(crate) fn outer(&self) -> Option<&Request> {
        self.chain().nth(1)
    }

    pub(crate) fn client(&self) -> &ClientInfo {
        if let Some(nesting) = &self.nesting {
            return nesting.outer.client();
        }
        self.client.get_or_init(|| {
            let field = |field| tree_within(self.envelope.raw(field)?, MAX_CLIENT_WEIGHT).ok();
            Box::new(match (field(Field::Capabilities), &self.link.session) {
                (Some(capabilities), _) => {
                    let info = field(Field::ClientInfo).unwrap_or_default();
                    client_info::from_parts(&info, capabilities)
                }
                (None, Some(session)) => session.facts().client.clone(),
                (None, None) => ClientInfo::default(),
            })
        })
    }

    /// Fails unless the client supports the tasks extension.
    pub(crate) fn require_tasks(&self) -> Result<(), RpcError> {
        let why = || format!("This needs a client that supports the `{TASKS}` extension.");
        if !self.revision.is_stateless() {
            Err(RpcError::invalid_params(why()))
        } else if !client_info::has_tasks(self.client()) {
            Err(RpcError::missing_capability(why(), json!({"extensions": {TASKS: {}}})))
        } else {
            Ok(())
        }
    }

    /// The least level that the client wants to hear of.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        if self.revision.is_stateless() {
            return self.log_level;
        }
        // A bare request, as from curl, gets no messages, and so a plain reply.
        let session = self.link.session.as_ref()?;
        Some(session.facts().log_level.unwrap_or(LogLevel::Info))
    }

    pub(crate) fn session(&self) -> Result<&Session, RpcError> {
        let why = "This method needs a session: send `initialize`, then its `Mcp-Session-Id` with each request.";
        self.link.session.as_deref().ok_or_else(|| RpcError::invalid_request(why))
    }

    pub(crate) fn conversation(&self) -> MutexGuard<'_, LazyConversation> {
        self.control().conversation()
    }

    pub(crate) fn writer(&self) -> ResultWriter {
        ResultWriter::new(self.envelope.id())
    }

    pub(crate) fn finish(&self, writer: ResultWriter, result_type: ResultType) -> RpcResponse {
        writer.finish(self.revision, self.server.identity(), result_type, None)
    }

    /// A result with the members of `object`.
    pub(crate) fn result(&self, object: &Value, result_type: ResultType) -> RpcResponse {
        self.finish(self.writer().with(object), result_type)
    }

    /// An empty result.
    pub(crate) fn acknowledge(&self) -> RpcResponse {
        self.finish(self.writer(), ResultType::Complete)
    }
}

impl Controlled for Request {
    fn control(&self) -> &Control {
        Request::control(self)
    }

    fn has_id(&self, id: &str) -> bool {
        self.envelope.key(Field::Id).is_some_and(|own| own == id)
    }

    fn asks_on_session(&self) -> bool {
        !self.revision.is_stateless()
    }

    /// It is dropped if the call is over, or the client is far behind.
    fn notify(&self, text: String) {
        if let Some(outbox) = &self.link.outbox
            && !self.is_over()
            && let Ok(charge) = self.budget().charge(text.len())
        {
            let _ = outbox.try_send(Outgoing { text, charge });
        }
    }
}
