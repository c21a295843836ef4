//! What operators do to an instance, and parents to their children.

use std::sync::Arc;

use sprag_definition::Mode;
use sprag_navigator::{Entry, Happening, Repair, Standing};
use sprag_types::Name;

use super::{Edit, Entries, Hold, Loaded, Slot, outbox::order_child};
use crate::{
    Error, Status,
    error::Result,
    node::{Node, Work},
    turn::Effects,
    versions::Version,
    wake::{self, Order, WaitId},
};

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) enum Operation {
    Repair(Repair),
    Reprocess {
        latest: bool,
    },
    /// A reprocess for a parent. If the child cannot be moved, it goes on where it is.
    Continue {
        latest: bool,
    },
    Migrate,
    Suspend,
    Resume,
    Interrupt,
    Cancel,
    Terminate,
}

impl Operation {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Repair(_) => "repair",
            Self::Reprocess { .. } | Self::Continue { .. } => "reprocess",
            Self::Migrate => "migrate",
            Self::Suspend => "suspend",
            Self::Resume => "resume",
            Self::Interrupt => "interrupt",
            Self::Cancel => "cancel",
            Self::Terminate => "terminate",
        }
    }

    pub fn needs_quiet(&self) -> bool {
        matches!(self, Self::Repair(Repair { latest: true, .. }) | Self::Reprocess { .. } | Self::Migrate)
    }
}

/// A change that is being put together.
pub(crate) struct Draft {
    pub edit: Edit,
    pub history: Entries,
}

impl Draft {
    /// A branch as the draft has it so far.
    fn slot<'a>(&'a self, number: u64, stored: &'a Slot) -> &'a Slot {
        let found = self.edit.slots.binary_search_by_key(&number, |(number, _)| *number).ok();
        found.and_then(|index| self.edit.slots[index].1.as_deref()).unwrap_or(stored)
    }

    fn set_slot(&mut self, number: u64, slot: Slot) {
        let slot = Some(Box::new(slot));
        match self.edit.slots.binary_search_by_key(&number, |(number, _)| *number) {
            Ok(index) => self.edit.slots[index].1 = slot,
            Err(index) => self.edit.slots.insert(index, (number, slot)),
        }
    }
}

impl Loaded {
    pub async fn operate(
        &mut self,
        work: &mut Work<'_>,
        draft: &mut Draft,
        operation: &Operation,
        by: Option<&Name>,
    ) -> Result<()> {
        let (status, _) = self.derive_status();
        let refuse = |what: &str| Err(Error::Refused(format!("instance {} is {status}{what}", self.id())));
        let record = &mut draft.edit.record;
        let happening = match operation {
            Operation::Cancel if record.cancelling && status != Status::Terminated => return Ok(()),
            Operation::Terminate if status == Status::Terminated => return Ok(()),
            _ if status.is_final() => return refuse(""),
            Operation::Repair(repair) => return self.repair(work, draft, repair, by).await,
            Operation::Migrate => return self.migrate(work, draft, by).await,
            Operation::Reprocess { .. } if status != Status::Failed => {
                return refuse(", and only a failed one can be reprocessed");
            }
            Operation::Reprocess { .. } if !work.node.shared.options.recovery.reprocess => {
                return refuse(", but reprocessing is turned off (recovery.reprocess)");
            }
            Operation::Reprocess { .. }
                if let Some(parent) = self.origin.parent.as_ref().filter(|_| !record.cancelling) =>
            {
                return refuse(&format!(", and its fault has gone to its parent: reprocess or repair {parent}"));
            }
            Operation::Reprocess { latest } | Operation::Continue { latest } => {
                match if *latest { self.migrate(work, draft, by).await } else { Ok(()) } {
                    Err(Error::Refused(_)) if matches!(operation, Operation::Continue { .. }) => {}
                    moved => moved?,
                }
                self.reprocess(work.node, draft)?;
                Happening::Reprocessed
            }
            Operation::Suspend if status == Status::Suspended => return Ok(()),
            Operation::Suspend if status == Status::Failed => return refuse(""),
            Operation::Suspend => {
                record.hold = Some(Hold::Suspended);
                Happening::Suspended
            }
            Operation::Resume if status == Status::Failed => return refuse(": reprocess it"),
            Operation::Resume if record.hold.take().is_none() => return Ok(()),
            Operation::Resume => Happening::Resumed,
            Operation::Interrupt if matches!(status, Status::Waiting | Status::Stopped) => {
                return refuse(", so nothing of it runs");
            }
            // It may have been finishing an outside call, which has now been dropped.
            Operation::Interrupt if status != Status::Running => return Ok(()),
            Operation::Interrupt => {
                record.hold = Some(Hold::Halted);
                Happening::Halted
            }
            Operation::Cancel => {
                (record.cancelling, record.hold) = (true, None);
                Happening::Cancelled
            }
            Operation::Terminate => {
                self.withdraw_all(work).await?;
                record.status = Status::Terminated;
                draft.edit.slots.extend(self.branches.iter().map(|(number, _)| (number, None)));
                Happening::Terminated
            }
        };
        draft.history.push(&Entry::new(happening, work.now, by.cloned()));
        Ok(())
    }

    fn version<'a>(&'a self, draft: &'a Draft) -> &'a Arc<Version> {
        draft.edit.version.as_ref().unwrap_or(&self.version)
    }

