//! Describing an engine.

mod setup;

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
pub(crate) use setup::Setup;
use sprag_definition::Source;
use sprag_engine::Clock;
use sprag_types::Activity;

use crate::{
    Bytes, Context, Duty, Engine, Error, Fault, Grants, Limits, Name, Project, Report, Sandbox, Store,
    check::{self, Checked},
    native::Native,
    project::{Component, Origin, Place},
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
}
