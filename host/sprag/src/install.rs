//! Giving a running engine a plugin that its project does not have, such as a customer's.

use crate::{
    Actor, Builder, Bytes, Deployed, Engine, EngineError, Error, Files, Grants, Manifest, Name, linker::Builtin,
};

impl Engine {
    /// What a component says of itself: its activities, and the grants that it asks for. It is run with none.
    ///
    /// See [`Engine::install_plugin`] for an example.
    pub async fn describe_plugin(&self, component: impl Into<Bytes>) -> Result<Manifest, EngineError> {
        let loaded = self.0.linker.load(component.into()).await;
        loaded.map(|component| component.manifest().clone()).map_err(|error| EngineError::Invalid(error.to_string()))
    }

    /// Deploys the newest version again with this component, which replaces any that the service has given this name.
    ///
    /// It is refused if that would break a process, or if `sprag.toml` has the name. From then on it is as if
    /// [`Builder::component`] had added it, so a service that opens its engine again adds it there.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let (uploaded, by) = (Bytes::from(std::fs::read("ledger.wasm")?), Actor::admin());
    /// let asked = engine.describe_plugin(uploaded.clone()).await?.needs;
    /// assert_eq!(asked.state, ["accounts"]);
    /// let grants = Grants { state: asked.state, memory: 32 << 20, timeout: Duration::from_secs(2), ..Grants::default() };
    /// engine.install_plugin("ledger", uploaded, grants, &by).await?;
    ///
    /// let mut files = engine.files().await?;
    /// let charge = "process: charge\nsteps: [{ call: ledger.charge, with: { account: ada, amount: 0 } }]";
    /// files.processes.insert("charge.yaml".into(), charge.into());
    /// engine.deploy(files, &by).await?;
    /// assert!(engine.remove_plugin("ledger", &by).await.is_err());
    /// # }
    /// ```
    pub async fn install_plugin(
        &self,
        name: impl Into<Name>,
        component: impl Into<Bytes>,
        grants: Grants,
        by: &Actor,
    ) -> Result<Deployed, Error> {
        let (name, component) = (name.into(), component.into());
        self.redeploy(&name, by, |others| others.component(name.clone(), component, grants)).await
    }

    /// Deploys the newest version again without this component, unless a process calls it. Instances that are running
    /// keep it, with its grants.
    ///
    /// See [`Engine::install_plugin`] for an example.
    pub async fn remove_plugin(&self, name: &str, by: &Actor) -> Result<Deployed, Error> {
        if !self.files().await?.components.contains_key(name) {
            return Err(EngineError::NotFound(format!(
                "there is no component `{:.100}`",
                name.escape_debug().to_string()
            ))
            .into());
        }
        self.redeploy(name, by, |others| others).await
    }

    /// The processes and components of the newest version.
    ///
    /// See [`Engine::install_plugin`] for an example.
    pub async fn files(&self) -> Result<Files, EngineError> {
        let (sources, parts) = self.newest_contents().await?;
        let parts = parts.into_iter().filter(|part| Builtin::named(&part.bytes).is_none());
        Ok(Files {
            processes: sources.into_iter().map(|source| (source.path, source.text)).collect(),
            components: parts.map(|part| (part.name, part.bytes)).collect(),
        })
    }

    async fn redeploy(&self, name: &str, by: &Actor, add: impl FnOnce(Builder) -> Builder) -> Result<Deployed, Error> {
        let mut builder = self.0.builder.lock().await;
        let mut files = self.files().await?;
        files.components.remove(name);
        let next = add(builder.clone().without_component(name));
        let deployed = self.deploy_with(&next, files, by).await?;
        *builder = next;
        Ok(deployed)
    }
}
