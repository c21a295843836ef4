//! All the rows of an instance: moving them from memory to the disk, or deleting them.

use sprag_store::{Bytes, Limit, Txn};

use super::{Edit, Loaded, id_key, outbox::order_child, status_index};
use crate::{
    error::Result,
    node::Work,
    rows::{self, Medium, RowKey, Table},
    serial::Serial,
    wake::{self, Attachment, Order, WaitId},
};

impl Loaded {
    /// All its rows, apart from those of its waits.
    async fn rows(&self, work: &mut Work<'_>) -> Result<Vec<(Bytes, Bytes)>> {
        let (serial, process, status) = (self.serial, self.origin.process.as_str(), self.record.status);
        let mut rows = Vec::new();
        let prefixes = [Table::Heads, Table::Parts, Table::History, Table::Inbox, Table::WorkItems, Table::Sessions];
        let prefixes = prefixes.map(|table| table.of(serial));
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

    /// Takes a stored instance that has ended out of the live tables. Its id and history are left to the caller.
    pub async fn erase(&self, work: &mut Work<'_>) -> Result<()> {
        let (serial, status) = (self.serial, self.record.status);
        work.txn.delete(Table::Heads.of(serial));
        for process in [None, Some(self.origin.process.as_str())] {
            work.txn.delete(status_index(process, status).raw(serial.0));
        }
        delete_under(&mut work.txn, Table::Parts.of(serial)).await?;
        // One that failed still has its checkpoint, with whatever that waits for.
        if self.branches.len() > 0 {
            self.withdraw_all(work).await?;
            for child in self.branches.iter().flat_map(|(_, slot)| slot.branch.children_to_undo()).collect::<Vec<_>>() {
                order_child(work, child, &Order::Dismiss).await?;
            }
            for prefix in [Table::WorkItems.of(serial), Table::Sessions.of(serial), self.origin.receipts()] {
                delete_under(&mut work.txn, prefix).await?;
            }
        }
        Ok(())
    }

    /// Deletes an instance in memory that has ended for good. Orders stay in its inbox, to be answered in its place.
    pub async fn delete(&self, work: &mut Work<'_>) -> Result<()> {
        let (rows, inbox) = (self.rows(work).await?, Table::Inbox.of(self.serial));
        rows.into_iter().filter(|(key, _)| !key.starts_with(&inbox)).for_each(|(key, _)| work.txn.delete(key));
        work.commit().await?;
        work.node.residents.set_medium(self.serial, Medium::Disk);
        Ok(())
    }
}

/// Deletes the rows under a prefix. If there are too many for one transaction, it notes the rest as leftovers.
pub(crate) async fn delete_under(txn: &mut Txn, prefix: RowKey) -> Result<()> {
    const SHARE: Limit = Limit::rows(256).bytes(1 << 20);
    let rows = txn.scan(prefix.range(), SHARE).await?;
    if rows.len() == SHARE.rows || rows.iter().map(|(key, row)| key.len() + row.len()).sum::<usize>() > SHARE.bytes {
        txn.put(Table::Leftovers.key().raw(&*prefix), Bytes::new());
    }
    rows.into_iter().for_each(|(key, _)| txn.delete(key));
    Ok(())
}
