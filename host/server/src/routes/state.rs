//! Business data.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{Json, Page, StateEntry};

use super::Api;
use crate::{
    access::{Admin, Caller, Viewer},
    body::Value,
    extract::{CURSOR, Nothing, PageQuery, Path, Query},
    response::{NoContent, Problem, Reply, Result},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListQuery {
    /// Only keys that start with this.
    prefix: String,
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn list(
    api: Api,
    _: Caller<Viewer>,
    Path([bucket]): Path<1>,
    Query(ListQuery { prefix, cursor, limit }): Query<ListQuery>,
) -> Result<Reply<Page<StateEntry>>> {
    Ok(Reply(api.engine.list_state(&bucket, &prefix, &PageQuery { cursor, limit }.into()).await?))
}

pub(super) async fn get(
    api: Api,
    _: Caller<Viewer>,
    Path([bucket, key]): Path<2>,
    _: Query<Nothing>,
) -> Result<Reply<Json>> {
    Ok(Reply(api.engine.state(&bucket, &key).await?.ok_or_else(|| missing(&bucket, &key))?))
}

pub(super) async fn put(
    api: Api,
    _: Caller<Admin>,
    Path([bucket, key]): Path<2>,
    _: Query<Nothing>,
    Value(value, _room): Value,
) -> Result<NoContent> {
    api.engine.set_state(&bucket, &key, value).await?;
    Ok(NoContent)
}

pub(super) async fn delete(
    api: Api,
    _: Caller<Admin>,
    Path([bucket, key]): Path<2>,
    _: Query<Nothing>,
) -> Result<NoContent> {
    if api.engine.delete_state(&bucket, &key).await? { Ok(NoContent) } else { Err(missing(&bucket, &key)) }
}

fn missing(bucket: &str, key: &str) -> Problem {
    Problem::not_found(format!("the bucket `{}` has no key {key:?}", bucket.escape_debug()))
}

pub(super) async fn buckets(api: Api, _: Caller<Viewer>, Query(page): Query<PageQuery>) -> Result<Reply<Page<String>>> {
    Ok(Reply(api.engine.buckets(&page.into()).await?))
}
