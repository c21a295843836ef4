//! The back end for one node: a redb file, with a journal beside it while it is being written.

mod disk;
mod failure;
mod gate;
mod journal;
mod pages;
mod power_cut;
mod rows;
mod tree;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use redb::StorageError;
use tokio::sync::oneshot;

use self::disk::{Disk, FileDisk};
use self::failure::{Damage, Failure};
pub use self::power_cut::PowerCutDisk;
use self::rows::View;
use self::tree::Tree;
use crate::{Commit, Error, Limit, Range, Row, Seat, Snapshot, Space, Store};

/// The version of the tables and the journal.
const FORMAT: u32 = 1;

/// A store in a file, which one process holds at a time.
///
/// Reads run on the caller's thread, and batches on a thread of the store's own. Dropping it without
/// [`close`](Store::close) loses nothing, but leaves the journal for the next open to replay.
///
/// ```
/// # use sprag_store::{Error, RedbStore};
/// let folder = tempfile::tempdir()?;
/// let store = RedbStore::open(folder.path().join("store.redb"))?;
/// assert!(matches!(RedbStore::open(folder.path().join("store.redb")), Err(Error::Locked { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct RedbStore {
    shared: Arc<Shared>,
    /// Dropping it ends the thread.
    jobs: mpsc::Sender<Job>,
    seat: Seat,
}

type Job = Box<dyn FnOnce() + Send>;

struct Shared {
    place: String,
    disk: Arc<dyn Disk>,
    /// The rows as of the last batch, if the store has any, or why it cannot be read.
    view: RwLock<Result<Option<View>, Error>>,
    /// `None` after a failure or a close.
    tree: Mutex<Option<Tree>>,
    acquired: AtomicBool,
}

impl RedbStore {
    /// Opens and locks the store at `path`, creating the file and its folders for the owner alone if need be.
    ///
    /// A store that was closed is not changed until its first batch, and nor is a file that is refused. This blocks
    /// while it recovers a store that was not closed.
    pub fn open(path: impl AsRef<Path>) -> Result<RedbStore, Error> {
        let place = path.as_ref().display().to_string();
        let disk = FileDisk::create(path.as_ref()).map_err(|error| Failure::from(error).at(&place))?;
        RedbStore::on(Arc::new(disk), place)
    }

    /// Marks it as written in another format, for tests of how that is refused.
    #[doc(hidden)]
    pub fn set_format(self, format: u32) -> Result<(), Error> {
        self.shared.with_tree(|tree| tree.as_mut().ok_or(Failure::Closed)?.set_format(format))
    }

    fn on(disk: Arc<dyn Disk>, place: String) -> Result<RedbStore, Error> {
        let shared =
            Shared { place, disk, view: RwLock::new(Ok(None)), tree: Mutex::new(None), acquired: false.into() };
        shared.with_tree(|tree| Tree::open(shared.disk.clone()).map(|opened| *tree = Some(opened)))?;
        // Not tokio's blocking pool, which may be full, and whose threads would each keep a heap the size of the cache.
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || queue.into_iter().for_each(|job| job());
        let spawned = std::thread::Builder::new().name("sprag-store".into()).spawn(work);
        spawned.map_err(|error| Failure::from(error).at(&shared.place))?;
        Ok(RedbStore { shared: Arc::new(shared), jobs, seat: Seat::default() })
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (shared, (reply, result)) = (self.shared.clone(), oneshot::channel());
        let job = move || {
            let result = work(&shared);
            // Before the reply, so that a caller who then drops the store has released it.
            drop(shared);
            reply.send(result).ok();
        };
        self.jobs.send(Box::new(job)).ok();
        result.await.map_err(|_| Error::unavailable(format_args!("{}: its thread has ended", self.shared.place)))?
    }
}

