//! Users' tokens.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag::{Actor, Name, NewToken, Page, Token};

use super::Api;
use crate::{
    access::{Admin, Anyone, Caller},
    body::Fields,
    extract::{Nothing, PageQuery, Path, Query, USER},
    openapi::{Describe, Operation},
    response::{NoContent, Reply, Result},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct User {
    /// The user's name, which history records.
    #[schemars(regex(pattern = USER))]
    user: Name,
    /// `admin`, `client`, `viewer`, `delegate`, or groups for tasks.
    #[serde(default)]
    #[schemars(inner(regex(pattern = USER)))]
    roles: Vec<Name>,
}

/// No cache may keep it.
pub(super) struct Secret(NewToken);

impl IntoResponse for Secret {
    fn into_response(self) -> Response {
        ([(header::CACHE_CONTROL, "no-store")], Reply(self.0)).into_response()
    }
}

impl Describe for Secret {
    fn describe(operation: &mut Operation) {
        Reply::<NewToken>::describe(operation);
    }
}

pub(super) async fn create(api: Api, _: Caller<Admin>, _: Query<Nothing>, Fields(new): Fields<User>) -> Result<Secret> {
    Ok(Secret(api.engine.create_token(&Actor { name: new.user, roles: new.roles }).await?))
}

pub(super) async fn list(api: Api, _: Caller<Admin>, Query(page): Query<PageQuery>) -> Result<Reply<Page<Token>>> {
    Ok(Reply(api.engine.tokens(&page.into()).await?))
}

pub(super) async fn revoke(api: Api, _: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result<NoContent> {
    api.engine.revoke_token(&id).await?;
    Ok(NoContent)
}

pub(super) async fn me(caller: Caller<Anyone>, _: Query<Nothing>) -> Result<Reply<User>> {
    let Actor { name: user, roles } = caller.person().clone();
    Ok(Reply(User { user, roles }))
}
