use std::time::Duration;

use minicbor::{Decode, Encode};
use sprag_definition::{Plans, Process, StepId};
use sprag_types::{Json, Name, Time};

use super::{Attempt, Chain, Cursor, Done, Frame, Heap, Open, Phase, Stack, Value, Vars};
use crate::{Key, receipts::Recalled};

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

    /// Moves its time-outs later, so that the time which a conflict wasted does not count.
    pub fn extend_deadlines(&mut self, by: Duration) {
        self.frames.iter_mut().for_each(|frame| frame.deadline = frame.deadline.map(|deadline| deadline + by));
    }

    /// The first time-out to come among its own steps. An `undo` is not bound by those around it.
    pub(crate) fn deadline(&self) -> Option<(usize, Time)> {
        let undo = self.runs.iter().rfind(|run| run.undoes.is_some()).map_or(0, |run| run.first);
        let frames = self.frames.from(self.floor().max(undo));
        frames.filter_map(|(index, frame)| Some((index, frame.deadline?))).min_by_key(|(_, deadline)| *deadline)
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
