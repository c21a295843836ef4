//! Runs real engines through generated processes and faults, on simulated time. See `docs/simulation.md`.
//!
//! | Module | Its job |
//! |---|---|
//! | `project` | Draws processes, and renders them as files. |
//! | `world` | What survives a crash: the machine and its disk, the activities, and a log of what was seen. |
//! | `actors` | Clients, an operator and a meddler. |
//! | `run` | One seed from start to verdict. |
//! | `model` | What a request should come to. |
//! | `checks` | Compares what is left with the promises and the model. |

mod actors;
mod checks;
mod dice;
mod model;
mod project;
mod run;
mod world;

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use anyhow::{Result, anyhow};
pub use run::simulate;

/// What came of one seed. It prints its first violation, and how to see more.
#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    /// The seed.
    pub seed: u64,
    /// The checks that failed.
    pub violations: Vec<Violation>,
    /// What it exercised.
    pub coverage: Coverage,
    /// What happened, and then each instance's history.
    pub trace: Vec<String>,
    /// Its process files.
    pub files: Vec<String>,
}

/// A check that failed.
#[derive(Debug, PartialEq, Eq)]
pub struct Violation {
    /// The check's name.
    pub check: &'static str,
    /// What it found.
    pub detail: String,
}

/// How often each kind of step, fault and operation has happened.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Coverage(pub BTreeMap<String, u64>);

/// What came of many seeds.
#[derive(Debug, Default)]
pub struct Survey {
    /// The seeds that failed, in order.
    pub failures: Vec<Report>,
    /// What they all exercised.
    pub coverage: Coverage,
}

impl Coverage {
    fn count(&mut self, what: &str) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, count)| *self.0.entry(what).or_default() += count);
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.check, self.detail)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.seed;
        match self.violations.first() {
            None => write!(f, "seed {seed} passes"),
            Some(first) => write!(f, "seed {seed}: {first}\n  to see it: cargo run -p sprag-simulation -- {seed}"),
        }
    }
}

/// Runs a range of seeds, on every core.
pub fn survey(seeds: Range<u64>) -> Result<Survey> {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mut share = Survey::default();
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| *seed < seeds.end) {
            let mut report = simulate(seed)?;
            share.coverage.add(std::mem::take(&mut report.coverage));
            share.failures.extend(Some(report).filter(|report| !report.violations.is_empty()));
        }
        anyhow::Ok(share)
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        let mut all = Survey::default();
        for worker in workers {
            let share = worker.join().map_err(|_| anyhow!("a run panicked"))??;
            all.coverage.add(share.coverage);
            all.failures.extend(share.failures);
        }
        all.failures.sort_by_key(|report| report.seed);
        Ok(all)
    })
}
