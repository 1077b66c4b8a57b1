//! What is done to one record, inside a transaction.

use std::time::{Duration, SystemTime};

use mcpfn_store::backend::{Condition, Entry, Record, Write};
use rusqlite::{Connection, OptionalExtension, Result, params};

const LAST: &str = "last";

pub(crate) fn micros(time: Duration) -> i64 {
    // Half of the range, so that two can be added.
    time.as_micros().min(1 << 61) as i64
}

pub(crate) fn now() -> i64 {
    micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub(crate) struct Found<'a> {
    database: &'a Connection,
    name: &'a str,
    expires: i64,
    /// How many it has, which is none once it has expired.
    fields: i64,
    /// It has expired, and its rows are still there.
    is_stale: bool,
}

impl<'a> Found<'a> {
    pub(crate) fn find(database: &'a Connection, name: &'a str) -> Result<Found<'a>> {
        let mut query =
            database.prepare_cached("SELECT expires, fields FROM records WHERE name = ?")?;
        let found = query.query_row([name], |row| <(i64, i64)>::try_from(row)).optional()?;
        let live = found.filter(|(expires, _)| *expires > now());
        let (expires, fields) = live.unwrap_or_default();
        Ok(Found { database, name, expires, fields, is_stale: found != live })
    }

    pub(crate) fn read(&self) -> Result<Record> {
        if self.fields == 0 {
            return Ok(Record::new());
        }
        let mut query =
            self.database.prepare_cached("SELECT name, value FROM fields WHERE record = ?")?;
        query.query_map([self.name], |row| row.try_into())?.collect()
    }

    pub(crate) fn meets(&self, condition: &Condition) -> Result<bool> {
        Ok(match condition {
            Condition::Equals { field, value } => self.get(field)? == *value,
            Condition::HasRoomFor { field, max_fields } => {
                (self.fields as usize) < *max_fields || self.get(field)?.is_some()
            }
        })
    }

    pub(crate) fn write(mut self, write: Write) -> Result<()> {
        match write {
            Write::SetOnce { field, ttl, .. } if self.get(&field)?.is_some() => {
                self.expires = now() + micros(ttl)
            }
            Write::Set { field, value, ttl } | Write::SetOnce { field, value, ttl } => {
                self.set(&field, &value, ttl)?
            }
            Write::Unset { field } => drop(self.unset(&field)?),
            Write::Delete => self.fields = 0,
        }
        self.save()
    }

    pub(crate) fn append(mut self, text: &str, keep: usize, ttl: Duration) -> Result<u64> {
        let position = self.last_position()? + 1;
        self.set(LAST, &position.to_string(), ttl)?;
        self.set(&position.to_string(), text, ttl)?;
        for old in (1..=position.saturating_sub(keep as u64)).rev() {
            if !self.unset(&old.to_string())? {
                break;
            }
        }
        self.save().map(|()| position)
    }

    pub(crate) fn range(&self, after: u64, limit: usize) -> Result<Vec<Entry>> {
        let last = self.last_position()?;
        let kept = (self.fields as u64).saturating_sub(1);
        let first = after.max(last.saturating_sub(kept)).saturating_add(1);
        let entry = |position: u64| {
            Ok(self.get(&position.to_string())?.map(|text| Entry { position, text }))
        };
        (first..=last).take(limit).map(entry).filter_map(Result::transpose).collect()
    }

    /// The record lasts until the allowance is full again.
    pub(crate) fn spend(mut self, cost: Duration, period: Duration) -> Result<Option<Duration>> {
        let spent =
            Duration::from_micros((self.expires - now()).max(0) as u64).saturating_add(cost);
        if spent > period {
            return Ok(Some(spent - period));
        }
        self.set("spent", "", spent)?;
        self.save().map(|()| None)
    }

    fn last_position(&self) -> Result<u64> {
        Ok(self.get(LAST)?.and_then(|last| last.parse().ok()).unwrap_or_default())
    }

    fn get(&self, field: &str) -> Result<Option<String>> {
        if self.fields == 0 {
            return Ok(None);
        }
        let mut query = self
            .database
            .prepare_cached("SELECT value FROM fields WHERE record = ? AND name = ?")?;
        query.query_row([self.name, field], |row| row.get(0)).optional()
    }

    fn set(&mut self, field: &str, value: &str, ttl: Duration) -> Result<()> {
        if std::mem::take(&mut self.is_stale) {
            remove(self.database, self.name)?;
        }
        let run = |sql| self.database.prepare_cached(sql)?.execute([value, self.name, field]);
        if self.fields == 0
            || run("UPDATE fields SET value = ? WHERE record = ? AND name = ?")? == 0
        {
            run("INSERT INTO fields (value, record, name) VALUES (?, ?, ?)")?;
            self.fields += 1;
        }
        self.expires = now() + micros(ttl);
        Ok(())
    }

    fn unset(&mut self, field: &str) -> Result<bool> {
        let mut delete =
            self.database.prepare_cached("DELETE FROM fields WHERE record = ? AND name = ?")?;
        let was_there = self.fields > 0 && delete.execute([self.name, field])? > 0;
        self.fields -= i64::from(was_there);
        Ok(was_there)
    }

    fn save(&self) -> Result<()> {
        if self.fields == 0 {
            return remove(self.database, self.name);
        }
        let sql = "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET expires = ?2, fields = ?3";
        self.database
            .prepare_cached(sql)?
            .execute(params![self.name, self.expires, self.fields])
            .map(drop)
    }
}

fn remove(database: &Connection, name: &str) -> Result<()> {
    database.prepare_cached("DELETE FROM fields WHERE record = ?")?.execute([name])?;
    database.prepare_cached("DELETE FROM records WHERE name = ?")?.execute([name]).map(drop)
}

/// Goes round all the records, a stretch at a time, to find those that have expired.
#[derive(Default)]
pub(crate) struct Sweeper {
    after: String,
}

impl Sweeper {
    /// Those that have expired among the next `count`.
    pub(crate) fn look(&mut self, database: &Connection, count: u32) -> Result<Vec<String>> {
        let mut query = database.prepare_cached(
            "SELECT name, expires FROM records WHERE name > ? ORDER BY name LIMIT ?",
        )?;
        let rows =
            query.query_map(params![self.after, count], |row| <(String, i64)>::try_from(row))?;
        let rows = rows.collect::<Result<Vec<_>>>()?;
        self.after = rows.get(count as usize - 1).map(|(name, _)| name.clone()).unwrap_or_default();
        let now = now();
        Ok(rows.into_iter().filter(|(_, expires)| *expires <= now).map(|(name, _)| name).collect())
    }

    /// Another process may have written one again since it was found.
    pub(crate) fn remove(database: &Connection, name: &str) -> Result<()> {
        if Found::find(database, name)?.is_stale { remove(database, name) } else { Ok(()) }
    }
}
