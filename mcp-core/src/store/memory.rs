//! The backend of a server that has no replicas.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Instant;

use crate::base::lock;
use crate::store::backend::{Backend, Inbox, Outcome, Record, Table, Write};

/// Records in this process's memory.
pub struct Memory {
    tables: Mutex<HashMap<Table, Records>>,
    max_records: usize,
    max_bytes: usize,
}

/// The records of one table.
#[derive(Default)]
struct Records {
    by_key: HashMap<String, Stored>,
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
}

struct Stored {
    record: Record,
    expires: Instant,
}

impl Memory {
    /// Holds up to `max_records` and `max_bytes` in each table.
    pub fn new(max_records: usize, max_bytes: usize) -> Memory {
        Memory { tables: Mutex::default(), max_records, max_bytes }
    }
}

impl Stored {
    fn empty() -> Stored {
        Stored { record: Record::new(), expires: Instant::now() }
    }

    fn size(&self) -> usize {
        self.record.iter().map(|(field, value)| field.len() + value.len()).sum()
    }

    fn apply(&mut self, write: Write) {
        match write {
            Write::Set { field, value, ttl } => {
                self.record.insert(field, value);
                self.expires = Instant::now() + ttl;
            }
            Write::SetOnce { field, value, ttl } => {
                self.record.entry(field).or_insert(value);
                self.expires = Instant::now() + ttl;
            }
            Write::Unset { field } => {
                self.record.remove(&field);
            }
            Write::Delete => self.record.clear(),
        }
    }
}

impl Records {
    fn insert(&mut self, key: &str, stored: Stored) {
        self.bytes += stored.size();
        self.by_expiry.insert((stored.expires, key.to_owned()));
        self.by_key.insert(key.to_owned(), stored);
    }

    fn remove(&mut self, key: &str) -> Option<Stored> {
        let (key, stored) = self.by_key.remove_entry(key)?;
        self.by_expiry.remove(&(stored.expires, key));
        self.bytes -= stored.size();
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
        let mut tables = lock(&self.tables);
        let Some(records) = tables.get_mut(&table) else { return done(Record::new()) };
        records.shrink_to(self.max_records, self.max_bytes);
        done(records.by_key.get(key).map(|stored| stored.record.clone()).unwrap_or_default())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let mut tables = lock(&self.tables);
        let records = tables.entry(table).or_default();
        records.shrink_to(self.max_records, self.max_bytes);
        let mut stored = records.remove(key).unwrap_or_else(Stored::empty);
        stored.apply(write);
        if !stored.record.is_empty() {
            // Room is made first, so that the record just written is not the one to go.
            let other_records = self.max_records.saturating_sub(1);
            let other_bytes = self.max_bytes.saturating_sub(stored.size());
            records.shrink_to(other_records, other_bytes);
            records.insert(key, stored);
        }
        done(())
    }

    fn publish(&self, _: String) -> Outcome<()> {
        done(())
    }
}
