use std::time::Duration;

use minicbor::{Decode, Encode};
use sprag_definition::{Plans, Process, StepId};
use sprag_types::{Fault, Json, Name, Time};

use super::{Attempt, Chain, Done, Frame, Heap, Phase, Shared, Stack, Value, Vars, What};
use crate::{Address, Key, receipts::Recalled};

/// One line of execution in an instance, with one open transaction. It is cheap to clone.
///
/// A forked branch has a copy of its parent's stack below its own frames. The parent cannot move until the join, so
/// the copy stays true, and a branch never needs to look at another.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub struct Branch {
    #[n(0)]
    pub(crate) runs: Stack<Run>,
    #[n(1)]
    pub(crate) frames: Stack<Frame>,
    #[n(2)]
    pub(crate) cursor: Cursor,
    #[n(3)]
    pub(crate) done: Chain<Done>,
    #[n(4)]
    pub(crate) unfinished: Vec<Attempt>,
    /// For a forked branch, the frame of the step that forked it.
    #[n(5)]
    pub(crate) forked_at: Option<usize>,
    #[n(6)]
    pub(crate) leaving: bool,
    /// The step of the latest fault, which is what to show when a stateless instance has failed as a whole.
    #[n(7)]
    pub(crate) faulted_at: Option<Name>,
    /// When its wait ends by itself, time-outs aside.
    #[n(8)]
    pub(crate) timer: Option<Time>,
    #[cbor(skip)]
    pub(crate) open: Open,
    #[cbor(skip)]
    pub(crate) recalled: Recalled,
}

/// A process, a stateless sub-process or an `undo`, with the names that its steps see.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Run {
    #[n(0)]
    pub process: Name,
    /// Its lowest frame, which stands for the run itself and has no `retry` or `catch`.
    #[n(1)]
    pub first: usize,
    #[n(2)]
    pub input: Value,
    #[n(3)]
    pub vars: Vars,
    /// The value of `steps`.
    #[n(4)]
    pub tasks: Vars,
    /// For an `undo`, the key of the work that it takes back.
    #[n(5)]
    pub undoes: Option<Key>,
    /// For an `undo`, the iteration that the work was done in.
    #[n(6)]
    pub iteration: Option<u64>,
}

impl Run {
    pub fn new(process: Name, first: usize, input: Json) -> Self {
        Self {
            process,
            first,
            input: Value(input),
            vars: Vars::default(),
            tasks: Vars::default(),
            undoes: None,
            iteration: None,
        }
    }
}

/// What a branch does next.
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

