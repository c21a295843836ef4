//! Queues, and what runs in them.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{Drain, Page, QueueInfo, RunningActivity};

use super::Api;
use crate::{
    access::{Admin, Caller, Viewer},
    body::Fields,
    extract::{Nothing, PageQuery, Path, Query},
    response::{Reply, Result},
};

pub(super) async fn activities(
    api: Api,
    _: Caller<Viewer>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<RunningActivity>>> {
    Ok(Reply(api.engine.activities(&page.into())?))
}

pub(super) async fn list(api: Api, _: Caller<Viewer>, Query(page): Query<PageQuery>) -> Result<Reply<Page<QueueInfo>>> {
    Ok(Reply(api.engine.queues(&page.into())?))
}

pub(super) async fn block(
    api: Api,
    _: Caller<Admin>,
    Path([name]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<QueueInfo>> {
    Ok(Reply(api.engine.block_queue(&name)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Draining {
    /// Which instances to take out: `all` unless given.
    drain: Option<Drain>,
}

pub(super) async fn drain(
    api: Api,
    _: Caller<Admin>,
    Path([name]): Path<1>,
    _: Query<Nothing>,
    Fields(Draining { drain }): Fields<Draining>,
) -> Result<Reply<QueueInfo>> {
    Ok(Reply(api.engine.drain_queue(&name, drain.unwrap_or(Drain::All)).await?))
}

pub(super) async fn unblock(
    api: Api,
    _: Caller<Admin>,
    Path([name]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<QueueInfo>> {
    Ok(Reply(api.engine.unblock_queue(&name).await?))
}
