//! `wait`, `receive`, `choice` and `task`, and the end of any wait.

use sprag_definition::{Arm, Awaited, Kind, TaskStep};
use sprag_types::{Fault, Json, Name, Time};

use super::address_text;
use crate::{
    Address, Awaiting, Event, Happening, Item, NewTask, Wait,
    state::{Cursor, Phase, Value},
    walk::{Flow, Walk},
};

impl Walk<'_> {
    /// Blocks the branch until `due`, an event, or a time-out of a step around it.
    pub(crate) fn arm(&mut self, due: Option<Time>, on: Awaiting) {
        (self.branch.cursor, self.branch.timer) = (Cursor::Blocked, due);
        let due = self.branch.due();
        if due.is_some() || !matches!(&on, Awaiting::Messages(addresses) if addresses.is_empty()) {
            self.send(Item::Arm(Wait { due, on }));
        }
    }

    pub(super) fn begin_wait(&mut self, phase: Phase, due: Option<Time>, on: Awaiting) -> Flow {
        self.branch.frames.top.phase = phase;
        self.note(Happening::Waiting);
        self.arm(due, on);
        Ok(self.commit())
    }

    pub(super) fn await_arms(&mut self, arms: &[Arm]) -> Flow {
        let (mut timers, mut addresses) = (Vec::new(), Vec::new());
        for (index, arm) in (0..).zip(arms) {
            match &arm.event {
                Awaited::Delay(delay) => timers.push((self.env.now + self.duration("wait", delay)?, index)),
                Awaited::Until(time) => timers.push((self.time("until", time)?, index)),
                Awaited::Message(channel, key) => {
                    let key = address_text("key", &self.eval(key)?)?;
                    addresses.push((index, Address { channel: channel.clone(), key }));
                }
            }
        }
        let timer = timers.into_iter().min();
        let phase = Phase::Waiting(timer, addresses.iter().map(|(_, address)| address.clone()).collect());
        self.begin_wait(phase, timer.map(|(due, _)| due), Awaiting::Messages(addresses))
    }

    pub(super) fn ask(&mut self, task: &TaskStep) -> Flow {
        let escalate =
            |(after, to)| Ok::<_, Fault>((self.env.now + self.duration("after", after)?, self.people("to", to)?));
        let task = NewTask {
            step: self.step().name.clone(),
            title: self.text(&task.title)?,
            people: self.people("for", &task.people)?,
            except: self.people("except", &task.except)?,
            data: self.eval(&task.data)?,
            form: task.form.clone(),
            escalate: task.escalate.as_ref().map(|(after, to)| escalate((after, to))).transpose()?,
        };
        if task.people.is_empty() {
            return Err(Fault::expression("`for` names nobody"));
        }
        self.begin_wait(Phase::Waiting(None, Vec::new()), None, Awaiting::Task(Box::new(task)))
    }

    pub(crate) fn wake(&mut self, event: Event) -> Flow {
        self.touch();
        let deadline = self.branch.deadline();
        match (&self.branch.frames.top.phase, event) {
            (Phase::Compensating(_), _) => self.undone(),
            (Phase::Fork(_), _) => self.branch.cursor = Cursor::Continue,
            (Phase::Child(id, _), event) => return self.child_event(id.clone(), event),
            (Phase::Waiting(..), Event::Message(arm, data)) => drop(self.take_arm(arm, data)),
            (Phase::Waiting(..), Event::Answer { by, at, data }) => return self.answered(by, at, data),
            (&Phase::Waiting(Some((due, arm)), _), _)
                if due <= self.env.now && deadline.is_none_or(|(_, deadline)| due <= deadline) =>
            {
                self.take_arm(arm, Json::NULL);
            }
            (Phase::Waiting(..), _) => {
                self.branch.cursor = Cursor::Attempt;
                // A migration may have put the time-out off since its timer fired, and then the wait begins again.
                if let Some(frame) = self.timed_out() {
                    if frame != self.top_index() {
                        self.note(Happening::Withdrawn);
                    }
                    self.branch.frames.top.phase = Phase::Running;
                    self.time_out(frame, None);
                }
            }
            // The wait before a retry.
            _ => self.branch.cursor = Cursor::Attempt,
        }
        Ok(None)
    }

    /// Completes the waiting step of a branch that is leaving, so that history and `undo` know of it, but runs
    /// nothing after it.
    pub(crate) fn take_last_event(&mut self, event: Event) {
        let is_message = matches!(event, Event::Message(..));
        if matches!(event, Event::Timer) || self.wake(event).is_err() || !is_message {
            return;
        }
        match self.branch.cursor {
            Cursor::Continue => drop(self.finish_arm()),
            _ => self.note_with(self.top_index(), Happening::Withdrawn, |entry| {
                entry.detail = Some("it had received its message".into());
            }),
        }
    }

    /// Runs the steps of the arm whose event came first. Returns whether the step has such an arm.
    pub(crate) fn take_arm(&mut self, index: u32, data: Json) -> bool {
        let step = self.step();
        let Kind::Await(arms) = &step.kind else { return false };
        let Some(arm) = arms.get(index as usize) else { return false };
        self.remember_arm(index, Value(data.clone()));
        self.empty_arm = (step.keyword == "choice" && arm.body.is_empty()).then(|| arm.label());
        if let Some(into) = arm.into.as_ref().or(step.into.as_ref()) {
            self.branch.runs.top.vars.set(into, data);
        }
        // The time-out of a `choice` goes on to cover the arm's steps, like that of any step with a list.
        self.branch.frames.top.phase = Phase::Running;
        self.branch.cursor = arm.body.first().map_or(Cursor::Continue, |first| Cursor::Enter(*first));
        true
    }

    pub(super) fn finish_arm(&mut self) -> Flow {
        let received = self.step().into.as_ref().and_then(|into| self.branch.runs.top.vars.get(into));
        self.finish(received.cloned().unwrap_or_default())
    }

    fn answered(&mut self, by: Name, at: Time, answer: Json) -> Flow {
        let finished = Json::object([("by", by.as_str().into()), ("at", at.to_string().into())]);
        let name = &self.step().name;
        self.branch.runs.top.tasks.set(name, finished);
        self.finish_by(answer, Some(by))
    }
}
