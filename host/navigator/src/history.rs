//! What an instance's history is made of.

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::{Fault, Name, Time};

use crate::{Op, state::Phase, walk::Walk};

/// One thing that happened.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Entry {
    /// The step, unless it happened to the instance as a whole.
    #[n(0)]
    pub step: Option<Name>,
    /// What happened.
    #[n(1)]
    pub event: Happening,
    /// Counts from 1.
    #[n(2)]
    pub attempt: u32,
    /// When.
    #[n(3)]
    pub at: Time,
    /// The index of the innermost loop's iteration.
    #[n(4)]
    pub iteration: Option<u64>,
    /// The user who did it.
    #[n(5)]
    pub by: Option<Name>,
    /// The sub-process that the step is written in.
    #[n(6)]
    pub process: Option<Name>,
    /// Present for a call that ran in a transaction of its own.
    #[n(7)]
    pub independent: Option<()>,
    /// The fault.
    #[n(8)]
    pub fault: Option<Box<Fault>>,
    /// Which arm with no steps a `choice` took, what a faulted activity printed, what an operator asked for, or why the instance was halted.
    #[n(9)]
    pub detail: Option<String>,
    /// The id of the instance that the step has started, or waits for.
    #[n(10)]
    pub child: Option<Name>,
}

impl Entry {
    /// Something that happened to the instance as a whole.
    pub fn new(event: Happening, at: Time, by: Option<Name>) -> Self {
        let (step, iteration, process, independent, fault, detail, child) = Default::default();
        Self { step, event, attempt: 1, at, iteration, by, process, independent, fault, detail, child }
    }
}

/// The kinds of thing that history records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
#[cbor(index_only)]
pub enum Happening {
    /// A step finished.
    #[n(0)]
    Completed,
    /// An attempt at a step raised a fault.
    #[n(1)]
    Faulted,
    /// A step's `if` was false, or a repair skipped it.
    #[n(2)]
    Skipped,
    /// A step began to wait.
    #[n(3)]
    Waiting,
    /// A step finished inside a block that was then rolled back.
    #[n(4)]
    RolledBack,
    /// A step's handler finished, and the process goes on after the step.
    #[n(5)]
    Caught,
    /// A waiting step was ended from outside.
    #[n(6)]
    Withdrawn,
    /// A step's `undo` finished.
    #[n(7)]
    Undone,
    /// A step stopped for repair.
    #[n(8)]
    Stopped,
    /// A step's fault was not caught.
    #[n(9)]
    Failed,
    /// Someone repaired a stopped step.
    #[n(10)]
    Repaired,
    /// Someone reprocessed the instance.
    #[n(11)]
    Reprocessed,
    /// Someone moved the instance to another version.
    #[n(12)]
    Migrated,
    /// Someone suspended the instance.
    #[n(13)]
    Suspended,
    /// Someone resumed the instance.
    #[n(14)]
    Resumed,
    /// Someone cancelled the instance.
    #[n(15)]
    Cancelled,
    /// Someone terminated the instance.
    #[n(16)]
    Terminated,
    /// Someone claimed a task.
    #[n(17)]
    Claimed,
    /// Someone gave up their claim to a task.
    #[n(18)]
    Released,
    /// Someone assigned a task.
    #[n(19)]
    Assigned,
    /// A task escalated.
    #[n(20)]
    Escalated,
    /// The node paused the instance.
    #[n(21)]
    Halted,
}

impl Walk<'_> {
    /// Records what happened to the top frame's step, if history is kept of it.
    pub(crate) fn note(&mut self, event: Happening) {
        self.note_with(self.top_index(), event, |_| {});
    }

    pub(crate) fn note_fault(&mut self, frame: usize, event: Happening, fault: &Fault, output: Option<String>) {
        self.note_with(frame, event, |entry| (entry.fault, entry.detail) = (Some(fault.clone().into()), output));
    }

    pub(crate) fn note_with(&mut self, index: usize, event: Happening, fill: impl FnOnce(&mut Entry)) {
        let (process, step) = self.step_at(index);
        // A stateless instance, which is one savepoint, records only its faults.
        let keeps_history = !self.branch.frames[0].savepoint;
        let frame = &mut self.branch.frames[index];
        let routine = matches!(event, Happening::Completed | Happening::Skipped | Happening::Caught);
        if routine && !(self.env.full_history || keeps_history && (step.history || frame.eventful)) {
            return;
        }
        frame.eventful |= !routine;
        let mut entry = Entry { attempt: frame.attempt, ..Entry::new(event, self.env.now, None) };
        if let (Happening::Waiting, Phase::Child(id, _)) = (event, &frame.phase) {
            entry.child = Some(id.clone());
        }
        entry.step = step.parent.is_some().then(|| step.name.clone());
        entry.iteration = self.branch.iteration_below(self.plans, index);
        entry.process = (process.name != self.branch.runs[0].process).then(|| process.name.clone());
        entry.independent = crate::steps::is_independent(step).then_some(());
        fill(&mut entry);
        self.ops.push(Op::History(entry));
    }
}
