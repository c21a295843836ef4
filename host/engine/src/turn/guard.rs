use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

/// Settles the race between a turn that is about to act beyond its transaction and an owner that wants to drop it.
#[derive(Default)]
pub(crate) struct Guard(AtomicU8);

impl Guard {
    const OPEN: u8 = 0;
    const BOUND: u8 = 1;
    const DROPPED: u8 = 2;

    fn decide(&self, verdict: u8) -> bool {
        self.0.compare_exchange(Self::OPEN, verdict, SeqCst, SeqCst).err().is_none_or(|earlier| earlier == verdict)
    }

    /// Binds the turn to reach its boundary, unless it is being dropped.
    pub fn bind(&self) -> bool {
        self.decide(Self::BOUND)
    }

    pub fn is_bound(&self) -> bool {
        self.0.load(SeqCst) == Self::BOUND
    }

    /// Whether the turn may be dropped. If so, it can no longer be bound.
    pub fn release(&self) -> bool {
        self.decide(Self::DROPPED)
    }
}
