//! Runs Sprag's activities as sandboxed WebAssembly components.
//!
//! A [`Sandbox`] loads a [`Component`], whose exports become [`Activity`]s. Each call outside a session gets a fresh
//! instance, can do only what its [`Allowance`] lets it, and ends in a result or a fault whatever the guest does.
//!
//! Calls need a tokio runtime with its timers enabled.

mod allowance;
mod builtin_http;
mod cache;
mod call;
mod capabilities;
mod code;
mod descriptors;
mod error;
mod failure;
mod floor;
mod guest;
mod javascript;
mod lazy_table;
mod manifest;
mod memory;
mod options;
mod outbound;
mod runtime;
mod secrets;
mod ticker;

use std::{fmt, sync::Arc};

use bytes::Bytes;
use sprag_types::{Activity, Limits, Manifest};

pub use crate::{
    allowance::Allowance,
    builtin_http::{HTTP_MANIFEST, http_request},
    error::Error,
    javascript::JavaScript,
    options::Options,
    outbound::{Network, Origin, client_tls, tls_provider},
};
use crate::{cache::Cache, call::Export, code::Code, guest::Policy, runtime::Runtime};

/// One WebAssembly engine, with its pool of instances and its cache of compiled code.
///
/// Clones share all three, so several projects can run under one bound on memory. They share no state and no grants.
///
/// ```
/// # use sprag_sandbox::{Options, Sandbox};
/// let sandbox = Sandbox::new(Options { memory: 512 << 20, ..Options::default() })?;
/// let for_another_engine = sandbox.clone();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Sandbox {
    cache: Arc<Cache>,
}

impl Sandbox {
    /// Sets up the engine. This reserves address space but uses next to no memory, and touches no file.
    pub fn new(options: Options) -> Result<Self, Error> {
        let runtime = Arc::new(Runtime::new(&options)?);
        Ok(Self { cache: Arc::new(Cache::new(runtime, options.cache_dir)) })
    }

    /// Compiles a component, or finds it in the cache, and reads its manifest with no grants.
    pub async fn load(&self, bytes: Bytes, limits: &Limits) -> Result<Component, Error> {
        code::check_file(&bytes, limits)?;
        let cache = self.cache.clone();
        let compiling = tokio::task::spawn_blocking(move || cache.get_or_compile(&bytes));
        let code = compiling.await.map_err(|error| Error::Engine(error.to_string()))??;
        let manifest = Arc::new(manifest::read(&code, limits).await?);
        Ok(Component { code, manifest })
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

/// A compiled component. Its code is freed with the last clone, and the last of its activities.
#[derive(Clone)]
pub struct Component {
    code: Arc<Code>,
    manifest: Arc<Manifest>,
}

impl Component {
    /// What it says about itself.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// One of its activities, under these grants. `component_name` is what the project calls it, for messages.
    pub fn activity(
        &self,
        component_name: &str,
        activity: &str,
        allowance: Arc<Allowance>,
        limits: Arc<Limits>,
    ) -> Arc<dyn Activity> {
        self.export(format!("`{component_name}.{activity}`"), activity, allowance, limits)
    }

    fn export(&self, who: String, name: &str, allowance: Arc<Allowance>, limits: Arc<Limits>) -> Arc<dyn Activity> {
        allowance.clone().guard(Export::new(self.code.clone(), name, Policy { who, allowance, limits }))
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component").field("activities", &self.manifest.activities.keys()).finish_non_exhaustive()
    }
}
