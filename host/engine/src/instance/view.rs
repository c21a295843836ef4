//! An instance as callers see it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sprag_definition::Mode;
use sprag_navigator::{Address, Standing};
use sprag_types::{Fault, Json, Name, Time};

use super::{Head, Loaded, ROOT, Slot, Status};
use crate::Task;

/// The most entries that `active` has. Those that need an operator come first.
const ACTIVE_SHOWN: usize = 1000;
const BRANCHES_COUNTED: usize = 32;

/// One run of a process.
///
/// See [`Engine::instance`](crate::Engine::instance) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Instance {
    /// The id that its caller chose, or else one that the engine made.
    pub id: Name,
    /// Its process.
    pub process: Name,
    /// The hash of the version that it runs on.
    pub version: String,
    /// Whether it is one transaction or a chain of them.
    pub mode: Mode,
    /// How it stands.
    pub status: Status,
    /// Its output, once it has completed.
    pub output: Json,
    /// What its first `reply` gave.
    pub reply: Json,
    /// The fault that has failed it or stopped one of its steps.
    pub fault: Option<Fault>,
    /// Its variables at its last checkpoint, which goes when it ends for good.
    pub variables: Json,
    /// Where its branches are.
    pub active: Vec<Active>,
    /// When it started.
    pub started_at: Time,
    /// When it last committed.
    pub updated_at: Time,
    /// The user who started it.
    pub started_by: Option<Name>,
    /// The id of the instance that runs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    /// Its input. The answer to a start leaves it out, as the caller has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// The task that the request claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<Task>>,
    /// Whether a `reply` has run, even one that gave `null`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replied: bool,
    /// Whether it comes from the archive, and so can only be read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    /// Whether the archive lacks its input, output, reply and variables, which are then empty here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub data_gone: bool,
}

impl Instance {
    /// Its reply, or else its output, as a Rust type.
    ///
    /// See [`Engine::start`](crate::Engine::start) for an example.
    pub fn result<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        if self.replied { self.reply.to() } else { self.output.to() }
    }
}

/// An instance of which no more is known, or is to be shown, than a list would have.
impl From<Summary> for Instance {
    fn from(summary: Summary) -> Self {
        let Summary { id, process, version, mode, status, fault, started_at, updated_at, started_by, parent } = summary;
        let (output, reply, active, input, task, replied, archived, data_gone) = Default::default();
        let variables = Json::object::<Name>([]);
        Self {
            id,
            process,
            version,
            mode,
            status,
            output,
            reply,
            fault,
            variables,
            active,
            started_at,
            updated_at,
            started_by,
            parent,
            input,
            task,
            replied,
            archived,
            data_gone,
        }
    }
}

/// Where one branch of an instance is.
///
/// See [`Engine::instance`](crate::Engine::instance) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Active {
    /// The step.
    pub step: Name,
    /// What it is doing.
    pub state: ActiveState,
    /// The branch, which a repair names when one step is stopped in several.
    pub branch: u64,
    /// The attempt at the step, counted from 1.
    pub attempt: u32,
    /// The index of the innermost loop's iteration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iteration: Option<u64>,
    /// When its wait ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// The messages that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Address>,
    /// The id of the child that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<Name>,
    /// Why it stopped or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// What a call that has stopped was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// The variables of a forked branch that stopped or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Json>,
}

/// What a branch is doing.
///
/// See [`Engine::instance`](crate::Engine::instance) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ActiveState {
    /// It runs, or is ready to.
    Running,
    /// It waits for an event.
    Waiting,
    /// It waits for a repair.
    Stopped,
    /// It waits for a reprocess.
    Failed,
}

/// An instance in a list.
///
/// See [`Engine::instances`](crate::Engine::instances) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// Its id.
    pub id: Name,
    /// Its process.
    pub process: Name,
    /// The hash of the version that it runs on.
    pub version: String,
    /// Whether it is one transaction or a chain of them.
    pub mode: Mode,
    /// How it stands.
    pub status: Status,
    /// Its fault, without the data and with a long message cut short.
    pub fault: Option<Fault>,
    /// When it started.
    pub started_at: Time,
    /// When it last committed.
    pub updated_at: Time,
    /// The user who started it.
    pub started_by: Option<Name>,
    /// The id of the instance that runs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
}

