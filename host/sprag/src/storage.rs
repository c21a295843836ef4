//! Opening a project's store.

use std::{
    env::{self, VarError},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use sprag_store::{Commit, Limit, Range, Row, Seat, Snapshot, Space};
use tokio::sync::OnceCell;

use crate::{Error, MemoryStore, Project, RedbStore, Store, StoreError, blocking, create_data_dir, project::StoreUrl};

/// What to do if the store's file does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    Create,
    /// Read it as empty, and create it with the first write.
    Defer,
}

pub(crate) async fn open(project: &Project, missing: Missing) -> Result<Arc<dyn Store>, Error> {
    open_at(project, project.store_url()?, &project.namespace(), missing).await
}

impl Project {
    /// Opens its store, or with `url` the one that it would have if `[store] url` said that. A missing file is made by
    /// the first write.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.close(Duration::ZERO).await?;
    /// let project = Project::load("shop")?;
    /// copy_store(project.store(None).await?, project.store(Some("spare.redb")).await?, |_| {}).await?;
    /// assert!(std::fs::exists("shop/spare.redb")?);
    /// # }
    /// ```
    pub async fn store(&self, url: Option<&str>) -> Result<Arc<dyn Store>, Error> {
        let Some(url) = url else { return open(self, Missing::Defer).await };
        open_at(self, url.to_owned().try_into().map_err(Error::Setup)?, &self.namespace(), Missing::Defer).await
    }

    /// Whether other nodes may have its store open too.
    #[doc(hidden)]
    pub fn has_shared_store(&self) -> bool {
        matches!(self.store_url(), Ok(StoreUrl::Postgres(_)))
    }

    fn store_url(&self) -> Result<StoreUrl, Error> {
        Ok(url_from("SPRAG_STORE")?.unwrap_or_else(|| self.config.store.url.clone()))
    }

    pub(crate) fn namespace(&self) -> String {
        env::var("SPRAG_NAMESPACE")
            .ok()
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| self.config.store.namespace.clone())
    }
}

pub(crate) fn url_from(variable: &str) -> Result<Option<StoreUrl>, Error> {
    match env::var(variable) {
        Ok(url) if !url.is_empty() => {
            url.try_into().map(Some).map_err(|why| Error::Setup(format!("{variable}: {why}")))
        }
        Err(VarError::NotUnicode(_)) => Err(Error::Setup(format!("{variable} is not UTF-8"))),
        _ => Ok(None),
    }
}

pub(crate) async fn open_at(
    project: &Project,
    url: StoreUrl,
    namespace: &str,
    missing: Missing,
) -> Result<Arc<dyn Store>, Error> {
    match url {
        StoreUrl::Postgres(url) => connect(&url, namespace).await,
        StoreUrl::File(path) => {
            let file = StoreFile { path: project.dir().join(path), data_dir: project.data_dir().into() };
            if missing == Missing::Defer && file.is_missing() {
                return Ok(Arc::new(Deferred { file, store: OnceCell::new(), seat: Seat::default() }));
            }
            Ok(Arc::new(file.open().await.map_err(Error::Store)?))
        }
    }
}

#[cfg(feature = "postgres")]
async fn connect(url: &str, namespace: &str) -> Result<Arc<dyn Store>, Error> {
    Ok(Arc::new(crate::PostgresStore::connect(url, namespace).await.map_err(Error::Store)?))
}

#[cfg(not(feature = "postgres"))]
async fn connect(_url: &str, _namespace: &str) -> Result<Arc<dyn Store>, Error> {
    Err(Error::Setup("the store is in PostgreSQL, which needs the feature `postgres` of the crate `sprag`".into()))
}

#[derive(Clone)]
struct StoreFile {
    path: PathBuf,
    data_dir: PathBuf,
}

impl StoreFile {
    fn is_missing(&self) -> bool {
        self.path.try_exists().is_ok_and(|exists| !exists)
    }

    /// An engine that has just been dropped unlocks its file once its last commits are written, so this tries again.
    async fn open(&self) -> Result<RedbStore, StoreError> {
        for _ in 0..50 {
            match self.try_open().await {
                Err(StoreError::Locked { .. }) => tokio::time::sleep(Duration::from_millis(20)).await,
                opened => return opened,
            }
        }
        self.try_open().await
    }

    async fn try_open(&self) -> Result<RedbStore, StoreError> {
        let Self { path, data_dir } = self.clone();
        blocking(move || {
            if path.starts_with(&data_dir) {
                create_data_dir(&data_dir).map_err(StoreError::unavailable)?;
            }
            RedbStore::open(path)
        })
        .await
    }
}

/// A file that does not exist yet. Only looking at a project leaves nothing behind, and no write is ever lost.
struct Deferred {
    file: StoreFile,
    store: OnceCell<RedbStore>,
    seat: Seat,
}

impl Deferred {
    async fn create(&self) -> Result<RedbStore, StoreError> {
        let store = self.file.open().await?;
        store.acquire().await?;
        // The writes that are waiting were made in the belief that there is nothing.
        if !store.scan(&Range::prefix(&[]), Limit::rows(1)).await?.is_empty() {
            store.close().await?;
            return Err(StoreError::unavailable("another process has created it meanwhile"));
        }
        Ok(store)
    }
}

#[async_trait]
impl Store for Deferred {
    fn seat(&self) -> &Seat {
        &self.seat
    }

    async fn acquire(&self) -> Result<u32, StoreError> {
        if !self.store.initialized() && self.file.is_missing() {
            // Before any that the file itself can give.
            return Ok(0);
        }
        self.store.get_or_try_init(|| self.file.open()).await?.acquire().await
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, StoreError> {
        let Some(store) = self.store.get() else { return Ok(None) };
        store.get(key).await
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, StoreError> {
        let Some(store) = self.store.get() else { return Ok(Vec::new()) };
        store.scan(range, limit).await
    }

    async fn apply(&self, commit: Commit) -> Result<(), StoreError> {
        self.store.get_or_try_init(|| self.create()).await?.apply(commit).await
    }

    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, StoreError> {
        let Some(store) = self.store.get() else { return MemoryStore::new().snapshot().await };
        store.snapshot().await
    }

    fn space(&self) -> Option<Space> {
        self.store.get()?.space()
    }

    async fn close(&self) -> Result<(), StoreError> {
        let Some(store) = self.store.get() else { return Ok(()) };
        store.close().await
    }
}
