//! The archive: where instances go some time after they have ended.
//!
//! A pass takes them a batch at a time. It writes a batch's data file under a temporary name, then its records, then
//! the row that says the file is complete, and renames the file. Only then does it delete the live rows. Whatever
//! step a crash cuts off, the next pass finds an instance either wholly archived or not at all.

mod batch;
mod files;
mod lookup;
mod pace;
mod pass;
mod purge;

use std::{fmt, num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
pub(crate) use lookup::{find, gone, instance};
pub(crate) use pace::Pace;
pub(crate) use pass::run_passes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::{Db, Store};
use tokio::sync::Mutex;

use crate::{Error, api::Progress, error::Result, node::Node};

/// The `[archive]` table, with its places resolved.
#[derive(Clone)]
pub struct Archive {
    /// How long an ended instance stays in the live tables.
    pub after: Duration,
    /// The time between passes.
    pub every: Duration,
    /// Whether anything is kept. Without it, instances are only deleted.
    pub history: bool,
    /// Whether the records go to [`ArchiveHost::open`]'s store, rather than stay in the engine's own.
    pub elsewhere: bool,
    /// Whether inputs and outputs are written to files.
    pub data: bool,
    /// Where those are.
    pub folder: PathBuf,
    /// Whether other nodes cannot be expected to see that folder. In a cluster, the records then keep the data too.
    pub folder_is_private: bool,
    /// Whether a missing folder is created, rather than a failure.
    pub create_folder: bool,
    /// How many instances are archived together.
    pub batch: NonZeroU32,
    /// Whether instances that could not be archived are deleted all the same.
    pub delete_on_failure: bool,
    /// How long after its end an instance leaves the archive too, and frees its id.
    pub purge_after: Option<Duration>,
    /// What it needs from outside the engine.
    pub host: Arc<dyn ArchiveHost>,
}

/// What the archive needs from outside the engine.
#[async_trait]
pub trait ArchiveHost: Send + Sync {
    /// Opens the other store.
    async fn open(&self) -> Result<Arc<dyn Store>, String>;

    /// Tells the administrator that a pass has failed.
    async fn report(&self, failure: &str);
}

/// What one archive pass did.
///
/// See [`Engine::archive`](crate::Engine::archive) for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Archived {
    /// How many instances it moved to the archive.
    pub archived: u64,
    /// How many it deleted without archiving them.
    pub deleted: u64,
    /// How many it removed from the archive, for their age.
    pub purged: u64,
}

/// What lasts from pass to pass.
#[derive(Default)]
pub(crate) struct Archivist {
    pub progress: Progress,
    elsewhere: Mutex<Option<Db>>,
}

impl Archivist {
    pub async fn close(&self) {
        if let Some(db) = self.elsewhere.lock().await.take() {
            // Nothing was deleted on the strength of a write that is not durable.
            drop(db.close().await);
        }
    }
}

impl Archive {
    /// The store that takes the records.
    async fn db(&self, node: &Node) -> Result<Db> {
        if !self.elsewhere {
            return Ok(node.db.clone());
        }
        let mut open = node.shared.archivist.elsewhere.lock().await;
        match open.clone() {
            Some(db) if db.is_live() => return Ok(db),
            Some(broken) => drop(broken.close().await),
            None if node.abandoned.is_cancelled() => return Err(Error::stopping()),
            None => {}
        }
        let unreachable = |why: &dyn fmt::Display| Error::Failed(format!("the archive cannot be opened: {why}"));
        let store = self.host.open().await.map_err(|why| unreachable(&why))?;
        Ok(open.insert(Db::open(store).await.map_err(|error| unreachable(&error))?).clone())
    }
}
