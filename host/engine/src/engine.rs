//! Opening and closing an engine, and carrying on after the store has failed.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::RwLock;
use sprag_store::{Db, Store, Terms};

use crate::{
    Duty, Linker, Options, SoftStop,
    error::Result,
    node::{Node, Shared},
    rows::Table,
};

/// A running engine. Clones share it.
///
/// It does its work on the tokio runtime that opened it. Dropping the last clone is like a crash: nothing that was
/// acknowledged is lost, and the next start recovers the rest. [`Engine::close`] lets running work finish.
///
/// The examples share a shop. Its instance `o-1` waits for a task, `d-1` waits for a message, `r-1` is stopped and
/// `p-1` has failed. Its process `import` replies, and then makes a call that never ends.
#[derive(Clone)]
pub struct Engine(Arc<Current>);

/// A failed batch takes all running work with it, so the node is then replaced, as a restart would replace it.
struct Current(RwLock<Arc<Node>>);

impl Drop for Current {
    fn drop(&mut self) {
        let node = self.0.get_mut();
        node.abandon();
        node.db.retire();
    }
}

impl Engine {
    /// Opens the store. Nothing runs until [`Engine::begin`].
    #[doc(hidden)]
    pub async fn open(store: Arc<dyn Store>, linker: Arc<dyn Linker>, options: Options) -> Result<Self> {
        let db = Db::open_on(store, Terms { lease: options.lease, is_private: Table::is_private }).await?;
        crate::copy::refuse_if_unfinished(&db).await?;
        let node = Node::new(db, Arc::new(Shared::new(options, linker)));
        let current = Arc::new(Current(RwLock::new(node.clone())));
        tokio::spawn(supervise(Arc::downgrade(&current), node));
        Ok(Self(current))
    }

    /// Takes up a duty, once. Recovery goes on in the background.
    #[doc(hidden)]
    pub async fn begin(&self, duty: Duty) -> Result<()> {
        let node = self.node();
        node.begin(duty, node.shared.options.recovery.recover).await
    }

    /// The duty that it has taken up.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.duty(), Duty::Everything);
    /// # }
    /// ```
    pub fn duty(&self) -> Duty {
        self.node().shared.duty()
    }

    /// Whether it takes new work: it has begun, is not stopping, and has its store.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert!(engine.is_ready());
    /// engine.soft_stop(SoftStop::default());
    /// assert!(!engine.is_ready());
    /// # }
    /// ```
    pub fn is_ready(&self) -> bool {
        self.node().is_ready()
    }

    /// Returns when nothing is running and no timer is due within `horizon`.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.send("shipped", "parcel 7".into(), Envelope { key: Some("d-1".into()), ..Envelope::default() }).await?;
    /// engine.idle(Duration::ZERO).await?;
    /// assert_eq!(engine.instance("d-1", Duration::ZERO).await?.status, Status::Completed);
    /// # }
    /// ```
    pub async fn idle(&self, horizon: Duration) -> Result<()> {
        self.node().idle(horizon).await
    }

    /// Does a [soft stop](Engine::soft_stop) with the engine's own policies and this time-out, unless it has stopped
    /// already, and releases the store.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.close(Duration::from_secs(10)).await?;
    /// let next = Engine::builder().project("shop").open_as_stored().await?;
    /// assert_eq!(next.instance("o-1", Duration::ZERO).await?.status, Status::Waiting);
    /// # }
    /// ```
    pub async fn close(&self, timeout: Duration) -> Result<()> {
        self.soft_stop(SoftStop { timeout, ..self.soft_stop_settings() });
        let stopped = self.stopped().await;
        let node = self.node();
        node.flush_events();
        node.abandon();
        node.shared.archivist.close().await;
        node.db.close().await?;
        stopped
    }

    pub(crate) fn node(&self) -> Arc<Node> {
        self.0.0.read().clone()
    }
}

async fn supervise(current: Weak<Current>, mut node: Arc<Node>) {
    while let Some(error) = node.abandoned.run_until_cancelled(node.db.failed()).await {
        tracing::error!(%error, "the store has failed: running work is discarded, and instances that were only in memory are lost");
        node.abandon();
        let mut pause = Duration::from_millis(50);
        let db = loop {
            tokio::time::sleep(pause).await;
            if current.strong_count() == 0 || node.shared.stop.has_begun() {
                return;
            }
            match node.db.reopen().await {
                Ok(db) => break db,
                Err(error) => tracing::warn!(%error, "the store cannot be reopened yet"),
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        };
        let Some(current) = current.upgrade() else { return };
        let blocked: Vec<_> = node.queues.all().filter(|queue| node.queues.info(*queue).blocked).collect();
        node = Node::new(db, node.shared.clone());
        blocked.into_iter().for_each(|queue| node.block_queue(queue, true));
        *current.0.write() = node.clone();
        // No process has crashed, so `recover = false` does not apply. If this fails, so has the new store.
        if node.begin(node.shared.duty(), true).await.is_ok() {
            tracing::info!("the store is back");
        }
    }
}
