//! What checking leaves: processes whose every name is resolved and whose every boundary is decided.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::{Json, Name, SecretSource};

use crate::{Area, Schedule, Schema, Scoping, Template};

/// All the processes of one version of a project.
#[derive(Debug, Default)]
pub struct Plans {
    /// By name.
    pub processes: BTreeMap<Name, Arc<Process>>,
}

/// One checked process.
#[derive(Debug)]
pub struct Process {
    /// Its name.
    pub name: Name,
    /// What it is for.
    pub description: Option<String>,
    /// What its input must match.
    pub input: Option<Schema>,
    /// Its constants.
    pub constants: BTreeMap<Name, Json>,
    /// The first values of `variables`. They see everything but variables.
    pub defaults: Vec<(Name, Template)>,
    /// Every variable that it declares in any way, those of iterations too, sorted.
    pub variables: Vec<Name>,
    /// Which of them its snippets may use.
    pub scoping: Scoping,
    /// Every step, indexed by [`StepId`]. [`StepId::ROOT`] is a scope of the top-level steps and `catch`.
    pub steps: Vec<Step>,
    /// Its `output`.
    pub output: Option<Template>,
    /// Whether it is one transaction or a chain of them.
    pub mode: Mode,
    /// Whether the file gives the mode, rather than leaving it to `auto`.
    pub declares_mode: bool,
    /// Why `mode: auto` made it stateful, in written order.
    pub because: Vec<Reason>,
    /// When its instances are stored.
    pub persistence: Persistence,
    /// Whether a new instance commits before its first step, rather than with it.
    pub commits_start: bool,
    /// What starts it.
    pub triggers: Vec<Trigger>,
    /// The queue that its instances run in.
    pub queue: Name,
}

impl std::ops::Index<StepId> for Process {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.0 as usize]
    }
}

impl Process {
    /// The step here that `step`, of another version, corresponds to: the one with its explicit id, or with its
    /// path in lists that have not changed.
    pub fn counterpart(&self, step: &Step) -> Option<StepId> {
        self.ids().find(|id| self[*id].name == step.name && self[*id].surroundings == step.surroundings)
    }

    /// The id of every step.
    pub fn ids(&self) -> impl Iterator<Item = StepId> + use<> {
        (0..self.steps.len() as u32).map(StepId)
    }
}

/// A step's place in its process.
///
/// Checkpoints store these numbers, so their order is part of the store's format: a step comes first, then the
/// lists of its own kind in written order, then its handlers, then its `undo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, minicbor::Encode, minicbor::Decode)]
#[cbor(transparent)]
pub struct StepId(pub u32);

impl StepId {
    /// The scope around the whole process.
    pub const ROOT: Self = Self(0);
}

/// Steps that run one after another.
pub type Block = Vec<StepId>;

/// One step, with defaults and inherited settings filled in.
#[derive(Debug)]
pub struct Step {
    /// Its `id`, or else its path from the nearest step around it that has one: `book.transaction[0]`.
    pub name: Name,
    /// `None` with an explicit id. Otherwise a digest of the other steps in the lists on its path.
    pub surroundings: Option<u128>,
    /// The key that gives its kind: `call`, `receive`.
    pub keyword: &'static str,
    /// What it does.
    pub kind: Kind,
    /// The step that holds its list; `None` for the root.
    pub parent: Option<StepId>,
    /// The step after it in its list.
    pub next: Option<StepId>,
    /// Its `if`.
    pub condition: Option<Template>,
    /// The variable that gets its result.
    pub into: Option<Name>,
    /// Whether it is inside a `transaction` block or a stateless process, where there are no boundaries.
    pub atomic: bool,
    /// Whether there is a boundary before it, be it skipped or not.
    pub commit_before: bool,
    /// Whether there is a boundary after it, be it skipped or not.
    pub commit_after: bool,
    /// Its `retry`.
    pub retry: Option<Retry>,
    /// Its `timeout`.
    pub timeout: Option<Duration>,
    /// Its `catch`.
    pub handlers: Vec<Handler>,
    /// Its `undo`; empty without one.
    pub undo: Block,
    /// Whether `on-fault` comes to `stop` here.
    pub stops: bool,
    /// Whether `history` comes to `true` here.
    pub history: bool,
}

