//! Getting, describing and publishing plugins.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Read, Seek, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use serde::Serialize;
use sprag_types::{Manifest, units::format_size};
use tokio::sync::{OnceCell, Semaphore};
use tokio_rustls::rustls::{self, ClientConfig};
use url::Url;

use crate::{
    Caused, Digest, Error, PrivateKey, PublicKey, Reference,
    artifact::{self, CONFIG, Descriptor, Image, LAYER, MANIFEST, Metadata, World},
    cache::Cache,
    reference::version,
    repository::{Repository, SMALL, plain_root},
    signature::{self, Signature},
    transport::{Rules, Transport},
};

/// How many plugins are downloaded at once.
const DOWNLOADS: usize = 6;

/// Hears how many bytes of a plugin have come, and how many there are.
pub type Progress = Arc<dyn Fn(&Reference, u64, u64) + Send + Sync>;

/// How registries are used.
#[derive(Clone)]
pub struct Options {
    /// Where plugins are kept, such as [`default_cache_dir`](crate::default_cache_dir).
    pub cache_dir: PathBuf,
    /// The keys of which one must have signed a plugin, if it must be signed.
    pub trust: Option<Vec<PublicKey>>,
    /// The hosts, each with its port, that may be used without TLS. Loopback always may.
    pub plain_http: Vec<String>,
    /// How long an answer or the next part of one may take.
    pub timeout: Duration,
    /// The most bytes that a component may have.
    pub largest: usize,
    /// Whether to refuse whatever takes a request.
    pub offline: bool,
    /// Hears of downloads.
    pub progress: Option<Progress>,
    /// Sets up TLS, when the first request is made.
    pub tls: fn() -> Result<ClientConfig, rustls::Error>,
}

/// A plugin that has its digest, and a trusted signature if it needs one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plugin {
    /// Of its OCI manifest, which is what is pinned and signed.
    pub digest: Digest,
    /// Its `.wasm` file.
    pub component: Bytes,
    /// The name of the trusted key that has signed it.
    pub signer: Option<String>,
}

/// What a registry says of a plugin. Nothing has been run to learn it, so the component may say otherwise.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Of its OCI manifest.
    pub digest: Digest,
    /// Of its component, in bytes.
    pub size: u64,
    /// What its publisher has noted, such as `org.opencontainers.image.description`.
    pub annotations: BTreeMap<String, String>,
    /// There is none if another tool has pushed it.
    pub manifest: Option<Manifest>,
    /// Whether it has a signature, by anyone.
    pub signed: bool,
    /// The name of the trusted key that has signed it.
    pub signer: Option<String>,
}

/// What a push has done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// What the tag stands for.
    pub digest: Digest,
    /// What it stood for, if the push has moved it.
    pub replaced: Option<Digest>,
}

/// Why the cache cannot give a plugin.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unusable {
    /// The cache lacks it, or a part of it.
    #[error("it is not cached")]
    Missing,
    /// What the cache has does not match its digest.
    #[error("its copy in the cache is damaged")]
    Damaged,
    /// The cache has no signature of it by a trusted key.
    #[error("it is cached, but with no signature that `[trust]` accepts")]
    Untrusted,
    /// It has more bytes than [`Options::largest`].
    #[error("it is larger than limits.component-size")]
    TooLarge,
}

/// Every registry, and the cache in front of them.
pub struct Registries {
    options: Options,
    cache: Cache,
    tls: OnceCell<ClientConfig>,
    downloads: Semaphore,
}

impl Registries {
    /// It touches neither a file nor the network.
    pub fn new(options: Options) -> Self {
        let cache = Cache(options.cache_dir.clone());
        Self { options, cache, tls: OnceCell::new(), downloads: Semaphore::new(DOWNLOADS) }
    }

    /// Whether a plugin must be signed.
    pub fn has_trust(&self) -> bool {
        self.options.trust.is_some()
    }

    /// The plugin with this digest, if the cache has it whole and with any signature that it needs. It blocks.
    pub fn cached(&self, digest: Digest) -> Result<Plugin, Unusable> {
        let lack = |part| if self.cache.has(part) { Unusable::Damaged } else { Unusable::Missing };
        let manifest = self.cache.get(digest, SMALL).ok_or_else(|| lack(digest))?;
        let (_, layer) = Image::of_plugin(&manifest).map_err(|_| Unusable::Missing)?;
        self.fits(&layer).map_err(|_| Unusable::TooLarge)?;
        let component = self.cache.get(layer.digest, layer.size).ok_or_else(|| lack(layer.digest))?;
        let signer = self.trusted(digest, &self.cache.signatures(digest)).map_err(|_| Unusable::Untrusted)?;
        Ok(Plugin { digest, component, signer: signer.map(|(name, _)| name) })
    }

