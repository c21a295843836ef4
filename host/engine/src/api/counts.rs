//! How many instances have yet to end, and where they are.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::Limit;
use sprag_types::Name;

use crate::{Engine, Status, error::Result, instance::status_index, node::Node, rows};

/// No count goes further, so that none takes long.
const MOST: usize = 100_000;
const PAGE: usize = 4096;

/// The instances that can still move.
///
/// See [`Engine::counts`] for an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Counts {
    /// By status. Those that have ended for good are left out.
    pub statuses: BTreeMap<Status, usize>,
    /// For one process, by step and by how they stand there. `running` counts only this node's calls.
    pub steps: BTreeMap<Name, BTreeMap<Status, usize>>,
    /// Where counting stopped. A status with this many may have more, and `steps` has only its newest.
    pub limit: usize,
}

impl Engine {
    /// Counts the instances of one process or of all, up to `limit` of each status, and never more than 100,000.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.counts(None, 1000).await?.statuses[&Status::Waiting], 2);
    /// assert_eq!(engine.counts(Some("refund"), 1000).await?.steps["pay"][&Status::Stopped], 1);
    /// # }
    /// ```
    pub async fn counts(&self, process: Option<&str>, limit: usize) -> Result<Counts> {
        process.iter().try_for_each(|process| super::check_name("the process", process))?;
        let (node, mut counts) = (self.node(), Counts { limit: limit.min(MOST), ..Counts::default() });
        for status in Status::ALL.into_iter().filter(|status| !status.is_final()) {
            counts.add_stored(&node, process, status).await?;
        }
        for running in node.queues.running().iter().filter(|it| Some(it.origin.process.as_str()) == process) {
            running.calls.lock().iter().for_each(|call| counts.add(call.step.clone(), Status::Running, 1));
        }
        node.once_durable(Ok(counts)).await
    }
}

impl Counts {
    fn add(&mut self, step: Name, status: Status, count: usize) {
        *self.steps.entry(step).or_default().entry(status).or_default() += count;
    }

    async fn add_stored(&mut self, node: &Node, process: Option<&str>, status: Status) -> Result<()> {
        let (mut rest, mut count) = (status_index(process, status).range(), 0);
        while count < self.limit {
            let limit = Limit { reverse: true, ..Limit::rows(PAGE.min(self.limit - count)) };
            let page = node.db.scan(rest.clone(), limit).await?;
            for alike in page.chunk_by(|a, b| a.1 == b.1).filter(|alike| !alike[0].1.is_empty()) {
                let places: Vec<(Name, Status)> = rows::decode(&alike[0].1)?;
                places.into_iter().for_each(|(step, status)| self.add(step, status, alike.len()));
            }
            count += page.len();
            let Some((last, _)) = page.get(PAGE - 1) else { break };
            rest = rest.before(last);
            tokio::task::yield_now().await;
        }
        self.statuses.insert(status, count);
        Ok(())
    }
}
