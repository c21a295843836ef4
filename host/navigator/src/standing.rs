//! What the engine asks of a branch at a checkpoint.

use sprag_definition::{Kind, Plans, StepId};
use sprag_types::{Fault, Json, Name, Time};

use crate::{
    Address, Branch,
    state::{Chain, Cursor, Halt, Outcome, Phase, What},
};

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
    /// What a call that has stopped was given.
    pub input: Option<Json>,
}

impl Branch {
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

    /// Whether it is past the start of its process.
    pub fn has_begun(&self) -> bool {
        self.frames.top_index() > 0 || !matches!(self.cursor, Cursor::Attempt)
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

    /// Whether it is at an `at-most-once` call that may have taken effect, which an operator has to hear of.
    pub fn is_in_doubt(&self) -> bool {
        match (self.standing(), &self.frames.top.phase) {
            (Standing::Stopped(fault), _) => fault.name == Fault::OUTCOME_UNKNOWN,
            (_, Phase::Calling(attempt)) => attempt.in_doubt,
            _ => false,
        }
    }

    /// Whether it wants the branches that it forked to end.
    pub fn is_ending_its_branches(&self) -> bool {
        matches!(&self.frames.top.phase, Phase::Fork(fork) if fork.ending.is_some())
    }

    /// Whether it is ready for [`Input::Joined`](crate::Input::Joined).
    pub fn is_joining(&self) -> bool {
        matches!((&self.cursor, &self.frames.top.phase), (Cursor::Blocked | Cursor::Continue, Phase::Fork(_)))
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
        let is_stopped_call = matches!((self.standing(), &step.kind), (Standing::Stopped(_), Kind::Call(_)));
        let attempted = self.unfinished.iter().rfind(|attempt| is_stopped_call && attempt.within == index);
        let input = attempted.map(|attempt| attempt.input.0.clone());
        let step = match &self.cursor {
            _ if step.parent.is_some() => step.name.clone(),
            _ if child.is_some() => "(undo)".into(),
            Cursor::Halted(_) => self.faulted_at.as_ref().unwrap_or(&step.name).clone(),
            _ => return None,
        };
        Some(Position { step, attempt, iteration: self.iteration_below(plans, index), child, input })
    }
}
