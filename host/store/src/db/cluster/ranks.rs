//! Keeps transactions from starving across nodes.
//!
//! One that the store keeps refusing takes a rank, and its node publishes what it has read. Nodes of a later rank, or
//! of none, hold back what would change that. A node goes by its earliest rank, so the first never waits and there is
//! no cycle to deadlock on. Nothing but progress depends on any of this.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};

use crate::Range;
use crate::db::range_set::RangeSet;

/// Past this many, the ranges within each table are published as one.
const MOST_RANGES: usize = 128;

#[derive(Default)]
pub struct Ranks {
    own: BTreeMap<u64, RangeSet>,
    /// By rank and member.
    theirs: BTreeMap<(u64, u32), RangeSet>,
    latest: u64,
}

impl Ranks {
    /// Gives a transaction a rank after all that are known, unless it has one, and adds to what it reserves.
    pub fn enlist(&mut self, rank: &mut Option<u64>, read: impl Iterator<Item = Range>) {
        self.latest += 1;
        let reserved = self.own.entry(*rank.get_or_insert(self.latest)).or_default();
        read.for_each(|range| reserved.add(range));
    }

    pub fn discharge(&mut self, rank: u64) {
        self.own.remove(&rank);
    }

    pub fn are_any_elsewhere(&self) -> bool {
        !self.theirs.is_empty()
    }

    /// The first of these keys that a node ahead of `member` has reserved.
    pub fn first_reserved<'k>(&self, member: u32, mut keys: impl Iterator<Item = &'k Bytes>) -> Option<&'k Bytes> {
        let ahead = self.theirs.range(..(self.own.keys().next().copied().unwrap_or(u64::MAX), member));
        ahead.clone().next().and_then(|_| keys.find(|key| ahead.clone().any(|(_, reserved)| reserved.contains(key))))
    }

    /// This node's row: its rank, and then the length and bytes of each bound. An open end is empty.
    pub fn row(&self) -> Option<Bytes> {
        let (mut row, mut all) = (self.own.keys().next()?.to_be_bytes().to_vec(), RangeSet::default());
        self.own.values().flat_map(RangeSet::iter).for_each(|range| all.add(range.clone()));
        let all: Vec<_> = all.iter().collect();
        for run in all.chunk_by(|a, b| all.len() > MOST_RANGES && a.start.first() == b.start.first()) {
            for bound in [&run.first()?.start[..], run.last()?.end.as_deref().unwrap_or_default()] {
                row.put_u32(bound.len() as u32);
                row.put_slice(bound);
            }
        }
        Some(row.into())
    }

    /// Takes the other members' rows.
    pub fn learn(&mut self, rows: impl Iterator<Item = (u32, Bytes)>) {
        let bound = |row: &mut Bytes| {
            let length = row.try_get_u32().ok().map(|length| length as usize).filter(|length| *length <= row.len())?;
            Some(row.split_to(length))
        };
        self.theirs.clear();
        for (member, mut row) in rows {
            let rank = row.try_get_u64().unwrap_or_default();
            self.latest = self.latest.max(rank);
            let reserved = self.theirs.entry((rank, member)).or_default();
            while let Some((start, end)) = bound(&mut row).zip(bound(&mut row)) {
                reserved.add(Range { start, end: Some(end).filter(|end| !end.is_empty()) });
            }
        }
    }
}
