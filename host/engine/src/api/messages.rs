//! Sending messages, and dead letters.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_navigator::{Address, Message};
use sprag_types::{Json, Name};

use super::check_name;
use crate::{
    DeadLetter, Engine, Error, Page, Paging,
    error::Result,
    node::{Work, transact},
    rows::Table,
    trace, wake,
};

/// What a message may have besides its channel and data.
///
/// See [`Engine::send`] for an example.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// It reaches only a `receive` with this key, compared as text.
    pub key: Option<Name>,
    /// Within the `ttl`, another message with this id on the channel is dropped.
    pub id: Option<Name>,
    /// How long it is kept for a later `receive`: 7 days unless given.
    pub ttl: Option<Duration>,
    /// The W3C trace context of the instances that it starts.
    pub traceparent: Option<Name>,
}

/// What became of a message.
///
/// See [`Engine::send`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    /// Whether it was dropped, as its id had been seen.
    pub duplicate: bool,
}

impl Engine {
    /// Publishes a message.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let envelope = Envelope { key: Some("d-1".into()), id: Some("scan-81".into()), ..Envelope::default() };
    /// assert!(!engine.send("shipped", "parcel 7".into(), envelope.clone()).await?.duplicate);
    /// assert!(engine.send("shipped", "parcel 7".into(), envelope).await?.duplicate);
    /// # }
    /// ```
    pub async fn send(&self, channel: &str, data: Json, envelope: Envelope) -> Result<Sent> {
        let (node, Envelope { key, id, ttl, traceparent }) = (self.node(), envelope);
        node.limits().check_value("the message", &data)?;
        check_name("the channel", channel)?;
        if key.iter().chain(&id).any(|text| text.len() > Name::MAX_BYTES) {
            return Err(Error::TooLarge(format!("the message's key or id is longer than {} bytes", Name::MAX_BYTES)));
        }
        // A script with an unset variable would have all its messages but the first dropped as repeats.
        if id.as_deref() == Some("") {
            return Err(Error::Invalid("the message's id is empty".into()));
        }
        let address = Address { channel: channel.into(), key };
        // A stop that begins now must wait, to store what this starts in memory.
        let _busy = node.workload.busy();
        match node.admit() {
            Ok(()) => node.admit_to(node.latest().await?.queues_fed_by(channel))?,
            // An open session always finishes.
            Err(_) if wake::session_awaits_message(&node, &address).await? => {}
            Err(refusal) => return Err(refusal),
        }
        let message = Message { address, id, data, ttl: ttl.unwrap_or(Message::DEFAULT_TTL) };
        let is_new = transact!(node, |work| {
            work.traceparent = trace::checked(traceparent.as_ref());
            wake::publish(work, message.clone())
        });
        Ok(Sent { duplicate: !is_new? })
    }

    /// The messages that nobody got, oldest first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.dead_letters(&Paging::default()).await?.items[0].channel, "returns");
    /// # }
    /// ```
    pub async fn dead_letters(&self, paging: &Paging) -> Result<Page<DeadLetter>> {
        let node = self.node();
        let rows = paging.merge(&node.db, &[Table::DeadLetters.key()], false).await;
        node.once_durable(rows).await?.decode(|key, row| wake::read_dead_letter(key, row))
    }

    /// Publishes a dead letter again, with a new `ttl` as long as its first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// for letter in engine.dead_letters(&Paging::default()).await?.items {
    ///     engine.resend(&letter.id).await?;
    /// }
    /// # }
    /// ```
    pub async fn resend(&self, dead_letter: &str) -> Result<()> {
        async fn resend(work: &mut Work<'_>, id: &str) -> Result<()> {
            let message = wake::take_dead_letter(work, id).await?;
            work.node.admit_to(work.node.latest().await?.queues_fed_by(&message.address.channel))?;
            wake::publish_again(work, message).await
        }
        let node = self.node();
        node.admit()?;
        transact!(node, |work| resend(work, dead_letter))
    }

    /// Deletes a dead letter.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let letter = engine.dead_letters(&Paging::default()).await?.items.remove(0);
    /// engine.discard(&letter.id).await?;
    /// assert!(engine.dead_letters(&Paging::default()).await?.items.is_empty());
    /// # }
    /// ```
    pub async fn discard(&self, dead_letter: &str) -> Result<()> {
        let node = self.node();
        transact!(node, |work| wake::take_dead_letter(work, dead_letter)).map(drop)
    }
}
