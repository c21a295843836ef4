//! `snippet`: a call that reads and assigns variables.
//!
//! It works on a copy, which the branch takes over if it succeeds. The plan knows what other steps do with variables.
//! What other snippets have done is noted on the frame of each `parallel` that they share.

use std::{collections::BTreeMap, sync::Arc};

use sprag_definition::{Area, Kind, Process, Step, StepId};
use sprag_types::{Fault, Json, Name};

use crate::{
    state::{Frame, Touched, Vars},
    walk::Walk,
};

/// A running snippet's view of its process.
#[derive(Clone, Debug)]
pub struct Snippet {
    process: Arc<Process>,
    area: Area,
    input: Json,
    before: Vars,
    assigned: BTreeMap<Name, Json>,
    /// For each `parallel` around it: the frame, the step, its branch there, and what snippets have touched.
    forks: Vec<(usize, StepId, u64, Touched)>,
}

impl Snippet {
    /// The variables that it may read.
    pub fn names(&self) -> Vec<Name> {
        let all = self.process.variables_in(self.area);
        all.filter(|name| self.process.reach(self.area, name, false).is_ok()).cloned().collect()
    }

    /// The value of a variable, a constant or `input`.
    pub fn get(&mut self, name: &str) -> Result<Json, Fault> {
        let fixed = if name == "input" { Some(&self.input) } else { self.process.constants.get(name) };
        if let Some(value) = self.assigned.get(name).or(fixed) {
            return Ok(value.clone());
        }
        let is_own = self.forks.last().is_some_and(|(_, _, branch, touched)| touched.has_assigned(name, *branch));
        self.touch(name, is_own)?;
        Ok(self.before.get(name).cloned().unwrap_or_default())
    }

    /// Assigns a variable.
    pub fn set(&mut self, name: &str, value: Json) -> Result<(), Fault> {
        self.touch(name, true).map(|()| drop(self.assigned.insert(name.into(), value)))
    }

    /// Whether another run of the step began with the same values.
    pub fn began_like(&self, other: &Self) -> bool {
        self.input == other.input && self.before.iter().eq(other.before.iter())
    }

    fn touch(&mut self, name: &str, assigns: bool) -> Result<(), Fault> {
        let shared = self.process.reach(self.area, name, assigns).map_err(Fault::denied)?;
        for (_, step, branch, touched) in self.forks.iter_mut().filter(|(_, step, ..)| shared.contains(step)) {
            touched.note(name, *branch, assigns);
            check(&self.process[*step], touched, name)?;
        }
        Ok(())
    }
}

fn check(step: &Step, touched: &Touched, name: &str) -> Result<(), Fault> {
    let any = matches!(&step.kind, Kind::Parallel(parallel) if parallel.any);
    let (assigners, readers): (Vec<bool>, Vec<bool>) = touched.uses(name).partition(|assigns| *assigns);
    if assigners.is_empty() || (readers.is_empty() && (any || assigners.len() == 1)) {
        return Ok(());
    }
    Err(Fault::denied(format!("a snippet assigns `{name}`, which one in another branch of `{}` uses", step.name)))
}

impl Walk<'_> {
    pub(super) fn begin_snippet(&self, area: Area) -> Option<Box<Snippet>> {
        let run = &self.branch.runs.top;
        let forks = self.branch.frames.from(run.first).filter_map(|(index, frame)| {
            let branch = frame.phase.iteration().filter(|_| matches!(self.process[frame.step].kind, Kind::Parallel(_)));
            Some((index, frame.step, branch?, frame.touched.as_deref().cloned().unwrap_or_default()))
        });
        Some(Box::new(Snippet {
            process: self.plans.processes.get(&run.process)?.clone(),
            area,
            input: run.input.0.clone(),
            before: run.vars.clone(),
            assigned: BTreeMap::new(),
            forks: forks.collect(),
        }))
    }

    pub(super) fn finish_snippet(&mut self, snippet: Snippet) {
        snippet.assigned.into_iter().for_each(|(name, value)| self.branch.runs.top.vars.set(&name, value));
        for (index, .., touched) in snippet.forks.into_iter().filter(|(.., touched)| !touched.is_empty()) {
            self.branch.frames[index].touched = Some(touched.into());
        }
    }

    /// Takes over what the snippets of a branch that has ended have touched, in this fork and those around it.
    pub(super) fn take_touches<'f>(&mut self, theirs: impl Iterator<Item = (usize, &'f Frame)>) {
        for (index, touched) in theirs.filter_map(|(index, frame)| Some((index, frame.touched.as_ref()?))) {
            self.branch.frames[index].touched.get_or_insert_default().extend(touched);
        }
    }

    /// Forked branches cannot see each other, so their snippets are found to be at odds only at the join.
    pub(super) fn check_touches(&self) -> Result<(), Fault> {
        let Some(touched) = &self.branch.frames.top.touched else { return Ok(()) };
        touched.names().try_for_each(|name| check(self.step(), touched, name))
    }
}
