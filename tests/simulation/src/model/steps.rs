//! What each kind of step does.

use sprag_engine::Happening;

use super::{Done, Effect, Env, Exit, Fault, Outside, Run, Variable, live};
use crate::project::{Call, Join, Kind, Mishap, Operand, Step, Timeout, stir};

impl<'p> Run<'p, '_> {
    pub(super) fn block(&mut self, steps: &'p [Step]) -> Result<(), Exit> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    pub(super) fn step(&mut self, step: &'p Step) -> Result<(), Exit> {
        if let Kind::While { .. } = step.kind {
            self.env.variables.insert(Variable::Counter(step.id), 0);
        }
        let (before, after) = step.boundaries();
        self.history.extend(before.then_some(None));
        let is_skipped = step.unless.is_some_and(|divisor| self.env.n(step) % divisor == 0);
        let outcome = if is_skipped { Ok(()) } else { self.see_through(step) };
        self.history.extend((after || matches!((&step.kind, is_skipped), (Kind::Reply, false))).then_some(None));
        outcome
    }

    /// Makes one attempt.
    pub(super) fn perform(&mut self, step: &'p Step, attempt: u32) -> Result<(), Exit> {
        let n = self.env.n(step);
        if matches!(step.timeout, Some(Timeout::Tight(_))) {
            return Err(Exit::Undecided);
        }
        if matches!(step.kind, Kind::Wait { .. } | Kind::Ask { .. } | Kind::Silence | Kind::Listen { .. } | Kind::Task)
        {
            self.boundary();
        }
        match &step.kind {
            Kind::Call(call) => self.call(step, *call, attempt)?,
            Kind::Set { from, plus } => {
                let plus: i64 = plus.iter().map(|operand| self.operand(*operand)).sum();
                self.env.assign(step, stir(self.env.get(Variable::Lane(*from)) + plus, step.id));
            }
            Kind::Scope(body) => self.block(body)?,
            Kind::Transaction(body) => self.atomically(|run| run.block(body))?,
            Kind::Switch(even, odd) => self.block(if n % 2 == 0 { even } else { odd })?,
            Kind::While { times, body } => {
                while self.env.get(Variable::Counter(step.id)) < *times {
                    *self.env.variables.entry(Variable::Counter(step.id)).or_default() += 1;
                    self.block(body)?;
                }
            }
            Kind::For { times, body, .. } => self.each(step, *times, body)?,
            Kind::Parallel { join: Join::Race, .. } if step.forks() => return Err(Exit::Undecided),
            Kind::Parallel { join, branches } => {
                let count = if *join == Join::All { branches.len() } else { 1 };
                branches[..count].iter().try_for_each(|body| self.branch(step, body))?;
            }
            Kind::Raise { retryable } => return Err(Exit::Raised(Fault { name: "raised", retryable: *retryable })),
            Kind::End => {
                self.note(step, Happening::Completed, attempt);
                return Err(Exit::Ended(n));
            }
            Kind::Ask { races: true, .. } => return Err(Exit::Undecided),
            Kind::Ask { body, .. } => {
                self.env.assign(step, n + 1);
                self.block(body.as_deref().unwrap_or_default())?;
            }
            Kind::Wait { body, .. } => self.block(body.as_deref().unwrap_or_default())?,
            Kind::Silence => return Err(Exit::Raised(Fault { name: "timeout", retryable: true })),
            Kind::Task => self.env.assign(step, n + 2),
            Kind::Reply if self.forks > 0 => return Err(Exit::Undecided),
            Kind::Reply => self.reply = self.reply.or(Some(n)),
            Kind::Run(callee) => self.run(step, *callee)?,
            Kind::Listen { .. } | Kind::Publish | Kind::Notify | Kind::Start(_) => {}
        }
        if step.has_effect() {
            let starts = if let Kind::Start(process) = step.kind { Some(process) } else { None };
            let survives_rollback = step.is_independent();
            self.effects.push(Effect { tag: self.env.tag(step), n: Some(n), starts, survives_rollback });
        }
        Ok(())
    }

    fn operand(&self, operand: Operand) -> i64 {
        match operand {
            Operand::Input => self.env.input,
            Operand::Lane(lane) => self.env.get(Variable::Lane(lane)),
            Operand::Item(id) => self.env.get(Variable::Counter(id)),
            Operand::Collected(id, _) => self.env.get(Variable::Collected(id)),
        }
    }

    fn call(&mut self, step: &Step, call: Call, attempt: u32) -> Result<(), Exit> {
        let (n, succeeds) = (self.env.n(step), attempt > call.failures);
        if call.is_erratic {
            return Err(Exit::Undecided);
        }
        // Whether these end with an unknown outcome is up to the crashes, or to the operator.
        if !succeeds && call.is_outside && (!step.undo.is_empty() || (call.at_most_once && call.fault == Mishap::Hang))
        {
            return Err(Exit::Undecided);
        }
        self.escapes += u32::from(call.is_outside || step.is_independent());
        if call.is_outside {
            let tag = self.env.tag(step);
            if attempt > 1 {
                let earlier = self.expected.outside.iter().rposition(|earlier| earlier.tag == tag);
                earlier.into_iter().for_each(|index| drop(self.expected.outside.remove(index)));
            }
            self.expected.outside.push(Outside { tag, n: Some(n), succeeds });
        }
        if !succeeds {
            self.note(step, Happening::Faulted, attempt);
            self.history.extend(call.at_most_once.then_some(None));
            return Err(Exit::Raised(Fault { name: call.fault.name(), retryable: call.fault != Mishap::Fatal }));
        }
        if !step.place.is_undo {
            self.env.assign(step, stir(n, step.id));
        }
        Ok(())
    }

    fn each(&mut self, step: &Step, times: i64, body: &'p [Step]) -> Result<(), Exit> {
        let mut collected = 0;
        self.history.extend(step.forks().then_some(None));
        for index in 0..times {
            let outside = self.env.clone();
            self.env.variables.insert(Variable::Counter(step.id), index);
            let outcome = self.branch(step, body);
            collected += self.env.get(Variable::Lane(step.id)) * (index + 1);
            self.env = outside;
            outcome?;
        }
        self.env.variables.insert(Variable::Collected(step.id), collected);
        Ok(())
    }

    fn branch(&mut self, step: &Step, body: &'p [Step]) -> Result<(), Exit> {
        if !step.forks() {
            return self.block(body);
        }
        self.boundary();
        self.forks += 1;
        // How far the others get when one branch ends them is a race.
        self.block(body).map_err(|_| Exit::Undecided)?;
        self.forks -= 1;
        self.boundary();
        Ok(())
    }

    fn run(&mut self, step: &Step, callee: usize) -> Result<(), Exit> {
        let (process, env) = (&self.project.processes[callee], Env::new(self.env.tag(step), self.env.n(step)));
        let output = if process.is_stateless {
            let outer = std::mem::replace(&mut self.env, env);
            let output = self.process(process);
            self.env = outer;
            output?
        } else {
            self.boundary();
            match live(self.project, self.expected, process, env, true) {
                Err(Exit::Failed(fault)) => {
                    self.done.push(Done::FailedChild);
                    return Err(Exit::Raised(fault));
                }
                ended => {
                    let (output, undoable) = ended?;
                    self.done.extend(undoable.filter(|_| step.undo.is_empty()));
                    output
                }
            }
        };
        self.env.assign(step, output);
        Ok(())
    }
}
