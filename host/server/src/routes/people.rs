//! Tasks and inboxes.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag::{EngineError, InboxItem, Instance, Json, Name, Page, Task};

use super::{Api, DEFAULT_WAIT};
use crate::{
    access::{Anyone, Caller},
    body::{Fields, Value},
    extract::{CURSOR, ID, Nothing, PageQuery, Path, Query, Span},
    response::{NoContent, Problem, Reply, Result},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TasksQuery {
    /// Only those of this instance.
    instance: Option<Name>,
    /// The `next` of the page before.
    #[schemars(regex(pattern = CURSOR))]
    cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    limit: Option<NonZeroUsize>,
}

pub(super) async fn tasks(
    api: Api,
    caller: Caller<Anyone>,
    Query(query): Query<TasksQuery>,
) -> Result<Reply<Page<Task>>> {
    let TasksQuery { instance, cursor, limit } = query;
    Ok(Reply(api.engine.tasks(caller.sees_tasks_of(), instance.as_deref(), &PageQuery { cursor, limit }.into()).await?))
}

pub(super) async fn task(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<Task>> {
    Ok(Reply(api.engine.task(&id, caller.sees_tasks_of()).await?))
}

pub(super) async fn claim(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<Task>> {
    Ok(Reply(api.engine.claim(&id, caller.person()).await?))
}

pub(super) async fn release(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
) -> Result<Reply<Task>> {
    Ok(Reply(api.engine.release(&id, caller.person()).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Assignment {
    /// Its new holder.
    #[serde(alias = "user")]
    #[schemars(regex(pattern = ID))]
    to: Name,
}

pub(super) async fn assign(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
    Fields(Assignment { to }): Fields<Assignment>,
) -> Result<Reply<Task>> {
    Ok(Reply(api.engine.assign(&id, &to, caller.person()).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CompleteQuery {
    /// Whether to wait for the instance's next task, and claim it.
    claim: bool,
    /// How long to wait for that task, or else for the instance to end, stop or reply.
    wait: Option<Span>,
}

pub(super) async fn complete(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    Query(CompleteQuery { claim, wait }): Query<CompleteQuery>,
    Value(answer, _room): Value,
) -> Result<Reply<Instance>> {
    let claim_next = claim.then(|| wait.map_or(DEFAULT_WAIT, |wait| wait.0));
    let mut instance = match api.engine.complete(&id, answer.clone(), claim_next, caller.person()).await {
        Err(error @ EngineError::Invalid(_)) => {
            let form = api.engine.task(&id, Some(caller.person())).await.ok().and_then(|task| task.form);
            return Err(Problem::from(error).with_violations(form, &answer));
        }
        completed => completed?,
    };
    if let Some(Span(wait)) = wait.filter(|_| !claim) {
        // The task is completed, and the caller must hear so whatever becomes of the wait.
        instance = api.engine.instance(&instance.id, wait).await.unwrap_or(instance);
    }
    Ok(Reply(if caller.may_read_instances() { instance } else { without_data(instance) }))
}

/// Every field is named, so that a new one is not shown to everybody by default.
fn without_data(instance: Instance) -> Instance {
    Instance {
        id: instance.id,
        process: instance.process,
        version: instance.version,
        mode: instance.mode,
        status: instance.status,
        started_at: instance.started_at,
        updated_at: instance.updated_at,
        task: instance.task,
        output: Json::NULL,
        reply: Json::NULL,
        fault: None,
        variables: Json::object::<Name>([]),
        active: Vec::new(),
        started_by: None,
        parent: None,
        input: None,
        replied: false,
        archived: instance.archived,
        data_gone: false,
    }
}

pub(super) async fn inbox(
    api: Api,
    caller: Caller<Anyone>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<InboxItem>>> {
    Ok(Reply(api.engine.inbox(caller.person(), &page.into()).await?))
}

pub(super) async fn dismiss(
    api: Api,
    caller: Caller<Anyone>,
    Path([id]): Path<1>,
    _: Query<Nothing>,
) -> Result<NoContent> {
    api.engine.dismiss(&id, caller.person()).await?;
    Ok(NoContent)
}