impl Shared {
    /// Runs `work`, and then shows readers the result. If it fails the tree is dropped, as redb needs.
    fn with_tree<T>(&self, work: impl FnOnce(&mut Option<Tree>) -> Result<T, Failure>) -> Result<T, Error> {
        let mut slot = self.tree.lock();
        let mut tree = slot.take();
        let done = guarded(move || Ok((work(&mut tree)?, tree.as_ref().map(Tree::view).transpose()?, tree)));
        let (result, view) = match done.map_err(|failure| failure.at(&self.place)) {
            Ok((result, view, tree)) => {
                *slot = tree;
                (Ok(result), view.ok_or_else(|| Failure::Closed.at(&self.place)))
            }
            Err(error) => (Err(error.clone()), Err(error)),
        };
        *self.view.write() = view;
        result
    }

    /// Ends the readers' transaction, which would keep the database open.
    fn stop_reads(&self) {
        *self.view.write() = Err(Failure::Closed.at(&self.place));
    }

    fn read<T: Default>(&self, read: impl FnOnce(&View) -> Result<T, StorageError>) -> Result<T, Error> {
        let result = match &*self.view.read() {
            Ok(Some(rows)) => guarded(|| Ok(read(rows)?)),
            Ok(None) => Ok(T::default()),
            Err(error) => return Err(error.clone()),
        };
        result.map_err(|failure| failure.at(&self.place))
    }
}

/// redb panics where it finds its own structures wrong, which must not end the process that we live in.
fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Failure::Damaged("redb cannot follow its pages".into())))
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Dropping a database reads its pages too.
        self.with_tree(|tree| Ok(tree.take().is_some())).ok();
        // Closing the file would do it too, but not while a child process that is being spawned shares it.
        self.disk.unlock().ok();
    }
}

#[async_trait]
impl Store for RedbStore {
    fn seat(&self) -> &Seat {
        &self.seat
    }

    async fn acquire(&self) -> Result<u32, Error> {
        self.blocking(|shared| {
            shared.with_tree(|slot| {
                // Only a tree that was just opened is known to be sound: redb may have failed a read since.
                let is_first = !shared.acquired.swap(true, Ordering::Relaxed);
                let tree = match slot.take().filter(|_| is_first) {
                    Some(tree) => slot.insert(tree),
                    None => {
                        shared.stop_reads();
                        slot.insert(Tree::open(shared.disk.clone())?)
                    }
                };
                Ok(tree.next_incarnation())
            })
        })
        .await
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.shared.read(|table| rows::get(table, key))
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.shared.read(|table| rows::scan(table, range, limit))
    }

    async fn apply(&self, commit: Commit) -> Result<(), Error> {
        self.blocking(|shared| {
            shared.with_tree(|tree| {
                shared.disk.check_present()?;
                tree.as_mut().ok_or(Failure::Closed)?.apply(commit)
            })
        })
        .await
    }

    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error> {
        let place = self.shared.place.clone();
        let view =
            self.blocking(|shared| shared.with_tree(|tree| tree.as_ref().ok_or(Failure::Closed)?.view())).await?;
        Ok(Box::new(Frozen { view, place }))
    }

    fn space(&self) -> Option<Space> {
        self.shared.disk.space()
    }

    async fn close(&self) -> Result<(), Error> {
        self.blocking(|shared| {
            shared.with_tree(|tree| {
                shared.stop_reads();
                // The journal that closing would remove may by now be another store's.
                let closed = shared
                    .disk
                    .check_present()
                    .map_err(Into::into)
                    .and_then(|()| tree.take().map_or(Ok(()), Tree::close));
                shared.disk.unlock()?;
                closed
            })
        })
        .await
    }
}

/// A read transaction of its own. While it lasts, redb cannot reuse the pages that it sees.
struct Frozen {
    view: Option<View>,
    place: String,
}

#[async_trait]
impl Snapshot for Frozen {
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        let Some(view) = &self.view else { return Ok(Vec::new()) };
        guarded(|| Ok(rows::scan(view, range, limit)?)).map_err(|failure| failure.at(&self.place))
    }
}
