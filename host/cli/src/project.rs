//! The project in the current folder: building, checking and opening it.

use std::{collections::BTreeSet, io, path::Path, process::Stdio};

use sprag::{Builder, Diagnostic, Duty, Engine, Project, Report, Severity};
use tokio::process::Command;

use crate::{
    exit::{Failure, Result},
    print,
};

/// Its `.sprag` folder. A running server is found there even while `sprag.toml` is broken.
pub fn data_dir() -> &'static Path {
    Path::new(".sprag")
}

/// Commands decide for themselves when instances begin to run.
fn builder() -> Builder {
    Engine::builder().project(".").duty(Duty::Nothing)
}

pub fn load() -> Result<Project> {
    Project::load(".").map_err(explain)
}

pub async fn check() -> Report {
    compiling(builder().check()).await
}

/// Opens the store, and deploys the files.
pub async fn open() -> Result<Engine> {
    compiling(builder().open()).await.map_err(explain)
}

pub async fn open_as_stored() -> Result<Engine> {
    builder().open_as_stored().await.map_err(explain)
}

/// Runs each distinct `build` command once.
pub async fn build() -> Result<()> {
    let project = load()?;
    let mut done = BTreeSet::new();
    for (component, command) in project.builds().into_iter().filter(|(_, command)| done.insert(*command)) {
        print::note(format_args!("$ {command}"));
        let mut shell = Command::new("sh");
        shell
            .args(["-c", command])
            .current_dir(project.dir())
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .kill_on_drop(true);
        let failed = |why| Failure::failed(format!("the `build` command of `{component}` failed: {why}"));
        let status = shell.status().await.map_err(|error| failed(error.to_string()))?;
        if !status.success() {
            return Err(failed(status.to_string()));
        }
    }
    Ok(())
}

/// The failure that these amount to, if they are more than warnings.
pub fn has_errors(diagnostics: &[Diagnostic]) -> Option<Failure> {
    match diagnostics.iter().filter(|found| found.severity == Severity::Error).count() {
        0 => None,
        1 => Some(Failure::refused("the project has an error")),
        count => Some(Failure::refused(format!("the project has {count} errors"))),
    }
}

pub fn explain(error: sprag::Error) -> Failure {
    match &error {
        sprag::Error::Project(diagnostics) => {
            print::diagnostics(diagnostics);
            has_errors(diagnostics).unwrap_or_else(|| Failure::refused(&error))
        }
        _ if error.is_bad_input() => Failure::refused(error),
        _ => Failure::failed(error),
    }
}

pub async fn compiling<T>(work: impl Future<Output = T>) -> T {
    print::watching(work, async || "Compiling components, which is needed only when they change".into()).await
}