impl Step {
    /// Whether an instance waits at it, and so commits there whatever its settings.
    pub fn waits(&self) -> bool {
        matches!(self.kind, Kind::Await(_) | Kind::Task(_) | Kind::Run(SubProcess { stateful: true, .. }))
    }

    /// Whether its lists run at once, with a boundary before them and at the end of each.
    pub fn forks(&self) -> bool {
        !self.atomic && matches!(self.kind, Kind::Parallel(_) | Kind::For(ForStep { concurrency: 2.., .. }))
    }

    /// The lists of its own kind, in written order.
    pub fn blocks(&self) -> Vec<&Block> {
        match &self.kind {
            Kind::Scope(body) | Kind::Transaction(body) | Kind::While(_, body) | Kind::Session(_, body) => vec![body],
            Kind::For(each) => vec![&each.body],
            Kind::Switch(cases) => cases.iter().map(|(_, body)| body).collect(),
            Kind::Parallel(parallel) => parallel.branches.iter().map(|branch| &branch.body).collect(),
            Kind::Await(arms) => arms.iter().map(|arm| &arm.body).collect(),
            _ => Vec::new(),
        }
    }
}

/// The kinds of step.
#[derive(Debug)]
pub enum Kind {
    /// `call` and `snippet`.
    Call(CallStep),
    /// `set`.
    Set(Vec<(Name, Template)>),
    /// `scope`.
    Scope(Block),
    /// `transaction`.
    Transaction(Block),
    /// `switch`; a case with no condition always holds.
    Switch(Vec<(Option<Template>, Block)>),
    /// `while`.
    While(Template, Block),
    /// `for`.
    For(ForStep),
    /// `parallel`.
    Parallel(ParallelStep),
    /// `raise`.
    Raise(RaiseStep),
    /// `end`.
    End(Template),
    /// `wait` and `receive`, as one arm with no steps, and `choice`.
    Await(Vec<Arm>),
    /// `publish`.
    Publish(PublishStep),
    /// `task`.
    Task(TaskStep),
    /// `notify`.
    Notify(NotifyStep),
    /// `run`.
    Run(SubProcess),
    /// `start`.
    Start(SubProcess),
    /// `reply`.
    Reply(Template),
    /// `session`, with its component.
    Session(Name, Block),
}

/// A `call` or a `snippet`.
#[derive(Debug)]
pub struct CallStep {
    /// `component.activity`.
    pub activity: Name,
    /// Its `with`; `null` without one.
    pub with: Template,
    /// Whether it could act beyond the store.
    pub outside: bool,
    /// Whether it runs in a transaction of its own beside the open one. So do those with `participate: false`,
    /// unless they have one to themselves anyway, and those in the `undo` of an atomic step.
    pub independent: bool,
    /// Its `at-most-once`.
    pub at_most_once: bool,
    /// For a `snippet`, where it stands among the variables.
    pub snippet: Option<Area>,
    /// For a `snippet: {js: …}`, its code. The activity is then [`JAVASCRIPT`].
    pub script: Option<Json>,
}

/// The activity that runs scripts. Its input is a list of the script and the step's `with`.
pub const JAVASCRIPT: &str = "(snippet).js";

/// A `for`.
#[derive(Debug)]
pub struct ForStep {
    /// The variable that holds the item.
    pub item: Name,
    /// Its `in`.
    pub list: Template,
    /// Its `steps`.
    pub body: Block,
    /// How many iterations run at once; 1 in an atomic step.
    pub concurrency: u32,
    /// Its `collect`, if it has `into`.
    pub collect: Option<Template>,
    /// The variables that belong to one iteration, `item` among them.
    pub locals: Vec<Name>,
}

/// A `parallel`.
#[derive(Debug)]
pub struct ParallelStep {
    /// Its branches.
    pub branches: Vec<ParallelBranch>,
    /// Whether the first branch to finish ends the others.
    pub any: bool,
}

/// One branch of a `parallel`.
#[derive(Debug)]
pub struct ParallelBranch {
    /// Its `steps`.
    pub body: Block,
    /// The variables that steps in it may assign, at any depth.
    pub assigns: Vec<Name>,
}

/// A `raise`. What is left out is `null`.
#[derive(Debug)]
pub struct RaiseStep {
    /// The fault's name.
    pub name: Template,
    /// Its message.
    pub message: Template,
    /// Its data.
    pub data: Template,
    /// Whether it is retryable.
    pub retryable: Template,
}

