//! The occurrences of one event, as the store keeps them and as this process has last seen them.
//!
//! A log that is lost starts again from its first position. So each entry has a random mark, a cursor
//! names an entry by its position and its mark, and a cursor whose entry is not there means a gap. An entry
//! with no payload is added whenever a process needs to learn where the log ends.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use mcpfn_store::backend::{Entry, Table};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::{self, find_member, quoted};
use mcpfn_wire::shared::boxed;
use tokio::sync::watch;

use super::bus::Bus;
use crate::base::lock;
use crate::store::Store;
use crate::store::seal::random_id;

const VERSION: &str = "1";
/// A log to which nothing is added for this long is forgotten.
const TTL: Duration = Duration::from_secs(7 * 24 * 3600);
const LARGEST_LOG: usize = 32 << 20;
const LARGEST_CACHE: usize = 4 << 20;
const PAGE: usize = 100;
/// A replica may miss word of an entry, so it also looks by itself.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// One entry.
pub(crate) struct Logged {
    position: u64,
    pub cursor: String,
    pub occurrence: Option<Occurrence>,
    /// Its format is a later release's.
    pub is_unreadable: bool,
}

pub(crate) struct Occurrence {
    pub time: SystemTime,
    /// Its `eventId`, `timestamp` and `data`, as members of an object.
    pub members: Arc<str>,
    pub data: String,
    /// All subscribers share one reading of it.
    pub payload: OnceLock<Option<Arc<dyn Any + Send + Sync>>>,
}

pub(crate) struct Read {
    pub entries: Vec<Arc<Logged>>,
    /// Some that came after the cursor may have gone.
    pub has_gap: bool,
    pub has_more: bool,
}

pub(crate) struct EventLog {
    name: String,
    store: Store,
    bus: Arc<Bus>,
    most: usize,
    usual_size: AtomicUsize,
    /// The log's end, with no holes.
    latest: Mutex<VecDeque<Arc<Logged>>>,
    /// It is held while the store is read, and has the bytes of `latest`.
    catching_up: tokio::sync::Mutex<usize>,
    grown: watch::Sender<()>,
    is_followed: AtomicBool,
}

pub(crate) fn occurrence_members(id: &str, time: SystemTime, data: &str) -> String {
    // The formatter fails outside the years 1970 to 9999.
    let time = time.clamp(
        SystemTime::UNIX_EPOCH,
        SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799),
    );
    format!(
        r#""eventId":{},"timestamp":"{}","data":{data}"#,
        quoted(id),
        humantime::format_rfc3339_millis(time)
    )
}

impl Logged {
    fn of(Entry { position, text }: Entry) -> Arc<Logged> {
        let member = |key| find_member(&text, key);
        let text_of = |key| member(key).and_then(json::text).unwrap_or_default();
        let is_unreadable = member("version") != Some(VERSION);
        let occurrence = member("data").filter(|_| !is_unreadable).map(|data| {
            let time =
                humantime::parse_rfc3339(&text_of("timestamp")).unwrap_or(SystemTime::UNIX_EPOCH);
            let members = occurrence_members(&text_of("eventId"), time, data).into();
            Occurrence { time, members, data: data.to_owned(), payload: OnceLock::new() }
        });
        Arc::new(Logged {
            position,
            cursor: format!("{position}.{}", text_of("mark")),
            occurrence,
            is_unreadable,
        })
    }

    fn size(&self) -> usize {
        256 + self.occurrence.as_ref().map_or(0, |one| 3 * one.data.len())
    }
}

fn position_of(cursor: &str) -> u64 {
    cursor
        .split('.')
        .next()
        .and_then(|digits| digits.parse::<u64>().ok())
        .filter(|at| *at < 1 << 53)
        .unwrap_or_default()
}

impl EventLog {
    pub(crate) fn new(name: &str, store: Store, bus: Arc<Bus>, most: usize) -> EventLog {
        EventLog {
            name: name.to_owned(),
            store,
            bus,
            most,
            usual_size: AtomicUsize::new(1),
            latest: Mutex::default(),
            catching_up: Default::default(),
            grown: watch::Sender::new(()),
            is_followed: AtomicBool::new(false),
        }
    }

    fn signal(&self) -> String {
        format!("event:{}", self.name)
    }

    /// `members` are those of [`occurrence_members`].
    pub(crate) async fn add(&self, members: &str) -> Result<(), RpcError> {
        self.usual_size.store((self.usual_size.load(Relaxed) * 15 + members.len()) / 16, Relaxed);
        self.append(&format!(",{members}")).await?;
        self.bus.stored(&self.signal());
        Ok(())
    }