    /// Moves every branch to the newest version, or none.
    async fn migrate(&self, work: &mut Work<'_>, draft: &mut Draft, by: Option<&Name>) -> Result<()> {
        let (old, new) = (&self.version, work.node.latest().await?);
        if old.id == new.id {
            return Ok(());
        }
        let refused = |why| Error::Refused(format!("instance {} cannot be moved: {why}", self.id()));
        let mode = new.process(&self.origin.process).map_err(|error| refused(error.to_string()))?.mode;
        let sessions = self.sessions.iter().flat_map(|sessions| sessions.live());
        if let Some(open) =
            { sessions }.find(|it| old.components.get(&it.component) != new.components.get(&it.component))
        {
            return Err(refused(format!("it has a session open with `{}`, which has changed", open.component)));
        }
        // One that has checkpoints goes on having them, where it faults or ends.
        let mode = if self.record.mode == Mode::Stateful { Mode::Stateful } else { mode };
        let env = self.origin.env(work.node);
        let moved = self.branches.iter().map(|(number, slot)| {
            let branch = slot.branch.migrated(&old.plans, &new.plans, &env).map_err(|why| refused(why.0))?;
            Ok((number, Slot { branch, ..*slot }))
        });
        for (branch, mut slot) in moved.collect::<Result<Vec<_>>>()? {
            if let Some(armed) = slot.wait.as_mut().filter(|armed| armed.due != slot.branch.due()) {
                armed.due = slot.branch.due();
                wake::reschedule(work, WaitId { instance: self.serial, branch, commit: armed.commit }, armed.due)
                    .await?;
            }
            draft.set_slot(branch, slot);
        }
        let detail = Some(format!("from {} to {}", old.id, new.id));
        draft.history.push(&Entry { detail, ..Entry::new(Happening::Migrated, work.now, by.cloned()) });
        (draft.edit.record.version, draft.edit.record.mode, draft.edit.version) = (new.id, mode, Some(new));
        Ok(())
    }

    fn reprocess(&self, node: &Node, draft: &mut Draft) -> Result<()> {
        let env = self.origin.env(node);
        for (number, stored) in self.branches.iter() {
            let slot = draft.slot(number, stored);
            if let Some(branch) = slot.branch.reprocessed(&self.version(draft).plans, &env)? {
                draft.set_slot(number, Slot { branch, ..*slot });
            }
        }
        Ok(())
    }

    async fn repair(&self, work: &mut Work<'_>, draft: &mut Draft, repair: &Repair, by: Option<&Name>) -> Result<()> {
        let (number, stored) = self.stopped_branch(repair)?;
        if repair.latest {
            self.migrate(work, draft, by).await?;
        }
        let (slot, mut ops, mut effects) = (draft.slot(number, stored), Vec::new(), Effects::default());
        let (plans, env) = (&self.version(draft).plans, self.origin.env(work.node));
        let repaired = slot.branch.repaired(plans, repair, &by.cloned().unwrap_or_default(), &env, &mut ops);
        let mut slot = Slot { branch: repaired.map_err(|why| Error::Invalid(why.0))?, ..*slot };
        std::mem::swap(&mut effects.history, &mut draft.history);
        effects.apply(&mut ops, &mut work.txn, false);
        draft.history = effects.history;
        for item in effects.outbox {
            self.deliver(work, draft, number, &mut slot, item).await?;
        }
        draft.set_slot(number, slot);
        Ok(())
    }

    /// The branch that a repair is meant for.
    fn stopped_branch(&self, repair: &Repair) -> Result<(u64, &Slot)> {
        let stopped = |only: Option<u64>| {
            let numbers = self.branches.halted(self.record.cancelling).map(|(number, _)| number);
            numbers.filter(move |number| only.is_none_or(|only| only == *number)).filter_map(|number| {
                let slot =
                    self.branches.get(number).filter(|slot| matches!(slot.branch.standing(), Standing::Stopped(_)))?;
                Some((number, slot, slot.branch.position(&self.version.plans)?.step))
            })
        };
        let mut meant =
            stopped(repair.branch).filter(|(.., step)| repair.step.as_ref().is_none_or(|meant| meant == step));
        let problem = match meant.next() {
            Some((number, slot, step)) => {
                // Without data, it makes no difference which of several iterations is repaired first.
                let is_clear = repair.branch.is_some() || (repair.step.is_some() && !repair.has_data());
                if is_clear || meant.all(|other| other.2 == step && !repair.has_data()) {
                    return Ok((number, slot));
                }
                "several steps are stopped, so give `step` and `branch`".into()
            }
            None => format!("that step of instance {} is not stopped", self.id()),
        };
        let all: Vec<_> =
            stopped(None).take(10).map(|(number, _, step)| format!("`{step}` in branch {number}")).collect();
        Err(Error::Refused(match all.is_empty() {
            true => format!("instance {} is {}, and no step of it is stopped", self.id(), self.record.status),
            false => format!("{problem}; these are: {}", all.join(", ")),
        }))
    }

    /// Ends its waits, and terminates its children.
    pub(super) async fn withdraw_all(&self, work: &mut Work<'_>) -> Result<()> {
        let mut untaken = Vec::new();
        for (branch, slot) in self.branches.iter() {
            if let Some(armed) = slot.wait {
                let wait = WaitId { instance: self.serial, branch, commit: armed.commit };
                untaken.extend(wake::take_event(&mut work.txn, wait).await?);
                work.news.events.extend(wake::withdraw(&mut work.txn, wait).await?);
            }
            if let Some(id) = slot.branch.child() {
                order_child(work, id, &Order::Terminate).await?;
            }
        }
        // Only now, or another of its own branches could get one.
        for delivery in untaken {
            delivery.give_back(work).await?;
        }
        Ok(())
    }
}
