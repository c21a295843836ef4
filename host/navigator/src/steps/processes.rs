//! The beginning and end of a process, and `run` and `start`.

use sprag_definition::{Mode, Process, StepId, SubProcess};
use sprag_types::{Fault, Json, Name};

use crate::{
    Awaiting, Event, Item, Launch, Next,
    state::{Cursor, Outcome, Phase, Run, Value, Vars, What},
    walk::{Flow, Walk},
};

impl<'a> Walk<'a> {
    /// Gives the top run fresh variables, and enters its steps.
    pub(crate) fn begin_run(&mut self) -> Flow {
        let process = self.process;
        // A caller's input is refused before there is an instance. A trigger has nobody to tell, so its instance fails.
        if let Some(schema) =
            process.input.as_ref().filter(|_| self.top_index() == 0 && !self.env.instance.trigger.is_null())
        {
            schema.check("the input", &self.branch.runs.top.input.0)?;
        }
        self.branch.runs.top.vars = Vars::default();
        self.assign(&process.defaults)?;
        if process.defaults.iter().any(|(_, value)| value.as_literal().is_none()) {
            self.touch();
        }
        if self.top_index() == 0 && process.mode == Mode::Stateless {
            self.savepoint();
        }
        self.run_block(&[StepId::ROOT])
    }

    pub(super) fn continue_run(&mut self) -> Flow {
        if self.branch.runs.top.undoes.is_some() {
            self.finish_undo();
            return Ok(None);
        }
        if self.outermost_savepoint().is_some() && self.overruns() {
            return Ok(Some(Next::Yield));
        }
        let output = self.process.output.as_ref().map(|output| self.eval(output)).transpose()?;
        self.finish_run(output.unwrap_or_default())
    }

    pub(crate) fn finish_run(&mut self, output: Json) -> Flow {
        if self.top_index() == 0 {
            self.release();
            return self.end(Outcome::Completed(Value(output)));
        }
        self.pop_frame();
        self.release();
        self.finish(output)
    }

    /// The process that the step names, and its checked input.
    fn callee(&self, sub: &SubProcess) -> Result<(&'a Process, Json), Fault> {
        let (process, input) = (self.find_process(&sub.process)?, self.input(&sub.with)?);
        if let Some(schema) = &process.input {
            schema.check(&format!("the input of `{}`", process.name), &input)?;
        }
        Ok((process, input))
    }

    fn launch(&self, process: &Process, input: Json, depth: u32) -> Launch {
        Launch { id: self.place_and_key().1.to_string().into(), process: process.name.clone(), input, depth }
    }

    pub(super) fn start(&mut self, sub: &SubProcess) -> Flow {
        let (process, input) = self.callee(sub)?;
        let launch = self.launch(process, input, 0);
        let id = launch.id.as_str().into();
        self.finish_sending(Item::Start(launch), id)
    }

    pub(super) fn run(&mut self, sub: &SubProcess) -> Flow {
        let (process, input) = self.callee(sub)?;
        let inline = self.branch.runs.iter().filter(|run| run.undoes.is_none()).count();
        let (depth, most) = (self.env.instance.depth as usize + inline, self.env.limits.sub_process_depth);
        if depth > most {
            return Err(Fault::limit(format!("sub-processes nest more than {most} deep (limits.sub-process-depth)")));
        }
        if process.mode == Mode::Stateful {
            let launch = self.launch(process, input, depth as u32);
            return self.begin_wait(Phase::Child(launch.id.clone(), false), None, Awaiting::NewChild(launch));
        }
        self.savepoint();
        self.push_run(process, Run::new(process.name.clone(), 0, input), StepId::ROOT, Phase::Running);
        Ok(None)
    }

    /// After a reprocess or a repair, the child goes on from where it is.
    pub(super) fn await_child_again(&mut self, id: Name) -> Flow {
        self.begin_wait(Phase::Child(id.clone(), false), None, Awaiting::Child(id))
    }

    pub(super) fn child_event(&mut self, id: Name, event: Event) -> Flow {
        self.branch.cursor = Cursor::Continue;
        match event {
            Event::ChildCompleted(output, has_undo) => {
                // The step's own `undo` takes the place of the child's.
                match (has_undo, self.step().undo.is_empty()) {
                    (true, true) => self.remember(What::Child(id)),
                    (true, false) => self.send(Item::Dismiss(id)),
                    (false, _) => {}
                }
                self.finish(output)
            }
            Event::ChildFailed(fault) => {
                self.branch.frames.top.phase = Phase::Child(id, true);
                Err(fault)
            }
            Event::ChildEnded(fault) => {
                // Another attempt needs another child.
                self.branch.frames.top.phase = Phase::Running;
                self.branch.frames.top.round += 1;
                self.branch.cursor = Cursor::Attempt;
                Err(fault)
            }
            _ => {
                self.out_of_bounds();
                Ok(None)
            }
        }
    }
}
