//! Several engines on one store. The lease is ten seconds.

use std::time::Duration;

use futures_util::future::join_all;
use sprag_engine::*;
use sprag_store::testing::Faults;
use sprag_types::{Actor, Json};

use crate::world::*;

const LISTEN: &str = "steps: [{ receive: { channel: go }, into: got }]\noutput: ${got}";
const SLOW: &str = "mode: stateful\nsteps: [{ call: out.do, with: { tag: a, sleep: 1m } }, { call: t.do, with: { tag: b, add: { k: 1 } } }]";

fn with_id(id: &str) -> Start {
    Start { id: Some(id.into()), wait: time("1h"), ..Start::default() }
}

fn running(node: &World) -> usize {
    node.node_info().queues.iter().map(|queue| queue.running + queue.waiting).sum()
}

#[tokio::test(start_paused = true)]
async fn any_node_takes_any_request() {
    let process = "steps:\n- { receive: { channel: go }, into: got }\n- { task: { title: Well, for: [admin] }, into: said }\n\
        - { call: t.do, with: { fail: no }, on-fault: stop, into: fixed }\noutput: ['${got}', '${said}', '${fixed}']";
    let [a, b, c] = World::cluster(process, |_| {}).await;
    let others = async {
        pass("1s").await;
        b.send("go", json("12345678901234567890123"), Envelope::default()).await.unwrap();
        pass("1s").await;
        c.complete(&b.open_tasks().await[0].id, json("2"), None, &admin()).await.unwrap();
        b.start("p", Json::NULL, with_id("i")).await.unwrap()
    };
    let (first, again) = tokio::join!(a.start("p", Json::NULL, with_id("i")), others);
    assert_eq!((first.unwrap().status, again.status), (Status::Stopped, Status::Stopped));
    let repair = json(r#"{"action": "complete", "result": 3}"#).to().unwrap();
    c.repair("i", repair, &admin()).await.unwrap();
    assert_eq!(a.settled("i").await.done(), "[12345678901234567890123,2,3]");
    assert!(matches!(c.start("p", json("1"), with_id("i")).await, Err(Error::Refused(_))));
    a.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outlasts_the_lease_runs_once_and_can_be_operated_from_afar() {
    let [a, b] = World::cluster(SLOW, |_| {}).await;
    a.launch().await;
    assert_eq!((b.settled("i").await.status, b.tags()), (Status::Completed, "a b".into()));
    a.launch_as("p", "j", "1").await;
    assert_eq!(b.suspend("j", &admin()).await.unwrap().id, "j");
    assert_eq!(b.terminate("j", &admin()).await.unwrap().status, Status::Terminated);
    assert_eq!((a.after("j", "2m").await.status, a.tags()), (Status::Terminated, "a b a".into()));
}

#[tokio::test(start_paused = true)]
async fn a_frozen_node_is_taken_over_within_two_leases_and_its_late_commit_is_refused() {
    let [a, b] = World::cluster(SLOW, |_| {}).await;
    a.launch().await;
    a.store.stall(time("90s"));
    assert_eq!(b.settled("i").await.status, Status::Completed);
    let calls = b.calls("a");
    assert!((time("8s")..time("20s")).contains(&(calls[1].at - calls[0].at)) && b.keys("a") == 1);
    pass("2m").await;
    assert_eq!(
        (a.value("k").await, a.is_ready(), b.nodes(&Paging::default()).await.unwrap().items.len()),
        (Some(1), true, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn without_recover_only_what_the_dead_node_was_running_is_halted() {
    let [a, b] = World::cluster(SLOW, |options| options.recovery.recover = false).await;
    a.launch().await;
    b.launch_as("p", "j", "1").await;
    a.store.cut(true);
    assert_eq!([b.after("i", "2m").await.status, b.settled("j").await.status], [Status::Halted, Status::Completed]);
}

#[tokio::test(start_paused = true)]
async fn a_message_wakes_although_no_ring_is_heard_or_its_sender_hangs_up() {
    let [a, b] = World::cluster(LISTEN, |_| {}).await;
    a.store.set_faults(Faults { lost_ring: 1.0, sync_latency: time("10ms")..=time("10ms"), ..Faults::default() });
    let sending = async {
        pass("1s").await;
        assert!(tokio::time::timeout(time("5ms"), b.send("go", json("7"), Envelope::default())).await.is_err());
    };
    let (done, ()) = tokio::join!(tokio::time::timeout(time("5s"), a.start("p", Json::NULL, with_id("i"))), sending);
    assert_eq!(done.unwrap().unwrap().done(), "7");
}

#[tokio::test(start_paused = true)]
async fn a_stop_hands_what_it_drains_to_another_node_and_keeps_its_session() {
    let process = "steps: [{ call: out.do, with: { tag: a, sleep: 300ms } }]\n---\nprocess: talk\n\
        steps: [{ session: t, steps: [{ call: t.do }, { receive: { channel: go } }, { call: t.do, with: { count: true }, into: n }] }]\noutput: ${n}";
    let [a, b] = World::cluster(process, queue_of(1, 100)).await;
    a.launch_as("talk", "talk", "1").await;
    for id in ["1", "2", "3", "4"] {
        a.launch_as("p", id, "1").await;
    }
    a.soft_stop(SoftStop::default());
    for id in ["1", "2", "3", "4"] {
        assert_eq!(b.settled(id).await.status, Status::Completed);
        assert!(b.items(id).await.iter().all(|item| item.event != Happening::Halted));
    }
    pass("1m").await;
    let phases = Vec::from_iter(
        b.nodes(&Paging::default()).await.unwrap().items.iter().map(|it| (it.node.phase, it.node.sessions, it.this)),
    );
    assert_eq!(phases, [(Phase::Finishing, 1, false), (Phase::Serving, 0, true)]);
    b.publish("go", "", "null").await;
    assert_eq!((b.settled("talk").await.done(), b.calls("a").len()), ("2".into(), 4));
    a.stopped().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_session_is_lost_with_its_node() {
    let [a, b] =
        World::cluster("steps: [{ session: t, steps: [{ call: t.do }, { receive: { channel: go } }] }]", |_| {}).await;
    a.launch().await;
    a.store.cut(true);
    assert_eq!(b.after("i", "5s").await.trouble(), (Status::Failed, "session-lost"));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_joins_gets_its_share_of_what_runs_and_what_waits() {
    let process = "steps: [{ for: n, in: '${range(100)}', steps: [{ call: out.do, with: { tag: a, sleep: 1s } }] }]";
    for places in [4, 256] {
        let [a] = World::cluster(process, queue_of(places, 1000)).await;
        for id in 0..12 {
            a.launch_as("p", &id.to_string(), "1").await;
        }
        let (b, c) = (a.another_node().await, a.another_node().await);
        pass("20s").await;
        assert_eq!([&a, &b, &c].map(running), [4, 4, 4]);
        for id in 0..12 {
            c.settled(&id.to_string()).await.done();
        }
        assert_eq!((a.calls("a").len(), a.keys("a")), (1200, 1200));
    }
}

#[tokio::test(start_paused = true)]
async fn timers_and_cron_fire_once_and_on_time_whichever_nodes_are_left() {
    let process = "triggers: [{ cron: '* * * * *' }]\nsteps: [{ wait: 10s }, { call: out.do, with: { tag: a } }]";
    let [a, b, c] = World::cluster(process, |_| {}).await;
    pass("125s").await;
    a.store.cut(true);
    pass("1m").await;
    b.close(time("1s")).await.unwrap();
    pass("70s").await;
    let calls = c.calls("a");
    assert_eq!((calls.len(), c.all("p").await.len()), (4, 4));
    assert!(calls.windows(2).all(|pair| (pair[1].at - pair[0].at).abs_diff(time("1m")) < time("100ms")));
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_reaches_all_from_any_node() {
    let [a, b] = World::cluster(LISTEN, |_| {}).await;
    for id in 0..100 {
        [&a, &b][id % 2].launch_as("p", &id.to_string(), "1").await;
    }
    b.publish("go", "", "7").await;
    pass("100ms").await;
    assert!(a.all("p").await.iter().all(|instance| instance.status == Status::Completed));
}

#[tokio::test(start_paused = true)]
async fn one_id_on_all_nodes_at_once_makes_its_calls_once() {
    let process = "mode: stateful\nstart-commit: participates\nsteps: [{ call: out.do, with: { tag: a, sleep: 1s }, commit: participates }]";
    let nodes: [_; 3] = World::cluster(process, |_| {}).await;
    join_all(nodes.iter().map(async |node| node.start("p", json("1"), with_id("x")).await.unwrap().done())).await;
    assert_eq!(nodes[0].tags(), "a");
    nodes[0].assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn deployments_revocations_and_events_reach_every_node_at_once() {
    let [a, b] = World::cluster("output: 1", |_| {}).await;
    let mut events = a.events();
    a.hear_all_nodes().await.unwrap();
    b.deploy("mode: stateful\noutput: 2").await;
    assert_eq!(a.start("p", Json::NULL, with_id("i")).await.unwrap().done(), "2");
    b.launch_as("p", "j", "1").await;
    let mut heard = Vec::new();
    while let Ok(Some(event)) = tokio::time::timeout(time("1s"), events.next()).await {
        match event {
            Event::Instance { id, status: Status::Completed, .. } => heard.push(id.to_string()),
            Event::Deployment(_) => heard.push("deployed".into()),
            _ => {}
        }
    }
    heard.sort();
    assert_eq!(heard, ["deployed", "i", "j"]);

    let token = a.create_token(&Actor::new("ada", ["viewer"])).await.unwrap();
    assert!(b.authenticate(&token.token).await.unwrap().is_some());
    a.revoke_token(&token.info.id).await.unwrap();
    assert_eq!(b.authenticate(&token.token).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_runs_nothing_leaves_its_work_to_those_that_do() {
    let [a] = World::cluster("persistence: never\nsteps: [{ receive: { channel: go } }, { wait: 1s }]", |_| {}).await;
    let client = a.another_engine().await;
    client.launch().await;
    client.publish("go", "", "1").await;
    assert_eq!(client.instance("i", time("2s")).await.unwrap().status, Status::Completed);
    assert_eq!(client.nodes(&Paging::default()).await.unwrap().items.len(), 1);
    assert_eq!(a.instance("i", Duration::ZERO).await.unwrap().status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_another_node_was_told_of_during_a_pause_counts_afterwards() {
    let [first, second] = World::cluster("steps: [{ receive: { channel: c, key: k } }]", |_| {}).await;
    first.launch().await;
    first.suspend("i", &admin()).await.unwrap();
    pass("1s").await;
    second.publish("c", "k", "1").await;
    pass("1s").await;
    first.resume("i", &admin()).await.unwrap();
    assert_eq!(first.after("i", "1s").await.status, Status::Completed);
}
