//! `state`.

use clap::{Args, Subcommand};
use http::{Method, StatusCode};
use sprag::{Json, StateEntry};

use super::{Common, paging::Paging};
use crate::{
    client::{Client, Request},
    exit::{Exit, Result},
    input, print,
};

#[derive(Subcommand)]
pub enum State {
    /// Print the value of a key, or null
    Get(Key),
    /// Give a key a value
    Set {
        #[command(flatten)]
        key: Key,
        /// The value: JSON, @FILE or -
        #[arg(value_name = "JSON", allow_negative_numbers = true)]
        value: String,
    },
    /// Remove a key, if it is there
    Delete(Key),
    /// List a bucket's keys and values, in the order of the keys
    List {
        /// The bucket's name
        bucket: String,
        /// Only keys that start with this
        #[arg(long)]
        prefix: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
}

#[derive(Args)]
pub struct Key {
    /// The bucket's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    bucket: String,
    /// The key
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new(), allow_negative_numbers = true)]
    key: String,
}

impl Key {
    fn request(&self, method: Method) -> Request {
        Request::new(method, &["state", &self.bucket, &self.key])
    }

    /// The response, or `null` if the key is missing.
    async fn send(&self, client: &Client, method: Method) -> Result<Json> {
        match client.send(&self.request(method)).await {
            Err(missing) if missing.is(StatusCode::NOT_FOUND) => {
                // A wrong --server says the same, but then has no such bucket either.
                client.send(&Request::get(&["state", &self.bucket]).query("limit", Some(1))).await.map(|_| Json::NULL)
            }
            answer => answer,
        }
    }
}

impl State {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        match self {
            Self::Get(key) => common.quietly(async |client| print::json(&key.send(client, Method::GET).await?)).await,
            Self::Set { key, value } => {
                let request = key.request(Method::PUT).body(input::json("the value", &value)?);
                common.quietly(async |client| client.send(&request).await.map(drop)).await
            }
            Self::Delete(key) => common.quietly(async |client| key.send(client, Method::DELETE).await.map(drop)).await,
            Self::List { bucket, prefix, paging } => {
                paging.print::<StateEntry>(Request::get(&["state", &bucket]).query("prefix", prefix), common).await
            }
        }
    }
}
