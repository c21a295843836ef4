//! A transaction's own writes, and its savepoints.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use bytes::Bytes;

use super::range_set::RangeSet;
use crate::Range;

/// What a transaction would do to one row.
pub struct Change {
    /// `None` deletes the row.
    pub value: Option<Bytes>,
    /// The value is to stay in memory.
    pub held: bool,
    /// The caller knows that no stored row had this key before the transaction.
    pub unstored: bool,
    /// [`Changes::savepoints_begun`] when it was made.
    era: u64,
}

impl Change {
    fn value_len(&self) -> usize {
        self.value.as_ref().map_or(0, Bytes::len)
    }
}

struct Savepoint {
    /// A change of this era or later was made inside the savepoint, so what it replaced is already in `undo`.
    era: u64,
    undo: Vec<(Bytes, Option<Change>)>,
    bytes: usize,
}

#[derive(Default)]
pub struct Changes {
    pub rows: BTreeMap<Bytes, Change>,
    /// The size of the keys and values in `rows`.
    pub bytes: usize,
    /// Ranges that scans found to hold only deleted rows, so that the next scan need not walk them.
    pub gaps: RangeSet,
    savepoints: Vec<Savepoint>,
    savepoints_begun: u64,
}

impl Changes {
    pub fn set(&mut self, key: Bytes, value: Option<Bytes>, held: bool, unstored: bool) {
        if value.is_some() {
            self.gaps.remove(&key);
        }
        let mut change = Change { value, held, unstored, era: self.savepoints_begun };
        self.bytes += change.value_len();
        match self.rows.entry(key) {
            Entry::Vacant(entry) => {
                self.bytes += entry.key().len();
                if let Some(savepoint) = self.savepoints.last_mut() {
                    savepoint.undo.push((entry.key().clone(), None));
                }
                entry.insert(change);
            }
            Entry::Occupied(mut entry) => {
                // Only the first change of a key speaks of the row as it was before the transaction.
                change.unstored = entry.get().unstored;
                let old = entry.insert(change);
                self.bytes -= old.value_len();
                if let Some(savepoint) = self.savepoints.last_mut().filter(|savepoint| old.era < savepoint.era) {
                    savepoint.undo.push((entry.key().clone(), Some(old)));
                }
            }
        }
    }

    pub fn savepoint(&mut self) {
        self.savepoints_begun += 1;
        self.savepoints.push(Savepoint { era: self.savepoints_begun, undo: Vec::new(), bytes: self.bytes });
    }

    pub fn release(&mut self) {
        if let (Some(inner), Some(Savepoint { era, undo, .. })) = (self.savepoints.pop(), self.savepoints.last_mut()) {
            undo.extend(inner.undo.into_iter().filter(|(_, old)| old.as_ref().is_none_or(|old| old.era < *era)));
        }
    }

    pub fn rollback(&mut self) {
        let Some(savepoint) = self.savepoints.pop() else { return };
        self.bytes = savepoint.bytes;
        for (key, old) in savepoint.undo {
            self.gaps.remove(&key);
            match old {
                Some(old) => self.rows.insert(key, old),
                None => self.rows.remove(&key),
            };
        }
    }

    /// Whether any key written begins with `prefix`.
    pub fn touches(&self, prefix: &Bytes) -> bool {
        let from = Range { start: prefix.clone(), end: None };
        from.walk(&self.rows, false).next().is_some_and(|(key, _)| key.starts_with(prefix))
    }
}
