//! Changes to an instance that do not come from its own steps.

use sprag_definition::Persistence;
use sprag_navigator::{Entry, Event, Happening};
use sprag_store::Bytes;
use sprag_types::{Actor, Name};

use super::{Answer, Letter, Owner, Quit};
use crate::{
    Drain, Error, Status,
    error::Result,
    instance::{Draft, Entries, Hold, Loaded, Operation, ROOT, Values},
    node::Work,
    rows::Medium,
    wake::{self, Attachment, Order, WaitId},
};

pub(crate) enum Change {
    /// Only what any commit does: it records a new instance, brings the status up to date, and deletes garbage.
    Nothing,
    Operate(Box<(Operation, Actor)>),
    /// With its key in the inbox.
    Obey(Box<(Bytes, Order)>),
    /// It is not to run until it is resumed, for this reason.
    Halt(Box<str>),
    /// The node has started.
    Recover {
        halted_too: bool,
    },
    /// The node has started, or the instance has been reprocessed: waits in sessions that are lost must end.
    LoseSessions,
    /// It is to leave its queue, if it waits there and the policy says so.
    Dequeue(Drain),
    /// This queue has been unblocked.
    Requeue(Name),
    /// This node of the cluster has more room for it.
    HandOver(u32),
    /// The node is stopping, and waits no longer.
    Stop(Spare),
    /// The node holds too many idle instances, and this one is not stored.
    Evict,
}

/// What a stop still lets finish.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spare {
    Nothing,
    /// `at-most-once` calls.
    Marked,
    /// Those, and open sessions.
    Sessions,
}

/// What a change comes to for the instance's rows.
enum Plan {
    Write,
    Leave,
    Delete,
}

impl Change {
    pub fn cut_off() -> Self {
        Self::Halt("a crash cut it off, and `recovery.recover` is false".into())
    }

    /// Whether it changes branches that could be taking a turn, or must be the last thing to happen.
    fn needs_quiet(&self) -> bool {
        match self {
            Self::Operate(operation) => operation.0.needs_quiet(),
            Self::Obey(order) => matches!(order.1, Order::Attach(_, Attachment::Resume { .. })),
            Self::Stop(_) => true,
            _ => false,
        }
    }
}

impl Owner {
    pub(super) async fn take_change(&mut self, change: Change, answer: Option<Answer>) -> Result<(), Quit> {
        if matches!(change, Change::Stop(Spare::Sessions)) && self.is_in_session() {
            return Ok(());
        }
        if change.needs_quiet() && !self.turns.is_empty() {
            self.deferred.push((change, answer));
        } else {
            let seen = match self.change(&change).await {
                Ok(()) => Ok(self.seen()),
                Err(Quit::Error(refusal @ (Error::Refused(_) | Error::Invalid(_)))) => Err(refusal),
                Err(quit) => return Err(quit),
            };
            answer.into_iter().zip([seen]).for_each(|(answer, seen)| drop(answer.send(seen)));
        }
        self.drop_unwanted_turns();
        Ok(())
    }

    pub(super) async fn obey_orders(&mut self) -> Result<(), Quit> {
        if !self.node.runs_instances() {
            return Ok(());
        }
        for order in wake::orders(&self.node.db, self.instance.serial).await? {
            self.take_change(Change::Obey(order.into()), None).await?;
        }
        Ok(())
    }

    /// Makes a change in a transaction of its own.
    pub(super) async fn change(&mut self, change: &Change) -> Result<(), Quit> {
        let node = self.node.clone();
        let mut work = Work::new(&node);
        loop {
            let mut draft = Draft { edit: self.instance.edit(), history: Entries::default() };
            let outcome = match self.draft(&mut work, &mut draft, change).await {
                Ok(Plan::Write) => self.commit(&mut work, draft).await,
                Ok(Plan::Leave) => return Ok(()),
                Ok(Plan::Delete) => Err(self.delete(&mut work).await.into()),
                Err(error) => Err(error.into()),
            };
            match outcome {
                Err(Quit::Error(error)) if error.is_conflict() => work.retry().await?,
                outcome => return outcome,
            }
        }
    }

    /// Returns why the owner has to quit, which it has to even if all goes well.
    async fn delete(&mut self, work: &mut Work<'_>) -> Error {
        match self.instance.delete(work).await {
            Ok(()) => Error::no_instance(),
            Err(error) => error,
        }
    }

