//! Reprocessing after a handler has compensated and raised a fault.
//!
//! Going on from the `raise` would only raise again, so the step that compensated is done again from its start. What
//! was undone runs anew. What finished and has no `undo` must not, so its result is kept, and stands in for it.

use sprag_definition::{Kind, Process, Step, StepId};

use crate::{
    Key,
    state::{Cursor, Done, Phase, Replay, Value, Vars, What},
    walk::Walk,
};

/// Whether a reprocess could do this step again.
pub(crate) fn can_be_redone(process: &Process, step: &Step) -> bool {
    let may_raise = |id: &StepId| {
        let step = &process[*id];
        !step.handlers.is_empty()
            || !matches!(step.kind, Kind::Call(_) | Kind::Set(_) | Kind::Publish(_) | Kind::Notify(_) | Kind::End(_))
    };
    step.handlers.iter().any(|handler| handler.compensate && handler.body.iter().any(may_raise))
}

/// Whether running the step again would do something twice.
fn has_effect(step: &Step) -> bool {
    use Kind::*;
    matches!(step.kind, Call(_) | Transaction(_) | Await(_) | Publish(_) | Task(_) | Notify(_) | Run(_) | Start(_))
}

impl Walk<'_> {
    fn inside_redoable(&self) -> bool {
        let frames = self.branch.runs.top.first + 1..self.top_index();
        frames.map(|index| &self.branch.frames[index]).any(|frame| {
            frame.saved.is_some()
                && !frame.phase.is_past_catching()
                && can_be_redone(self.process, &self.process[frame.step])
        }) && self.outermost_savepoint().is_none()
    }

    /// Remembers what a compensation or a reprocess needs to know of the top frame's step, which has completed.
    pub(crate) fn remember_completion(&mut self) {
        let step = self.step();
        if !step.undo.is_empty() {
            // Its `undo` takes back the steps inside it too.
            self.drop_finished();
            let keys = match &self.branch.frames.top.phase {
                Phase::Calling(attempt) => (attempt.place, attempt.key),
                _ => self.place_and_key(),
            };
            self.remember_undo(keys, true);
        } else if has_effect(step)
            && !self.has_undoable_child()
            && !matches!(step.kind, Kind::Await(_))
            && self.inside_redoable()
        {
            let vars = &self.branch.runs.top.vars;
            let mut assigned = Vars::default();
            match &self.branch.frames.top.saved {
                Some(saved) => assigned = vars.changed_since(saved),
                None => assigned.adopt(vars, |name| Some(name) == step.into.as_ref()),
            }
            self.remember(What::Finished(self.place_and_key().0, Replay::Assigned(assigned)));
        }
    }

    /// Whether the top frame's step has run a child that a compensation would undo.
    fn has_undoable_child(&self) -> bool {
        matches!((&self.branch.frames.top.phase, self.branch.done.last()), (Phase::Child(id, _), Some(Done { what: What::Child(last), .. })) if id == last)
    }

    pub(crate) fn remember_arm(&mut self, arm: u32, data: Value) {
        if self.inside_redoable() || can_be_redone(self.process, self.step()) {
            self.remember(What::Finished(self.place_and_key().0, Replay::Took(arm, data)));
        }
    }

    /// Called as the top frame ends: results that no reprocess can ask for any more are let go.
    pub(crate) fn forget_finished(&mut self) {
        if can_be_redone(self.process, self.step()) && !self.inside_redoable() {
            self.drop_finished();
        }
    }

    fn drop_finished(&mut self) {
        let (done, mark) = (&mut self.branch.done, self.branch.frames.top.mark);
        let inside = done.newest_first().take(done.len().saturating_sub(mark) as usize);
        if { inside }.any(|done| matches!(done.what, What::Finished(..))) {
            let inside = done.split_off(mark);
            done.extend(inside.into_iter().filter(|done| !matches!(done.what, What::Finished(..))));
        }
    }

    /// The outermost step whose handler compensated and is still running.
    pub(crate) fn compensated_frame(&self) -> Option<usize> {
        let mut frames = self.branch.frames.from(self.branch.runs.top.first);
        frames.find(|(_, frame)| matches!(frame.phase, Phase::Handling(_, Some(_)))).map(|(index, _)| index)
    }

    /// Starts the top frame's step over, from the variables that it began with.
    pub(crate) fn redo(&mut self) {
        let frame = &mut self.branch.frames.top;
        if let Phase::Handling(_, finished) = std::mem::replace(&mut frame.phase, Phase::Running) {
            frame.finished = finished;
        }
        if let Some(saved) = &frame.saved {
            self.branch.runs.top.vars = saved.clone();
        }
        frame.round += 1;
        frame.forgive();
        self.branch.cursor = Cursor::Attempt;
    }

    /// The top frame's place and what stands in for it, if it finished before a reprocess.
    fn finished_before(&self) -> Option<(Key, Replay)> {
        let frames = self.branch.frames.from(self.branch.runs.top.first).rev().map(|(_, frame)| frame);
        // A step that has retried since then starts over like any other.
        let mut redone = frames.take_while(|frame| frame.finished.is_some() || frame.attempt == 1);
        redone
            .find_map(|frame| frame.finished.as_ref()?.get_key_value(&self.place_and_key().0))
            .map(|(place, replay)| (*place, replay.clone()))
    }

    /// Goes past the top frame's step, if it finished before a reprocess.
    pub(crate) fn replay(&mut self) -> bool {
        match self.finished_before() {
            Some((_, Replay::Took(arm, data))) => self.take_arm(arm, data.0),
            Some((place, Replay::Assigned(assigned))) => {
                self.branch.runs.top.vars.adopt(&assigned, |_| true);
                self.remember(What::Finished(place, Replay::Assigned(assigned)));
                self.move_on();
                true
            }
            None => false,
        }
    }
}
