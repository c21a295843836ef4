//! One pass: finding the instances that are due, and seeing each batch of them out of the live tables.

use std::time::Duration;

use sprag_store::Limit;
use sprag_types::Time;

use super::{Archive, Archived, Pace};
use crate::{
    Engine, Error, Status,
    error::Result,
    instance::{Head, Loaded, find, status_index},
    node::{Node, transact},
    rows::{self, Medium, Tail},
    serial::Serial,
};

/// A batch ends early once its instances take this much memory.
const BATCH_BYTES: usize = 32 << 20;
/// The first pass comes no later than this after the start, or a node that restarts often would never archive.
const FIRST_PASS: Duration = Duration::from_secs(60);

pub(super) struct Pass<'n> {
    pub node: &'n Node,
    pub settings: &'n Archive,
    pub pace: Pace<'n>,
    pub done: Archived,
    /// The first thing that went wrong, of those that do not end the pass.
    failure: Option<Error>,
}

impl Engine {
    /// Runs one archive pass now, after any that is under way.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.terminate("o-1", &Actor::admin()).await?;
    /// assert_eq!(engine.archive().await?.archived, 1); // This project has `after = "0s"`.
    /// assert!(engine.instance("o-1", Duration::ZERO).await?.archived);
    /// # }
    /// ```
    pub async fn archive(&self) -> Result<Archived> {
        let node = self.node();
        let none = || Error::Refused("this engine has no archive, as it was not opened from a project".into());
        let settings = node.shared.options.archive.as_ref().ok_or_else(none)?;
        node.admit()?;
        node.background.run_until_cancelled(Box::pin(run(&node, settings))).await.ok_or_else(Error::stopping)?
    }
}

pub(crate) async fn run_passes(node: &Node) -> Result<()> {
    let Some(settings) = &node.shared.options.archive else { return Ok(()) };
    tokio::time::sleep(settings.every.min(FIRST_PASS)).await;
    loop {
        // It has reported its failure, and the next may do better.
        if node.is_steward() {
            drop(Box::pin(run(node, settings)).await);
        }
        tokio::time::sleep(settings.every).await;
    }
}

async fn run(node: &Node, settings: &Archive) -> Result<Archived> {
    let _turn = node.shared.archivist.progress.begin().await;
    let _alone = node.hold(b"archive").await?;
    let mut pass = Pass { node, settings, pace: Pace::new(node), done: Archived::default(), failure: None };
    let moved = pass.move_all().await;
    let outcome = moved.and(pass.purge().await);
    let Archived { archived, deleted, purged } = node.db.durable(node.db.mark()).await.map(|()| pass.done)?;
    let Some(cause) = outcome.err().or(pass.failure) else {
        if pass.done != Archived::default() {
            tracing::info!(archived, deleted, purged, "an archive pass is done");
        }
        return Ok(pass.done);
    };
    let failure =
        format!("archiving failed: {cause}; {archived} instances were archived, and {deleted} deleted unarchived");
    tracing::error!("{failure}");
    node.shared.metrics.archive_failures.inc();
    settings.host.report(&failure).await;
    Err(Error::Failed(failure))
}

impl Pass<'_> {
    async fn move_all(&mut self) -> Result<()> {
        let (node, now) = (self.node, self.node.now());
        // An instance that ended long enough ago also started long enough ago, and the indexes are in that order.
        let horizon = node.shared.serials.older_than(now, self.settings.after);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for status in Status::ALL.into_iter().filter(|status| status.has_ended()) {
            let index = status_index(None, status);
            let mut rest = index.range().before(&index.raw(horizon.0));
            while let Some(rows) = rows::next_page(&node.db, &mut rest, Limit::rows(self.pace.slice())).await? {
                for (key, _) in &rows {
                    let Some(instance) = self.load_if_due(Tail(key).serial()?, now).await? else { continue };
                    bytes += instance.weight();
                    batch.push(*instance);
                    if batch.len() >= self.settings.batch.get() as usize || bytes >= BATCH_BYTES {
                        self.move_batch(&mut std::mem::take(&mut batch)).await?;
                        bytes = 0;
                    }
                }
                self.pace.rest().await;
            }
        }
        self.move_batch(&mut batch).await
    }

    async fn load_if_due(&mut self, serial: Serial, now: Time) -> Result<Option<Box<Loaded>>> {
        let (node, after) = (self.node, self.settings.after);
        let loaded = async {
            let Some(head) = Head::get(&node.db, serial).await? else { return Ok(None) };
            let is_due = head.record.medium == Medium::Disk && now.since(head.record.updated_at) >= after;
            if !is_due || can_go_on(node, &head).await? {
                return Ok(None);
            }
            Ok(Loaded::load(node, serial).await?.filter(|instance| instance.record.commits == head.record.commits))
        };
        match loaded.await {
            // It stays as it is, and holds up no other.
            Err(Error::Damaged(why)) => {
                self.failure.get_or_insert(Error::Damaged(format!("instance {serial}: {why}")));
                Ok(None)
            }
            loaded => loaded,
        }
    }

    async fn move_batch(&mut self, batch: &mut [Loaded]) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let is_archived = match self.settings.history {
            true => match self.write(batch).await {
                Ok(()) => true,
                Err(error) if self.settings.delete_on_failure => {
                    self.failure.get_or_insert(error);
                    false
                }
                Err(error) => return Err(error),
            },
            false => false,
        };
        for slice in batch.chunks(self.pace.slice()) {
            let count = self.delete(slice, is_archived).await?;
            *(if is_archived { &mut self.done.archived } else { &mut self.done.deleted }) += count as u64;
            self.node.shared.archivist.progress.add(count);
            self.node.shared.metrics.archived.inc_by(count as u64);
            self.pace.rest().await;
        }
        Ok(())
    }
}

/// Whether an instance can still be reprocessed, or undone by its parent.
async fn can_go_on(node: &Node, head: &Head) -> Result<bool> {
    if !head.record.status.has_ended() {
        return Ok(true);
    }
    if !head.has_checkpoint() {
        return Ok(false);
    }
    let Some(parent) = &head.origin.parent else { return Ok(node.shared.options.recovery.reprocess) };
    if head.record.cancelling && node.shared.options.recovery.reprocess {
        return Ok(true);
    }
    let Some(parent) = transact!(lazily node, |work| find(&mut work.txn, parent)).0? else { return Ok(false) };
    let Some(parent) = Head::get(&node.db, parent).await? else { return Ok(false) };
    Box::pin(can_go_on(node, &parent)).await
}
