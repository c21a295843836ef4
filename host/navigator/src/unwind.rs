//! Leaving steps before their end: for a fault, an `end`, a cancellation or a lost race.

use sprag_definition::Kind;

use crate::{
    Happening, Item, Next, Op,
    state::{AfterUndo, Cursor, Ending, Outcome, Phase, Reason, Unwind, What},
    walk::{Flow, Walk},
};

impl Walk<'_> {
    /// Leaves the top frame, or acts on it if it is the target.
    pub(crate) fn unwind(&mut self, unwind: Unwind) -> Flow {
        let top = self.top_index();
        if Some(top) == self.branch.forked_at {
            return self.end(Outcome::Unwound(unwind));
        }
        if let Phase::Fork(fork) = &mut self.branch.frames.top.phase
            && fork.live > 0
        {
            fork.ending = Some(Ending::Unwinding(unwind));
            self.branch.cursor = Cursor::Blocked;
            return Ok(self.commit());
        }
        // Only damage puts the target above the top, and leaving frames would then never end.
        let is_target = top <= unwind.target;
        if !(is_target && matches!(unwind.reason, Reason::Redo)) {
            self.let_go();
        }
        if std::mem::take(&mut self.branch.frames.top.savepoint) {
            if matches!(unwind.reason, Reason::End(_)) {
                self.ops.push(Op::Release);
            } else {
                self.roll_back(unwind);
                // The transaction has shrunk, so what the engine said of its size no longer holds.
                return Ok(Some(Next::Yield));
            }
        }
        if is_target {
            return self.arrive(unwind.reason);
        }
        self.pop_frame();
        Ok(None)
    }

    /// Gives up whatever the top frame's step has under way.
    pub(crate) fn let_go(&mut self) {
        self.settle_call(true);
        match std::mem::replace(&mut self.branch.frames.top.phase, Phase::Running) {
            Phase::New => self.branch.frames.top.phase = Phase::New,
            Phase::Waiting(..) => self.note(Happening::Withdrawn),
            Phase::Child(id, failed) => {
                if !failed {
                    self.note(Happening::Withdrawn);
                    self.send(Item::Cancel(id.clone()));
                }
                self.remember(What::Child(id));
            }
            Phase::Compensating(compensation) => self.branch.done.extend(compensation.queue.to_vec()),
            _ => {}
        }
    }

    /// Takes back the top frame's block. Calls in it that did not participate are undone before the unwinding goes on.
    fn roll_back(&mut self, unwind: Unwind) {
        self.ops.push(Op::Rollback);
        self.branch.frames.top.rolled_back = Some(self.place_and_key().1);
        self.adopt_strays(self.branch.frames.top.rolled_back);
        if let Some(saved) = &self.branch.frames.top.saved {
            self.branch.runs.top.vars = saved.clone();
        }
        if self.branch.done.len() > self.branch.frames.top.mark {
            self.compensate(AfterUndo::Unwind(unwind));
        }
    }

    fn arrive(&mut self, reason: Reason) -> Flow {
        let top = self.top_index();
        if self.env.overrun.is_some() {
            // Whatever handles the fault needs a transaction that is within the limits.
            self.boundary();
        }
        match reason {
            Reason::Handle(fault, from_inside) => {
                if from_inside {
                    self.note_fault(top, Happening::Faulted, &fault, None);
                }
                return self.handle(fault);
            }
            Reason::Halt(fault, how) => {
                // A rollback takes back no outside call, so when a block is tried again their keys must be the same.
                let rolled_back =
                    self.is_run_frame(top) || matches!(self.step().kind, Kind::Transaction(_) | Kind::Run(_));
                let frame = &mut self.branch.frames.top;
                *(if rolled_back { frame.halts.get_or_insert(0) } else { &mut frame.round }) += 1;
                self.halt_in_place(top, fault, how, Cursor::Attempt);
            }
            Reason::End(output) => return self.finish_run(output.0),
            Reason::Leave => self.compensate(AfterUndo::EndCancelled),
            Reason::Redo => self.redo(),
        }
        Ok(None)
    }
}
