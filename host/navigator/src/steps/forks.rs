//! `parallel` and concurrent `for`: forking branches, and joining them.
//!
//! Each branch works on its own copy of the variables, and the parent takes over what it assigned when it ends.

use sprag_definition::{Kind, ParallelStep};
use sprag_types::Json;

use crate::{
    Awaiting, Branch, Item, Key, Next,
    state::{Chain, Cursor, Ending, Fork, Open, Outcome, Phase, Progress, Value},
    walk::{Flow, Walk},
};

/// A wide fan-out starts over several commits, so that none of them is large.
const FORKS_PER_COMMIT: u64 = 512;

impl Walk<'_> {
    pub(super) fn begin_parallel(&mut self, parallel: &ParallelStep) -> Flow {
        self.branch.frames.top.touched = None;
        if self.step().atomic { self.continue_in_order(parallel) } else { self.fork(Progress::default()) }
    }

    pub(super) fn fork(&mut self, progress: Progress) -> Flow {
        self.branch.frames.top.phase = Phase::Fork(Box::new(Fork { progress, live: 0, ending: None }));
        self.branch.cursor = Cursor::Continue;
        Ok(None)
    }

    fn fork_mut(&mut self) -> Option<&mut Fork> {
        if let Phase::Fork(fork) = &mut self.branch.frames.top.phase { Some(fork) } else { None }
    }

    /// Starts the branches that there is room for, or finishes when all have ended.
    pub(super) fn continue_fork(&mut self) -> Flow {
        let Some(Fork { progress, live, ending }) = self.fork_mut().cloned() else { return Ok(None) };
        match ending {
            Some(_) if live > 0 => self.branch.cursor = Cursor::Blocked,
            Some(Ending::Won(_)) => return self.check_touches().and_then(|()| self.finish(Json::NULL)),
            Some(Ending::Unwinding(unwind)) => {
                self.branch.cursor = Cursor::Unwind(unwind);
                return Ok(None);
            }
            None => {
                let (total, at_once) = match &self.step().kind {
                    Kind::For(each) => {
                        (progress.list.0.as_array().map_or(0, <[_]>::len) as u64, each.concurrency.into())
                    }
                    Kind::Parallel(parallel) => (parallel.branches.len() as u64, u64::MAX),
                    _ => (0, 0),
                };
                if live == 0 && progress.index >= total {
                    let results = progress.results(self.env.limits)?;
                    self.check_touches()?;
                    self.boundary();
                    return self.finish(results);
                }
                progress.check_size(self.env.limits)?;
                if self.out_of_bounds() {
                    return Ok(Some(Next::Yield));
                }
                let room = total.saturating_sub(progress.index).min(at_once.saturating_sub(live));
                self.start_branches(&progress, room.min(FORKS_PER_COMMIT));
                if room <= FORKS_PER_COMMIT {
                    self.arm(None, Awaiting::Messages(Vec::new()));
                }
            }
        }
        Ok(self.commit())
    }

    fn start_branches(&mut self, progress: &Progress, count: u64) {
        let mut model = Branch {
            done: Chain::default(),
            unfinished: Vec::new(),
            forked_at: Some(self.top_index()),
            leaving: false,
            open: Open::Nothing,
            recalled: Default::default(),
            ..self.branch.clone()
        };
        let run = &mut model.runs.top;
        (run.vars, run.tasks) = (run.vars.inherited(), run.tasks.inherited());
        for index in progress.index..progress.index + count {
            let mut child = model.clone();
            child.frames.top.phase = Phase::Forked(index);
            let body = match &self.step().kind {
                Kind::For(each) => {
                    child.runs.top.vars.set(&each.item, progress.item(index).cloned().unwrap_or_default());
                    each.body.first()
                }
                Kind::Parallel(parallel) => {
                    parallel.branches.get(index as usize).and_then(|branch| branch.body.first())
                }
                _ => None,
            };
            child.cursor = body.map_or(Cursor::Continue, |first| Cursor::Enter(*first));
            if !self.branch.unfinished.is_empty() {
                let via = self.branch_key(index);
                let theirs =
                    self.branch.unfinished.extract_if(.., |attempt| attempt.via.pop_if(|key| *key == via).is_some());
                child.unfinished.extend(theirs);
            }
            self.send(Item::Fork(Box::new(child)));
        }
        if let Some(fork) = self.fork_mut() {
            fork.progress.index += count;
            fork.live += count;
        }
    }

    fn branch_key(&self, index: u64) -> Key {
        self.place_and_key().0.with(index.to_be_bytes())
    }

    /// Ends a forked branch whose steps have all run.
    pub(super) fn finish_forked(&mut self) -> Flow {
        let collected = match &self.step().kind {
            Kind::For(each) if let Some(collect) = &each.collect => self.eval(collect)?,
            Kind::Parallel(parallel) if parallel.any => return self.end(Outcome::Won),
            _ => Json::NULL,
        };
        self.end(Outcome::Completed(Value(collected)))
    }

    pub(crate) fn join(&mut self, mut children: Vec<Branch>) {
        children.sort_by_key(|child| if let Cursor::Over(_, tick) = child.cursor { tick } else { 0 });
        children.into_iter().for_each(|child| self.take_back(child));
        self.branch.cursor = Cursor::Continue;
    }

    fn take_back(&mut self, child: Branch) {
        let (top, kind) = (self.top_index(), &self.step().kind);
        self.take_touches(child.frames.from(0).take(top + 1));
        let (Cursor::Over(outcome, _), Some(index)) = (child.cursor, child.frames.top.phase.iteration()) else {
            return;
        };
        let Some(fork) = self.fork_mut() else { return };
        fork.live = fork.live.saturating_sub(1);
        let winner = if let Some(Ending::Won(winner)) = fork.ending { Some(winner as usize) } else { None };
        match (outcome, kind) {
            _ if fork.ending.is_some() => {}
            (Outcome::Unwound(unwind), _) => fork.ending = Some(Ending::Unwinding(unwind)),
            (Outcome::Won, _) => fork.ending = Some(Ending::Won(index)),
            (Outcome::Completed(value), Kind::For(each)) if each.collect.is_some() => {
                fork.progress.collect(index, value.0)
            }
            _ => {}
        }
        if let Kind::Parallel(parallel) = kind {
            let decided = winner.and_then(|winner| parallel.branches.get(winner)).map_or(&[][..], |won| &won.assigns);
            let (ours, theirs) = (&mut self.branch.runs.top, &child.runs.top);
            let snippets = winner.zip(self.branch.frames.top.touched.as_ref());
            let won_by_snippet = |name: &str| snippets.is_some_and(|(won, it)| it.has_assigned(name, won as u64));
            ours.vars.adopt(&theirs.vars, |name| !decided.contains(name) && !won_by_snippet(name));
            ours.tasks.adopt(&theirs.tasks, |_| true);
        }
        self.branch.done.extend(child.done.to_vec());
        for mut attempt in child.unfinished {
            attempt.within = attempt.within.min(top);
            attempt.via.push(self.branch_key(index));
            self.branch.unfinished.push(attempt);
        }
    }
}
