//! `publish` and `receive`. Each reads the rows that the other writes, so neither can miss the other.

use minicbor::{Decode, Encode};
use sprag_navigator::{Address, Event, Message};
use sprag_store::{Bytes, Limit, Txn};
use sprag_types::{Name, Time};

use super::{
    Delivery, WaitId, broadcasts,
    dead_letters::bury,
    timers::{BATCH_BYTES, set_timer, timer_key},
    triggers::{self, Holder, Triggered},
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
    /// The process whose `per-key` trigger this copy is for. Nobody else gets it.
    #[n(3)]
    pub owed_to: Option<Name>,
    /// Whether it has started an instance, and so is no dead letter if it is never received.
    #[n(4)]
    pub has_started: bool,
}

impl Posted {
    fn for_holder(&self, holder: &Holder) -> Self {
        Self { owed_to: Some(holder.process.clone()), has_started: false, ..self.clone() }
    }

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

/// The messages that are kept for anyone, or those that are kept for one process's `per-key` trigger.
fn kept(address: &Address, owed_to: Option<&Name>) -> RowKey {
    // No channel has an empty name.
    address_key(owed_to.map_or(Table::Kept.key(), |process| Table::Kept.key().text("").text(process)), address)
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
    for owed_to in triggered.holders.iter().map(|holder| Some(&holder.process)).chain([None]) {
        let earlier = kept(&message.address, owed_to).range();
        if let Some((last, _)) = work.node.db.scan(earlier, Limit::rows(1).reversed()).await?.pop() {
            work.node.shared.serials.pass(Tail(&last).serial()?.tick());
        }
    }
    let (serial, has_started) = (work.node.serial(), triggered.has_started);
    distribute(work, Posted { message, at: work.now, serial, owed_to: None, has_started }, triggered).await
}

/// Gives a message to every wait on its address, or else keeps it. Each holder gets it or has it kept, whoever else has.
pub(super) async fn distribute(work: &mut Work<'_>, posted: Posted, triggered: Triggered) -> Result<()> {
    let (Message { address, data, .. }, Triggered { is_taken, holders, .. }) = (&posted.message, triggered);
    let generation = broadcasts::generation(&mut work.txn, address).await?;
    let waiting = subscriptions(address, generation);
    let room = BATCH_BYTES.saturating_sub(work.txn.written_bytes()) / (data.size() + 128);
    let direct = room.clamp(1, DIRECT);
    let waits = work.txn.scan(waiting.range(), Limit::rows(direct + 1)).await?;
    if waits.len() > direct {
        for holder in &holders {
            if work.txn.scan(waiting.clone().raw(holder.instance.0).range(), Limit::rows(1)).await?.is_empty() {
                keep(work, &posted.for_holder(holder));
            }
        }
        broadcasts::begin(work, posted, generation, is_taken || !holders.is_empty());
        return Ok(());
    }
    let (mut owed, mut is_received) = (holders.clone(), false);
    for (index, (key, arm)) in waits.iter().enumerate() {
        let (wait, arm) = (WaitId::ending(key)?, rows::decode(arm)?);
        let reads_for = if holders.is_empty() { None } else { WaitRow::holder_of(&mut work.txn, wait).await? };
        let delivery = match holders.iter().find(|holder| Some(holder.instance) == reads_for) {
            Some(holder) if owed.contains(holder) && index + 1 == waits.len() => {
                Delivery::of_sole_message(arm, posted.for_holder(holder))
            }
            None if !is_received && !is_taken && holders.is_empty() && index + 1 == waits.len() => {
                Delivery::of_sole_message(arm, posted.clone())
            }
            _ => Delivery::new(posted.at, Event::Message(arm, data.clone())),
        };
        if settle(work, wait, Some(delivery)).await? {
            owed.retain(|holder| Some(holder.instance) != reads_for);
            is_received = true;
        }
    }
    owed.iter().for_each(|holder| keep(work, &posted.for_holder(holder)));
    if !is_received && !is_taken && holders.is_empty() {
        keep(work, &posted);
    }
    Ok(())
}

/// Offers a message again that its only receiver did not take.
pub(super) async fn give_back(work: &mut Work<'_>, posted: Posted) -> Result<()> {
    let (Some(process), address) = (&posted.owed_to, &posted.message.address) else {
        return distribute(work, posted, Triggered::default()).await;
    };
    let Some(holder) = triggers::holder(work, process, address).await? else {
        keep(work, &posted);
        return triggers::offer_again(work, process, address).await;
    };
    let waiting = subscriptions(address, broadcasts::generation(&mut work.txn, address).await?);
    for (key, arm) in work.txn.scan(waiting.range(), Limit::rows(DIRECT)).await? {
        let (wait, delivery) = (WaitId::ending(&key)?, Delivery::of_sole_message(rows::decode(&arm)?, posted.clone()));
        if WaitRow::holder_of(&mut work.txn, wait).await? == Some(holder.instance)
            && settle(work, wait, Some(delivery)).await?
        {
            return Ok(());
        }
    }
    keep(work, &posted);
    Ok(())
}

fn keep(work: &mut Work, posted: &Posted) {
    let key = kept(&posted.message.address, posted.owed_to.as_ref()).raw(posted.serial.0);
    set_timer(work, Medium::Disk, posted.expires(), &key);
    work.txn.insert(key, rows::encode(posted));
}

pub(super) fn remove(txn: &mut Txn, key: &[u8], posted: &Posted) {
    txn.delete(timer_key(posted.expires(), key));
    txn.delete(key.to_vec());
}

pub(super) async fn expire(work: &mut Work<'_>, key: &[u8]) -> Result<()> {
    if let Some(posted) = rows::read::<Posted>(&mut work.txn, key).await? {
        remove(&mut work.txn, key, &posted);
        if !posted.has_started {
            bury(work, &posted);
        }
    }
    Ok(())
}

/// The oldest message kept for an address, past the key `after`, that has not expired.
pub(super) async fn oldest(
    work: &mut Work<'_>,
    address: &Address,
    owed_to: Option<&Name>,
    after: Option<&Bytes>,
) -> Result<Option<(Bytes, Posted)>> {
    let all = kept(address, owed_to).range();
    let mut rest = after.into_iter().fold(all, |all, after| all.after(after));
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
    holder: Option<&Holder>,
) -> Result<()> {
    let mut wait = WaitRow { holder: holder.map(|holder| holder.instance), ..WaitRow::new(medium, due) };
    let mut found = Vec::new();
    for (arm, address) in addresses {
        if wait.subscriptions.iter().all(|earlier| earlier.address != address) {
            let own = holder.filter(|holder| holder.address == address).map(|holder| Some(&holder.process));
            for owed_to in own.into_iter().chain([None]) {
                found.extend(oldest(work, &address, owed_to, None).await?.map(|(key, posted)| (arm, key, posted)));
            }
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
