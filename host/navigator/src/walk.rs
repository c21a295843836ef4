//! The loop that moves a branch, and what all steps have in common: beginning, finishing and boundaries.

use sprag_definition::{Kind, Plans, Process, Step, StepId};
use sprag_types::{Fault, Json, Name};

use crate::{
    Branch, Env, Happening, Input, Item, Next, Op, Refusal,
    state::{Cursor, Frame, Open, Outcome, Phase, Reason, Run, Unwind},
};

/// How many moves one `advance` makes at most, so that a loop of pure steps lets other work run.
const MOVES_PER_TURN: usize = 1000;

/// Runs `branch` until it needs the engine. It fails only if the branch does not belong to `plans`.
pub fn advance(
    plans: &Plans,
    branch: &mut Branch,
    input: Input,
    env: &Env,
    ops: &mut Vec<Op>,
) -> Result<Next, Refusal> {
    let mut walk = Walk::new(plans, branch, env, ops)?;
    let mut flow = walk.take(input);
    let mut moves = 0..MOVES_PER_TURN;
    loop {
        match flow {
            Ok(Some(next)) => return Ok(next),
            Ok(None) => {}
            Err(fault) => walk.fault(fault, None),
        }
        flow = if moves.next().is_some() { walk.make_move() } else { Ok(Some(Next::Yield)) };
    }
}

/// A move either leaves the cursor ready for the next, or needs the engine, or raises a fault at the top frame. One
/// that raises has changed nothing that would keep it from being made again.
pub(crate) type Flow = Result<Option<Next>, Fault>;

pub(crate) struct Walk<'a> {
    pub plans: &'a Plans,
    /// The process of the top run.
    pub process: &'a Process,
    pub branch: &'a mut Branch,
    pub env: &'a Env<'a>,
    pub ops: &'a mut Vec<Op>,
    /// The arm that a `choice` has just taken, if it has no steps for history to tell that by.
    pub empty_arm: Option<String>,
}

impl<'a> Walk<'a> {
    pub fn new(plans: &'a Plans, branch: &'a mut Branch, env: &'a Env, ops: &'a mut Vec<Op>) -> Result<Self, Refusal> {
        let process = branch.process_at(plans, branch.frames.top_index()).ok_or_else(Refusal::damaged)?;
        Ok(Self { plans, process, branch, env, ops, empty_arm: None })
    }

    fn take(&mut self, input: Input) -> Flow {
        match input {
            Input::Go => return self.resume_call(),
            Input::Returned(returned) => return self.returned(returned),
            Input::Event(event) => return self.wake(event),
            Input::Joined(branches) => self.join(branches),
            Input::Leave(event) => {
                event.into_iter().for_each(|event| self.take_last_event(event));
                self.adopt_strays(None);
                self.branch.leaving = true;
                self.branch.cursor = Cursor::Unwind(Unwind { target: 0, reason: Reason::Leave });
            }
        }
        self.touch();
        Ok(None)
    }

    fn make_move(&mut self) -> Flow {
        match &self.branch.cursor {
            Cursor::Enter(id) => Ok(self.enter(*id)),
            Cursor::Attempt => self.attempt(),
            Cursor::Continue => self.proceed(),
            Cursor::Unwind(unwind) => self.unwind(unwind.clone()),
            Cursor::Blocked | Cursor::Halted(_) | Cursor::Over(..) => Ok(self.commit()),
        }
    }

    fn enter(&mut self, id: StepId) -> Option<Next> {
        let open = self.branch.open;
        if open == Open::Boundary || (open == Open::Work && self.process[id].commit_before) {
            return self.commit();
        }
        self.branch.frames.push(Frame::new(id, Phase::New, self.branch.done.len()));
        self.branch.cursor = Cursor::Attempt;
        None
    }

    fn attempt(&mut self) -> Flow {
        if self.out_of_bounds() {
            return Ok(Some(Next::Yield));
        }
        if self.is_run_frame(self.top_index()) {
            return self.begin_run();
        }
        let step = self.step();
        if let (Phase::New, Some(condition)) = (&self.branch.frames.top.phase, &step.condition) {
            self.touch();
            if !self.holds("if", condition)? {
                self.note(Happening::Skipped);
                self.move_on();
                return Ok(None);
            }
        }
        let frame = &mut self.branch.frames.top;
        frame.phase = Phase::Running;
        // A call's own time-out starts when it gets its turn, which only the activity knows.
        frame.deadline =
            step.timeout.filter(|_| !matches!(step.kind, Kind::Call(_))).map(|timeout| self.env.now + timeout);
        if self.replay() {
            return Ok(None);
        }
        self.begin_step(step)
    }

