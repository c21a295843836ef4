//! Coming to rest.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use super::Node;
use crate::{
    Duty,
    error::Result,
    owner::{Change, Letter},
    wake,
};

impl Node {
    pub async fn idle(&self, horizon: Duration) -> Result<()> {
        let until = self.now() + horizon;
        while self.runs_instances() && !self.background.is_cancelled() {
            self.workload.idle().await;
            let next = wake::next_due(self, until).await?.filter(|_| self.shared.duty() > Duty::Asked);
            match next {
                None if self.workload.is_idle() => break,
                None => {}
                Some(due) => {
                    tokio::time::sleep(
                        due.since(self.now()).clamp(Duration::from_millis(1), Duration::from_millis(200)),
                    )
                    .await
                }
            }
        }
        Ok(())
    }

    pub async fn stop(&self, patience: Duration) -> Result<()> {
        self.shared.stopping.store(true, SeqCst);
        self.background.cancel();
        drop(tokio::time::timeout(patience, self.workload.idle()).await);
        if !self.runs_instances.swap(false, SeqCst) {
            return Ok(());
        }
        // An instance that finishes its outside call can wake or start others, which then need storing too.
        for _ in 0..2 {
            for instance in self.residents.unsettled() {
                self.post(instance, Letter::Change(Change::Drain, None));
                self.workload.room().await;
            }
            self.workload.idle().await;
        }
        Ok(self.db.durable(self.db.mark()).await?)
    }
}
