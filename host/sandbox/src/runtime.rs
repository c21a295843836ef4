//! The wasmtime engine, and what all calls share.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use tokio::sync::Semaphore;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, component::Linker};

use crate::{Error, Options, capabilities, error::one_line, guest::Guest, memory::Budget, ticker::Ticker};

/// The tables in a slot. A component usually has two, and one that has more takes several slots.
const TABLES_PER_SLOT: u32 = 4;

/// The most that one table may hold.
pub(crate) const TABLE_ELEMENTS: usize = 1 << 17;

/// The most that a slot keeps of a finished call's pages, to clean them in place and spare the next call its faults.
const KEEP_RESIDENT: usize = 2 << 20;

pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<Guest>,
    /// A full pool is an error in wasmtime, so calls queue here instead.
    pub(crate) slots: Arc<Semaphore>,
    /// Apart from the others, so that idle sessions hold up no call.
    pub(crate) session_slots: Arc<Semaphore>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) ticker: Ticker,
    pub(crate) describe_timeout: Duration,
    total_slots: u32,
}

impl Runtime {
    pub(crate) fn new(options: &Options) -> Result<Self, Error> {
        Self::build(options).map_err(|error| Error::Engine(one_line(&error)))
    }

    fn build(options: &Options) -> wasmtime::Result<Self> {
        let (call_slots, session_slots) = (options.slots.clamp(1, 1 << 20), options.session_slots.min(1 << 20));
        let slots = call_slots + session_slots;
        // Pages that idle slots keep are guests' memory too, so they come out of the budget: an eighth at most.
        let keep_resident = KEEP_RESIDENT.min(options.memory / 8 / slots as usize);
        let engine = Engine::new(&pooled(slots, keep_resident)).or_else(|error| {
            tracing::warn!("calls will be slower, as a pool of {slots} instances does not fit: {error:#}");
            Engine::new(&on_demand())
        })?;
        Ok(Self {
            linker: capabilities::linker(&engine)?,
            slots: Semaphore::new(call_slots as usize).into(),
            session_slots: Semaphore::new(session_slots as usize).into(),
            budget: Budget::new(options.memory - keep_resident * slots as usize).into(),
            ticker: Ticker::start(engine.weak())?,
            describe_timeout: options.describe_timeout,
            total_slots: call_slots,
            engine,
        })
    }

    /// How many slots an instance with this many memories and tables takes, if there are that many.
    pub(crate) fn slots_for(&self, memories: u32, tables: u32) -> Option<u32> {
        Some(memories.max(tables.div_ceil(TABLES_PER_SLOT)).max(1)).filter(|slots| *slots <= self.total_slots)
    }
}

fn common() -> Config {
    let mut config = Config::new();
    // Without unwind tables and an address map, compiled code is smaller and loads sooner. Traps need neither.
    config.epoch_interruption(true).generate_address_map(false).native_unwind_info(cfg!(windows));
    config.wasm_backtrace_max_frames(NonZeroUsize::new(32));
    config
}

fn pooled(slots: u32, keep_resident: usize) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_memories(slots)
        .total_tables(slots * TABLES_PER_SLOT)
        .total_stacks(slots)
        .total_component_instances(slots)
        .total_core_instances(u32::MAX)
        .max_core_instances_per_component(256)
        .max_memories_per_module(slots)
        .max_tables_per_module(slots * TABLES_PER_SLOT)
        .table_elements(TABLE_ELEMENTS)
        // Only bounds: an interpreter with many functions needs more than the default of 1 MiB.
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(16 << 20)
        .linear_memory_keep_resident(keep_resident)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let mut config = common();
    config.allocation_strategy(pool);
    config
}

/// For when address space is short: small reservations, at the price of bounds checks and of moving as they grow.
fn on_demand() -> Config {
    let mut config = common();
    config.memory_reservation(16 << 20).memory_reservation_for_growth(64 << 20).memory_guard_size(64 << 10);
    config
}
