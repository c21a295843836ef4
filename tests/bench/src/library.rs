//! Throughput and latency through the library, in this process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sprag::Engine;

use crate::{
    Settings,
    figures::{Client, closed_loop, report, round},
    floor,
    project::Project,
};

static INSTANCES: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Serialize, Deserialize)]
struct Count {
    n: u64,
}

#[derive(Clone)]
struct Runner {
    engine: Engine,
    process: &'static str,
    with_id: bool,
}

impl Client for Runner {
    async fn request(&mut self) -> Result<()> {
        let input = Count { n: INSTANCES.fetch_add(1, Relaxed) };
        let output: Count = match self.with_id {
            true => self.engine.run_with_id(self.process, format!("w{}", input.n), &input).await?,
            false => self.engine.run(self.process, &input).await?,
        };
        ensure!(output.n == input.n + 3, "{input:?} gave {output:?}");
        Ok(())
    }
}

pub async fn measure(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let engine = Engine::builder().project(project.path()).open().await?;
    for (process, with_id) in [("stateless-3", false), ("durable-3", true)] {
        for clients in &settings.clients {
            let runners = vec![Runner { engine: engine.clone(), process, with_id }; *clients];
            report("library", &[json!({"process": process}), closed_loop(runners, settings.time).await?]);
            if !with_id {
                // At once, as the machine's own speed drifts.
                let calls = floor::calls_per_second(std::thread::available_parallelism()?.get().min(*clients)).await?;
                report("library", &[json!({"what": "three bare calls", "per_s": round(calls / 3.0)})]);
            }
        }
    }
    Ok(engine.close(settings.time).await?)
}
