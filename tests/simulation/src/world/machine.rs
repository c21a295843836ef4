//! The machine that the engine runs on, with its disk and its power switch.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use sprag_definition::{Catalog, CatalogEntry, compile};
use sprag_engine::{
    Archive, ArchiveHost, Bundle, Completion::*, Drain, Duty, Engine, Error, Options, Recovery, SoftStop,
};
use sprag_store::{MemoryStore, testing::Faults};
use sprag_types::{Limits, Time};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{World, activities::Natives};
use crate::project::ACTIVITIES;

/// The time of day at which every run begins, in milliseconds.
const EPOCH: u64 = 1_800_000_000_000;
/// An engine that spins keeps simulated time from passing, so only its looks at the clock can give it away.
const MOST_CLOCK_READINGS: u32 = 300_000;

pub struct Machine {
    disk: Mutex<MemoryStore>,
    running: Mutex<Option<Running>>,
    restarts: AtomicU32,
    clock_readings: AtomicU32,
    /// Cancelled when the faults stop.
    pub calm: CancellationToken,
    /// Cancelled if the engine spins.
    pub spinning: CancellationToken,
}

#[derive(Clone)]
struct Running {
    engine: Engine,
    power_cut: CancellationToken,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let (running, restarts, clock_readings, calm, spinning) = Default::default();
        let disk = MemoryStore::with_faults(seed, Faults::default()).into();
        Self { disk, running, restarts, clock_readings, calm, spinning }
    }

    pub fn disk(&self) -> MemoryStore {
        self.disk.lock().clone()
    }

    /// Whatever is not yet on the disk is lost.
    pub fn cut_power(&self) {
        let running = self.running.lock().take();
        running.into_iter().for_each(|running| running.power_cut.cancel());
        let mut disk = self.disk.lock();
        *disk = disk.crash();
    }
}

impl World {
    /// Makes a request of the engine. A power cut breaks the connection.
    pub async fn call<T, F>(&self, request: impl FnOnce(Engine) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let down = || Error::Unavailable("the machine is down".into());
        let Running { engine, power_cut } = self.machine.running.lock().clone().ok_or_else(down)?;
        let answer = power_cut.run_until_cancelled(request(engine)).await.ok_or_else(down)?;
        match &answer {
            Ok(_) => self.tempt_fate(),
            Err(error) => {
                if let Some((_, fault)) = error.to_string().split_once("simulated ") {
                    self.count(&format!("a {fault}"));
                }
            }
        }
        answer
    }

    /// Perhaps cuts the power, as the moment after the engine has told someone something is the worst for that.
    pub fn tempt_fate(&self) {
        let is_up = self.machine.running.lock().is_some();
        if is_up && self.weather.graceful < 100 && self.dice.chance(8) && self.may_restart() {
            self.crash();
        }
    }

    fn may_restart(&self) -> bool {
        !self.machine.calm.is_cancelled() && self.machine.restarts.fetch_add(1, Relaxed) < self.weather.restarts
    }

    fn crash(&self) {
        self.trace("crash");
        self.count("crash");
        self.log.lock().had_outage = true;
        self.machine.cut_power();
    }

    /// Opens an engine on what the disk holds. It runs nothing yet.
    pub async fn open(self: &Arc<Self>) -> Result<Engine, Error> {
        let world = self.clone();
        let clock = move || {
            if world.machine.clock_readings.fetch_add(1, Relaxed) > MOST_CLOCK_READINGS {
                world.machine.spinning.cancel();
            }
            Time::from_millis(EPOCH) + world.began.elapsed()
        };
        let options = Options {
            resident: self.weather.resident,
            queues: [("default".into(), self.weather.queue.clone())].into(),
            recovery: Recovery { recover: self.weather.recovers, reprocess: true },
            clock: Arc::new(clock),
            seed: self.dice.seed(),
            archive: Some(archive()),
            ..Options::default()
        };
        Engine::open(Arc::new(self.machine.disk()), Arc::new(Natives(self.clone())), options).await
    }

    async fn boot(self: &Arc<Self>, engine: Engine) -> Result<(), Error> {
        engine.begin(Duty::Instances).await?;
        *self.machine.running.lock() = Some(Running { engine, power_cut: CancellationToken::new() });
        self.trace("the engine is up");
        Ok(())
    }

