//! One table of records in memory, and who loses a record when it is full.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use crate::backend::Record;

/// The hash of a caller's subject.
pub(crate) type OwnerId = u64;

pub(crate) struct Stored {
    pub record: Record,
    pub expires: Instant,
    /// The size of its fields and values.
    pub bytes: usize,
    pub owner: OwnerId,
}

#[derive(Default)]
pub(crate) struct Records {
    pub by_key: HashMap<String, Stored>,
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
    by_owner: HashMap<OwnerId, Holding>,
    owners_by_count: BTreeSet<(usize, OwnerId)>,
    owners_by_bytes: BTreeSet<(usize, OwnerId)>,
}

#[derive(Default)]
struct Holding {
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
}

/// An amount of a table.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub records: usize,
    pub bytes: usize,
}

impl Records {
    pub(crate) fn insert(&mut self, key: &str, stored: Stored) {
        self.bytes += stored.bytes;
        self.by_expiry.insert((stored.expires, key.to_owned()));
        self.change_holding(stored.owner, |holding| {
            holding.bytes += stored.bytes;
            holding.by_expiry.insert((stored.expires, key.to_owned()));
        });
        self.by_key.insert(key.to_owned(), stored);
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Stored> {
        let (key, stored) = self.by_key.remove_entry(key)?;
        let entry = (stored.expires, key);
        self.bytes -= stored.bytes;
        self.by_expiry.remove(&entry);
        self.change_holding(stored.owner, |holding| {
            holding.bytes -= stored.bytes;
            holding.by_expiry.remove(&entry);
        });
        Some(stored)
    }

    fn change_holding(&mut self, owner: OwnerId, change: impl FnOnce(&mut Holding)) {
        let mut holding = self.by_owner.remove(&owner).unwrap_or_default();
        self.owners_by_count.remove(&(holding.by_expiry.len(), owner));
        self.owners_by_bytes.remove(&(holding.bytes, owner));
        change(&mut holding);
        if !holding.by_expiry.is_empty() {
            self.owners_by_count.insert((holding.by_expiry.len(), owner));
            self.owners_by_bytes.insert((holding.bytes, owner));
            self.by_owner.insert(owner, holding);
        }
    }

    pub(crate) fn drop_expired(&mut self) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(at, _)| *at <= Instant::now()) {
            self.remove(&key.clone());
        }
    }

    /// Makes room for a record of `bytes` that belongs to `writer`. Whoever would then hold most
    /// loses what is nearest to expiry. If that is the writer, who has no other, there is no room,
    /// and the error names the setting.
    pub(crate) fn make_room(
        &mut self,
        writer: OwnerId,
        bytes: usize,
        limit: Size,
    ) -> Result<(), &'static str> {
        // What would be refused in the end must not first cost its writer their other records.
        let others = self.bytes - self.by_owner.get(&writer).map_or(0, |own| own.bytes);
        let largest = self.owners_by_bytes.iter().rfind(|(_, owner)| *owner != writer);
        let is_largest = largest.is_none_or(|(amount, _)| *amount <= bytes);
        if is_largest && others + bytes > limit.bytes {
            return Err("max_stored_size");
        }
        loop {
            let own = self.by_owner.get(&writer);
            let (setting, ranking, writers_amount) = if self.by_key.len() >= limit.records {
                let count = own.map_or(0, |own| own.by_expiry.len());
                ("max_records", &self.owners_by_count, count + 1)
            } else if self.bytes + bytes > limit.bytes {
                ("max_stored_size", &self.owners_by_bytes, own.map_or(0, |own| own.bytes) + bytes)
            } else {
                return Ok(());
            };
            let loser = match ranking.last() {
                Some(&(amount, owner)) if amount > writers_amount => owner,
                _ => writer,
            };
            let nearest = self.by_owner.get(&loser).and_then(|holding| holding.by_expiry.first());
            let (_, key) = nearest.cloned().ok_or(setting)?;
            self.remove(&key);
        }
    }
}
