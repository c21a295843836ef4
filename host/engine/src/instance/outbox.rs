//! What a transaction's outbox does, in the commit that carries it.

use std::sync::Arc;

use sprag_navigator::{Awaiting, Item, Launch, Value, Wait};

use super::{Armed, Birth, Draft, Loaded, Parent, Slot, Values, find};
use crate::{
    error::Result,
    node::Work,
    versions::Version,
    wake::{self, Attachment, Order, WaitId},
};

impl Loaded {
    /// Carries out one item from the outbox of the branch `number`.
    pub async fn deliver(
        &self,
        work: &mut Work<'_>,
        draft: &mut Draft,
        number: u64,
        slot: &mut Slot,
        item: Item,
    ) -> Result<()> {
        let edit = &mut draft.edit;
        match item {
            Item::Publish(message) => drop(wake::publish(work, message).await?),
            Item::Notify(notice) => wake::notify(work, self, notice),
            Item::Start(launch) => {
                let version = work.node.latest().await?;
                // The newest version may have dropped the process, and the step has long since been checked.
                let version = if version.process(&launch.process).is_ok() { version } else { self.version.clone() };
                Self::create(work, self.birth(version, launch)?).await?;
            }
            Item::Cancel(id) => order_child(work, &id, &Order::Cancel).await?,
            Item::Dismiss(id) => order_child(work, &id, &Order::Dismiss).await?,
            // The caller has one answer, and a repeated start must get the same.
            Item::Reply(_) if self.values.reply.is_some() => {}
            Item::Reply(value) => edit.values = Some(Values { reply: Some(Value(value)), ..self.values.clone() }),
            Item::Fork(branch) => {
                edit.record.last_branch += 1;
                edit.slots.push((edit.record.last_branch, Some(Slot::new(*branch, Some(number)))));
            }
            Item::Arm(wait) => {
                slot.wait = Some(Armed { commit: edit.record.commits, due: wait.due });
                let id = WaitId { instance: self.serial, branch: number, commit: edit.record.commits };
                self.arm(work, draft, id, wait).await?;
            }
        }
        Ok(())
    }

    fn birth(&self, version: Arc<Version>, launch: Launch) -> Result<Birth> {
        let process = version.process(&launch.process)?.clone();
        let started_by = self.origin.identity.started_by.clone();
        Ok(Birth { id: Some(launch.id), started_by, ..Birth::new(version, process, launch.input) })
    }

    async fn arm(&self, work: &mut Work<'_>, draft: &mut Draft, id: WaitId, Wait { due, on }: Wait) -> Result<()> {
        let Draft { edit, history } = draft;
        let medium = edit.record.medium;
        let (child, attachment) = match on {
            Awaiting::Messages(addresses) => {
                return wake::receive(work, id, due, addresses, medium, self.origin.holder.as_deref()).await;
            }
            Awaiting::Task(task) => return wake::create_task(work, self, &mut edit.record, history, id, due, *task),
            Awaiting::NewChild(launch) if find(&mut work.txn, &launch.id).await?.is_none() => {
                let holder = self.origin.holder.clone();
                let parent = Some(Parent { id: self.id().clone(), wait: id, depth: launch.depth, medium, holder });
                let child = Self::create(work, Birth { parent, ..self.birth(self.version.clone(), launch)? }).await?;
                wake::await_child(work, id, due, child, medium);
                return Ok(());
            }
            Awaiting::NewChild(Launch { id: child, .. }) | Awaiting::Child(child) => {
                // A child on an older version than its parent's is one whose parent has been moved.
                (child, Attachment::Resume { latest: work.node.latest().await?.id == edit.record.version })
            }
            Awaiting::CancelledChild(child) => (child, Attachment::Cancel),
        };
        // A child that is gone has no owner either, and whoever looks for one answers for it.
        let child = find(&mut work.txn, &child).await?.unwrap_or_else(|| work.node.serial());
        wake::await_child(work, id, due, child, medium);
        wake::order(work, child, &Order::Attach(id, attachment));
        Ok(())
    }
}

pub(super) async fn order_child(work: &mut Work<'_>, id: &str, order: &Order) -> Result<()> {
    find(&mut work.txn, id).await?.into_iter().for_each(|child| wake::order(work, child, order));
    Ok(())
}
