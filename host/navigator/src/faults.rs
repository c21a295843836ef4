//! Deciding what becomes of a fault.
//!
//! The search for a taker comes before any frame is left. A fault that nobody takes therefore leaves the branch
//! where it was, which is what lets a reprocess go on from there.

use std::time::Duration;

use sprag_definition::{Handler, Kind, Retry, Step};
use sprag_types::{Fault, units};

use crate::{
    Awaiting, Happening, Next,
    state::{AfterUndo, Cursor, Finished, Halt, Halted, Phase, Reason, Shared, Unwind},
    walk::{Flow, Walk},
};

/// What becomes of a fault that its own step does not take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFault {
    Propagate,
    Stop,
    /// An operator has let it go: it propagates, and does not stop again.
    GiveUp,
}

impl OnFault {
    fn of(step: &Step) -> Self {
        if step.stops && !matches!(step.kind, Kind::Raise(_)) { Self::Stop } else { Self::Propagate }
    }
}

impl<'a> Walk<'a> {
    /// Raises a fault at the top frame's step.
    pub(crate) fn fault(&mut self, fault: Fault, output: Option<String>) {
        self.raise_at(self.top_index(), fault, output);
    }

    pub(crate) fn raise_at(&mut self, frame: usize, fault: Fault, output: Option<String>) {
        self.touch();
        self.note_fault(frame, Happening::Faulted, &fault, output);
        let step = self.step_at(frame).1;
        self.branch.faulted_at = Some(match self.branch.cursor {
            Cursor::Attempt if frame == 0 && self.top_index() == 0 => "(variables)".into(),
            Cursor::Continue if frame == 0 && self.top_index() == 0 => "(output)".into(),
            _ => step.name.clone(),
        });
        self.route(frame, fault, OnFault::of(step));
    }

    /// Sends a fault raised at a frame to the first step that retries or catches it, or else halts.
    pub(crate) fn route(&mut self, raised_at: usize, fault: Fault, mut on_fault: OnFault) {
        let mut origin = raised_at;
        for index in (0..=raised_at).rev() {
            if self.is_run_frame(index) {
                if self.branch.run_at(index).undoes.is_some() {
                    // Nothing outside an `undo` may take its fault, as the compensation would be left half done.
                    on_fault = if on_fault == OnFault::GiveUp { on_fault } else { OnFault::Stop };
                    break;
                }
                if index > 0 {
                    // What leaves a sub-process is a fault of the `run` step.
                    (origin, on_fault) = (index - 1, OnFault::of(self.step_at(index - 1).1));
                }
                continue;
            }
            if self.branch.frames[index].phase.is_past_catching() {
                continue;
            }
            if self.retry_at(index, &fault).is_some() || self.handler_at(index, &fault).is_some() {
                let reason = Reason::Handle(fault.into(), index != raised_at);
                self.branch.cursor = Cursor::Unwind(Unwind { target: index, reason });
                return;
            }
            if on_fault == OnFault::Stop && index != origin && !self.step_at(index).1.handlers.is_empty() {
                break;
            }
        }
        self.halt(origin, fault, if on_fault == OnFault::Stop { Halt::Stop } else { Halt::Fail });
    }

    /// Stops or fails the step at `frame`, or the whole block that it is in.
    pub(crate) fn halt(&mut self, frame: usize, fault: Fault, how: Halt) {
        let block = self.outermost_savepoint();
        let at = block.map_or(frame, |block| block.min(frame));
        let has_branches = matches!(&self.branch.frames.top.phase, Phase::Fork(fork) if fork.live > 0);
        let is_innermost = at == self.top_index() && !has_branches;
        // A session cannot be taken up again halfway, so it is left, and a repair or reprocess starts it over.
        let is_session = matches!(self.branch.frames[at].phase, Phase::Session(_));
        if block.is_none() && !is_session && (how == Halt::Fail || is_innermost) {
            return self.halt_in_place(at, fault.into(), how, self.branch.cursor.clone());
        }
        // A failing group keeps what it has finished, so only the block inside it is left.
        let target = if how == Halt::Fail && !is_session { block.unwrap_or(at) } else { at };
        self.branch.cursor = Cursor::Unwind(Unwind { target, reason: Reason::Halt(fault.into(), how) });
    }

    pub(crate) fn halt_in_place(&mut self, at: usize, fault: Shared<Fault>, how: Halt, resume: Cursor) {
        self.note_fault(at, if how == Halt::Stop { Happening::Stopped } else { Happening::Failed }, &fault, None);
        self.branch.cursor = Cursor::Halted(Box::new(Halted { how, fault, at, resume }));
    }

