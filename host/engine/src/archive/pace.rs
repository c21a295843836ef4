//! Keeps a long job out of the way of live work.

use std::time::Duration;

use tokio::time::Instant;

use crate::node::Node;

/// While instances are running, the job rests this many times as long as it has worked.
const REST_FACTOR: u32 = 3;
/// A slow disk or database costs live work nothing, and is no reason for a longer rest.
const LONGEST_REST: Duration = Duration::from_millis(50);
/// How long after its last transaction the node counts as being in use.
const IN_USE: Duration = Duration::from_millis(250);

pub(crate) struct Pace<'n> {
    node: &'n Node,
    /// The node's count of transactions, and when that last changed.
    seen: (u64, Option<Instant>),
    working_since: Instant,
}

impl<'n> Pace<'n> {
    pub fn new(node: &'n Node) -> Self {
        Self { node, seen: (node.shared.metrics.transactions.get(), None), working_since: Instant::now() }
    }

    /// To be called after each small piece of work.
    pub async fn rest(&mut self) {
        let (transactions, now) = (self.node.shared.metrics.transactions.get(), Instant::now());
        if transactions != self.seen.0 {
            self.seen = (transactions, Some(now));
        }
        match self.seen.1.filter(|changed| now - *changed < IN_USE) {
            Some(_) => tokio::time::sleep(((now - self.working_since) * REST_FACTOR).min(LONGEST_REST)).await,
            None => tokio::task::yield_now().await,
        }
        self.working_since = Instant::now();
    }
}
