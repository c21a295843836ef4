//! What is stored of an instance besides its branches.

use std::fmt;

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_definition::{Mode, Persistence};
use sprag_navigator::{Address, Heap, Identity, Value};
use sprag_types::{Actor, Fault, Name, Time};

use crate::{
    rows::{Medium, RowKey, Table},
    serial::Serial,
    versions::VersionId,
    wake::{WaitId, address_key},
};

/// How an instance stands.
///
/// ```
/// # use sprag_engine::Status;
/// // A failed instance can still be reprocessed, and a stopped one repaired.
/// assert!(Status::Failed.has_ended() && !Status::Failed.is_final());
/// assert!(Status::Stopped.is_settled() && !Status::Stopped.has_ended());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
#[cbor(index_only)]
#[repr(u8)]
pub enum Status {
    /// It has work to do, now or when its queue lets it.
    #[n(0)]
    Running = 0,
    /// It waits for a time, a message, a person or a child.
    #[n(1)]
    Waiting = 1,
    /// A step waits for repair, and no other branch has work to do.
    #[n(2)]
    Stopped = 2,
    /// An operator has paused it.
    #[n(3)]
    Suspended = 3,
    /// The node has paused it: after a crash with `recover = false`, by a drain or an interrupt, or as it cannot run it.
    #[n(4)]
    Halted = 4,
    /// It ran to its end.
    #[n(5)]
    Completed = 5,
    /// A fault was not caught. It can be reprocessed.
    #[n(6)]
    Failed = 6,
    /// It was cancelled, and has undone its work.
    #[n(7)]
    Cancelled = 7,
    /// It was ended at once, with no undo.
    #[n(8)]
    Terminated = 8,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 9] = {
        use Status::*;
        [Running, Waiting, Stopped, Suspended, Halted, Completed, Failed, Cancelled, Terminated]
    };

    pub(crate) fn name(self) -> &'static str {
        ["running", "waiting", "stopped", "suspended", "halted", "completed", "failed", "cancelled", "terminated"]
            [self as usize]
    }

    /// Whether nothing can move the instance again, except that a parent may cancel a child that has completed.
    ///
    /// See [`Status`] for an example.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled | Self::Terminated)
    }

    /// Whether the instance has ended. One that failed has, until it is reprocessed.
    ///
    /// See [`Status`] for an example.
    pub fn has_ended(self) -> bool {
        self.is_final() || self == Self::Failed
    }

    /// Whether the instance has ended or stopped, which is what callers wait for.
    ///
    /// See [`Status`] for an example.
    pub fn is_settled(self) -> bool {
        self.has_ended() || self == Self::Stopped
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What never changes.
#[derive(Debug, Encode, Decode)]
pub(crate) struct Origin {
    #[n(0)]
    pub identity: Identity,
    #[n(1)]
    pub process: Name,
    #[n(2)]
    pub started_at: Time,
    /// The id of the instance that runs this one.
    #[n(3)]
    pub parent: Option<Name>,
    #[n(4)]
    pub lock: Option<Lock>,
    /// The nearest instance above it that had a session open when it ran the next one down.
    #[n(5)]
    pub session: Option<Serial>,
    #[n(6)]
    pub traceparent: Option<Name>,
    /// The `per-key` instance that it is, or that runs it.
    #[n(7)]
    pub holder: Option<Box<crate::wake::Holder>>,
}

/// What a trigger starts only one live instance for.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) enum Lock {
    #[n(0)]
    Key(#[n(0)] Address),
    #[n(1)]
    Schedule(#[n(0)] String),
}

impl Lock {
    pub fn row(&self, process: &str) -> RowKey {
        let key = Table::Locks.key().text(process);
        match self {
            Self::Key(address) => address_key(key.raw("k"), address),
            Self::Schedule(schedule) => key.raw("s").raw(schedule),
        }
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Record {
    #[n(0)]
    pub version: VersionId,
    #[n(1)]
    pub mode: Mode,
    /// Derived at each commit, until it is final.
    #[n(2)]
    pub status: Status,
    #[n(3)]
    pub medium: Medium,
    #[n(4)]
    pub updated_at: Time,
    /// The node's tick at the last commit.
    #[n(5)]
    pub tick: u64,
    #[n(6)]
    pub commits: u64,
    #[n(7)]
    pub history_len: u64,
    #[n(8)]
    pub last_branch: u64,
    #[n(9)]
    pub cancelling: bool,
    #[n(10)]
    pub hold: Option<Hold>,
    /// For lists: the fault that stopped or failed it, cut short and without its data.
    #[n(11)]
    pub fault: Option<Box<Fault>>,
    /// The wait that its end is to end.
    #[n(12)]
    pub parent_wait: Option<WaitId>,
    /// Who is to hold its next task, if that comes by this time.
    #[n(13)]
    pub claim: Option<Box<(Actor, Time)>>,
    /// The task that the last such claim got.
    #[n(14)]
    pub claimed: Option<Serial>,
}

impl Record {
    pub fn new(version: VersionId, mode: Mode, medium: Medium, now: Time) -> Self {
        let (tick, commits, history_len, last_branch, cancelling) = Default::default();
        let (hold, fault, parent_wait, claim, claimed) = Default::default();
        let (status, updated_at) = (Status::Running, now);
        Self {
            version,
            mode,
            status,
            medium,
            updated_at,
            tick,
            commits,
            history_len,
            last_branch,
            cancelling,
            hold,
            fault,
            parent_wait,
            claim,
            claimed,
        }
    }
}

/// Why no branch may take a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Hold {
    #[n(0)]
    Suspended,
    /// It goes on when it is resumed, or at a start with `recover = true`.
    #[n(1)]
    Halted,
    /// It was taken out of its queue. It goes on at the next start, or when that queue is unblocked.
    #[n(2)]
    Drained,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Values {
    #[n(0)]
    pub input: Value,
    #[n(1)]
    pub output: Option<Value>,
    #[n(2)]
    pub reply: Option<Value>,
}

impl Medium {
    pub fn of(persistence: Persistence) -> Self {
        if persistence == Persistence::Always { Self::Disk } else { Self::Memory }
    }
}
