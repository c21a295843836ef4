//! Finding an instance, waiting on it, and showing it once that is safe.

use std::time::Duration;

use sprag_types::Actor;
use tokio::sync::oneshot;

use crate::{
    Error, Instance,
    error::Result,
    instance::find,
    node::{Node, transact},
    owner::{Answer, Letter, Seen, Until, Watcher},
    rows::{self, Table},
    serial::Serial,
    wake::TaskRow,
};

impl Node {
    pub(super) async fn find(&self, id: &str) -> Result<Serial> {
        let found = transact!(lazily self, |work| find(&mut work.txn, id)).0?;
        found.ok_or_else(|| Error::NotFound(format!("there is no instance `{}`", id.escape_debug())))
    }

    pub(super) async fn watch(&self, serial: Serial, until: Until, wait: Duration) -> Result<Seen> {
        self.wait_on(serial, until, wait, |watcher| self.post(serial, Letter::Watch(watcher))).await
    }

    pub(super) async fn wait_on(
        &self,
        serial: Serial,
        until: Until,
        wait: Duration,
        hand_over: impl FnOnce(Watcher),
    ) -> Result<Seen> {
        let (answer, mut answered) = oneshot::channel();
        hand_over(Watcher { until: if wait.is_zero() && until != Until::Task { Until::Now } else { until }, answer });
        if wait.is_zero() && until != Until::Task {
            return answered.await.map_err(|_| self.gone())?;
        }
        if let Ok(Ok(seen)) = tokio::time::timeout(wait, &mut answered).await {
            return seen;
        }
        let now = self.ask(serial, |answer| Letter::Watch(Watcher { until: Until::Now, answer })).await;
        // A stateless run may have ended just now, and left nothing to ask.
        answered.try_recv().unwrap_or(now)
    }

    pub(super) async fn ask(&self, serial: Serial, letter: impl FnOnce(Answer) -> Letter) -> Result<Seen> {
        let (answer, answered) = oneshot::channel();
        self.post(serial, letter(answer));
        answered.await.map_err(|_| self.gone())?
    }

    fn gone(&self) -> Error {
        self.admit().err().unwrap_or_else(|| Error::Unavailable("the instance was interrupted".into()))
    }

    /// The instance, once it is durable, with the task that a request claimed for `claimant`.
    pub(super) async fn show(&self, seen: Seen, claimant: Option<&Actor>) -> Result<Instance> {
        let Seen::Instance(mut instance, mut mark, claimed) = seen else { return Err(self.gone()) };
        if let Some((serial, actor)) = claimed.zip(claimant)
            && let Some(row) = self.db.get(&Table::Tasks.of(serial)).await?
        {
            let TaskRow { task, .. } = rows::decode(&row)?;
            instance.task = (task.holder.as_ref() == Some(&actor.name)).then(|| task.into());
            mark = self.db.mark();
        }
        self.db.durable(mark).await?;
        Ok(*instance)
    }
}