    async fn draft(&mut self, work: &mut Work<'_>, draft: &mut Draft, change: &Change) -> Result<Plan> {
        let (status, _) = self.instance.derive_status();
        let is_drained = status == Status::Running
            && match change {
                Change::Dequeue(drain) => self.ticket.is_none() && self.is_drained_by(*drain),
                change => matches!(change, Change::Stop(_)),
            };
        let record = &mut draft.edit.record;
        match change {
            Change::Nothing => {}
            Change::HandOver(peer) if status == Status::Running && self.instance.is_claimed => {
                self.heir = Some(*peer);
                return Ok(Plan::Leave);
            }
            _ if is_drained && self.find_heir()? => {
                return Ok(if self.instance.is_recorded() { Plan::Leave } else { Plan::Write });
            }
            Change::Operate(operation) => self.operate(work, draft, &operation.0, Some(&operation.1.name)).await?,
            Change::Obey(order) => return self.obey(work, draft, &order.0, &order.1).await,
            Change::Halt(_) if matches!(status, Status::Running | Status::Waiting) => record.hold = Some(Hold::Halted),
            Change::Recover { halted_too }
                if record.hold == Some(Hold::Drained) || (*halted_too && record.hold == Some(Hold::Halted)) =>
            {
                record.hold = None;
            }
            Change::Stop(_) if status == Status::Running || record.medium == Medium::Memory => {
                record.hold = record.hold.or((status == Status::Running).then_some(Hold::Drained));
                self.instance.store(work, &mut draft.edit).await?;
            }
            Change::Dequeue(_) if is_drained => {
                record.hold = Some(Hold::Drained);
                self.leave_queues(None);
            }
            Change::Requeue(queue)
                if record.hold == Some(Hold::Drained)
                    && work.node.queues.of(&self.instance.process()?.queue) == work.node.queues.of(queue) =>
            {
                record.hold = None;
            }
            Change::LoseSessions if !status.has_ended() => self.end_waits_in_lost_sessions(work).await?,
            Change::Evict => return self.evict(work, draft).await,
            _ => return Ok(Plan::Leave),
        }
        let why = match change {
            Change::Halt(why) => Some(&**why),
            Change::Dequeue(_) => Some("it was drained from its queue"),
            Change::Stop(_) => Some("the node stopped"),
            _ => None,
        };
        if why.is_some() && self.instance.record.hold.is_none() && draft.edit.record.hold.is_some() {
            draft.history.push(&Entry { detail: why.map(Into::into), ..Entry::new(Happening::Halted, work.now, None) });
        }
        Ok(Plan::Write)
    }

    async fn operate(
        &mut self,
        work: &mut Work<'_>,
        draft: &mut Draft,
        operation: &Operation,
        by: Option<&Name>,
    ) -> Result<()> {
        if matches!(operation, Operation::Terminate)
            || (matches!(operation, Operation::Interrupt) && !self.turns.is_empty())
        {
            self.drop_all_turns();
        }
        if matches!(operation, Operation::Reprocess { .. } | Operation::Continue { .. })
            && self.instance.version.has_sessions
        {
            work.news.letters.push((self.instance.serial, Letter::Change(Change::LoseSessions, None)));
        }
        self.instance.operate(work, draft, operation, by).await
    }

    /// So that nobody answers a task, or sends a message, only for it to be thrown away with the session.
    async fn end_waits_in_lost_sessions(&mut self, work: &mut Work<'_>) -> Result<()> {
        let Loaded { serial, sessions, branches, .. } = &*self.instance;
        let live = sessions.as_ref().map(|sessions| sessions.ids()).unwrap_or_default();
        let lost = branches.iter().filter(|(_, slot)| slot.branch.has_lost_session(&live));
        let waits =
            lost.filter_map(|(branch, slot)| Some(WaitId { instance: *serial, branch, commit: slot.wait?.commit }));
        for wait in waits.collect::<Vec<_>>() {
            wake::end_wait(work, wait, Event::Timer).await?;
        }
        Ok(())
    }

    async fn evict(&mut self, work: &mut Work<'_>, draft: &mut Draft) -> Result<Plan> {
        let instance = &self.instance;
        let is_final = instance.record.status.is_final();
        self.stays = false;
        // An id that a caller chose must stay taken, or a repeated start would run the instance again.
        let is_named = instance.has_chosen_id() && instance.origin.parent.is_none();
        if instance.process()?.persistence != Persistence::Never || (is_final && is_named) || instance.can_be_undone() {
            instance.store(work, &mut draft.edit).await?;
            return Ok(Plan::Write);
        }
        Ok(if is_final { Plan::Delete } else { Plan::Leave })
    }

    async fn obey(&mut self, work: &mut Work<'_>, draft: &mut Draft, key: &Bytes, order: &Order) -> Result<Plan> {
        // An order that had to wait can be found a second time meanwhile.
        if work.txn.get(key).await?.is_none() {
            return Ok(Plan::Leave);
        }
        let status = self.instance.record.status;
        let operation = match order {
            Order::Note(entry) => {
                draft.history.push(&Entry::clone(entry));
                None
            }
            Order::Claim(claim) => {
                (draft.edit.record.claim, draft.edit.record.claimed) = (Some(claim.clone()), None);
                None
            }
            Order::Cancel => Some(Operation::Cancel),
            Order::Terminate | Order::Dismiss if self.instance.can_be_undone() => {
                draft.edit.slots.push((ROOT, None));
                None
            }
            Order::Terminate => Some(Operation::Terminate),
            Order::Dismiss => None,
            // It had to wait for a turn to end, and its parent has begun a later wait meanwhile.
            Order::Attach(wait, _)
                if draft
                    .edit
                    .record
                    .parent_wait
                    .is_some_and(|it| it.instance == wait.instance && it.commit > wait.commit) =>
            {
                None
            }
            Order::Attach(wait, attachment) => {
                draft.edit.record.parent_wait = Some(*wait);
                match *attachment {
                    Attachment::Cancel => Some(Operation::Cancel),
                    Attachment::Resume { latest } => {
                        (status == Status::Failed).then_some(Operation::Continue { latest })
                    }
                    Attachment::Store => self.instance.store(work, &mut draft.edit).await.map(|()| None)?,
                }
            }
        };
        let is_cancel = matches!(operation, Some(Operation::Cancel));
        if is_cancel && self.instance.can_be_undone() {
            // It comes back to life, only to undo its work.
            (draft.edit.record.status, draft.edit.record.cancelling) = (Status::Running, true);
            draft.edit.values = Some(Values { output: None, ..self.instance.values.clone() });
            draft.history.push(&Entry::new(Happening::Cancelled, work.now, None));
        } else if let Some(operation) = operation.filter(|_| !status.is_final()) {
            self.operate(work, draft, &operation, None).await?;
        }
        work.txn.delete(key.clone());
        Ok(Plan::Write)
    }
}
