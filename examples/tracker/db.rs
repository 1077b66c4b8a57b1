//! The database.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

// AUTOINCREMENT never reuses an id, so a confirmation cannot outlive its issues.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS keys (hash BLOB PRIMARY KEY, user TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS issues (
        id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL, title TEXT NOT NULL,
        priority INTEGER NOT NULL, assignee TEXT, due TEXT, is_open INTEGER NOT NULL DEFAULT 1);
    CREATE INDEX IF NOT EXISTS issues_by_owner ON issues (owner);
    CREATE TABLE IF NOT EXISTS attachments (
        issue INTEGER NOT NULL REFERENCES issues, name TEXT NOT NULL, mime_type TEXT NOT NULL,
        bytes BLOB NOT NULL, PRIMARY KEY (issue, name));";

pub struct Db(Mutex<Connection>);

impl Db {
    pub fn open(path: &str) -> rusqlite::Result<Db> {
        let connection = Connection::open(path)?;
        connection.execute_batch(TABLES)?;
        Ok(Db(Mutex::new(connection)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
