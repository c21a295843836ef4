//! `serve --watch`. It polls, which works the same on every system and in containers' shared folders.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sprag::{Actor, Engine, Project};
use walkdir::WalkDir;

use crate::{exit::Result, print, project};

const PERIOD: Duration = Duration::from_millis(250);

/// Folders that toolchains fill, and the one that no deployment reads.
const SKIPPED: [&str; 4] = ["target", "node_modules", "__pycache__", "tests"];

/// When each file was changed, and its size.
type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct Watcher {
    /// As it last made sense.
    project: Project,
    seen: Stamps,
    /// The files that changed during the last build.
    busy: BTreeSet<PathBuf>,
}

impl Watcher {
    pub fn new() -> Result<Self> {
        let project = project::load()?;
        Ok(Self { seen: stamps(&project), project, busy: BTreeSet::new() })
    }

    /// Follows the changes since it was made. The first build has run since then.
    pub async fn run(mut self, engine: Engine) {
        self.after_build().await;
        loop {
            let mut changed = BTreeSet::new();
            // An editor or a checkout writes several files, so this waits for a quiet moment.
            loop {
                tokio::time::sleep(PERIOD).await;
                let now = self.look().await;
                let more = self.differences(&now);
                self.seen = now;
                if more.is_empty() && !changed.is_empty() {
                    break;
                }
                changed.extend(more);
            }
            if let Err(failure) = self.deploy(&changed, &engine).await {
                print::error(format_args!("{}; the last version stays in use", failure.message));
            }
        }
    }

    async fn deploy(&mut self, changed: &BTreeSet<PathBuf>, engine: &Engine) -> Result<()> {
        let before = std::mem::replace(&mut self.project, project::load()?);
        let ([components, _], processes) = (self.project.paths(), self.project.dir().join("processes"));
        let is_source = |path: &PathBuf| {
            !(path.starts_with(&processes)
                || components.contains(path)
                || path.ends_with("sprag.toml")
                || path.ends_with("sprag.lock"))
        };
        if changed.iter().any(is_source) || before.builds() != self.project.builds() {
            let built = project::build().await;
            self.after_build().await;
            built?;
        }
        let files = self.project.files().map_err(project::explain)?;
        let deployed = engine.deploy(files, &Actor::admin()).await.map_err(project::explain)?;
        print::diagnostics(&deployed.warnings);
        Ok(())
    }

    /// Tells what a build has written from what was edited meanwhile, which calls for another.
    async fn after_build(&mut self) {
        let (now, [components, _]) = (self.look().await, self.project.paths());
        let busy = self.differences(&now);
        // What changes during two builds running is taken to be their work, or there would be no end to them.
        let products = busy.intersection(&self.busy).cloned().chain(components);
        let stamps: Vec<_> = products.filter_map(|path| Some((path.clone(), *now.get(&path)?))).collect();
        self.seen.extend(stamps);
        self.busy = busy;
    }

    async fn look(&self) -> Stamps {
        let project = self.project.clone();
        tokio::task::spawn_blocking(move || stamps(&project)).await.unwrap_or_default()
    }

    fn differences(&self, now: &Stamps) -> BTreeSet<PathBuf> {
        let differs = |path: &&PathBuf| self.seen.get(*path) != now.get(*path);
        self.seen.keys().chain(now.keys()).filter(differs).cloned().collect()
    }
}

fn stamps(project: &Project) -> Stamps {
    let [components, data] = project.paths();
    let processes = project.dir().join("processes");
    let is_watched = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_noise =
            name.starts_with(['.', '#']) || name.ends_with('~') || name.ends_with("-journal") || name.ends_with(".log");
        let is_skipped = SKIPPED.contains(&&*name) && !path.starts_with(&processes);
        !(is_noise || is_skipped || data.iter().any(|it| it == path))
    };
    let files = WalkDir::new(project.dir()).follow_links(true).into_iter();
    let files = files.filter_entry(|entry| entry.depth() == 0 || is_watched(entry.path())).flatten();
    let stamp = |path: PathBuf| {
        let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((path, (file.modified().ok()?, file.len())))
    };
    files.map(walkdir::DirEntry::into_path).chain(components).filter_map(stamp).collect()
}
