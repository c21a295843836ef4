//! The body of a request, read within limits on its size, its pace, and the memory of all bodies together.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::{self, StatusCode},
};
use http_body_util::BodyExt;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use sprag::{Json, Name, units};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    Api,
    openapi::{Describe, Operation},
    response::{Problem, Result},
};

/// How long a client may send nothing in the middle of a body.
const SILENCE: Duration = Duration::from_secs(30);
/// How long a body waits for memory. Giving up is also what ends a deadlock between bodies that are half read.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(2);

/// A body's share of the node's memory. A handler keeps it for as long as it keeps the body.
#[derive(Default)]
pub(crate) struct Room(Option<OwnedSemaphorePermit>);

impl Room {
    /// It grows as bytes arrive, so that only announcing a large body takes nothing from others.
    async fn grow_to(&mut self, bytes: usize, api: &Api) -> Result<()> {
        let missing = (bytes >> 10) - self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if missing == 0 {
            return Ok(());
        }
        let all = api.body_room.get_or_init(|| Semaphore::new(api.engine.request_memory() >> 10).into());
        let more =
            timeout(WAIT_FOR_ROOM, all.clone().acquire_many_owned(missing as u32)).await.ok().and_then(Result::ok);
        let full =
            || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "there is no memory for the body now (node.memory)");
        match (&mut self.0, more.ok_or_else(full)?) {
            (Some(held), more) => held.merge(more),
            (none, more) => *none = Some(more),
        }
        Ok(())
    }
}

/// `setting` names the limit `most`. With `api`, the body takes its share of memory.
async fn read(mut body: Body, most: usize, setting: &str, api: Option<&Api>) -> Result<(Bytes, Room)> {
    let too_large = || {
        let most = units::format_size(most);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {most} (limits.{setting})"))
    };
    // The hint is the `Content-Length`, so such a body is refused unread.
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut room) = (Vec::new(), Room::default());
    let silent = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not come");
    while let Some(frame) = timeout(SILENCE, body.frame()).await.map_err(silent)? {
        let frame = frame.map_err(|error| Problem::bad_request(format!("the body cannot be read: {error}")))?;
        let Some(data) = frame.data_ref() else { continue };
        if bytes.len() + data.len() > most {
            return Err(too_large());
        }
        if let Some(api) = api {
            room.grow_to(bytes.len() + data.len(), api).await?;
        }
        bytes.extend_from_slice(data);
    }
    Ok((bytes.into(), room))
}

fn text(bytes: &[u8]) -> Result<Option<&str>> {
    match str::from_utf8(bytes) {
        Ok(text) => Ok(Some(text).filter(|text| !text.trim_ascii_start().is_empty())),
        Err(error) => Err(Problem::bad_request(format!("the body is not UTF-8 at byte {}", error.valid_up_to()))),
    }
}

/// A request with its body as it came.
pub(crate) struct Raw(pub http::Request<Bytes>, pub Room);

impl FromRequest<Arc<Api>> for Raw {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (head, body) = request.into_parts();
        let (bytes, room) = read(body, api.engine.limits().value_size, "value-size", Some(api)).await?;
        Ok(Self(http::Request::from_parts(head, bytes), room))
    }
}

impl Describe for Raw {
    fn describe(operation: &mut Operation) {
        operation.body::<String>("text/plain");
    }
}

/// The body, as JSON whatever its content type says. An empty one is `null`.
pub(crate) struct Value(pub Json, pub Room);

impl FromRequest<Arc<Api>> for Value {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let limits = api.engine.limits();
        let (bytes, room) = read(request.into_body(), limits.value_size, "value-size", Some(api)).await?;
        Ok(Self(text(&bytes)?.map_or(Ok(Json::NULL), |text| limits.parse_value("the body", text))?, room))
    }
}

impl Describe for Value {
    fn describe(operation: &mut Operation) {
        operation.body::<Json>("application/json");
    }
}

/// A body that is a map with the fields of `T`. An empty one has none.
pub(crate) struct Fields<T>(pub T);

impl<T: DeserializeOwned> Fields<T> {
    fn of(body: Option<Json>) -> Result<Self> {
        let body = body.filter(|body| !body.is_null()).unwrap_or_else(|| Json::object::<Name>([]));
        if body.as_object().is_none() {
            return Err(Problem::bad_request(format!("the body is {}, not a map", body.kind())));
        }
        Ok(Self(body.decode("the body")?))
    }
}

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Fields<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        Self::of(Some(Value::from_request(request, api).await?.0))
    }
}

impl<T: JsonSchema> Describe for Fields<T> {
    fn describe(operation: &mut Operation) {
        operation.body::<T>("application/json");
    }
}

/// As [`Fields`], for a whole project's processes. Only administrators send it, so it does not queue for memory.
pub(crate) struct Large<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Large<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let (bytes, _) =
            read(request.into_body(), api.engine.limits().transaction_size, "transaction-size", None).await?;
        let body = text(&bytes)?.map(Json::parse).transpose();
        Ok(Self(Fields::of(body.map_err(|error| Problem::bad_request(format!("the body {error}")))?)?.0))
    }
}

impl<T: JsonSchema> Describe for Large<T> {
    fn describe(operation: &mut Operation) {
        Fields::<T>::describe(operation);
    }
}

/// A component's file. Only administrators send one, so it does not queue for memory.
pub(crate) struct Wasm(pub Bytes);

impl FromRequest<Arc<Api>> for Wasm {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        Ok(Self(read(request.into_body(), api.engine.limits().component_size, "component-size", None).await?.0))
    }
}

impl Describe for Wasm {
    fn describe(operation: &mut Operation) {
        operation.binary_body("application/octet-stream");
    }
}
