//! The operator, who gets every instance to its end by fixed rules, and the meddler, who acts at random.

use std::{sync::Arc, time::Duration};

use sprag_engine::{
    Action, ActiveState, Engine, Error, Happening, HistoryItem, Instance, Repair, Status, Summary, Task,
};
use sprag_types::{Actor, Json, Name};

use super::EVERYTHING;
use crate::{
    model::{BY_HAND, REPROCESSES},
    project::{Mark, request_of, tag_of},
    world::World,
};

/// Does all that waits for a person. Returns whether every instance has ended for good.
pub async fn make_round(world: &World) -> bool {
    let Some(all) = world.list().await else { return false };
    for summary in &all {
        match summary.status {
            Status::Stopped => drop(repair(world, &summary.id).await),
            Status::Failed => drop(see_to_failure(world, summary, &all).await),
            Status::Suspended => operate(world, &summary.id, Happening::Resumed).await,
            Status::Halted if !world.weather.recovers => {
                world.count("halted instance");
                operate(world, &summary.id, Happening::Resumed).await;
            }
            _ => {}
        }
    }
    let tasks = world.attempt(|engine| async move { engine.tasks(None, None, &EVERYTHING).await }).await;
    for task in tasks.into_iter().flat_map(|page| page.items) {
        answer(world, &task).await;
    }
    all.iter().all(|summary| summary.status.is_final())
}

pub async fn meddle(world: Arc<World>) {
    for _ in 0..world.weather.meddlings {
        world.dice.dawdle(world.weather.storm * 2 / world.weather.meddlings).await;
        let mut live = world.list().await.unwrap_or_default();
        live.retain(|summary| !summary.status.is_final() && world.project.process(&summary.process).is_some());
        let Some(victim) = world.dice.among(&live) else { continue };
        let Some(instance) = look(&world, &victim.id).await else { continue };
        let operation = {
            use Happening::*;
            let other = if world.weather.redeploys { Migrated } else { Suspended };
            world.dice.pick([Suspended, other, other, Cancelled, Cancelled, Terminated])
        };
        if matches!(operation, Happening::Cancelled | Happening::Terminated) {
            let request = request_of(tag_of(&instance)).into();
            world.log.lock().requests.entry(request).and_modify(|request| request.is_disturbed = true);
        }
        operate(&world, &victim.id, operation).await;
        if operation == Happening::Suspended && world.dice.chance(50) {
            world.dice.dawdle(10).await;
            history(&world, &victim.id).await;
            operate(&world, &victim.id, Happening::Resumed).await;
        }
    }
}

async fn look(world: &World, id: &Name) -> Option<Instance> {
    let instance = world.attempt(|engine| async move { engine.instance(id, Duration::ZERO).await }).await?;
    world.was_shown_instance(&instance);
    Some(instance)
}

async fn history(world: &World, id: &Name) -> Option<Vec<HistoryItem>> {
    let items = world.attempt(|engine| async move { engine.history(id, &EVERYTHING).await }).await?.items;
    world.log.lock().shown_histories.push((id.clone(), items.clone()));
    Some(items)
}

/// Asks for the operation that history records as `what`.
async fn operate(world: &World, id: &Name, what: Happening) {
    let (by, latest) = (&Actor::admin(), world.dice.chance(50));
    let request = |engine: Engine| async move {
        match what {
            Happening::Reprocessed => engine.reprocess(id, latest, by).await,
            Happening::Migrated => engine.migrate(id, by).await,
            Happening::Suspended => engine.suspend(id, by).await,
            Happening::Resumed => engine.resume(id, by).await,
            Happening::Cancelled => engine.cancel(id, by).await,
            _ => engine.terminate(id, by).await,
        }
    };
    ask_for(world, id, what, request).await;
}

async fn ask_for<F>(world: &World, id: &Name, what: Happening, request: impl FnOnce(Engine) -> F)
where
    F: Future<Output = Result<Instance, Error>>,
{
    world.trace(format_args!("{id} is to be {what:?}"));
    if let Some(instance) = world.attempt(request).await {
        world.trace(format_args!("{id} is {}", instance.status));
        world.was_shown_instance(&instance);
        world.log.lock().operations.push((id.clone(), what));
    }
}

async fn repair(world: &World, id: &Name) -> Option<()> {
    let instance = look(world, id).await?;
    for active in instance.active.iter().filter(|active| active.state == ActiveState::Stopped) {
        let action = world.steps.get(active.step.as_str())?.remedy_for(active.attempt);
        let repair = Repair {
            step: Some(active.step.clone()),
            branch: Some(active.branch),
            result: (action == Action::Complete).then(|| lane(BY_HAND, None)),
            latest: world.dice.chance(30),
            ..Repair::new(action)
        };
        world.count(&format!("repair by {action:?}"));
        let request = |engine: Engine| async move { engine.repair(id, repair, &Actor::admin()).await };
        ask_for(world, id, Happening::Repaired, request).await;
    }
    Some(())
}

async fn see_to_failure(world: &World, Summary { id, parent, .. }: &Summary, all: &[Summary]) -> Option<()> {
    // A child's fault is its parent's business, for as long as there is one.
    if all.iter().any(|other| Some(&other.id) == parent.as_ref() && !other.status.is_final()) {
        return None;
    }
    let reprocesses = history(world, id).await?.iter().filter(|item| item.event == Happening::Reprocessed).count();
    let is_hopeless = parent.is_some() || reprocesses >= REPROCESSES;
    operate(world, id, if is_hopeless { Happening::Cancelled } else { Happening::Reprocessed }).await;
    Some(())
}

async fn answer(world: &World, task: &Task) -> Option<()> {
    world.was_shown(&task.data);
    if world.log.lock().completed_tasks.contains(&task.id) {
        world.violated("durable", format_args!("the task {} is open again after it was completed", task.id));
    }
    let (mark, by): (Mark, _) = (task.data.to().ok()?, &Actor::new("clerk", ["clerks"]));
    if world.dice.chance(30) {
        world.attempt(|engine| async move { engine.claim(&task.id, by).await }).await?;
    }
    world.trace(format_args!("complete the task {}", mark.tag));
    let answer = lane(mark.n? + 2, mark.r);
    let instance = world.attempt(|engine| async move { engine.complete(&task.id, answer, None, by).await }).await?;
    world.was_shown_instance(&instance);
    world.log.lock().completed_tasks.insert(task.id.clone());
    Some(())
}

fn lane(n: i64, r: Option<u64>) -> Json {
    Json::object([("n", n.into()), ("r", r.map(u64::cast_signed).into())])
}
