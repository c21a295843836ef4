//! A wait's row, and the rows through which others find it.

use minicbor::{Decode, Encode};
use sprag_navigator::{Address, Event};
use sprag_store::Txn;
use sprag_types::Time;

use super::{
    broadcasts,
    inbox::{Delivery, event_key},
    messages::subscriptions,
    tasks::TaskRow,
    timers::{set_timer, timer_key},
};
use crate::{
    error::Result,
    node::Work,
    owner::Letter,
    rows::{self, Medium, RowKey, Table, Tail},
    serial::Serial,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(crate) struct WaitId {
    #[n(0)]
    pub instance: Serial,
    #[n(1)]
    pub branch: u64,
    /// The instance's commit that began it.
    #[n(2)]
    pub commit: u64,
}

impl WaitId {
    pub(super) fn after(self, key: RowKey) -> RowKey {
        key.raw(self.instance.0).number(self.branch).number(self.commit)
    }

    /// Reads what [`WaitId::after`] put at the end of a key.
    pub(super) fn ending(key: &[u8]) -> Result<Self> {
        let mut key = Tail(key);
        Ok(Self { commit: key.number()?, branch: key.number()?, instance: key.serial()? })
    }

    fn key(self) -> RowKey {
        self.after(Table::Waits.key())
    }
}

#[derive(Encode, Decode)]
pub(crate) struct WaitRow {
    #[n(0)]
    pub medium: Medium,
    #[n(1)]
    pub due: Option<Time>,
    #[n(2)]
    pub subscriptions: Vec<Subscription>,
    #[n(3)]
    pub task: Option<Serial>,
    #[n(4)]
    pub child: Option<Serial>,
    /// The `per-key` instance that it receives for.
    #[n(5)]
    pub holder: Option<Serial>,
}

#[derive(Encode, Decode)]
pub(crate) struct Subscription {
    #[n(0)]
    pub arm: u32,
    #[n(1)]
    pub address: Address,
    #[n(2)]
    pub generation: u64,
}

impl WaitRow {
    pub fn new(medium: Medium, due: Option<Time>) -> Self {
        Self { medium, due, subscriptions: Vec::new(), task: None, child: None, holder: None }
    }

    pub async fn holder_of(txn: &mut Txn, id: WaitId) -> Result<Option<Serial>> {
        Ok(rows::read::<Self>(txn, &id.key()).await?.and_then(|wait| wait.holder))
    }

    pub fn write(&self, work: &mut Work, id: WaitId) {
        self.medium.insert(&mut work.txn, id.key(), rows::encode(self));
        if let Some(due) = self.due {
            set_timer(work, self.medium, due, &id.key());
        }
        for Subscription { arm, address, generation } in &self.subscriptions {
            self.medium.insert(&mut work.txn, id.after(subscriptions(address, *generation)), rows::encode(arm));
        }
    }

    /// Returns the end of its task, for listeners.
    async fn delete(&self, txn: &mut Txn, id: WaitId) -> Result<Option<crate::Event>> {
        txn.delete(id.key());
        self.due.into_iter().for_each(|due| txn.delete(timer_key(due, &id.key())));
        for Subscription { address, generation, .. } in &self.subscriptions {
            txn.delete(id.after(subscriptions(address, *generation)));
        }
        let Some(serial) = self.task else { return Ok(None) };
        let row = TaskRow::read(txn, serial).await?.inspect(|row| row.delete(txn));
        Ok(row.map(|row| crate::Event::of_task(&row.task, false)))
    }
}

pub(crate) fn await_child(work: &mut Work, id: WaitId, due: Option<Time>, child: Serial, medium: Medium) {
    WaitRow { child: Some(child), ..WaitRow::new(medium, due) }.write(work, id);
}

/// Ends a wait with an event that happens now. Returns whether it was in time to be the one.
pub(crate) async fn end_wait(work: &mut Work<'_>, id: WaitId, event: Event) -> Result<bool> {
    settle(work, id, Some(Delivery::new(work.now, event))).await
}

/// Ends a wait with what happened first: its time, a broadcast that has yet to reach it, or else `offered`. Which
/// of those the engine gets round to first makes no difference, however long it was down.
pub(super) async fn settle(work: &mut Work<'_>, id: WaitId, offered: Option<Delivery>) -> Result<bool> {
    let Some(wait) = rows::read::<WaitRow>(&mut work.txn, &id.key()).await? else { return Ok(false) };
    let passed = wait.due.filter(|due| *due <= work.now);
    let earlier = broadcasts::take_first(work, &wait.subscriptions, passed).await?;
    let earlier = earlier.or(passed.map(|due| Delivery::new(due, Event::Timer)));
    let is_first = earlier.is_none() && offered.is_some();
    if let Some(event) = earlier.or(offered) {
        work.news.events.extend(wait.delete(&mut work.txn, id).await?);
        wake(work, id, wait.medium, &event);
    }
    Ok(is_first)
}

/// Puts the event of a wait that has no row in its instance's inbox.
pub(super) fn wake(work: &mut Work, id: WaitId, medium: Medium, event: &Delivery) {
    medium.insert(&mut work.txn, event_key(id), rows::encode(event));
    work.news.letters.push((id.instance, Letter::Woken(id)));
}

/// Ends a wait with no event. Reading its row makes this conflict with anyone who is ending it with one.
pub(crate) async fn withdraw(txn: &mut Txn, id: WaitId) -> Result<Option<crate::Event>> {
    match rows::read::<WaitRow>(txn, &id.key()).await? {
        Some(wait) => wait.delete(txn, id).await,
        None => Ok(None),
    }
}

/// Gives a wait another time, unless it has ended.
pub(crate) async fn reschedule(work: &mut Work<'_>, id: WaitId, due: Option<Time>) -> Result<()> {
    if let Some(wait) = rows::read::<WaitRow>(&mut work.txn, &id.key()).await? {
        wait.due.into_iter().for_each(|due| work.txn.delete(timer_key(due, &id.key())));
        due.into_iter().for_each(|due| set_timer(work, wait.medium, due, &id.key()));
        wait.medium.put(&mut work.txn, id.key(), rows::encode(&WaitRow { due, ..wait }));
    }
    Ok(())
}

/// Moves a wait's rows from memory to the disk. Returns the child that it waits for.
pub(crate) async fn store_wait(work: &mut Work<'_>, id: WaitId) -> Result<Option<Serial>> {
    let Some(wait) = rows::read::<WaitRow>(&mut work.txn, &id.key()).await? else { return Ok(None) };
    let task = match wait.task {
        Some(serial) => TaskRow::read(&mut work.txn, serial).await?,
        None => None,
    };
    wait.delete(&mut work.txn, id).await?;
    task.into_iter().for_each(|task| TaskRow { medium: Medium::Disk, ..task }.write(work));
    let wait = WaitRow { medium: Medium::Disk, ..wait };
    wait.write(work, id);
    Ok(wait.child)
}
