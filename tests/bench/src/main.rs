//! Sprag's benchmark. Everything runs with default settings on real components, and every result is checked.

mod aged;
mod archive;
mod cluster;
mod features;
mod figures;
mod floor;
mod http;
mod languages;
mod library;
mod load;
mod overload;
mod project;
mod projects;
mod server;
mod sizes;
mod waiting;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Sprag, and prints one line of JSON for each figure. It needs Linux.
#[derive(Clone, Parser)]
struct Settings {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// How long each cell is measured for, after a second of warm-up
    #[arg(long, default_value = "5s", value_parser = sprag::units::parse_duration)]
    time: Duration,
    /// The lengths of process to run
    #[arg(long, num_args = 1.., default_values_t = [1, 3, 10])]
    steps: Vec<u64>,
    /// The numbers of clients to run them with
    #[arg(long, num_args = 1.., default_values_t = [1, 64, 256])]
    clients: Vec<usize>,
    /// How many instances there are in `waiting` and `archive`, and how many steps the longest loop has in `loops`
    #[arg(long, default_value_t = 1_000_000)]
    many: u64,
    /// Where the stores go. It must be on a disk
    #[arg(long, default_value = "/var/tmp")]
    scratch: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// One fresh instance and call, and one fsync
    Floor,
    /// A fresh call and a cold start in each language. It needs their toolchains
    Languages,
    /// Durable processes over HTTP
    Durable,
    /// The same with a component that is granted `http`, so that each step waits for the disk
    Outside,
    /// Stateless processes, one hot key, random ids and large inputs over HTTP
    Shapes,
    /// Durable and stateless processes through the library
    Library,
    /// `sprag run`, from its start to its result
    Command,
    /// Many waiting instances: memory, restart, and waking one
    Waiting,
    /// The cost of a step in long loops and wide fan-outs
    Loops,
    /// Many ended instances: listing them, backing them up, and archiving them beside live work
    Archive,
    /// Ten times the load that the node can serve
    Overload,
    /// One node and three on PostgreSQL, which must be installed
    Cluster,
    /// Messages, triggers, timers, tasks, scans, sub-processes and more, at two sizes
    Features,
    /// Checking and starting with 1,000 processes and 100 components
    Projects,
    /// After ten times `--many` instances, and recovering a store of 10 GB
    Aged,
}

fn main() -> Result<()> {
    let settings = Settings::parse();
    for part in if settings.parts.is_empty() { Part::value_variants() } else { &settings.parts } {
        match part {
            Part::Floor => on_all_cores(floor::measure(&settings))?,
            Part::Languages => on_one_core(languages::measure(&settings))?,
            Part::Durable => on_one_core(http::steps(&settings, "durable"))?,
            Part::Outside => on_one_core(http::steps(&settings, "outside"))?,
            Part::Shapes => on_one_core(http::shapes(&settings))?,
            Part::Library => on_all_cores(library::measure(&settings))?,
            Part::Command => server::measure_command(&settings)?,
            Part::Waiting => on_one_core(waiting::measure(&settings))?,
            Part::Archive => on_one_core(archive::measure(&settings))?,
            Part::Overload => on_one_core(overload::measure(&settings))?,
            Part::Cluster => on_one_core(cluster::measure(&settings))?,
            Part::Features => on_all_cores(features::measure(&settings))?,
            Part::Projects => on_one_core(projects::measure(&settings))?,
            Part::Aged => on_one_core(aged::measure(&settings))?,
            Part::Loops => on_all_cores(sizes::measure(&settings))?,
        }
    }
    Ok(())
}

/// For a load generator, which shares the machine with the server that it measures.
fn on_one_core(part: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(part)
}

fn on_all_cores(part: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(part)
}
