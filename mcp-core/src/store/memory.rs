//! The backend of a server that has no replicas.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::base::lock;
use crate::store::backend::{
    Backend, Condition, Entry, Inbox, KeyPage, Outcome, Record, Table, Write,
};

const KEYS_IN_PAGE: usize = 100;

/// Records in this process's memory.
pub struct Memory {
    tables: Mutex<HashMap<Table, Records>>,
    max_records: usize,
    max_bytes: usize,
}

/// The records of one table.
#[derive(Default)]
struct Records {
    by_key: BTreeMap<String, Stored>,
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
}

struct Stored {
    record: Record,
    expires: Instant,
    /// The size of its fields and values.
    bytes: usize,
}

impl Memory {
    /// Holds up to `max_records` and `max_bytes` in each table.
    pub fn new(max_records: usize, max_bytes: usize) -> Memory {
        Memory { tables: Mutex::default(), max_records, max_bytes }
    }

    /// Locks a table, and drops what has expired from it.
    fn with_table<T>(&self, table: Table, work: impl FnOnce(&mut Records) -> T) -> T {
        let mut tables = lock(&self.tables);
        let records = tables.entry(table).or_default();
        records.shrink_to(self.max_records, self.max_bytes);
        work(records)
    }

    /// Lets `change` at a record, which is empty if it does not exist.
    fn change<T>(&self, table: Table, key: &str, change: impl FnOnce(&mut Stored) -> T) -> T {
        self.with_table(table, |records| {
            let mut stored = records.remove(key).unwrap_or_else(Stored::empty);
            let outcome = change(&mut stored);
            if !stored.record.is_empty() {
                // Room is made first, so that the record just written is not the one to go.
                let other_records = self.max_records.saturating_sub(1);
                let other_bytes = self.max_bytes.saturating_sub(stored.bytes);
                records.shrink_to(other_records, other_bytes);
                records.insert(key, stored);
            }
            outcome
        })
    }
}

impl Stored {
    fn empty() -> Stored {
        Stored { record: Record::new(), expires: Instant::now(), bytes: 0 }
    }

    fn set(&mut self, field: String, value: String, ttl: Duration) {
        self.unset(&field);
        self.bytes += field.len() + value.len();
        self.record.insert(field, value);
        self.expires = Instant::now() + ttl;
    }

    fn unset(&mut self, field: &str) {
        if let Some(value) = self.record.remove(field) {
            self.bytes -= field.len() + value.len();
        }
    }

    fn apply(&mut self, write: Write) {
        match write {
            Write::SetOnce { field, ttl, .. } if self.record.contains_key(&field) => {
                self.expires = Instant::now() + ttl;
            }
            Write::Set { field, value, ttl } | Write::SetOnce { field, value, ttl } => {
                self.set(field, value, ttl);
            }
            Write::Unset { field } => self.unset(&field),
            Write::Delete => *self = Stored::empty(),
        }
    }

    fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Equals { field, value } => self.record.get(field) == value.as_ref(),
            Condition::HasRoomFor { field, max_fields } => {
                self.record.contains_key(field) || self.record.len() < *max_fields
            }
        }
    }

    fn last_position(&self) -> u64 {
        self.record.get("last").and_then(|last| last.parse().ok()).unwrap_or_default()
    }

    fn entries_after(&self, after: u64) -> impl Iterator<Item = Entry> {
        let last = self.last_position();
        let kept = self.record.len().saturating_sub(1) as u64;
        let first = after.max(last.saturating_sub(kept)).saturating_add(1);
        (first..=last).filter_map(|position| {
            Some(Entry { position, text: self.record.get(&position.to_string())?.clone() })
        })
    }
}

impl Records {
    fn insert(&mut self, key: &str, stored: Stored) {
        self.bytes += stored.bytes;
        self.by_expiry.insert((stored.expires, key.to_owned()));
        self.by_key.insert(key.to_owned(), stored);
    }

    fn remove(&mut self, key: &str) -> Option<Stored> {
        let (key, stored) = self.by_key.remove_entry(key)?;
        self.by_expiry.remove(&(stored.expires, key));
        self.bytes -= stored.bytes;
        Some(stored)
    }

    /// Drops what has expired, and then what is nearest to expiry, until the rest fits.
    fn shrink_to(&mut self, max_records: usize, max_bytes: usize) {
        while let Some((expires, key)) = self.by_expiry.first() {
            let fits = self.by_key.len() <= max_records && self.bytes <= max_bytes;
            if fits && *expires > Instant::now() {
                return;
            }
            self.remove(&key.clone());
        }
    }
}

fn done<T: Send + 'static>(value: T) -> Outcome<T> {
    Box::pin(std::future::ready(Ok(value)))
}

impl Backend for Memory {
    fn connect(&self, _: &str, _: Inbox) -> Result<(), String> {
        Ok(())
    }

    fn read(&self, table: Table, key: &str) -> Outcome<Record> {
        let record =
            self.with_table(table, |records| Some(records.by_key.get(key)?.record.clone()));
        done(record.unwrap_or_default())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        self.change(table, key, |stored| stored.apply(write));
        done(())
    }

    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool> {
        done(self.change(table, key, |stored| {
            let holds = stored.meets(&condition);
            if holds {
                stored.apply(write);
            }
            holds
        }))
    }

    fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Outcome<u64> {
        done(self.change(table, key, |stored| {
            let position = stored.last_position() + 1;
            stored.set("last".to_owned(), position.to_string(), ttl);
            stored.set(position.to_string(), text, ttl);
            for old in (1..=position.saturating_sub(keep as u64)).rev() {
                if !stored.record.contains_key(&old.to_string()) {
                    break;
                }
                stored.unset(&old.to_string());
            }
            position
        }))
    }

    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>> {
        let entries = self.with_table(table, |records| {
            Some(records.by_key.get(key)?.entries_after(after).take(limit).collect())
        });
        done(entries.unwrap_or_default())
    }

    fn scan(&self, table: Table, from: Option<String>) -> Outcome<KeyPage> {
        let start = from.map_or(Bound::Unbounded, Bound::Excluded);
        let keys: Vec<_> = self.with_table(table, |records| {
            let rest = records.by_key.range((start, Bound::Unbounded));
            rest.take(KEYS_IN_PAGE).map(|(key, _)| key.clone()).collect()
        });
        done(KeyPage { next: keys.get(KEYS_IN_PAGE - 1).cloned(), keys })
    }

    fn publish(&self, _: String) -> Outcome<()> {
        done(())
    }
}
