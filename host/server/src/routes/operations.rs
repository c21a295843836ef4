//! What administrators do to an instance. History names the token's owner, even one who acts for another user.

use serde::Deserialize;
use sprag::Repair;

use super::Api;
use crate::{
    access::{Admin, Caller},
    extract::{Fields, Nothing, Path, Query},
    response::{Result, ok},
};

pub(super) async fn repair(
    api: Api,
    caller: Caller<Admin>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
    Fields(repair): Fields<Repair>,
) -> Result {
    ok(&api.engine.repair(&id, repair, &caller.owner).await?)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Reprocess {
    latest: bool,
}

pub(super) async fn reprocess(
    api: Api,
    caller: Caller<Admin>,
    Path([id]): Path<1>,
    Query(query): Query<Reprocess>,
    Fields(body): Fields<Reprocess>,
) -> Result {
    ok(&api.engine.reprocess(&id, query.latest || body.latest, &caller.owner).await?)
}

/// Handlers for the engine's methods that take nothing more.
macro_rules! operations {
    ($($name:ident),*) => {$(
        pub(super) async fn $name(api: Api, caller: Caller<Admin>, Path([id]): Path<1>, _: Query<Nothing>) -> Result {
            ok(&api.engine.$name(&id, &caller.owner).await?)
        }
    )*};
}

operations!(migrate, suspend, resume, cancel, terminate);
