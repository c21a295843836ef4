//! Generated processes, as a tree that is both rendered for the engine and walked by the model.
//!
//! Each line of work has a variable, its *lane*, which holds a number `n` that every step stirs, and the receipt `r`
//! of its last committed call. Whatever a step sends anywhere is a [`Mark`].

mod generate;
mod render;

use std::collections::BTreeMap;

pub use render::{ACTIVITIES, CROWD};
use serde::{Deserialize, Serialize};
use sprag_engine::{Action, Instance};

/// Numbers stay below this.
pub const MODULUS: i64 = 9973;

/// The number that a `set` or a call makes of another.
pub fn stir(n: i64, step: u32) -> i64 {
    (n * 31 + i64::from(step)) % MODULUS
}

/// Says where an effect came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// The request, and then each step and iteration on the way here: `c3/12.0/40`.
    pub tag: String,
    pub step: u32,
    pub instance: String,
    /// Missing only in the `undo` of a call whose outcome is unknown.
    pub n: Option<i64>,
    pub r: Option<u64>,
}

impl Mark {
    pub fn request(&self) -> &str {
        request_of(&self.tag)
    }
}

/// The request that a tag goes back to.
pub fn request_of(tag: &str) -> &str {
    tag.split('/').next().unwrap_or_default()
}

/// The tag in an instance's input.
pub fn tag_of(instance: &Instance) -> &str {
    instance.input.as_ref().and_then(|input| input.get("tag")?.as_str()).unwrap_or_default()
}

pub struct Project {
    /// Each runs and starts only those before it.
    pub processes: Vec<Process>,
    /// Whether some of them do not have `persistence: always`.
    pub is_volatile: bool,
}

pub struct Process {
    pub name: String,
    pub is_stateless: bool,
    pub persistence: &'static str,
    pub shares_start: bool,
    /// A scope, whose `catch` is that of the process.
    pub body: Step,
}

#[derive(Clone)]
pub struct Step {
    /// Unique in the project.
    pub id: u32,
    pub kind: Kind,
    pub place: Place,
    /// It is skipped if its lane's number divides by this.
    pub unless: Option<i64>,
    pub commit: Option<Commit>,
    pub retry: Option<Retry>,
    pub timeout: Option<Timeout>,
    pub catch: Vec<Handler>,
    pub undo: Vec<Step>,
    /// Whether it has `on-fault: stop` itself.
    pub declares_stop: bool,
    /// What the operator does if it stops.
    pub remedy: Action,
}

/// What a step inherits.
#[derive(Clone, Default)]
pub struct Place {
    pub lane: u32,
    /// The loops around it.
    pub loops: Vec<u32>,
    /// Whether it is in a block or a stateless process.
    pub is_atomic: bool,
    pub is_in_block: bool,
    pub is_undo: bool,
    pub stops: bool,
    pub depth: u32,
}

#[derive(Clone)]
pub enum Kind {
    Call(Call),
    /// Gives its lane the stirred sum of the lane `from` and of `plus`.
    Set {
        from: u32,
        plus: Vec<Operand>,
    },
    Scope(Vec<Step>),
    Transaction(Vec<Step>),
    /// By whether the lane's number is even.
    Switch(Vec<Step>, Vec<Step>),
    While {
        times: i64,
        body: Vec<Step>,
    },
    /// The body's lane has the step's id.
    For {
        times: i64,
        concurrency: u32,
        body: Vec<Step>,
    },
    Parallel {
        join: Join,
        branches: Vec<Vec<Step>>,
    },
    Raise {
        retryable: bool,
    },
    End,
    /// A `wait`, or with a body a `choice` whose message never comes.
    Wait {
        millis: u32,
        body: Option<Vec<Step>>,
    },
    /// Asks the process `echo`, and receives its answer. With a body it is a `choice`, which may race with a timer.
    Ask {
        races: bool,
        body: Option<Vec<Step>>,
    },
    /// A `receive` that can only time out.
    Silence,
    /// Waits a little for a message that clients send to all comers, and reports it in a notice.
    Listen {
        key: u32,
    },
    Publish,
    Notify,
    Task,
    Reply,
    Run(usize),
    Start(usize),
}

#[derive(Clone, Copy)]
pub enum Operand {
    Input,
    Lane(u32),
    Item(u32),
    /// What a `for` of this length collected, weighted by position.
    Collected(u32, i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    All,
    /// `any`, where all but the first branch wait for ever.
    First,
    Race,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub work: Work,
    pub is_outside: bool,
    pub at_most_once: bool,
    /// Attempts up to this one fault.
    pub failures: u32,
    pub fault: Mishap,
    /// Whether its result is too large to be stored inline.
    pub is_bulky: bool,
    /// Whether its result differs each time, so that a transaction that runs again may take another path.
    pub is_erratic: bool,
}

/// What a call does with state. All but `Nothing` also add to the ledger of effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Work {
    Nothing,
    /// Moves money between accounts, which come and go.
    Transfer,
    /// Sums all accounts.
    Audit,
    /// Takes the seat whose number is the count of those taken, which only a scan can tell.
    Book,
    /// Increments a counter.
    Count,
    /// The same on another counter, with `participate: false`.
    CountApart,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    Flaky,
    Fatal,
    Hang,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    Before,
    After,
    Own,
    Participates,
}