impl From<Head> for Summary {
    fn from(Head { origin, record, .. }: Head) -> Self {
        Self {
            id: origin.identity.id,
            process: origin.process,
            version: record.version.to_string(),
            mode: record.mode,
            status: record.status,
            fault: record.fault.map(|fault| *fault),
            started_at: origin.started_at,
            updated_at: record.updated_at,
            started_by: origin.identity.started_by,
            parent: origin.parent,
        }
    }
}

impl Loaded {
    pub fn view(&mut self) -> Instance {
        // An event that has come makes it `running` before its next commit says so.
        let (status, _) = self.derive_status();
        let halted = || self.branches.halted(self.record.cancelling);
        let others = self
            .branches
            .iter()
            .filter(|(_, slot)| matches!(slot.branch.standing(), Standing::Runnable | Standing::Waiting));
        let slots = halted().filter_map(|(number, _)| Some((number, self.branches.get(number)?))).chain(others);
        let no_members: [(Name, Json); 0] = [];
        Instance {
            id: self.id().clone(),
            process: self.origin.process.clone(),
            version: self.version.id.to_string(),
            mode: self.record.mode,
            status,
            output: self.values.output.clone().unwrap_or_default().0,
            reply: self.values.reply.clone().unwrap_or_default().0,
            fault: halted().next().map(|(_, fault)| fault.clone()),
            variables: self
                .branches
                .get(ROOT)
                .filter(|_| !status.is_final())
                .map_or_else(|| Json::object(no_members), |root| root.branch.variables()),
            active: slots.filter_map(|(number, slot)| self.active(number, slot)).take(ACTIVE_SHOWN).collect(),
            started_at: self.origin.started_at,
            updated_at: self.record.updated_at,
            started_by: self.origin.identity.started_by.clone(),
            parent: self.origin.parent.clone(),
            input: Some(self.values.input.0.clone()),
            task: None,
            replied: self.values.reply.is_some(),
            archived: false,
            data_gone: false,
        }
    }

    /// The steps at which it rests, and how it stands at each. Of many branches, the first stand for the rest.
    pub(super) fn resting_places(&self) -> Vec<(Name, Status)> {
        let halted = self.branches.halted(self.record.cancelling).filter_map(|(number, _)| self.branches.get(number));
        let slots = halted.take(BRANCHES_COUNTED).chain(self.branches.iter().map(|it| it.1).take(BRANCHES_COUNTED));
        let mut places = Vec::new();
        for Slot { branch, .. } in slots {
            let status = match (branch.standing(), self.record.status) {
                (Standing::Stopped(_), _) => Status::Stopped,
                (Standing::Failed(_), _) => Status::Failed,
                (_, Status::Stopped) => Status::Waiting,
                (_, Status::Failed) => continue,
                (_, status) => status,
            };
            let place = branch.position(&self.version.plans).map(|position| (position.step, status));
            places.extend(place.filter(|place| !places.contains(place)));
        }
        places
    }

    fn active(&self, number: u64, slot: &Slot) -> Option<Active> {
        let position = slot.branch.position(&self.version.plans)?;
        let (state, fault) = match slot.branch.standing() {
            Standing::Stopped(fault) => (ActiveState::Stopped, Some(fault)),
            Standing::Failed(fault) => (ActiveState::Failed, Some(fault)),
            Standing::Waiting => (ActiveState::Waiting, None),
            _ => (ActiveState::Running, None),
        };
        // A time-out of a step around a fork is the parent's timer.
        let line = std::iter::successors(Some(slot), |slot| self.branches.get(slot.parent?));
        Some(Active {
            step: position.step,
            state,
            branch: number,
            attempt: position.attempt,
            iteration: position.iteration,
            due: line.filter_map(|slot| slot.wait?.due).min(),
            messages: slot.branch.awaited().to_vec(),
            child: position.child,
            fault: fault.cloned(),
            input: position.input,
            variables: (fault.is_some() && number != ROOT).then(|| slot.branch.variables()),
        })
    }
}
