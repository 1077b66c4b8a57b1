//! The backend of a server that has no replicas.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpfn_wire::shared::lock;

use crate::backend::{Backend, Condition, Entry, Inbox, Outcome, Record, StoreError, Table, Write};
use crate::records::{OwnerId, Records, Size, Stored};

/// Records in this process's memory. Clones share them.
#[derive(Clone)]
pub struct Memory {
    tables: Arc<Mutex<HashMap<Table, Records>>>,
    limit: Size,
    /// Whose the records are that this clone creates.
    owner: OwnerId,
    hasher: RandomState,
}

/// A clone of `memory` whose new records belong to `subject`.
pub fn for_owner(memory: &Memory, subject: &str) -> Memory {
    Memory { owner: memory.hasher.hash_one(subject), ..memory.clone() }
}

impl Memory {
    /// Holds up to `max_records` and `max_bytes` in each table.
    pub fn new(max_records: usize, max_bytes: usize) -> Memory {
        let limit = Size { records: max_records, bytes: max_bytes };
        let hasher = RandomState::new();
        Memory { tables: Arc::default(), limit, owner: hasher.hash_one(""), hasher }
    }

    /// Locks a table, and drops what has expired from it.
    fn with_table<T>(&self, table: Table, work: impl FnOnce(&mut Records) -> T) -> T {
        let mut tables = lock(&self.tables);
        let records = tables.entry(table).or_default();
        records.drop_expired();
        work(records)
    }

    /// Lets `change` at a record, which is empty if it does not exist. Before it makes the record
    /// larger, it must ask for room for the new size.
    fn change<T: Send + 'static>(
        &self,
        table: Table,
        key: &str,
        change: impl FnOnce(&mut Stored, &mut MakeRoom) -> Result<T, StoreError>,
    ) -> Outcome<T> {
        let outcome = self.with_table(table, |records| {
            let mut stored = records.remove(key).unwrap_or_else(|| Stored::empty(self.owner));
            let owner = stored.owner;
            let outcome = change(&mut stored, &mut |bytes| {
                records
                    .make_room(owner, bytes, self.limit)
                    .map_err(|setting| StoreError::Full { bytes, setting })
            });
            if !stored.record.is_empty() {
                records.insert(key, stored);
            }
            outcome
        });
        Box::pin(std::future::ready(outcome))
    }
}

type MakeRoom<'a> = dyn FnMut(usize) -> Result<(), StoreError> + 'a;

impl Stored {
    fn empty(owner: OwnerId) -> Stored {
        Stored { record: Record::new(), expires: Instant::now(), bytes: 0, owner }
    }

    fn size_with(&self, field: &str, value: &str) -> usize {
        let replaced = self.record.get(field).map_or(0, |old| field.len() + old.len());
        self.bytes - replaced + field.len() + value.len()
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

    fn apply(&mut self, write: Write, make_room: &mut MakeRoom) -> Result<(), StoreError> {
        match write {
            Write::SetOnce { field, ttl, .. } if self.record.contains_key(&field) => {
                self.expires = Instant::now() + ttl;
            }
            Write::Set { field, value, ttl } | Write::SetOnce { field, value, ttl } => {
                make_room(self.size_with(&field, &value))?;
                self.set(field, value, ttl);
            }
            Write::Unset { field } => self.unset(&field),
            Write::Delete => *self = Stored::empty(self.owner),
        }
        Ok(())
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

fn done<T: Send + 'static>(value: T) -> Outcome<T> {
    Box::pin(std::future::ready(Ok(value)))
}

impl Backend for Memory {
    fn connect(&self, _: &str, _: Inbox) -> Result<(), StoreError> {
        Ok(())
    }

    fn read(&self, table: Table, key: &str) -> Outcome<Record> {
        let record =
            self.with_table(table, |records| Some(records.by_key.get(key)?.record.clone()));
        done(record.unwrap_or_default())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        self.change(table, key, |stored, make_room| stored.apply(write, make_room))
    }

    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool> {
        self.change(table, key, |stored, make_room| {
            let holds = stored.meets(&condition);
            if holds {
                stored.apply(write, make_room)?;
            }
            Ok(holds)
        })
    }

    fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Outcome<u64> {
        self.change(table, key, |stored, make_room| {
            let position = stored.last_position() + 1;
            let number = position.to_string();
            make_room(stored.size_with("last", &number) + number.len() + text.len())?;
            stored.set("last".to_owned(), position.to_string(), ttl);
            stored.set(position.to_string(), text, ttl);
            for old in (1..=position.saturating_sub(keep as u64)).rev() {
                if !stored.record.contains_key(&old.to_string()) {
                    break;
                }
                stored.unset(&old.to_string());
            }
            Ok(position)
        })
    }

    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>> {
        let entries = self.with_table(table, |records| {
            Some(records.by_key.get(key)?.entries_after(after).take(limit).collect())
        });
        done(entries.unwrap_or_default())
    }

    fn spend(&self, key: &str, cost: Duration, period: Duration) -> Outcome<Option<Duration>> {
        // The record lasts until the allowance is full again.
        self.change(Table::Rates, key, |stored, make_room| {
            let spent = stored.expires.saturating_duration_since(Instant::now()) + cost;
            if spent > period {
                return Ok(Some(spent - period));
            }
            stored.apply(
                Write::Set { field: "spent".to_owned(), value: String::new(), ttl: spent },
                make_room,
            )?;
            Ok(None)
        })
    }

    fn check(&self) -> Outcome<()> {
        done(())
    }

    fn publish(&self, _: String) -> Outcome<()> {
        done(())
    }
}
