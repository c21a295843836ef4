//! Giving a running engine another version.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use sprag_definition::Source;

use crate::{
    Actor, Builder, Bytes, Diagnostic, Engine, EngineError, Error, Grants, Name,
    builder::Setup,
    check::{self, Checked},
    project::{Component, Origin, Place},
};

const RESTART: &str = "the node's sprag.toml has changes besides its components, which count only after a restart";

/// The processes and components of a version. Grants are no part of it.
///
/// See [`Engine::deploy`] for an example.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// The text of each process file, by its path.
    pub processes: BTreeMap<String, String>,
    /// The content of each component's `.wasm` file, by the component's name.
    pub components: BTreeMap<Name, Bytes>,
}

/// What a deployment came to.
///
/// See [`Engine::deploy`] for an example.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Deployed {
    /// The hash of the version, which is now the newest.
    pub version: String,
    /// Whether another one was the newest.
    pub changed: bool,
    /// What checking found.
    pub warnings: Vec<Diagnostic>,
}

impl Engine {
    /// Checks these files, and makes them the newest version. Running instances stay on theirs.
    ///
    /// They take the place of the project's files. What the builder added stays, unless they have its name. The
    /// project's own `sprag.toml` is read again for the components' grants, which then hold for every version.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let mut files = Project::load("shop")?.files()?;
    /// files.processes.insert("processes/hello.yaml".into(), "process: hello\noutput: hi".into());
    /// assert!(engine.deploy(files, &Actor::admin()).await?.changed);
    /// assert_eq!(engine.run::<String>("hello", &()).await?, "hi");
    /// # }
    /// ```
    pub async fn deploy(&self, files: Files, by: &Actor) -> Result<Deployed, Error> {
        self.deploy_with(&*self.0.builder.lock().await, files, by).await
    }

    pub(crate) async fn deploy_with(&self, builder: &Builder, files: Files, by: &Actor) -> Result<Deployed, Error> {
        let Self(opened) = self;
        let mut setup = builder.set_up().await.map_err(|unreadable| Error::Project(vec![*unreadable]))?;
        let grants = setup.linker.grants.read().clone();
        if setup.project.as_ref().is_some_and(|project| project.settings != opened.settings) {
            setup.diagnostics.push(Diagnostic::warning(RESTART, "sprag.toml", "", 0..0));
        }
        (setup.config, setup.linker) = (opened.config.clone(), opened.linker.clone());
        setup.take_files(files);
        let Checked { report, version } = check::all(&mut setup).await;
        let Some(version) = version else {
            let needs_restart = report.diagnostics.iter().any(|found| found.message == RESTART);
            let advise = |found: Diagnostic| match needs_restart && found.message.starts_with("unknown queue") {
                true => found.with_help(RESTART),
                false => found,
            };
            return Err(Error::Project(report.diagnostics.into_iter().map(advise).collect()));
        };
        let (mut warnings, before) = (report.diagnostics, self.process_names().await?);
        let removed = before.iter().filter(|name| !version.1.processes.contains_key(*name));
        let gone = |name| format!("the process `{name}` is not in this version, so it can no longer be started");
        warnings.extend(removed.map(|name| Place::in_deployment(name).warning(gone(name))));
        *opened.linker.grants.write() = grants;
        let (version, changed) = self.install(version, Some(&by.name)).await?;
        tracing::info!(version, changed, by = by.name.as_str(), "a version is deployed");
        Ok(Deployed { version, changed, warnings })
    }

    /// Keeps a component's file in the store, once it has compiled, and returns its SHA-256 digest in hexadecimal.
    /// [`component`](crate::EngineCore::component) gives it back, for a deployment that is put together in parts.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.upload(std::fs::read("ledger.wasm")?).await?.len(), 64);
    /// assert!(engine.upload("not a component").await.is_err());
    /// # }
    /// ```
    pub async fn upload(&self, component: impl Into<Bytes>) -> Result<String, EngineError> {
        let bytes = component.into();
        self.describe_plugin(bytes.clone()).await?;
        self.store_component(bytes).await
    }
}

impl Setup {
    fn take_files(&mut self, Files { processes, mut components }: Files) {
        self.is_sent = true;
        self.processes.retain(|own| !processes.contains_key(&own.path));
        self.processes.extend(processes.into_iter().map(|(path, text)| Source { path, text }));
        self.components.retain_mut(|declared| {
            match (&mut declared.origin, components.remove(&declared.name)) {
                #[cfg(feature = "registry")]
                (Origin::Plugin { sent, .. }, file) => *sent = file,
                (origin, Some(file)) => *origin = Origin::Memory(file),
                (_, None) => {}
            }
            !matches!(declared.origin, Origin::File(_) | Origin::Unknown)
        });
        for (name, file) in components {
            let place = Place::in_deployment(&name);
            self.diagnostics.push(
                place.warning(format!("the node's sprag.toml has no component `{name}`, so it is granted nothing")),
            );
            let undeclared = [Component::new(name, Origin::Memory(file), Grants::default(), place)];
            self.diagnostics.extend(check::declarations(&undeclared, &[]));
            self.components.extend(undeclared);
        }
    }
}
