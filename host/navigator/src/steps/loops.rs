//! `while`, and `for` and `parallel` when they run in order.

use sprag_definition::{Block, ForStep, Kind, ParallelStep, Template};
use sprag_types::{Fault, Json, Limits, units};

use crate::{
    Next,
    scope::wrong_type,
    state::{Phase, Progress, Value},
    walk::{Flow, Walk},
};

impl Progress {
    pub(super) fn item(&self, index: u64) -> Option<&Json> {
        self.list.0.as_array()?.get(usize::try_from(index).ok()?)
    }

    pub(super) fn collect(&mut self, index: u64, value: Json) {
        self.collected_bytes += value.size() as u64 + 1;
        self.collected.push((index, Value(value)));
    }

    /// Refuses early a list that could not be assigned in the end.
    pub(super) fn check_size(&self, limits: &Limits) -> Result<(), Fault> {
        if self.collected_bytes > limits.value_size as u64 {
            let most = units::format_size(limits.value_size);
            return Err(Fault::limit(format!("what `collect` gathers is larger than {most} (limits.value-size)")));
        }
        Ok(())
    }

    /// The `collect` values, in the list's order.
    pub(super) fn results(&self, limits: &Limits) -> Result<Json, Fault> {
        let mut collected = self.collected.to_vec();
        collected.sort_by_key(|(index, _)| *index);
        let results = Json::array(collected.into_iter().map(|(_, value)| value.0));
        limits.check_value("what `collect` gathers", &results)?;
        Ok(results)
    }
}

impl Walk<'_> {
    /// Moves the top frame to its first iteration, or to its next.
    fn next_index(&mut self) -> u64 {
        let phase = &mut self.branch.frames.top.phase;
        match phase {
            Phase::Loop(progress) => progress.index += 1,
            _ => *phase = Phase::Loop(Box::default()),
        }
        phase.iteration().unwrap_or(0)
    }

    pub(super) fn repeat_while(&mut self, condition: &Template, body: &Block) -> Flow {
        // A loop with no steps never begins one, which is where this is otherwise noticed.
        if body.is_empty() && self.out_of_bounds() {
            return Ok(Some(Next::Yield));
        }
        if !self.holds("while", condition)? {
            return self.finish(Json::NULL);
        }
        self.next_index();
        self.run_block(body)
    }

    pub(super) fn continue_in_order(&mut self, parallel: &ParallelStep) -> Flow {
        let index = self.next_index() as usize;
        match parallel.branches.get(index).filter(|_| index == 0 || !parallel.any) {
            Some(branch) => self.run_block(&branch.body),
            None => self.finish(Json::NULL),
        }
    }

    pub(super) fn begin_for(&mut self, each: &ForStep) -> Flow {
        let list = self.eval(&each.list)?;
        list.as_array().ok_or_else(|| wrong_type("in", "a list", &list))?;
        let progress = Progress { list: Value(list), ..Progress::default() };
        let same_names = self.branch.runs.top.vars.take(&each.locals);
        self.branch.frames.top.hidden.get_or_insert(same_names);
        if each.concurrency > 1 {
            return self.fork(progress);
        }
        self.iterate(each, progress)
    }

    pub(super) fn continue_for(&mut self, each: &ForStep) -> Flow {
        let Phase::Loop(progress) = &self.branch.frames.top.phase else { return self.begin_for(each) };
        let mut progress = Progress::clone(progress);
        if let Some(collect) = &each.collect {
            progress.collect(progress.index, self.eval(collect)?);
            progress.check_size(self.env.limits)?;
        }
        progress.index += 1;
        self.iterate(each, progress)
    }

    fn iterate(&mut self, each: &ForStep, progress: Progress) -> Flow {
        let Some(item) = progress.item(progress.index).cloned() else {
            let results = progress.results(self.env.limits)?;
            return self.finish(results);
        };
        self.branch.runs.top.vars.take(&each.locals);
        self.branch.runs.top.vars.set(&each.item, item);
        self.branch.frames.top.phase = Phase::Loop(Box::new(progress));
        self.run_block(&each.body)
    }

    /// Called as the top frame ends: the variables of a last iteration go, and those that they hid come back.
    pub(crate) fn end_iterations(&mut self) {
        if let (Kind::For(each), Some(hidden)) = (&self.step().kind, self.branch.frames.top.hidden.take()) {
            self.branch.runs.top.vars.take(&each.locals);
            self.branch.runs.top.vars.restore(&hidden);
        }
    }
}
