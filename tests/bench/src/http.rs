//! Throughput and latency over HTTP, against the real server.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Settings,
    figures::{Client, closed_loop, ms, report, round, thread_time},
    load::Connection,
    project::Project,
    server::Server,
};

/// Every instance has its own number, which is in its input and usually in its id.
static INSTANCES: AtomicU64 = AtomicU64::new(0);

pub fn instances() -> u64 {
    INSTANCES.load(Relaxed)
}

/// What the clients of one cell send.
pub struct Cell {
    process: String,
    /// What the process adds to `n`.
    adds: u64,
    query: fn(u64) -> String,
    /// More members for the input.
    more: Box<dyn Fn(u64) -> String + Send + Sync>,
}

impl Cell {
    pub fn new(process: impl Into<String>, adds: u64) -> Self {
        Self { process: process.into(), adds, query: |n| format!("?id=w{n}"), more: Box::new(|_| String::new()) }
    }

    pub fn with_random_ids(self) -> Self {
        Self { query: |_| format!("?id={:032x}", fastrand::u128(..)), ..self }
    }

    /// One step that adds to the key that this gives for the instance.
    pub fn counting(key: fn(u64) -> String) -> Self {
        Self { more: Box::new(move |n| format!(r#","key":"{}""#, key(n))), ..Self::new("count", 0) }
    }

    pub async fn measure(self, server: &Server, clients: usize, settings: &Settings) -> Result<[Value; 3]> {
        self.measure_on(std::slice::from_ref(server), clients, settings).await
    }

    /// The clients are spread over the servers.
    pub async fn measure_on(self, servers: &[Server], clients: usize, settings: &Settings) -> Result<[Value; 3]> {
        let (cell, mut starters) = (Arc::new(self), Vec::new());
        for server in servers.iter().cycle().take(clients) {
            starters.push(Starter { connection: Connection::open(server).await?, cell: cell.clone() });
        }
        let (began, used) = (Instant::now(), thread_time()?);
        let figures = closed_loop(starters, settings.time).await?;
        let client_cores = round((thread_time()? - used).div_duration_f64(began.elapsed()));
        Ok([
            json!({"process": cell.process}),
            figures,
            json!({"client_cores": client_cores, "pss_mib": servers.iter().map(Server::pss_mib).sum::<Result<u64>>()?}),
        ])
    }
}

struct Starter {
    connection: Connection,
    cell: Arc<Cell>,
}

impl Client for Starter {
    async fn request(&mut self) -> Result<()> {
        let (Cell { process, adds, query, more }, n) = (&*self.cell, INSTANCES.fetch_add(1, Relaxed));
        let target = format!("POST /v1/processes/{process}/instances{}", query(n));
        self.connection.expect(&target, &format!(r#"{{"n":{n}{}}}"#, more(n)), n + adds).await
    }
}

/// The cells share one server, and finished instances stay in its store.
pub async fn steps(settings: &Settings, kind: &str) -> Result<()> {
    let project = Project::new(settings)?;
    for cache in ["cold", "warm"] {
        let began = Instant::now();
        let server = Server::start(&project)?;
        let cell = Arc::new(Cell::new(format!("{kind}-3"), 3));
        Starter { connection: Connection::open(&server).await?, cell }.request().await?;
        report(kind, &[json!({"cache": cache, "start_to_first_result_ms": ms(began.elapsed())})]);
    }
    let (server, first) = (Server::start(&project)?, INSTANCES.load(Relaxed));
    for steps in &settings.steps {
        for clients in &settings.clients {
            report(kind, &Cell::new(format!("{kind}-{steps}"), *steps).measure(&server, *clients, settings).await?);
        }
    }
    report(kind, &[json!({"instances": INSTANCES.load(Relaxed) - first, "store_mib": project.store_mib()?})]);
    Ok(())
}

pub async fn shapes(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let server = Server::start(&project)?;
    let most = settings.clients.iter().copied().max().unwrap_or(1);
    let run = async |shape: &str, cell: Cell, clients| {
        report("shapes", &[&[json!({"shape": shape})], &cell.measure(&server, clients, settings).await?[..]].concat());
        anyhow::Ok(())
    };
    for clients in [1, most] {
        run("no id", Cell { query: |_| String::new(), ..Cell::new("stateless-3", 3) }, clients).await?;
    }
    run("an id", Cell::new("stateless-3", 3), most).await?;
    run("random ids", Cell::new("durable-3", 3).with_random_ids(), most).await?;
    run("spread keys", Cell::counting(|n| format!("k{}", n % 10_000)), most).await?;

    let before = INSTANCES.load(Relaxed);
    run("one hot key", Cell::counting(|_| "hot".into()), most).await?;
    let count: u64 =
        serde_json::from_slice(Connection::open(&server).await?.send("GET /v1/state/counts/hot", "").await?)?;
    ensure!(count == INSTANCES.load(Relaxed) - before, "the hot key counted {count}");

    for (bytes, clients) in [(100, 64), (1_000, 64), (10_000, 64), (100_000, 8), (1_000_000, 2), (8_000_000, 1)] {
        let padding = format!(r#","text":"{}""#, "x".repeat(bytes));
        run(
            &format!("{bytes} bytes"),
            Cell { more: Box::new(move |_| padding.clone()), ..Cell::new("carry", 0) },
            clients,
        )
        .await?;
    }
    Ok(())
}
