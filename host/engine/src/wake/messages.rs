//! `publish` and `receive`. Each reads the rows that the other writes, so neither can miss the other.

use minicbor::{Decode, Encode};
use sprag_navigator::{Address, Event, Message};
use sprag_store::{Bytes, Limit, Txn};
use sprag_types::Time;

use super::{
    Delivery, WaitId, broadcasts,
    dead_letters::bury,
    timers::{BATCH_BYTES, set_timer, timer_key},
    triggers::{self, Triggered},
    waits::{Subscription, WaitRow, settle, wake},
};
use crate::{
    error::Result,
    node::Work,
    rows::{self, Medium, RowKey, Table, Tail},
    serial::Serial,
};

/// The most waits that a publisher ends in its own transaction. More make it a broadcast.
const DIRECT: usize = 64;

/// A message and when it was published.
#[derive(Clone, Encode, Decode)]
pub(super) struct Posted {
    #[n(0)]
    pub message: Message,
    #[n(1)]
    pub at: Time,
    /// Its place among the messages that are kept, which it takes again if it is given back.
    #[n(2)]
    pub serial: Serial,
}

impl Posted {
    fn expires(&self) -> Time {
        self.at + self.message.ttl
    }
}

pub(crate) fn address_key(key: RowKey, Address { channel, key: text }: &Address) -> RowKey {
    match text {
        Some(text) => key.text(channel).raw([1]).text(text),
        None => key.text(channel).raw([0]),
    }
}

pub(super) fn subscriptions(address: &Address, generation: u64) -> RowKey {
    address_key(Table::Subscriptions.key(), address).number(generation)
}

pub(super) fn kept(address: &Address) -> RowKey {
    address_key(Table::Kept.key(), address)
}

/// Publishes a message. Returns `false` if it is dropped as a repeat.
pub(crate) async fn publish(work: &mut Work<'_>, message: Message) -> Result<bool> {
    if let Some(id) = &message.id {
        let key = Table::Seen.key().text(&message.address.channel).raw(id.as_str());
        match rows::read::<Time>(&mut work.txn, &key).await? {
            Some(until) if until > work.now => return Ok(false),
            Some(until) => work.txn.delete(timer_key(until, &key)),
            None => {}
        }
        let until = work.now + message.ttl;
        set_timer(work, Medium::Disk, until, &key);
        work.txn.put(key, rows::encode(&until));
    }
    publish_again(work, message).await.map(|()| true)
}

/// Publishes a message whose id has been seen to.
pub(crate) async fn publish_again(work: &mut Work<'_>, message: Message) -> Result<()> {
    let triggered = triggers::offer(work, &message).await?;
    // It must sort after those kept before a restart, even if the clock has gone back since.
    if let Some((last, _)) = work.node.db.scan(kept(&message.address).range(), Limit::rows(1).reversed()).await?.pop() {
        work.node.shared.serials.pass(Tail(&last).serial()?.tick());
    }
    distribute(work, Posted { message, at: work.now, serial: work.node.serial() }, triggered).await
}

/// Gives a message to every wait on its address, or else keeps it.
pub(super) async fn distribute(work: &mut Work<'_>, posted: Posted, triggered: Triggered) -> Result<()> {
    let Message { address, data, .. } = &posted.message;
    let generation = broadcasts::generation(&mut work.txn, address).await?;
    let waiting = subscriptions(address, generation);
    let room = BATCH_BYTES.saturating_sub(work.txn.written_bytes()) / (data.size() + 128);
    let direct = room.clamp(1, DIRECT);
    let waits = work.txn.scan(waiting.range(), Limit::rows(direct + 1)).await?;
    if waits.len() > direct {
        let mut is_owed = false;
        for holder in &triggered.holders {
            is_owed |= work.txn.scan(waiting.clone().raw(holder.0).range(), Limit::rows(1)).await?.is_empty();
        }
        broadcasts::begin(work, posted.clone(), generation, is_owed || triggered.is_taken);
        if is_owed {
            keep(work, &posted);
        }
        return Ok(());
    }
    let mut receivers = Vec::new();
    for (index, (key, arm)) in waits.iter().enumerate() {
        let (wait, arm) = (WaitId::ending(key)?, rows::decode(arm)?);
        let is_sole = receivers.is_empty()
            && index + 1 == waits.len()
            && !triggered.is_taken
            && triggered.holders.iter().all(|holder| *holder == wait.instance);
        let delivery = match is_sole {
            true => Delivery::of_sole_message(arm, posted.clone()),
            false => Delivery::new(posted.at, Event::Message(arm, data.clone())),
        };
        if settle(work, wait, Some(delivery)).await? {
            receivers.push(wait.instance);
        }
    }
    // The live instance of a `per-key` trigger must get it, whoever else has.
    let is_owed = triggered.holders.iter().any(|holder| !receivers.contains(holder));
    if is_owed || (receivers.is_empty() && !triggered.is_taken) {
        keep(work, &posted);
    }
    Ok(())
}

fn keep(work: &mut Work, posted: &Posted) {
    let key = kept(&posted.message.address).raw(posted.serial.0);
    set_timer(work, Medium::Disk, posted.expires(), &key);
    work.txn.insert(key, rows::encode(posted));
}

pub(super) fn remove(txn: &mut Txn, key: &[u8], posted: &Posted) {
    txn.delete(timer_key(posted.expires(), key));
    txn.delete(key.to_vec());
}

pub(super) async fn expire(work: &mut Work<'_>, key: &[u8]) -> Result<()> {
    if let Some(posted) = rows::read(&mut work.txn, key).await? {
        remove(&mut work.txn, key, &posted);
        bury(work, &posted);
    }
    Ok(())
}

/// The oldest message kept for an address, past the key `after`, that has not expired.
pub(super) async fn oldest(
    work: &mut Work<'_>,
    address: &Address,
    after: Option<&Bytes>,
) -> Result<Option<(Bytes, Posted)>> {
    let mut rest = after.map_or_else(|| kept(address).range(), |after| kept(address).range().after(after));
    while let Some((key, row)) = work.txn.scan(rest.clone(), Limit::rows(1)).await?.pop() {
        let posted: Posted = rows::decode(&row)?;
        if posted.expires() > work.now {
            return Ok(Some((key, posted)));
        }
        rest = rest.after(&key);
    }
    Ok(None)
}

/// Begins a wait for a time, for messages, or for both. A message that is already kept ends it at once.
pub(crate) async fn receive(
    work: &mut Work<'_>,
    id: WaitId,
    due: Option<Time>,
    addresses: Vec<(u32, Address)>,
    medium: Medium,
) -> Result<()> {
    let (mut wait, mut found) = (WaitRow::new(medium, due), Vec::new());
    for (arm, address) in addresses {
        if wait.subscriptions.iter().all(|earlier| earlier.address != address) {
            found.extend(oldest(work, &address, None).await?.map(|(key, posted)| (arm, key, posted)));
            let generation = broadcasts::generation(&mut work.txn, &address).await?;
            wait.subscriptions.push(Subscription { arm, address, generation });
        }
    }
    match found
        .into_iter()
        .filter(|(.., posted)| due.is_none_or(|due| posted.at <= due))
        .min_by_key(|(.., posted)| posted.serial)
    {
        Some((arm, key, posted)) => {
            remove(&mut work.txn, &key, &posted);
            wake(work, id, medium, &Delivery::of_sole_message(arm, posted));
        }
        None => wait.write(work, id),
    }
    Ok(())
}
