//! Timers. Each is a row whose key is a time and then the key of the row that falls due at that time.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::Duration,
};

use sprag_store::{Bytes, Limit, Range};
use sprag_types::Time;
use tokio::sync::Notify;

use super::{WaitId, messages, tasks, waits};
use crate::{
    Error,
    error::Result,
    node::{Node, Work, transact},
    rows::{Medium, RowKey, Table, Tail},
};

const BATCH: usize = 128;
/// How late another node may be with a timer before this one fires it.
const GRACE: Duration = Duration::from_secs(1);
/// A batch commits early once it has written this much.
pub(super) const BATCH_BYTES: usize = 4 << 20;

/// How commits wake the background jobs.
#[derive(Default)]
pub(crate) struct Alarms {
    timers: Notify,
    /// The time until which the timers' job sleeps, in milliseconds.
    asleep_until: AtomicU64,
    pub(super) broadcasts: Notify,
    pub crons: Notify,
}

impl Alarms {
    pub fn ring_all(&self) {
        [&self.timers, &self.broadcasts, &self.crons].into_iter().for_each(Notify::notify_one);
    }

    pub fn hear(&self, earliest_timer: Option<Time>, broadcast: bool, cron_ended: bool) {
        let is_sooner = earliest_timer.is_some_and(|due| due.millis() < self.asleep_until.load(SeqCst));
        for (rings, alarm) in [(is_sooner, &self.timers), (broadcast, &self.broadcasts), (cron_ended, &self.crons)] {
            if rings {
                alarm.notify_one();
            }
        }
    }
}

pub(super) fn timer_key(due: Time, subject: &[u8]) -> RowKey {
    Table::Timers.key().number(due.millis()).raw(subject)
}

/// Splits what [`timer_key`] joined.
fn parts(key: &[u8]) -> Result<(Time, &[u8])> {
    let (time, subject) = key.split_at_checked(9).unwrap_or_default();
    Ok((Time::from_millis(Tail(time).number()?), subject))
}

pub(super) fn set_timer(work: &mut Work, medium: Medium, due: Time, subject: &[u8]) {
    let setter = work.node.db.members().map_or(Bytes::new(), |members| members.id().to_be_bytes().to_vec().into());
    medium.insert(&mut work.txn, timer_key(due, subject), setter);
    work.news.earliest_timer = Some(work.news.earliest_timer.map_or(due, |earliest| earliest.min(due)));
}

fn due_by(time: Time) -> Range {
    Table::Timers.key().range().before(&Table::Timers.key().number(time.millis() + 1))
}

/// When the first timer is due, if that is not after `until`.
pub(crate) async fn next_due(node: &Node, until: Time) -> Result<Option<Time>> {
    let first = node.db.scan(due_by(until), Limit::rows(1)).await?.pop();
    first.map(|(key, _)| Ok(parts(&key)?.0)).transpose()
}

pub(crate) async fn run_timers(node: &Node) -> Result<()> {
    let alarms = &node.alarms;
    loop {
        // From here until the next sleep is chosen, any new timer must ring.
        alarms.asleep_until.store(u64::MAX, SeqCst);
        let now = node.now();
        let latest = now + node.shared.options.nap;
        match next_due(node, latest).await?.unwrap_or(latest) {
            due if due <= now => {
                let (busy, (is_own, nodes)) = (node.workload.busy(), node.share_of_timers());
                let mut timers = node.db.scan(due_by(now), Limit::rows(BATCH * nodes)).await?;
                let is_overdue =
                    |key: &[u8]| node.is_worker() && parts(key).is_ok_and(|(due, _)| now.since(due) > GRACE);
                timers.retain(|(key, setter)| is_own(key, setter) || is_overdue(key));
                timers.truncate(BATCH);
                if timers.is_empty() {
                    drop(busy);
                    tokio::time::sleep(GRACE / 100).await;
                    continue;
                }
                transact!(lazily node, |work| fire_all(work, &timers)).0?;
                node.workload.room().await;
            }
            due => {
                alarms.asleep_until.store(due.millis(), SeqCst);
                drop(tokio::time::timeout(due.since(now), alarms.timers.notified()).await);
            }
        }
    }
}

async fn fire_all(work: &mut Work<'_>, timers: &[(Bytes, Bytes)]) -> Result<()> {
    for (key, _) in timers {
        let (due, subject) = parts(key)?;
        if due > work.now || work.txn.written_bytes() > BATCH_BYTES {
            break;
        }
        if work.txn.get(key).await?.is_some() {
            work.txn.delete(key.clone());
            match fire(work, subject).await {
                // One damaged row must not hold up every timer behind it.
                Err(error @ Error::Damaged(_)) => tracing::error!(%error, "a timer is dropped"),
                fired => fired?,
            }
        }
    }
    Ok(())
}

async fn fire(work: &mut Work<'_>, subject: &[u8]) -> Result<()> {
    match subject.first().copied().unwrap_or_default() {
        table if table == Table::Waits as u8 => drop(waits::settle(work, WaitId::ending(subject)?, None).await?),
        table if table == Table::Tasks as u8 => tasks::escalate(work, Tail(subject).serial()?).await?,
        table if table == Table::Kept as u8 => messages::expire(work, subject).await?,
        table if table == Table::Seen as u8 => work.txn.delete(subject.to_vec()),
        _ => return Err(Error::Damaged("a timer is of no known kind".into())),
    }
    Ok(())
}