    fn proceed(&mut self) -> Flow {
        match self.branch.frames.top.phase {
            Phase::Compensating(_) => self.undo_next(),
            Phase::Handling(..) if !self.is_run_frame(self.top_index()) => {
                self.note(Happening::Caught);
                self.move_on();
                Ok(None)
            }
            _ => self.continue_step(),
        }
    }

    /// Runs `block` under the top frame, which continues when it ends.
    pub fn run_block(&mut self, block: &[StepId]) -> Flow {
        self.branch.cursor = block.first().map_or(Cursor::Continue, |first| Cursor::Enter(*first));
        Ok(None)
    }

    /// Completes the top frame's step with this result.
    pub fn finish(&mut self, result: Json) -> Flow {
        self.finish_by(result, None)
    }

    pub fn finish_by(&mut self, result: Json, by: Option<Name>) -> Flow {
        self.end_iterations();
        let has_started = by.is_none() && matches!(self.step().kind, Kind::Start(_));
        let child = has_started.then(|| result.as_str().map(Name::from)).flatten();
        if let Some(into) = &self.step().into {
            self.branch.runs.top.vars.set(into, result);
        }
        self.remember_completion();
        let arm = self.empty_arm.take();
        self.note_with(self.top_index(), Happening::Completed, |it| (it.by, it.child, it.detail) = (by, child, arm));
        self.move_on();
        Ok(None)
    }

    /// Goes on after the top frame's step, however it ended.
    pub fn move_on(&mut self) {
        let (step, index) = (self.step(), self.top_index());
        self.forget_finished();
        self.branch.unfinished.retain(|attempt| attempt.within < index);
        self.pop_frame();
        self.branch.cursor = step.next.map_or(Cursor::Continue, Cursor::Enter);
    }

    pub fn pop_frame(&mut self) {
        let (step, index) = (self.step(), self.top_index());
        if self.is_run_frame(index) {
            self.branch.runs.pop();
        } else {
            self.end_iterations();
            self.touch();
            if step.commit_after {
                self.boundary();
            }
        }
        self.branch.frames.pop();
        self.process = self.step_at(self.top_index()).0;
        let top = self.top_index();
        self.branch.unfinished.iter_mut().for_each(|attempt| attempt.within = attempt.within.min(top));
    }

    /// Begins a sub-process or an `undo` above the top frame.
    pub fn push_run(&mut self, process: &'a Process, run: Run, step: StepId, phase: Phase) {
        self.branch.frames.push(Frame::new(step, phase, self.branch.done.len()));
        self.branch.runs.push(Run { first: self.top_index(), ..run });
        self.process = process;
    }

    pub fn end(&mut self, outcome: Outcome) -> Flow {
        self.branch.cursor = Cursor::Over(outcome, self.env.tick);
        Ok(self.commit())
    }

    pub fn commit(&mut self) -> Option<Next> {
        // A branch that has halted may yet reach them.
        if !matches!(self.branch.cursor, Cursor::Halted(_)) {
            self.adopt_strays(None);
        }
        self.branch.committed();
        Some(Next::Commit)
    }

    /// Says that the open transaction has work in it.
    pub fn touch(&mut self) {
        self.branch.open = self.branch.open.max(Open::Work);
    }

    /// Asks for a commit before the next step, unless a block is open.
    pub fn boundary(&mut self) {
        if self.outermost_savepoint().is_none() {
            self.branch.open = Open::Boundary;
        }
    }

    pub fn send(&mut self, item: Item) {
        self.touch();
        self.ops.push(Op::Outbox(item));
    }

    /// The frame of the outermost open block or stateless process. While there is one, nothing may commit.
    pub fn outermost_savepoint(&self) -> Option<usize> {
        self.branch.frames.iter().position(|frame| frame.savepoint)
    }

    pub fn top_index(&self) -> usize {
        self.branch.frames.top_index()
    }

    pub fn is_run_frame(&self, frame: usize) -> bool {
        self.branch.run_at(frame).first == frame
    }

    pub fn find_process(&self, name: &Name) -> Result<&'a Process, Fault> {
        let found = self.plans.processes.get(name).map(|process| &**process);
        found.ok_or_else(|| Fault::invalid_data(format!("this version has no process `{name}`")))
    }

    /// The top frame's step.
    pub fn step(&self) -> &'a Step {
        &self.process[self.branch.frames.top.step]
    }

    pub fn step_at(&self, frame: usize) -> (&'a Process, &'a Step) {
        let run = self.branch.run_at(frame);
        let other = (run.process != self.process.name).then(|| self.branch.process_at(self.plans, frame));
        let process = other.flatten().unwrap_or(self.process);
        (process, &process[self.branch.frames[frame].step])
    }
}