    /// The outer error is that of a project which does not compile.
    pub async fn deploy(self: &Arc<Self>, engine: Engine, revised: bool) -> Result<Result<String, Error>> {
        let entry = |outside| CatalogEntry { outside, uses_state: true, ..CatalogEntry::default() };
        let activities = ACTIVITIES.map(|(name, outside)| (name.into(), entry(outside))).into();
        let (sources, catalog) = (self.project.sources(revised), Catalog { activities, ..Catalog::default() });
        let compiled = compile(&sources, &catalog, &Limits::default());
        let plans = compiled.plans.with_context(|| format!("the project is refused: {:?}", compiled.diagnostics))?;
        let bundle = Bundle { sources, catalog, components: Vec::new() };
        Ok(engine.install((bundle, plans, Natives(self.clone()).all()), None).await.map(|(version, _)| version))
    }

    /// Deploys the project and starts the engine, after which the store begins to misbehave.
    pub async fn install(self: &Arc<Self>) -> Result<()> {
        let engine = self.open().await?;
        self.deploy(engine.clone(), false).await??;
        super::activities::open_accounts(&engine).await?;
        self.boot(engine).await?;
        self.log.lock().had_outage = self.weather.has_store_failures();
        self.machine.disk().set_faults(self.weather.store.clone());
        Ok(())
    }

    async fn stop_gracefully(&self, engine: Engine) {
        self.trace("stop");
        let timeout = self.dice.pick([0, 5, 100].map(Duration::from_millis));
        let completion = self.dice.pick([FinishProcess, FinishProcess, FinishCycle, FinishStep]);
        let drain = self.dice.pick([Drain::All, Drain::NotStarted, Drain::NotStartedNoSession, Drain::None]);
        engine.soft_stop(SoftStop { completion, drain, timeout, ..SoftStop::default() });
        match engine.close(timeout).await {
            Ok(()) => self.count("graceful stop"),
            Err(error) => self.expect_outage(&error),
        }
        self.machine.cut_power();
    }

    /// Only the faults may keep the engine from doing what is rightly asked of it.
    pub fn expect_outage(&self, error: &Error) {
        if !matches!(error, Error::Unavailable(_)) {
            self.violated("no-stray-error", format_args!("{error:?}"));
        }
    }
}

/// It takes all that has ended, and purges it at once. Only the last check runs a pass.
fn archive() -> Archive {
    Archive {
        after: Duration::ZERO,
        every: Duration::MAX,
        history: true,
        elsewhere: false,
        data: false,
        folder: Default::default(),
        create_folder: false,
        batch: std::num::NonZeroU32::MAX,
        delete_on_failure: false,
        purge_after: Some(Duration::ZERO),
        host: Arc::new(NoHost),
    }
}

struct NoHost;

#[async_trait::async_trait]
impl ArchiveHost for NoHost {
    async fn open(&self) -> Result<Arc<dyn sprag_store::Store>, String> {
        Err("there is only one store".into())
    }

    async fn report(&self, _: &str) {}
}

/// Crashes, stops and restarts the machine until the storm is over, and leaves it running.
pub async fn run_machine(world: Arc<World>) {
    let (World { dice, weather, machine, .. }, storm) = (&*world, Duration::from_millis(world.weather.storm.into()));
    loop {
        if world.began.elapsed() >= storm && !machine.calm.is_cancelled() {
            let (failed_batch, uncertain_batch, failed_read) = Default::default();
            machine.disk().set_faults(Faults { failed_batch, uncertain_batch, failed_read, ..weather.store.clone() });
            machine.calm.cancel();
            world.trace("the faults stop");
        }
        let running = machine.running.lock().clone();
        let Some(Running { engine, power_cut }) = running else {
            sleep(dice.millis(20)).await;
            if let Err(error) = async { world.boot(world.open().await?).await }.await {
                world.expect_outage(&error);
                machine.cut_power();
            }
            continue;
        };
        if machine.calm.is_cancelled() {
            return;
        }
        let uptime = dice.millis(weather.storm * 3 / 2 / (weather.restarts + 1)) + Duration::from_millis(1);
        if timeout(uptime, power_cut.cancelled()).await.is_err() && world.may_restart() {
            if dice.chance(weather.graceful) {
                power_cut.run_until_cancelled(world.stop_gracefully(engine)).await;
            } else {
                world.crash();
            }
        }
    }
}
