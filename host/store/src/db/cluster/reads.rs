//! The contested rows that a transaction has read, for the store to check.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Check, Digest, Range, Stamp};

#[derive(Default)]
pub struct Reads {
    keys: BTreeMap<Bytes, Option<Stamp>>,
    ranges: Vec<(Range, Digest)>,
    /// How many queries they took.
    queries: usize,
}

impl Reads {
    /// Returns whether the row is as it was, if it has been read before.
    pub fn add_key(&mut self, key: Bytes, stamp: Option<Stamp>) -> bool {
        let earlier = self.keys.insert(key, stamp);
        self.queries += usize::from(earlier.is_none());
        earlier.is_none_or(|earlier| earlier == stamp)
    }

    pub fn add_range(&mut self, range: Range, digest: Digest, queries: usize) {
        self.ranges.push((range, digest));
        self.queries += queries;
    }

    pub fn has_key(&self, key: &[u8]) -> bool {
        self.keys.contains_key(key)
    }

    /// What one query found was all true at one moment, and a transaction that writes nothing contested can be put there.
    pub fn are_of_one_moment(&self) -> bool {
        self.queries <= 1
    }

    pub fn checks(&self) -> Vec<Check> {
        let keys = self.keys.iter().map(|(key, stamp)| Check::Key(key.clone(), *stamp));
        keys.chain(self.ranges.iter().map(|(range, digest)| Check::Range(range.clone(), *digest))).collect()
    }

    pub fn covered(&self) -> impl Iterator<Item = Range> {
        let only = |key: &Bytes| Range { start: key.clone(), end: None }.through(key, false);
        self.keys.keys().map(only).chain(self.ranges.iter().map(|(range, _)| range.clone()))
    }
}
