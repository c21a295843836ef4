//! The project in the current folder: building, checking and opening it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use sprag::{
    Builder, Diagnostic, Duty, Engine, Name, PluginOptions, Plugins, Project, Report, Severity,
    registry::{Plugin, Reference},
};
use tokio::process::Command;

use crate::{
    exit::{Failure, Result},
    print,
};

static PLUGIN_OPTIONS: OnceLock<PluginOptions> = OnceLock::new();
/// How many bytes of each plugin have come, and how many it has.
static DOWNLOADS: Mutex<BTreeMap<Reference, (u64, u64)>> = Mutex::new(BTreeMap::new());

/// Its `.sprag` folder. A running server is found there even while `sprag.toml` is broken.
pub fn data_dir() -> &'static Path {
    Path::new(".sprag")
}

/// Commands decide for themselves when instances begin to run.
pub fn builder() -> Builder {
    Engine::builder().project(".").duty(Duty::Nothing).plugins(plugin_options())
}

/// Says how every part of this command gets plugins.
pub fn get_plugins(locked: bool, offline: bool) {
    let note = |reference: &Reference, done, size| _ = downloads().insert(reference.clone(), (done, size));
    PLUGIN_OPTIONS.get_or_init(|| PluginOptions { locked, offline, cache_dir: None, progress: Some(Arc::new(note)) });
}

fn plugin_options() -> PluginOptions {
    PLUGIN_OPTIONS.get().cloned().unwrap_or_default()
}

fn downloads() -> MutexGuard<'static, BTreeMap<Reference, (u64, u64)>> {
    DOWNLOADS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn plugins(project: &Project) -> Result<Plugins> {
    project.plugins(&plugin_options()).map_err(explain)
}

/// Gets the plugins that it has from registries.
pub async fn fetch(project: &Project) -> Result<BTreeMap<Name, Plugin>> {
    compiling(plugins(project)?.fetch()).await.map_err(explain)
}

pub fn load() -> Result<Project> {
    Project::load(".").map_err(explain)
}

pub async fn check() -> Report {
    compiling(builder().check()).await
}

/// Opens the store, and deploys the files.
pub async fn open() -> Result<Engine> {
    compiling(Box::pin(builder().open())).await.map_err(explain)
}

pub async fn open_as_stored() -> Result<Engine> {
    builder().open_as_stored().await.map_err(explain)
}

/// Opens the store as it is, if other nodes are running on it. This folder's files may be older than their version.
pub async fn join_cluster() -> Result<Option<Engine>> {
    if !Project::load(".").is_ok_and(|project| project.has_shared_store()) {
        return Ok(None);
    }
    let engine = open_as_stored().await?;
    if !engine.nodes(&Default::default()).await.map_err(Failure::failed)?.items.is_empty() {
        return Ok(Some(engine));
    }
    engine.close(Default::default()).await.map(|()| None).map_err(Failure::failed)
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
    let describe = async || {
        let downloads = downloads();
        let going = downloads.iter().filter(|(_, (done, size))| done < size);
        let going = going.map(|(reference, (done, size))| format!("{} {}%", reference.name(), done * 100 / size));
        match going.collect::<Vec<_>>().join(", ") {
            going if going.is_empty() => "Loading components, which is slow only when they change".into(),
            going => format!("Downloading {going}"),
        }
    };
    print::watching(work, describe).await
}
