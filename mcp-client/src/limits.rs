//! The bounds that a client holds a server to.

use std::time::Duration;

/// How much a client takes from a server, and how long it waits. When a limit is passed, the error
/// names it.
///
/// ```
/// let builder = mcpfn::client::Client::builder().limits(|limits| {
///     limits.request_timeout = std::time::Duration::from_secs(30);
///     limits.max_pages = 10;
/// });
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of one message from the server. Default: 64 MiB.
    pub max_message_size: usize,
    /// The memory that one message, or all the pages of a list, would take once parsed. Default:
    /// 256 MiB.
    pub max_parsed_size: usize,
    /// The pages of one list. Default: 1,000.
    pub max_pages: usize,
    /// The changes that wait, unread, in one subscription. Default: 1,024.
    pub max_queued_notifications: usize,
    /// How often one call may come back for answers. Default: 32.
    pub max_rounds: usize,
    /// The server's questions that are being answered at once. Default: 64.
    pub max_open_questions: usize,
    /// The bytes of results that are kept because of the server's cache hints. Default: 16 MiB.
    /// Zero keeps none.
    pub max_cache_size: usize,
    /// How long connecting may take, apart from a login. Default: 60 seconds.
    pub connect_timeout: Duration,
    /// How long a request may go without a reply. The time starts afresh after a question or a
    /// login. Default: 10 minutes.
    pub request_timeout: Duration,
    /// How long a request may take with its questions, and how long a task is waited for. Default:
    /// 24 hours.
    pub total_timeout: Duration,
    /// The longest wait between two polls of a task, whatever its server suggests. Default: 1 minute.
    pub max_poll_interval: Duration,
    /// How long a person has to log in. Default: 5 minutes.
    pub login_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        const MINUTE: Duration = Duration::from_secs(60);
        Limits {
            max_message_size: 64 << 20,
            max_parsed_size: 256 << 20,
            max_pages: 1000,
            max_queued_notifications: 1024,
            max_rounds: 32,
            max_open_questions: 64,
            max_cache_size: 16 << 20,
            connect_timeout: MINUTE,
            request_timeout: 10 * MINUTE,
            total_timeout: 24 * 60 * MINUTE,
            max_poll_interval: MINUTE,
            login_timeout: 5 * MINUTE,
        }
    }
}
