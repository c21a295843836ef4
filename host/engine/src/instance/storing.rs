//! Instances that live in memory: moving their rows to the disk, or dropping them.

use sprag_store::{Bytes, Limit};

use super::{Edit, Loaded, id_key, status_index};
use crate::{
    error::Result,
    node::Work,
    rows::{self, Medium, Table},
    serial::Serial,
    wake::{self, Attachment, Order, WaitId},
};

impl Loaded {
    /// All its rows, apart from those of its waits.
    async fn rows(&self, work: &mut Work<'_>) -> Result<Vec<(Bytes, Bytes)>> {
        let (serial, process, status) = (self.serial, self.origin.process.as_str(), self.record.status);
        let mut rows = Vec::new();
        let prefixes =
            [Table::Heads, Table::Parts, Table::History, Table::Inbox, Table::WorkItems].map(|table| table.of(serial));
        let indexes = [None, Some(process)].map(|process| status_index(process, status).raw(serial.0));
        for prefix in prefixes.into_iter().chain(indexes).chain([self.origin.receipts()]) {
            rows.extend(work.txn.scan(prefix.range(), Limit::rows(usize::MAX)).await?);
        }
        for key in self.origin.lock.iter().map(|lock| lock.row(process)).chain([id_key(self.id())]) {
            if rows::read::<Serial>(&mut work.txn, &key).await? == Some(serial) {
                rows.push((key.into(), rows::encode(&serial)));
            }
        }
        Ok(rows)
    }

    /// Makes `edit` move the instance to the disk, for good.
    pub async fn store(&self, work: &mut Work<'_>, edit: &mut Edit) -> Result<()> {
        if std::mem::replace(&mut edit.record.medium, Medium::Disk) == Medium::Disk {
            return Ok(());
        }
        for (key, value) in self.rows(work).await? {
            work.txn.put(key, value);
        }
        for (branch, slot) in self.branches.iter() {
            let Some(armed) = slot.wait else { continue };
            let wait = WaitId { instance: self.serial, branch, commit: armed.commit };
            // A stored parent must not wait for a child that a crash can lose.
            if let Some(child) = wake::store_wait(work, wait).await? {
                wake::order(work, child, &Order::Attach(wait, Attachment::Store));
            }
        }
        Ok(())
    }

    /// Deletes an instance that has ended for good. Orders stay in its inbox, to be answered in its place.
    pub async fn delete(&self, work: &mut Work<'_>) -> Result<()> {
        let (rows, inbox) = (self.rows(work).await?, Table::Inbox.of(self.serial));
        rows.into_iter().filter(|(key, _)| !key.starts_with(&inbox)).for_each(|(key, _)| work.txn.delete(key));
        work.commit().await?;
        work.node.residents.set_medium(self.serial, Medium::Disk);
        Ok(())
    }
}
