//! An instance's inbox: the events that end its waits, and orders from other instances and from tasks.

use minicbor::{Decode, Encode};
use sprag_navigator::{Entry, Event};
use sprag_store::{Bytes, Db, Limit, Txn};
use sprag_types::{Actor, Fault, Time};

use super::{WaitId, end_wait};
use crate::{
    error::Result,
    node::{Node, Work, transact},
    owner::Letter,
    rows::{self, Medium, RowKey, Table, Tail},
    serial::Serial,
};

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) enum Order {
    /// Add this to your history.
    #[n(0)]
    Note(#[n(0)] Box<Entry>),
    /// Give your next task to this user, if it comes by this time.
    #[n(1)]
    Claim(#[n(0)] Box<(Actor, Time)>),
    #[n(2)]
    Cancel,
    #[n(3)]
    Terminate,
    /// End this wait of your parent's when you end, and meanwhile do this.
    #[n(4)]
    Attach(#[n(0)] WaitId, #[n(1)] Attachment),
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub(crate) enum Attachment {
    /// Go on, if you have failed.
    #[n(0)]
    Resume {
        #[n(0)]
        latest: bool,
    },
    #[n(1)]
    Cancel,
    #[n(2)]
    Store,
}

fn events_of(instance: Serial) -> RowKey {
    Table::Inbox.of(instance).raw("e")
}

fn orders_of(instance: Serial) -> RowKey {
    Table::Inbox.of(instance).raw("o")
}

pub(super) fn event_key(wait: WaitId) -> RowKey {
    events_of(wait.instance).number(wait.branch).number(wait.commit)
}

impl WaitId {
    /// The waits of an instance whose events are in its inbox.
    pub async fn ended(db: &Db, instance: Serial) -> Result<Vec<Self>> {
        let (mut rest, mut ended) = (events_of(instance).range(), Vec::new());
        loop {
            let rows = db.scan(rest.clone(), Limit::rows(1024).bytes(1 << 20)).await?;
            let Some((last, _)) = rows.last() else { return Ok(ended) };
            rest = rest.after(last);
            for (key, _) in &rows {
                let mut key = Tail(key);
                ended.push(Self { commit: key.number()?, branch: key.number()?, instance });
            }
        }
    }
}

pub(crate) async fn take_event(txn: &mut Txn, wait: WaitId) -> Result<Option<Event>> {
    let event = rows::read(txn, &event_key(wait)).await?;
    if event.is_some() {
        txn.delete(event_key(wait));
    }
    Ok(event)
}

pub(crate) fn order(work: &mut Work, instance: Serial, order: &Order) {
    order_in(Medium::Disk, work, instance, order);
}

pub(super) fn order_in(medium: Medium, work: &mut Work, instance: Serial, order: &Order) {
    medium.insert(&mut work.txn, orders_of(instance).raw(work.node.serial().0), rows::encode(order));
    work.news.letters.push((instance, Letter::Orders));
}

/// An instance's orders, oldest first, with their keys.
pub(crate) async fn orders(db: &Db, instance: Serial) -> Result<Vec<(Bytes, Order)>> {
    let rows = db.scan(orders_of(instance).range(), Limit::rows(usize::MAX)).await?;
    rows.into_iter().map(|(key, row)| Ok((key, rows::decode(&row)?))).collect()
}

/// Answers for an instance that is gone, as one that lived in memory is after a crash.
pub(crate) async fn refuse_orders(node: &Node, instance: Serial) -> Result<()> {
    async fn refuse(work: &mut Work<'_>, key: &Bytes, order: &Order) -> Result<()> {
        work.txn.delete(key.clone());
        if let Order::Attach(wait, _) = order {
            let lost = Fault::new("terminated", "the sub-process is gone");
            end_wait(work, *wait, Event::ChildEnded(lost)).await?;
        }
        Ok(())
    }
    for (key, order) in orders(&node.db, instance).await?.iter().filter(|_| node.runs_instances()) {
        transact!(lazily node, |work| refuse(work, key, order)).0?;
    }
    Ok(())
}
