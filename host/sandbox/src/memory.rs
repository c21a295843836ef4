//! Bounds the memory of each call, and of all calls together.
//!
//! Setting a call's whole grant aside would let few calls run, as most use a hundredth of it. Handing memory out as it
//! is needed would deadlock once every call holds some and waits for more. So the budget has two halves. Calls draw
//! on the *common* half as they grow. One that finds it empty queues for the *reserve*, from which it takes all that
//! it may still need at once: it never waits again, so it ends, and the queue moves.

use std::sync::Arc;

use async_trait::async_trait;
use sprag_types::{Fault, units::format_size};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::runtime::TABLE_ELEMENTS;

/// The bytes that a permit stands for: one WebAssembly page.
const UNIT: usize = 64 << 10;

/// What all guests may use together.
pub(crate) struct Budget {
    common: Arc<Semaphore>,
    reserve: Arc<Semaphore>,
    /// The units in each half.
    half: u32,
}

impl Budget {
    pub(crate) fn new(bytes: usize) -> Self {
        let half = u32::try_from(bytes / 2 / UNIT).unwrap_or(u32::MAX);
        let semaphore = || Arc::new(Semaphore::new(half as usize));
        Self { common: semaphore(), reserve: semaphore(), half }
    }

    /// An empty claim, for a call that is granted `limit` bytes.
    pub(crate) fn claim(self: &Arc<Self>, limit: usize) -> Claim {
        Claim { budget: self.clone(), limit, used: 0, common: None, reserve: None, refused: None, waiting: false }
    }
}

/// One call's share of the [`Budget`], which goes back when this is dropped.
pub(crate) struct Claim {
    budget: Arc<Budget>,
    limit: usize,
    /// The bytes in all of the guest's memories and tables.
    used: usize,
    common: Option<OwnedSemaphorePermit>,
    reserve: Option<OwnedSemaphorePermit>,
    refused: Option<Refusal>,
    waiting: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Refusal {
    /// Past what the component is granted.
    Grant,
    /// Past what the node could ever give one call.
    Node,
    /// Past the size of a table, or of a memory's address space.
    Engine,
}

impl Claim {
    /// Makes sure that the guest could take `bytes` more, waiting for other calls to end if need be.
    pub(crate) async fn make_room(&mut self, bytes: usize) -> Result<(), Refusal> {
        let wanted = self.used.checked_add(bytes).filter(|wanted| *wanted <= self.limit).ok_or(Refusal::Grant)?;
        let missing = self.missing(wanted);
        if missing == 0 {
            return Ok(());
        }
        if self.reserve.is_some() || missing > self.budget.half.saturating_mul(2) {
            return Err(Refusal::Node);
        }
        if let Ok(permit) = self.budget.common.clone().try_acquire_many_owned(missing) {
            self.add_common(permit);
            return Ok(());
        }
        Box::pin(self.queue(missing)).await
    }

    async fn queue(&mut self, missing: u32) -> Result<(), Refusal> {
        let (common, reserve, half) = (self.budget.common.clone(), self.budget.reserve.clone(), self.budget.half);
        let rest = self.missing(self.limit).min(half);
        if missing > rest {
            // The reserve alone is too small, and waiting for both halves could deadlock.
            self.add_common(common.try_acquire_many_owned(missing - rest).map_err(|_| Refusal::Node)?);
            self.waiting = true;
            self.reserve = reserve.acquire_many_owned(rest).await.ok();
        } else {
            self.waiting = true;
            tokio::select! {
                biased;
                Ok(permit) = common.acquire_many_owned(missing) => self.add_common(permit),
                permit = reserve.acquire_many_owned(rest) => self.reserve = permit.ok(),
            }
        }
        self.waiting = false;
        Ok(())
    }

    /// The units that it lacks to cover `bytes`.
    fn missing(&self, bytes: usize) -> u32 {
        let held: usize = self.common.iter().chain(&self.reserve).map(OwnedSemaphorePermit::num_permits).sum();
        u32::try_from(bytes.div_ceil(UNIT).saturating_sub(held)).unwrap_or(u32::MAX)
    }

    fn add_common(&mut self, permit: OwnedSemaphorePermit) {
        match &mut self.common {
            Some(held) => held.merge(permit),
            None => self.common = Some(permit),
        }
    }

    /// Whether the guest may take `bytes` more. A guest can survive a refusal, so that is only noted.
    async fn grow(&mut self, bytes: usize) -> bool {
        let answer = self.make_room(bytes).await;
        match answer {
            Ok(()) => self.used += bytes,
            Err(refusal) => self.refused = Some(refusal),
        }
        answer.is_ok()
    }

    /// Between a session's calls: gives back the reserve if it can, as others count on that soon coming free.
    pub(crate) fn rest(&mut self) {
        self.refused = None;
        let Some(reserve) = self.reserve.take() else { return };
        match self.budget.common.clone().try_acquire_many_owned(self.missing(self.used)) {
            Ok(permit) => self.add_common(permit),
            Err(_) => self.reserve = Some(reserve),
        }
    }

    /// Why the guest was last refused memory, if it was.
    pub(crate) fn refused(&self) -> Option<Refusal> {
        self.refused
    }

    /// Whether the guest was last seen queueing for memory.
    pub(crate) fn is_waiting(&self) -> bool {
        self.waiting
    }

    /// The fault of the call `who`, which could not go on without the memory that it was refused.
    pub(crate) fn fault(&self, who: &str, refusal: Refusal) -> Fault {
        Fault::limit(match refusal {
            Refusal::Grant => {
                format!("{who} needs more than {} of memory (the component's `memory`)", format_size(self.limit))
            }
            Refusal::Node => format!("{who} needs more memory than this node has for one call (node.memory)"),
            Refusal::Engine => format!("{who} needs a larger memory or table than a component can have"),
        })
    }
}

#[async_trait]
impl wasmtime::ResourceLimiterAsync for Claim {
    async fn memory_growing(&mut self, current: usize, desired: usize, most: Option<usize>) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| desired > most) {
            self.refused = Some(Refusal::Engine);
            return Ok(false);
        }
        Ok(self.grow(desired.saturating_sub(current)).await)
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        self.refused = Some(Refusal::Engine);
        Ok(())
    }

    async fn table_growing(&mut self, current: usize, desired: usize, most: Option<usize>) -> wasmtime::Result<bool> {
        if desired > most.unwrap_or(usize::MAX).min(TABLE_ELEMENTS) {
            self.refused = Some(Refusal::Engine);
            return Ok(false);
        }
        Ok(self.grow(desired.saturating_sub(current) * size_of::<usize>()).await)
    }
}
