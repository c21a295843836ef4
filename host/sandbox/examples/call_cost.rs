//! Measures what the sandbox costs: `cargo run --release -p sprag-sandbox --example call_cost`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use sprag_sandbox::{Component, Options, Sandbox};
use sprag_types::{Call, Fault, Host, Json, Level, Limits, StepInfo};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLIENTS: u32 = 256;

#[tokio::main]
async fn main() -> Result<()> {
    let wasm = Bytes::from(std::fs::read(sprag_test_guests::steps())?);
    let cache = tempfile::tempdir()?;
    let start = async |label: &str| -> Result<Component> {
        let started = Instant::now();
        let sandbox = Sandbox::new(Options { cache_dir: Some(cache.path().into()), ..Options::default() })?;
        let created = started.elapsed();
        let component = sandbox.load(wasm.clone(), &Limits::default()).await?;
        println!("{label}: {created:.2?} for the sandbox, {:.2?} to load", started.elapsed() - created);
        Ok(component)
    };
    start("cold cache").await?;
    let component = start("warm cache").await?;

    let bare = component.bare();
    let step = component.activity("steps", "step", Arc::default(), Arc::default());
    let (input, expected) = (Json::parse(r#"{"n":1}"#)?, Json::parse(r#"{"n":2}"#)?);
    let host: Arc<dyn Host> = Arc::new(Unused);
    let call = move || {
        let (step, expected) = (step.clone(), expected.clone());
        let call = Call { input: input.clone(), timeout: None, host: host.clone() };
        async move {
            ensure!(step.call(call).await? == expected);
            Ok(())
        }
    };

    // Short rounds, in turns, so that other work on the machine disturbs both alike.
    let (mut floor, mut whole) = (Vec::new(), Vec::new());
    for _ in 0..1000 {
        let bare = async || {
            ensure!(bare("step", r#"{"n":1}"#).await? == r#"{"n":2}"#);
            Ok(())
        };
        floor.push(time_each(50, bare).await?);
        whole.push(time_each(50, &call).await?);
    }
    println!("one instance and call in wasmtime alone: {:.1?}", median(floor));
    println!("one call through the sandbox: {:.1?}", median(whole));

    let (started, each) = (Instant::now(), 1000);
    let clients: JoinSet<_> = (0..CLIENTS).map(|_| time_each(each, call.clone())).collect();
    clients.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
    println!("{CLIENTS} clients: {:.0} calls/s", f64::from(CLIENTS * each) / started.elapsed().as_secs_f64());

    let sleep = Sandbox::new(Options::default())?;
    let sleep = sleep.load(std::fs::read(sprag_test_guests::probe())?.into(), &Limits::default()).await?;
    let sleep = sleep.activity("probe", "sleep", Arc::default(), Arc::default());
    let before = resident_kib()?;
    let sleepers = (0..CLIENTS).map(|_| {
        let call = Call { input: Json::object([("ms", 500.into())]), timeout: None, host: Arc::new(Unused) };
        let sleep = sleep.clone();
        async move { sleep.call(call).await }
    });
    let _sleepers: JoinSet<_> = sleepers.collect();
    tokio::time::sleep(Duration::from_millis(400)).await;
    println!("{CLIENTS} calls in progress: {} KiB each", resident_kib()?.saturating_sub(before) / u64::from(CLIENTS));
    Ok(())
}

async fn time_each<F: Future<Output = Result<()>>>(times: u32, work: impl Fn() -> F) -> Result<Duration> {
    let started = Instant::now();
    for _ in 0..times {
        work().await?;
    }
    Ok(started.elapsed() / times)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn resident_kib() -> Result<u64> {
    let us = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    let mut system = sysinfo::System::new()?;
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[us]), false);
    Ok(system.process(us).map_or(0, |us| us.memory() >> 10))
}

/// The guests measured here never call their host.
struct Unused;

#[async_trait]
impl Host for Unused {
    fn step(&self) -> StepInfo {
        let (process, step) = Default::default();
        StepInfo { process, step, instance: String::new(), attempt: 1, idempotency_key: String::new() }
    }

    async fn get(&self, _: &str, _: &str) -> Result<Option<Json>, Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn set(&self, _: &str, _: &str, _: Json) -> Result<(), Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn delete(&self, _: &str, _: &str) -> Result<(), Fault> {
        Err(Fault::denied("there is no state"))
    }

    async fn scan(&self, _: &str, _: &str, _: Option<&str>, _: u32) -> Result<Vec<(String, Json)>, Fault> {
        Err(Fault::denied("there is no state"))
    }

    fn log(&self, _: Level, _: &str) {}

    fn output(&self, _: String) {}
}
