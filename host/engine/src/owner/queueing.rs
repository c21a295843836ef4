//! An instance's place in its queue, and what a drain makes of it.

use std::sync::atomic::Ordering::SeqCst;

use super::{Change, Owner, Until};
use crate::{Drain, Status, error::Result, instance::ROOT, node::Ticket};

impl Owner {
    /// Whether the instance may start turns now. If it cannot for want of a place, it is called when there is one.
    pub(super) fn has_ticket(&mut self) -> Result<bool> {
        if self.heir.is_some() && self.is_in_session() {
            self.heir = None;
        }
        let record = &self.instance.record;
        let is_free =
            record.hold.is_none() && !record.status.has_ended() && self.deferred.is_empty() && self.heir.is_none();
        if !is_free || !self.instance.branches.has_next(record.cancelling) {
            self.leave_queues(None);
            return Ok(false);
        }
        if self.ticket.as_ref().is_some_and(Ticket::is_spent) {
            if !self.turns.is_empty() {
                return Ok(false);
            }
            self.ticket = None;
        }
        if self.ticket.is_some() {
            return Ok(self.node.runs_instances());
        }
        if let Some(drain) = self.node.shared.stop.drain().filter(|drain| self.is_drained_by(*drain)) {
            self.deferred.push((Change::Dequeue(drain), None));
        } else if self.node.runs_instances() {
            let queue = self.instance.process()?.queue.clone();
            // A migration can change its queue.
            self.leave_queues(Some(&queue));
            self.ticket = self.node.join_queue(&queue, &self.instance, self.is_in_session());
            self.instance.is_queued = self.ticket.is_none();
        } else {
            self.leave_queues(None);
        }
        Ok(self.ticket.is_some())
    }

    pub(super) fn leave_queues(&mut self, except: Option<&str>) {
        if std::mem::take(&mut self.instance.is_queued) {
            self.node.leave_queues(self.instance.serial, except.map(|name| self.node.queues.of(name)));
        }
    }

    /// Whether a session is open that cannot finish without it.
    pub(super) fn is_in_session(&self) -> bool {
        let above = self.instance.origin.session;
        self.instance.has_open_session() || above.is_some_and(|parent| self.node.sessions.is_holder(parent))
    }

    pub(super) fn is_drained_by(&self, drain: Drain) -> bool {
        let instance = &self.instance;
        let has_begun =
            instance.origin.parent.is_some() || instance.branches.get(ROOT).is_none_or(|root| root.branch.has_begun());
        let has_caller = || instance.watchers.iter().any(|watcher| watcher.until != Until::Now && watcher.is_waiting());
        !self.is_in_session()
            && match drain {
                Drain::All => true,
                Drain::NotStarted => !has_begun,
                Drain::NotStartedNoSession => !has_begun && !has_caller(),
                Drain::None => false,
            }
    }

    /// Tells a stop whether its sessions can finish without an operator.
    pub(super) fn report_sessions(&mut self) {
        if let Some(sessions) = self.instance.sessions.clone() {
            sessions
                .is_paused
                .store(!matches!(self.instance.derive_status().0, Status::Running | Status::Waiting), SeqCst);
        }
    }
}
