//! The waits that a stop must not hold up: those of instances with open sessions, and of those that they set going.

use sprag_definition::{Kind, Process};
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

/// Each with the holder of the session.
async fn session_waits(node: &Node) -> Result<Vec<(WaitId, WaitRow, Serial)>> {
    let (mut instances, mut waits) = (node.sessions.needed(), Vec::new());
    while let Some((instance, holder)) = instances.pop() {
        for (key, row) in node.db.scan(Table::Waits.of(instance).range(), Limit::rows(usize::MAX)).await? {
            let wait: WaitRow = rows::decode(&row)?;
            instances.extend(wait.child.map(|child| (child, holder)).filter(|child| !instances.contains(child)));
            waits.push((WaitId::ending(&key)?, wait, holder));
        }
    }
    Ok(waits)
}

/// Ends those whose time, or a broadcast, has come.
pub(crate) async fn end_session_waits(node: &Node) -> Result<()> {
    for (wait, ..) in session_waits(node).await? {
        transact!(lazily node, |work| settle(work, wait, None)).0?;
    }
    Ok(())
}

pub(crate) async fn session_awaits_message(node: &Node, address: &Address) -> Result<bool> {
    let waits = session_waits(node).await?;
    Ok(waits.iter().flat_map(|(_, wait, _)| &wait.subscriptions).any(|wanted| wanted.address == *address))
}

pub(crate) async fn session_awaits_task(node: &Node, task: Serial) -> Result<bool> {
    Ok(session_waits(node).await?.iter().any(|(_, wait, _)| wait.task == Some(task)))
}

/// The holder of a session that waits on a channel on which this process publishes, as a webhook for a callback does.
pub(crate) async fn session_awaiting(node: &Node, process: &Process) -> Result<Option<Serial>> {
    let publishes =
        |channel| process.steps.iter().any(|it| matches!(&it.kind, Kind::Publish(it) if it.channel == channel));
    let waits = session_waits(node).await?.into_iter();
    let mut awaiting =
        waits.filter(|(_, wait, _)| wait.subscriptions.iter().any(|it| publishes(it.address.channel.clone())));
    Ok(awaiting.next().map(|(.., holder)| holder))
}
