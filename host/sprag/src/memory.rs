//! How `[node] memory` is shared out. What is not named here is left for the store's cache and batches, and for the
//! values of running instances.

use crate::SandboxOptions;

#[derive(Clone, Copy)]
pub(crate) struct Memory(pub Option<usize>);

impl Memory {
    fn total(self) -> usize {
        self.0.unwrap_or_else(|| SandboxOptions::default().memory)
    }

    pub fn guests(self) -> usize {
        self.total() / 4 * 3
    }

    /// A body is copied a few times on its way to the store.
    pub fn request_bodies(self) -> usize {
        self.total() / 32
    }

    pub fn idle_instances(self) -> usize {
        self.0.map_or(usize::MAX, |total| total / 16).min(64 << 20)
    }
}
