//! Keeps a long job out of the way of live work.

use std::{ops::RangeInclusive, time::Duration};

use tokio::time::Instant;

use crate::node::Node;

/// While instances are running, the job rests this many times as long as it has worked.
const REST_FACTOR: u32 = 3;
/// A slow disk or database costs live work nothing, and is no reason for a longer rest.
const LONGEST_REST: Duration = Duration::from_millis(50);
/// How long after its last transaction the node counts as being in use.
const IN_USE: Duration = Duration::from_millis(250);
/// How many instances are read, written or deleted between two rests.
const SLICE: RangeInclusive<usize> = 8..=64;

pub(crate) struct Pace<'n> {
    node: &'n Node,
    /// The node's count of transactions, and when that last changed.
    seen: (u64, Option<Instant>),
    working_since: Instant,
    slice: usize,
}

impl<'n> Pace<'n> {
    pub fn new(node: &'n Node) -> Self {
        let seen = (node.shared.metrics.transactions.get(), None);
        Self { node, seen, working_since: Instant::now(), slice: *SLICE.start() }
    }

    /// How many instances to take on next. Under a light load they are few, as a live request may have to wait for
    /// them. Under a heavy one they are more, so that the archive keeps up.
    pub fn slice(&self) -> usize {
        self.slice
    }

    /// To be called after each small piece of work.
    pub async fn rest(&mut self) {
        let (transactions, now) = (self.node.shared.metrics.transactions.get(), Instant::now());
        let live = (transactions - self.seen.0) as usize;
        if live > 0 {
            self.seen = (transactions, Some(now));
        }
        if self.seen.1.is_some_and(|changed| now - changed < IN_USE) {
            self.slice = live.clamp(*SLICE.start(), *SLICE.end());
            tokio::time::sleep(((now - self.working_since) * REST_FACTOR).min(LONGEST_REST)).await;
        } else {
            self.slice = *SLICE.end();
            tokio::task::yield_now().await;
        }
        self.working_since = Instant::now();
    }
}
