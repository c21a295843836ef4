//! The node itself: its probes and its tokens.

use axum::http::{HeaderValue, StatusCode, header};
use serde::Deserialize;
use serde_json::json;
use sprag::{Actor, Name};

use super::Api;
use crate::{
    access::{Admin, Caller},
    extract::{Fields, Nothing, Query},
    response::{Problem, Result, ok},
};

pub(super) async fn health() -> Result {
    ok(&json!({ "status": "alive" }))
}

pub(super) async fn readiness(api: Api) -> Result {
    if !api.engine.is_ready() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the node is not taking new work"));
    }
    ok(&json!({ "status": "ready" }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewToken {
    user: Name,
    #[serde(default)]
    roles: Vec<Name>,
}

pub(super) async fn create_token(
    api: Api,
    _: Caller<Admin>,
    _: Query<Nothing>,
    Fields(NewToken { user, roles }): Fields<NewToken>,
) -> Result {
    let actor = Actor { name: user, roles };
    let token = api.tokens.create(&api.engine, &actor).await?;
    let mut response = ok(&json!({ "token": token, "user": actor.name, "roles": actor.roles }))?;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}
