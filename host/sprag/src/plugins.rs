//! A project's `oci://` sources: from `sprag.lock` and the cache if they can be, or else from their registries.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::PathBuf,
    sync::Arc,
};

use futures_util::future::join_all;
use sprag_registry::{
    Digest, Lock, Options, Plugin, Progress, PublicKey, Reference, Registries, default_cache_dir, replace_files,
};
use toml::de::DeTable;

use crate::{
    Diagnostic, Error, Name, Project, blocking,
    builder::Setup,
    check::has_errors,
    project::{Component, Origin, about, read_text},
};

const CONFIG_FILE: &str = "sprag.toml";
const LOCK_FILE: &str = "sprag.lock";

/// How a project gets its plugins. By default, one that is not pinned is downloaded and pinned.
///
/// See [`Plugins`] for an example.
#[derive(Clone, Default)]
pub struct PluginOptions {
    /// Refuses a source that `sprag.lock` does not pin.
    pub locked: bool,
    /// Makes no request, and so refuses a plugin that is not pinned and cached.
    pub offline: bool,
    /// Where plugins are kept, in place of `sprag/plugins` in the platform's directory for caches.
    pub cache_dir: Option<PathBuf>,
    /// Hears of downloads.
    pub progress: Option<Progress>,
}

/// A project's plugins, and the registries as its `[trust]` and `[registry]` have them.
///
/// ```
/// # sprag_doc_shop::example! {
/// let mut plugins = Project::load("shop")?.plugins(&PluginOptions { locked: true, ..PluginOptions::default() })?;
/// for (name, plugin) in plugins.fetch().await? {
///     println!("{name} is {}", plugin.digest);
/// }
/// # }
/// ```
pub struct Plugins {
    project: Project,
    registries: Arc<Registries>,
    lock: Lock,
    is_locked: bool,
}

impl Project {
    /// Reads its `sprag.lock` and its trusted keys.
    ///
    /// See [`Plugins`] for an example.
    pub fn plugins(&self, options: &PluginOptions) -> Result<Plugins, Error> {
        Plugins::read(self, options).map_err(|error| Error::Project(vec![*error]))
    }

    /// `[registry] catalogues`.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// assert!(Project::load("shop")?.catalogues().is_empty());
    /// # }
    /// ```
    pub fn catalogues(&self) -> &[String] {
        &self.config.registry.catalogues
    }

    /// The key in a file, which has this position in `[trust] keys`.
    fn trusted_key(&self, (at, file): (usize, &String)) -> Result<PublicKey, Box<Diagnostic>> {
        let pem = read_text(&self.dir().join(file), file, 64 << 10, "").map_err(|error| error.message);
        let key = pem.and_then(|pem| PublicKey::parse(file, &pem).map_err(|why| format!("{file}: {why}")));
        key.map_err(|why| {
            let text = read_text(&self.dir().join(CONFIG_FILE), CONFIG_FILE, 1 << 20, "").unwrap_or_default();
            let root = DeTable::parse(&text).ok();
            let item =
                root.and_then(|it| Some(it.get_ref().get("trust")?.get_ref().get("keys")?.get_ref().get(at)?.span()));
            let (text, span) = item.map_or(("", 0..0), |span| (&text, span));
            Diagnostic::error(format!("`trust.keys`: {why}"), CONFIG_FILE, text, span).into()
        })
    }

    fn read_lock(&self) -> Result<Lock, Box<Diagnostic>> {
        let path = self.dir().join(LOCK_FILE);
        if !path.exists() {
            return Ok(Lock::default());
        }
        let text = read_text(&path, LOCK_FILE, 4 << 20, "")?;
        text.parse().map_err(|error: toml::de::Error| {
            let why = format!("{LOCK_FILE} cannot be read: {}", error.message());
            let error = Diagnostic::error(why, LOCK_FILE, &text, error.span().unwrap_or(0..0));
            error.with_help("restore it, or delete it to pin what the tags stand for now").into()
        })
    }
}

