//! Describing an engine, and opening it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use sprag_definition::{JAVASCRIPT, Source};
use sprag_engine::{Clock, Options};
use sprag_types::Activity;

use crate::{
    Bytes, Context, Diagnostic, Duty, Engine, EngineCore, EngineError, Error, Fault, Grants, Limits, Name, Project,
    Report, Sandbox, Store, archive, blocking,
    check::{self, Checked},
    engine::Opened,
    linker::Linker,
    memory::Memory,
    native::Native,
    project::{Component, Config, Origin, Place},
    sandbox::LazySandbox,
    storage,
};

/// What an engine is to be made from: a project, things in memory, or both.
///
/// ```
/// # sprag_doc_shop::example! {
/// let engine = Engine::builder()
///     .project("shop")
///     .activity_timeout(Duration::from_secs(5))
///     .limits(Limits { value_size: 64 << 10, ..Limits::default() })
///     .duty(Duty::Instances)
///     .open()
///     .await?;
/// assert_eq!(engine.run::<u32>("quote", &json!({ "price": 2, "count": 3 })).await?, 6);
/// # }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    project: Option<PathBuf>,
    processes: Vec<Source>,
    components: Vec<Component>,
    natives: Vec<Native>,
    activity_timeout: Option<Duration>,
    limits: Option<Limits>,
    store: Option<Arc<dyn Store>>,
    sandbox: Option<Sandbox>,
    duty: Option<Duty>,
    rehearsal: Option<Rehearsal>,
    #[cfg(feature = "registry")]
    plugins: crate::PluginOptions,
    draft: Option<Project>,
}

/// What `sprag test` changes about an engine. Every step then leaves history, and nothing is archived.
#[doc(hidden)]
#[derive(Clone)]
pub struct Rehearsal {
    pub clock: Clock,
    /// Gives each activity's stand-in.
    pub stand_in: Arc<StandIn>,
}

