//! `deploy`.

use clap::Args;
use http::Method;
use sha2::{Digest, Sha256};
use sprag::{Bytes, Json};

use super::Common;
use crate::{
    client::{Client, Request},
    exit::{Exit, Failure, Result},
    print, project,
};

#[derive(Args)]
pub struct Deploy {
    /// Build the components first
    #[arg(long)]
    build: bool,
}

impl Deploy {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        if self.build {
            project::build().await?;
        }
        let project = project::load()?;
        let mut files = project.files().map_err(project::explain)?;
        // The node's own `sprag.lock` may be older, or it may reach no registry.
        files.components.extend(project::fetch(&project).await?.into_iter().map(|(name, it)| (name, it.component)));
        common
            .quietly(async |client| {
                let mut components = Vec::new();
                for (name, file) in files.components {
                    let uploaded =
                        print::watching(upload(client, file), async || format!("Uploading and compiling {name}")).await;
                    let named = |failure: Failure| Failure {
                        message: format!("the component `{name}`: {}", failure.message),
                        ..failure
                    };
                    components.push((name.clone(), uploaded.map_err(named)?.into()));
                }
                let processes = Json::object(files.processes.into_iter().map(|(path, text)| (path, text.into())));
                let version = Json::object([("processes", processes), ("components", Json::object(components))]);
                let request = Request::post(&["deployments"]).body(version);
                report(&print::watching(client.send(&request), async || "Checking".into()).await?, common)
            })
            .await
    }
}

/// Sends a component unless the node has it, and returns its digest.
async fn upload(client: &Client, file: Bytes) -> Result<String> {
    let digest = hex::encode(Sha256::digest(&file));
    // The answer to `HEAD` has no body to say what is wrong, so the upload is left to find that out.
    if client.open(&Request::new(Method::HEAD, &["components", &digest])).await.is_err() {
        client.send(&Request::post(&["components"]).component(file)).await?;
    }
    Ok(digest)
}

fn report(deployed: &Json, common: &Common) -> Result<()> {
    let field = |value: &Json, name| value.get(name).map(|it| it.plain().into_owned());
    for warning in deployed.get("warnings").and_then(Json::as_array).into_iter().flatten() {
        let [file, line, message] = ["file", "line", "message"].map(|name| field(warning, name).unwrap_or_default());
        print::warning(format_args!("{file}:{line}: {message}"));
    }
    if deployed.get("changed").and_then(Json::as_bool) == Some(false) {
        print::note("The files have not changed, so there is no new version. Grants are as sprag.toml has them now.");
    }
    if common.json { print::json(deployed) } else { print::text(field(deployed, "version").unwrap_or_default()) }
}
