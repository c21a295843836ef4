//! Starting and reading instances.

use std::{num::NonZeroUsize, time::Duration};

use axum::http::StatusCode;
use serde::Deserialize;
use sprag::{Filter, Name, Start, Status};

use super::{Api, DEFAULT_WAIT};
use crate::{
    access::{Caller, Client, Reader},
    extract::{Nothing, PageQuery, Path, Query, Span, Value},
    response::{Result, json, ok},
};

pub(super) async fn process(api: Api, _: Caller<Reader>, Path([name]): Path<1>, _: Query<Nothing>) -> Result {
    ok(&api.engine.process(&name).await?)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct StartQuery {
    id: Option<Name>,
    wait: Option<Span>,
    claim: bool,
    past_reply: bool,
}

pub(super) async fn start(
    api: Api,
    caller: Caller<Client>,
    Path([process]): Path<1>,
    Query(StartQuery { id, wait, claim, past_reply }): Query<StartQuery>,
    Value(input): Value,
) -> Result {
    let (wait, by) = (wait.map_or(DEFAULT_WAIT, |wait| wait.0), Some(caller.person().clone()));
    let instance = api.engine.start(&process, input, Start { id, wait, by, claim, past_reply }).await?;
    let has_answer = instance.replied || instance.status.is_settled() || instance.task.is_some();
    json(if has_answer { StatusCode::OK } else { StatusCode::ACCEPTED }, &instance)
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ListQuery {
    process: Option<Name>,
    status: Option<Status>,
    cursor: Option<String>,
    limit: Option<NonZeroUsize>,
}

pub(super) async fn list(api: Api, _: Caller<Reader>, Query(query): Query<ListQuery>) -> Result {
    let ListQuery { process, status, cursor, limit } = query;
    ok(&api.engine.instances(&Filter { process, status }, &PageQuery { cursor, limit }.into()).await?)
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowQuery {
    wait: Option<Span>,
}

pub(super) async fn show(api: Api, _: Caller<Reader>, Path([id]): Path<1>, Query(query): Query<ShowQuery>) -> Result {
    ok(&api.engine.instance(&id, query.wait.map_or(Duration::ZERO, |wait| wait.0)).await?)
}

pub(super) async fn history(api: Api, _: Caller<Reader>, Path([id]): Path<1>, Query(page): Query<PageQuery>) -> Result {
    ok(&api.engine.history(&id, &page.into()).await?)
}
