//! All that is outside the engine, and so survives its crashes.

mod activities;
mod machine;
mod weather;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    sync::Arc,
};

pub use activities::{Entry, MONEY, OutsideCall};
use machine::Machine;
pub use machine::run_machine;
use parking_lot::Mutex;
use sprag_engine::{Happening, HistoryItem, Instance};
use sprag_types::{Json, Name, View};
use tokio::time::Instant;
pub use weather::Weather;

use crate::{
    Coverage, Violation,
    dice::Dice,
    project::{Project, Step},
};

pub struct World {
    pub dice: Dice,
    pub project: Project,
    pub steps: BTreeMap<String, Step>,
    pub weather: Weather,
    pub machine: Machine,
    pub log: Mutex<Log>,
    began: Instant,
}

/// What those outside have asked, and what they have been told.
#[derive(Default)]
pub struct Log {
    pub requests: BTreeMap<String, Request>,
    /// Messages on `pool`, `readings` and `siren`, in the order of their sending.
    pub letters: Vec<Letter>,
    pub outside: Vec<OutsideCall>,
    /// The key and attempt of every call.
    pub attempts: Vec<(String, u32)>,
    /// The last receipt that a call has drawn. No two runs of a call have the same.
    pub last_receipt: u64,
    pub shown_receipts: BTreeSet<u64>,
    pub shown_instances: Vec<Instance>,
    pub shown_histories: Vec<(Name, Vec<HistoryItem>)>,
    pub operations: Vec<(Name, Happening)>,
    pub completed_tasks: BTreeSet<Name>,
    /// Whether the engine has lost what was in its memory, or may have.
    pub had_outage: bool,
    pub violations: Vec<Violation>,
    pub coverage: Coverage,
    pub trace: Vec<String>,
}

/// A start, or a message on `feed`.
pub struct Request {
    pub process: usize,
    pub n: i64,
    /// Whether it has an id, and so must leave exactly one instance.
    pub has_id: bool,
    /// Whether it was cancelled or terminated at random, or its caller does not know if it ran.
    pub is_disturbed: bool,
    pub answer: Option<Instance>,
}

pub struct Letter {
    pub name: String,
    pub channel: &'static str,
    pub key: u32,
    pub is_acknowledged: bool,
}

impl World {
    pub fn new(seed: u64) -> Arc<Self> {
        let dice = Dice::new(seed);
        let nodes = if seed % 4 == 3 { 2 + usize::from(seed % 8 == 7) } else { 1 };
        let (project, weather) = (Project::generate(&dice), Weather::draw(&dice, nodes));
        let (steps, machine) = (project.steps(), Machine::new(dice.seed(), nodes));
        Arc::new(Self { dice, project, steps, weather, machine, log: Mutex::default(), began: Instant::now() })
    }

    pub fn trace(&self, what: impl Display) {
        self.log.lock().trace.push(format!("{:>6} ms  {what}", self.began.elapsed().as_millis()));
    }

    pub fn count(&self, what: &str) {
        self.log.lock().coverage.count(what);
    }

    pub fn violated(&self, check: &'static str, detail: impl Display) {
        self.trace(format_args!("VIOLATED {check}"));
        self.log.lock().violations.push(Violation { check, detail: detail.to_string() });
    }

    /// Says that the engine has shown a value, so that all the receipts in it must be durable.
    pub fn was_shown(&self, value: &Json) {
        match value.view() {
            View::Object(members) => {
                let receipt = value.get("r").and_then(Json::as_i64);
                self.log.lock().shown_receipts.extend(receipt.map(i64::cast_unsigned));
                members.values().for_each(|member| self.was_shown(member));
            }
            View::Array(items) => items.iter().for_each(|item| self.was_shown(item)),
            _ => {}
        }
    }

    pub fn was_shown_instance(&self, instance: &Instance) {
        [&instance.output, &instance.reply, &instance.variables].into_iter().for_each(|value| self.was_shown(value));
        self.log.lock().shown_instances.push(instance.clone());
    }
}
