//! Committing a change to an instance.
//!
//! The change is made in memory first, as the new status depends on all of it, and taken back if the commit fails.

use std::{mem, sync::Arc};

use sprag_definition::Mode;
use sprag_navigator::{Roots, Standing, Value};
use sprag_store::Bytes;
use sprag_types::Fault;

use super::{
    Entries, Head, Hold, Loaded, PartKind, ROOT, Record, Slot, Status, Values, Written, id_key, part_key, status_index,
};
use crate::{
    Event,
    cluster::claim_key,
    error::Result,
    node::Work,
    rows::{self, Medium, Table},
    versions::Version,
    wake,
};

/// A change to an instance, or what takes one back.
pub(crate) struct Edit {
    pub record: Record,
    pub version: Option<Arc<Version>>,
    pub values: Option<Values>,
    /// `None` takes the branch out.
    pub slots: Vec<(u64, Option<Box<Slot>>)>,
}

/// What has been encoded for a commit that may yet fail.
#[derive(Default)]
struct Staged {
    origin: Option<Vec<u8>>,
    values: Option<(Vec<u8>, Roots)>,
    root: Option<Vec<u8>>,
    history: Option<Vec<u8>>,
    branch_roots: Vec<(u64, Option<Roots>)>,
}

impl Loaded {
    /// An edit that changes nothing yet.
    pub fn edit(&self) -> Edit {
        Edit { record: self.record.clone(), version: None, values: None, slots: Vec::new() }
    }

    /// Adds the edit and the history to `work`, and commits it.
    pub async fn commit(&mut self, work: &mut Work<'_>, mut edit: Edit, history: &Entries) -> Result<()> {
        let last = self.finish_if_over(&mut edit);
        let before = self.apply(edit);
        (self.record.status, self.record.fault) = self.derive_status();
        let staged = (!self.leaves_no_trace()).then(|| self.stage(work, &before, history));
        let committed = match self.follow_status(work, &before, last.as_deref()).await {
            Ok(()) => work.commit().await,
            Err(error) => Err(error),
        };
        match committed {
            Ok(mark) => {
                self.mark = self.mark.max(mark);
                self.follow_commit(work, before.record.status);
                if staged.is_some() && (self.record.medium, before.record.medium) != (Medium::Disk, Medium::Disk) {
                    work.node.residents.set_medium(self.serial, self.record.medium);
                }
                self.is_claimed |= staged.is_some() && work.node.is_in_cluster();
                staged.into_iter().for_each(|staged| self.keep(staged));
                Ok(())
            }
            Err(error) => {
                staged.into_iter().for_each(|staged| self.discard(staged));
                self.apply(before);
                Err(error)
            }
        }
    }

    /// Sees to what follows from a commit in memory alone.
    fn follow_commit(&self, work: &Work, old_status: Status) {
        let (metrics, process, status) = (&work.node.shared.metrics, &self.origin.process, self.record.status);
        if !self.is_recorded() {
            metrics.started(process, work.now);
        }
        if status != old_status && matches!(status, Status::Failed | Status::Stopped | Status::Halted) {
            // A fault's message may hold an instance's data, and is one request away.
            let fault = self.record.fault.as_ref().map(|fault| fault.name.as_str());
            tracing::info!(instance = ?self.id(), %process, fault, "an instance is {status}");
        }
        if status != old_status && matches!(status, Status::Failed | Status::Stopped) {
            metrics.failed(work.now);
        }
        if status.has_ended() && status != old_status {
            metrics.ended(process, status, work.now.since(self.origin.started_at), work.now);
            self.sessions.iter().for_each(|sessions| sessions.end_all());
        }
    }

    /// Whether it is a stateless run that has ended before anything called for a record.
    pub(super) fn leaves_no_trace(&self) -> bool {
        !self.is_recorded() && self.record.mode == Mode::Stateless && self.record.status.has_ended()
    }

    /// Adds the rows of a new instance to a transaction that someone else commits.
    pub(super) fn write_first(&mut self, work: &mut Work) {
        self.stage(work, &self.edit(), &Entries::default());
    }

