//! `sprag plugin`.

mod catalogues;
mod changes;
mod edit;
mod grants;
mod install;
mod publish;
mod show;
mod sketch;

use std::{ffi::OsStr, path::Path};

use clap::{Arg, Command, Subcommand, builder::TypedValueParser, error::ErrorKind};
use sprag::{Bytes, Limits, Manifest, Plugins, Project, Sandbox, SandboxOptions, registry};

use crate::{
    exit::{Exit, Failure, Result},
    print, project,
};

#[derive(Subcommand)]
pub enum Plugin {
    /// Add a plugin to the project, with the grants that you confirm
    Add(install::Add),
    /// Move plugins to their newest compatible versions, and show what changes
    Update(install::Update),
    /// Take a component out of the project
    Remove(install::Remove),
    /// List the project's plugins
    List,
    /// Show a plugin's activities and what it asks for, without running it
    Inspect(show::Inspect),
    /// Look for plugins in the project's catalogues
    Search(catalogues::Search),
    /// Publish a component to a registry
    Push(publish::Push),
    /// Make a pair of keys to sign plugins with
    Keygen(publish::Keygen),
    /// Write a catalogue of plugins, with a page to browse
    Index(catalogues::Index),
}

impl Plugin {
    pub async fn run(self, as_json: bool) -> Result<Exit> {
        match self {
            Self::Add(add) => add.run(as_json).await,
            Self::Update(update) => update.run(as_json).await,
            Self::Remove(remove) => remove.run().await,
            Self::List => show::list(as_json),
            Self::Inspect(inspect) => inspect.run(as_json).await,
            Self::Search(search) => search.run(as_json).await,
            Self::Push(push) => push.run(as_json).await,
            Self::Keygen(keygen) => keygen.run(),
            Self::Index(index) => index.run().await,
        }
        .map(|()| Exit::Done)
    }
}

impl From<registry::Error> for Failure {
    /// A registry's words must not begin a line of their own.
    fn from(error: registry::Error) -> Self {
        Self::failed(print::line(&error.to_string()))
    }
}

/// Reads an argument in which a password may have been put. Unlike clap's own error, its error does not quote that.
#[derive(Clone)]
struct Unquoted<T>(fn(&str) -> Result<T, String>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Unquoted<T> {
    type Value = T;

    fn parse_ref(&self, command: &Command, argument: Option<&Arg>, value: &OsStr) -> Result<T, clap::Error> {
        value.to_str().ok_or("it is not UTF-8".into()).and_then(self.0).map_err(|why| {
            let name = argument.map(Arg::to_string).unwrap_or_default();
            let message = format!("invalid value for '{name}': {}\n", print::line(&why));
            clap::Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
        })
    }
}

/// The project here, for a command that works without one too.
fn any_project() -> Result<(Project, Plugins)> {
    let project = match Path::new("sprag.toml").exists() {
        true => project::load()?,
        false => Project::draft(".", "").map_err(project::explain)?,
    };
    project::plugins(&project).map(|plugins| (project, plugins))
}

/// Compiles components, and asks each for its manifest.
struct Describer {
    sandbox: Sandbox,
    limits: Limits,
    /// While they are held, checking the project does not compile them again.
    loaded: Vec<sprag_sandbox::Component>,
}

impl Describer {
    /// It leaves nothing in the project, which a component that turns out to be of no use must not change.
    fn new(project: &Project) -> Result<Self> {
        let cache_dir = Some(project.data_dir().join("cache")).filter(|_| project.data_dir().exists());
        let sandbox =
            Sandbox::new(SandboxOptions { cache_dir, ..SandboxOptions::default() }).map_err(Failure::failed)?;
        Ok(Self { sandbox, limits: project.limits().clone(), loaded: Vec::new() })
    }

    async fn manifest(&mut self, called: impl std::fmt::Display, component: &Bytes) -> Result<Manifest> {
        let loaded = project::compiling(self.sandbox.load(component.clone(), &self.limits)).await;
        let unusable = |error| Failure::refused(print::line(&format!("{called} cannot be loaded: {error}")));
        Ok(self.loaded.push_mut(loaded.map_err(unusable)?).manifest().clone())
    }

    async fn file(&mut self, path: &Path) -> Result<(Bytes, Manifest)> {
        let unreadable = |error| {
            Failure::refused(format!("cannot read {}: {error}", registry::without_login(&path.to_string_lossy())))
        };
        let component = sprag::read_file(path, self.limits.component_size).map_err(unreadable)?.into();
        self.manifest(path.display(), &component).await.map(|manifest| (component, manifest))
    }
}
