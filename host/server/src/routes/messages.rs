//! Messages and dead letters.

use serde::Deserialize;
use sprag::{Envelope, Name};

use super::Api;
use crate::{
    access::{Admin, Caller, Client, Viewer},
    extract::{Nothing, PageQuery, Path, Query, Span, Value},
    response::{Problem, Result, no_content, ok},
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SendQuery {
    key: Option<Name>,
    id: Option<Name>,
    ttl: Option<Span>,
}

pub(super) async fn send(
    api: Api,
    _: Caller<Client>,
    Path([channel]): Path<1>,
    Query(SendQuery { key, id, ttl }): Query<SendQuery>,
    Value(data): Value,
) -> Result {
    // A script with an unset variable would have all its messages but the first dropped as repeats.
    if id.as_deref() == Some("") {
        return Err(Problem::bad_request("the message's id is empty"));
    }
    ok(&api.engine.send(&channel, data, Envelope { key, id, ttl: ttl.map(|ttl| ttl.0) }).await?)
}

pub(super) async fn dead_letters(api: Api, _: Caller<Viewer>, Query(page): Query<PageQuery>) -> Result {
    ok(&api.engine.dead_letters(&page.into()).await?)
}

pub(super) async fn resend(api: Api, _: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result {
    api.engine.resend(&id).await?;
    no_content()
}

pub(super) async fn discard(api: Api, _: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result {
    api.engine.discard(&id).await?;
    no_content()
}
