//! A step that a branch is inside, and what it leaves behind.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};
use sprag_definition::StepId;
use sprag_types::{Fault, Json, Name, Time};

use super::{Chain, Heap, Shared, Touched, Unwind, Value, Vars};
use crate::{Address, Key, SessionId};

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Frame {
    #[n(0)]
    pub step: StepId,
    #[n(1)]
    pub phase: Phase,
    #[n(2)]
    pub attempt: u32,
    /// How often it has started over, which gives the steps inside new keys.
    #[n(3)]
    pub round: u32,
    /// The length of the branch's `done` when it began.
    #[n(4)]
    pub mark: u64,
    /// Whether it has faulted or waited, and so leaves history whatever its setting.
    #[n(5)]
    pub eventful: bool,
    #[n(6)]
    pub deadline: Option<Time>,
    /// The variables when it began, for a block or a step that may be done again.
    #[n(7)]
    pub saved: Option<Vars>,
    /// The attempts made before the last repair, which `retry` no longer counts.
    #[n(8)]
    pub forgiven: Option<u32>,
    /// What a repair gave in place of `with`.
    #[n(9)]
    pub input: Option<Value>,
    /// The steps inside that finished before a reprocess, and are not run again.
    #[n(10)]
    pub finished: Option<Shared<Finished>>,
    /// For a `for`, the outer variables that have the names of its iterations' own.
    #[n(11)]
    pub hidden: Option<Vars>,
    /// Its key, once this attempt at its block has been rolled back.
    #[n(12)]
    pub rolled_back: Option<Key>,
    /// How often its block has been rolled back and halted, which gives the calls that were undone new keys.
    #[n(13)]
    pub halts: Option<u32>,
    /// For a `parallel`, what the snippets in its branches have used.
    #[n(14)]
    pub touched: Option<Box<Touched>>,
    /// Whether it holds a savepoint. None is open at a commit.
    #[cbor(skip)]
    pub savepoint: bool,
}

impl Frame {
    pub fn new(step: StepId, phase: Phase, mark: u64) -> Self {
        let (deadline, saved, forgiven, input, finished, hidden, rolled_back, halts, touched) = Default::default();
        let (attempt, round, eventful, savepoint) = (1, 0, false, false);
        Self {
            step,
            phase,
            attempt,
            round,
            mark,
            eventful,
            deadline,
            saved,
            forgiven,
            input,
            finished,
            hidden,
            rolled_back,
            halts,
            touched,
            savepoint,
        }
    }

