//! What an operator does to a branch that has stopped or failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_definition::{Kind, Plans};
use sprag_types::{Fault, Json, Name, Object, hint};

use crate::{
    Branch, Env, Happening, Op,
    faults::OnFault,
    state::{Cursor, Halt, Halted, Outcome, Phase, Reason, Unwind, Value},
    walk::{Flow, Walk},
};

/// Why a branch cannot be changed as asked. It is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub(crate) fn damaged() -> Self {
        Self("its checkpoint does not belong to its version".into())
    }
}

/// What to do about a stopped step.
///
/// ```
/// # use sprag_navigator::{Action, Repair};
/// let paid_by_hand = Repair { result: Some("receipt 81".into()), ..Repair::new(Action::Complete) };
/// assert!(paid_by_hand.has_data());
/// ```
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    /// The step. It may be left out when only one is stopped.
    #[serde(default)]
    pub step: Option<Name>,
    /// The branch, from the instance's `active`, when the step is stopped in several.
    #[serde(default)]
    pub branch: Option<u64>,
    /// How to go on.
    pub action: Action,
    /// With `retry`, what a `call`, `run` or `start` gets in place of its `with`.
    #[serde(default)]
    pub input: Option<Json>,
    /// With `complete`, the step's result.
    #[serde(default)]
    pub result: Option<Json>,
    /// Variables to assign first.
    #[serde(default)]
    pub variables: Option<Object>,
    /// Whether to move the instance to the newest version first.
    #[serde(default)]
    pub latest: bool,
}

/// The ways to go on from a stopped step.
///
/// See [`Repair`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Run it again.
    Retry,
    /// Go on as if it had completed.
    Complete,
    /// Go on without it.
    Skip,
    /// Let its fault propagate after all.
    Fail,
}

impl Repair {
    /// This action on the one stopped step, with nothing edited.
    ///
    /// See [`Repair`] for an example.
    pub fn new(action: Action) -> Self {
        Self { step: None, branch: None, action, input: None, result: None, variables: None, latest: false }
    }

    /// Whether it brings data, which must reach the right branch.
    ///
    /// See [`Repair`] for an example.
    pub fn has_data(&self) -> bool {
        self.input.is_some() || self.result.is_some() || self.variables.as_ref().is_some_and(|vars| !vars.is_empty())
    }
}

impl Branch {
    /// A copy of this stopped branch, repaired by the user `by`.
    pub fn repaired(
        &self,
        plans: &Plans,
        repair: &Repair,
        by: &Name,
        env: &Env,
        ops: &mut Vec<Op>,
    ) -> Result<Self, Refusal> {
        let mut branch = Self { recalled: Default::default(), ..self.clone() };
        let Cursor::Halted(halted) = self.cursor.clone() else { return Err(Refusal("the step is not stopped".into())) };
        let mut walk = Walk::new(plans, &mut branch, env, ops)?;
        walk.vet(repair)?;
        walk.note_with(halted.at, Happening::Repaired, |entry| {
            entry.by = Some(by.clone());
            entry.detail = Some(format!("{:?}", repair.action).to_lowercase());
        });
        walk.repair(repair, by, *halted);
        branch.committed();
        Ok(branch)
    }

    /// A copy that is ready to go on, if this branch has failed or waits for branches that may have.
    pub fn reprocessed(&self, plans: &Plans, env: &Env) -> Result<Option<Self>, Refusal> {
        let (mut branch, mut ops) = (self.clone(), Vec::new());
        let mut walk = Walk::new(plans, &mut branch, env, &mut ops)?;
        match self.cursor.clone() {
            Cursor::Halted(halted) if halted.how == Halt::Fail => {
                let redone = walk.compensated_frame().filter(|_| matches!(walk.step().kind, Kind::Raise(_)));
                walk.branch.frames[halted.at].forgive();
                walk.branch.cursor =
                    redone.map_or(halted.resume, |target| Cursor::Unwind(Unwind { target, reason: Reason::Redo }));
            }
            _ if self.is_joining() => {}
            _ => return Ok(None),
        }
        walk.renew_deadlines();
        Ok(Some(branch))
    }
}

