//! What a branch does next.

use minicbor::{Decode, Encode};
use sprag_definition::StepId;
use sprag_types::Fault;

use super::{Heap, Shared, Value};

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Cursor {
    /// Begin this step, under the top frame.
    #[n(0)]
    Enter(#[n(0)] StepId),
    /// Make an attempt at the top frame's step.
    #[n(1)]
    Attempt,
    /// The top frame's list has ended, or it has more to do.
    #[n(2)]
    Continue,
    /// The top frame needs an answer from the engine.
    #[n(3)]
    Blocked,
    #[n(4)]
    Unwind(#[n(0)] Unwind),
    #[n(5)]
    Halted(#[n(0)] Box<Halted>),
    /// With the tick at which it ended.
    #[n(6)]
    Over(#[n(0)] Outcome, #[n(1)] u64),
}

/// Leaving steps before their end, down to the frame `target`.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Unwind {
    #[n(0)]
    pub target: usize,
    #[n(1)]
    pub reason: Reason,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Reason {
    /// The target retries or catches this fault. The flag tells whether it came from a step inside.
    #[n(0)]
    Handle(#[n(0)] Shared<Fault>, #[n(1)] bool),
    /// The target stops or fails as a whole.
    #[n(1)]
    Halt(#[n(0)] Shared<Fault>, #[n(1)] Halt),
    #[n(2)]
    End(#[n(0)] Value),
    /// The first branch then undoes its work; a forked one hands it to its parent.
    #[n(3)]
    Leave,
    /// The target compensated, and is done again.
    #[n(4)]
    Redo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Halt {
    #[n(0)]
    Stop,
    #[n(1)]
    Fail,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Halted {
    #[n(0)]
    pub how: Halt,
    #[n(1)]
    pub fault: Shared<Fault>,
    /// The frame of the step that stopped or failed. Only a failed time-out leaves frames above it.
    #[n(2)]
    pub at: usize,
    /// What tries again.
    #[n(3)]
    pub resume: Cursor,
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat, context_bound = "AsMut<Heap>")]
pub(crate) enum Outcome {
    /// With the instance's output, or an iteration's `collect` value.
    #[n(0)]
    Completed(#[n(0)] Value),
    #[n(1)]
    Cancelled,
    /// A forked branch hands this on to its parent.
    #[n(2)]
    Unwound(#[n(0)] Unwind),
    /// It ran to its end under `join: any`.
    #[n(3)]
    Won,
}

/// What has happened since the last commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Open {
    #[default]
    Nothing,
    Work,
    /// Work, and a boundary after it. That is taken before the next step, so that adjacent boundaries are one.
    Boundary,
}
