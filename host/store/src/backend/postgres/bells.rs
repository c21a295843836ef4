//! Hearing what other nodes ring, on a connection whose loss is no failure.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::server::Server;
use crate::{EVERYONE, Error};

#[derive(Default)]
pub struct Bells {
    pub own: Notify,
    pub everyones: Notify,
}

impl Bells {
    /// Listens, and connects again whenever it must.
    pub async fn keep(self: Arc<Self>, server: Server, incarnation: u32, ended: CancellationToken) {
        loop {
            // Those who wait on a bell also poll.
            self.listen(&server, incarnation, ended.clone()).await.ok();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn listen(
        self: &Arc<Self>,
        server: &Server,
        incarnation: u32,
        ended: CancellationToken,
    ) -> Result<(), Error> {
        let (bells, (alive, lost)) = (self.clone(), oneshot::channel::<()>());
        let hear = move |topic: &str| {
            let _kept = &alive;
            match topic.parse() {
                Ok(EVERYONE) => bells.everyones.notify_one(),
                Ok(topic) if topic == incarnation => bells.own.notify_one(),
                _ => {}
            }
        };
        let client = server.listen(ended, hear).await?;
        let listening = async {
            let channel = client.query_one("SELECT 'sprag_' || to_hex(sprag_realm($1))", &[&server.namespace]).await?;
            client.batch_execute(&format!("LISTEN {}", channel.try_get::<_, &str>(0)?)).await
        };
        listening.await.map_err(|error| server.error(error))?;
        // Either may have been rung while nobody listened.
        [&self.own, &self.everyones].into_iter().for_each(Notify::notify_one);
        lost.await.ok();
        Ok(())
    }
}
