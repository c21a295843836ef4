//! What the navigator takes for granted of a branch. It is checked once, as the branch is read from the store.
//!
//! What a branch may have to undo can be very long, so each item of that is checked when it is used.

use sprag_definition::{Kind, Plans, Step, StepId};

use crate::{
    Branch,
    state::{Cursor, Frame, Phase},
};

/// No instance lives to count this far, and counting on from below it cannot overflow.
pub(crate) const NEVER_COUNTED: u64 = 1 << 62;

impl Branch {
    /// Whether `plans` could have brought it about, as they have unless the store is damaged.
    pub fn fits(&self, plans: &Plans) -> bool {
        let (top, first) = (self.frames.top_index(), &self.runs[0]);
        (first.first, first.undoes) == (0, None)
            && self.runs.iter().is_sorted_by(|below, above| below.first < above.first)
            && self.runs.iter().all(|run| run.first <= top && self.frames[run.first].phase.suits_a_run())
            && self.forked_at.is_none_or(|fork| fork <= top)
            && self.frames.from(0).all(|(at, frame)| frame.can_count_on() && self.find(plans, at, frame.step).is_some())
            && self.can_follow(plans, &self.cursor)
    }

    fn find<'p>(&self, plans: &'p Plans, frame: usize, id: StepId) -> Option<&'p Step> {
        self.process_at(plans, frame)?.steps.get(id.0 as usize)
    }

    fn can_follow(&self, plans: &Plans, cursor: &Cursor) -> bool {
        let top = self.frames.top_index();
        match cursor {
            Cursor::Enter(id) => self.find(plans, top, *id).is_some(),
            Cursor::Halted(halted) => halted.at <= top && self.can_follow(plans, &halted.resume),
            Cursor::Blocked if matches!(self.frames.top.phase, Phase::Calling(_)) => {
                self.find(plans, top, self.frames.top.step).is_some_and(|step| matches!(step.kind, Kind::Call(_)))
            }
            _ => true,
        }
    }
}

impl Phase {
    fn suits_a_run(&self) -> bool {
        matches!(self, Self::Running) || self.is_past_catching()
    }
}

impl Frame {
    fn can_count_on(&self) -> bool {
        let counts = match &self.phase {
            Phase::Loop(progress) => progress.index.max(progress.collected_bytes),
            Phase::Fork(fork) => fork.progress.index.max(fork.progress.collected_bytes).max(fork.live),
            _ => 0,
        };
        let tries = self.attempt.max(self.round).max(self.halts.unwrap_or(0));
        counts < NEVER_COUNTED && tries < u32::MAX / 2 && self.forgiven.unwrap_or(0) < self.attempt
    }
}

#[cfg(test)]
mod tests {
    use sprag_definition::{Catalog, Source, compile};
    use sprag_types::{Fault, Json, Limits, Time};

    use super::*;
    use crate::{
        Env, Heap, Identity, Input, Key, Next, Standing, advance,
        state::{Attempt, Done, Fork, Halt, Halted, Progress, Reason, Unwind, What},
    };

    fn plans() -> Plans {
        let text = "process: p\nsteps: [{ set: { a: 1 }, undo: [{ set: { a: 0 } }] }, { wait: 1h }]".into();
        compile(&[Source { path: "p.yaml".into(), text }], &Catalog::default(), &Limits::default()).plans.unwrap()
    }

    fn with_env<T>(work: impl FnOnce(&Env) -> T) -> T {
        let instance =
            &Identity { id: "i".into(), seed: Key([0; 16]), started_by: None, trigger: Json::NULL, depth: 0 };
        let (limits, now) = (&Limits::default(), Time::default());
        work(&Env { instance, limits, now, tick: 0, overrun: None, sessions: Vec::new(), full_history: false })
    }

    /// Advances a branch until it can do no more by itself.
    fn settled(mut branch: Branch) -> Branch {
        while branch.standing() == Standing::Runnable {
            let next = with_env(|env| advance(&plans(), &mut branch, Input::Go, env, &mut Vec::new()));
            assert!(matches!(next, Ok(Next::Commit)));
        }
        branch
    }

    fn waiting() -> Branch {
        settled(Branch::start("p".into(), Json::NULL))
    }

    fn halted(at: usize, resume: Cursor) -> Cursor {
        Cursor::Halted(Box::new(Halted { how: Halt::Stop, fault: Fault::new("no", "").into(), at, resume }))
    }

    #[test]
    fn a_branch_that_could_not_be_followed_does_not_fit() {
        const KEY: Key = Key([1; 16]);
        let damages: [fn(&mut Branch); _] = [
            |it| it.frames.top.step = StepId(9),
            |it| it.cursor = Cursor::Enter(StepId(9)),
            |it| it.cursor = halted(2, Cursor::Enter(StepId(9))),
            |it| it.cursor = halted(3, Cursor::Attempt),
            |it| it.forked_at = Some(3),
            |it| it.runs.top.first = 1,
            |it| it.runs.top.undoes = Some(KEY),
            |it| it.runs.push(it.runs.top.clone()),
            |it| it.frames[0].phase = Phase::Forked(0),
            |it| it.frames.top.phase = Phase::Calling(Attempt::new(KEY, KEY, Json::NULL, 0).into()),
            |it| it.frames.top.phase = Phase::Loop(Progress { index: u64::MAX, ..Progress::default() }.into()),
            |it| it.frames.top.phase = Phase::Fork(Fork { live: u64::MAX, ..Fork::default() }.into()),
            |it| it.frames.top.attempt = 0,
            |it| it.frames.top.forgiven = Some(1),
            |it| it.frames.top.round = u32::MAX,
        ];
        assert!(waiting().fits(&plans()));
        for (index, damage) in damages.iter().enumerate() {
            let mut branch = waiting();
            damage(&mut branch);
            assert!(!branch.fits(&plans()), "{index}");
        }
    }

    #[test]
    fn unwinding_to_a_frame_that_is_not_there_ends() {
        let cursor = Cursor::Unwind(Unwind { target: 9, reason: Reason::Leave });
        assert!(settled(Branch { cursor, ..waiting() }).is_over());
    }

    #[test]
    fn undoing_a_step_that_is_not_there_is_refused() {
        let mut branch = waiting();
        let Some(Done { what: What::Undoable(mut undoable), tick }) = branch.done.last().cloned() else { panic!() };
        undoable.step = StepId(9);
        branch.done.push(Done { what: What::Undoable(undoable), tick });
        assert!(with_env(|env| branch.migrated(&plans(), &plans(), env)).is_err());

        branch.cursor = Cursor::Unwind(Unwind { target: 0, reason: Reason::Leave });
        assert!(matches!(settled(branch).standing(), Standing::Failed(fault) if fault.name == "invalid-data"));
    }

    #[test]
    fn an_object_with_the_last_number_is_garbage() {
        let mut heap = Heap::of([(u64::MAX, Vec::new())]);
        heap.encode(&waiting(), &mut Vec::new());
        heap.finish_reading();
        assert_eq!((heap.take_unwritten()[0].0, heap.garbage()), (0, &[u64::MAX][..]));
    }
}
