//! Refusing new work: while the node stops, has lost its store, is far behind, or is running out of disk.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use sprag_store::Space;
use sprag_types::{Name, units::format_size};

use super::Node;
use crate::{Error, QueueInfo, error::Result};

/// How long a look at the disk holds, in milliseconds.
const DISK_MILLIS: u64 = 250;

#[derive(Default)]
pub(super) struct Disk {
    seen_at: AtomicU64,
    is_low: AtomicBool,
}

/// Whether a disk has less than `reserve` left: by default 256 MiB, or a tenth of a disk that is small.
pub(crate) fn is_nearly_full(space: Option<Space>, reserve: Option<usize>) -> bool {
    space.is_some_and(|Space { free, total }| free < reserve.map_or((256 << 20).min(total / 10), |bytes| bytes as u64))
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.runs_instances()
            && self.admit().is_ok()
            && self.db.is_live()
            && !self.db.members().is_some_and(|it| it.is_lapsed())
            && !self.is_short_of_disk()
    }

    /// Refuses new work while the node is stopping or has no store.
    pub fn admit(&self) -> Result<()> {
        if self.shared.stop.has_begun() {
            return Err(Error::stopping());
        }
        if self.abandoned.is_cancelled() {
            return Err(Error::Unavailable("the store is unavailable".into()));
        }
        Ok(())
    }

    /// Refuses work that would add to the store, or to these queues, while there is no room for it.
    pub fn admit_to<'q>(&self, queues: impl IntoIterator<Item = &'q Name>) -> Result<()> {
        let refuse = |reason, why| {
            self.shared.metrics.refused(reason);
            Err(Error::Overloaded(why))
        };
        if self.is_short_of_disk() {
            return refuse("disk", "the store's disk is nearly full (store.reserve)".into());
        }
        for QueueInfo { name, waiting, backlog, .. } in
            queues.into_iter().map(|it| self.queues.info(self.queues.of(it)))
        {
            if waiting >= backlog as usize {
                return refuse(
                    "backlog",
                    format!("{waiting} instances wait in the queue `{name}` (queues.{name}.backlog)"),
                );
            }
        }
        Ok(())
    }

    fn is_short_of_disk(&self) -> bool {
        let (Disk { seen_at, is_low }, now) = (&self.disk, self.now().millis());
        if seen_at.load(Relaxed).abs_diff(now) >= DISK_MILLIS {
            seen_at.store(now, Relaxed);
            let space = self.db.space();
            let free = || format_size(space.map_or(0, |space| space.free as usize));
            let is_low_now = is_nearly_full(space, self.shared.options.disk_reserve);
            match (is_low.swap(is_low_now, Relaxed), is_low_now) {
                (false, true) => tracing::error!(free = free(), "the store's disk is nearly full: new work is refused"),
                (true, false) => tracing::info!(free = free(), "the store's disk has room again"),
                _ => {}
            }
        }
        is_low.load(Relaxed)
    }
}
