//! Nodes on a PostgreSQL server that is set up as DBOS's is when that is measured.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use sprag_test_guests::Postgres;

use crate::{
    Settings,
    figures::{report, round},
    http::{self, Cell},
    project::Project,
    server::Server,
};

const SETTINGS: &str = "fsync = on\nsynchronous_commit = on\nshared_buffers = 1GB\nmax_wal_size = 4GB\njit = off
shared_preload_libraries = 'pg_stat_statements'";

/// Queries, rows written or deleted, and bytes of WAL so far.
const COUNTS: &str = "SELECT (SELECT sum(calls) FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat%'),
    (SELECT n_tup_ins + n_tup_upd + n_tup_del FROM pg_stat_user_tables WHERE relname = 'sprag_rows'),
    pg_current_wal_lsn() - '0/0', pg_total_relation_size('sprag_rows')";

/// Statistics lag, so this first lets them settle.
async fn counts(database: &Postgres) -> Result<Vec<f64>> {
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(database.query(COUNTS).split('|').map(str::parse).collect::<Result<_, _>>()?)
}

pub async fn measure(settings: &Settings) -> Result<()> {
    let (database, project) = (Postgres::start(&settings.scratch, SETTINGS), Project::new(settings)?);
    database.query("CREATE EXTENSION pg_stat_statements");
    project.configure(&format!("[store]\nurl = {:?}", database.socket_url()))?;
    let (most, mut nodes) = (settings.clients.iter().copied().max().unwrap_or(1), Vec::new());
    for count in [1, 3] {
        while nodes.len() < count {
            nodes.push(Server::start(&project)?);
        }
        let (began, before) = (std::time::Instant::now(), counts(&database).await?);
        let began = began + Duration::from_secs(3);
        tokio::time::sleep(Duration::from_secs(7)).await;
        let queries = (counts(&database).await?[0] - before[0]) / began.elapsed().as_secs_f64() / count as f64;
        report("cluster", &[json!({"nodes": count, "idle_queries_per_node_s": round(queries)})]);

        let steps = settings.steps.iter().map(|steps| (Cell::new(format!("durable-{steps}"), *steps), "steps", most));
        let more = [
            (Cell::new("durable-3", 3), "steps", 1),
            (Cell::new("outside-3", 3), "outside steps", most),
            (Cell::counting(|n| format!("k{}", n % 10_000)), "spread keys", most),
            (Cell::counting(|_| "hot".into()), "one hot key", most),
            (Cell::new("echo-message", 0), "a message to itself", most),
        ];
        for (cell, shape, clients) in steps.chain(more) {
            let (before, first) = (counts(&database).await?, http::instances());
            let [process, figures, _] = cell.measure_on(&nodes, clients, settings).await?;
            let (after, instances) = (counts(&database).await?, (http::instances() - first) as f64);
            let [queries, rows, wal, stored] = [0, 1, 2, 3].map(|at| round((after[at] - before[at]) / instances));
            let each = json!({"queries": queries, "rows": rows, "wal_bytes": wal, "stored_bytes": stored});
            report("cluster", &[json!({"nodes": count, "shape": shape}), process, figures, each]);
        }
    }
    Ok(())
}
