//! `send` and `dead-letters`.

use std::time::Duration;

use clap::{Args, Subcommand};
use sprag::{
    DeadLetter, Json,
    units::{format_duration, parse_duration},
};

use super::{Common, operate::Patience, paging::Paging};
use crate::{
    client::{Need, Request},
    exit::{Exit, Result},
    input, print,
};

#[derive(Args)]
pub struct Send {
    /// The channel's name
    channel: String,
    /// Picks the receivers
    #[arg(long, allow_negative_numbers = true)]
    key: Option<String>,
    /// An id for the message, which makes the command safe to repeat
    #[arg(long)]
    id: Option<String>,
    /// Its data: JSON, @FILE or - [default: null]
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    data: Option<String>,
    /// How long it is kept for a later receiver [default: 7 days]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    ttl: Option<Duration>,
    #[command(flatten)]
    patience: Patience,
}

impl Send {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        let data = input::optional_json("--data", self.data.as_deref())?.unwrap_or_default();
        let request = Request::post(&["channels", &self.channel, "messages"]).body(data);
        let request = request.query("key", self.key).query("id", self.id).query("ttl", self.ttl.map(format_duration));
        publish(request, &self.patience, common).await
    }
}

/// Publishes a message, and lets the instances that it wakes or starts run.
async fn publish(request: Request, patience: &Patience, common: &Common) -> Result<Exit> {
    common
        .caught_up(Need::FilesIfSound, async |client| {
            let sent = client.send(&request).await?;
            if common.json && !sent.is_null() {
                print::json(&sent)?;
            } else if sent.get("duplicate").and_then(Json::as_bool) == Some(true) {
                print::note("The channel has had a message with this id, so this one is dropped.");
            }
            patience.follower(client).rest_with_timers().await.map(|()| Exit::Done)
        })
        .await
}

#[derive(Args)]
pub struct DeadLetters {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Subcommand)]
enum Action {
    /// List them, oldest first (the default)
    List(Paging),
    /// Publish one again
    Resend {
        /// The dead letter
        id: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Delete one
    Delete {
        /// The dead letter
        id: String,
    },
}

impl DeadLetters {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        match self.action.unwrap_or(Action::List(self.paging)) {
            Action::List(paging) => paging.print::<DeadLetter>(Request::get(&["dead-letters"]), common).await,
            Action::Resend { id, patience } => {
                publish(Request::post(&["dead-letters", &id, "resend"]), &patience, common).await
            }
            Action::Delete { id } => {
                let request = Request::delete(&["dead-letters", &id]);
                common.quietly(async |client| client.send(&request).await.map(drop)).await
            }
        }
    }
}
