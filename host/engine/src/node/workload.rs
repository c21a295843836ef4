//! How many owners and background jobs are at work.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::sync::Notify;

/// How many may be at work before timers, broadcasts and recovery slow down.
const CROWD: usize = 2048;

#[derive(Default)]
pub(crate) struct Workload {
    count: AtomicUsize,
    /// Rung as the count falls to a number that something may wait for.
    fallen: Notify,
}

/// Counts as work under way until it is dropped.
pub(crate) struct Busy(Arc<Workload>);

impl Drop for Busy {
    fn drop(&mut self) {
        if [0, CROWD / 2].contains(&(self.0.count.fetch_sub(1, SeqCst) - 1)) {
            self.0.fallen.notify_waiters();
        }
    }
}

impl Workload {
    pub fn busy(self: &Arc<Self>) -> Busy {
        self.count.fetch_add(1, SeqCst);
        Busy(self.clone())
    }

    pub fn is_idle(&self) -> bool {
        self.count.load(SeqCst) == 0
    }

    pub async fn idle(&self) {
        self.at_most(0).await;
    }

    /// Holds back a job that wakes many instances, but never for good: those at work may be there to stay.
    pub async fn room(&self) {
        drop(tokio::time::timeout(Duration::from_millis(500), self.at_most(CROWD)).await);
        tokio::task::yield_now().await;
    }

    async fn at_most(&self, most: usize) {
        loop {
            let fallen = self.fallen.notified();
            if self.count.load(SeqCst) <= most {
                return;
            }
            fallen.await;
        }
    }
}
