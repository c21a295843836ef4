//! From a description to an engine's parts, and from those to the engine.

use std::{sync::Arc, time::Duration};

use parking_lot::RwLock;
use sprag_definition::{JAVASCRIPT, Source};
use sprag_engine::Options;

use super::{Builder, Rehearsal};
use crate::{
    Diagnostic, Duty, Engine, EngineCore, EngineError, Error, Grants, Limits, Project, archive, blocking, check,
    engine::Opened,
    linker::Linker,
    memory::Memory,
    native::Native,
    project::{Component, Config},
    sandbox::LazySandbox,
    storage,
};

/// What the builder and `sprag.toml` say together. No other file has been read.
pub(crate) struct Setup {
    pub project: Option<Project>,
    pub config: Arc<Config>,
    pub processes: Vec<Source>,
    pub components: Vec<Component>,
    pub natives: Vec<Native>,
    pub linker: Arc<Linker>,
    #[cfg(feature = "registry")]
    pub plugins: crate::PluginOptions,
    /// Whether it only shows what a change would do, and so must write nothing.
    #[cfg(feature = "registry")]
    pub is_draft: bool,
    /// Whether its processes are all in `processes`, and the project's folder is not read for more.
    pub is_sent: bool,
    /// What is wrong so far.
    pub diagnostics: Vec<Diagnostic>,
}

impl Builder {
    /// Fails only if `sprag.toml` cannot be read at all.
    pub(crate) async fn set_up(&self) -> Result<Setup, Box<Diagnostic>> {
        let (dir, draft) = (self.project.clone(), self.draft.clone().map(|draft| Ok((draft, Vec::new()))));
        let (project, diagnostics) = blocking(|| draft.or_else(|| dir.map(Project::read))).await.transpose()?.unzip();
        let config = project.as_ref().map(|project| project.config.clone()).unwrap_or_default();
        let limits = Arc::new(self.limits.as_ref().unwrap_or(&config.limits).clone());
        let components: Vec<_> =
            project.iter().flat_map(|project| &project.components).chain(&self.components).cloned().collect();
        let timeout = self.activity_timeout.unwrap_or(Grants::default().timeout);
        let (data_dir, memory) = (project.as_ref().map(|it| it.data_dir().to_owned()), Memory(config.node.memory));
        let sandbox = LazySandbox::new(self.sandbox.clone(), data_dir, memory, config.node.sessions.get());
        let mut linker = Linker {
            grants: RwLock::new(components.iter().map(|it| (it.name.clone(), it.grants.clone())).collect()),
            natives: [(JAVASCRIPT.into(), sandbox.scripts(limits.clone()))].into(),
            mail: config.mail.clone(),
            pacers: Default::default(),
            rehearsal: self.rehearsal.clone(),
            sandbox,
            memory,
            limits,
        };
        for native in &self.natives {
            let activity = linker.stand_in(&native.name, native.activity(linker.limits.clone(), timeout));
            linker.natives.insert(native.name.clone(), activity);
        }
        let mut diagnostics = diagnostics.unwrap_or_default();
        diagnostics.extend(check::declarations(&components, &self.natives));
        Ok(Setup {
            project,
            config,
            processes: self.processes.clone(),
            components,
            natives: self.natives.clone(),
            linker: linker.into(),
            #[cfg(feature = "registry")]
            plugins: self.plugins.clone(),
            #[cfg(feature = "registry")]
            is_draft: self.draft.is_some(),
            is_sent: false,
            diagnostics,
        })
    }

    pub(super) async fn connect(
        &self,
        setup: Setup,
        warnings: Vec<Diagnostic>,
        missing: storage::Missing,
    ) -> Result<Engine, Error> {
        let Setup { project, config, linker, .. } = setup;
        let store = match (&self.store, &project) {
            (Some(store), _) => store.clone(),
            (None, Some(project)) => storage::open(project, missing).await?,
            (None, None) => {
                return Err(Error::Setup("the engine has no store: give its builder a `project` or a `store`".into()));
            }
        };
        let mut options = Options {
            limits: Limits::clone(&linker.limits),
            name: format!("{}/{}", sysinfo::System::host_name().unwrap_or_default(), std::process::id()),
            lease: config.node.lease,
            resident: config.node.resident,
            resident_bytes: linker.memory.idle_instances(),
            sessions: config.node.sessions.get().into(),
            disk_reserve: config.store.reserve,
            soft_stop: config.soft_stop.clone(),
            archive: project.as_ref().map(archive::of),
            queues: config.queues.clone(),
            recovery: config.recovery.clone(),
            ..Options::default()
        };
        if let Some(Rehearsal { clock, .. }) = self.rehearsal.clone() {
            // Nobody sets that clock, and skipping a year should not take three million naps.
            options =
                Options { clock, nap: Duration::from_hours(365 * 24), full_history: true, archive: None, ..options };
        }
        let core = EngineCore::open(store, linker.clone(), options).await.map_err(|error| match error {
            EngineError::Store(error) => Error::Store(error),
            error => Error::Engine(error),
        })?;
        let (builder, settings) = (self.clone().into(), project.map(|project| project.settings).unwrap_or_default());
        Ok(Engine(Arc::new(Opened {
            core,
            builder,
            config,
            settings,
            linker,
            warnings,
            manifests: Default::default(),
        })))
    }

    pub(super) async fn begin(&self, engine: Engine) -> Result<Engine, Error> {
        engine.begin(self.duty.unwrap_or(Duty::Everything)).await?;
        Ok(engine)
    }
}