    fn retry_at(&self, index: usize, fault: &Fault) -> Option<&'a Retry> {
        let frame = &self.branch.frames[index];
        let made = frame.attempt - frame.forgiven.unwrap_or(0);
        let retry = self.step_at(index).1.retry.as_ref()?;
        // Only a repair may run a call again whose outcome is unknown.
        let wanted = (fault.retryable || retry.on.contains(&fault.name)) && fault.name != Fault::OUTCOME_UNKNOWN;
        (wanted && made < retry.attempts).then_some(retry)
    }

    fn handler_at(&self, index: usize, fault: &Fault) -> Option<&'a Handler> {
        let handlers = &self.step_at(index).1.handlers;
        handlers.iter().find(|handler| handler.faults.is_empty() || handler.faults.contains(&fault.name))
    }

    /// Lets the top frame's step retry or catch a fault that has been unwound to it.
    pub(crate) fn handle(&mut self, fault: Shared<Fault>) -> Flow {
        let top = self.top_index();
        self.branch.frames.top.deadline = None;
        if let Some(retry) = self.retry_at(top, &fault) {
            return Ok(self.retry(retry));
        }
        if self.handler_at(top, &fault).is_some_and(|handler| handler.compensate) {
            self.compensate(AfterUndo::Handle(fault));
            return Ok(None);
        }
        self.run_handler(fault, None)
    }

    pub(crate) fn run_handler(&mut self, fault: Shared<Fault>, finished: Option<Shared<Finished>>) -> Flow {
        let handler = self.handler_at(self.top_index(), &fault);
        self.branch.frames.top.phase = Phase::Handling(fault.clone(), finished);
        // Only a migration can take the handler away after the search found it.
        self.run_block(&handler.ok_or_else(|| Fault::clone(&fault))?.body)
    }

    fn retry(&mut self, retry: &Retry) -> Option<Next> {
        let delay = self.delay(retry);
        let frame = &mut self.branch.frames.top;
        frame.attempt += 1;
        frame.round += 1;
        (frame.finished, frame.rolled_back) = (None, None);
        self.branch.cursor = Cursor::Attempt;
        if self.outermost_savepoint().is_some() {
            let left = self.branch.deadline().map_or(delay, |(_, deadline)| deadline.since(self.env.now));
            return Some(Next::Sleep(delay.min(left)));
        }
        if !delay.is_zero() {
            self.arm(Some(self.env.now + delay), Awaiting::Messages(Vec::new()));
        }
        self.commit()
    }

    /// The wait before the next attempt. It is stretched by up to a quarter, so that instances which failed together
    /// do not come back together; at `max-delay` it is cut by as much instead.
    fn delay(&self, retry: &Retry) -> Duration {
        let frame = &self.branch.frames.top;
        let earlier_waits = frame.attempt - frame.forgiven.unwrap_or(0) - 1;
        let most = retry.max_delay.as_secs_f64();
        let planned = retry.delay.as_secs_f64() * retry.backoff.powi(earlier_waits.min(1000) as i32);
        let high = if retry.delay.is_zero() { 0.0 } else { (planned * 1.25).min(most) };
        let low = high / 1.25;
        let [a, b, ..] = self.place_and_key().1.with(frame.attempt.to_be_bytes()).0;
        let chance = f64::from(u16::from_be_bytes([a, b])) / f64::from(u16::MAX);
        Duration::try_from_secs_f64(low + (high - low) * chance).unwrap_or(retry.max_delay)
    }

    /// The frame whose time-out has passed, if any has.
    pub(crate) fn timed_out(&self) -> Option<usize> {
        self.branch.deadline().filter(|(_, deadline)| *deadline <= self.env.now).map(|(frame, _)| frame)
    }

    pub(crate) fn time_out(&mut self, frame: usize, output: Option<String>) {
        let step = self.step_at(frame).1;
        let timeout = units::format_duration(step.timeout.unwrap_or_default());
        self.raise_at(frame, Fault::timeout(format!("`{}` took longer than {timeout}", step.name)), output);
    }

    /// Raises a fault if the open transaction is past a limit.
    pub(crate) fn overruns(&mut self) -> bool {
        let Some(fault) = &self.env.overrun else { return false };
        // Nothing inside the block may catch it, as the transaction would go on growing.
        self.raise_at(self.outermost_savepoint().unwrap_or(self.top_index()), fault.clone(), None);
        true
    }

    /// Raises a fault if the transaction overruns, a time-out has passed or a session is lost. The caller then
    /// yields, so that the engine takes a new look.
    pub(crate) fn out_of_bounds(&mut self) -> bool {
        self.overruns()
            || self.timed_out().inspect(|frame| self.time_out(*frame, None)).is_some()
            || self.loses_session()
    }
}