/// What a branch needs, as of a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing<'a> {
    /// A turn to run.
    Runnable,
    /// An event, or the end of branches that it forked.
    Waiting,
    /// A repair.
    Stopped(&'a Fault),
    /// A reprocess.
    Failed(&'a Fault),
    /// Nothing more: it ran to its end, with this output.
    Completed(&'a Json),
    /// Nothing more: it was cancelled, or left early.
    Ended,
}

/// Where a branch is.
#[derive(Clone, Debug)]
pub struct Position {
    /// The step.
    pub step: Name,
    /// The attempt at it.
    pub attempt: u32,
    /// The index of the innermost loop's iteration.
    pub iteration: Option<u64>,
    /// The id of the child that it waits for.
    pub child: Option<Name>,
}

impl Branch {
    /// The first branch of a new instance. It counts as uncommitted work until [`Branch::committed`].
    pub fn start(process: Name, input: Json) -> Self {
        Self {
            runs: Stack::new(Run::new(process, 0, input)),
            frames: Stack::new(Frame::new(StepId::ROOT, Phase::Running, 0)),
            cursor: Cursor::Attempt,
            done: Chain::default(),
            unfinished: Vec::new(),
            forked_at: None,
            leaving: false,
            faulted_at: None,
            timer: None,
            open: Open::Work,
            recalled: Recalled::default(),
        }
    }

    /// Says that the branch, as it is now, is a checkpoint.
    pub fn committed(&mut self) {
        self.open = Open::Nothing;
    }

    /// What it needs next.
    pub fn standing(&self) -> Standing<'_> {
        match &self.cursor {
            Cursor::Blocked if !matches!(self.frames.top.phase, Phase::Calling(_)) => Standing::Waiting,
            Cursor::Halted(halted) if halted.how == Halt::Stop => Standing::Stopped(&halted.fault),
            Cursor::Halted(halted) => Standing::Failed(&halted.fault),
            Cursor::Over(Outcome::Completed(output), _) => Standing::Completed(&output.0),
            Cursor::Over(..) => Standing::Ended,
            _ => Standing::Runnable,
        }
    }

    /// Whether it has nothing more to do.
    pub fn is_over(&self) -> bool {
        matches!(self.cursor, Cursor::Over(..))
    }

    /// Whether it has ended in a way that ends its siblings. They must do nothing more, even before the join.
    pub fn is_decisive(&self) -> bool {
        matches!(self.cursor, Cursor::Over(Outcome::Won | Outcome::Unwound(_), _)) && !self.leaving
    }

    /// Whether a cancel would have anything to undo.
    pub fn has_undo(&self) -> bool {
        self.done.newest_first().any(|done| matches!(done.what, What::Undoable(_) | What::Child(_)))
    }

    /// The ids of the children that it would cancel, were it to compensate.
    pub fn children_to_undo(&self) -> impl Iterator<Item = &Name> {
        let queues = self.frames.iter().filter_map(|frame| match &frame.phase {
            Phase::Compensating(compensation) => Some(&compensation.queue),
            _ => None,
        });
        let done = queues.chain([&self.done]).flat_map(Chain::newest_first);
        done.filter_map(|done| if let What::Child(id) = &done.what { Some(id) } else { None })
    }

    /// Whether it has been told to end or to cancel.
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    /// Whether it is taking back earlier work, which [`Input::Leave`](crate::Input::Leave) must wait for.
    pub fn is_undoing(&self) -> bool {
        self.frames.from(self.floor()).any(|(_, frame)| matches!(frame.phase, Phase::Compensating(_)))
    }

    /// Whether it wants the branches that it forked to end.
    pub fn is_ending_its_branches(&self) -> bool {
        matches!(&self.frames.top.phase, Phase::Fork(fork) if fork.ending.is_some())
    }

    /// Whether it is ready for [`Input::Joined`](crate::Input::Joined).
    pub fn is_joining(&self) -> bool {
        matches!((&self.cursor, &self.frames.top.phase), (Cursor::Blocked | Cursor::Continue, Phase::Fork(_)))
    }

    /// Moves its time-outs later, so that the time which a conflict wasted does not count.
    pub fn extend_deadlines(&mut self, by: Duration) {
        self.frames.iter_mut().for_each(|frame| frame.deadline = frame.deadline.map(|deadline| deadline + by));
    }

    /// The variables that the current step sees.
    pub fn variables(&self) -> Json {
        self.runs.top.vars.to_json()
    }

    /// The id of the child that it waits for, whether for its end or for its cancellation.
    pub fn child(&self) -> Option<&Name> {
        match &self.frames.top.phase {
            Phase::Child(id, _) => Some(id),
            Phase::Compensating(compensation) if let What::Child(id) = &compensation.queue.last()?.what => Some(id),
            _ => None,
        }
    }

    /// When its wait is to end if no event comes first.
    pub fn due(&self) -> Option<Time> {
        let is_bound = !matches!(self.frames.top.phase, Phase::Compensating(_));
        self.deadline().filter(|_| is_bound).map(|(_, deadline)| deadline).into_iter().chain(self.timer).min()
    }

    /// The messages that it waits for.
    pub fn awaited(&self) -> &[Address] {
        if let Phase::Waiting(_, addresses) = &self.frames.top.phase { addresses } else { &[] }
    }

    /// The first time-out to come among its own steps. An `undo` is not bound by those around it.
    pub(crate) fn deadline(&self) -> Option<(usize, Time)> {
        let undo = self.runs.iter().rfind(|run| run.undoes.is_some()).map_or(0, |run| run.first);
        let frames = self.frames.from(self.floor().max(undo));
        frames.filter_map(|(index, frame)| Some((index, frame.deadline?))).min_by_key(|(_, deadline)| *deadline)
    }

    /// Where it is, unless it is between processes, over, or only waits for branches of its own.
    pub fn position(&self, plans: &Plans) -> Option<Position> {
        let top = self.frames.top_index();
        let (index, id, attempt) = match (&self.cursor, &self.frames.top.phase) {
            (Cursor::Halted(halted), _) => (halted.at, self.frames[halted.at].step, self.frames[halted.at].attempt),
            (Cursor::Attempt | Cursor::Enter(StepId::ROOT), _) if top == 0 => {
                (1, *self.process_at(plans, 0)?[StepId::ROOT].blocks().first()?.first()?, 1)
            }
            (Cursor::Enter(id), _) => (top + 1, *id, 1),
            (Cursor::Over(..), _) | (_, Phase::Fork(_)) => return None,
            _ => (top, self.frames.top.step, self.frames.top.attempt),
        };
        let step = self.process_at(plans, index)?.steps.get(id.0 as usize)?;
        let child = self.child().cloned();
        let step = match &self.cursor {
            _ if step.parent.is_some() || child.is_some() => &step.name,
            Cursor::Halted(_) => self.faulted_at.as_ref().unwrap_or(&step.name),
            _ => return None,
        };
        Some(Position { step: step.clone(), attempt, iteration: self.iteration_below(plans, index), child })
    }

    /// Whether every step that it names is in `plans`, as it is unless the store is damaged.
    pub fn fits(&self, plans: &Plans) -> bool {
        let exists = |index, id: StepId| self.process_at(plans, index).is_some_and(|p| (id.0 as usize) < p.steps.len());
        let next = if let Cursor::Enter(id) = self.cursor { id } else { StepId::ROOT };
        exists(self.frames.top_index(), next) && self.frames.from(0).all(|(index, frame)| exists(index, frame.step))
    }

    /// The lowest frame that is this branch's own to act on.
    pub(crate) fn floor(&self) -> usize {
        self.forked_at.map_or(0, |fork| fork + 1)
    }

    pub(crate) fn run_at(&self, frame: usize) -> &Run {
        self.runs.iter().rfind(|run| run.first <= frame).unwrap_or(&self.runs.top)
    }

    pub(crate) fn process_at<'p>(&self, plans: &'p Plans, frame: usize) -> Option<&'p Process> {
        plans.processes.get(&self.run_at(frame).process).map(|process| &**process)
    }

    /// The index of the innermost loop's iteration, for the step at `frame`.
    pub(crate) fn iteration_below(&self, plans: &Plans, frame: usize) -> Option<u64> {
        let undo = self.runs.iter().rfind(|run| run.first <= frame && run.undoes.is_some());
        let is_loop =
            |index, step| self.process_at(plans, index).is_some_and(|process| process[step].keyword != "parallel");
        let around = self.frames.from(undo.map_or(0, |undo| undo.first)).rev().filter(|(index, _)| *index < frame);
        { around }
            .find_map(|(index, frame)| frame.phase.iteration().filter(|_| is_loop(index, frame.step)))
            .or_else(|| undo?.iteration)
    }
}
