//! The waits that a stop must not hold up: those of instances with open sessions, and of the children that they run.

use sprag_navigator::Address;
use sprag_store::Limit;

use super::{
    WaitId,
    waits::{WaitRow, settle},
};
use crate::{
    error::Result,
    node::{Node, transact},
    rows::{self, Table},
    serial::Serial,
};

async fn session_waits(node: &Node) -> Result<Vec<(WaitId, WaitRow)>> {
    let (mut instances, mut waits) = (node.sessions.holders(), Vec::new());
    while let Some(instance) = instances.pop() {
        for (key, row) in node.db.scan(Table::Waits.of(instance).range(), Limit::rows(usize::MAX)).await? {
            let wait: WaitRow = rows::decode(&row)?;
            instances.extend(wait.child);
            waits.push((WaitId::ending(&key)?, wait));
        }
    }
    Ok(waits)
}

/// Ends those whose time, or a broadcast, has come.
pub(crate) async fn end_session_waits(node: &Node) -> Result<()> {
    for (wait, _) in session_waits(node).await? {
        transact!(lazily node, |work| settle(work, wait, None)).0?;
    }
    Ok(())
}

pub(crate) async fn session_awaits_message(node: &Node, address: &Address) -> Result<bool> {
    let waits = session_waits(node).await?;
    Ok(waits.iter().flat_map(|(_, wait)| &wait.subscriptions).any(|wanted| wanted.address == *address))
}

pub(crate) async fn session_awaits_task(node: &Node, task: Serial) -> Result<bool> {
    Ok(session_waits(node).await?.iter().any(|(_, wait)| wait.task == Some(task)))
}
