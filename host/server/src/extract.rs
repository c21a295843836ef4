//! The path, query and headers of a request. Whatever is wrong with them becomes a [`Problem`].

use std::{convert::Infallible, error::Error, num::NonZeroUsize, time::Duration};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use sprag::{Name, Paging, units};

use crate::{
    openapi::{Describe, Operation},
    response::{Problem, Result},
};

/// The route's `N` path parameters, decoded. They are the last ones, as a service's prefix may have some of its own.
pub(crate) struct Path<const N: usize>(pub [Name; N]);

impl<const N: usize, S: Send + Sync> FromRequestParts<S> for Path<N> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let all = RawPathParams::from_request_parts(parts, state).await;
        let all = all.map_err(|_| Problem::bad_request("the path is not UTF-8 once it is decoded"))?;
        let mut own = all.iter().skip(all.iter().count().saturating_sub(N));
        Ok(Self(std::array::from_fn(|_| own.next().map(|(_, value)| value.into()).unwrap_or_default())))
    }
}

impl<const N: usize> Describe for Path<N> {
    fn describe(operation: &mut Operation) {
        operation.path_parameters();
    }
}

/// The query. Its type denies unknown fields, as a misspelt `id` must not start an instance twice.
pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned + Default, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Some(query) = parts.uri.query() else { return Ok(Self(T::default())) };
        // The parser would replace such bytes, and so make two ids one.
        if percent_decode_str(query).decode_utf8().is_err() {
            return Err(Problem::bad_request("the query is not UTF-8 once it is decoded"));
        }
        let is_blank =
            |pair: &&str| pair.split_once('=').is_some_and(|(name, value)| value.is_empty() && may_be_blank(name));
        if query.split('&').any(|pair| is_blank(&pair)) {
            let given: Vec<_> = query.split('&').filter(|pair| !is_blank(pair)).collect();
            parts.uri =
                format!("/?{}", given.join("&")).parse().map_err(|_| Problem::bad_request("the query is wrong"))?;
        }
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(axum::extract::Query(query)) => Ok(Self(query)),
            Err(rejection) => {
                let cause = rejection.source().map_or_else(|| rejection.body_text(), ToString::to_string);
                Err(Problem::bad_request(format!("the query is wrong: {cause:.500}")))
            }
        }
    }
}

/// Forms and scripts send blanks for what they leave out. A blank `id` or `key` is more likely a mistake.
pub(crate) fn may_be_blank(parameter: &str) -> bool {
    !matches!(parameter, "id" | "key")
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

/// What a cursor looks like.
pub(crate) const CURSOR: &str = "^([0-9a-fA-F]{2})*$";
/// What an id, or the name of a process or channel, looks like.
pub(crate) const ID: &str = r"^[^\x00-\x1f\x7f-\x9f]+$";
/// The same with no space at either end, for users and roles.
pub(crate) const USER: &str = r"^[^\s\x00-\x1f\x7f-\xa0]([^\x00-\x1f\x7f-\x9f]*[^\s\x00-\x1f\x7f-\xa0])?$";

/// The query of a route that takes none.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

/// The query of a list that has no filter.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageQuery {
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    pub cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    pub limit: Option<NonZeroUsize>,
}

impl From<PageQuery> for Paging {
    fn from(PageQuery { cursor, limit }: PageQuery) -> Self {
        Self { cursor, limit: limit.map(NonZeroUsize::get) }
    }
}

/// A duration in a query.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Span(
    #[serde(with = "units::duration")]
    #[schemars(schema_with = "units::duration::schema")]
    pub Duration,
);

/// The caller's W3C trace context.
pub(crate) struct Traceparent(pub Option<Name>);

impl<S: Send + Sync> FromRequestParts<S> for Traceparent {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(parts.headers.get("traceparent").and_then(|value| value.to_str().ok()).map(Name::from)))
    }
}

impl Describe for Traceparent {
    fn describe(operation: &mut Operation) {
        operation.header("traceparent", "The W3C trace context of what it starts. One that is malformed is ignored.");
    }
}
