//! What the machine allows, with none of Sprag around it.

use std::{
    fs,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;
use sprag::{Limits, Sandbox, SandboxOptions};

use crate::{
    Settings,
    figures::{ms, quantile, report, round, us},
};

const CALLS: u32 = 100_000;

/// How many fresh instances and calls so many threads make in a second.
pub async fn calls_per_second(threads: usize) -> Result<f64> {
    let sandbox = Sandbox::new(SandboxOptions::default())?;
    let component = sandbox.load(fs::read(sprag_test_guests::steps())?.into(), &Limits::default()).await?;
    let calls = || {
        let (call, runtime) = (component.bare(), tokio::runtime::Builder::new_current_thread().build()?);
        for _ in 0..CALLS {
            ensure!(runtime.block_on(call("step", r#"{"n":1}"#))? == r#"{"n":2}"#);
        }
        Ok(())
    };
    let began = Instant::now();
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(calls)).collect();
        running.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow::anyhow!("a thread panicked"))?)
    })?;
    Ok(f64::from(CALLS) * threads as f64 / began.elapsed().as_secs_f64())
}

pub async fn measure(settings: &Settings) -> Result<()> {
    for threads in [1, std::thread::available_parallelism()?.get()] {
        let per_s = calls_per_second(threads).await?;
        let each = us(Duration::from_secs_f64(threads as f64 / per_s));
        report(
            "floor",
            &[json!({"what": "a fresh instance and call", "threads": threads, "us": each, "per_s": round(per_s)})],
        );
    }

    let file = tempfile::tempfile_in(&settings.scratch)?;
    file.write_all_at(&vec![0; 4096 * 1000], 0)?;
    file.sync_all()?;
    let sync = |page: u64| {
        let began = Instant::now();
        file.write_all_at(&[1; 4096], page * 4096)?;
        file.sync_data().map(|()| began.elapsed())
    };
    let mut times = (0..1000).map(sync).collect::<Result<Vec<_>, _>>()?;
    report("floor", &[json!({"what": "a 4 KiB write and fdatasync", "ms": ms(quantile(&mut times, 0.5))})]);
    Ok(())
}