    fn apply(&mut self, edit: Edit) -> Edit {
        let mut slots: Vec<_> =
            edit.slots.into_iter().map(|(number, slot)| (number, self.branches.replace(number, slot))).collect();
        slots.reverse();
        if edit.record.cancelling && !self.record.cancelling {
            self.branches.reconsider_for_cancel();
        }
        Edit {
            record: mem::replace(&mut self.record, edit.record),
            version: edit.version.map(|version| mem::replace(&mut self.version, version)),
            values: edit.values.map(|values| mem::replace(&mut self.values, values)),
            slots,
        }
    }

    /// When the first branch is over, so is the instance, and its checkpoint goes. Returns that branch.
    fn finish_if_over(&self, edit: &mut Edit) -> Option<Box<Slot>> {
        let (_, root) = edit.slots.iter_mut().find(|(number, _)| *number == ROOT)?;
        match root.as_ref().map(|root| root.branch.standing()) {
            // A cancel that came during the last call still stands, unless that call ended the only transaction.
            Some(Standing::Completed(_)) if edit.record.cancelling && edit.record.mode == Mode::Stateful => {
                return None;
            }
            Some(Standing::Completed(output)) => {
                edit.values.get_or_insert_with(|| self.values.clone()).output = Some(Value(output.clone()));
                edit.record.status = Status::Completed;
                // Its parent may yet compensate, or be cancelled.
                if self.origin.parent.is_some() && root.as_ref().is_some_and(|root| root.branch.has_undo()) {
                    return None;
                }
            }
            Some(Standing::Ended) => edit.record.status = Status::Cancelled,
            _ => return None,
        }
        root.take()
    }

    /// The status that follows from the branches as they are now, and the fault behind it.
    pub fn derive_status(&mut self) -> (Status, Option<Box<Fault>>) {
        let Record { status, hold, cancelling, .. } = self.record;
        if status.is_final() {
            return (status, None);
        }
        let has_work = self.branches.has_next(cancelling) || !self.branches.in_turn.is_empty();
        let halted = self.branches.halted(cancelling).next();
        let status = match (hold, halted) {
            (_, Some((number, _))) if self.branches.has_failed(number) => Status::Failed,
            (Some(Hold::Suspended), _) => Status::Suspended,
            (Some(_), _) => Status::Halted,
            _ if has_work => Status::Running,
            (_, Some(_)) => Status::Stopped,
            (_, None) => Status::Waiting,
        };
        (status, halted.map(|(_, fault)| Box::new(wake::abridged(fault))))
    }

    /// Writes the rows that differ from `before`.
    fn stage(&mut self, work: &mut Work, before: &Edit, history: &Entries) -> Staged {
        let (serial, medium, is_new) = (self.serial, self.record.medium, !self.is_recorded());
        let mut staged = Staged { origin: is_new.then(|| rows::encode(&*self.origin).into()), ..Staged::default() };
        self.record.commits += 1;
        self.record.updated_at = work.now;
        self.record.tick = work.node.shared.serials.tick(work.now);

        if is_new || before.values.is_some() {
            let mut bytes = Vec::with_capacity(64);
            let roots = self.heap.encode(&self.values, &mut bytes);
            staged.values = Some((bytes, roots));
        }
        let first_root = (is_new && before.slots.iter().all(|(number, _)| *number != ROOT)).then_some((ROOT, None));
        for (number, old) in before.slots.iter().map(|(number, old)| (*number, old.as_deref())).chain(first_root) {
            self.stage_branch(work, number, old, &mut staged);
        }
        // Were the instance new, these would be left from a commit that failed, and have no rows.
        for number in self.heap.garbage().iter().filter(|_| !is_new) {
            work.txn.delete(part_key(serial, PartKind::Object, *number));
        }
        for (number, row) in self.heap.take_unwritten() {
            medium.insert(&mut work.txn, part_key(serial, PartKind::Object, number), row);
        }
        let none = Written::default();
        let written = self.written.as_ref().unwrap_or(&none);
        // No later commit will come to delete what this one makes garbage.
        if self.branches.len() == 0 {
            let kept = staged.values.as_ref().map_or(&written.value_roots, |(_, roots)| roots);
            self.heap.all_but(kept).for_each(|number| work.txn.delete(part_key(serial, PartKind::Object, number)));
        }
        if history.count() > 0 {
            let (recent, older) = history.append_to(&written.history, self.record.commits, self.record.history_len);
            for (end, row) in older {
                medium.insert(&mut work.txn, Table::History.of(serial).number(end), row);
            }
            staged.history = Some(recent);
            self.record.history_len += history.count();
        }
        let sections = [
            staged.values.as_ref().map_or(&written.values, |(bytes, _)| bytes).as_slice(),
            staged.root.as_ref().unwrap_or(&written.root),
            staged.history.as_ref().unwrap_or(&written.history),
        ];
        let head = Head::write(&self.record, staged.origin.as_ref().unwrap_or(&written.origin), sections);
        medium.put(&mut work.txn, Table::Heads.of(serial), head);
        self.stage_indexes(work, (!is_new).then_some(before.record.status));
        work.tell(|| Event::Instance {
            id: self.id().clone(),
            process: self.origin.process.clone(),
            status: self.record.status,
        });
        staged
    }

