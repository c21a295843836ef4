//! Cron triggers. Each has a row with the time at which it is next due, keyed by its process and schedule, so a
//! deployment that leaves those alone neither resets nor doubles it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use sprag_definition::{Process, Schedule, Trigger};
use sprag_store::Limit;
use sprag_types::{Json, Time};

use crate::{
    error::Result,
    instance::{Birth, Loaded, Lock},
    node::{Node, Work, transact},
    rows::{self, RowKey, Table},
    versions::Version,
};

/// A clock that is set back by less than this repeats no run. One that is set back by more was wrong, and the schedule
/// follows it, rather than fall silent until it has caught up.
const SET_BACK: Duration = Duration::from_hours(3);

pub(crate) async fn run_crons(node: &Node) -> Result<()> {
    loop {
        let version = node.latest().await?;
        let next = if node.is_steward() { transact!(lazily node, |work| fire_due(work, &version)).0? } else { None };
        let rung = node.alarms.crons.notified();
        match next {
            Some(due) => drop(tokio::time::timeout(due.since(node.now()).min(node.shared.options.nap), rung).await),
            None => rung.await,
        }
    }
}

/// Starts the runs that are due, and returns when the next is.
async fn fire_due(work: &mut Work<'_>, version: &Arc<Version>) -> Result<Option<Time>> {
    let stored = work.txn.scan(Table::Crons.key().range(), Limit::rows(usize::MAX)).await?;
    let mut removed: BTreeSet<_> = stored.into_iter().map(|(key, _)| key).collect();
    let mut next = Vec::new();
    for process in version.plans.processes.values() {
        for trigger in &process.triggers {
            let Trigger::Cron(schedule) = trigger else { continue };
            let key = Table::Crons.key().text(&process.name).raw(schedule.key());
            removed.remove(&key[..]);
            next.extend(fire_if_due(work, version, process, schedule, key).await?);
        }
    }
    removed.into_iter().for_each(|key| work.txn.delete(key));
    Ok(next.into_iter().min())
}

async fn fire_if_due(
    work: &mut Work<'_>,
    version: &Arc<Version>,
    process: &Arc<Process>,
    schedule: &Schedule,
    key: RowKey,
) -> Result<Option<Time>> {
    match rows::read::<Time>(&mut work.txn, &key).await? {
        Some(due) if schedule.next_after(work.now + SET_BACK).is_some_and(|sooner| sooner < due) => {}
        Some(due) if due > work.now => return Ok(Some(due)),
        Some(due) => {
            let lock = Lock::Schedule(schedule.key().into());
            if work.txn.get(&lock.row(&process.name)).await?.is_some() {
                // The end of the run before it rings the alarm.
                return Ok(None);
            }
            // However many were missed, one run catches up, for the latest of them.
            let due = schedule.last_until(work.now).map_or(due, |latest| latest.max(due));
            let birth = Birth::new(version.clone(), process.clone(), Json::NULL);
            Loaded::create(
                work,
                Birth { trigger: Json::object([("due", due.to_string().into())]), lock: Some(lock), ..birth },
            )
            .await?;
        }
        None => {}
    }
    let next = schedule.next_after(work.now).unwrap_or(Time::MAX);
    work.txn.put(key, rows::encode(&next));
    Ok(Some(next))
}
