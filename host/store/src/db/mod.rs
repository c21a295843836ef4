//! Transactions and the commit pipeline, over any [`Store`].

mod changes;
mod cluster;
mod overlay;
mod pipeline;
mod queues;
mod range_set;
mod readers;
mod scan;
mod seat;
mod txn;
mod writer;

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use self::changes::Changes;
pub use self::cluster::{Board, Member, Members, Terms};
use self::pipeline::{Pipeline, closed};
pub use self::seat::Seat;
pub use self::txn::Txn;
use crate::{Error, Limit, Range, Snapshot, Space, Store};

/// A point in the order of commits, to wait for with [`Db::durable`]. The default is always durable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(
    /// The number of a batch.
    u64,
);

impl Mark {
    fn next(self) -> Mark {
        Mark(self.0 + 1)
    }
}

/// The writer of a [`Store`], or one of several if that is [shared](Store::shared). Clones share it.
///
/// Once a batch or a read fails, it is dead: every operation on it and on its transactions returns
/// [`Error::Unavailable`], and all that was not durable is gone. [`reopen`](Db::reopen) gives a new one.
#[derive(Clone)]
pub struct Db(Arc<Handle>);

struct Handle {
    pipeline: Arc<Pipeline>,
    /// Shared with every `Db` reopened from this one, so that only one of them ever writes. `None` once closed.
    latest: Arc<Mutex<Option<Running>>>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.pipeline.close();
    }
}

struct Running {
    pipeline: Arc<Pipeline>,
    writer: Option<JoinHandle<()>>,
}

impl Running {
    async fn start(store: Arc<dyn Store>, terms: Terms, former: Option<&Pipeline>) -> Result<Running, Error> {
        let (pipeline, writer) = seat::take(store, terms, former).await?;
        // A node that was killed a moment ago need hold up nothing.
        let greeted = async {
            let Some(members) = Members::of(&pipeline) else { return Ok(()) };
            members.read().await?;
            members.put_out_the_disconnected().await
        };
        greeted.await.map_err(|error| pipeline.fail(error))?;
        Ok(Running { pipeline, writer: Some(writer) })
    }

    async fn join(&mut self) {
        if let Some(writer) = &mut self.writer {
            // However the writer ends, it has told the pipeline.
            writer.await.ok();
            self.writer = None;
        }
    }
}

impl Db {
    /// Takes over `store`, unless another `Db` is using it, and spawns the writer on the current tokio runtime.
    pub async fn open(store: Arc<dyn Store>) -> Result<Db, Error> {
        Db::open_on(store, Terms::default()).await
    }

    /// The same, with what holds if the store is shared.
    pub async fn open_on(store: Arc<dyn Store>, terms: Terms) -> Result<Db, Error> {
        let running = Running::start(store, terms, None).await?;
        Ok(Db(Arc::new(Handle { pipeline: running.pipeline.clone(), latest: Arc::new(Mutex::new(Some(running))) })))
    }

    /// Begins a transaction. It takes no lock and allocates nothing until it is used.
    pub fn begin(&self) -> Txn {
        Txn::new(self.clone(), None)
    }

    /// The latest visible value at `key`, which may not be durable yet.
    pub async fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        let pipeline = self.pipeline();
        if let Some((value, _)) = pipeline.live()?.overlay.get(key) {
            return Ok(value);
        }
        let row = pipeline.fetch(key).await?;
        pipeline.check().map(|()| row.map(|row| row.value))
    }

    /// The latest visible rows in `range`, all as of one moment. They may not be durable yet.
    pub async fn scan(&self, range: Range, limit: Limit) -> Result<Vec<(Bytes, Bytes)>, Error> {
        let range = self.pipeline().of_users(range);
        let (rows, _) = scan::scan(self.pipeline(), None, &mut Changes::default(), range, limit).await?;
        Ok(rows)
    }

    /// The stored rows, as of a moment at which all that is visible now is durable.
    pub async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error> {
        self.durable(self.mark()).await?;
        self.pipeline().store.snapshot().await
    }

    /// How full the store's disk is, if it can tell.
    pub fn space(&self) -> Option<Space> {
        self.pipeline().store.space()
    }

    /// Covers everything that is visible now.
    pub fn mark(&self) -> Mark {
        self.pipeline().state().overlay.visible
    }

    /// Asks for a batch, if need be, and waits until all that `mark` covers is durable. A mark from before a
    /// [`reopen`](Db::reopen) is refused.
    pub async fn durable(&self, mark: Mark) -> Result<(), Error> {
        // Whoever waits is about to tell the world, and what this node has in memory may have been taken from it.
        if let Some(members) = self.members().filter(|members| members.is_lapsed()) {
            Box::pin(members.confirm()).await?;
        }
        self.pipeline().durable(mark).await
    }

    /// Those that it shares its store with, if that can be shared.
    pub fn members(&self) -> Option<Members<'_>> {
        Members::of(self.pipeline())
    }

    /// Resolves when a batch or a read of the back end fails. Closing does not resolve it.
    pub async fn failed(&self) -> Error {
        self.pipeline().failed().await
    }

    /// A new `Db` on the same store, holding only what is durable. It ends this one and any reopened from it, and
    /// may be called again if it fails, but not after [`close`](Db::close).
    pub async fn reopen(&self) -> Result<Db, Error> {
        let mut latest = self.0.latest.lock().await;
        let running = latest.as_mut().ok_or_else(closed)?;
        running.pipeline.fail(Error::unavailable("it was reopened"));
        running.join().await;
        let former = running.pipeline.clone();
        let terms = former.membership.as_ref().map(|membership| membership.terms).unwrap_or_default();
        *running = Running::start(former.store.clone(), terms, Some(&former)).await?;
        Ok(Db(Arc::new(Handle { pipeline: running.pipeline.clone(), latest: self.0.latest.clone() })))
    }

    /// Makes every commit durable, stops the writer and releases the back end, even while clones live. It closes
    /// any `Db` reopened from this one too. If commits were lost it returns why, having still released the back end.
    pub async fn close(&self) -> Result<(), Error> {
        let mut latest = self.0.latest.lock().await;
        let Some(running) = latest.as_mut() else { return Ok(()) };
        running.pipeline.close();
        running.join().await;
        let released = running.pipeline.store.close().await;
        let failure = running.pipeline.failure();
        *latest = None;
        failure.map_or(released, Err)
    }

    /// Does at once what dropping the last clone would: refuses further commits, and leaves the store to the next `Db`.
    pub fn retire(&self) {
        self.pipeline().close();
    }

    /// Whether it takes commits.
    pub fn is_live(&self) -> bool {
        self.pipeline().is_live()
    }

    fn pipeline(&self) -> &Pipeline {
        &self.0.pipeline
    }
}
