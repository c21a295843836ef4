//! A set of keys, kept as ranges.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use bytes::Bytes;

use crate::Range;

/// Ranges that neither overlap nor touch, by their start.
#[derive(Default)]
pub struct RangeSet(BTreeMap<Bytes, Range>);

impl RangeSet {
    pub fn iter(&self) -> impl Iterator<Item = &Range> {
        self.0.values()
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.around(key).is_some()
    }

    pub fn add(&mut self, mut range: Range) {
        if range.is_empty() {
            return;
        }
        while let Some(other) = self.last_touching(&range).cloned() {
            self.0.remove(&other.start);
            range.start = range.start.min(other.start);
            range.end = range.end.zip(other.end).map(|(a, b)| a.max(b));
        }
        self.0.insert(range.start.clone(), range);
    }

    pub fn remove(&mut self, key: &[u8]) {
        if let Some(range) = self.around(key).cloned() {
            self.0.remove(&range.start);
            self.add(range.clone().before(key));
            self.add(range.after(key));
        }
    }

    /// What is left of `range` after skipping the keys in this set that a scan would meet first, if there are any.
    pub fn skip(&self, range: &Range, reverse: bool) -> Option<Range> {
        if reverse {
            let below_end = range.end.as_deref().map_or(Unbounded, Excluded);
            let (_, last) = self.0.range::<[u8], _>((Unbounded, below_end)).next_back()?;
            let reaches_end = last.end.as_ref().is_none_or(|last| range.end.as_ref().is_some_and(|end| last >= end));
            reaches_end.then(|| range.clone().before(&last.start))
        } else {
            Some(match &self.around(&range.start)?.end {
                Some(end) => Range { start: end.clone(), end: range.end.clone() },
                None => range.clone().before(&range.start),
            })
        }
    }

    fn around(&self, key: &[u8]) -> Option<&Range> {
        let (_, range) = self.0.range::<[u8], _>((Unbounded, Included(key))).next_back()?;
        range.contains(key).then_some(range)
    }

    fn last_touching(&self, range: &Range) -> Option<&Range> {
        let up_to_end = range.end.as_deref().map_or(Unbounded, Included);
        let (_, other) = self.0.range::<[u8], _>((Unbounded, up_to_end)).next_back()?;
        other.end.as_ref().is_none_or(|end| *end >= range.start).then_some(other)
    }
}
