//! Copying the store while it is in use.

use sprag_store::{Commit, Limit, Range, Stamp, Store, Write};

use crate::{
    Engine, Error,
    archive::Pace,
    copy::next_page,
    error::Result,
    node::{Node, is_nearly_full},
};

/// Rows are read on the runtime's threads, a little at a time, and written in larger batches.
const PAGE: Limit = Limit::rows(512).bytes(256 << 10);
const BATCH_BYTES: usize = 8 << 20;

impl Engine {
    /// Copies all that is stored, as of one moment, into an empty store, which it closes. Returns the bytes copied.
    #[doc(hidden)]
    pub async fn copy_to(&self, target: &dyn Store) -> Result<u64> {
        let node = self.node();
        let _turn = node.shared.backup.begin().await;
        let copied = copy(&node, target).await;
        let closed = target.close().await.map_err(failed);
        copied.and_then(|bytes| closed.map(|()| bytes))
    }
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the backup cannot be written: {why}"))
}

async fn copy(node: &Node, target: &dyn Store) -> Result<u64> {
    let (rows, mut rest, mut pace) = (node.db.snapshot().await?, Range::default(), Pace::new(node));
    let stamp = Stamp { incarnation: target.acquire().await.map_err(failed)?, sequence: 0 };
    let (mut writes, mut batch_bytes, mut total) = (Vec::new(), 0, 0);
    loop {
        let page = next_page(&*rows, &mut rest, PAGE).await?;
        let (is_over, page) = (page.is_none(), page.unwrap_or_default());
        let bytes = page.iter().map(|row| row.key.len() + row.value.len()).sum();
        writes.extend(page.into_iter().map(|row| Write { key: row.key, value: Some(row.value) }));
        node.shared.backup.add(bytes);
        (batch_bytes, total) = (batch_bytes + bytes, total + bytes as u64);
        if is_over || batch_bytes >= BATCH_BYTES {
            // It may well share a disk with the store itself.
            if is_nearly_full(target.space(), node.shared.options.disk_reserve) {
                return Err(failed("its disk is nearly full (store.reserve)"));
            }
            batch_bytes = 0;
            let commit = Commit { stamp, writes: std::mem::take(&mut writes) };
            target.apply(commit).await.map_err(failed)?;
        }
        if is_over {
            // Whoever meant another store would go on to trust a copy of nothing.
            return if total > 0 { Ok(total) } else { Err(Error::Refused("the store is empty or missing".into())) };
        }
        pace.rest().await;
    }
}
