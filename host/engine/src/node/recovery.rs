//! Start-up. It looks only at instances that have something to do, however many are waiting.

use sprag_store::{Limit, Range};

use super::Node;
use crate::{
    Status,
    error::Result,
    instance::status_index,
    owner::{Change, Letter},
    rows::{Table, Tail},
    serial::Serial,
};

const PAGE: usize = 256;

/// With `recover = false`: halts what a crash cut off, before anything can run it.
pub(super) async fn halt_all(node: &Node) -> Result<()> {
    let halt = |_| Some(Letter::Change(Change::cut_off(), None));
    post_to_all(node, status_index(None, Status::Running).range(), halt).await?;
    // Their sessions are lost, which would set them going too.
    post_to_all(node, Table::Sessions.key().range(), halt).await?;
    node.workload.idle().await;
    Ok(())
}

pub(super) async fn resume_all(node: &Node, recover: bool) -> Result<()> {
    if !node.is_worker() {
        return Ok(());
    }
    // A node of a cluster has swept, which sees to the rest.
    let is_alone = !node.is_in_cluster();
    for status in is_alone.then_some(Status::Running).into_iter().chain([Status::Halted]) {
        let resume = |_| Some(Letter::Change(Change::Recover { halted_too: recover }, None));
        post_to_all(node, status_index(None, status).range(), resume).await?;
    }
    post_to_all(node, Table::Sessions.key().range(), |_| Some(Letter::Change(Change::LoseSessions, None))).await?;
    if is_alone { post_to_all(node, Table::Inbox.key().range(), |_| Some(Letter::Orders)).await } else { Ok(()) }
}

/// Lets the instances that were drained from a queue go on.
pub(crate) async fn resume_drained(node: &Node, queue: usize) -> Result<()> {
    let requeue = |_| Some(Letter::Change(Change::Requeue(node.queues.name(queue).clone()), None));
    post_to_all(node, status_index(None, Status::Halted).range(), requeue).await
}

/// Writes to each instance that has a row in `range`. The instance is the first thing in a key after its prefix.
pub(crate) async fn post_to_all(node: &Node, range: Range, letter: impl Fn(Serial) -> Option<Letter>) -> Result<()> {
    let instance_ends = range.start.len() + size_of::<Serial>();
    // Instances that start from now on have owners already, and there may be no end of them.
    let Some((last, _)) = node.db.scan(range.clone(), Limit::rows(1).reversed()).await?.pop() else { return Ok(()) };
    let (mut rest, mut previous) = (range, None);
    loop {
        let rows = node.db.scan(rest.clone(), Limit::rows(PAGE).bytes(1 << 20)).await?;
        for (key, _) in rows.iter().take_while(|(key, _)| *key <= last) {
            let instance = Tail(key.get(..instance_ends).unwrap_or_default()).serial()?;
            if previous.replace(instance) != Some(instance)
                && let Some(letter) = letter(instance)
            {
                node.post(instance, letter);
            }
        }
        match rows.last() {
            Some((key, _)) if *key < last => rest = rest.after(key),
            _ => return Ok(()),
        }
        node.workload.room().await;
    }
}
