//! The end of a turn: its checkpoint, state, history and outbox commit together.

use sprag_navigator::Branch;

use super::{Change, Owner, Quit};
use crate::{
    Error,
    error::Result,
    instance::{Cue, Draft, Slot, find},
    node::Work,
    turn::{Boundary, Reached, Turn},
};

impl Owner {
    pub(super) async fn end_turn(
        &mut self,
        number: u64,
        ended: Option<(Box<Turn>, Result<Reached>)>,
    ) -> Result<(), Quit> {
        let was_dropped = self.handles.remove(&number).is_some_and(|handle| handle.abort.is_aborted());
        self.instance.branches.in_turn.remove(&number);
        self.instance.branches.reconsider(number);
        let Some((mut turn, reached)) = ended.filter(|_| !was_dropped) else {
            self.end_sessions_left_by(number);
            return Ok(());
        };
        let wait = self.instance.branches.get(number).and_then(|slot| slot.wait);
        let outcome = match reached {
            Ok(Some(Boundary { branch, marks })) => self.commit_turn(&mut turn, branch).await.map(|()| marks),
            Ok(None) => Ok(None),
            Err(error) => Err(error.into()),
        };
        // A turn that runs again keeps its place among the node's sessions, so that it need not wait for one.
        if !matches!(&outcome, Err(Quit::Error(error)) if error.is_conflict()) {
            self.end_sessions_left_by(number);
        }
        match outcome {
            Ok(marked_call) => {
                std::mem::take(&mut turn.session_calls).committed();
                self.node.shared.metrics.transactions.inc();
                wait.into_iter().for_each(|wait| self.instance.branches.unwake(number, wait));
                self.ticket.iter_mut().for_each(|ticket| ticket.count_step());
                if let Some(call) = marked_call
                    && let Some(mut turn) = self.new_turn(number, Cue::Go)
                {
                    turn.begin_with(call);
                    self.start(turn);
                }
            }
            Err(Quit::Error(error)) if error.is_conflict() => {
                self.node.shared.metrics.conflicts.inc();
                turn.lose();
                self.start(turn);
            }
            Err(Quit::Error(error @ (Error::Damaged(_) | Error::Store(_)))) if self.instance.is_recorded() => {
                tracing::error!(instance = self.instance.id().as_str(), %error, "an instance is halted, as it cannot be run");
                drop(turn);
                Box::pin(self.change(&Change::Halt(error.to_string().into()))).await?;
            }
            Err(quit) => return Err(quit),
        }
        let ends_others = |slot: &Slot| slot.branch.is_decisive() || slot.branch.is_ending_its_branches();
        if self.is_unwanted(number) || self.instance.branches.get(number).is_some_and(ends_others) {
            self.drop_unwanted_turns();
        }
        Ok(())
    }

    async fn commit_turn(&mut self, turn: &mut Turn, branch: Branch) -> Result<(), Quit> {
        let node = self.node.clone();
        let mut work = Work::continuing(&node, std::mem::replace(&mut turn.txn, node.db.begin()));
        work.traceparent.clone_from(&self.instance.origin.traceparent);
        work.session =
            self.instance.has_open_session().then_some(self.instance.serial).or(self.instance.origin.session);
        work.news.events.extend(turn.effects.withdrawn.take().map(|event| *event));
        let mut draft = Draft { edit: self.instance.edit(), history: std::mem::take(&mut turn.effects.history) };
        let mut slot = Slot::new(branch, self.instance.branches.get(turn.number).and_then(|slot| slot.parent));
        self.instance.mark = self.instance.mark.max(turn.mark);
        let committed = async {
            if let Some(untaken) = turn.effects.untaken.take() {
                Box::pin(untaken.give_back(&mut work)).await?;
            }
            for item in std::mem::take(&mut turn.effects.outbox) {
                Box::pin(self.instance.deliver(&mut work, &mut draft, turn.number, &mut slot, item)).await?;
            }
            draft.edit.slots.extend(turn.joined.iter().map(|child| (*child, None)));
            draft.edit.slots.push((turn.number, Some(slot)));
            self.commit(&mut work, draft).await
        };
        let committed = committed.await;
        // After a conflict it carries the turn's age, which is what keeps it from starving.
        turn.txn = work.txn;
        committed
    }

    /// Commits an edit. The first is what takes the instance's id.
    pub(super) async fn commit(&mut self, work: &mut Work<'_>, Draft { edit, history }: Draft) -> Result<(), Quit> {
        if !self.instance.is_recorded()
            && self.instance.has_chosen_id()
            && let Some(existing) = find(&mut work.txn, self.instance.id()).await?
        {
            return Err(Quit::Taken(existing));
        }
        Ok(self.instance.commit(work, edit, &history).await?)
    }
}
