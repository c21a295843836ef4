//! Ten times the load that the node can serve, in two ways: ten times the starts, and ten times the clients.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::task::JoinSet;

use crate::{
    Settings,
    figures::{report, round},
    http::Cell,
    load::Connection,
    project::Project,
    server::Server,
};

const CONNECTIONS: u32 = 512;
const WINDOWS: u32 = 3;
/// A machine's speed drifts, so the peak is measured anew just before each round.
const ROUNDS: u32 = 3;

pub async fn measure(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let server = Server::start(&project)?;
    for clients in [256, 2560] {
        report("overload", &Cell::new("durable-3", 3).measure(&server, clients, settings).await?);
    }
    drop(server);
    for _ in 0..ROUNDS {
        flood(settings).await?;
    }
    Ok(())
}

/// The generator shares the machine, so only of a slow process can it offer ten times what is served.
async fn flood(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let server = Server::start(&project)?;
    let mut peak = 0f64;
    for clients in [16, 256] {
        let figures = Cell::new("heavy", 300).measure(&server, clients, settings).await?;
        peak = peak.max(figures[1]["per_s"].as_f64().context("no rate")?);
        report("overload", &figures);
    }

    let (offered, mut clients) = (Arc::new(AtomicU64::new(0)), JoinSet::<Result<()>>::new());
    let period = Duration::from_secs_f64(f64::from(CONNECTIONS) / (10.0 * peak));
    for number in 0..CONNECTIONS {
        let (mut connection, offered) = (Connection::open(&server).await?, offered.clone());
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + period * number / CONNECTIONS, period);
        clients.spawn(async move {
            loop {
                ticks.tick().await;
                let n = offered.fetch_add(1, Relaxed);
                connection.offer(&format!("POST /v1/processes/heavy/instances?id=o{n}&wait=0s"), r#"{"n":0}"#).await?;
            }
        });
    }
    let mut watcher = Connection::open(&server).await?;
    let mut totals = async || {
        let page = str::from_utf8(watcher.send("GET /metrics", "").await?)?;
        let value =
            |name| page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap_or(0.0);
        let completed = value(r#"sprag_instances_ended_total{process="heavy",status="completed"}"#);
        let steps = value(r#"sprag_call_duration_seconds_count{activity="steps.step"}"#);
        anyhow::Ok((Instant::now(), [offered.load(Relaxed) as f64, completed, steps / 300.0]))
    };
    let mut before = totals().await?;
    for window in 1..=WINDOWS {
        tokio::time::sleep(2 * settings.time).await;
        clients.try_join_next().transpose()?.transpose()?;
        let now = totals().await?;
        let [offered, completed, worth] =
            [0, 1, 2].map(|at| (now.1[at] - before.1[at]) / (now.0 - before.0).as_secs_f64());
        let rates = json!({"offered_per_s": round(offered), "completed_per_s": round(completed), "steps_of_peak": round(worth / peak)});
        report("overload", &[json!({"window": window}), rates, json!({"pss_mib": server.pss_mib()?})]);
        before = now;
    }
    Ok(())
}
