//! Messages with too many receivers for one transaction.
//!
//! Subscriptions are keyed by their address's *generation*. A broadcast takes over the current one whole and starts
//! the next, so later waits and later messages pass it by. Its subscriptions are then ended in batches; those that
//! are left are its cursor.

use minicbor::{Decode, Encode};
use sprag_navigator::{Address, Event};
use sprag_store::{Bytes, Limit, Txn};
use sprag_types::Time;

use super::{
    Delivery, WaitId, address_key,
    messages::{Posted, distribute, subscriptions},
    timers::BATCH_BYTES,
    triggers::Triggered,
    waits::{Subscription, settle},
};
use crate::{
    error::Result,
    node::{Node, Work, transact},
    rows::{self, RowKey, Table, Tail},
};

const BATCH: usize = 128;

#[derive(Encode, Decode)]
struct Broadcast {
    #[n(0)]
    posted: Posted,
    /// Whether anyone has got it. If all its waits end some other way, it is offered to those who have come since.
    #[n(1)]
    is_received: bool,
}

fn broadcast_key(address: &Address, generation: u64) -> RowKey {
    address_key(Table::Broadcasts.key(), address).number(generation)
}

pub(super) async fn generation(txn: &mut Txn, address: &Address) -> Result<u64> {
    Ok(rows::read(txn, &address_key(Table::Generations.key(), address)).await?.unwrap_or(0))
}

pub(super) fn begin(work: &mut Work, posted: Posted, generation: u64, is_received: bool) {
    let address = &posted.message.address;
    work.txn.put(address_key(Table::Generations.key(), address), rows::encode(&generation.wrapping_add(1)));
    work.txn.put(broadcast_key(address, generation), rows::encode(&Broadcast { posted, is_received }));
    work.news.broadcast = true;
}

/// The event from the earliest broadcast to any of these subscriptions, unless the time `passed` came before it.
pub(super) async fn take_first(
    work: &mut Work<'_>,
    wanted: &[Subscription],
    passed: Option<Time>,
) -> Result<Option<Delivery>> {
    let mut found = Vec::new();
    for Subscription { arm, address, generation } in wanted {
        let key = broadcast_key(address, *generation);
        let broadcast: Option<Broadcast> = rows::read(&mut work.txn, &key).await?;
        found.extend(
            broadcast.filter(|found| passed.is_none_or(|due| found.posted.at < due)).map(|found| (*arm, key, found)),
        );
    }
    let Some((arm, key, mut first)) = found.into_iter().min_by_key(|(.., found)| found.posted.at) else {
        return Ok(None);
    };
    if !std::mem::replace(&mut first.is_received, true) {
        work.txn.put(key, rows::encode(&first));
    }
    Ok(Some(Delivery::new(first.posted.at, Event::Message(arm, first.posted.message.data))))
}

/// Takes the broadcasts in turn, a batch of each, so that a vast one holds up no other.
pub(crate) async fn run_broadcasts(node: &Node) -> Result<()> {
    let all = Table::Broadcasts.key().range();
    let (mut rest, mut is_at_start) = (all.clone(), true);
    let mut busy = Some(node.workload.busy());
    loop {
        match if node.is_steward() { node.db.scan(rest.clone(), Limit::rows(1)).await?.pop() } else { None } {
            Some((key, _)) => {
                transact!(lazily node, |work| deliver_batch(work, &key)).0?;
                node.workload.room().await;
                (rest, is_at_start) = (all.clone().after(&key), false);
            }
            None if is_at_start => {
                drop(busy.take());
                node.alarms.broadcasts.notified().await;
                busy = Some(node.workload.busy());
            }
            None => (rest, is_at_start) = (all.clone(), true),
        }
    }
}

async fn deliver_batch(work: &mut Work<'_>, key: &Bytes) -> Result<()> {
    let Some(Broadcast { posted, is_received }) = rows::read(&mut work.txn, key).await? else { return Ok(()) };
    let waiting = subscriptions(&posted.message.address, Tail(key).number()?);
    let waits = work.txn.scan(waiting.range(), Limit::rows(BATCH)).await?;
    if waits.is_empty() {
        work.txn.delete(key.clone());
        if !is_received {
            return distribute(work, posted, Triggered::default()).await;
        }
    }
    for (subscription, _) in waits {
        if work.txn.written_bytes() > BATCH_BYTES {
            break;
        }
        settle(work, WaitId::ending(&subscription)?, None).await?;
    }
    Ok(())
}