    fn stage_branch(&mut self, work: &mut Work, number: u64, old: Option<&Slot>, staged: &mut Staged) {
        let (slot, mut bytes) = (self.branches.get(number), Vec::with_capacity(256));
        staged.branch_roots.push((number, slot.map(|slot| self.heap.encode(slot, &mut bytes))));
        let key = || part_key(self.serial, PartKind::Branch, number);
        match (slot, old) {
            _ if number == ROOT => staged.root = Some(bytes),
            (None, _) => work.txn.delete(key()),
            (Some(_), None) => self.record.medium.insert(&mut work.txn, key(), bytes),
            (Some(_), Some(_)) => self.record.medium.put(&mut work.txn, key(), bytes),
        }
        let has_session = |slot: Option<&Slot>| slot.is_some_and(|slot| slot.branch.own_sessions().next().is_some());
        let index = || Table::Sessions.of(self.serial).number(number);
        match (has_session(old), has_session(slot)) {
            (false, true) => self.record.medium.insert(&mut work.txn, index(), &[][..]),
            (true, false) => work.txn.delete(index()),
            _ => {}
        }
        wake::update_work_item(work, self, number, old);
    }

    fn stage_indexes(&self, work: &mut Work, old_status: Option<Status>) {
        let (Record { status, medium, .. }, txn) = (&self.record, &mut work.txn);
        if old_status.is_none() {
            work.node
                .db
                .members()
                .into_iter()
                .for_each(|it| txn.insert(claim_key(self.serial), rows::encode(&it.id())));
            if self.has_chosen_id() {
                medium.insert(txn, id_key(self.id()), rows::encode(&self.serial));
            }
            if let Some(lock) = &self.origin.lock {
                medium.put(txn, lock.row(&self.origin.process), rows::encode(&self.serial));
            }
        }
        let (process, rests) = (Some(self.origin.process.as_str()), *status != Status::Running && !status.is_final());
        let places = || if rests { rows::encode(&self.resting_places()) } else { Bytes::new() };
        if old_status != Some(*status) {
            for (process, row) in [(None, Bytes::new()), (process, places())] {
                old_status.into_iter().for_each(|old| txn.delete(status_index(process, old).raw(self.serial.0)));
                medium.insert(txn, status_index(process, *status).raw(self.serial.0), row);
            }
        } else if rests {
            medium.put(txn, status_index(process, *status).raw(self.serial.0), places());
        }
    }

    fn keep(&mut self, staged: Staged) {
        self.reservation = None;
        self.heap.clear_garbage();
        let written = self.written.get_or_insert_default();
        for (new, kept) in [
            (staged.origin, &mut written.origin),
            (staged.root, &mut written.root),
            (staged.history, &mut written.history),
        ] {
            new.into_iter().for_each(|new| *kept = new);
        }
        if let Some((bytes, roots)) = staged.values {
            written.values = bytes;
            self.heap.release(mem::replace(&mut written.value_roots, roots));
        }
        for (number, roots) in staged.branch_roots {
            let old = match roots {
                Some(roots) => written.branch_roots.insert(number, roots),
                None => written.branch_roots.remove(&number),
            };
            self.heap.release(old.unwrap_or_default());
        }
        if self.branches.len() == 0 {
            self.heap.clear_garbage();
        }
    }

    fn discard(&mut self, staged: Staged) {
        let roots = staged.branch_roots.into_iter().filter_map(|(_, roots)| roots);
        roots.chain(staged.values.map(|(_, roots)| roots)).for_each(|roots| self.heap.release(roots));
    }
}
