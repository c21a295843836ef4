//! What must hold however the races went, and whatever the operators did.

use std::collections::{BTreeMap, BTreeSet};

use sprag_definition::Mode;
use sprag_engine::{Happening, Status};
use sprag_types::Fault;

use super::{Evidence, Judge, Record, tally};
use crate::{
    project::{Kind, Step, Work},
    world::MONEY,
};

/// The faults that the generated processes and the operators can cause.
const FAULTS: [&str; 7] = ["flaky", "fatal", "raised", "timeout", "cancelled", "terminated", Fault::OUTCOME_UNKNOWN];
/// The first bytes of the rows that outlast their instance: settings, versions, deployments, state, dead letters,
/// notices, and the count of an address's broadcasts.
const LASTING_TABLES: &[u8] = b"#VDSdvg";
/// Those of the rows that go when an ended instance is archived and purged: heads, history, ids, and the two indexes.
const ENDED_TABLES: &[u8] = b"hlisr";

impl Judge<'_> {
    pub(super) fn check_invariants(&mut self) {
        self.what_was_shown_is_there();
        self.what_was_acknowledged_is_there();
        self.state_is_serializable();
        self.outside_keys_hold();
        for record in self.evidence.instances.values() {
            self.faults_are_explained(record);
            if !self.is_lossy() {
                self.undo_matches_work(record);
            }
            if record.instance.mode == Mode::Stateful && !self.is_lossy() {
                self.effects_match_history(record);
            }
        }
        self.nothing_is_left();
    }

    fn what_was_shown_is_there(&mut self) {
        let (log, evidence) = (self.log, self.evidence);
        let committed: BTreeSet<_> = evidence.ledger.values().flatten().map(|entry| entry.receipt).collect();
        let lost: Vec<_> = log.shown_receipts.difference(&committed).collect();
        self.require("durable", lost.is_empty(), format_args!("the receipts {lost:?} were shown, and then lost"));
        if self.is_lossy() {
            return;
        }
        for shown in &log.shown_instances {
            let holds = match evidence.instances.get(&shown.id).map(|record| &record.instance) {
                None => self.world.project.is_volatile || (shown.mode == Mode::Stateless && shown.status.has_ended()),
                // A parent that compensates has its completed children undo their work.
                Some(last)
                    if shown.status == Status::Completed && last.parent.is_some() && last.status != shown.status =>
                {
                    let mut history = evidence.instances[&shown.id].history.iter();
                    history.any(|item| item.event == Happening::Cancelled && item.by.is_none())
                }
                Some(last) if shown.status.is_final() => {
                    (last.started_at, last.status, &last.output) == (shown.started_at, shown.status, &shown.output)
                }
                Some(last) => last.started_at == shown.started_at && last.replied >= shown.replied,
            };
            self.require("durable", holds, format_args!("this was shown, and did not last: {shown:?}"));
        }
        for (id, shown) in &log.shown_histories {
            let holds = evidence.instances.get(id).is_none_or(|record| record.history.starts_with(shown));
            self.require("durable", holds, format_args!("the history of {id} has changed from {shown:?}"));
        }
    }

    fn what_was_acknowledged_is_there(&mut self) {
        let (log, evidence) = (self.log, self.evidence);
        if self.is_lossy() {
            return;
        }
        for (id, what) in &log.operations {
            let Some(Record { instance, history }) = evidence.instances.get(id) else { continue };
            let recorded = history.iter().filter(|item| item.event == *what).count();
            let holds = match what {
                Happening::Repaired | Happening::Reprocessed => {
                    recorded >= log.operations.iter().filter(|other| other.0 == *id && other.1 == *what).count()
                }
                Happening::Terminated => instance.status == Status::Terminated,
                // A cancel can come too late for the only transaction of a stateless instance.
                Happening::Cancelled => instance.status != Status::Completed || instance.mode == Mode::Stateless,
                Happening::Suspended => recorded > 0,
                // These do nothing if there is nothing to do.
                _ => true,
            };
            self.require("durable", holds, format_args!("{id} was said to be {what:?}, which did not last"));
        }
        for (tag, request) in &log.requests {
            let is_its = |record: &&Record| record.tag() == tag && record.instance.process != "echo";
            let count = evidence.instances.values().filter(is_its).count();
            let holds = count == 1 || (count == 0 && (!request.has_id || self.world.project.is_volatile));
            self.require("exactly-once", holds, format_args!("the request {tag} has {count} instances"));
        }
    }

    fn state_is_serializable(&mut self) {
        let (money, ledger) = (self.evidence.money, &self.evidence.ledger);
        self.require("serializable", money == MONEY, format_args!("the accounts hold {money}"));
        let mut seen = BTreeMap::<_, Vec<_>>::new();
        for (key, entries) in ledger {
            let holds = entries.len() == 1 || self.is_lossy();
            self.require("exactly-once", holds, format_args!("the work {key} committed twice: {entries:?}"));
            entries.iter().for_each(|entry| seen.entry(entry.work).or_default().push(entry.saw));
        }
        for (work, mut saw) in seen {
            saw.sort_unstable();
            let holds = match work {
                Work::Nothing | Work::Transfer => true,
                Work::Audit => saw.iter().all(|sum| *sum == MONEY),
                // In any serial order, the first sees 0, the second 1, and so on.
                Work::Book | Work::Count | Work::CountApart => saw.iter().copied().eq(0..saw.len() as i64),
            };
            self.require("serializable", holds, format_args!("the calls that {work:?} saw {saw:?}"));
        }
    }

    fn outside_keys_hold(&mut self) {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        self.log.outside.iter().for_each(|call| by_key.entry(&call.key).or_default().push(call));
        for (key, calls) in by_key {
            let places: BTreeSet<_> = calls.iter().map(|call| (&call.mark.tag, &call.mark.instance)).collect();
            self.require("keys", places.len() == 1, format_args!("the key {key} is shared by {places:?}"));

            let mark = &calls[0].mark;
            let Some(step) = self.world.steps.get(&format!("s{}", mark.step)) else { continue };
            let Some(Record { history, .. }) = self.evidence.instances.get(mark.instance.as_str()) else { continue };
            if matches!(step.kind, Kind::Call(call) if call.at_most_once) {
                // Each call after the first needs a repair, or a fault that the activity itself returned.
                let excuses = history.iter().filter(|item| self.step(item).is_some_and(|its| its.id == step.id));
                let excuses = excuses.filter(|item| match (item.event, &item.fault) {
                    (Happening::Faulted, Some(fault)) => fault.name != Fault::OUTCOME_UNKNOWN,
                    (event, _) => event == Happening::Repaired,
                });
                let holds = calls.len() <= 1 + excuses.count();
                self.require("at-most-once", holds, format_args!("{} was called {} times", mark.tag, calls.len()));
            }
        }
    }

    fn faults_are_explained(&mut self, Record { instance, history }: &Record) {
        for fault in history.iter().filter_map(|item| item.fault.as_ref()) {
            let holds = FAULTS.contains(&fault.name.as_str());
            self.require("no-stray-fault", holds, format_args!("{} met {fault}", instance.id));
        }
    }

    /// A step's effect and the history that says it completed commit together, or not at all.
    fn effects_match_history(&mut self, Record { instance, history }: &Record) {
        // One that was started in memory may be gone.
        let is_counted = |step: &&Step| {
            let is_fleeting = self.world.project.is_volatile && matches!(step.kind, Kind::Start(_));
            step.has_effect() && !step.is_independent() && !is_fleeting
        };
        let completed = history.iter().filter(|item| item.event == Happening::Completed && item.by.is_none());
        let completed = tally(completed.filter_map(|item| self.step(item)).filter(is_counted).map(|step| step.id));
        let own = self.evidence.effects.iter().filter(|mark| mark.instance == instance.id.as_str());
        let steps = own.filter_map(|mark| self.world.steps.get(&format!("s{}", mark.step)));
        let committed = tally(steps.filter(is_counted).map(|step| step.id));
        let detail = format_args!("{} completed the steps {completed:?}, with the effects {committed:?}", instance.id);
        self.require("atomic", completed == committed, detail);
    }

    /// An `undo` runs at most once for each time that its step did or may have done its work, and after a cancel at
    /// least once for each time that it did.
    fn undo_matches_work(&mut self, Record { instance, history }: &Record) {
        for (name, step) in self.world.steps.iter().filter(|(_, step)| !step.undo.is_empty()) {
            let own = history.iter().filter(|item| item.step.as_deref() == Some(name));
            let count = |event| own.clone().filter(|item| item.event == event).count();
            let committed = |step: &Step| {
                let effects = self.evidence.effects.iter();
                effects.filter(|mark| mark.step == step.id && mark.instance == instance.id.as_str()).count()
            };
            // Calls that do not participate can outlast the transaction that holds their history.
            let by_hand = own.clone().filter(|item| item.event == Happening::Completed && item.by.is_some()).count();
            let done = if step.is_independent() { committed(step) + by_hand } else { count(Happening::Completed) };
            let undone = if step.place.is_atomic { committed(&step.undo[0]) } else { count(Happening::Undone) };
            let may_be_unknown = matches!(step.kind, Kind::Call(call) if call.is_outside);
            let holds = (may_be_unknown || undone <= done) && (instance.status != Status::Cancelled || undone >= done);
            let detail = format_args!("{name} of {} was done {done} times, and undone {undone}", instance.id);
            self.require("undo", holds, detail);
        }
    }

    fn nothing_is_left(&mut self) {
        let Evidence { instances, rows, rows_after_purge, .. } = self.evidence;
        // A child keeps its checkpoint for its parent to undo. If a crash takes that parent, only the archive frees it.
        let is_orphan = |it: &Record| it.instance.parent.as_ref().is_some_and(|parent| !instances.contains_key(parent));
        let excused: &[u8] = if self.log.had_outage && instances.values().any(is_orphan) { b"p" } else { b"" };
        for (rows, tables) in
            [(rows, [LASTING_TABLES, ENDED_TABLES, excused].concat()), (rows_after_purge, LASTING_TABLES.into())]
        {
            let left: Vec<_> = rows.iter().map(|row| &row.key).filter(|key| !tables.contains(&key[0])).collect();
            self.require("tidy", left.is_empty(), format_args!("these rows are left: {left:?}"));
        }
        let rows = tally(self.evidence.rows.iter().map(|row| row.key[0]));
        let [heads, by_status, by_process] = [b'h', b's', b'r'].map(|table| rows.get(&table).copied().unwrap_or(0));
        let detail = format_args!("{heads} instances have {by_status} and {by_process} rows in their indexes");
        self.require("tidy", heads == by_status && heads == by_process, detail);
    }
}
