//! A project's folder: `sprag.toml`, `processes/` and `.sprag/`.

mod component;
mod config;
mod document;
mod files;

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub(crate) use component::{Component, Origin, read_component};
pub(crate) use config::{ArchiveTable, Config, StoreUrl};
use document::Document;
pub(crate) use document::Place;
#[cfg(feature = "registry")]
pub(crate) use files::about;
pub use files::read as read_file;
pub(crate) use files::read_text;
use sprag_definition::Source;

use crate::{Diagnostic, Error, Files, Limits, check};

const CONFIG_FILE: &str = "sprag.toml";
const CONFIG_SIZE: usize = 1 << 20;

/// A folder with a `sprag.toml`, as that file describes it.
///
/// ```
/// # sprag_doc_shop::example! {
/// let project = Project::load("shop")?;
/// assert_eq!(project.data_dir(), project.dir().join(".sprag"));
/// assert_eq!((project.limits(), project.soft_stop_timeout()), (&Limits::default(), Duration::from_secs(25)));
/// assert!(project.builds().is_empty());
/// assert!(project.files()?.processes.contains_key("processes/quote.yaml"));
/// # }
/// ```
#[derive(Clone)]
pub struct Project {
    dir: PathBuf,
    data_dir: PathBuf,
    pub(crate) config: Arc<Config>,
    pub(crate) components: Vec<Component>,
    /// All that `sprag.toml` says besides its components and where those come from, to tell whether that has changed.
    pub(crate) settings: toml::Table,
}

impl Project {
    /// Reads `sprag.toml`, and nothing else. It creates nothing.
    ///
    /// See [`Project`] for an example.
    pub fn load(dir: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::if_sound(Self::read(dir.into()).map_err(|error| Error::Project(vec![*error]))?)
    }

    /// The project that the folder would be with this `sprag.toml`.
    #[doc(hidden)]
    pub fn draft(dir: impl Into<PathBuf>, text: &str) -> Result<Self, Error> {
        Self::if_sound(Self::parse(absolute(dir.into()), text))
    }

    fn if_sound((project, mut diagnostics): (Self, Vec<Diagnostic>)) -> Result<Self, Error> {
        diagnostics.extend(check::declarations(&project.components, &[]));
        if check::has_errors(&diagnostics) { Err(Error::Project(diagnostics)) } else { Ok(project) }
    }

    /// As much of the project as makes sense, and what is wrong with the rest.
    pub(crate) fn read(dir: PathBuf) -> Result<(Self, Vec<Diagnostic>), Box<Diagnostic>> {
        let dir = absolute(dir);
        let path = dir.join(CONFIG_FILE);
        if fs::metadata(&path)
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
        {
            let error = files::about(CONFIG_FILE, format!("there is no {CONFIG_FILE} in {}", dir.display()));
            return Err(error.with_help("a project is a folder with a sprag.toml, which may be empty").into());
        }
        Ok(Self::parse(dir, &files::read_text(&path, CONFIG_FILE, CONFIG_SIZE, "")?))
    }

    fn parse(dir: PathBuf, text: &str) -> (Self, Vec<Diagnostic>) {
        let mut document = Document::parse(CONFIG_FILE, text);
        let mut config: Config = document.read();
        let tables = std::mem::take(&mut config.components).into_iter();
        let components = tables.map(|(name, table)| table.into_component(name, &dir, &mut document)).collect();
        if let Some(((table, _), key)) = document.find(&["mail"]).zip(config.mail.missing_key())
            && document.find(&["mail", key]).is_none()
        {
            document.report(table.error(format!("`mail` needs `{key}`")));
        }
        if let Some((_, value)) = document.find(&["archive", "purge-after"])
            && config.archive.purge_after.is_some_and(|purge| purge < config.archive.after)
        {
            document.report(value.error("`purge-after` is shorter than `after`, before which nothing is deleted"));
        }
        let mut settings: toml::Table = text.parse().unwrap_or_default();
        settings.retain(|table, _| !["components", "registry", "trust"].contains(&table));
        let project = Self { data_dir: dir.join(".sprag"), dir, config: config.into(), components, settings };
        (project, document.into_diagnostics())
    }

