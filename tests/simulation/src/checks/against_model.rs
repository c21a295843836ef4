//! Where no race decides the result, crashes and conflicts must make no difference at all.

use std::collections::BTreeSet;

use sprag_definition::Mode;
use sprag_engine::{Happening, HistoryItem, Instance, Status};
use sprag_types::{Fault, Json};

use super::{Judge, Record, tally};
use crate::{
    model::{Event, Expected, Life, expect},
    project::{Kind, Work},
    world::Request,
};

impl Judge<'_> {
    pub(super) fn check_against_model(&mut self) {
        let (log, evidence) = (self.log, self.evidence);
        for (tag, request) in &log.requests {
            let is_generated = |record: &&Record| self.world.project.process(&record.instance.process).is_some();
            let records: Vec<_> =
                evidence.instances.values().filter(|record| record.request() == tag).filter(is_generated).collect();
            let is_left_alone =
                !request.is_disturbed && !self.is_lossy() && !records.iter().any(|its| self.was_unlucky(its));
            match expect(&self.world.project, request.process, tag, request.n).filter(|_| is_left_alone) {
                None => self.coverage.count("request beyond the model"),
                Some(expected) => {
                    self.coverage.count(if log.had_outage {
                        "modelled request in a storm"
                    } else {
                        "modelled request"
                    });
                    self.compare_effects(tag, &expected);
                    self.compare_outside_calls(tag, &expected);
                    self.compare_lives(tag, request, &records, expected.lives);
                }
            }
        }
    }

    /// Whether an `at-most-once` call was cut off by an outage or by a conflict.
    fn was_unlucky(&self, record: &Record) -> bool {
        record.history.iter().any(|item| {
            let uses_state =
                matches!(self.step(item).map(|step| &step.kind), Some(Kind::Call(call)) if call.work != Work::Nothing);
            item.fault.as_ref().is_some_and(|fault| fault.name == Fault::OUTCOME_UNKNOWN)
                && (self.log.had_outage || uses_state)
        })
    }

    fn compare_effects(&mut self, request: &str, expected: &Expected) {
        // An instance that was started in memory leaves only its own effects.
        let lasts = |tag: &&String| {
            let step = tag.rsplit('/').next().and_then(|last| last.split('.').next()).unwrap_or_default();
            let starts =
                self.world.steps.get(&format!("s{step}")).is_some_and(|step| matches!(step.kind, Kind::Start(_)));
            !(starts && self.world.project.is_volatile)
        };
        let wanted = tally(expected.effects.iter().map(|(tag, n)| (tag, *n)).filter(|(tag, _)| lasts(tag)));
        let own = self.evidence.effects.iter().filter(|mark| mark.request() == request);
        let found = tally(own.map(|mark| (&mark.tag, mark.n)).filter(|(tag, _)| lasts(tag)));
        self.require("effects", found == wanted, format_args!("expected {wanted:?}\nbut found {found:?}"));
    }

    fn compare_outside_calls(&mut self, request: &str, Expected { outside: expected, .. }: &Expected) {
        let calls: Vec<_> = self.log.outside.iter().filter(|call| call.mark.request() == request).collect();
        let wanted: BTreeSet<_> = expected.iter().map(|call| (&call.tag, call.n)).collect();
        let found: BTreeSet<_> = calls.iter().map(|call| (&call.mark.tag, call.mark.n)).collect();
        self.require("outside-calls", found == wanted, format_args!("expected {wanted:?}\nbut found {found:?}"));

        for (tag, entries) in tally(expected.iter().map(|call| &call.tag)) {
            let successes = expected.iter().filter(|call| call.tag == *tag && call.succeeds).count();
            let own = calls.iter().filter(|call| call.mark.tag == *tag);
            let keys = tally(own.clone().map(|call| &call.key)).len();
            let successful_keys = tally(own.filter(|call| call.succeeds).map(|call| &call.key)).len();
            let detail = format_args!(
                "{tag} ran {entries} times and completed {successes}, under {keys} and {successful_keys} keys"
            );
            self.require("keys", keys <= entries && successful_keys == successes, detail);
        }
    }

    fn compare_lives(&mut self, tag: &str, request: &Request, records: &[&Record], mut expected: Vec<Life>) {
        let mut found: Vec<_> =
            records.iter().map(|record| self.life(record.tag(), &record.instance, &record.history)).collect();
        // A stateless run without an id may leave nothing but its answer, and then nobody cancels it if it fails.
        if let Some(answer) = request.answer.as_ref().filter(|answer| !self.evidence.instances.contains_key(&answer.id))
            && answer.mode == Mode::Stateless
        {
            let status = if answer.status == Status::Failed { Status::Cancelled } else { answer.status };
            found.push(Life { status, ..self.life(tag, answer, &[]) });
        }
        let forks = self.world.steps.values().filter(|step| step.forks());
        let forked: BTreeSet<_> = forks.flat_map(|step| step.all()).map(|step| step.id).collect();
        for life in expected.iter_mut().chain(&mut found) {
            // Branches commit in any order, and so are undone in any.
            if life.transactions.iter().flatten().any(|Event(step, ..)| forked.contains(step)) {
                life.transactions.sort_by_cached_key(|events| format!("{events:?}"));
            }
        }
        for life in found {
            if let Some(index) = expected.iter().position(|wanted| *wanted == life) {
                expected.swap_remove(index);
                continue;
            }
            let wanted: Vec<_> = expected.iter().filter(|wanted| wanted.tag == life.tag).collect();
            let outcome = |life: &Life| (life.status, life.output, life.reply);
            let check = match wanted.iter().find(|wanted| outcome(wanted) == outcome(&life)) {
                None => "outcome",
                Some(wanted) if wanted.transactions.concat() == life.transactions.concat() => "boundaries",
                Some(_) => "history",
            };
            return self.require(check, false, format_args!("expected {wanted:?}\nbut found {life:?}"));
        }
        let holds = expected.is_empty() || self.world.project.is_volatile;
        self.require("outcome", holds, format_args!("these instances are missing: {expected:?}"));
    }

    fn life(&self, tag: &str, instance: &Instance, history: &[HistoryItem]) -> Life {
        let n = |lane: &Json| lane.get("n").and_then(Json::as_i64);
        let event = |item: &HistoryItem| {
            let step = self.step(item).filter(|step| step.is_leaf() && instance.mode == Mode::Stateful)?;
            let is_modelled = match item.event {
                Happening::Faulted => matches!(step.kind, Kind::Call(_)),
                event => matches!(event, Happening::Completed | Happening::RolledBack),
            };
            is_modelled.then(|| (item.transaction.clone(), Event(step.id, item.event, item.attempt)))
        };
        let events: Vec<_> = history.iter().filter_map(event).collect();
        let transactions =
            events.chunk_by(|a, b| a.0 == b.0).map(|events| events.iter().map(|(_, event)| *event).collect());
        let (status, output, reply) = (instance.status, n(&instance.output), n(&instance.reply));
        Life { tag: tag.into(), status, output, reply, transactions: transactions.collect() }
    }
}
