//! What others must learn when an instance ends, or comes back from having failed.

use sprag_navigator::Event;
use sprag_store::Limit;
use sprag_types::Fault;

use super::{Edit, Loaded, Lock, Slot, Status, outbox::order_child};
use crate::{
    Error,
    error::Result,
    node::Work,
    rows,
    serial::Serial,
    wake::{self, Order},
};

impl Loaded {
    /// What a parent that waits for it is told, if it has ended.
    pub fn outcome(&self) -> Option<Event> {
        Some(match self.record.status {
            Status::Completed => {
                Event::ChildCompleted(self.values.output.clone().unwrap_or_default().0, self.can_be_undone())
            }
            Status::Failed => Event::ChildFailed(self.branches.halted(self.record.cancelling).next()?.1.clone()),
            status @ (Status::Cancelled | Status::Terminated) => {
                Event::ChildEnded(Fault::new(status.to_string(), format!("the sub-process {} was {status}", self.id())))
            }
            _ => return None,
        })
    }

    /// Whether it has completed, and keeps its checkpoint for its parent's sake.
    pub fn can_be_undone(&self) -> bool {
        self.record.status == Status::Completed && self.branches.len() > 0
    }

    /// `last` is the first branch, if it has ended with this commit.
    pub(super) async fn follow_status(&self, work: &mut Work<'_>, before: &Edit, last: Option<&Slot>) -> Result<()> {
        let (old, new) = (before.record.status, self.record.status);
        if let Some(wait) =
            self.record.parent_wait.filter(|wait| old != new || before.record.parent_wait != Some(*wait))
            && let Some(outcome) = self.outcome()
        {
            Box::pin(wake::end_wait(work, wait, outcome)).await?;
        }
        if new.is_final() && self.branches.len() == 0 {
            let removed = before.slots.iter().filter_map(|(_, slot)| slot.as_deref()).filter(|_| last.is_none());
            let children: Vec<_> = removed.chain(last).flat_map(|slot| slot.branch.children_to_undo()).collect();
            for id in children {
                Box::pin(order_child(work, id, &Order::Dismiss)).await?;
            }
        }
        let is_gone = new.is_final() || self.leaves_no_trace();
        if is_gone && old != new && self.version.has_receipts(&self.origin.process) {
            for (key, _) in work.txn.scan(self.origin.receipts().range(), Limit::rows(usize::MAX)).await? {
                work.txn.delete(key);
            }
        }
        match &self.origin.lock {
            Some(lock) if old.has_ended() != new.has_ended() => Box::pin(self.follow_lock(work, lock)).await,
            _ => Ok(()),
        }
    }

    async fn follow_lock(&self, work: &mut Work<'_>, lock: &Lock) -> Result<()> {
        let row = lock.row(&self.origin.process);
        let holder: Option<Serial> = rows::read(&mut work.txn, &row).await?;
        match (self.record.status.has_ended(), holder) {
            (true, holder) if holder == Some(self.serial) => {
                work.txn.delete(row);
                match lock {
                    Lock::Key(address) => wake::offer_again(work, &self.origin.process, address).await?,
                    Lock::Schedule(_) => work.news.cron_ended = true,
                }
            }
            (false, None) => self.record.medium.put(&mut work.txn, row, rows::encode(&self.serial)),
            // Undoing its work can overlap with a successor; going on with it cannot.
            (false, Some(_)) if !self.record.cancelling => {
                let why =
                    "its trigger has started another instance since, and runs one at a time: try when that has ended";
                return Err(Error::Refused(why.into()));
            }
            _ => {}
        }
        Ok(())
    }
}
