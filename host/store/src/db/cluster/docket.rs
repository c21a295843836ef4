//! The commits that wait for the store's verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;

use crate::{Mark, Proposal, Range};

pub struct Motion {
    pub proposal: Proposal,
    /// Set before its batch counts as durable.
    pub is_accepted: Arc<AtomicBool>,
}

/// The store judges a batch's proposals all by the same rows, so none may rest on a row that an earlier one writes.
/// Whoever had read such a row is doomed when that one is proposed, and whoever comes later waits for the verdict.
#[derive(Default)]
pub struct Docket {
    pub motions: Vec<Motion>,
    /// What the pending batch is to ring.
    pub rings: BTreeSet<u32>,
    /// Each with the last batch that may write it.
    undecided: BTreeMap<Bytes, Mark>,
}

impl Docket {
    pub fn propose(&mut self, proposal: Proposal, batch: Mark) -> Arc<AtomicBool> {
        self.undecided.extend(proposal.writes.iter().chain(&proposal.private).map(|write| (write.key.clone(), batch)));
        let is_accepted = Arc::<AtomicBool>::default();
        self.motions.push(Motion { proposal, is_accepted: is_accepted.clone() });
        is_accepted
    }

    /// The batch to wait for before this row is known.
    pub fn deciding(&self, key: &[u8]) -> Option<Mark> {
        self.undecided.get(key).copied()
    }

    pub fn deciding_in(&self, range: &Range) -> Option<Mark> {
        range.walk(&self.undecided, false).map(|(_, batch)| *batch).max()
    }

    pub fn land(&mut self, batch: Mark) {
        self.undecided.retain(|_, last| *last > batch);
    }
}
