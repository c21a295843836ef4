//! `graph`.

use clap::{Args, ValueEnum};
use sprag::{Json, hint};
use sprag_diagram::Diagram;

use crate::{
    exit::{Exit, Failure, Result},
    print, project,
};

#[derive(Args)]
pub struct Graph {
    /// The process
    process: String,
    /// What to print
    #[arg(long, ignore_case = true, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Mermaid,
    Svg,
}

impl Graph {
    pub(super) async fn run(self, as_json: bool) -> Result<Exit> {
        let report = project::check().await;
        print::diagnostics(&report.diagnostics);
        project::has_errors(&report.diagnostics).map_or(Ok(()), Err)?;
        let Some(outline) = report.processes.iter().find(|outline| outline.name == *self.process) else {
            let hint = hint(&self.process, report.processes.iter().map(|outline| outline.name.as_str()));
            return Err(Failure::refused(format!("there is no process `{}`{hint}", self.process)));
        };
        let diagram = Diagram::of(outline);
        match self.format {
            _ if as_json => print::json(&Json::of(&diagram).map_err(Failure::failed)?)?,
            Format::Mermaid => print::text(diagram.mermaid())?,
            Format::Svg => print::write(&(diagram.svg() + "\n")).map(drop)?,
        }
        Ok(Exit::Done)
    }
}
