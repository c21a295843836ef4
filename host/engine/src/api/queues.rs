//! Blocking, draining and unblocking one queue.

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::Name;

use crate::{
    Drain, Engine, Error, Page, Paging,
    error::Result,
    node::{Node, resume_drained},
    owner::{Change, Letter},
};

/// How a queue stands.
///
/// See [`Engine::queues`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its name.
    pub name: Name,
    /// Whether an operator or a soft stop keeps it from giving turns.
    pub blocked: bool,
    /// How many instances have a place.
    pub running: usize,
    /// How many wait for one.
    pub waiting: usize,
    /// How many places it has.
    pub concurrency: u32,
    /// How many may wait before starts and messages for it are refused.
    pub backlog: u32,
}

impl Node {
    fn queue(&self, name: &str) -> Result<usize> {
        self.queues.find(name).ok_or_else(|| Error::NotFound(format!("there is no queue `{}`", name.escape_debug())))
    }
}

impl Engine {
    /// The queues, by name.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let queue = engine.queues(&Paging::default())?.items.remove(0);
    /// assert_eq!((queue.name.as_str(), queue.concurrency), ("default", 256));
    /// # }
    /// ```
    pub fn queues(&self, paging: &Paging) -> Result<Page<QueueInfo>> {
        paging.slice(self.node_info().queues)
    }

    /// Has a queue give no more turns, until it is unblocked or the node restarts. Running instances finish their
    /// turn, and open sessions go on. New instances join the line.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.block_queue("default")?;
    /// let payout = engine.start("payout", 500.into(), Start::default()).await?;
    /// engine.drain_queue("default", Drain::All).await?;
    /// assert_eq!(engine.instance(&payout.id, Duration::ZERO).await?.status, Status::Halted);
    /// engine.unblock_queue("default").await?;
    /// assert_eq!(engine.instance(&payout.id, Duration::from_secs(10)).await?.status, Status::Completed);
    /// # }
    /// ```
    pub fn block_queue(&self, name: &str) -> Result<QueueInfo> {
        let node = self.node();
        let queue = node.queue(name)?;
        node.block_queue(queue, true);
        tracing::info!(queue = name, "a queue is blocked");
        Ok(node.queues.info(queue))
    }

    /// Takes instances out of a queue's line. They are `halted` until it is unblocked, they are resumed, or the node
    /// restarts.
    ///
    /// See [`Engine::block_queue`] for an example.
    pub async fn drain_queue(&self, name: &str, drain: Drain) -> Result<QueueInfo> {
        let node = self.node();
        let queue = node.queue(name)?;
        for some in node.queues.waiting(queue).chunks(256) {
            let dequeue = |serial| node.ask(serial, |answer| Letter::Change(Change::Dequeue(drain), Some(answer)));
            for answer in join_all(some.iter().copied().map(dequeue)).await {
                // One that has ended meanwhile is no longer in the way.
                if let Err(error @ Error::Unavailable(_)) = answer {
                    return Err(error);
                }
            }
        }
        tracing::info!(queue = name, "a queue is drained");
        node.once_durable(Ok(())).await.map(|()| node.queues.info(queue))
    }

    /// Lets a queue give turns again, and puts back the instances that were drained from it.
    ///
    /// See [`Engine::block_queue`] for an example.
    pub async fn unblock_queue(&self, name: &str) -> Result<QueueInfo> {
        let node = self.node();
        let queue = node.queue(name)?;
        node.block_queue(queue, false);
        if node.admit().is_err() {
            return Ok(node.queues.info(queue));
        }
        resume_drained(&node, queue).await?;
        tracing::info!(queue = name, "a queue is unblocked");
        Ok(node.queues.info(queue))
    }
}
