//! A map that forgets its oldest entries.

use std::collections::HashMap;
use std::hash::Hash;

/// It keeps at least the newest `most` bytes of entries, and at most twice that.
pub(crate) struct Recent<K, V> {
    most: usize,
    size: usize,
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub(crate) fn new(most: usize) -> Self {
        Recent { most, size: 0, newer: HashMap::new(), older: HashMap::new() }
    }

    /// `text_size` is that of the strings which the entry owns.
    pub(crate) fn insert(&mut self, key: K, value: V, text_size: usize) {
        if self.size > self.most {
            self.older = std::mem::take(&mut self.newer);
            self.size = 0;
        }
        if self.newer.insert(key, value).is_none() {
            self.size += text_size + 2 * size_of::<(K, V)>();
        }
    }

    pub(crate) fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub(crate) fn remove(&mut self, key: &K) -> Option<V> {
        self.newer.remove(key).or(self.older.remove(key))
    }
}