    /// A plugin. If the reference has a digest and the cache has that, no request is made.
    pub async fn get(self: &Arc<Self>, reference: &Reference) -> Result<Plugin, Error> {
        let (this, digest) = (self.clone(), reference.digest());
        let got = async {
            match blocking(move || Ok(digest.map(|digest| this.cached(digest)))).await? {
                Some(Ok(plugin)) => Ok(plugin),
                _ if !self.options.offline => Box::pin(self.download(reference)).await,
                Some(Err(why)) => Err(format!("{why}, and Sprag is offline")),
                None => Err("it is not pinned, and Sprag is offline".into()),
            }
        };
        got.await.map_err(Error::about::<String>(reference))
    }

    async fn download(&self, reference: &Reference) -> Caused<Plugin> {
        let _turn = self.downloads.acquire().await;
        let repository = self.repository(reference, "pull").await?;
        let manifest = manifest(&repository, reference).await?;
        let (digest, (_, layer)) = (Digest::of(&manifest), Image::of_plugin(&manifest)?);
        let signatures = if self.has_trust() { signature::find(&repository, digest).await? } else { vec![] };
        let (signer, signature) = self.trusted(digest, &signatures)?.unzip();
        let component = self.component(&repository, reference, &layer).await?;
        let (cache, plugin) = (self.cache.clone(), Plugin { digest, component: component.clone(), signer });
        let keep = move || {
            cache.put(&component)?;
            signature.map_or(Ok(()), |signature| cache.add_signature(digest, signature))?;
            cache.put(&manifest)
        };
        blocking(keep).await.map_err(|why| self.unwritable(why))?;
        Ok(plugin)
    }

    /// The content of a layer, unless that is no plugin. It adds nothing to the cache.
    async fn component(&self, repository: &Repository, reference: &Reference, layer: &Descriptor) -> Caused<Bytes> {
        self.fits(layer)?;
        let (cache, &Descriptor { digest, size, .. }) = (self.cache.clone(), layer);
        let component = match blocking(move || Ok(cache.get(digest, size))).await? {
            Some(component) => component,
            None => {
                let (mut file, mut done) = (self.cache.scratch().map_err(|why| self.unwritable(why))?, 0);
                let keep = |piece: Bytes| {
                    done += piece.len() as u64;
                    self.options.progress.iter().for_each(|tell| tell(reference, done, size));
                    file.write_all(&piece).map_err(|why| self.unwritable(why))
                };
                repository.stream(layer, keep).await?;
                let mut component = Vec::new();
                blocking(move || {
                    file.rewind().and_then(|()| file.read_to_end(&mut component)).map(|_| component.into())
                })
                .await?
            }
        };
        World::of_plugin(&component).map(|_| component)
    }

    fn fits(&self, Descriptor { size, .. }: &Descriptor) -> Caused<()> {
        if *size <= self.options.largest as u64 {
            return Ok(());
        }
        let most = format_size(self.options.largest);
        Err(format!("it has {size} bytes, which is larger than {most} (limits.component-size)"))
    }

    fn unwritable(&self, why: impl Display) -> String {
        format!("the cache in {} cannot be used: {why}", self.cache.0.display())
    }

