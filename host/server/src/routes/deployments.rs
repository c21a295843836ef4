//! Versions: what the newest has, and adding one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag::{Deployed, Deployment, Files, Found, Installed, Name, Outline, Page};
use sprag_diagram::Diagram;

use super::Api;
use crate::{
    access::{Admin, Caller, Reader, Viewer},
    body::{Large, Wasm},
    extract::{Nothing, PageQuery, Path, Query},
    response::{Problem, Reply, Result, media},
};

pub(super) async fn processes(
    api: Api,
    _: Caller<Reader>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<Outline>>> {
    Ok(Reply(api.engine.processes(&page.into()).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VersionQuery {
    /// The hash of a version, in place of the newest.
    version: Option<String>,
}

pub(super) async fn process(
    api: Api,
    _: Caller<Reader>,
    Path([name]): Path<1>,
    Query(VersionQuery { version }): Query<VersionQuery>,
) -> Result<Reply<Outline>> {
    Ok(Reply(match version {
        Some(version) => api.engine.process_in(&version, &name).await?,
        None => api.engine.process(&name).await?,
    }))
}

pub(super) async fn diagram(
    api: Api,
    caller: Caller<Reader>,
    name: Path<1>,
    version: Query<VersionQuery>,
) -> Result<Reply<Diagram>> {
    let Reply(outline) = process(api, caller, name, version).await?;
    tokio::task::spawn_blocking(move || Reply(Diagram::of(&outline))).await.map_err(Problem::internal)
}

pub(super) async fn components(api: Api, _: Caller<Viewer>, _: Query<Nothing>) -> Result<Reply<Page<Installed>>> {
    Ok(Reply(Page { items: Box::pin(api.engine.components()).await?, next: None }))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SearchQuery {
    /// Words that must all be in a plugin's name, description or activities.
    words: String,
}

pub(super) async fn catalogue(api: Api, _: Caller<Viewer>, Query(query): Query<SearchQuery>) -> Result<Reply<Found>> {
    Ok(Reply(Box::pin(api.engine.search_catalogues(&query.words)).await?))
}

pub(super) async fn list(
    api: Api,
    _: Caller<Viewer>,
    Query(page): Query<PageQuery>,
) -> Result<Reply<Page<Deployment>>> {
    Ok(Reply(api.engine.deployments(&page.into()).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Version {
    /// The text of each process file, by its path.
    processes: BTreeMap<String, String>,
    /// The digest of each component, by its name. The node must have it already.
    #[serde(default)]
    components: BTreeMap<Name, String>,
}

pub(super) async fn deploy(
    api: Api,
    caller: Caller<Admin>,
    _: Query<Nothing>,
    Large(Version { processes, components }): Large<Version>,
) -> Result<Reply<Deployed>> {
    let mut files = Files { processes, ..Files::default() };
    for (name, digest) in components {
        files.components.insert(name, api.engine.component(&digest).await?);
    }
    Ok(Reply(Box::pin(api.engine.deploy(files, &caller.owner)).await?))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Uploaded {
    /// The file's SHA-256 digest, in hexadecimal.
    digest: String,
}

pub(super) async fn upload(
    api: Api,
    _: Caller<Admin>,
    _: Query<Nothing>,
    Wasm(bytes): Wasm,
) -> Result<Reply<Uploaded>> {
    Ok(Reply(Uploaded { digest: api.engine.upload(bytes).await? }))
}

media!(ComponentFile, "application/wasm");

pub(super) async fn component(
    api: Api,
    _: Caller<Admin>,
    Path([digest]): Path<1>,
    _: Query<Nothing>,
) -> Result<ComponentFile> {
    Ok(ComponentFile(api.engine.component(&digest).await?.into()))
}
