//! Writing a batch to the archive, and deleting it from the live tables.

use std::time::Duration;

use sprag_store::{Bytes, Db, Limit, Txn};
use sprag_types::Name;

use super::{
    files::{DataFile, Folder, Place},
    lookup::stored,
    pass::Pass,
    purge::ended_key,
};
use crate::{
    cluster::claim_key,
    error::Result,
    instance::{Head, Loaded, delete_under, id_key},
    node::{Work, transact},
    rows::{self, Table},
};

impl Pass<'_> {
    /// Makes the archive hold these instances, durably. Those that an earlier pass got there are not written again.
    pub(super) async fn write(&mut self, batch: &mut [Loaded]) -> Result<()> {
        let (node, settings) = (self.node, self.settings);
        // The archive must not hold an end that a power cut could take back.
        node.db.durable(node.db.mark()).await?;
        let db = settings.db(node).await?;
        // A node that froze during its own pass must write no more, and this one may be it.
        if let Some((others, own)) = db.members().zip(node.db.members()).filter(|_| settings.elsewhere) {
            others.put_out_all_others().await?;
            own.confirm().await?;
        }
        let folder = Folder::new(settings, node.realm().await?, node.is_in_cluster());
        folder.recover(&db).await?;
        let mut new = Vec::new();
        for instance in batch {
            let earlier = stored(&db, instance.serial).await?;
            if earlier.is_none_or(|(head, _)| head.record.commits != instance.record.commits) {
                new.push(instance);
            }
        }
        let Some(until) = new.iter().map(|instance| instance.record.updated_at).max() else { return Ok(()) };
        let file = settings.data.then(|| DataFile { until, serial: node.serial() });
        let places = match file {
            Some(file) => folder.write(file, new.iter_mut().map(|instance| instance.view()).collect()).await?,
            None => Vec::new(),
        };
        let (mut txn, mut places) = (db.begin(), places.into_iter());
        for slice in new.chunks(self.pace.slice()) {
            for instance in slice {
                self.write_record(&db, &mut txn, instance, places.next()).await?;
            }
            txn.commit().await?;
            self.pace.rest().await;
        }
        file.iter().for_each(|file| txn.put(file.key(), Bytes::new()));
        txn.commit().await?;
        db.durable(db.mark()).await?;
        let Some(file) = file else { return Ok(()) };
        folder.publish(file).await
    }

    /// `txn` reads nothing, so it cannot conflict.
    async fn write_record(&mut self, db: &Db, txn: &mut Txn, instance: &Loaded, place: Option<Place>) -> Result<()> {
        let serial = instance.serial;
        let mut rest = Table::History.of(serial).range();
        // In the same store, history stays where it is.
        while self.settings.elsewhere
            && let Some(rows) =
                rows::next_page(&self.node.db, &mut rest, Limit::rows(usize::MAX).bytes(256 << 10)).await?
        {
            rows.into_iter().for_each(|(key, row)| txn.put(key, row));
            if txn.written_bytes() > 256 << 10 {
                db.durable(txn.commit().await?).await?;
                self.pace.rest().await;
            }
        }
        txn.put(Table::Archive.of(serial), instance.archived_head(&rows::encode(&place)));
        txn.put(ended_key(instance.record.updated_at, serial), rows::encode(&None::<Name>));
        Ok(())
    }

    /// Deletes those of these instances that have not changed since they were loaded, and returns how many.
    pub(super) async fn delete(&self, slice: &[Loaded], is_archived: bool) -> Result<usize> {
        let (node, mut loans, mut unchanged) = (self.node, Vec::new(), Vec::new());
        for instance in slice {
            // Someone may be reading it. If that lasts, the next pass has it.
            for _ in 0..20 {
                let Some(loan) = node.borrow(instance.serial) else {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    continue;
                };
                loans.push(loan);
                let head = Head::get(&node.db, instance.serial).await?;
                unchanged.extend(head.filter(|head| head.record.commits == instance.record.commits).map(|_| instance));
                break;
            }
        }
        let keeps_history = is_archived && !self.settings.elsewhere;
        transact!(lazily node, |work| erase(work, &unchanged, is_archived, keeps_history)).0
    }
}

async fn erase(work: &mut Work<'_>, instances: &[&Loaded], is_archived: bool, keeps_history: bool) -> Result<usize> {
    let mut count = 0;
    for instance in instances {
        if work.node.is_in_cluster() && is_in_use_elsewhere(work, instance).await? {
            continue;
        }
        count += 1;
        instance.erase(work).await?;
        if !keeps_history {
            delete_under(&mut work.txn, Table::History.of(instance.serial)).await?;
        }
        if !instance.has_chosen_id() {
            continue;
        }
        // No caller chose a child's id, so that is kept only to find the child by.
        if is_archived || instance.origin.parent.is_none() {
            work.txn.put(ended_key(instance.record.updated_at, instance.serial), rows::encode(&Some(instance.id())));
        } else {
            work.txn.delete(id_key(instance.id()));
        }
    }
    Ok(count)
}

/// Whether a node has it, or has changed it. If not, none can until this transaction is over.
async fn is_in_use_elsewhere(work: &mut Work<'_>, instance: &Loaded) -> Result<bool> {
    let is_claimed = work.txn.get_contested(&claim_key(instance.serial)).await?.is_some();
    let head =
        work.txn.get_contested(&Table::Heads.of(instance.serial)).await?.map(|row| Head::read(&row)).transpose()?;
    Ok(is_claimed || head.is_none_or(|head| head.record.commits != instance.record.commits))
}
