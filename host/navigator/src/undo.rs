//! Compensation: remembering what was done, and running its `undo`.

use std::collections::BTreeSet;

use sprag_types::{Fault, Json, Name};

use crate::{
    Awaiting, Happening, Key, Next, Refusal,
    state::{AfterUndo, Compensation, Cursor, Done, Finished, Open, Outcome, Phase, Run, Shared, Undoable, What},
    walk::{Flow, Walk},
};

impl Walk<'_> {
    pub(crate) fn remember(&mut self, what: What) {
        self.branch.done.push(Done { tick: self.env.tick, what });
    }

    /// The top frame's step, with the variables as they are now.
    pub(crate) fn undoable(&self, place: Key, key: Key) -> Undoable {
        let run = Run {
            undoes: Some(key.for_undo()),
            iteration: self.branch.iteration_below(self.plans, self.top_index()),
            ..self.branch.runs.top.clone()
        };
        Undoable { run, step: self.branch.frames.top.step, place, key, fault: self.fault_in_hand().cloned() }
    }

    /// Remembers that the top frame's step has to be undone.
    pub(crate) fn remember_undo(&mut self, (place, key): (Key, Key), outcome_known: bool) {
        let mut undoable = self.undoable(place, key);
        if let (Some(into), false) = (&self.step().into, outcome_known) {
            undoable.run.vars.set(into, Json::NULL);
        }
        self.remember(What::Undoable(undoable.into()));
    }

    /// Begins to undo all that was done inside the top frame.
    pub(crate) fn compensate(&mut self, then: AfterUndo) {
        let mut done = self.branch.done.split_off(self.branch.frames.top.mark);
        // Branches hand in their lists as they end, which is not the order in which things happened.
        done.sort_by_key(|done| done.tick);
        let (mut finished, mut keys, mut queue) = (Finished::new(), BTreeSet::new(), Vec::new());
        for done in done.into_iter().rev() {
            match done.what {
                What::Finished(place, replay) => drop(finished.entry(place).or_insert(replay)),
                What::Undone(key) => {
                    keys.insert(key);
                    self.branch.done.push(done);
                }
                // Several attempts with one key are one piece of work, and the last knows most about it.
                What::Undoable(ref undoable) if !keys.insert(undoable.key) => {}
                _ => queue.push(done),
            }
        }
        let compensation = Compensation { queue: queue.into_iter().rev().collect(), finished: finished.into(), then };
        self.branch.frames.top.phase = Phase::Compensating(Box::new(compensation));
        self.branch.cursor = Cursor::Continue;
    }

    pub(crate) fn undo_next(&mut self) -> Flow {
        let Phase::Compensating(compensation) = &self.branch.frames.top.phase else { return Ok(None) };
        let Some(done) = compensation.queue.last().cloned() else {
            let Compensation { finished, then, .. } = Compensation::clone(compensation);
            return self.after_undo(then, finished);
        };
        if self.branch.open != Open::Nothing && self.outermost_savepoint().is_none() {
            return Ok(self.commit());
        }
        match done.what {
            What::Undoable(undoable) => return self.begin_undo(*undoable),
            What::Child(id) => return Ok(self.await_cancelled(id)),
            What::Finished(..) | What::Undone(_) => self.undone(),
        }
        Ok(None)
    }

    fn after_undo(&mut self, then: AfterUndo, finished: Shared<Finished>) -> Flow {
        self.branch.frames.top.phase = Phase::Running;
        match then {
            AfterUndo::Handle(fault) => self.run_handler(fault, Some(finished)),
            AfterUndo::EndCancelled => self.end(Outcome::Cancelled),
            AfterUndo::Unwind(unwind) => {
                self.branch.cursor = Cursor::Unwind(unwind);
                Ok(None)
            }
        }
    }

    fn begin_undo(&mut self, Undoable { run, step, fault, .. }: Undoable) -> Flow {
        let process = self.find_process(&run.process)?;
        let steps = &process.steps.get(step.0 as usize).ok_or_else(|| Fault::invalid_data(Refusal::damaged().0))?.undo;
        let phase = fault.map_or(Phase::Running, |fault| Phase::Handling(fault, None));
        self.push_run(process, Run { vars: run.vars.inherited(), ..run }, step, phase);
        self.run_block(steps)
    }

    fn await_cancelled(&mut self, child: Name) -> Option<Next> {
        self.arm(None, Awaiting::CancelledChild(child));
        self.commit()
    }

    /// Ends the `undo` that is the top run. What it assigned is kept, if its process is the one compensating.
    pub(crate) fn finish_undo(&mut self) {
        self.note(Happening::Undone);
        let undo = self.branch.runs.top.clone();
        self.pop_frame();
        if undo.process == self.process.name {
            self.branch.runs.top.vars.adopt(&undo.vars, |_| true);
        }
        self.undone();
    }

    /// Crosses off the work in hand.
    pub(crate) fn undone(&mut self) {
        self.touch();
        self.branch.cursor = Cursor::Continue;
        let has_started_over = self.branch.frames.iter().any(|frame| frame.round > 0);
        let Phase::Compensating(compensation) = &mut self.branch.frames.top.phase else { return };
        if let Some(Done { what: What::Undoable(undone), .. }) = compensation.queue.last() {
            self.branch.unfinished.retain(|attempt| attempt.place != undone.place);
            self.branch
                .done
                .extend(has_started_over.then(|| Done { tick: self.env.tick, what: What::Undone(undone.key) }));
        }
        compensation.queue.drop_last();
    }
}
