//! A store with many ended instances: listing them, backing them up, and archiving them beside live work.

use std::{
    cell::Cell as Flag,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{
    Settings,
    figures::{ms, quantile, report, round},
    http::Cell,
    load::Connection,
    project::Project,
    server::Server,
};

/// The steady load: this many clients, each of which starts an instance this often.
const STEADY: (u64, Duration) = (8, Duration::from_millis(8));

pub async fn measure(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let server = Server::start(&project)?;
    fill(&server, settings.many).await?;
    list(&server).await?;
    let (began, file) = (Instant::now(), project.path().join("backup.redb"));
    crate::server::run(&project, &["backup", "backup.redb"])?;
    report(
        "archive",
        &[json!({"backup_s": round(began.elapsed().as_secs_f64()), "mib": file.metadata()?.len() >> 20})],
    );
    std::fs::remove_file(file)?;
    let before = live_work(&server, settings, tokio::time::sleep(6 * settings.time)).await?;
    report("archive", &[json!({"pass": "none"}), before]);
    drop(server);

    project.configure("[archive]\nafter = '0s'")?;
    let server = Server::start(&project)?;
    let (mut connection, began) = (Connection::open(&server).await?, Instant::now());
    let pass = tokio::spawn(async move {
        anyhow::Ok(serde_json::from_slice::<Value>(connection.send("POST /v1/archive", "").await?)?)
    });
    let mut done = Value::Null;
    let during =
        live_work(&server, settings, async { done = pass.await.ok().and_then(Result::ok).unwrap_or_default() }).await?;
    ensure!(done["archived"].as_u64() >= Some(settings.many), "the pass gave {done}");
    let pass = json!({"pass": "running", "archived": done["archived"], "pass_s": round(began.elapsed().as_secs_f64())});
    report("archive", &[pass, during]);
    Ok(())
}

/// One instance in a thousand is of another process.
async fn fill(server: &Server, count: u64) -> Result<()> {
    const CLIENTS: u64 = 256;
    let mut clients = JoinSet::new();
    for client in 0..CLIENTS {
        let mut connection = Connection::open(server).await?;
        clients.spawn(async move {
            for n in (client..count).step_by(CLIENTS as usize) {
                let process = if n % 1000 == 0 { "outside-3" } else { "durable-3" };
                let target = format!("POST /v1/processes/{process}/instances?id=old{n}");
                connection.expect(&target, &format!(r#"{{"n":{n}}}"#), n + 3).await?;
            }
            anyhow::Ok(())
        });
    }
    clients.join_all().await.into_iter().collect()
}

/// Times up to 500 pages of 100 for each filter.
async fn list(server: &Server) -> Result<()> {
    let mut connection = Connection::open(server).await?;
    for filter in ["", "status=completed", "status=failed", "process=outside-3", "process=durable-3&status=completed"] {
        let (mut times, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor.filter(|_| times.len() < 500) {
            let began = Instant::now();
            let page = connection.send(&format!("GET /v1/instances?cursor={at}&{filter}"), "").await?;
            times.push(began.elapsed());
            cursor = serde_json::from_slice::<Value>(page)?["next"].as_str().map(Into::into);
        }
        let [median, worst] = [0.5, 1.0].map(|share| ms(quantile(&mut times, share)));
        report("archive", &[json!({"list": filter, "pages": times.len(), "p50_ms": median, "worst_ms": worst})]);
    }
    Ok(())
}

/// The latency of 256 clients that go flat out for a while, and then of a steady load until `end`.
async fn live_work(server: &Server, settings: &Settings, end: impl Future<Output = ()>) -> Result<Value> {
    let [_, flat_out, _] = Cell::new("durable-3", 3).measure(server, 256, settings).await?;
    let (is_over, most_mib) = (Flag::new(false), Flag::new(0));
    let client = async |number| {
        let (mut connection, mut times) = (Connection::open(server).await?, Vec::new());
        let mut ticks =
            tokio::time::interval_at(tokio::time::Instant::now() + STEADY.1 * number / STEADY.0 as u32, STEADY.1);
        while !is_over.get() {
            ticks.tick().await;
            let began = Instant::now();
            connection.expect("POST /v1/processes/durable-3/instances", r#"{"n":1}"#, 4).await?;
            times.push(began.elapsed());
        }
        anyhow::Ok(times)
    };
    let watching = async {
        let mut end = std::pin::pin!(end);
        while tokio::time::timeout(Duration::from_secs(2), &mut end).await.is_err() {
            most_mib.set(most_mib.get().max(server.pss_mib().unwrap_or(0)));
        }
        is_over.set(true);
    };
    let (times, ()) = tokio::join!(futures_util::future::try_join_all((0..STEADY.0 as u32).map(client)), watching);
    let mut times = times?.concat();
    let [p50, p99] = [0.5, 0.99].map(|share| ms(quantile(&mut times, share)));
    Ok(json!({"flat_out": flat_out, "steady": {"p50_ms": p50, "p99_ms": p99}, "most_pss_mib": most_mib.get()}))
}
