//! Moving a branch to another version of its process.

use sprag_definition::{Arm, Awaited, Block, Kind, Mode, Plans, Process, Step, StepId};
use sprag_types::Name;

use crate::{
    Branch, Env, Refusal,
    state::{Chain, Cursor, Done, Phase, What},
    walk::Walk,
};

struct Move<'a> {
    old: &'a Plans,
    new: &'a Plans,
}

impl Branch {
    /// This branch as it stands in `new`. Variables that only `new` declares get their defaults.
    pub fn migrated(&self, old: &Plans, new: &Plans, env: &Env) -> Result<Self, Refusal> {
        let (moving, mut branch) = (Move { old, new }, self.clone());
        let root = &self.runs[0].process;
        let has_begun = self.frames.top_index() > 0;
        if has_begun
            && moving.processes(root).is_ok_and(|(old, new)| old.mode != new.mode && new.mode == Mode::Stateless)
        {
            return Err(Refusal(format!(
                "`{root}` is stateless in the new version, so it cannot go on from a checkpoint"
            )));
        }
        for (index, frame) in self.frames.from(0) {
            let run = self.run_at(index);
            let id = moving.step(&run.process, frame.step)?;
            moving.check_phase(&run.process, frame.step, id, &frame.phase)?;
            if index > run.first {
                moving.check_nesting(&run.process, frame.step, id, branch.frames[index - 1].step)?;
            }
            branch.frames[index].step = id;
            if let Phase::Compensating(compensation) = &mut branch.frames[index].phase {
                compensation.queue = moving.done(&compensation.queue)?;
            }
        }
        let cursor =
            if let Cursor::Halted(halted) = &mut branch.cursor { &mut halted.resume } else { &mut branch.cursor };
        if let Cursor::Enter(next) = cursor {
            let (process, was) = (&self.runs.top.process, *next);
            *next = moving.step(process, was)?;
            moving.check_nesting(process, was, *next, branch.frames.top.step)?;
        }
        branch.done = moving.done(&self.done)?;
        if has_begun {
            Walk::new(new, &mut branch, env, &mut Vec::new())?
                .default_new_variables(moving.processes(&self.runs.top.process)?.0)?;
        }
        Ok(branch)
    }
}

impl Walk<'_> {
    fn default_new_variables(&mut self, old: &Process) -> Result<(), Refusal> {
        for (name, default) in self.process.defaults.iter().filter(|(name, _)| !old.variables.contains(name)) {
            let value =
                self.eval(default).map_err(|fault| Refusal(format!("the default of `{name}` fails: {fault}")))?;
            self.branch.runs.top.vars.declare(name, value);
        }
        Ok(())
    }
}

impl<'a> Move<'a> {
    fn processes(&self, name: &Name) -> Result<(&'a Process, &'a Process), Refusal> {
        let old = self.old.processes.get(name).ok_or_else(Refusal::damaged)?;
        let new =
            self.new.processes.get(name).ok_or_else(|| Refusal(format!("the new version has no process `{name}`")))?;
        Ok((old, new))
    }

    fn step(&self, process: &Name, id: StepId) -> Result<StepId, Refusal> {
        let (old, new) = self.processes(process)?;
        let step = &old[id];
        let found = if id == StepId::ROOT { Some(id) } else { new.counterpart(step) };
        let found = found.ok_or_else(|| match step.surroundings {
            None => Refusal(format!("the new version has no step `{}`", step.name)),
            Some(_) => Refusal(format!("step `{}` has no id, and its list has changed in the new version", step.name)),
        })?;
        match new[found].keyword {
            same if same == step.keyword => Ok(found),
            other => Err(changed(step, &format!("is a `{other}` step"))),
        }
    }

    /// The step must be under the same step as before, and in the same list of it.
    fn check_nesting(&self, process: &Name, was: StepId, is: StepId, parent: StepId) -> Result<(), Refusal> {
        let (old, new) = self.processes(process)?;
        let list = |process: &Process, id: StepId| process[id].parent.map(|parent| list_of(&process[parent], id));
        if was == StepId::ROOT || (new[is].parent == Some(parent) && list(old, was) == list(new, is)) {
            return Ok(());
        }
        Err(changed(&old[was], "has moved into or out of another step"))
    }

    /// What the step has under way must mean the same as before.
    fn check_phase(&self, process: &Name, was: StepId, is: StepId, phase: &Phase) -> Result<(), Refusal> {
        let (old, new) = self.processes(process)?;
        let difference = match (phase, &old[was].kind, &new[is].kind) {
            (Phase::Waiting(_), Kind::Await(a), Kind::Await(b)) if !a.iter().map(channel).eq(b.iter().map(channel)) => {
                "waits for other events"
            }
            (Phase::Child(..), Kind::Run(a), Kind::Run(b)) if a.process != b.process => "runs another process",
            (_, Kind::For(a), Kind::For(b)) if is_iterating(phase) && a.item != b.item => "names its item differently",
            (_, Kind::For(a), Kind::For(b)) if is_iterating(phase) && a.collect.is_none() && b.collect.is_some() => {
                "collects values that the finished iterations did not keep"
            }
            (_, Kind::Parallel(a), Kind::Parallel(b))
                if is_iterating(phase) && (a.branches.len(), a.any) != (b.branches.len(), b.any) =>
            {
                "has other branches or another `join`"
            }
            _ => return Ok(()),
        };
        Err(changed(&old[was], difference))
    }

    fn done(&self, done: &Chain<Done>) -> Result<Chain<Done>, Refusal> {
        let moved = |mut done: Done| {
            if let What::Undoable(undoable) = &mut done.what {
                undoable.step = self
                    .step(&undoable.run.process, undoable.step)
                    .map_err(|Refusal(why)| Refusal(format!("{why}, and the instance may still have to undo it")))?;
            }
            Ok(done)
        };
        done.to_vec().into_iter().map(moved).collect()
    }
}

fn changed(step: &Step, how: &str) -> Refusal {
    Refusal(format!("step `{}` {how} in the new version", step.name))
}

fn is_iterating(phase: &Phase) -> bool {
    matches!(phase, Phase::Loop(_) | Phase::Fork(_) | Phase::Forked(_))
}

fn channel(arm: &Arm) -> Option<&Name> {
    if let Awaited::Message(channel, _) = &arm.event { Some(channel) } else { None }
}

/// The lists of a step that mean different things to a branch inside them.
#[derive(PartialEq)]
enum List {
    Body,
    Branch(usize),
    Handler,
    Undo,
}

fn list_of(parent: &Step, child: StepId) -> List {
    let holds = |block: &Block| block.contains(&child);
    match &parent.kind {
        _ if holds(&parent.undo) => List::Undo,
        _ if parent.handlers.iter().any(|handler| holds(&handler.body)) => List::Handler,
        Kind::Parallel(parallel) => {
            parallel.branches.iter().position(|branch| holds(&branch.body)).map_or(List::Body, List::Branch)
        }
        _ => List::Body,
    }
}
