//! Which node has an instance. A claim lasts until its node gives it up or is put out, and only then is that node's
//! last write to the instance certain to have landed or to be refused.

use std::{sync::Arc, time::Duration};

use crate::{
    Error,
    error::Result,
    node::{Node, Work, transact},
    rows::{self, RowKey, Table},
    serial::Serial,
};

const RETRY: Duration = Duration::from_millis(20);

pub(crate) enum Claim {
    /// This node has it now.
    Won,
    /// The same, from this node, which has gone without giving it up.
    Inherited(u32),
    Elsewhere(u32),
}

/// Something that one node at a time does. It is given up when this is dropped.
pub(crate) struct Held(Arc<Node>, RowKey);

pub(crate) fn claim_key(instance: Serial) -> RowKey {
    Table::Claims.of(instance)
}

impl Node {
    pub async fn claim(&self, instance: Serial) -> Result<Claim> {
        async fn claim(work: &mut Work<'_>, instance: Serial) -> Result<Claim> {
            let (members, key) = (work.node.members()?, claim_key(instance));
            let holder: Option<u32> = work.txn.get_contested(&key).await?.map(|row| rows::decode(&row)).transpose()?;
            match holder {
                Some(holder) if holder == members.id() => return Ok(Claim::Won),
                Some(holder) if members.has(holder).await? => return Ok(Claim::Elsewhere(holder)),
                _ if let Some(worker) = work.node.better_place(instance) => return Ok(Claim::Elsewhere(worker)),
                _ => work.txn.put(key, rows::encode(&members.id())),
            }
            Ok(holder.map_or(Claim::Won, Claim::Inherited))
        }
        transact!(lazily self, |work| claim(work, instance)).0
    }

    /// Gives up a claim or a hold.
    pub async fn release(&self, key: &RowKey) -> Result<()> {
        self.pass_on(key, None).await
    }

    /// The same, and it is that node's instead if there is one.
    pub async fn pass_on(&self, key: &RowKey, to: Option<u32>) -> Result<()> {
        transact!(lazily self, |work| async {
            match to {
                Some(holder) => work.txn.put(key.clone(), rows::encode(&holder)),
                None => work.txn.delete(key.clone()),
            }
            Ok(())
        })
        .0
    }

    /// Waits until no other node holds this name, and holds it. A node that is alone has nothing to hold.
    pub async fn hold(&self, name: &[u8]) -> Result<Option<Held>> {
        async fn take(work: &mut Work<'_>, key: &RowKey) -> Result<bool> {
            let members = work.node.members()?;
            if let Some(row) = work.txn.get_contested(key).await?
                && members.has(rows::decode(&row)?).await?
            {
                return Ok(false);
            }
            work.txn.put(key.clone(), rows::encode(&members.id()));
            Ok(true)
        }
        let Some(node) = self.this().filter(|node| node.is_in_cluster()) else { return Ok(None) };
        let key = Table::Holds.key().raw(name);
        // On a task of its own, so that a caller who gives up leaves nothing held.
        let taking = tokio::spawn(async move {
            while !transact!(lazily node, |work| take(work, &key)).0? {
                tokio::time::sleep(RETRY).await;
            }
            Ok(Some(Held(node, key)))
        });
        taking.await.map_err(|_| Error::stopping())?
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (node, key) = (self.0.clone(), self.1.clone());
        drop(
            tokio::runtime::Handle::try_current().map(|runtime| runtime.spawn(async move { node.release(&key).await })),
        );
    }
}
