//! Keeps the state of an [mcpfn](https://docs.rs/mcpfn) server in a SQLite file, which several
//! processes may share. Depend on `mcpfn` with its `sqlite` feature, not on this crate.

mod events;
mod failure;
mod file;
mod key;
mod records;
mod worker;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use mcpfn_store::backend::{
    Backend, Condition, Entry, Inbox, Outcome, Record, StoreError, Table, Write,
};
use mcpfn_store::memory::Memory;
use mcpfn_wire::shared::lock;

use records::Found;
use worker::{Access, Worker};

/// A backend in SQLite. Until it is [opened](Sqlite::open) it keeps its records in memory, so a server
/// that is only tested or described makes no file.
pub struct Sqlite {
    /// `None` is the server's own file in the user's data folder.
    path: Option<PathBuf>,
    max_size: usize,
    server: OnceLock<String>,
    inbox: Mutex<Option<Inbox>>,
    worker: OnceLock<Worker>,
    until_opened: Memory,
}

impl Sqlite {
    /// The file may grow to `max_size` bytes.
    pub fn new(path: Option<PathBuf>, max_size: usize, until_opened: Memory) -> Sqlite {
        let (server, inbox, worker) = Default::default();
        Sqlite { path, max_size, server, inbox, worker, until_opened }
    }

    /// Opens the file, and makes it if there is none. It must be connected first.
    pub fn open(&self) -> Result<(), StoreError> {
        let mut inbox = lock(&self.inbox);
        if inbox.is_some() {
            let database = file::open(&self.path()?, self.max_size)?;
            let worker = inbox.take().map(|inbox| Worker::start(database, self.server(), inbox));
            worker.transpose()?.into_iter().for_each(|worker| drop(self.worker.set(worker)));
        }
        self.worker
            .get()
            .map(drop)
            .ok_or_else(|| StoreError::setup("the SQLite store could not be started"))
    }

    /// The key that is kept beside the file, in hex. It is made if there is none.
    pub fn key(&self) -> Result<String, StoreError> {
        key::beside(&self.path()?)
    }

    fn path(&self) -> Result<PathBuf, StoreError> {
        self.path.clone().map_or_else(|| file::usual_path(self.server()), Ok)
    }

    fn server(&self) -> &str {
        self.server.get().map_or("", String::as_str)
    }

    fn on_record<T: Send + 'static>(
        &self,
        worker: &Worker,
        access: Access,
        (table, key): (Table, &str),
        work: impl FnOnce(Found) -> rusqlite::Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let name = format!("{}:{}:{key}", hex::encode(self.server()), table.as_str());
        worker.run(access, move |database| work(Found::find(database, &name)?))
    }
}

impl Backend for Sqlite {
    fn connect(&self, server_name: &str, inbox: Inbox) -> Result<(), StoreError> {
        let in_use = |_| StoreError::setup("this SQLite backend is in use already");
        self.server.set(server_name.to_owned()).map_err(in_use)?;
        *lock(&self.inbox) = Some(inbox);
        Ok(())
    }

    fn read(&self, table: Table, key: &str) -> Outcome<Record> {
        let Some(worker) = self.worker.get() else { return self.until_opened.read(table, key) };
        self.on_record(worker, Access::Read, (table, key), |record| record.read())
    }

    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        let Some(worker) = self.worker.get() else {
            return self.until_opened.write(table, key, write);
        };
        self.on_record(worker, Access::Write, (table, key), |record| record.write(write))
    }

    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool> {
        let Some(worker) = self.worker.get() else {
            return self.until_opened.write_if(table, key, condition, write);
        };
        self.on_record(worker, Access::Write, (table, key), move |record| {
            if record.meets(&condition)? { record.write(write).map(|()| true) } else { Ok(false) }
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
        let Some(worker) = self.worker.get() else {
            return self.until_opened.append(table, key, text, keep, ttl);
        };
        self.on_record(worker, Access::Write, (table, key), move |record| {
            record.append(&text, keep, ttl)
        })
    }

    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>> {
        let Some(worker) = self.worker.get() else {
            return self.until_opened.range(table, key, after, limit);
        };
        self.on_record(worker, Access::Read, (table, key), move |record| record.range(after, limit))
    }

    fn spend(&self, key: &str, cost: Duration, period: Duration) -> Outcome<Option<Duration>> {
        let Some(worker) = self.worker.get() else {
            return self.until_opened.spend(key, cost, period);
        };
        self.on_record(worker, Access::Write, (Table::Rates, key), move |record| {
            record.spend(cost, period)
        })
    }

    /// It only reads, since a store that is full still serves whatever needs no room.
    fn check(&self) -> Outcome<()> {
        let read = self.read(Table::Locks, "probe");
        Box::pin(async { read.await.map(drop) })
    }

    fn publish(&self, event: String) -> Outcome<()> {
        let Some(worker) = self.worker.get() else { return self.until_opened.publish(event) };
        let server = self.server().to_owned();
        worker.run(Access::Write, move |database| events::publish(database, &server, &event))
    }
}
