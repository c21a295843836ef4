//! The path, query and body of a request. Whatever is wrong with them becomes a [`Problem`].

use std::{error::Error, num::NonZeroUsize, sync::Arc, time::Duration};

use axum::{
    body::HttpBody,
    extract::{FromRequest, FromRequestParts, RawPathParams, Request},
    http::{StatusCode, request::Parts},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, de::DeserializeOwned};
use sprag::{Json, Name, Paging, units};

use crate::{
    Api,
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
        // Forms and scripts send blanks for what they leave out. A blank `id` or `key` is more likely a mistake.
        let is_blank = |pair: &&str| {
            pair.split_once('=').is_some_and(|(name, value)| value.is_empty() && !matches!(name, "id" | "key"))
        };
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

/// The query of a route that takes none.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

/// The query of a list that has no filter.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageQuery {
    pub cursor: Option<String>,
    pub limit: Option<NonZeroUsize>,
}

impl From<PageQuery> for Paging {
    fn from(PageQuery { cursor, limit }: PageQuery) -> Self {
        Self { cursor, limit: limit.map(NonZeroUsize::get) }
    }
}

/// A duration in a query.
#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(crate) struct Span(#[serde(with = "units::duration")] pub Duration);

/// The body, as JSON whatever its content type says. An empty one is `null`.
pub(crate) struct Value(pub Json);

impl FromRequest<Arc<Api>> for Value {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (limits, body) = (api.engine.limits(), request.into_body());
        let too_large = || {
            let most = units::format_size(limits.value_size);
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {most} (limits.value-size)"))
        };
        // The hint is the `Content-Length`, so such a body is refused unread.
        if body.size_hint().lower() > limits.value_size as u64 {
            return Err(too_large());
        }
        let bytes = match Limited::new(body, limits.value_size).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
            Err(error) => return Err(Problem::bad_request(format!("the body cannot be read: {error}"))),
        };
        match str::from_utf8(&bytes) {
            Ok(text) if text.trim_ascii_start().is_empty() => Ok(Self(Json::NULL)),
            Ok(text) => Ok(Self(limits.parse_value("the body", text)?)),
            Err(error) => Err(Problem::bad_request(format!("the body is not UTF-8 at byte {}", error.valid_up_to()))),
        }
    }
}

/// A body that is a map with the fields of `T`. An empty one has none.
pub(crate) struct Fields<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let body = match Value::from_request(request, api).await?.0 {
            body if body.is_null() => Json::object::<Name>([]),
            body if body.as_object().is_some() => body,
            body => return Err(Problem::bad_request(format!("the body is {}, not a map", body.kind()))),
        };
        Ok(Self(sprag::decode("the body", &body)?))
    }
}
