//! A transaction, with what the node has to hear of once it commits.

use sprag_store::{Mark, Txn};
use sprag_types::{Name, Time};

use super::Node;
use crate::{Error, Event, error::Result, owner::Letter, serial::Serial};

/// Runs `$body`, a future that uses `$work`, as a transaction until it commits, and waits until that is durable.
/// With `lazily` it returns without waiting. With `in`, the transaction is one of another store's.
macro_rules! transact {
    (lazily $node:expr, |$work:ident| $body:expr) => {
        transact!(lazily $node, in $node.db, |$work| $body)
    };
    (lazily $node:expr, in $db:expr, |$work:ident| $body:expr) => {{
        let $work = &mut $crate::node::Work::continuing(&$node, $db.begin());
        loop {
            let result = $body.await;
            if let Some(outcome) = $work.conclude(result).await {
                break outcome;
            }
        }
    }};
    ($node:expr, |$work:ident| $body:expr) => {
        match transact!(lazily $node, |$work| $body) {
            (result, mark) => $node.db.durable(mark).await.map_err(Into::into).and(result),
        }
    };
}
pub(crate) use transact;

pub(crate) struct Work<'n> {
    pub node: &'n Node,
    pub txn: Txn,
    pub now: Time,
    pub news: News,
    /// The trace that instances which it starts belong to.
    pub traceparent: Option<Name>,
    /// The instance whose open session may wait for those that it starts.
    pub session: Option<Serial>,
}

/// Hints that save polling. The rows behind them are the truth, and recovery finds those.
#[derive(Default)]
pub(crate) struct News {
    pub letters: Vec<(Serial, Letter)>,
    pub earliest_timer: Option<Time>,
    pub broadcast: bool,
    pub cron_ended: bool,
    pub events: Vec<Event>,
    /// The process of each instance that it starts.
    pub births: Vec<Name>,
}

/// A commit that is dropped while the store judges it may still be made, so those whom it would have told must look.
struct Unsure<'w>(&'w Node, &'w News);

impl Drop for Unsure<'_> {
    fn drop(&mut self) {
        let Some((node, runtime)) = self.0.this().zip(tokio::runtime::Handle::try_current().ok()) else { return };
        let (instances, mark) = (Vec::from_iter(self.1.letters.iter().map(|(instance, _)| *instance)), node.db.mark());
        runtime.spawn(async move {
            node.db.durable(mark).await.ok();
            instances.into_iter().for_each(|instance| node.post(instance, Letter::Look));
            node.alarms.ring_all();
            node.ring_elsewhere(true, true);
        });
    }
}

impl<'n> Work<'n> {
    pub fn new(node: &'n Node) -> Self {
        Self::continuing(node, node.db.begin())
    }

    pub fn continuing(node: &'n Node, txn: Txn) -> Self {
        Self { node, txn, now: node.now(), news: News::default(), traceparent: None, session: None }
    }

    /// Has listeners hear of a change once it is durable.
    pub fn tell(&mut self, event: impl FnOnce() -> Event) {
        self.news.events.extend(self.node.is_heard().then(event));
    }

    pub async fn commit(&mut self) -> Result<Mark> {
        let unsure = self.txn.needs_verdict().then(|| Unsure(self.node, &self.news));
        let committed = self.txn.commit().await;
        std::mem::forget(unsure);
        let mark = committed?;
        let News { letters, earliest_timer, broadcast, cron_ended, events, births } = std::mem::take(&mut self.news);
        births.iter().for_each(|process| self.node.shared.metrics.started(process, self.now));
        self.node.publish(events, mark);
        for (instance, letter) in letters {
            self.node.post(instance, letter);
        }
        self.node.alarms.hear(earliest_timer, broadcast, cron_ended);
        self.node.ring_elsewhere(earliest_timer.is_some(), broadcast || cron_ended);
        Ok(mark)
    }

    /// Gets ready to run again after a conflict.
    pub async fn retry(&mut self) -> Result<()> {
        self.txn.retry().await?;
        (self.now, self.news) = (self.node.now(), News::default());
        Ok(())
    }

    /// Commits after `Ok`. Returns the outcome and the mark that it rests on, or nothing if the work must run again.
    pub async fn conclude<T>(&mut self, result: Result<T>) -> Option<(Result<T>, Mark)> {
        let error = match result {
            Ok(value) => match self.commit().await {
                Ok(mark) => return Some((Ok(value), mark)),
                Err(error) => error,
            },
            // A refusal rests on what was read, so it too must not be stale.
            Err(refusal) => self.txn.verify().await.err().map_or(refusal, Error::from),
        };
        let error = if error.is_conflict() { self.retry().await.err()? } else { error };
        Some((Err(error), self.node.db.mark()))
    }
}