    async fn append(&self, rest: &str) -> Result<Entry, RpcError> {
        let text = format!(r#"{{"version":{VERSION},"mark":"{:.12}"{rest}}}"#, random_id());
        let keep = self.most.min(LARGEST_LOG / self.usual_size.load(Relaxed).max(1)) + 1;
        let position =
            self.store.append_within(Table::EventLogs, &self.name, text.clone(), keep, TTL).await?;
        Ok(Entry { position, text })
    }

    /// Reads what has been added by now, and gives the cursor of the log's end.
    pub(crate) async fn end(&self) -> Result<String, RpcError> {
        let mut bytes = self.catching_up.lock().await;
        loop {
            let last = lock(&self.latest).back().map(|last| last.cursor.clone());
            let read = match &last {
                Some(last) => Some(self.stored_after(last).await?).filter(|read| !read.has_gap),
                None => None,
            };
            let Read { entries, has_gap, has_more } = match read {
                Some(read) => read,
                None => Read {
                    entries: vec![Logged::of(self.append("").await?)],
                    has_gap: true,
                    has_more: false,
                },
            };
            let mut latest = lock(&self.latest);
            if has_gap {
                (*latest, *bytes) = Default::default();
            }
            if !entries.is_empty() {
                *bytes += entries.iter().map(|entry| entry.size()).sum::<usize>();
                latest.extend(entries);
                self.grown.send_replace(());
            }
            while *bytes > LARGEST_CACHE && latest.len() > 1 {
                *bytes -= latest.pop_front().map_or(0, |oldest| oldest.size());
            }
            if !has_more {
                return Ok(latest.back().map(|last| last.cursor.clone()).unwrap_or_default());
            }
        }
    }

    /// Some of what comes after `cursor`, as of the last call of [`end`](EventLog::end) or later.
    pub(crate) async fn after(&self, cursor: &str) -> Result<Read, RpcError> {
        let cached = || {
            let latest = lock(&self.latest);
            let index =
                usize::try_from(position_of(cursor).checked_sub(latest.front()?.position)?).ok()?;
            (latest.get(index)?.cursor == cursor).then(|| Read {
                entries: latest.range(index + 1..).take(PAGE).cloned().collect(),
                has_gap: false,
                has_more: latest.len() > index + 1 + PAGE,
            })
        };
        if let Some(read) = cached() {
            return Ok(read);
        }
        let read = Box::pin(self.stored_after(cursor)).await?;
        if !read.has_gap {
            return Ok(read);
        }
        // All that is kept is newer than an entry which has gone. A cursor that is not ours gets the same.
        Box::pin(self.end()).await?;
        let entries = Vec::from_iter(self.range(0).await?.into_iter().map(Logged::of));
        Ok(Read { has_more: entries.len() > PAGE, entries, has_gap: true })
    }

    async fn stored_after(&self, cursor: &str) -> Result<Read, RpcError> {
        let entries = self.range(position_of(cursor).saturating_sub(1)).await?;
        let has_more = entries.len() > PAGE;
        let mut entries = entries.into_iter().map(Logged::of);
        let has_gap = entries.next().is_none_or(|own| own.cursor != cursor);
        Ok(Read { entries: entries.collect(), has_gap, has_more })
    }

    async fn range(&self, after: u64) -> Result<Vec<Entry>, RpcError> {
        self.store.range(Table::EventLogs, &self.name, after, PAGE + 1).await
    }

    /// Has its readers look again, although nothing was added.
    pub(crate) fn wake_readers(&self) {
        self.grown.send_replace(());
    }

    /// It changes whenever the log has grown. One task reads the store for all who wait.
    pub(crate) fn changes(self: &Arc<Self>) -> watch::Receiver<()> {
        let changes = self.grown.subscribe();
        if !self.is_followed.swap(true, Relaxed) {
            let (log, watch) = (Arc::downgrade(self), self.bus.watchers.watch(vec![self.signal()]));
            tokio::spawn(boxed(async move {
                while let Some(log) = log.upgrade() {
                    if log.grown.receiver_count() > 0 {
                        // Its readers learn of a store that is down when they next use it.
                        let _ = log.end().await;
                    }
                    drop(log);
                    watch.changed(LOOK_INTERVAL).await;
                }
            }));
        }
        changes
    }
}