    /// The trusted key that has signed it and that signature, or nothing if none is needed.
    fn trusted(&self, digest: Digest, signatures: &[Signature]) -> Caused<Option<(String, Signature)>> {
        let Some(keys) = &self.options.trust else { return Ok(None) };
        let signed =
            |key: &PublicKey| Some((key.name.clone(), signatures.iter().find(|it| it.is_by(key, digest))?.clone()));
        let names = keys.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", ");
        keys.iter().find_map(signed).map(Some).ok_or_else(|| match signatures {
            _ if keys.is_empty() => "`[trust]` has no keys, so it refuses every plugin from a registry".into(),
            [] => format!("it is not signed, and `[trust]` asks for a signature by one of: {names}"),
            _ => format!("it is signed, but by none of the keys in `[trust]`: {names}"),
        })
    }

    /// What the registry says of a plugin, whose component is downloaded only if nothing else shows that it is one.
    pub async fn describe(&self, reference: &Reference) -> Result<Description, Error> {
        let described = async {
            let repository = self.repository(reference, "pull").await?;
            let manifest = manifest(&repository, reference).await?;
            let (digest, (Image { config, annotations, .. }, layer)) =
                (Digest::of(&manifest), Image::of_plugin(&manifest)?);
            let manifest = match &*config.media_type {
                CONFIG => {
                    artifact::parse::<Metadata>("its configuration", &repository.small_blob(&config).await?)?.sprag
                }
                _ => None,
            };
            if manifest.is_none() {
                let _turn = self.downloads.acquire().await;
                self.component(&repository, reference, &layer).await?;
            }
            let signatures = signature::find(&repository, digest).await?;
            let signer = self.trusted(digest, &signatures).ok().flatten().map(|(name, _)| name);
            Ok(Description { digest, size: layer.size, annotations, manifest, signed: !signatures.is_empty(), signer })
        };
        described.await.map_err(Error::about::<String>(reference))
    }

    /// The tags of a repository that are versions, newest first.
    pub async fn versions(&self, reference: &Reference) -> Result<Vec<String>, Error> {
        let tags = async { self.repository(reference, "pull").await?.tags().await };
        Ok(versions(tags.await.map_err(Error::about(reference))?))
    }

    /// The newest version that a reference may move to, which is any if it has no tag or `is_major`.
    ///
    /// It stays if it has a digest, if its tag is no version, or if its tag has been moved to that version.
    pub async fn newest(&self, reference: &Reference, is_major: bool) -> Result<Reference, Error> {
        if reference.digest().is_some() || reference.tag().is_some_and(|tag| version(tag).is_none()) {
            return Ok(reference.clone());
        }
        let found = async {
            let repository = self.repository(reference, "pull").await?;
            match (reference.newest(&repository.tags().await?, is_major), reference.tag()) {
                (None, None) => reference.with_tag("latest"),
                (Some(new), None) => reference.with_tag(new),
                (Some(new), Some(old)) if repository.manifest(old).await? != repository.manifest(new).await? => {
                    reference.with_tag(new)
                }
                _ => Ok(reference.clone()),
            }
        };
        found.await.map_err(Error::about(reference))
    }

    /// Publishes a component under the reference's tag.
    ///
    /// The tag is set last, so that nobody finds the plugin without its signature.
    pub async fn push(
        &self,
        reference: &Reference,
        (component, manifest): (Bytes, &Manifest),
        annotations: BTreeMap<String, String>,
        key: Option<&PrivateKey>,
    ) -> Result<Pushed, Error> {
        let pushed = async {
            let tag = reference.tag_to_push()?;
            let config = artifact::config(&component, manifest)?;
            let repository = self.repository(reference, "pull,push").await?;
            let mut layer = repository.put_blob(LAYER, component).await?;
            layer.annotations.insert("org.opencontainers.image.title".into(), format!("{}.wasm", reference.name()));
            let mut image = Image::new(repository.put_blob(CONFIG, config).await?, vec![layer]);
            image.annotations = annotations;
            let image = artifact::write(&image)?;
            let subject = Descriptor::of(MANIFEST, &image);
            if let Some(key) = key {
                repository.put_manifest(&subject.digest.to_string(), MANIFEST, image.clone()).await?;
                signature::put(&repository, reference, &subject, key).await?;
            }
            let replaced = repository.tagged(tag).await?.filter(|old| *old != subject.digest);
            repository.put_manifest(tag, MANIFEST, image).await?;
            Ok(Pushed { digest: subject.digest, replaced })
        };
        pushed.await.map_err(Error::about::<String>(reference))
    }

    async fn repository(&self, reference: &Reference, actions: &str) -> Caused<Repository> {
        Repository::open(reference, actions, self.transport(&plain_root(reference)?).await?).await
    }

    pub(crate) async fn transport(&self, start: &Url) -> Caused<Transport> {
        let Options { offline, tls, plain_http, timeout, .. } = &self.options;
        if *offline {
            return Err("Sprag is offline".into());
        }
        let make = *tls;
        let tls = self.tls.get_or_try_init(|| blocking(move || make().map_err(io::Error::other))).await?;
        Transport::new(Rules::new(start, plain_http), tls.clone(), *timeout)
    }
}

async fn manifest(repository: &Repository, reference: &Reference) -> Caused<Bytes> {
    let target = reference.target();
    if let Some(manifest) = repository.manifest(&target).await? {
        return Ok(manifest);
    }
    if reference.digest().is_some() {
        return Err("the registry does not have that digest".into());
    }
    let newest = versions(repository.tags().await?).into_iter().take(5).collect::<Vec<_>>().join(", ");
    Err(format!("there is no tag `{target}`{}{newest}", if newest.is_empty() { "" } else { "; the newest are " }))
}

fn versions(mut tags: Vec<String>) -> Vec<String> {
    tags.retain(|tag| version(tag).is_some());
    tags.sort_by_cached_key(|tag| std::cmp::Reverse((version(tag), tag.len())));
    tags
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Caused<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten().map_err(|error| error.to_string())
}
