//! What each kind of step does when it begins, and when the list that it runs has ended.

mod call;
mod data;
mod forks;
mod groups;
mod loops;
mod outbox;
mod processes;
mod sessions;
mod snippets;
mod waits;

pub use outbox::address_text;
pub use snippets::Snippet;
use sprag_definition::{Kind, Step};
use sprag_types::Json;

use crate::{
    redo::can_be_redone,
    state::Phase,
    walk::{Flow, Walk},
};

pub(crate) fn is_independent(step: &Step) -> bool {
    matches!(&step.kind, Kind::Call(call) if call.independent)
}

impl<'a> Walk<'a> {
    pub(crate) fn begin_step(&mut self, step: &'a Step) -> Flow {
        if can_be_redone(self.process, step) {
            self.branch.frames.top.saved = Some(self.branch.runs.top.vars.clone());
        }
        // These change no data, so a boundary before one and a boundary before its first step are adjacent.
        if !matches!(step.kind, Kind::Scope(_) | Kind::Session(..)) {
            self.touch();
        }
        match &step.kind {
            Kind::Call(call) => self.call(call),
            Kind::Set(assignments) => self.set(assignments),
            Kind::Raise(raise) => self.raise(raise),
            Kind::End(output) => self.end_early(output),
            Kind::Scope(body) => self.run_block(body),
            Kind::Transaction(body) => self.begin_transaction(body),
            Kind::Switch(cases) => self.switch(cases),
            Kind::While(condition, body) => self.repeat_while(condition, body),
            Kind::For(each) => self.begin_for(each),
            Kind::Parallel(parallel) => self.begin_parallel(parallel),
            Kind::Await(arms) => self.await_arms(arms),
            Kind::Task(task) => self.ask(task),
            Kind::Publish(publish) => self.publish(publish),
            Kind::Notify(notify) => self.notify(notify),
            Kind::Reply(value) => self.reply(value),
            Kind::Run(sub) => self.run(sub),
            Kind::Start(sub) => self.start(sub),
            Kind::Session(component, body) => self.open_session(component, body),
        }
    }

    pub(crate) fn continue_step(&mut self) -> Flow {
        if self.is_run_frame(self.top_index()) {
            return self.continue_run();
        }
        match (&self.step().kind, &self.branch.frames.top.phase) {
            (_, Phase::Fork(_)) => self.continue_fork(),
            (_, Phase::Forked(_)) => self.finish_forked(),
            (_, Phase::Child(id, _)) => self.await_child_again(id.clone()),
            (_, Phase::Session(_)) => self.close_session(),
            (Kind::Transaction(_), _) => self.finish_transaction(),
            (Kind::While(condition, body), _) => self.repeat_while(condition, body),
            (Kind::For(each), _) => self.continue_for(each),
            (Kind::Parallel(parallel), _) => self.continue_in_order(parallel),
            (Kind::Await(_), _) => self.finish_arm(),
            _ => self.finish(Json::NULL),
        }
    }
}
