//! The machines that engines run on, with their disk and their power switches.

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

const LEASE: Duration = Duration::from_millis(200);

pub struct Machine {
    disk: Mutex<MemoryStore>,
    nodes: Vec<Mutex<Node>>,
    restarts: AtomicU32,
    clock_readings: AtomicU32,
    /// Cancelled when the faults stop.
    pub calm: CancellationToken,
    /// Cancelled if the engine spins.
    pub spinning: CancellationToken,
}

#[derive(Default)]
struct Node {
    /// Its handle on the disk.
    store: MemoryStore,
    running: Option<Running>,
}

#[derive(Clone)]
struct Running {
    engine: Engine,
    power_cut: CancellationToken,
}

impl Machine {
    pub fn new(seed: u64, nodes: usize) -> Self {
        let (restarts, clock_readings, calm, spinning) = Default::default();
        let disk = MemoryStore::with_faults(seed, Faults::default()).into();
        Self { disk, nodes: (0..nodes).map(|_| Mutex::default()).collect(), restarts, clock_readings, calm, spinning }
    }

    pub fn disk(&self) -> MemoryStore {
        self.disk.lock().clone()
    }

    fn running(&self, node: usize) -> Option<Running> {
        self.nodes[node].lock().running.clone()
    }

    /// Whatever a node has not yet written is lost. Unless that `is_noticed`, the others wait for its lease to end.
    fn cut_power_of(&self, node: usize, is_noticed: bool) {
        let Node { store, running } = std::mem::take(&mut *self.nodes[node].lock());
        store.cut(is_noticed);
        running.into_iter().for_each(|running| running.power_cut.cancel());
        if self.nodes.len() == 1 {
            let mut disk = self.disk.lock();
            *disk = disk.crash();
        }
    }

    pub fn cut_power(&self) {
        (0..self.nodes.len()).for_each(|node| self.cut_power_of(node, true));
    }
}

impl World {
    fn any_node(&self) -> usize {
        if self.weather.nodes == 1 { 0 } else { self.dice.roll(0..=self.weather.nodes as u32 - 1) as usize }
    }

    /// Makes a request of any engine. A power cut breaks the connection.
    pub async fn call<T, F>(&self, request: impl FnOnce(Engine) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let down = || Error::Unavailable("the machine is down".into());
        let Running { engine, power_cut } = self.machine.running(self.any_node()).ok_or_else(down)?;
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
        let node = self.any_node();
        if self.machine.running(node).is_some()
            && self.weather.graceful < 100
            && self.dice.chance(8)
            && self.may_restart()
        {
            self.crash(node);
        }
    }

    fn may_restart(&self) -> bool {
        !self.machine.calm.is_cancelled() && self.machine.restarts.fetch_add(1, Relaxed) < self.weather.restarts
    }

    fn crash(&self, node: usize) {
        self.log.lock().had_outage = true;
        let is_in_cluster = self.weather.nodes > 1;
        if is_in_cluster && self.dice.chance(40) {
            let time = self.dice.pick([LEASE / 2, LEASE * 3 / 2, LEASE * 3]);
            self.trace(format_args!("node {node} is cut off for {time:?}"));
            self.count("stalled node");
            return self.machine.nodes[node].lock().store.stall(time);
        }
        self.trace(format_args!("crash of node {node}"));
        self.count(if is_in_cluster { "crash in a cluster" } else { "crash" });
        self.machine.cut_power_of(node, is_in_cluster && self.dice.chance(50));
    }

