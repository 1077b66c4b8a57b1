//! The bounds on sizes, queues and waits.

use std::time::Duration;

use mcpfn_wire::envelope::ParseLimits;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::weight::{NoTree, tree_within};
use serde_json::Value;

/// The limits on sizes, counts and times, which bound what clients can make a server hold or wait
/// for.
///
/// Change them with `Builder::limits`. When a request is refused, the error names the field to
/// raise.
///
/// ```
/// use std::time::Duration;
///
/// let builder = mcpfn::Builder::new("notes", "1.0.0").dynamic().limits(|limits| {
///     limits.call_timeout = Duration::from_secs(30);
///     limits.max_message_size = 1 << 20;
/// });
/// assert_eq!(builder.build()?.limits().call_timeout, Duration::from_secs(30));
/// # Ok::<(), mcpfn::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one incoming message. Default: 16 MiB; at most 1 GiB.
    pub max_message_size: usize,
    /// Bytes in all the requests, replies and subscriptions that are held at one time. Default:
    /// 256 MiB, which grows with a larger `max_message_size`, to 16 times that.
    pub max_buffered_size: usize,
    /// Bytes that one call's arguments take once parsed, beyond their text. An answer may take a
    /// quarter of it. Default: 32 MiB, which grows with a larger `max_message_size`, to twice that.
    pub max_parsed_size: usize,
    /// Nesting of arrays and objects in a message. Default: 64; from 8 to 120.
    pub max_depth: usize,
    /// Bytes in a resource's URI. Default: 8 KiB.
    pub max_uri_size: usize,
    /// Calls, reads and gets running at once, and messages in a batch. Default: 1,024.
    pub max_in_flight: usize,
    /// Open streams of notifications. Default: 10,000.
    pub max_streams: usize,
    /// Resources that one stream or session subscribes to. Default: 1,000.
    pub max_subscriptions: usize,
    /// Tasks running at once in one process. Default: 1,000.
    pub max_tasks: usize,
    /// Replicas that may die under one resumable task before it fails. Default: 5.
    pub max_task_attempts: usize,
    /// Rounds of questions in one call. Default: 32.
    pub max_rounds: usize,
    /// Records of each kind (sessions, tasks, handles and so on) kept in memory. Past it, the
    /// caller who has most loses the one nearest to expiry. Default: 100,000.
    pub max_records: usize,
    /// Bytes in the records of each kind, with the same effect. Default: 256 MiB.
    pub max_stored_size: usize,
    /// Bytes in the JSON of one `SessionState` or `Handle`. Default: 1 MiB.
    pub max_state_size: usize,
    /// Handles that one caller holds. Default: 10,000.
    pub max_handles: usize,
    /// Bytes in the later pages of results that are kept for one caller. Past it, their oldest
    /// results are dropped. Default: 64 MiB.
    pub max_paged_size: usize,
    /// Bytes in the messages that one process keeps in case they must be sent again. Default: 256
    /// MiB.
    pub max_replay_size: usize,
    /// The bytes of the SQLite file. Default: 2 GiB.
    pub max_sqlite_size: usize,
    /// The processes and connections that a gateway keeps for single callers or sessions. Default:
    /// 512.
    pub max_upstream_connections: usize,
    /// How many occurrences of each event are kept for clients that are behind. Fewer are, if they would take
    /// over 32 MiB. Default: 100,000.
    pub max_events: usize,
    /// Webhook subscriptions, of which one caller can have a hundredth. Default: 10,000.
    pub max_webhooks: usize,
    /// Items in one page of a list. Default: 1,000.
    pub page_size: usize,
    /// How long a call may run, unless its tool has a `timeout`. Default: 10 minutes.
    pub call_timeout: Duration,
    /// How long a question waits for its answer. Default: 30 minutes.
    pub answer_timeout: Duration,
    /// How long a task may run and be fetched, from its creation. Default: 24 hours.
    pub task_ttl: Duration,
    /// How long an HTTP session lasts, from its `initialize`. Default: 30 days.
    pub session_ttl: Duration,
    /// How long a `Handle` lasts, from its last change. Default: 24 hours.
    pub handle_ttl: Duration,
    /// How long the later pages of a result are kept. Default: 1 hour.
    pub page_ttl: Duration,
    /// How long a message is kept in case it must be sent again. Default: 5 minutes.
    pub replay_ttl: Duration,
    /// How long a gateway keeps a caller's process or connection that is not used. Default: 30
    /// minutes.
    pub upstream_idle_timeout: Duration,
    /// How long a replica may be silent before the others treat it as dead. Give every replica the
    /// same value. Default: 15 seconds; at least 1.
    pub lease: Duration,
    /// How long running calls and tasks get to finish when the server stops. Default: 10 seconds.
    pub shutdown_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        const MINUTE: Duration = Duration::from_secs(60);
        Limits {
            max_message_size: 16 << 20,
            max_buffered_size: 256 << 20,
            max_parsed_size: 32 << 20,
            max_depth: 64,
            max_uri_size: 8 << 10,
            max_in_flight: 1024,
            max_streams: 10_000,
            max_subscriptions: 1000,
            max_tasks: 1000,
            max_task_attempts: 5,
            max_rounds: 32,
            max_records: 100_000,
            max_stored_size: 256 << 20,
            max_state_size: 1 << 20,
            max_handles: 10_000,
            max_paged_size: 64 << 20,
            max_replay_size: 256 << 20,
            max_sqlite_size: 2 << 30,
            max_upstream_connections: 512,
            max_events: 100_000,
            max_webhooks: 10_000,
            page_size: 1000,
            call_timeout: 10 * MINUTE,
            answer_timeout: 30 * MINUTE,
            task_ttl: 24 * 60 * MINUTE,
            session_ttl: 30 * 24 * 60 * MINUTE,
            handle_ttl: 24 * 60 * MINUTE,
            page_ttl: 60 * MINUTE,
            replay_ttl: 5 * MINUTE,
            upstream_idle_timeout: 30 * MINUTE,
            lease: Duration::from_secs(15),
            shutdown_timeout: Duration::from_secs(10),
        }
    }
}

