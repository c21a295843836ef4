use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::{Limits, Name, Time, units};

use crate::Archive;

/// Tells the time of day. Time-outs use tokio's clock instead.
pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

/// How an engine runs.
#[derive(Clone)]
pub struct Options {
    /// The bounds on what users send and run.
    pub limits: Limits,
    /// How many idle instances stay in memory.
    pub resident: usize,
    /// What they may weigh together, in bytes.
    pub resident_bytes: usize,
    /// How many instances may have open sessions.
    pub sessions: usize,
    /// What other nodes call it.
    pub name: String,
    /// How long it may be silent before other nodes take over its instances.
    pub lease: Duration,
    /// The free disk space below which new work is refused. The default is 256 MiB, or a tenth of a small disk.
    pub disk_reserve: Option<usize>,
    /// The queues, by name. One that is not here has the defaults.
    pub queues: BTreeMap<Name, Queue>,
    /// What happens after a crash or a failure.
    pub recovery: Recovery,
    /// How it stops, unless it is told otherwise.
    pub soft_stop: SoftStop,
    /// What becomes of ended instances. Without this, they stay.
    pub archive: Option<Archive>,
    /// Whether every step leaves history, so that a test can see an instance's path.
    pub full_history: bool,
    /// The system's clock, unless a test brings its own.
    pub clock: Clock,
    /// The longest sleep, which bounds how late a timer is after that clock has been set.
    pub nap: Duration,
    /// What ids are drawn from. It must differ between runs, and is random unless a test fixes it.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            resident: 10_000,
            resident_bytes: 64 << 20,
            sessions: 128,
            name: "sprag".into(),
            lease: Duration::from_secs(10),
            disk_reserve: None,
            soft_stop: SoftStop::default(),
            archive: None,
            full_history: false,
            queues: BTreeMap::new(),
            recovery: Recovery::default(),
            clock: Arc::new(|| Time::default() + std::time::UNIX_EPOCH.elapsed().unwrap_or_default()),
            nap: Duration::from_secs(10),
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
    /// How many may wait before starts and messages for it are refused.
    pub backlog: NonZeroU32,
}

impl Default for Queue {
    fn default() -> Self {
        let [concurrency, backlog] = [256, 10_000].map(|count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN));
        Self { concurrency, cycle: Cycle::default(), backlog }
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

/// The `[soft-stop]` table.
///
/// See [`Engine::soft_stop`](crate::Engine::soft_stop) for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SoftStop {
    /// How far running instances go on.
    pub completion: Completion,
    /// Which queued instances are left for the next start. With any `completion` but the default, it is all.
    pub drain: Drain,
    /// When all but open sessions and `at-most-once` calls are interrupted.
    #[serde(with = "units::duration")]
    #[schemars(schema_with = "units::duration::schema")]
    pub timeout: Duration,
    /// Whether open sessions are waited for past the time-out.
    pub finish_sessions: bool,
}

impl Default for SoftStop {
    fn default() -> Self {
        let (completion, drain) = (Completion::FinishProcess, Drain::NotStarted);
        Self { completion, drain, timeout: Duration::from_secs(25), finish_sessions: true }
    }
}

/// How far a running instance goes on in a soft stop.
///
/// See [`Engine::soft_stop`](crate::Engine::soft_stop) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Completion {
    /// To its end or next wait.
    FinishProcess,
    /// To the end of its turn in the queue.
    FinishCycle,
    /// To its next boundary.
    FinishStep,
}

/// Which of the instances that wait in a queue are taken out and halted.
///
/// See [`Engine::block_queue`](crate::Engine::block_queue) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Drain {
    /// All.
    All,
    /// Those that have not begun. A `run` child counts as begun, as its parent has.
    NotStarted,
    /// The same, but not those whose caller is still connected and waiting.
    NotStartedNoSession,
    /// None.
    None,
}

/// How much an engine does without being asked.
///
/// ```
/// # sprag_doc_shop::example! {
/// let reader = Engine::builder().project("shop").duty(Duty::Nothing).open_as_stored().await?;
/// assert!(reader.instances(&Filter::default(), &Paging::default()).await?.items.is_empty());
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Duty {
    /// It runs nothing. What it is told is stored, and acted on when an engine next runs.
    Nothing,
    /// It runs the instances that it is asked about, and those that they wake or start. No timer fires.
    Asked,
    /// It recovers and runs instances, and fires their timers.
    Instances,
    /// It also fires cron triggers, and archives.
    Everything,
}
