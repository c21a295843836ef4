//! Business data.

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::Api;
use crate::{
    access::{Admin, Caller, Viewer},
    extract::{Nothing, PageQuery, Path, Query, Value},
    response::{Problem, Result, no_content, ok},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListQuery {
    prefix: String,
    cursor: Option<String>,
    limit: Option<NonZeroUsize>,
}

pub(super) async fn list(
    api: Api,
    _: Caller<Viewer>,
    Path([bucket]): Path<1>,
    Query(ListQuery { prefix, cursor, limit }): Query<ListQuery>,
) -> Result {
    ok(&api.engine.list_state(&bucket, &prefix, &PageQuery { cursor, limit }.into()).await?)
}

pub(super) async fn get(api: Api, _: Caller<Viewer>, Path([bucket, key]): Path<2>, _: Query<Nothing>) -> Result {
    ok(&api.engine.state(&bucket, &key).await?.ok_or_else(|| missing(&bucket, &key))?)
}

pub(super) async fn put(
    api: Api,
    _: Caller<Admin>,
    Path([bucket, key]): Path<2>,
    _: Query<Nothing>,
    Value(value): Value,
) -> Result {
    api.engine.set_state(&bucket, &key, value).await?;
    no_content()
}

pub(super) async fn delete(api: Api, _: Caller<Admin>, Path([bucket, key]): Path<2>, _: Query<Nothing>) -> Result {
    if api.engine.delete_state(&bucket, &key).await? { no_content() } else { Err(missing(&bucket, &key)) }
}

fn missing(bucket: &str, key: &str) -> Problem {
    Problem::not_found(format!("the bucket `{}` has no key {key:?}", bucket.escape_debug()))
}