impl Component {
    fn reference(&self) -> Option<Reference> {
        if let Origin::Plugin { source, .. } = &self.origin { Some(source.clone()) } else { None }
    }
}

impl Plugins {
    fn read(project: &Project, options: &PluginOptions) -> Result<Self, Box<Diagnostic>> {
        let (config, PluginOptions { locked, offline, cache_dir, progress }) = (&project.config, options.clone());
        let keys = config
            .trust
            .as_ref()
            .map(|trust| trust.keys.iter().enumerate().map(|it| project.trusted_key(it)).collect());
        let registries = Registries::new(Options {
            cache_dir: cache_dir.or_else(default_cache_dir).unwrap_or_else(|| project.data_dir().join("plugins")),
            trust: keys.map_or(Ok(None), |keys: Result<_, _>| keys.map(Some))?,
            plain_http: config.registry.plain_http.iter().map(|host| host.0.clone()).collect(),
            timeout: config.registry.timeout,
            largest: config.limits.component_size,
            offline,
            progress,
            tls: sprag_sandbox::client_tls,
        });
        let lock = project.read_lock()?;
        Ok(Self { project: project.clone(), registries: registries.into(), lock, is_locked: locked })
    }

    /// The way to any plugin, such as one that a customer has named.
    ///
    /// See [`Plugins::sources`] for an example.
    pub fn registries(&self) -> &Arc<Registries> {
        &self.registries
    }

    /// The name and source of each component that has an `oci://` source, with the digest that it is pinned to.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let plugins = Project::load("shop")?.plugins(&PluginOptions::default())?;
    /// for (name, source, _) in plugins.sources() {
    ///     println!("{name} can move to {}", plugins.registries().newest(&source, false).await?);
    /// }
    /// # }
    /// ```
    pub fn sources(&self) -> Vec<(Name, Reference, Option<Digest>)> {
        let sources = self.project.components.iter().filter_map(|it| Some((it.name.clone(), it.reference()?)));
        sources.map(|(name, source)| (name, source.clone(), self.pin(&source))).collect()
    }

    fn pin(&self, source: &Reference) -> Option<Digest> {
        source.digest().or(self.lock.0.get(source).copied())
    }

    /// Gets them all, several at a time, and pins those that are new. If one fails, nothing is pinned.
    ///
    /// See [`Plugins`] for an example.
    pub async fn fetch(&mut self) -> Result<BTreeMap<Name, Plugin>, Error> {
        let (plugins, errors) = self.get_all(self.project.components.clone(), true).await;
        if errors.is_empty() { Ok(plugins) } else { Err(Error::Project(errors)) }
    }

    async fn get_all(
        &mut self,
        components: Vec<Component>,
        may_pin: bool,
    ) -> (BTreeMap<Name, Plugin>, Vec<Diagnostic>) {
        let wanted: Vec<_> = components.iter().filter_map(|it| Some((it, it.reference()?))).collect();
        // Components with one source get one download, and so one digest.
        let sources = BTreeSet::from_iter(wanted.iter().map(|(_, source)| source.clone()));
        let getting: Vec<_> = sources.iter().map(|source| self.get(source)).collect();
        let got = join_all(getting).await;
        let (got, mut plugins, mut errors) =
            (BTreeMap::from_iter(sources.into_iter().zip(got)), BTreeMap::new(), Vec::new());
        for (component, got) in wanted.iter().filter_map(|(component, source)| Some((component, got.get(source)?))) {
            match got {
                Ok(plugin) => drop(plugins.insert(component.name.clone(), plugin.clone())),
                Err(why) => errors.push(*component.unusable(why)),
            }
        }
        let new = got.into_iter().filter(|(source, _)| self.pin(source).is_none());
        let new: Vec<_> = new.filter_map(|(source, got)| Some((source, got.ok()?.digest))).collect();
        if may_pin && errors.is_empty() && !new.is_empty() {
            errors.extend(self.save(&self.project.clone(), new, None).err().map(|why| about(LOCK_FILE, why)));
        }
        (plugins, errors)
    }