impl Limits {
    /// Reports unworkable values, and lowers "no limit" values to ones that cannot overflow.
    pub(crate) fn check(&mut self) -> Vec<String> {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let mut faults = Vec::new();
        // serde_json stops at a depth of 128.
        if !(8..=120).contains(&self.max_depth) {
            faults.push("`Limits::max_depth` must be from 8 to 120".to_owned());
        }
        if self.lease < Duration::from_secs(1) {
            faults.push("`Limits::lease` must be at least a second".to_owned());
        }
        self.max_message_size = self.max_message_size.min(1 << 30);
        let defaults = Limits::default();
        for (size, default, messages) in [
            (&mut self.max_buffered_size, defaults.max_buffered_size, 16),
            (&mut self.max_parsed_size, defaults.max_parsed_size, 2),
        ] {
            if *size == default {
                *size = default.max(self.max_message_size.saturating_mul(messages));
            }
        }
        for (name, count) in [
            ("max_in_flight", &mut self.max_in_flight),
            ("max_streams", &mut self.max_streams),
            ("max_tasks", &mut self.max_tasks),
            ("max_records", &mut self.max_records),
            ("max_handles", &mut self.max_handles),
            ("max_upstream_connections", &mut self.max_upstream_connections),
            ("max_events", &mut self.max_events),
            ("page_size", &mut self.page_size),
        ] {
            *count = (*count).min(1 << 28);
            if *count == 0 {
                faults.push(format!("`Limits::{name}` must be at least 1"));
            }
        }
        for wait in [
            &mut self.call_timeout,
            &mut self.answer_timeout,
            &mut self.task_ttl,
            &mut self.session_ttl,
            &mut self.handle_ttl,
            &mut self.page_ttl,
            &mut self.replay_ttl,
            &mut self.upstream_idle_timeout,
            &mut self.lease,
            &mut self.shutdown_timeout,
        ] {
            *wait = (*wait).min(CENTURY);
        }
        faults
    }

    /// How often a replica shows that it is alive.
    pub(crate) fn heartbeat(&self) -> Duration {
        self.lease / 5
    }

    /// A handler and its conversation each have a copy of an answer, so it must be the smaller.
    pub(crate) fn max_answer_weight(&self) -> usize {
        self.max_parsed_size / 4
    }

    /// `what` starts a sentence.
    pub(crate) fn allow_parsing(&self, what: &str, weight: usize) -> Result<(), RpcError> {
        let most = self.max_parsed_size;
        if weight <= most {
            return Ok(());
        }
        Err(RpcError::invalid_params(format!(
            "{what} have so many parts that they would take {weight} bytes, over the limit of {most} (`Limits::max_parsed_size`). Send less at a time."
        )))
    }

    /// A client's answers as a tree, or why they cannot be one.
    pub(crate) fn parse_answer(&self, raw: &str) -> Result<Value, String> {
        tree_within(raw, self.max_answer_weight()).map_err(|fault| match fault {
            NoTree::TooHeavy => "it has too many parts (`Limits::max_parsed_size`)".to_owned(),
            NoTree::Unreadable(error) => format!("it cannot be read: {error}"),
        })
    }

    pub(crate) fn allow_subscriptions(&self, count: usize) -> Result<(), RpcError> {
        if count <= self.max_subscriptions {
            return Ok(());
        }
        Err(self.too_many_subscriptions())
    }

    pub(crate) fn too_many_subscriptions(&self) -> RpcError {
        let most = self.max_subscriptions;
        RpcError::invalid_params(format!(
            "More than {most} subscriptions (`Limits::max_subscriptions`)."
        ))
    }
}

impl From<&Limits> for ParseLimits {
    fn from(limits: &Limits) -> ParseLimits {
        ParseLimits { max_depth: limits.max_depth, max_batch: limits.max_in_flight }
    }
}