#[derive(Clone, Copy)]
pub struct Retry {
    pub attempts: u32,
    pub delay_millis: u32,
    /// Whether it names the faults that are not retryable.
    pub on_all: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timeout {
    Ample,
    /// It may or may not pass, in this many milliseconds.
    Tight(u32),
}

#[derive(Clone)]
pub struct Handler {
    pub fault: Option<&'static str>,
    pub compensate: bool,
    pub body: Vec<Step>,
}

impl Mishap {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flaky => "flaky",
            Self::Fatal => "fatal",
            Self::Hang => "timeout",
        }
    }
}

impl Step {
    /// Whether it asks for a boundary before it, and after it.
    pub fn boundaries(&self) -> (bool, bool) {
        let commit = match (self.commit, &self.kind) {
            _ if self.place.is_atomic => Commit::Participates,
            (Some(commit), _) => commit,
            (None, Kind::Call(_) | Kind::Run(_) | Kind::Transaction(_)) => Commit::Own,
            (None, _) => Commit::Participates,
        };
        (matches!(commit, Commit::Before | Commit::Own), matches!(commit, Commit::After | Commit::Own))
    }

    /// Whether it is a call that commits by itself while another transaction is open.
    pub fn is_independent(&self) -> bool {
        let Kind::Call(call) = self.kind else { return false };
        let is_alone = self.boundaries() == (true, true) && (self.catch.is_empty() || call.at_most_once);
        call.work == Work::CountApart && !is_alone
    }

    /// Whether it leaves a [`Mark`] in the transaction that completes it.
    pub fn has_effect(&self) -> bool {
        match self.kind {
            Kind::Call(call) => call.work != Work::Nothing,
            Kind::Publish | Kind::Notify | Kind::Start(_) => true,
            _ => false,
        }
    }

    /// Whether the model says which transaction it completes in. Groups have no place of their own.
    pub fn is_leaf(&self) -> bool {
        self.blocks().is_empty() && !self.is_independent() && !matches!(self.kind, Kind::Listen { .. })
    }

    pub fn forks(&self) -> bool {
        !self.place.is_atomic && matches!(self.kind, Kind::Parallel { .. } | Kind::For { concurrency: 2.., .. })
    }

    /// What the operator does when this attempt has stopped.
    pub fn remedy_for(&self, attempt: u32) -> Action {
        if self.remedy == Action::Retry && attempt >= 3 { Action::Skip } else { self.remedy }
    }

    /// The words that coverage counts it under.
    pub fn traits(&self) -> impl Iterator<Item = &'static str> {
        let call = if let Kind::Call(call) = self.kind { Some(call) } else { None };
        let kind = match &self.kind {
            Kind::Call(_) => "call",
            Kind::Set { .. } => "set",
            Kind::Scope(_) => "scope",
            Kind::Transaction(_) => "transaction",
            Kind::Switch(..) => "switch",
            Kind::While { .. } => "while",
            Kind::For { .. } if self.forks() => "concurrent for",
            Kind::For { .. } => "for",
            Kind::Parallel { join: Join::All, .. } => "parallel all",
            Kind::Parallel { .. } => "parallel any",
            Kind::Raise { .. } => "raise",
            Kind::End => "end",
            Kind::Wait { body: None, .. } => "wait",
            Kind::Ask { body: None, .. } | Kind::Silence => "receive",
            Kind::Wait { .. } | Kind::Ask { .. } | Kind::Listen { .. } => "choice",
            Kind::Publish => "publish",
            Kind::Notify => "notify",
            Kind::Task => "task",
            Kind::Reply => "reply",
            Kind::Run(_) => "run",
            Kind::Start(_) => "start",
        };
        let commit = self.commit.map(|commit| match commit {
            Commit::Before => "commit: before",
            Commit::After => "commit: after",
            Commit::Own => "commit: own",
            Commit::Participates => "commit: participates",
        });
        let options = [
            call.is_some_and(|call| call.is_outside).then_some("outside call"),
            call.is_some_and(|call| call.at_most_once).then_some("at-most-once"),
            self.is_independent().then_some("participate: false"),
            commit,
        ];
        options.into_iter().flatten().chain([kind])
    }

    fn blocks(&self) -> Vec<&Vec<Step>> {
        match &self.kind {
            Kind::Scope(body) | Kind::Transaction(body) | Kind::While { body, .. } | Kind::For { body, .. } => {
                vec![body]
            }
            Kind::Switch(even, odd) => vec![even, odd],
            Kind::Parallel { branches, .. } => branches.iter().collect(),
            Kind::Wait { body, .. } | Kind::Ask { body, .. } => body.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// This step and all inside it.
    pub fn all(&self) -> Vec<&Step> {
        let handlers = self.catch.iter().map(|handler| &handler.body);
        let inside = self.blocks().into_iter().chain(handlers).chain([&self.undo]).flatten();
        inside.flat_map(Step::all).chain([self]).collect()
    }
}

impl Project {
    /// The process that messages on `feed` start.
    pub fn fed(&self) -> usize {
        self.processes.len() - 1
    }

    pub fn process(&self, name: &str) -> Option<&Process> {
        self.processes.iter().find(|process| process.name == name)
    }

    /// Every step, by the id that the engine knows it under.
    pub fn steps(&self) -> BTreeMap<String, Step> {
        let all = self.processes.iter().flat_map(|process| process.body.all());
        all.map(|step| (format!("s{}", step.id), step.clone())).collect()
    }
}