impl Walk<'_> {
    fn vet(&self, repair: &Repair) -> Result<(), Refusal> {
        let step = self.step();
        let refuse = |why: String| Err(Refusal(why));
        if repair.input.is_some() && repair.action != Action::Retry {
            return refuse("`input` goes only with the action `retry`".into());
        }
        if repair.result.is_some() && repair.action != Action::Complete {
            return refuse("`result` goes only with the action `complete`".into());
        }
        if repair.input.is_some() && !matches!(step.kind, Kind::Call(_) | Kind::Run(_) | Kind::Start(_)) {
            return refuse(format!(
                "`{}` is a `{}` step and takes no input: edit `variables`",
                step.name, step.keyword
            ));
        }
        let declared = &self.process.variables;
        let variables = repair.variables.iter().flatten();
        if let Some((name, _)) = variables.clone().find(|(name, _)| !declared.contains(name)) {
            let hint = hint(name, declared.iter().map(Name::as_str));
            return refuse(format!("`{name}` is not a variable of `{}`{hint}", self.process.name));
        }
        let mut values = variables.map(|(_, value)| value).chain(&repair.input).chain(&repair.result);
        values
            .try_for_each(|value| self.env.limits.check_value("a value", value))
            .map_err(|fault| Refusal(fault.message))
    }

    fn repair(&mut self, repair: &Repair, by: &Name, Halted { fault, at, resume, .. }: Halted) {
        for (name, value) in repair.variables.iter().flatten() {
            self.branch.runs.top.vars.set(name, value.clone());
        }
        self.renew_deadlines();
        self.branch.cursor = resume;
        let done = match repair.action {
            Action::Retry => {
                let place = self.place_and_key().0;
                self.branch.unfinished.iter_mut().for_each(|attempt| attempt.in_doubt &= attempt.place != place);
                self.branch.frames.top.forgive();
                if repair.has_data() {
                    self.use_new_data(repair.input.clone());
                }
                Ok(None)
            }
            Action::Fail => {
                self.route(at, Fault::clone(&fault), OnFault::GiveUp);
                Ok(None)
            }
            _ if self.is_run_frame(at) => self.finish_run(repair.result.clone().unwrap_or_default()),
            _ if Some(at) == self.branch.forked_at => {
                self.end(Outcome::Completed(Value(repair.result.clone().unwrap_or_default())))
            }
            Action::Complete => self.complete_by_hand(repair.result.clone().unwrap_or_default(), by),
            Action::Skip => {
                self.let_go();
                self.note(Happening::Skipped);
                self.move_on();
                Ok(None)
            }
        };
        if let Err(fault) = done {
            self.fault(fault, None);
        }
    }

    fn complete_by_hand(&mut self, result: Json, by: &Name) -> Flow {
        self.let_go();
        // The work that the operator vouches for is that of the attempts made, so it is undone once, under their key.
        let place = self.place_and_key().0;
        if let Some(attempt) = self.take_unfinished(place) {
            self.branch.frames.top.phase = Phase::Calling(Box::new(attempt));
        }
        self.finish_by(result, Some(by.clone()))
    }

    /// Makes the next attempt other work than the last, as far as its data differs.
    fn use_new_data(&mut self, input: Option<Json>) {
        let top = self.top_index();
        self.branch.unfinished.iter_mut().for_each(|attempt| attempt.repaired |= attempt.within >= top);
        if matches!(self.branch.frames.top.phase, Phase::Child(..)) {
            self.let_go();
            self.branch.cursor = Cursor::Attempt;
        }
        let frame = &mut self.branch.frames.top;
        frame.round += u32::from(matches!(self.branch.cursor, Cursor::Attempt));
        frame.input = input.map(Value).or(frame.input.take());
    }

    /// The time spent waiting for an operator is not the steps' own, so their time-outs start again.
    fn renew_deadlines(&mut self) {
        for index in 0..=self.top_index() {
            let timeout = self.step_at(index).1.timeout;
            let frame = &mut self.branch.frames[index];
            frame.deadline = frame.deadline.and(timeout).map(|timeout| self.env.now + timeout);
        }
    }
}
