//! The node itself: its probes, stopping it, archiving and backups.

use axum::{
    body::Body,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag::{Archived, ClusterNode, Completion, Drain, NodeInfo, Page, Phase, SoftStop};
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::Api;
use crate::{
    access::{Admin, Caller, Viewer},
    body::Fields,
    extract::{Nothing, PageQuery, Query, Span},
    openapi::{Describe, Operation},
    response::{Problem, Progress, Reply, Result, media, respond},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct Probe {
    /// `alive` or `ready`.
    status: &'static str,
}

pub(super) async fn health() -> Reply<Probe> {
    Reply(Probe { status: "alive" })
}

pub(super) async fn readiness(api: Api) -> Result<Reply<Probe>> {
    if !api.engine.is_ready() {
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the node is not taking new work"));
    }
    Ok(Reply(Probe { status: "ready" }))
}

media!(Metrics, "application/openmetrics-text; version=1.0.0; charset=utf-8");

pub(super) async fn metrics(api: Api, _: Caller<Viewer>, _: Query<Nothing>) -> Result<Metrics> {
    Ok(Metrics(api.engine.metrics().into()))
}

pub(super) async fn show(api: Api, _: Caller<Viewer>, _: Query<Nothing>) -> Result<Reply<NodeInfo>> {
    Ok(Reply(api.engine.node_info()))
}

pub(super) async fn list(
    api: Api,
    _: Caller<Viewer>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<ClusterNode>>> {
    Ok(Reply(api.engine.nodes(&page.into()).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TrendQuery {
    /// How far back to go: 15 minutes unless given, and never more than a day.
    over: Option<Span>,
}

pub(super) async fn trend(api: Api, _: Caller<Viewer>, Query(query): Query<TrendQuery>) -> Result<Reply<sprag::Trend>> {
    Ok(Reply(api.engine.trend(query.over.map_or(std::time::Duration::from_secs(15 * 60), |over| over.0))))
}

pub(super) async fn soft_stop_settings(api: Api, _: Caller<Viewer>, _: Query<Nothing>) -> Result<Reply<SoftStop>> {
    Ok(Reply(api.engine.soft_stop_settings()))
}

/// What is left out is as `[soft-stop]` has it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Overrides {
    completion: Option<Completion>,
    drain: Option<Drain>,
    /// When all but open sessions and `at-most-once` calls are interrupted.
    timeout: Option<Span>,
    /// Whether open sessions are waited for past the time-out.
    finish_sessions: Option<bool>,
    /// Whether to interrupt everything now, as a second signal does.
    #[serde(default)]
    force: bool,
}

pub(super) async fn soft_stop(
    api: Api,
    caller: Caller<Admin>,
    _: Query<Nothing>,
    Fields(given): Fields<Overrides>,
) -> Result<Progress<NodeInfo>> {
    let usual = api.engine.soft_stop_settings();
    tracing::info!(by = caller.owner.name.as_str(), "a soft stop is asked for");
    api.engine.soft_stop(SoftStop {
        completion: given.completion.unwrap_or(usual.completion),
        drain: given.drain.unwrap_or(usual.drain),
        timeout: given.timeout.map_or(usual.timeout, |timeout| timeout.0),
        finish_sessions: given.finish_sessions.unwrap_or(usual.finish_sessions),
    });
    if given.force {
        api.engine.force_stop();
    }
    let node = api.engine.node_info();
    Ok(if node.phase == Phase::Stopped { Progress::Done(node) } else { Progress::Accepted(node) })
}

pub(super) async fn archive(api: Api, _: Caller<Admin>, _: Query<Nothing>) -> Result<Reply<Archived>> {
    Ok(Reply(api.engine.archive().await?))
}

/// An open file, and its size.
pub(super) struct Backup(File, u64);

impl Backup {
    const CONTENT_TYPE: &str = "application/octet-stream";
}

impl IntoResponse for Backup {
    fn into_response(self) -> Response {
        let body = Body::from_stream(ReaderStream::with_capacity(self.0, 256 << 10));
        ([(header::CONTENT_LENGTH, self.1)], respond(StatusCode::OK, Self::CONTENT_TYPE, body)).into_response()
    }
}

impl Describe for Backup {
    fn describe(operation: &mut Operation) {
        operation.answers_binary(Self::CONTENT_TYPE);
    }
}

pub(super) async fn backup(api: Api, _: Caller<Admin>, _: Query<Nothing>) -> Result<Backup> {
    // The system's temporary folder is often in memory.
    let folder = api.engine.data_dir().filter(|dir| dir.exists()).map_or_else(std::env::temp_dir, Into::into);
    let scratch =
        tempfile::Builder::new().prefix(crate::SCRATCH_PREFIX).tempdir_in(folder).map_err(Problem::internal)?;
    let path = scratch.path().join("backup.redb");
    let size = api.engine.backup(&path).await?;
    // The open file outlives its folder.
    Ok(Backup(File::open(path).await.map_err(Problem::internal)?, size))
}
