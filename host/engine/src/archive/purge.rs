//! Taking old instances out of the archive, and freeing their ids.

use sprag_store::{Bytes, Db, Limit};
use sprag_types::{Name, Time};

use super::{files::DataFile, pass::Pass};
use crate::{
    error::Result,
    instance::{Head, delete_under, id_key},
    node::{Work, transact},
    rows::{self, RowKey, Table, Tail},
    serial::Serial,
};

pub(super) fn ended_key(at: Time, serial: Serial) -> RowKey {
    Table::Ended.key().number(at.millis()).raw(serial.0)
}

impl Pass<'_> {
    pub(super) async fn purge(&mut self) -> Result<()> {
        let (node, settings) = (self.node, self.settings);
        self.purge_in(&node.db).await?;
        if settings.elsewhere && settings.purge_after.is_some() {
            let db = settings.db(node).await?;
            self.purge_in(&db).await?;
            db.durable(db.mark()).await?;
        }
        Ok(())
    }

    async fn purge_in(&mut self, db: &Db) -> Result<()> {
        let node = self.node;
        let age = self.settings.purge_after.and_then(|age| u64::try_from(age.as_millis()).ok());
        if let Some(cutoff) = age.and_then(|age| node.now().millis().checked_sub(age)) {
            let due = |table: Table| table.key().range().before(&table.key().number(cutoff + 1));
            let mut rest = due(Table::Ended);
            while let Some(rows) = rows::next_page(db, &mut rest, Limit::rows(self.pace.slice())).await? {
                self.done.purged += transact!(lazily node, in db, |work| forget(work, &rows)).0?;
                self.pace.rest().await;
            }
            let mut rest = due(Table::DataFiles);
            while let Some(rows) = rows::next_page(db, &mut rest, Limit::rows(self.pace.slice())).await? {
                let mut txn = db.begin();
                for (key, _) in rows {
                    DataFile::of_key(&key)?.remove(&self.settings.folder).await?;
                    txn.delete(key);
                }
                txn.commit().await?;
            }
        }
        while let Some((key, _)) = db.scan(Table::Leftovers.key().range(), Limit::rows(1)).await?.pop() {
            transact!(lazily node, in db, |work| delete_leftovers(work, &key)).0?;
            self.pace.rest().await;
        }
        Ok(())
    }
}

/// Returns how many of them had a record here.
async fn forget(work: &mut Work<'_>, ended: &[(Bytes, Bytes)]) -> Result<u64> {
    let (txn, mut count) = (&mut work.txn, 0);
    for (key, id) in ended {
        let serial = Tail(key).serial()?;
        txn.delete(key.clone());
        rows::decode::<Option<Name>>(id)?.into_iter().for_each(|id| txn.delete(id_key(&id)));
        let Some(row) = txn.get(&Table::Archive.of(serial)).await? else { continue };
        // After a crash in a pass, an instance can have gone on, and be live or archived anew.
        if ended_key(Head::read(&row)?.record.updated_at, serial)[..] == key[..] {
            txn.delete(Table::Archive.of(serial));
            if txn.get(&Table::Heads.of(serial)).await?.is_none() {
                delete_under(txn, Table::History.of(serial)).await?;
            }
            count += 1;
        }
    }
    Ok(count)
}

async fn delete_leftovers(work: &mut Work<'_>, key: &Bytes) -> Result<()> {
    work.txn.delete(key.clone());
    delete_under(&mut work.txn, RowKey::from(key.get(1..).unwrap_or_default())).await
}
