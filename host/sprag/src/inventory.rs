//! The components that an engine has, and those that its catalogues offer.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    ActivitySignature, Engine, EngineError, Error, Grants, Manifest, Name, Needs,
    builder::Setup,
    linker::{Builtin, Code},
    needs::is_granted,
    project::Origin,
    units,
};

/// A component of the newest version.
///
/// See [`Engine::components`] for an example.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Installed {
    /// What processes call it.
    pub name: Name,
    /// Its `source`, if the node's `sprag.toml` has one for it. That of a plugin has its version.
    pub source: Option<String>,
    /// The SHA-256 digest of its file, in hexadecimal.
    pub digest: String,
    /// The key in `[trust]` that has signed that file.
    pub signer: Option<String>,
    /// Its activities, by name.
    pub activities: BTreeMap<Name, ActivitySignature>,
    /// What it asks for, and what it is given.
    pub grants: Vec<Grant>,
    /// What one call may use.
    pub memory: String,
    /// How long one call may take.
    pub timeout: String,
    /// How often calls may begin.
    pub rate: Option<String>,
}

/// A grant, without any value that a setting or secret has.
///
/// See [`Engine::components`] for an example.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Grant {
    /// The key of `sprag.toml` that gives it.
    pub kind: &'static str,
    /// The bucket, origin, directory or name.
    pub name: String,
    /// Whether the component asks for it.
    pub asked: bool,
    /// Whether it has it.
    pub given: bool,
}

/// What a search of the project's catalogues came to.
///
/// See [`Engine::search_catalogues`] for an example.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Found {
    /// How many catalogues the project names.
    pub catalogues: usize,
    /// The best hundred.
    pub plugins: Vec<Offer>,
    /// Why each that could not be read could not.
    pub failures: Vec<String>,
}

/// A plugin in a catalogue, whose word all of this is.
///
/// See [`Engine::search_catalogues`] for an example.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Offer {
    /// What to give `sprag plugin add`.
    pub reference: String,
    /// What it is for.
    pub description: Option<String>,
    /// Its newest versions.
    pub versions: Vec<String>,
    /// Its activities.
    pub activities: Vec<Name>,
    /// What it asks for.
    pub grants: Vec<Grant>,
    /// Whether it has a signature, by anyone.
    pub signed: bool,
}

fn compare(needs: &Needs, grants: &Grants) -> Vec<Grant> {
    let asked = needs.each().map(|(kind, name)| Grant {
        kind,
        name: name.into(),
        asked: true,
        given: is_granted(grants, kind, name),
    });
    let given: [(_, Vec<&String>); 6] = [
        ("state", grants.state.iter().collect()),
        ("http", grants.http.iter().collect()),
        ("networks", grants.networks.iter().collect()),
        ("dirs", grants.dirs.keys().collect()),
        ("settings", grants.settings.keys().collect()),
        ("secrets", grants.secrets.keys().collect()),
    ];
    let given = given.into_iter().flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name.as_str())));
    let unasked = given.filter(|given| needs.each().all(|asked| asked != *given));
    asked.chain(unasked.map(|(kind, name)| Grant { kind, name: name.into(), asked: false, given: true })).collect()
}

impl Engine {
    /// The components of the newest version, by name.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.install_plugin("ledger", std::fs::read("ledger.wasm")?, Grants::default(), &Actor::admin()).await?;
    /// let grant = &engine.components().await?[0].grants[0];
    /// assert_eq!((grant.kind, &*grant.name, grant.asked, grant.given), ("state", "accounts", true, false));
    /// # }
    /// ```
    pub async fn components(&self) -> Result<Vec<Installed>, EngineError> {
        // A `sprag.toml` that has been broken since it was deployed only leaves the sources unknown.
        let (setup, mut all) = (self.read_setup().await.ok(), Vec::new());
        let signers = signers(setup.as_ref()).await;
        for (name, digest) in self.component_digests().await? {
            let Manifest { activities, needs } = self.manifest(&digest).await?;
            let grants = self.0.linker.grants.read().get(&name).cloned().unwrap_or_default();
            all.push(Installed {
                source: setup.as_ref().and_then(|setup| source(setup, &name)),
                signer: signers.get(&digest).cloned(),
                grants: compare(&needs, &grants),
                memory: units::format_size(grants.memory),
                timeout: units::format_duration(grants.timeout),
                rate: grants.rate.map(Into::into),
                name,
                digest,
                activities,
            });
        }
        Ok(all)
    }

