//! Opening and closing an engine, and carrying on after the store has failed.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::RwLock;
use sprag_definition::{Outline, Plans, outline};
use sprag_store::{Db, Store};

use crate::{
    Activities, Bundle, Duty, Linker, Options,
    error::Result,
    node::{Node, Shared},
};

/// A running engine. Clones share it.
///
/// It does its work on the tokio runtime that opened it. Dropping the last clone is like a crash: nothing that was
/// acknowledged is lost, and the next start recovers the rest. [`Engine::close`] lets running work finish.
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
    pub async fn open(store: Arc<dyn Store>, linker: Arc<dyn Linker>, options: Options) -> Result<Self> {
        let node = Node::new(Db::open(store).await?, Arc::new(Shared::new(options, linker)));
        let current = Arc::new(Current(RwLock::new(node.clone())));
        tokio::spawn(supervise(Arc::downgrade(&current), node));
        Ok(Self(current))
    }

    /// Stores a version, unless its content is there already, and makes it the newest. Returns its hash.
    ///
    /// `plans` and `activities` are what the bundle compiles and links to, which checking it has found already.
    pub async fn deploy(&self, bundle: Bundle, plans: Plans, activities: Activities) -> Result<String> {
        let node = self.node();
        let id = node.shared.versions.deploy(&node, bundle, plans, activities).await?;
        node.alarms.crons.notify_one();
        Ok(id.to_string())
    }

    /// A process of the newest version: its mode, why, and its steps with their boundaries.
    pub async fn process(&self, name: &str) -> Result<Outline> {
        Ok(outline(self.node().latest().await?.process(name)?))
    }

    /// Takes up a duty, once. Recovery goes on in the background.
    pub async fn begin(&self, duty: Duty) -> Result<()> {
        let node = self.node();
        node.begin(duty, node.shared.options.recovery.recover).await
    }

    /// The duty that it has taken up.
    pub fn duty(&self) -> Duty {
        self.node().shared.duty()
    }

    /// Whether it takes new work: it has begun, is not stopping, and has its store.
    pub fn is_ready(&self) -> bool {
        self.node().is_ready()
    }

    /// Returns when nothing is running and no timer is due within `horizon`.
    pub async fn idle(&self, horizon: Duration) -> Result<()> {
        self.node().idle(horizon).await
    }

    /// Refuses new work, gives running instances `patience` to reach their end or next wait, stores what is in
    /// memory, and answers everyone who is waiting. What was cut short is `halted` until the next start. Only an
    /// `at-most-once` call that has begun is always waited for.
    pub async fn stop(&self, patience: Duration) -> Result<()> {
        self.node().stop(patience).await
    }

    /// Does [`Engine::stop`], and releases the store.
    pub async fn close(&self, patience: Duration) -> Result<()> {
        let node = self.node();
        let stopped = node.stop(patience).await;
        node.abandon();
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
            if current.strong_count() == 0 || node.shared.is_stopping() {
                return;
            }
            match node.db.reopen().await {
                Ok(db) => break db,
                Err(error) => tracing::warn!(%error, "the store cannot be reopened yet"),
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        };
        let Some(current) = current.upgrade() else { return };
        node = Node::new(db, node.shared.clone());
        *current.0.write() = node.clone();
        // No process has crashed, so `recover = false` does not apply. If this fails, so has the new store.
        if node.begin(node.shared.duty(), true).await.is_ok() {
            tracing::info!("the store is back");
        }
    }
}