/// One event that a step waits for.
#[derive(Debug)]
pub struct Arm {
    /// The event.
    pub event: Awaited,
    /// In a `choice`, the variable that gets the message's data.
    pub into: Option<Name>,
    /// In a `choice`, what runs if this event is first.
    pub body: Block,
}

impl Arm {
    /// `wait`, or `receive` and its channel.
    pub fn label(&self) -> String {
        if let Awaited::Message(channel, _) = &self.event { format!("receive {channel}") } else { "wait".into() }
    }
}

/// What an [`Arm`] waits for.
#[derive(Debug)]
pub enum Awaited {
    /// A duration to pass.
    Delay(Template),
    /// A time to come.
    Until(Template),
    /// A message on a channel, with a key or `null`.
    Message(Name, Template),
}

/// A `publish`. What is left out is `null`.
#[derive(Debug)]
pub struct PublishStep {
    /// Its channel.
    pub channel: Name,
    /// Its key.
    pub key: Template,
    /// Its id.
    pub id: Template,
    /// Its data.
    pub data: Template,
    /// How long it is kept.
    pub ttl: Template,
}

/// A `task`. What is left out is `null`. People are a name or a list of names.
#[derive(Debug)]
pub struct TaskStep {
    /// Its title.
    pub title: Template,
    /// Its `for`.
    pub people: Template,
    /// Its `except`.
    pub except: Template,
    /// Its data.
    pub data: Template,
    /// What the answer must match.
    pub form: Option<Schema>,
    /// The `after` and `to` of its `escalate`.
    pub escalate: Option<(Template, Template)>,
}

/// A `notify`. What is left out is `null`.
#[derive(Debug)]
pub struct NotifyStep {
    /// A name or a list of names.
    pub to: Template,
    /// Its title.
    pub title: Template,
    /// Its data.
    pub data: Template,
}

/// The process that a `run` or `start` names.
#[derive(Debug)]
pub struct SubProcess {
    /// A key of [`Plans::processes`].
    pub process: Name,
    /// Its `with`; `null` without one.
    pub with: Template,
    /// Whether that process is stateful.
    pub stateful: bool,
}

/// A `retry`, with its defaults filled in.
#[derive(Debug)]
pub struct Retry {
    /// How many attempts there are, the first included.
    pub attempts: u32,
    /// The wait before the second.
    pub delay: Duration,
    /// What each later wait is multiplied by.
    pub backoff: f64,
    /// The longest wait.
    pub max_delay: Duration,
    /// Faults that are retried although they are not marked retryable.
    pub on: Vec<Name>,
}

/// One entry of a `catch`.
#[derive(Debug)]
pub struct Handler {
    /// The faults that it matches; all of them if empty.
    pub faults: Vec<Name>,
    /// Whether completed steps are undone first.
    pub compensate: bool,
    /// Its `steps`.
    pub body: Block,
}

/// A step that makes its process stateful.
#[derive(Debug)]
pub struct Reason {
    /// The step.
    pub step: StepId,
    /// What about it does so: "waits for a person".
    pub why: String,
}

/// Whether a process is one transaction or a chain of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, minicbor::Encode, minicbor::Decode)]
#[serde(rename_all = "kebab-case")]
#[cbor(index_only)]
pub enum Mode {
    /// One transaction, run in memory.
    #[n(0)]
    Stateless,
    /// A chain of transactions, each of which ends in a checkpoint.
    #[n(1)]
    Stateful,
}

/// When instances are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Persistence {
    /// At every boundary.
    Always,
    /// Only by a soft stop.
    Never,
    /// Also when the node holds too many idle instances.
    OnOverflow,
}

/// What starts a process.
#[derive(Debug)]
pub enum Trigger {
    /// A message.
    Channel {
        /// Its channel.
        channel: Name,
        /// A condition, which sees `message` (`channel`, `key`, `id`, `data`), constants and `now`.
        when: Option<Template>,
        /// Whether only one instance is live for each key.
        per_key: bool,
    },
    /// A time of day.
    Cron(Schedule),
    /// A request to `/hooks/NAME`.
    Webhook(Name, Verify),
}

/// How a webhook knows that a request is genuine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verify {
    /// Its steps see to that.
    Process,
    /// The header with this name has the HMAC-SHA256 of the body, under this key.
    HmacSha256(Name, SecretSource),
    /// The header with this name has this secret itself.
    Header(Name, SecretSource),
}