    /// The plugins in `[registry] catalogues` that have all these words. Without the feature `registry`, there are none.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.search_catalogues("pdf invoice").await?.catalogues, 0);
    /// # }
    /// ```
    pub async fn search_catalogues(&self, words: &str) -> Result<Found, Error> {
        search(self.read_setup().await?, words).await
    }

    async fn read_setup(&self) -> Result<Setup, Error> {
        let builder = self.0.builder.lock().await.clone();
        builder.set_up().await.map_err(|unreadable| Error::Project(vec![*unreadable]))
    }

    async fn manifest(&self, digest: &str) -> Result<Manifest, EngineError> {
        if let Some(known) = self.0.manifests.lock().get(digest) {
            return Ok(known.clone());
        }
        let bytes = self.component(digest).await?;
        let manifest = match Builtin::named(&bytes) {
            Some(builtin) => Code::Builtin(builtin).manifest(),
            None => self.describe_plugin(bytes).await?,
        };
        Ok(self.0.manifests.lock().entry(digest.into()).or_insert(manifest).clone())
    }
}

fn source(setup: &Setup, name: &Name) -> Option<String> {
    match &setup.components.iter().find(|component| component.name == *name)?.origin {
        Origin::File(path) => Some(path.strip_prefix(setup.linker.dir()).unwrap_or(path).display().to_string()),
        Origin::Builtin(builtin) => Some(builtin.source().into()),
        #[cfg(feature = "registry")]
        Origin::Plugin { source, .. } => Some(source.to_string()),
        Origin::Memory(_) | Origin::Unknown => None,
    }
}

/// The key that has signed each pinned and cached plugin, by the digest of its file.
#[cfg(feature = "registry")]
async fn signers(setup: Option<&Setup>) -> BTreeMap<String, String> {
    use sha2::{Digest, Sha256};
    let Some(Setup { project: Some(project), plugins, .. }) = setup.filter(|it| it.config.trust.is_some()) else {
        return BTreeMap::new();
    };
    let options = crate::PluginOptions { locked: true, offline: true, progress: None, ..plugins.clone() };
    let plugins = async { project.plugins(&options)?.fetch().await }.await.unwrap_or_default();
    plugins.into_values().filter_map(|it| Some((hex::encode(Sha256::digest(&it.component)), it.signer?))).collect()
}

#[cfg(feature = "registry")]
async fn search(Setup { project, plugins, .. }: Setup, words: &str) -> Result<Found, Error> {
    let Some(project) = project else { return Ok(Found::default()) };
    let (places, plugins) = (project.catalogues(), project.plugins(&plugins)?);
    let (listings, failures) = plugins.registries().search(places, project.dir(), &[words.into()]).await;
    let offers = listings.into_iter().take(100).map(|listing| Offer {
        reference: listing.reference.to_string(),
        description: listing.description,
        versions: listing.versions,
        activities: listing.activities.into_iter().flatten().map(|(name, _)| name).collect(),
        grants: compare(&listing.needs.unwrap_or_default(), &Grants::default()),
        signed: listing.signed,
    });
    let failures = failures.iter().map(ToString::to_string).collect();
    Ok(Found { catalogues: places.len(), plugins: offers.collect(), failures })
}

#[cfg(not(feature = "registry"))]
async fn signers(_: Option<&Setup>) -> BTreeMap<String, String> {
    BTreeMap::new()
}

#[cfg(not(feature = "registry"))]
async fn search(_: Setup, _: &str) -> Result<Found, Error> {
    Ok(Found::default())
}
