//! Messages that nobody got.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_navigator::Message;
use sprag_types::{Json, Name, Time};

use super::messages::Posted;
use crate::{
    Error,
    error::Result,
    node::Work,
    rows::{self, Table, Tail},
    serial::Serial,
};

/// A message that nobody got within its `ttl`.
///
/// See [`Engine::dead_letters`](crate::Engine::dead_letters) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetter {
    /// What it is sent again or deleted by.
    pub id: Name,
    /// Its channel.
    pub channel: Name,
    /// Its key.
    pub key: Option<Name>,
    /// The id that it was published with.
    pub message_id: Option<Name>,
    /// Its data.
    pub data: Json,
    /// When it was published.
    pub published_at: Time,
}

pub(super) fn bury(work: &mut Work, posted: &Posted) {
    work.txn.insert(Table::DeadLetters.of(work.node.serial()), rows::encode(posted));
}

pub(crate) fn read_dead_letter(key: &[u8], row: &[u8]) -> Result<DeadLetter> {
    let Posted { message: Message { address, id, data, .. }, at, .. } = rows::decode(row)?;
    let (channel, serial) = (address.channel, Tail(key).serial()?);
    Ok(DeadLetter { id: serial.name(), channel, key: address.key, message_id: id, data, published_at: at })
}

pub(crate) async fn take_dead_letter(work: &mut Work<'_>, id: &str) -> Result<Message> {
    let missing = || Error::NotFound(format!("there is no dead letter `{}`", id.escape_debug()));
    let key = Table::DeadLetters.of(Serial::parse(id).ok_or_else(missing)?);
    let posted: Posted = rows::read(&mut work.txn, &key).await?.ok_or_else(missing)?;
    work.txn.delete(key);
    Ok(posted.message)
}
