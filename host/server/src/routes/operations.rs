//! What administrators do to an instance. History names the token's owner, even one who acts for another user.

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{Instance, Repair};

use super::Api;
use crate::{
    access::{Admin, Caller},
    body::Fields,
    extract::{Nothing, Path, Query},
    response::{Reply, Result},
};

pub(super) async fn repair(
    api: Api,
    caller: Caller<Admin>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
    Fields(repair): Fields<Repair>,
) -> Result<Reply<Instance>> {
    Ok(Reply(api.engine.repair(&id, repair, &caller.owner).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Reprocess {
    /// Whether to move it to the newest version first.
    latest: bool,
}

pub(super) async fn reprocess(
    api: Api,
    caller: Caller<Admin>,
    Path([id]): Path<1>,
    Query(query): Query<Reprocess>,
    Fields(body): Fields<Reprocess>,
) -> Result<Reply<Instance>> {
    Ok(Reply(api.engine.reprocess(&id, query.latest || body.latest, &caller.owner).await?))
}

/// Handlers for the engine's methods that take nothing more.
macro_rules! operations {
    ($($name:ident),*) => {$(
        pub(super) async fn $name(api: Api, caller: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result<Reply<Instance>> {
            Ok(Reply(api.engine.$name(&id, &caller.owner).await?))
        }
    )*};
}

operations!(migrate, suspend, resume, interrupt, cancel, terminate);
