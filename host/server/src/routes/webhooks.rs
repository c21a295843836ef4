//! Webhooks. Their callers have no token, so they learn nothing of an instance but what its process answers.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;
use sprag::{EngineError, Json, Name, Status};

use super::{Api, DEFAULT_WAIT};
use crate::{
    body::Raw,
    extract::Path,
    response::{Problem, Progress, Result},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Running {
    /// The instance, which goes on.
    id: Name,
}

pub(super) async fn call(api: Api, Path([name]): Path<1>, Raw(request, _room): Raw) -> Result<Progress<Json, Running>> {
    let unverified = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let instance = match api.engine.webhook(&name, request, DEFAULT_WAIT).await {
        Err(EngineError::Forbidden(why)) => return Err(unverified(why)),
        started => started?,
    };
    let (id, fault) = (instance.id, instance.fault.map(|fault| fault.name));
    match (instance.status, fault.as_deref()) {
        _ if instance.replied => Ok(Progress::Done(instance.reply)),
        (Status::Completed, _) => Ok(Progress::Done(instance.output)),
        (Status::Failed, Some("denied")) => Err(unverified("the process refuses the request".into())),
        (Status::Failed, Some("invalid-data")) => Err(Problem::bad_request("the process cannot use the request")),
        (status, _) if status.has_ended() => {
            Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("instance {id} is {status}")))
        }
        _ => Ok(Progress::Accepted(Running { id })),
    }
}
