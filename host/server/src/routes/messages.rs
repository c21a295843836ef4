//! Messages and dead letters.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{DeadLetter, Envelope, Name, Page, Sent};

use super::Api;
use crate::{
    access::{Admin, Caller, Client, Viewer},
    body::Value,
    extract::{Nothing, PageQuery, Path, Query, Span, Traceparent},
    response::{NoContent, Reply, Result},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SendQuery {
    /// It reaches only a `receive` with this key.
    key: Option<Name>,
    /// Within the `ttl`, another message with this id on the channel is dropped.
    #[schemars(length(min = 1))]
    id: Option<Name>,
    /// How long it is kept for a later `receive`: 7 days unless given.
    ttl: Option<Span>,
}

pub(super) async fn send(
    api: Api,
    _: Caller<Client>,
    Path([channel]): Path<1>,
    Query(SendQuery { key, id, ttl }): Query<SendQuery>,
    Traceparent(traceparent): Traceparent,
    Value(data, _room): Value,
) -> Result<Reply<Sent>> {
    Ok(Reply(api.engine.send(&channel, data, Envelope { key, id, ttl: ttl.map(|ttl| ttl.0), traceparent }).await?))
}

pub(super) async fn dead_letters(
    api: Api,
    _: Caller<Viewer>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<DeadLetter>>> {
    Ok(Reply(api.engine.dead_letters(&page.into()).await?))
}

pub(super) async fn resend(api: Api, _: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result<NoContent> {
    api.engine.resend(&id).await?;
    Ok(NoContent)
}

pub(super) async fn discard(api: Api, _: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result<NoContent> {
    api.engine.discard(&id).await?;
    Ok(NoContent)
}
