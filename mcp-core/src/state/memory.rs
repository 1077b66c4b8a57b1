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
}

#[derive(Default)]
struct Records {
    by_key: HashMap<String, (Instant, Record)>,
    by_expiry: BTreeSet<(Instant, String)>,
}

impl Memory {
    /// Holds up to `capacity` records in each table.
    pub fn new(capacity: usize) -> Memory {
        Memory { tables: Mutex::default(), capacity }
    }
}

impl Records {
    fn take(&mut self, key: &str) -> Record {
        let Some((key, (expiry, record))) = self.by_key.remove_entry(key) else {
            return Record::new();
        };
        self.by_expiry.remove(&(expiry, key));
        record
    }

    /// Drops what has expired, then what is nearest to it until at most `room` remain.
    fn shrink_to(&mut self, room: usize) {
        while let Some((expiry, key)) = self.by_expiry.first()
            && (self.by_key.len() > room || *expiry <= Instant::now())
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
            records.shrink_to(self.capacity);
            records.by_key.get(key).map(|(_, record)| record.clone())
        });
        done(record.unwrap_or_default())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let mut tables = lock(&self.tables);
        let records = tables.entry(table).or_default();
        records.shrink_to(self.capacity);
        match write {
            Write::Set { field, value, ttl } => {
                let (expiry, mut record) = (Instant::now() + ttl, records.take(key));
                record.insert(field, value);
                records.shrink_to(self.capacity.saturating_sub(1));
                records.by_expiry.insert((expiry, key.to_owned()));
                records.by_key.insert(key.to_owned(), (expiry, record));
            }
            Write::Unset { field } => {
                drop(records.by_key.get_mut(key).map(|(_, record)| record.remove(&field)))
            }
            Write::Delete => drop(records.take(key)),
        }
        done(())
    }

    fn publish(&self, _: String) -> Outcome<()> {
        done(())
    }
}
