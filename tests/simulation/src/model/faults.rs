//! Retries, handlers, rollbacks, compensation, and what the operator does about the rest.

use sprag_engine::{Action, Happening, Status};

use super::{Around, BY_HAND, Done, Event, Exit, Fault, REPROCESSES, Run};
use crate::project::{Handler, Kind, Step};

fn handler(step: &Step, fault: Fault) -> Option<&Handler> {
    step.catch.iter().find(|handler| handler.fault.is_none_or(|name| name == fault.name))
}

impl Around<'_> {
    fn retries(&self, fault: Fault) -> bool {
        self.has_attempts && self.step.retry.is_some_and(|retry| fault.retryable || retry.on_all)
    }
}

impl<'p> Run<'p, '_> {
    /// Makes attempts at a step until it completes, is caught or skipped, or its fault goes elsewhere.
    pub(super) fn see_through(&mut self, step: &'p Step) -> Result<(), Exit> {
        let (depth, done, escapes) = (self.around.len(), self.done.len(), self.escapes);
        let (mut attempt, mut forgiven, mut let_go) = (1, 0, None);
        loop {
            let has_attempts = step.retry.is_some_and(|retry| attempt - forgiven < retry.attempts);
            self.around.push(Around { step, has_attempts });
            let outcome = match let_go.take() {
                Some(fault) => Err(self.route(fault, false)),
                None => match self.perform(step, attempt) {
                    Err(Exit::Raised(fault)) => {
                        Err(self.route(fault, step.place.stops && !matches!(step.kind, Kind::Raise { .. })))
                    }
                    outcome => outcome,
                },
            };
            self.around.pop();
            match outcome {
                Ok(()) => break,
                Err(Exit::Taken(taker, fault)) if taker == depth => {
                    if !(Around { step, has_attempts }).retries(fault) {
                        return self.catch(step, fault, done);
                    }
                    self.history.extend((!step.place.is_atomic).then_some(None));
                }
                Err(Exit::Halted { fault, stops }) if !step.place.is_atomic => {
                    self.boundary();
                    match self.operate(step, attempt, fault, stops || step.place.is_undo)? {
                        Action::Skip => return Ok(()),
                        Action::Complete => {
                            if matches!(step.kind, Kind::Call(_) | Kind::Run(_)) {
                                self.env.assign(step, BY_HAND);
                            }
                            self.complete(step, attempt);
                            self.boundary();
                            return Ok(());
                        }
                        Action::Fail => {
                            let_go = Some(fault);
                            continue;
                        }
                        // Which of a block's calls are made again after a halt is more than the model knows.
                        Action::Retry if self.escapes > escapes && !matches!(step.kind, Kind::Call(_)) => {
                            return Err(Exit::Undecided);
                        }
                        Action::Retry => forgiven = attempt,
                    }
                }
                Err(exit) => return Err(exit),
            }
            attempt += 1;
        }
        self.complete(step, attempt);
        Ok(())
    }

    fn complete(&mut self, step: &'p Step, attempt: u32) {
        self.note(step, Happening::Completed, attempt);
        if !step.undo.is_empty() {
            self.done.push(Done::Step(step, self.env.clone()));
        }
    }

    /// Finds who takes a fault of the innermost step.
    fn route(&self, fault: Fault, mut stops: bool) -> Exit {
        for (depth, around) in self.around.iter().enumerate().rev() {
            let (step, mut is_own) = (around.step, depth + 1 == self.around.len());
            if !is_own && matches!(step.kind, Kind::Run(_)) {
                (is_own, stops) = (true, step.place.stops);
            }
            if around.retries(fault) || handler(step, fault).is_some() {
                return Exit::Taken(depth, fault);
            }
            if stops && !is_own && !step.catch.is_empty() {
                break;
            }
        }
        Exit::Halted { fault, stops }
    }

    fn catch(&mut self, step: &'p Step, fault: Fault, done: usize) -> Result<(), Exit> {
        let handler = handler(step, fault).ok_or(Exit::Undecided)?;
        if handler.compensate {
            self.compensate(done)?;
        }
        self.compensated += u32::from(handler.compensate);
        let outcome = self.block(&handler.body);
        self.compensated -= u32::from(handler.compensate);
        outcome
    }

    /// How a step that has stopped or failed goes on. A reprocess is like a repair by `retry`.
    fn operate(&mut self, step: &Step, attempt: u32, fault: Fault, stops: bool) -> Result<Action, Exit> {
        let has_child = matches!(step.kind, Kind::Run(callee) if !self.project.processes[callee].is_stateless);
        let starts_over = self.compensated > 0 && matches!(step.kind, Kind::Raise { .. });
        match step.remedy_for(attempt) {
            Action::Retry if stops && has_child => Err(Exit::Undecided),
            remedy if stops => Ok(remedy),
            _ if self.forks > 0 => Err(Exit::Undecided),
            _ if self.is_child || self.reprocesses == REPROCESSES => Err(Exit::Failed(fault)),
            _ if has_child || starts_over => Err(Exit::Undecided),
            _ => {
                self.reprocesses += 1;
                Ok(Action::Retry)
            }
        }
    }

    /// Runs a block or a stateless process, and rolls it back if a fault leaves it.
    pub(super) fn atomically(&mut self, body: impl FnOnce(&mut Self) -> Result<(), Exit>) -> Result<(), Exit> {
        let (env, effects, history, done) = (self.env.clone(), self.effects.len(), self.history.len(), self.done.len());
        self.savepoints += 1;
        let outcome = body(self);
        self.savepoints -= 1;
        if let Err(Exit::Taken(..) | Exit::Halted { .. }) = outcome {
            self.env = env;
            self.effects.extract_if(effects.., |effect| !effect.survives_rollback).for_each(drop);
            for Event(_, event, _) in self.history[history..].iter_mut().flatten() {
                if *event == Happening::Completed {
                    *event = Happening::RolledBack;
                }
            }
            self.compensate(done)?;
        }
        outcome
    }

    /// Undoes all but the first `keep` things that were done, newest first.
    pub(super) fn compensate(&mut self, keep: usize) -> Result<(), Exit> {
        let around = std::mem::take(&mut self.around);
        for done in self.done.split_off(keep).into_iter().rev() {
            // If the transaction then runs again, it finds the work undone, and does it anew.
            if self.savepoints > 0 {
                return Err(Exit::Undecided);
            }
            self.boundary();
            match done {
                Done::Step(step, env) => {
                    let present = std::mem::replace(&mut self.env, env);
                    self.block(&step.undo).map_err(|_| Exit::Undecided)?;
                    self.env = present;
                }
                Done::CompletedChild(done, life) => {
                    let own = (std::mem::replace(&mut self.done, done), std::mem::take(&mut self.history));
                    self.compensate(0)?;
                    let life = &mut self.expected.lives[life];
                    (life.status, life.output) = (Status::Cancelled, None);
                    life.transactions.extend(super::transactions(&self.history));
                    (self.done, self.history) = own;
                }
                Done::FailedChild => {}
            }
        }
        self.around = around;
        Ok(())
    }
}
