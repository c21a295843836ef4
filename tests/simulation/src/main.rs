//! Shows one seed in full, or runs many.

use std::{
    io::{Write, stdout},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;
use sprag_simulation::{simulate, survey};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Sprag's simulator.
#[derive(Parser)]
struct Arguments {
    /// The seed to show, with its processes, trace and histories.
    seed: u64,
    /// Runs this many seeds from there on, and shows only coverage and failures.
    #[arg(long)]
    count: Option<u64>,
}

fn main() -> Result<ExitCode> {
    let (Arguments { seed, count }, mut out) = (Arguments::parse(), stdout());
    let failures = if let Some(count) = count {
        let found = survey(seed..seed.saturating_add(count))?;
        found.coverage.0.iter().try_for_each(|(what, count)| writeln!(out, "{count:>9}  {what}"))?;
        found.failures.iter().try_for_each(|report| writeln!(out, "{report}"))?;
        writeln!(out, "{} of {count} seeds failed", found.failures.len())?;
        found.failures.len()
    } else {
        let report = simulate(seed)?;
        report.files.iter().chain(&report.trace).try_for_each(|line| writeln!(out, "{line}"))?;
        report.violations.iter().try_for_each(|violation| writeln!(out, "{violation}"))?;
        report.violations.len()
    };
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