    /// The project's folder, as an absolute path.
    ///
    /// See [`Project`] for an example.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Its `.sprag` folder, which may not exist yet.
    ///
    /// See [`Project`] for an example.
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// The name and `build` command of each component that has one, in the order of `sprag.toml`.
    ///
    /// See [`Project`] for an example.
    pub fn builds(&self) -> Vec<(&str, &str)> {
        let mut components: Vec<_> = self.components.iter().collect();
        components.sort_by_key(|component| component.place.offset());
        components.into_iter().filter_map(|c| Some((c.name.as_str(), c.build.as_deref()?))).collect()
    }

    /// Its `[limits]`.
    ///
    /// See [`Project`] for an example.
    pub fn limits(&self) -> &Limits {
        &self.config.limits
    }

    /// `[soft-stop] timeout`: how long running work gets when the node is asked to stop.
    ///
    /// See [`Project`] for an example.
    pub fn soft_stop_timeout(&self) -> Duration {
        self.config.soft_stop.timeout
    }

    /// Reads its processes and components, to [deploy](crate::Engine::deploy) them elsewhere. They are not checked.
    /// Plugins from registries are left out, as the engine gets those itself.
    ///
    /// See [`Project`] for an example.
    pub fn files(&self) -> Result<Files, Error> {
        let (mut files, mut errors) = (Files::default(), Vec::new());
        for component in &self.components {
            let Origin::File(path) = &component.origin else { continue };
            match read_component(component, path, self.limits().component_size) {
                Ok(bytes) => drop(files.components.insert(component.name.clone(), bytes)),
                Err(error) => errors.push(*error),
            }
        }
        files.processes.extend(self.processes(self.limits(), &mut errors).into_iter().map(|it| (it.path, it.text)));
        if errors.is_empty() { Ok(files) } else { Err(Error::Project(errors)) }
    }

    /// Reads the files under `tests/`, for `sprag test`.
    #[doc(hidden)]
    pub fn tests(&self) -> Vec<Result<Source, Box<Diagnostic>>> {
        files::definitions(&self.dir, "tests", self.limits()).collect()
    }

    /// Its components' files, and then the folders that are for data, for `serve --watch`.
    #[doc(hidden)]
    pub fn paths(&self) -> [Vec<PathBuf>; 2] {
        let files =
            self.components.iter().filter_map(|it| if let Origin::File(path) = &it.origin { Some(path) } else { None });
        let Config { store, archive, .. } = &*self.config;
        let stores = [&store.url].into_iter().chain(&archive.to);
        let stores = stores.filter_map(|url| if let StoreUrl::File(path) = url { Some(path) } else { None });
        let granted = self.components.iter().flat_map(|it| it.grants.dirs.values().map(|dir| &dir.path));
        let data = stores.chain(granted).chain([&archive.folder]).map(|path| self.dir.join(path));
        [files.cloned().collect(), data.collect()]
    }

    pub(crate) fn processes(&self, limits: &Limits, diagnostics: &mut Vec<Diagnostic>) -> Vec<Source> {
        let files = files::definitions(&self.dir, "processes", limits);
        files.filter_map(|file| file.map_err(|error| diagnostics.push(*error)).ok()).collect()
    }
}

/// The service may change its working directory while the engine runs.
fn absolute(dir: PathBuf) -> PathBuf {
    std::path::absolute(Path::new(".").join(&dir)).unwrap_or(dir)
}

/// Leaves out `sprag.toml`, whose store URL may hold a password.
impl std::fmt::Debug for Project {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Project").field("dir", &self.dir).finish_non_exhaustive()
    }
}

/// Makes sure that a project's `.sprag` folder exists, for its owner's eyes only and out of version control.
///
/// ```
/// # sprag_doc_shop::example! {
/// create_data_dir(Project::load("shop")?.data_dir())?;
/// assert_eq!(std::fs::read_to_string("shop/.sprag/.gitignore")?, "*\n");
/// # }
/// ```
pub fn create_data_dir(dir: &Path) -> io::Result<()> {
    let create = || {
        sprag_types::create_private_dir(dir)?;
        let ignore = dir.join(".gitignore");
        if !ignore.exists() {
            fs::write(ignore, "*\n")?;
            // Something else may have made the folder. Only its owner can close it, and a mounted volume has another.
            #[cfg(unix)]
            if let Err(error) = fs::set_permissions(dir, std::os::unix::fs::PermissionsExt::from_mode(0o700)) {
                tracing::warn!("{} cannot be closed to other users: {error}", dir.display());
            }
        }
        Ok(())
    };
    create()
        .map_err(|error: io::Error| io::Error::new(error.kind(), format!("cannot create {}: {error}", dir.display())))
}
