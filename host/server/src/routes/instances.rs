//! Starting and reading instances.

use std::{collections::BTreeMap, num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{Counts, EngineError, Filter, HistoryItem, Instance, Name, Page, Start, Status, Summary, Time, Visits};

use super::{Api, DEFAULT_WAIT};
use crate::{
    access::{Caller, Client, Reader},
    body::Value,
    extract::{CURSOR, ID, Nothing, PageQuery, Path, Query, Span, Traceparent},
    response::{Problem, Progress, Reply, Result},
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
    let how = Start { id, wait, by, claim, past_reply, traceparent, record: false };
    let instance = match api.engine.start(&process, input.clone(), how).await {
        Err(error @ EngineError::Invalid(_)) => {
            let schema = api.engine.process(&process).await.ok().and_then(|process| process.input);
            return Err(Problem::from(error).with_violations(schema, &input));
        }
        started => started?,
    };
    let has_answer = instance.replied || instance.status.is_settled() || instance.task.is_some();
    Ok(if has_answer { Progress::Done(instance) } else { Progress::Accepted(instance) })
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct ListQuery {
    /// Only those of this process.
    #[schemars(regex(pattern = ID))]
    process: Option<Name>,
    /// Only those with this status.
    status: Option<Status>,
    /// Only those whose id begins so, in the order of their ids. An id that the engine made must be given whole.
    #[schemars(regex(pattern = ID), length(max = 512))]
    id_prefix: Option<Name>,
    /// Only those that started at this time or later.
    since: Option<Time>,
    /// Only those that started before this time.
    before: Option<Time>,
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn list(api: Api, _: Caller<Reader>, Query(query): Query<ListQuery>) -> Result<Reply<Page<Summary>>> {
    let ListQuery { process, status, id_prefix, since, before, cursor, limit } = query;
    let filter = Filter { process, status, id_prefix, since, before };
    Ok(Reply(api.engine.instances(&filter, &PageQuery { cursor, limit }.into()).await?))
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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct HistoryQuery {
    /// Whether the newest come first.
    backwards: bool,
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn history(
    api: Api,
    _: Caller<Reader>,
    Path([id]): Path<1>,
    Query(HistoryQuery { backwards, cursor, limit }): Query<HistoryQuery>,
) -> Result<Reply<Page<HistoryItem>>> {
    let (engine, paging) = (&api.engine, PageQuery { cursor, limit }.into());
    Ok(Reply(if backwards {
        engine.history_backwards(&id, &paging).await?
    } else {
        engine.history(&id, &paging).await?
    }))
}

pub(super) async fn path(
    api: Api,
    _: Caller<Reader>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<BTreeMap<Name, Visits>>> {
    Ok(Reply(api.engine.path(&id).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CountsQuery {
    /// Only those of this process, which are then counted by step too.
    #[schemars(regex(pattern = ID))]
    process: Option<Name>,
    /// The most to count of each status: 10,000 unless given, and never more than 100,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn counts(api: Api, _: Caller<Reader>, Query(query): Query<CountsQuery>) -> Result<Reply<Counts>> {
    Ok(Reply(api.engine.counts(query.process.as_deref(), query.limit.map_or(10_000, NonZeroUsize::get)).await?))
}
