//! Judging a run by its evidence.

mod against_model;
mod evidence;
mod invariants;
mod messages;

use std::{collections::BTreeMap, fmt::Display};

pub use evidence::Evidence;
use evidence::Record;
use sprag_engine::{Happening, HistoryItem};

use crate::{
    Coverage, Violation,
    project::Step,
    world::{Log, World},
};

struct Judge<'a> {
    world: &'a World,
    log: &'a Log,
    evidence: &'a Evidence,
    violations: Vec<Violation>,
    coverage: Coverage,
}

/// Adds to the world's violations and coverage.
pub fn judge(world: &World, evidence: &Evidence) {
    let log = &mut *world.log.lock();
    let mut judge = Judge { world, log, evidence, violations: Vec::new(), coverage: Coverage::default() };
    judge.check_invariants();
    judge.check_messages();
    judge.check_against_model();
    judge.count_what_happened();
    let Judge { violations, coverage, .. } = judge;
    log.violations.extend(violations);
    log.coverage.add(coverage);
    for Record { instance, history } in evidence.instances.values() {
        log.trace
            .push(format!("{} of {} is {}, on {:?}", instance.id, instance.process, instance.status, instance.input));
        log.trace.extend(history.iter().map(describe));
    }
}

fn describe(HistoryItem { step, event, attempt, at, transaction, fault, .. }: &HistoryItem) -> String {
    let (step, fault) = (step.as_deref().unwrap_or("-"), fault.as_ref().map_or("", |fault| &fault.name));
    format!(
        "    {} ms, transaction {transaction}: {step} {event:?} {fault} (attempt {attempt})",
        at.millis() % 1_000_000
    )
}

fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

impl<'a> Judge<'a> {
    fn require(&mut self, check: &'static str, holds: bool, detail: impl Display) {
        if !holds {
            self.violations.push(Violation { check, detail: detail.to_string() });
        }
    }

    fn step(&self, item: &HistoryItem) -> Option<&'a Step> {
        self.world.steps.get(item.step.as_deref()?)
    }

    /// Whether instances may have been lost and run again, as `persistence` allows.
    fn is_lossy(&self) -> bool {
        self.world.project.is_volatile && self.log.had_outage
    }

    fn count_what_happened(&mut self) {
        for Record { instance, history } in self.evidence.instances.values() {
            let role = if instance.parent.is_some() { "child" } else { "instance" };
            self.coverage.count(&format!("{:?} {role}", instance.mode));
            if let Some(process) = self.world.project.process(&instance.process) {
                self.coverage.count(&format!("persistence: {}", process.persistence));
                self.coverage.count(if process.shares_start {
                    "start-commit: participates"
                } else {
                    "start-commit: after"
                });
            }
            for item in history {
                self.coverage.count(&format!("{:?}", item.event));
                item.fault.iter().for_each(|fault| self.coverage.count(&format!("fault {}", fault.name)));
                if item.process.is_some() {
                    self.coverage.count("stateless sub-process");
                }
                if matches!(item.event, Happening::Completed | Happening::Faulted) {
                    let traits = self.step(item).into_iter().flat_map(Step::traits);
                    traits
                        .chain((item.attempt > 1).then_some("later attempt"))
                        .for_each(|word| self.coverage.count(word));
                }
            }
        }
        // With nothing else to cause it, a second run of an attempt is the work of a conflict.
        let (runs, weather) = (tally(&self.log.attempts), &self.world.weather);
        let is_quiet = !self.log.had_outage && weather.restarts + weather.meddlings == 0;
        let is_quiet = is_quiet && !self.coverage.0.contains_key("later attempt");
        if runs.values().any(|runs| *runs > 1) {
            self.coverage.count(if is_quiet { "conflict" } else { "repeated call" });
        }
    }
}
