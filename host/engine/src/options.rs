use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc, time::Duration};

use serde::Deserialize;
use sprag_types::{Limits, Name, Time, units};

/// Tells the time of day. Time-outs use tokio's clock instead.
pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

/// How an engine runs.
#[derive(Clone)]
pub struct Options {
    /// The bounds on what users send and run.
    pub limits: Limits,
    /// How many idle instances stay in memory.
    pub resident: usize,
    /// The queues, by name. One that is not here has the defaults.
    pub queues: BTreeMap<Name, Queue>,
    /// What happens after a crash or a failure.
    pub recovery: Recovery,
    /// The system's clock, unless a test brings its own.
    pub clock: Clock,
    /// What ids are drawn from. It must differ between runs, and is random unless a test fixes it.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            resident: 10_000,
            queues: BTreeMap::new(),
            recovery: Recovery::default(),
            clock: Arc::new(|| Time::default() + std::time::UNIX_EPOCH.elapsed().unwrap_or_default()),
            seed: fastrand::u64(..),
        }
    }
}

/// A `[queues.NAME]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Queue {
    /// How many of its instances run at once.
    pub concurrency: NonZeroU32,
    /// How long one runs before it goes to the back.
    pub cycle: Cycle,
}

impl Default for Queue {
    fn default() -> Self {
        Self { concurrency: NonZeroU32::MIN.saturating_add(255), cycle: Cycle::default() }
    }
}

/// One turn in a queue. It ends at the first boundary past either bound.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cycle {
    /// Checkpoints.
    pub steps: u32,
    /// Time.
    #[serde(with = "units::duration")]
    pub time: Duration,
}

impl Default for Cycle {
    fn default() -> Self {
        Self { steps: 100, time: Duration::from_secs(1) }
    }
}

/// The `[recovery]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    /// Whether instances that a crash cut off go on by themselves, rather than become `halted`.
    pub recover: bool,
    /// Whether failed instances may be reprocessed.
    pub reprocess: bool,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { recover: true, reprocess: true }
    }
}

/// How much an engine does without being asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    /// It runs nothing. What it is told is stored, and acted on when an engine next runs.
    Nothing,
    /// It runs the instances that it is asked about, and those that they wake or start. No timer fires.
    Asked,
    /// It recovers and runs instances, and fires their timers.
    Instances,
    /// It also fires cron triggers.
    Everything,
}
