//! Coming to rest.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use super::Node;
use crate::{
    error::Result,
    owner::{Change, Letter},
    wake,
};

impl Node {
    pub async fn idle(&self, horizon: Duration) -> Result<()> {
        let until = self.now() + horizon;
        while self.runs_instances() && !self.background.is_cancelled() {
            self.residents.idle().await;
            let next = wake::next_due(self, until).await?;
            match next {
                None if self.residents.is_idle() => break,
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
        drop(tokio::time::timeout(patience, self.residents.idle()).await);
        if !self.runs_instances.swap(false, SeqCst) {
            return Ok(());
        }
        // An instance that finishes its outside call can wake or start others, which then need storing too.
        for _ in 0..2 {
            for instance in self.residents.unsettled() {
                self.post(instance, Letter::Change(Change::Drain, None));
                self.residents.room().await;
            }
            self.residents.idle().await;
        }
        Ok(self.db.durable(self.db.mark()).await?)
    }
}
