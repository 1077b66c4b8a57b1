//! The backend of a server that has no replicas.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::Instant;

use super::backend::{Backend, Inbox, Outcome, Record, Table, Write};
use crate::lock;

/// Records in this process's memory.
pub struct Memory {
    tables: Mutex<HashMap<Table, Records>>,
    capacity: usize,
    max_bytes: usize,
}

#[derive(Default)]
struct Records {
    by_key: HashMap<String, (Instant, Record)>,
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
}

impl Memory {
    /// Holds up to `capacity` records and `max_bytes` in each table.
    pub fn new(capacity: usize, max_bytes: usize) -> Memory {
        Memory { tables: Mutex::default(), capacity, max_bytes }
    }
}

fn size(record: &Record) -> usize {
    record.iter().map(|(field, value)| field.len() + value.len()).sum()
}

impl Records {
    fn take(&mut self, key: &str) -> Option<(Instant, Record)> {
        let (key, (expiry, record)) = self.by_key.remove_entry(key)?;
        self.by_expiry.remove(&(expiry, key));
        self.bytes -= size(&record);
        Some((expiry, record))
    }

    /// Drops what has expired, then what is nearest to it until no more than this remains.
    fn shrink_to(&mut self, count: usize, bytes: usize) {
        while let Some((expiry, key)) = self.by_expiry.first()
            && (self.by_key.len() > count || self.bytes > bytes || *expiry <= Instant::now())
        {
            self.take(&key.clone());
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
        let record = tables.get_mut(&table).and_then(|records| {
            records.shrink_to(self.capacity, self.max_bytes);
            records.by_key.get(key).map(|(_, record)| record.clone())
        });
        done(record.unwrap_or_default())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let mut tables = lock(&self.tables);
        let records = tables.entry(table).or_default();
        records.shrink_to(self.capacity, self.max_bytes);
        let (mut expiry, mut record) = records.take(key).unwrap_or((Instant::now(), Record::new()));
        match write {
            Write::Set { field, value, ttl } => {
                (expiry, _) = (Instant::now() + ttl, record.insert(field, value))
            }
            Write::SetOnce { field, value, ttl } => {
                (expiry, _) = (Instant::now() + ttl, record.entry(field).or_insert(value))
            }
            Write::Unset { field } => drop(record.remove(&field)),
            Write::Delete => record.clear(),
        }
        if !record.is_empty() {
            records.shrink_to(
                self.capacity.saturating_sub(1),
                self.max_bytes.saturating_sub(size(&record)),
            );
            records.bytes += size(&record);
            records.by_expiry.insert((expiry, key.to_owned()));
            records.by_key.insert(key.to_owned(), (expiry, record));
        }
        done(())
    }

    fn publish(&self, _: String) -> Outcome<()> {
        done(())
    }
}
