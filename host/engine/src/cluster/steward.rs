//! Taking up what a node has left: the instances that it had, and those that it had yet to tell of their events.

use std::collections::BTreeSet;

use sprag_store::{Bytes, Limit};

use crate::{
    Status,
    error::Result,
    instance::status_index,
    node::{Node, Work, post_to_all, transact},
    owner::Letter,
    rows::{self, Table, Tail},
    turn::discard_orphaned_receipts,
};

/// A node can start just as another, not knowing of it, leaves work for the next start. So there is a sweep this often.
const NAPS_TO_A_SWEEP: u32 = 30;

pub(super) async fn run(node: &Node) -> Result<()> {
    loop {
        let period = node.shared.options.nap.saturating_mul(NAPS_TO_A_SWEEP);
        drop(tokio::time::timeout(period, node.cluster.sweep.notified()).await);
        let has_lost_mail = node.has_told_the_dead()?;
        node.ring_elsewhere(false, has_lost_mail);
        if has_lost_mail || node.is_steward() {
            let _busy = node.workload.busy();
            sweep(node).await?;
        }
    }
}

/// It looks only at instances that have something to do, however many are waiting.
pub(crate) async fn sweep(node: &Node) -> Result<()> {
    let (members, mut in_good_hands) = (node.members()?, BTreeSet::new());
    node.shared.versions.refresh(node).await?;
    let (mut rest, mut dead) = (Table::Claims.key().range(), BTreeSet::new());
    while let Some(claims) = rows::next_page(&node.db, &mut rest, Limit::rows(256)).await? {
        for (key, holder) in &claims {
            let (instance, holder) = (Tail(key).serial()?, rows::decode(holder)?);
            if dead.contains(&holder) || !members.has(holder).await? {
                dead.insert(holder);
                node.post(instance, Letter::Look);
            }
            in_good_hands.insert(instance);
        }
        node.workload.room().await;
    }
    let unless_claimed = |instance| (!in_good_hands.contains(&instance)).then_some(Letter::Look);
    post_to_all(node, status_index(None, Status::Running).range(), unless_claimed).await?;
    post_to_all(node, Table::Inbox.key().range(), |_| Some(Letter::Look)).await?;

    for (key, _) in node.db.scan(Table::Holds.key().range(), Limit::rows(usize::MAX)).await? {
        transact!(lazily node, |work| free_if_dead(work, &key)).0?;
    }
    transact!(lazily node, |work| discard_orphaned_receipts(work)).0?;
    Ok(members.clear_dead_mail().await?)
}

async fn free_if_dead(work: &mut Work<'_>, hold: &Bytes) -> Result<()> {
    if let Some(holder) = work.txn.get_contested(hold).await?
        && !work.node.members()?.has(rows::decode(&holder)?).await?
    {
        work.txn.delete(hold.clone());
    }
    Ok(())
}