type StandIn = dyn Fn(&Name, Arc<dyn Activity>) -> Arc<dyn Activity> + Send + Sync;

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
    /// Takes the settings, components, processes and store of the project in this folder.
    ///
    /// See [`Builder`] for an example.
    pub fn project(self, dir: impl Into<PathBuf>) -> Self {
        Self { project: Some(dir.into()), ..self }
    }

    /// Adds a process from its YAML or JSON. Messages about it name `file_name`.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let double = "process: double\noutput: ${input * 2}";
    /// let engine = Engine::builder().process("double.yaml", double).store(Arc::new(MemoryStore::new())).open().await?;
    /// assert_eq!(engine.run::<u32>("double", &21).await?, 42);
    /// # }
    /// ```
    pub fn process(mut self, file_name: impl Into<String>, text: impl Into<String>) -> Self {
        self.processes.push(Source { path: file_name.into(), text: text.into() });
        self
    }

    /// Adds a component from the content of its `.wasm` file.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let grants = Grants { state: vec!["accounts".into()], ..Grants::default() };
    /// let builder = Engine::builder().project("shop").component("ledger", std::fs::read("ledger.wasm")?, grants);
    /// assert!(!builder.check().await.has_errors());
    /// # }
    /// ```
    pub fn component(mut self, name: impl Into<Name>, bytes: impl Into<Bytes>, grants: Grants) -> Self {
        let name = name.into();
        let place = Place::in_builder("component", &name);
        self.components.push(Component::new(name, Origin::Memory(bytes.into()), grants, place));
        self
    }

    /// Adds a function of the service's own as the activity `name`, which has the form `component.activity`.
    ///
    /// Calling it is an outside call: it begins only once all that it rests on is durable, and a process that calls it
    /// is stateful. It may run again after a crash, so send [`Context::step`]'s idempotency key with its requests.
    /// Input that does not fit `I` is the fault `invalid-data`, and a panic is `trap`.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let engine = Engine::builder()
    ///     .project("shop")
    ///     .process("pay.yaml", "process: pay\nsteps: [{ call: bank.pay, with: '${input}' }]")
    ///     .activity("bank.pay", |context: Context, cents: u64| async move {
    ///         println!("paying {cents} under the key {}", context.step().idempotency_key);
    ///         Ok(())
    ///     })
    ///     .open()
    ///     .await?;
    /// engine.run::<()>("pay", &500).await?;
    /// # }
    /// ```
    pub fn activity<I, O, F>(
        mut self,
        name: impl Into<Name>,
        function: impl Fn(Context, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, Fault>> + Send + 'static,
    {
        self.natives.push(Native::new(name.into(), true, function));
        self
    }

    /// Does [`Builder::activity`] for a function that has no effect but through [`Context::state`].
    ///
    /// It need not wait for the disk, and may be run on data that a conflict or a crash then takes back.
    ///
    /// See [`State`](crate::State) for an example.
    pub fn pure_activity<I, O, F>(
        mut self,
        name: impl Into<Name>,
        function: impl Fn(Context, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, Fault>> + Send + 'static,
    {
        self.natives.push(Native::new(name.into(), false, function));
        self
    }

    /// How long a call to a native activity may take: 30 seconds by default. A step can only shorten it.
    ///
    /// See [`Builder`] for an example.
    pub fn activity_timeout(self, timeout: Duration) -> Self {
        Self { activity_timeout: Some(timeout), ..self }
    }

    /// Uses these limits in place of the project's `[limits]`.
    ///
    /// See [`Builder`] for an example.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Uses this store in place of the project's.
    ///
    /// See [`Builder::process`] for an example.
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Runs components in this sandbox, which engines can share. Its own options then bound memory and place the cache.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let shared = Sandbox::new(SandboxOptions::default())?;
    /// let tenant = || Engine::builder().sandbox(shared.clone()).store(Arc::new(MemoryStore::new())).open();
    /// let (acme, globex) = (tenant().await?, tenant().await?);
    /// acme.set_state("stock", "pen", 1.into()).await?;
    /// assert_eq!(globex.state("stock", "pen").await?, None);
    /// # }
    /// ```
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// How much the engine does without being asked: [`Duty::Everything`] by default.
    ///
    /// See [`Builder`] for an example.
    pub fn duty(self, duty: Duty) -> Self {
        Self { duty: Some(duty), ..self }
    }

    /// How plugins with `oci://` sources are got.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let no_network = PluginOptions { offline: true, ..PluginOptions::default() };
    /// Engine::builder().project("shop").plugins(no_network).open().await?;
    /// # }
    /// ```
    #[cfg(feature = "registry")]
    pub fn plugins(self, plugins: crate::PluginOptions) -> Self {
        Self { plugins, ..self }
    }

    /// Takes this in place of the project on the disk, with these files for some of its components.
    #[doc(hidden)]
    pub fn draft(self, mut project: Project, files: Vec<(Name, Bytes)>) -> Self {
        for (name, file) in files {
            let named = project.components.iter_mut().filter(|component| component.name == name);
            named.for_each(|component| component.origin = Origin::Memory(file.clone()));
        }
        Self { draft: Some(project), ..self }
    }

    pub(crate) fn without_component(mut self, name: &str) -> Self {
        self.components.retain(|component| component.name != name);
        self
    }

    #[doc(hidden)]
    pub fn rehearsal(self, rehearsal: Rehearsal) -> Self {
        Self { rehearsal: Some(rehearsal), ..self }
    }

    /// Finds all that is wrong with the settings, the components and the processes. It opens no store.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let report = Engine::builder().process("oops.yaml", "process: oops\noutput: ${totl}").check().await;
    /// assert!(report.has_errors());
    /// assert_eq!((report.diagnostics[0].line, report.diagnostics[0].message.as_str()), (2, "unknown name `totl`"));
    /// # }
    /// ```
    pub async fn check(&self) -> Report {
        match self.set_up().await {
            Ok(mut setup) => check::all(&mut setup).await.report,
            Err(unreadable) => Report { diagnostics: vec![*unreadable], processes: Vec::new() },
        }
    }

    /// Checks everything, opens the store, makes this the newest version, and takes up its duty.
    ///
    /// If checking finds an error, the store is neither touched nor created.
    ///
    /// See [`Builder`] for an example.
    pub async fn open(self) -> Result<Engine, Error> {
        let mut setup = self.set_up().await.map_err(|unreadable| Error::Project(vec![*unreadable]))?;
        let Checked { report, version } = check::all(&mut setup).await;
        let Some(version) = version else { return Err(Error::Project(report.diagnostics)) };
        let engine = self.connect(setup, report.diagnostics, storage::Missing::Create).await?;
        engine.install(version, None).await?;
        self.begin(engine).await
    }

    /// Opens the store with the versions that it has, to read or operate it.
    ///
    /// It reads `sprag.toml` alone, so the project's other files may be broken or gone, and it compiles a component
    /// only when an instance calls it. With [`Duty::Nothing`], a missing store file is created by the first write.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// Engine::builder().project("shop").open().await?.close(Duration::ZERO).await?;
    /// std::fs::remove_dir_all("shop/processes")?;
    /// let engine = Engine::builder().project("shop").open_as_stored().await?;
    /// assert_eq!(engine.process("quote").await?.mode, Mode::Stateless);
    /// # }
    /// ```
    pub async fn open_as_stored(self) -> Result<Engine, Error> {
        let setup = self.set_up().await.map_err(|unreadable| Error::Project(vec![*unreadable]))?;
        let report = Report { diagnostics: setup.diagnostics.clone(), processes: Vec::new() };
        if report.has_errors() {
            return Err(Error::Project(report.diagnostics));
        }
        let missing = if self.duty == Some(Duty::Nothing) { storage::Missing::Defer } else { storage::Missing::Create };
        self.begin(self.connect(setup, report.diagnostics, missing).await?).await
    }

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

    async fn connect(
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

    async fn begin(&self, engine: Engine) -> Result<Engine, Error> {
        engine.begin(self.duty.unwrap_or(Duty::Everything)).await?;
        Ok(engine)
    }
}
