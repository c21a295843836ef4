//! Starting and reading instances.

use std::{num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{Filter, HistoryItem, Instance, Name, Page, Start, Status, Summary};

use super::{Api, DEFAULT_WAIT};
use crate::{
    access::{Caller, Client, Reader},
    body::Value,
    extract::{CURSOR, ID, PageQuery, Path, Query, Span, Traceparent},
    response::{Progress, Reply, Result},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct StartQuery {
    /// Makes the start safe to repeat: the same id returns the same instance.
    #[schemars(regex(pattern = ID), length(max = 512))]
    id: Option<Name>,
    /// How long to wait for it to reply, end or stop: 10 seconds unless given.
    wait: Option<Span>,
    /// Whether to return at its first task, claimed. The process needs `start-commit: participates`.
    claim: bool,
    /// Whether to go on waiting after a `reply`.
    past_reply: bool,
}

pub(super) async fn start(
    api: Api,
    caller: Caller<Client>,
    Path([process]): Path<1>,
    Query(StartQuery { id, wait, claim, past_reply }): Query<StartQuery>,
    Traceparent(traceparent): Traceparent,
    Value(input, _room): Value,
) -> Result<Progress<Instance>> {
    let (wait, by) = (wait.map_or(DEFAULT_WAIT, |wait| wait.0), Some(caller.person().clone()));
    let instance = api
        .engine
        .start(&process, input, Start { id, wait, by, claim, past_reply, traceparent, record: false })
        .await?;
    let has_answer = instance.replied || instance.status.is_settled() || instance.task.is_some();
    Ok(if has_answer { Progress::Done(instance) } else { Progress::Accepted(instance) })
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListQuery {
    /// Only those of this process.
    #[schemars(regex(pattern = ID))]
    process: Option<Name>,
    /// Only those with this status.
    status: Option<Status>,
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn list(api: Api, _: Caller<Reader>, Query(query): Query<ListQuery>) -> Result<Reply<Page<Summary>>> {
    let ListQuery { process, status, cursor, limit } = query;
    Ok(Reply(api.engine.instances(&Filter { process, status }, &PageQuery { cursor, limit }.into()).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowQuery {
    /// How long to wait for it to end, stop or give its first reply.
    wait: Option<Span>,
}

pub(super) async fn show(
    api: Api,
    _: Caller<Reader>,
    Path([id]): Path<1>,
    Query(query): Query<ShowQuery>,
) -> Result<Reply<Instance>> {
    Ok(Reply(api.engine.instance(&id, query.wait.map_or(Duration::ZERO, |wait| wait.0)).await?))
}

pub(super) async fn history(
    api: Api,
    _: Caller<Reader>,
    Path([id]): Path<1>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<HistoryItem>>> {
    Ok(Reply(api.engine.history(&id, &page.into()).await?))
}
