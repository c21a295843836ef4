//! The rows that are visible but not in the back end.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::Mark;
use super::changes::{Change, Changes};
use super::range_set::RangeSet;
use crate::{Range, Write};

/// Roughly what a row of a batch costs in memory beyond its key and value.
const ROW_OVERHEAD_BYTES: usize = 160;

/// The last version of each row that a run of commits wrote.
pub type Batch = BTreeMap<Bytes, Version>;

#[derive(Clone)]
pub struct Version {
    /// `None` if the row was deleted.
    pub value: Option<Bytes>,
    /// No earlier batch leaves a row with this key, so deleting it takes no write.
    fresh: bool,
}

pub struct Held {
    pub value: Bytes,
    /// What the commit that made it rests on.
    pub mark: Mark,
}

/// A scan that is waiting for the back end, which may answer from before or after any batch that lands meanwhile.
pub struct Watch {
    range: Range,
    /// The part of those batches that is in `range`.
    pub landed: Batch,
}

/// From the top: `held`, `pending`, `flying`, and then the back end.
#[derive(Default)]
pub struct Overlay {
    pub held: BTreeMap<Bytes, Held>,
    /// The batch that commits are joining.
    pub pending: Batch,
    pub pending_bytes: usize,
    /// The batch that is being written.
    pub flying: Arc<Batch>,
    /// The last batch that a commit joined.
    pub visible: Mark,
    /// The last batch that the writer took.
    pub taken: Mark,
    /// The watermark: the last batch that landed.
    pub durable: Mark,
    /// Ranges that scans found to hold only deleted rows, so that the next scan need not walk them.
    pub gaps: RangeSet,
    pub watches: BTreeMap<u64, Watch>,
}

impl Overlay {
    pub fn starting_at(mark: Mark) -> Overlay {
        Overlay { visible: mark, taken: mark, durable: mark, ..Overlay::default() }
    }

    /// The row's value and what it rests on, or `None` if the back end has the answer.
    pub fn get(&self, key: &[u8]) -> Option<(Option<Bytes>, Mark)> {
        let held = self.held.get(key).map(|held| (Some(held.value.clone()), held.mark));
        held.or_else(|| self.pending.get(key).map(|row| (row.value.clone(), self.visible)))
            .or_else(|| self.flying.get(key).map(|row| (row.value.clone(), self.taken)))
    }

    /// Whether the back end has to learn of any of `changes`.
    pub fn would_store(&self, changes: &Changes) -> bool {
        changes.rows.iter().any(|(key, change)| {
            (change.value.is_some() && !change.held) || !(change.unstored || self.held.contains_key(key))
        })
    }

    /// Makes `changes` visible. `mark` is what the commit rests on.
    pub fn publish(&mut self, changes: Changes, mark: Mark) {
        self.visible = self.visible.max(mark);
        for (key, Change { value, held, unstored, .. }) in changes.rows {
            if value.is_some() {
                self.gaps.remove(&key);
            }
            let (was_held, stored) = match value {
                Some(value) if held => (self.held.insert(key.clone(), Held { value, mark }).is_some(), None),
                value => (self.held.remove(&key).is_some(), value),
            };
            let fresh = unstored || was_held;
            if stored.is_some() || !fresh {
                self.stage(key, Version { value: stored, fresh });
            }
        }
    }

    fn stage(&mut self, key: Bytes, version: Version) {
        let row_bytes = ROW_OVERHEAD_BYTES + key.len();
        let size = |version: &Version| row_bytes + version.value.as_ref().map_or(0, Bytes::len);
        match self.pending.entry(key) {
            Entry::Vacant(entry) => self.pending_bytes += size(entry.insert(version)),
            Entry::Occupied(mut entry) => {
                self.pending_bytes -= size(entry.get());
                if version.value.is_none() && entry.get().fresh {
                    entry.remove();
                } else {
                    self.pending_bytes += size(&version);
                    entry.get_mut().value = version.value;
                }
            }
        }
    }

    /// Whether a commit has joined the pending batch. The batch may still be empty, if later commits undid it.
    pub fn is_dirty(&self) -> bool {
        self.visible > self.taken
    }

    /// Hands the pending batch to the writer.
    pub fn take(&mut self) -> (Arc<Batch>, Mark) {
        self.flying = Arc::new(mem::take(&mut self.pending));
        self.pending_bytes = 0;
        self.taken = self.visible;
        (self.flying.clone(), self.taken)
    }

    /// Advances the watermark past the flying batch, which the back end now has, with these writes after it.
    pub fn land<'w>(&mut self, judged: impl Iterator<Item = &'w Write> + Clone) {
        let batch = mem::take(&mut self.flying);
        for Watch { range, landed } in self.watches.values_mut() {
            landed.extend(range.walk(&batch, false).map(|(key, version)| (key.clone(), version.clone())));
            let judged = judged.clone().filter(|write| range.contains(&write.key));
            landed.extend(
                judged.map(|Write { key, value }| (key.clone(), Version { value: value.clone(), fresh: false })),
            );
        }
        self.gaps = RangeSet::default();
        self.durable = self.taken;
    }

    pub fn watch(&mut self, id: u64, range: Range) {
        self.watches.insert(id, Watch { range, landed: Batch::new() });
    }
}
