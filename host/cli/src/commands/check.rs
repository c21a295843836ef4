//! `check` and `build`.

use clap::Args;
use sprag::Json;

use super::Common;
use crate::{
    exit::{Exit, Failure, Result},
    print, project,
};

#[derive(Args)]
pub struct Check {
    /// Build the components first
    #[arg(long)]
    build: bool,
}

impl Check {
    pub(super) async fn run(self, common: &Common) -> Result<Exit> {
        if self.build {
            project::build().await?;
        }
        check(common, |report| report.processes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n")).await
    }
}

pub(super) async fn build(common: &Common) -> Result<Exit> {
    project::build().await?;
    check(common, |_| String::new()).await
}

async fn check(common: &Common, describe: impl FnOnce(&sprag::Report) -> String) -> Result<Exit> {
    let report = project::check().await;
    print::diagnostics(&report.diagnostics);
    if common.json {
        print::json(&Json::of(&report).map_err(Failure::failed)?)?;
    } else if let Some(text) = Some(describe(&report)).filter(|text| !text.is_empty()) {
        print::text(text)?;
    }
    project::has_errors(&report.diagnostics).map_or(Ok(Exit::Done), Err)
}