    /// Counts another attempt, from which `retry` starts afresh.
    pub fn forgive(&mut self) {
        self.forgiven = Some(self.attempt);
        self.attempt += 1;
    }
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Phase {
    /// Its `if` has not been looked at.
    #[n(0)]
    New,
    /// An attempt is to come, or one of its lists is running.
    #[n(1)]
    Running,
    #[n(2)]
    Calling(#[n(0)] Box<Attempt>),
    /// Iterations or branches, one after another.
    #[n(3)]
    Loop(#[n(0)] Box<Progress>),
    /// Iterations or branches, as branches of their own.
    #[n(4)]
    Fork(#[n(0)] Box<Fork>),
    /// The same step as seen from one of those branches, with its index.
    #[n(5)]
    Forked(#[n(0)] u64),
    /// With the earliest timer among its arms, and that arm, and the messages that it waits for.
    #[n(6)]
    Waiting(#[n(0)] Option<(Time, u32)>, #[n(1)] Vec<Address>),
    /// Waiting for a child with this id, which may have failed.
    #[n(7)]
    Child(#[n(0)] Name, #[n(1)] bool),
    #[n(8)]
    Compensating(#[n(0)] Box<Compensation>),
    /// A handler is running. If it compensated, it has what finished and was not undone.
    #[n(9)]
    Handling(#[n(0)] Shared<Fault>, #[n(1)] Option<Shared<Finished>>),
    /// The steps of a `session` are running.
    #[n(10)]
    Session(#[n(0)] SessionId),
}

impl Phase {
    /// The index of the iteration or branch that is running.
    pub fn iteration(&self) -> Option<u64> {
        match self {
            Self::Loop(progress) => Some(progress.index),
            Self::Forked(index) => Some(*index),
            _ => None,
        }
    }

    /// Whether the step's own `retry` and `catch` have had their turn.
    pub fn is_past_catching(&self) -> bool {
        matches!(self, Self::Compensating(_) | Self::Handling(..))
    }
}

#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Progress {
    #[n(0)]
    pub index: u64,
    /// The list of a `for`.
    #[n(1)]
    pub list: Value,
    /// The `collect` values so far, each with its index.
    #[n(2)]
    pub collected: Chain<(u64, Value)>,
    #[n(3)]
    pub collected_bytes: u64,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Fork {
    /// Its index is that of the next branch to start.
    #[n(0)]
    pub progress: Progress,
    #[n(1)]
    pub live: u64,
    /// Why the live branches are being ended.
    #[n(2)]
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Ending {
    /// This branch of a `join: any` was first.
    #[n(0)]
    Won(#[n(0)] u64),
    #[n(1)]
    Unwinding(#[n(0)] Unwind),
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Compensation {
    /// What is left to undo; the last is in hand.
    #[n(0)]
    pub queue: Chain<Done>,
    #[n(1)]
    pub finished: Shared<Finished>,
    #[n(2)]
    pub then: AfterUndo,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum AfterUndo {
    #[n(0)]
    Handle(#[n(0)] Shared<Fault>),
    #[n(1)]
    Unwind(#[n(0)] Unwind),
    #[n(2)]
    EndCancelled,
}

/// A call that has begun. If it does not complete, it is remembered so that the next try gets the same key.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Attempt {
    #[n(0)]
    pub place: Key,
    #[n(1)]
    pub key: Key,
    #[n(2)]
    pub input: Value,
    /// The innermost frame around it that is still there. When that one finishes, no next try can come.
    #[n(3)]
    pub within: usize,
    /// Whether a repair has edited data since, so that other input means other work.
    #[n(4)]
    pub repaired: bool,
    /// The forked branches that it was handed up from, innermost first, so that it finds its way back down.
    #[n(5)]
    pub via: Vec<Key>,
    /// Whether it is `at-most-once` and may have taken effect, so that only a repair may try it again.
    #[n(6)]
    pub in_doubt: bool,
}

impl Attempt {
    pub fn new(place: Key, key: Key, input: Json, within: usize) -> Self {
        Self { place, key, input: Value(input), within, repaired: false, via: Vec::new(), in_doubt: false }
    }
}

/// Something that happened, which compensation or a reprocess may need to know.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Done {
    #[n(0)]
    pub tick: u64,
    #[n(1)]
    pub what: What,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum What {
    #[n(0)]
    Undoable(#[n(0)] Box<Undoable>),
    /// A child, which undoes its own steps when it is cancelled.
    #[n(1)]
    Child(#[n(0)] Name),
    /// The step at this place finished, and has no `undo`.
    #[n(2)]
    Finished(#[n(0)] Key, #[n(1)] Replay),
    /// The work with this key has been undone, though an earlier round may have left it on the list too.
    #[n(3)]
    Undone(#[n(0)] Key),
}

/// A step with an `undo`, and all that the `undo` sees.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Undoable {
    #[n(0)]
    pub run: super::Run,
    #[n(1)]
    pub step: StepId,
    #[n(2)]
    pub place: Key,
    #[n(3)]
    pub key: Key,
    /// The fault, if the step was in a handler.
    #[n(4)]
    pub fault: Option<Shared<Fault>>,
}

/// Finished steps by their place.
pub(crate) type Finished = BTreeMap<Key, Replay>;

/// What stands in for running a finished step again.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Replay {
    #[n(0)]
    Assigned(#[n(0)] Vars),
    /// The arm that was taken, and its data.
    #[n(1)]
    Took(#[n(0)] u32, #[n(1)] Value),
}