    /// Opens an engine on what the disk holds. It runs nothing yet.
    pub async fn open(self: &Arc<Self>, node: usize) -> Result<Engine, Error> {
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
            lease: LEASE,
            seed: self.dice.seed(),
            archive: Some(archive()),
            ..Options::default()
        };
        let store = if self.weather.nodes == 1 { self.machine.disk() } else { self.machine.disk().node() };
        self.machine.nodes[node].lock().store = store.clone();
        Engine::open(Arc::new(store), Arc::new(Natives(self.clone())), options).await
    }

    async fn boot(self: &Arc<Self>, node: usize, engine: Engine) -> Result<(), Error> {
        engine.begin(Duty::Instances).await?;
        self.machine.nodes[node].lock().running = Some(Running { engine, power_cut: CancellationToken::new() });
        self.trace(format_args!("node {node} is up"));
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
        let engine = self.open(0).await?;
        self.deploy(engine.clone(), false).await??;
        super::activities::open_accounts(&engine).await?;
        self.boot(0, engine).await?;
        // The last joins during the storm.
        for node in 1..self.weather.nodes - 1 {
            self.boot(node, self.open(node).await?).await?;
        }
        self.log.lock().had_outage = self.weather.has_store_failures();
        self.machine.disk().set_faults(self.weather.store.clone());
        Ok(())
    }

    /// Lets time pass, and returns an engine that has done all that fell due. A cluster would spend it on heartbeats,
    /// so that is down meanwhile.
    pub async fn pass(self: &Arc<Self>, time: Duration) -> Result<Engine, Error> {
        if self.weather.nodes == 1 {
            sleep(time).await;
            return self.call(|engine| async { Ok(engine) }).await;
        }
        // One that the storm has cut off may have yet to find out, and to join again.
        sleep(LEASE * 10).await;
        for running in (0..self.weather.nodes).filter_map(|node| self.machine.running(node)) {
            running.engine.close(Duration::from_secs(1)).await?;
        }
        self.machine.cut_power();
        sleep(time).await;
        let engine = self.open(0).await?;
        self.boot(0, engine.clone()).await?;
        engine.idle(Duration::ZERO).await.map(|()| engine)
    }

    async fn stop_gracefully(&self, node: usize, engine: Engine) {
        self.trace(format_args!("stop of node {node}"));
        let timeout = self.dice.pick([0, 5, 100].map(Duration::from_millis));
        let completion = self.dice.pick([FinishProcess, FinishProcess, FinishCycle, FinishStep]);
        let drain = self.dice.pick([Drain::All, Drain::NotStarted, Drain::NotStartedNoSession, Drain::None]);
        engine.soft_stop(SoftStop { completion, drain, timeout, ..SoftStop::default() });
        match engine.close(timeout).await {
            Ok(()) => self.count("graceful stop"),
            Err(error) => self.expect_outage(&error),
        }
        self.machine.cut_power_of(node, true);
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
        folder_is_private: false,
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

/// Crashes, stops and restarts one machine until the storm is over, and leaves it running.
pub async fn run_machine(world: Arc<World>, node: usize) {
    let (World { dice, weather, machine, .. }, storm) = (&*world, Duration::from_millis(world.weather.storm.into()));
    loop {
        if world.began.elapsed() >= storm && !machine.calm.is_cancelled() {
            let (failed_batch, uncertain_batch, failed_read) = Default::default();
            machine.disk().set_faults(Faults { failed_batch, uncertain_batch, failed_read, ..weather.store.clone() });
            machine.calm.cancel();
            world.trace("the faults stop");
        }
        let Some(Running { engine, power_cut }) = machine.running(node) else {
            sleep(dice.millis(20)).await;
            if let Err(error) = async { world.boot(node, world.open(node).await?).await }.await {
                world.expect_outage(&error);
                machine.cut_power_of(node, true);
            }
            continue;
        };
        if machine.calm.is_cancelled() {
            return;
        }
        let uptime = dice.millis(weather.storm * 3 / 2 / (weather.restarts + 1)) + Duration::from_millis(1);
        if timeout(uptime, power_cut.cancelled()).await.is_err() && world.may_restart() {
            if dice.chance(weather.graceful) {
                power_cut.run_until_cancelled(world.stop_gracefully(node, engine)).await;
            } else {
                world.crash(node);
            }
        }
    }
}
