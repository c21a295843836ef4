//! A store that has seen ten million instances: its rate beside an empty one's, and recovery after `kill -9`.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::{
    Settings,
    figures::{ms, report},
    http::{self, Cell},
    load::Connection,
    project::Project,
    server::Server,
};

const CLIENTS: usize = 256;

pub async fn measure(settings: &Settings) -> Result<()> {
    let (project, first) = (Project::new(settings)?, http::instances());
    let server = Server::start(&project)?;
    let filling = Settings { time: Duration::from_secs(10), ..settings.clone() };
    // The second half have random ids, whose index is written all over.
    while let so_far = http::instances() - first
        && so_far < settings.many * 10
    {
        let cell = Cell::new("durable-1", 1);
        let cell = if so_far < settings.many * 5 { cell } else { cell.with_random_ids() };
        cell.measure(&server, CLIENTS, &filling).await?;
    }
    let instances = http::instances() - first;
    report("aged", &[json!({"instances": instances, "bytes_each": (project.store_mib()? << 20) / instances})]);

    // In turns, as the machine's own speed drifts.
    let cells: [(_, fn() -> Cell, _); 5] = [
        ("3 steps", || Cell::new("durable-3", 3), CLIENTS),
        ("3 steps", || Cell::new("durable-3", 3), 1),
        ("outside steps", || Cell::new("outside-3", 3), CLIENTS),
        ("one hot key", || Cell::counting(|_| "hot".into()), CLIENTS),
        ("random ids", || Cell::new("durable-3", 3).with_random_ids(), CLIENTS),
    ];
    for (shape, cell, clients) in cells {
        let empty = Project::new(settings)?;
        for (store, server) in [("empty", &Server::start(&empty)?), ("aged", &server)] {
            let [_, figures, memory] = cell().measure(server, clients, settings).await?;
            report("aged", &[json!({"shape": shape, "store": store}), figures, memory]);
        }
    }

    let (mut connection, padding) = (Connection::open(&server).await?, "x".repeat(1 << 20));
    while project.store_mib()? < settings.many / 100 {
        let body = format!(r#"{{"n":1,"text":"{padding}"}}"#);
        connection.expect("POST /v1/processes/carry/instances", &body, 1).await?;
    }
    // It is killed under load, with its journal at any length.
    let load = Cell::new("durable-3", 3).measure(&server, CLIENTS, &filling);
    drop(tokio::time::timeout(Duration::from_secs(2), load).await);
    drop(server);
    let began = Instant::now();
    let server = Server::start(&project)?;
    Connection::open(&server).await?.expect("POST /v1/processes/durable-3/instances", r#"{"n":1}"#, 4).await?;
    report("aged", &[json!({"store_mib": project.store_mib()?, "kill_to_first_result_ms": ms(began.elapsed())})]);
    Ok(())
}