    async fn get(&self, source: &Reference) -> Result<Plugin, String> {
        let reference = match self.pin(source) {
            Some(digest) => source.with_digest(digest),
            None if self.is_locked => return Err(format!("{source} is not in {LOCK_FILE}, which is locked")),
            None => source.clone(),
        };
        self.registries.get(&reference).await.map_err(|error| error.to_string())
    }

    /// Writes `sprag.lock` with these pins, and those that it had for the sources of `project`. With `settings`, which
    /// is `sprag.toml` as it was read and as it is to be, it writes both files or neither.
    #[doc(hidden)]
    pub fn save(
        &mut self,
        project: &Project,
        pins: Vec<(Reference, Digest)>,
        settings: Option<[&[u8]; 2]>,
    ) -> Result<(), String> {
        // The lock is on the folder, as the files are replaced. It lasts to the end of this function.
        let turn = File::open(project.dir()).and_then(|folder| folder.lock().map(|()| folder));
        let _turn = turn.map_err(|error| format!("{} cannot be locked: {error}", project.dir().display()))?;
        let [lock_file, config_file] = [LOCK_FILE, CONFIG_FILE].map(|name| project.dir().join(name));
        if settings.is_some_and(|[read, _]| !fs::read(&config_file).is_ok_and(|now| now == read)) {
            return Err(format!("{CONFIG_FILE} has changed meanwhile, so nothing is written: try again"));
        }
        // What another command has pinned meanwhile stays.
        let now = project.read_lock().map_err(|error| error.message)?;
        let sources: Vec<_> = project.components.iter().filter_map(Component::reference).collect();
        let is_used = |source: &Reference| sources.contains(source) || !self.lock.0.contains_key(source);
        let lock = Lock(now.0.clone().into_iter().chain(pins).filter(|(source, _)| is_used(source)).collect());
        if lock != now && self.is_locked {
            return Err(format!("{LOCK_FILE} would have to change, and is locked"));
        }
        let text = lock.to_string();
        let mut files = Vec::from_iter((lock != now).then_some((lock_file, text.as_bytes())));
        files.extend(settings.filter(|[read, new]| read != new).map(|[_, new]| (config_file, new)));
        replace_files(&files).map(|()| self.lock = lock).map_err(|error| error.to_string())
    }
}

/// Gives each component that has an `oci://` source its file, or reports why it has none.
pub(crate) async fn resolve(setup: &mut Setup) {
    let is_plugin = |component: &&mut Component| matches!(component.origin, Origin::Plugin { .. });
    let Some(project) = setup.project.clone().filter(|_| setup.components.iter_mut().any(|it| is_plugin(&it))) else {
        return;
    };
    for component in setup.components.iter_mut().filter(|_| project.config.trust.is_none()) {
        if let Origin::Plugin { sent: Some(sent), .. } = &component.origin {
            component.origin = Origin::Memory(sent.clone());
        }
    }
    let (options, may_pin) = (setup.plugins.clone(), !setup.is_draft && !has_errors(&setup.diagnostics));
    let (mut found, errors) = match blocking(move || Plugins::read(&project, &options)).await {
        Ok(mut plugins) => plugins.get_all(setup.components.clone(), may_pin).await,
        Err(error) => (BTreeMap::new(), vec![*error]),
    };
    setup.diagnostics.extend(errors);
    for component in setup.components.iter_mut().filter(is_plugin) {
        component.origin = match (found.remove(&component.name), &component.origin) {
            // What is sent has no signature, so it must be what the node has checked for itself.
            (Some(own), Origin::Plugin { sent: Some(sent), .. }) if own.component != *sent => {
                let why = format!("the node has `[trust]`, and its own {LOCK_FILE} pins another file");
                let help = format!("give the node your sprag.toml and {LOCK_FILE}, and deploy again");
                setup.diagnostics.push(component.unusable(why).with_help(help));
                Origin::Unknown
            }
            (Some(own), _) => Origin::Memory(own.component),
            (None, _) => Origin::Unknown,
        };
    }
}
