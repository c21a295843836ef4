//! Channel triggers.

use std::sync::Arc;

use minicbor::{Decode, Encode};
use sprag_definition::{Process, Scope, Trigger};
use sprag_navigator::{Address, Message};
use sprag_types::{Json, Name, Time};

use super::messages::{oldest, remove};
use crate::{
    error::Result,
    instance::{Birth, Loaded, Lock},
    node::Work,
    rows::{self, RowKey, Table},
    serial::Serial,
    versions::Version,
};

/// What the triggers made of a message.
#[derive(Default)]
pub(super) struct Triggered {
    /// Whether an instance that it started is all that it was meant for.
    pub is_taken: bool,
    pub has_started: bool,
    pub holders: Vec<Holder>,
}

/// The live instance of a `per-key` trigger. It, or a sub-process that it runs, gets a message in place of a new one.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub(crate) struct Holder {
    #[n(0)]
    pub instance: Serial,
    #[n(1)]
    pub process: Name,
    #[n(2)]
    pub address: Address,
}

pub(super) async fn holder(work: &mut Work<'_>, process: &Name, address: &Address) -> Result<Option<Holder>> {
    let instance = rows::read(&mut work.txn, &Lock::Key(address.clone()).row(process)).await?;
    Ok(instance.map(|instance| Holder { instance, process: process.clone(), address: address.clone() }))
}

/// A row that is there once any version has had a `receive` on the channel, as instances of that one may still run.
pub(crate) fn received_key(channel: &str) -> RowKey {
    Table::Meta.key().text("received").raw(channel)
}

/// What a trigger's `when` sees.
struct When<'a> {
    process: &'a Process,
    message: &'a Message,
    now: Time,
}

impl Scope for When<'_> {
    fn get(&self, name: &str) -> Option<Json> {
        match name {
            "message" => {
                Some(Json::object(envelope(self.message).into_iter().chain([("data", self.message.data.clone())])))
            }
            _ => self.process.constants.get(name).cloned(),
        }
    }

    fn now(&self) -> Time {
        self.now
    }
}

fn envelope(Message { address, id, .. }: &Message) -> [(&'static str, Json); 3] {
    [("channel", address.channel.as_str().into()), ("key", address.key.as_deref().into()), ("id", id.as_deref().into())]
}

/// For each trigger of the process that matches the message, whether it is `per-key`.
fn matching<'a>(work: &Work, process: &'a Process, message: &'a Message) -> Vec<bool> {
    let scope = When { process, message, now: work.now };
    let matches = |trigger: &Trigger| {
        let Trigger::Channel { channel, when, per_key } = trigger else { return None };
        let when = when.as_ref().filter(|_| *channel == message.address.channel);
        match when.map(|when| when.eval(&scope, work.node.limits()).map(|holds| holds.as_bool())) {
            None => (*channel == message.address.channel).then_some(*per_key),
            Some(Ok(Some(holds))) => holds.then_some(*per_key),
            Some(outcome) => {
                // The message is then kept, and ends as a dead letter, like any that nobody wants.
                let why = outcome.err().map_or_else(|| "it is neither true nor false".into(), |fault| fault.message);
                tracing::warn!(
                    process = process.name.as_str(),
                    why,
                    "a trigger's `when` has no answer, so it does not fire"
                );
                None
            }
        }
    };
    process.triggers.iter().filter_map(matches).collect()
}

async fn start(
    work: &mut Work<'_>,
    version: &Arc<Version>,
    process: &Arc<Process>,
    message: &Message,
    lock: Option<Lock>,
) -> Result<()> {
    let birth = Birth::new(version.clone(), process.clone(), message.data.clone());
    Loaded::create(work, Birth { trigger: Json::object(envelope(message)), lock, ..birth }).await.map(drop)
}

/// Starts an instance for each trigger that matches a new message.
pub(super) async fn offer(work: &mut Work<'_>, message: &Message) -> Result<Triggered> {
    let (version, channel) = (work.node.latest().await?, &message.address.channel);
    let mut triggered = Triggered::default();
    for process in version.triggered.get(channel).into_iter().flatten() {
        let mut kinds = matching(work, process, message);
        if kinds.contains(&true) {
            match holder(work, &process.name, &message.address).await? {
                Some(holder) => triggered.holders.push(holder),
                None => {
                    start(work, &version, process, message, Some(Lock::Key(message.address.clone()))).await?;
                    (triggered.is_taken, triggered.has_started) = (true, true);
                }
            }
        }
        kinds.retain(|per_key| !per_key);
        for _ in kinds {
            start(work, &version, process, message, None).await?;
            triggered.has_started = true;
        }
    }
    if triggered.has_started && !triggered.is_taken && !version.received.contains_key(channel) {
        triggered.is_taken = work.node.db.get(&received_key(channel)).await?.is_none();
    }
    Ok(triggered)
}

/// A `per-key` instance has ended: the oldest message that it left and that the trigger wants starts the next.
pub(crate) async fn offer_again(work: &mut Work<'_>, process: &Name, address: &Address) -> Result<()> {
    let version = work.node.latest().await?;
    let Ok(process) = version.process(process) else { return Ok(()) };
    let mut passed = None;
    while let Some((key, posted)) = oldest(work, address, Some(&process.name), passed.as_ref()).await? {
        if matching(work, process, &posted.message).contains(&true) {
            remove(&mut work.txn, &key, &posted);
            return start(work, &version, process, &posted.message, Some(Lock::Key(address.clone()))).await;
        }
        passed = Some(key);
    }
    Ok(())
}
