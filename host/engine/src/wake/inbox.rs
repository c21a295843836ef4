//! An instance's inbox: the events that end its waits, and orders from other instances and from tasks.

use minicbor::{Decode, Encode};
use sprag_navigator::{Entry, Event};
use sprag_store::{Bytes, Db, Limit, Txn};
use sprag_types::{Actor, Fault, Time};

use super::{
    WaitId, end_wait,
    messages::{self, Posted},
};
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
    /// Your parent will never cancel you, so if you have completed, forget what you could undo.
    #[n(5)]
    Dismiss,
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

/// An event in an inbox.
#[derive(Encode, Decode)]
pub(crate) struct Delivery {
    /// When it happened.
    #[n(0)]
    pub at: Time,
    #[n(1)]
    pub event: Event,
    /// For a message that nobody else has got: the rest of it, in case this branch ends without taking it.
    #[n(2)]
    pub(super) envelope: Option<Posted>,
}

impl Delivery {
    pub(super) fn new(at: Time, event: Event) -> Self {
        Self { at, event, envelope: None }
    }

    pub(super) fn of_sole_message(arm: u32, mut posted: Posted) -> Self {
        let event = Event::Message(arm, std::mem::take(&mut posted.message.data));
        Self { at: posted.at, event, envelope: Some(posted) }
    }

    /// For a branch that is ending: offers its message to others, unless some have had it.
    pub async fn give_back(self, work: &mut Work<'_>) -> Result<()> {
        match (self.event, self.envelope) {
            (Event::Message(_, data), Some(mut posted)) => {
                posted.message.data = data;
                messages::give_back(work, posted).await
            }
            _ => Ok(()),
        }
    }

    /// Whether [`Delivery::give_back`] would give it back.
    pub fn is_returnable(&self) -> bool {
        self.envelope.is_some()
    }
}

/// Only the beginning of a [`Delivery`], so that its data is not parsed.
#[derive(Decode)]
struct When(#[n(0)] Time);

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
    /// The waits of an instance whose events are in its inbox, in the order in which those happened.
    pub async fn ended(db: &Db, instance: Serial) -> Result<Vec<Self>> {
        let (mut rest, mut ended) = (events_of(instance).range(), Vec::new());
        while let Some(rows) = rows::next_page(db, &mut rest, Limit::rows(1024).bytes(1 << 20)).await? {
            for (key, row) in &rows {
                let (mut key, When(at)) = (Tail(key), rows::decode(row)?);
                ended.push((at, Self { commit: key.number()?, branch: key.number()?, instance }));
            }
        }
        ended.sort_by_key(|(at, _)| *at);
        Ok(ended.into_iter().map(|(_, wait)| wait).collect())
    }
}

pub(crate) async fn take_event(txn: &mut Txn, wait: WaitId) -> Result<Option<Delivery>> {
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
