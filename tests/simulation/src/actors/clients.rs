//! Clients, who start instances, send messages and read state.

use std::{sync::Arc, time::Duration};

use sprag_engine::{Engine, Envelope, Error, Start, Status};
use sprag_types::Json;
use tokio::task::JoinSet;

use crate::{
    project::Kind,
    world::{Entry, Letter, Request, World},
};

/// Longer than any client goes on repeating a message.
pub const TTL: Duration = Duration::from_secs(300);

pub fn spawn(world: &Arc<World>, tasks: &mut JoinSet<()>) {
    let World { dice, project, .. } = &**world;
    for number in 0..dice.roll(2..=4) {
        let tag = format!("c{number}");
        let process = if dice.chance(80) { project.fed() } else { dice.roll(0..=project.fed() as u32) as usize };
        let is_fed = process == project.fed() && dice.chance(20);
        let (n, has_id) = (dice.roll(0..=99).into(), is_fed || dice.chance(85));
        let request = Request { process, n, has_id, is_disturbed: false, answer: None };
        world.log.lock().requests.insert(tag.clone(), request);
        let input = Json::object([("tag", tag.as_str().into()), ("n", n.into())]);
        // Some send twice at once, as a client does whose patience has run out.
        let delay = dice.millis(world.weather.storm / 2);
        for _ in 0..if has_id && dice.chance(20) { 2 } else { 1 } {
            let (world, tag, input) = (world.clone(), tag.clone(), input.clone());
            tasks.spawn(async move {
                tokio::time::sleep(delay + world.dice.millis(8)).await;
                if is_fed {
                    feed(&world, &tag, &input).await
                } else {
                    start(&world, process, &tag, &input, has_id).await
                }
            });
        }
    }
    if world.steps.values().any(|step| matches!(step.kind, Kind::Listen { .. })) {
        tasks.spawn(write_letters(world.clone(), "pool"));
    }
    if dice.chance(15) {
        tasks.spawn(write_letters(world.clone(), "readings"));
    }
    if dice.chance(2) {
        tasks.spawn(broadcast(world.clone()));
    }
    if dice.chance(30) {
        tasks.spawn(read_counter(world.clone()));
    }
}

async fn start(world: &World, process: usize, tag: &str, input: &Json, has_id: bool) {
    let process = world.project.processes[process].name.as_str();
    let wait = Duration::from_millis(world.dice.pick([0, 10, 1000]));
    let how = &Start { id: has_id.then(|| tag.into()), wait, past_reply: world.dice.chance(30), ..Start::default() };
    let request = |engine: Engine| async move { engine.start(process, input.clone(), how.clone()).await };
    world.trace(format_args!("start {process} as {tag}, waiting {wait:?}, with an id: {has_id}"));
    let answer = if has_id { world.insist(request).await } else { world.attempt(request).await };
    if let Some(instance) = &answer {
        world.trace(format_args!("{tag} is {}", instance.status));
        world.was_shown_instance(instance);
    }
    if let Some(request) = world.log.lock().requests.get_mut(tag) {
        request.is_disturbed |= answer.is_none();
        request.answer = answer;
    }
}

async fn feed(world: &World, tag: &str, input: &Json) {
    let envelope = &Envelope { id: Some(tag.into()), ttl: Some(TTL), ..Envelope::default() };
    world.trace(format_args!("feed {tag}"));
    let sent = world.insist(|engine| async move { engine.send("feed", input.clone(), envelope.clone()).await }).await;
    world.count(if sent.is_some_and(|sent| sent.duplicate) { "duplicate message" } else { "triggered instance" });
}

/// Sends messages one after another, so that their order is known.
async fn write_letters(world: Arc<World>, channel: &'static str) {
    for number in 0..world.dice.roll(2..=6) {
        world.dice.dawdle(world.weather.storm / 5).await;
        let (name, key) = (&format!("{channel}-{number}"), world.dice.pick([0, 0, 1]));
        // One that expires soon races with its receivers. Its id would expire too, so it cannot be repeated.
        let is_fleeting = channel == "pool" && world.dice.chance(40);
        let ttl = if is_fleeting { world.dice.millis(40) + Duration::from_millis(1) } else { TTL };
        let envelope = &Envelope {
            key: Some(key.to_string().into()),
            id: Some(name.as_str().into()),
            ttl: Some(ttl),
            traceparent: None,
        };
        let request =
            |engine: Engine| async move { engine.send(channel, name.as_str().into(), envelope.clone()).await };
        world.trace(format_args!("send {name} with key {key} and ttl {ttl:?}"));
        let sent = if is_fleeting { world.attempt(request).await } else { world.insist(request).await };
        world.log.lock().letters.push(Letter { name: name.clone(), channel, key, is_acknowledged: sent.is_some() });
    }
}

/// Sends one message to a crowd, once all of it is waiting.
async fn broadcast(world: Arc<World>) {
    let how = &Start { id: Some("crowd".into()), ..Start::default() };
    let start = |engine: Engine| async move { engine.start("crowd", Json::NULL, how.clone()).await };
    while world.insist(start).await.is_some_and(|crowd| crowd.status != Status::Waiting) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let envelope = &Envelope { id: Some("siren".into()), ttl: Some(TTL), ..Envelope::default() };
    world.insist(|engine| async move { engine.send("siren", "siren".into(), envelope.clone()).await }).await;
    world.log.lock().letters.push(Letter { name: "siren".into(), channel: "siren", key: 0, is_acknowledged: true });
}

async fn read_counter(world: Arc<World>) {
    for _ in 0..8 {
        world.dice.dawdle(world.weather.storm / 4).await;
        let last = world.attempt(|engine| async move { engine.state("counters", "Count").await }).await;
        let last = last.flatten().and_then(|last| last.to::<Entry>().ok());
        world.log.lock().shown_receipts.extend(last.map(|last| last.receipt));
    }
}

/// Deploys the revised project at some point.
pub async fn redeploy(world: Arc<World>) {
    world.dice.dawdle(world.weather.storm / 2).await;
    let deploy = async |engine| world.deploy(engine, true).await.map_err(|error| Error::Invalid(error.to_string()))?;
    world.insist(deploy).await;
    world.trace("redeployed");
}
