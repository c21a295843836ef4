//! What idle instances cost: memory, the time to restart, and the time to wake one of them.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;
use tokio::task::JoinSet;

use crate::{
    Settings,
    figures::{ms, quantile, report, round},
    load::Connection,
    project::Project,
    server::Server,
};

const CLIENTS: u64 = 64;
const WAKES: u64 = 500;

pub async fn measure(settings: &Settings) -> Result<()> {
    for count in [1000, settings.many] {
        let project = Project::new(settings)?;
        let server = Server::start(&project)?;
        let began = Instant::now();
        start_all(&server, 0..count + WAKES).await?;
        let started_per_s = round(count as f64 / began.elapsed().as_secs_f64());
        tokio::time::sleep(Duration::from_secs(1)).await;
        let pss_mib = server.pss_mib()?;
        drop(server);

        let began = Instant::now();
        let server = Server::start(&project)?;
        let mut connection = Connection::open(&server).await?;
        connection.expect("POST /v1/processes/durable-3/instances", r#"{"n":1}"#, 4).await?;
        let restart_ms = ms(began.elapsed());

        // They are spread over the store, and none is in memory.
        let mut times = Vec::new();
        for n in (0..WAKES).map(|index| index * (count / WAKES)) {
            let began = Instant::now();
            connection.send(&format!("POST /v1/channels/wake/messages?key={n}"), &format!(r#"{{"n":{n}}}"#)).await?;
            connection.expect(&format!("GET /v1/instances/w{n}?wait=10s"), "", n).await?;
            times.push(began.elapsed());
        }
        let figures = json!({
            "started_per_s": started_per_s,
            "pss_mib": pss_mib,
            "store_mib": project.store_mib()?,
            "kill_to_first_result_ms": restart_ms,
            "wake_ms": ms(quantile(&mut times, 0.5)),
        });
        report("waiting", &[json!({"instances": count}), figures]);
    }
    Ok(())
}

async fn start_all(server: &Server, numbers: Range<u64>) -> Result<()> {
    let mut clients = JoinSet::new();
    for client in 0..CLIENTS {
        let (mut connection, numbers) = (Connection::open(server).await?, numbers.clone());
        clients.spawn(async move {
            for n in numbers.filter(|n| n % CLIENTS == client) {
                connection
                    .send(&format!("POST /v1/processes/await/instances?id=w{n}&wait=0s"), &format!(r#"{{"n":{n}}}"#))
                    .await?;
            }
            anyhow::Ok(())
        });
    }
    clients.join_all().await.into_iter().collect()
}
