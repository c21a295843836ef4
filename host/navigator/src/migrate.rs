//! Moving a branch to another version of its process.

use sprag_definition::{Arm, Awaited, Block, Kind, Plans, Process, Step, StepId};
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
        let has_begun = self.frames.top_index() > 0;
        for (index, frame) in self.frames.from(0) {
            let run = self.run_at(index);
            let id = moving.step(&run.process, frame.step, self.has_nothing_begun_at(index))?;
            moving.check_phase(&run.process, frame.step, id, &frame.phase)?;
            if index > run.first {
                moving.check_nesting(&run.process, frame.step, id, branch.frames[index - 1].step)?;
            }
            let (was, is) = moving.processes(&run.process).map(|(old, new)| (&old[frame.step], &new[id]))?;
            branch.frames[index].step = id;
            if index > run.first
                && !matches!(is.kind, Kind::Call(_))
                && !matches!(frame.phase, Phase::New)
                && !frame.phase.is_past_catching()
            {
                // A time-out still counts from the start of the attempt, or if the step had none, from now.
                let spent =
                    frame.deadline.zip(was.timeout).map(|(deadline, timeout)| (env.now + timeout).since(deadline));
                branch.frames[index].deadline =
                    is.timeout.map(|timeout| env.now + timeout.saturating_sub(spent.unwrap_or_default()));
            }
            if let Phase::Compensating(compensation) = &mut branch.frames[index].phase {
                compensation.queue = moving.done(&compensation.queue)?;
            }
        }
        let cursor =
            if let Cursor::Halted(halted) = &mut branch.cursor { &mut halted.resume } else { &mut branch.cursor };
        if let Cursor::Enter(next) = cursor {
            let (process, was) = (&self.runs.top.process, *next);
            *next = moving.step(process, was, true)?;
            moving.check_nesting(process, was, *next, branch.frames.top.step)?;
        }
        for run in self.runs.iter() {
            moving.check_order(&run.process, &self.way_in(run.first), &branch.way_in(run.first))?;
        }
        if self.is_joining() {
            // It then arms its time-outs anew.
            branch.cursor = Cursor::Continue;
        }
        branch.done = moving.done(&self.done)?;
        if has_begun {
            Walk::new(new, &mut branch, env, &mut Vec::new())?
                .default_new_variables(moving.processes(&self.runs.top.process)?.0)?;
        }
        Ok(branch)
    }

    /// Whether the step at a frame has halted, and would be tried again from its beginning.
    fn has_nothing_begun_at(&self, frame: usize) -> bool {
        let restarts = matches!(&self.cursor, Cursor::Halted(halted) if matches!(halted.resume, Cursor::Attempt));
        restarts && frame == self.frames.top_index()
    }

    /// The steps that it is inside or about to enter, in the run that begins at a frame.
    fn way_in(&self, first: usize) -> Vec<StepId> {
        let frames = self.frames.from(first + 1).take_while(|(index, _)| self.run_at(*index).first == first);
        let cursor = if let Cursor::Halted(halted) = &self.cursor { &halted.resume } else { &self.cursor };
        let next =
            if let (Cursor::Enter(next), true) = (cursor, self.runs.top.first == first) { Some(*next) } else { None };
        frames.map(|(_, frame)| frame.step).chain(next).collect()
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

    fn step(&self, process: &Name, id: StepId, may_change_kind: bool) -> Result<StepId, Refusal> {
        let (old, new) = self.processes(process)?;
        let step = old.steps.get(id.0 as usize).ok_or_else(Refusal::damaged)?;
        let found = if id == StepId::ROOT { Some(id) } else { new.counterpart(step) };
        let found = found.ok_or_else(|| match step.surroundings {
            None => Refusal(format!("the new version has no step `{}`", step.name)),
            Some(_) => Refusal(format!(
                "step `{}` has no id, and other steps in its list have changed in the new version",
                step.name
            )),
        })?;
        match new[found].keyword {
            same if same == step.keyword || may_change_kind => Ok(found),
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

    /// No step may cross the place where the branch is, or it would run twice or not at all.
    fn check_order(&self, process: &Name, was: &[StepId], is: &[StepId]) -> Result<(), Refusal> {
        let (old, new) = self.processes(process)?;
        let (before, after) = (sides(old, was), sides(new, is));
        for (step, side) in old.steps.iter().zip(before).filter(|(step, _)| step.surroundings.is_none()) {
            match (side, side.and_then(|_| after[new.counterpart(step)?.0 as usize])) {
                (Some(Side::Behind), Some(Side::Ahead)) => {
                    return Err(changed(step, "has been passed, and would run again"));
                }
                (Some(Side::Ahead), Some(Side::Behind)) => {
                    return Err(changed(step, "has yet to run, and would be left out"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What the step has under way must mean the same as before.
    fn check_phase(&self, process: &Name, was: StepId, is: StepId, phase: &Phase) -> Result<(), Refusal> {
        let (old, new) = self.processes(process)?;
        let difference = match (phase, &old[was].kind, &new[is].kind) {
            (Phase::Waiting(..), Kind::Await(a), Kind::Await(b))
                if !a.iter().map(channel).eq(b.iter().map(channel)) =>
            {
                "waits for other events"
            }
            (Phase::Session(_), Kind::Session(a, _), Kind::Session(b, _)) if a != b => "is with another component",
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
                    .step(&undoable.run.process, undoable.step, false)
                    .map_err(|Refusal(why)| Refusal(format!("{why}, and the instance may still have to undo it")))?;
            }
            Ok(done)
        };
        done.to_vec().into_iter().map(moved).collect()
    }
}

#[derive(Clone, Copy)]
enum Side {
    Behind,
    Ahead,
}

/// For each step, whether a branch that is on this way has passed it or has yet to reach it.
fn sides(process: &Process, way: &[StepId]) -> Vec<Option<Side>> {
    let mut sides = vec![None; process.steps.len()];
    for id in way {
        let holder = process[*id].parent.map(|parent| &process[parent]);
        let lists = holder.into_iter().flat_map(|step| {
            step.blocks().into_iter().chain(step.handlers.iter().map(|handler| &handler.body)).chain([&step.undo])
        });
        for other in lists.filter(|list| list.contains(id)).flatten().filter(|other| *other != id) {
            sides[other.0 as usize] = Some(if other < id { Side::Behind } else { Side::Ahead });
        }
    }
    // Steps come after the one that holds them.
    for (index, step) in process.steps.iter().enumerate() {
        sides[index] = sides[index].or_else(|| sides[step.parent?.0 as usize]);
    }
    sides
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
