//! Callers who wait on an instance.

use sprag_definition::Mode;
use sprag_store::Mark;
use tokio::sync::oneshot;

use super::{Change, Owner, Quit};
use crate::{Instance, Status, error::Result, serial::Serial};

pub(crate) type Answer = oneshot::Sender<Result<Seen>>;

pub(crate) struct Watcher {
    pub until: Until,
    pub answer: Answer,
}

/// What a caller waits for, if the instance does not end or stop first.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Until {
    /// Only for it to have a record.
    Now,
    Replied,
    /// A reply, unless there is one already.
    News,
    /// Its next task, which the caller has asked to claim.
    Task,
    /// Nothing else.
    Settled,
}

#[derive(Clone)]
pub(crate) enum Seen {
    /// The instance, what must be durable before it is shown, and the task that was last claimed with a request.
    Instance(Box<Instance>, Mark, Option<Serial>),
    /// It was never created, as this one has its id.
    Taken(Serial),
}

impl Watcher {
    pub fn is_waiting(&self) -> bool {
        !self.answer.is_closed()
    }
}

impl Owner {
    pub(super) async fn watch(&mut self, mut watcher: Watcher) -> Result<(), Quit> {
        let instance = &mut self.instance;
        if watcher.until == Until::News {
            watcher.until = if instance.values.reply.is_some() { Until::Settled } else { Until::Replied };
        }
        let is_unfinished_run = instance.record.mode == Mode::Stateless && !instance.record.status.has_ended();
        let needs_record = watcher.until == Until::Now && is_unfinished_run && !instance.is_recorded();
        instance.watchers.push(watcher);
        if needs_record {
            self.change(&Change::Nothing).await?;
        }
        Ok(())
    }

    pub(super) fn answer_watchers(&mut self) {
        if self.instance.watchers.is_empty() {
            return;
        }
        let (status, _) = self.instance.derive_status();
        let instance = &mut *self.instance;
        if !instance.is_recorded() && !status.has_ended() {
            return;
        }
        // While the node stops, one that is still running may yet have news. Nothing else will.
        let is_left = !self.node.runs_instances() || (status == Status::Halted && self.node.shared.stop.has_begun());
        let is_over = status.is_settled() || (is_left && self.turns.is_empty());
        let (has_replied, has_claimed) = (instance.values.reply.is_some(), instance.record.claim.is_none());
        let is_due = |watcher: &mut Watcher| match watcher.until {
            Until::Now => true,
            _ if is_over || !watcher.is_waiting() => true,
            Until::Replied | Until::News => has_replied,
            Until::Task => has_claimed,
            Until::Settled => false,
        };
        let due: Vec<_> = instance.watchers.extract_if(.., is_due).filter(Watcher::is_waiting).collect();
        for watcher in due {
            drop(watcher.answer.send(Ok(self.seen())));
        }
    }

    pub(super) fn seen(&mut self) -> Seen {
        Seen::Instance(Box::new(self.instance.view()), self.instance.mark, self.instance.record.claimed)
    }
}
