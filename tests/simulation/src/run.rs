//! One run: a storm, a calm in which everything must end, and the verdict.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use sprag_engine::Filter;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Report,
    actors::{EVERYTHING, clients, operators},
    checks::{Evidence, judge},
    world::{World, run_machine},
};

/// The simulated time within which all instances must have ended. It is less than any `ttl` that they rely on.
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs one seed, on this thread. The same seed gives the same report.
pub fn simulate(seed: u64) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let world = runtime.block_on(async {
        let world = World::new(seed);
        world.trace(format_args!("{:?}", world.weather));
        match world.machine.spinning.run_until_cancelled(Box::pin(run(&world))).await {
            Some(Ok(())) => {}
            Some(Err(error)) => world.violated("no-stray-error", error),
            None => world.violated("progress", "the engine spins"),
        }
        world.machine.cut_power();
        world
    });
    let log = std::mem::take(&mut *world.log.lock());
    let files = world.project.sources(false).into_iter().map(|source| source.text).collect();
    Ok(Report { seed, violations: log.violations, coverage: log.coverage, trace: log.trace, files })
}

async fn run(world: &Arc<World>) -> Result<()> {
    world.install().await?;
    let mut actors = JoinSet::new();
    (0..world.weather.nodes).for_each(|node| drop(actors.spawn(run_machine(world.clone(), node))));
    actors.spawn(operators::meddle(world.clone()));
    clients::spawn(world, &mut actors);
    if world.weather.redeploys {
        actors.spawn(clients::redeploy(world.clone()));
    }
    let has_settled =
        timeout(PATIENCE, settle(world, &mut actors)).await.map_or(Ok(false), |ended| ended.map(|()| true))?;
    let engine = world.call(|engine| async { Ok(engine) }).await?;
    if !has_settled {
        let mut stuck = engine.instances(&Filter::default(), &EVERYTHING).await?.items;
        stuck.retain(|summary| !summary.status.is_final());
        let stuck = Vec::from_iter(stuck.iter().map(|summary| format!("{} is {}", summary.id, summary.status)));
        world.violated("progress", format_args!("after {PATIENCE:?}, with {} actors at work: {stuck:?}", actors.len()));
    }
    // Whatever is kept expires, and becomes a dead letter.
    let engine = world.pass(clients::TTL + Duration::from_secs(1)).await?;
    judge(world, &Evidence::gather(world, engine).await?);
    Ok(())
}

/// Has the operator make rounds, ever further apart, until nothing is left to do.
async fn settle(world: &World, actors: &mut JoinSet<()>) -> Result<()> {
    let mut pause = Duration::from_millis(15);
    loop {
        sleep(pause).await;
        pause = (pause + pause / 4).min(Duration::from_secs(1));
        while let Some(ended) = actors.try_join_next() {
            ended?;
        }
        let is_alone = actors.is_empty();
        if operators::make_round(world).await && is_alone {
            return Ok(());
        }
    }
}
