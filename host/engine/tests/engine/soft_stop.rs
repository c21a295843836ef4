use sprag_engine::{Completion::*, Drain, Envelope, Error, Event, Phase, SoftStop, Start, Status};
use tokio::time::Instant;

use crate::world::*;

const EIGHT_STEPS: &str = r#"
    mode: stateful
    steps: [{ for: n, in: "${range(8)}", steps: [{ call: t.do, with: { tag: "${instance.id}", add: { k: 1 }, sleep: 1s } }] }]"#;

#[tokio::test(start_paused = true)]
async fn each_pair_of_policies_finishes_and_saves_the_right_instances() {
    const IDS: [&str; 4] = ["running", "begun", "awaited", "fresh"];
    for completion in [FinishProcess, FinishCycle, FinishStep] {
        for drain in [Drain::All, Drain::NotStarted, Drain::NotStartedNoSession, Drain::None] {
            let mut world = World::with(EIGHT_STEPS, |options| {
                queue_of(1, 4)(options);
                options.recovery.recover = false;
            })
            .await;
            // A turn is the boundary before the first call, and three calls.
            world.launch_as("p", "begun", "1").await;
            world.launch_as("p", "running", "1").await;
            pass("3.5s").await;
            world.launch_as("p", "fresh", "1").await;
            let caller =
                world.start("p", json("1"), Start { id: Some("awaited".into()), wait: time("1h"), ..Start::default() });
            let stopping = async {
                pass("1s").await;
                world.soft_stop(SoftStop { completion, drain, timeout: time("1h"), ..SoftStop::default() });
                world.stopped().await.unwrap();
            };
            let answer = tokio::join!(caller, stopping).0.unwrap();
            let expected = match (completion, drain) {
                (FinishStep, _) => [2, 3, 0, 0],
                (FinishCycle, _) => [3, 3, 0, 0],
                (_, Drain::All) => [8, 3, 0, 0],
                (_, Drain::NotStarted) => [8, 8, 0, 0],
                (_, Drain::NotStartedNoSession) => [8, 8, 8, 0],
                (_, Drain::None) => [8, 8, 8, 8],
            };
            assert_eq!(IDS.map(|id| world.calls(id).len()), expected, "{completion:?} {drain:?}");
            for (id, calls) in IDS.into_iter().zip(expected) {
                let status = if calls == 8 { Status::Completed } else { Status::Halted };
                assert_eq!(world.after(id, "0s").await.status, status, "{id} under {completion:?} {drain:?}");
                assert!(id != "awaited" || answer.status == status);
            }
            world.crash().await;
            for id in IDS {
                world.settled(id).await.done();
            }
            assert_eq!((IDS.map(|id| world.calls(id).len()), world.value("k").await), ([8; 4], Some(32)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_phases_come_in_order_and_an_operator_can_end_what_holds_them_up() {
    let world = World::with(EIGHT_STEPS, queue_of(1, 100)).await;
    for id in ["a", "b"] {
        world.launch_as("p", id, "1").await;
    }
    let (mut events, mut phases) = (world.events(), Vec::new());
    world.soft_stop(SoftStop { drain: Drain::None, timeout: time("1h"), ..SoftStop::default() });
    for (phase, id, waiting) in [(Phase::Blocking, "a", 1), (Phase::Finishing, "b", 0)] {
        pass("2s").await;
        let node = world.node_info();
        assert_eq!(
            (node.phase, node.ready, node.queues[0].running, node.queues[0].waiting),
            (phase, false, 1, waiting)
        );
        assert_eq!(world.activities(&Default::default()).unwrap().items[0].instance, id);
        if id == "a" { world.interrupt(id, &admin()).await } else { world.terminate(id, &admin()).await }.unwrap();
    }
    while let Some(event) = events.next().await {
        phases.extend(if let Event::Node { phase } = event { Some(phase) } else { None });
    }
    assert_eq!(phases, [Phase::Refusing, Phase::Blocking, Phase::Draining, Phase::Finishing, Phase::Stopped]);
    assert_eq!(world.after("a", "0s").await.status, Status::Halted);
}

#[tokio::test(start_paused = true)]
async fn a_child_counts_as_begun_and_what_is_only_started_does_not() {
    let processes = r#"
        steps: [{ call: out.do, with: { sleep: 1s } }, { start: other, into: started }, { run: other }]
        output: ${started}
        ---
        process: other
        steps: [{ call: out.do }]"#;
    let world = World::new(processes).await;
    world.launch().await;
    world.stop(time("1h")).await.unwrap();
    let started = world.after("i", "0s").await.output;
    assert_eq!(world.after(started.as_str().unwrap(), "0s").await.status, Status::Halted);
}

#[tokio::test(start_paused = true)]
async fn an_open_session_finishes_with_its_waits_past_the_timeout() {
    let processes = r#"
        steps:
          - session: t
            steps:
              - { call: t.do, with: { sleep: 1s } }
              - wait: 1m
              - run: child
              - receive: { channel: go }
              - task: { title: T, for: clerks }
              - { call: t.do, with: { count: true }, into: calls }
          - { id: after, call: t.do, with: { tag: after } }
        output: ${calls}
        ---
        process: child
        steps: [{ wait: 1m }]
        ---
        process: other
        steps: [{ wait: 1m }, { call: t.do, with: { tag: other } }]"#;
    for completion in [FinishProcess, FinishStep] {
        let mut world = World::new(processes).await;
        world.launch_as("other", "o", "1").await;
        world.launch().await;
        world.soft_stop(SoftStop { completion, timeout: time("5s"), ..SoftStop::default() });
        pass("3m").await;
        assert_eq!((world.node_info().phase, world.node_info().sessions), (Phase::Finishing, 1));
        assert!(matches!(world.send("else", json("1"), Envelope::default()).await, Err(Error::Unavailable(_))));
        world.publish("go", "", "1").await;
        pass("1s").await;
        world.complete(&world.open_tasks().await[0].id, json("1"), None, &admin()).await.unwrap();
        world.stopped().await.unwrap();
        let left = world.after("i", "0s").await;
        assert_eq!((left.status, left.at().as_str(), world.tags().as_str()), (Status::Halted, "after", ""));
        world.crash().await;
        assert_eq!(world.settled("i").await.done(), "2");
    }
}

#[tokio::test(start_paused = true)]
async fn a_forced_stop_spares_nothing_and_loses_nothing() {
    let processes = r#"
        steps: [{ call: out.do, with: { sleep: 4m }, at-most-once: true }]
        ---
        process: talk
        steps: [{ session: t, steps: [{ wait: 1h }] }]
        ---
        process: light
        persistence: never
        steps: [{ wait: 1h }]"#;
    let mut world = World::new(processes).await;
    for process in ["p", "talk", "light"] {
        world.launch_as(process, process, "1").await;
    }
    let began = Instant::now();
    world.soft_stop(SoftStop::default());
    pass("1m").await;
    world.force_stop();
    world.stopped().await.unwrap();
    assert_eq!(began.elapsed().as_secs(), 60);
    world.crash().await;
    assert_eq!(world.settled("p").await.trouble(), (Status::Stopped, "outcome-unknown"));
    assert_eq!(world.settled("talk").await.trouble(), (Status::Failed, "session-lost"));
    world.settled("light").await.done();
}

#[tokio::test(start_paused = true)]
async fn a_session_that_waits_for_an_operator_holds_up_no_stop() {
    let world =
        World::new("steps: [{ session: t, steps: [{ call: t.do, with: { fail: no }, on-fault: stop }] }]").await;
    assert_eq!((world.run().await.status, world.node_info().sessions), (Status::Stopped, 1));
    tokio::time::timeout(time("1s"), world.stop(time("1h"))).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn what_an_open_session_waits_for_finishes_too() {
    let processes = r#"
        steps:
          - session: t
            steps:
              - receive: { channel: callback }
              - start: helper
              - receive: { channel: answer }
        ---
        process: hook
        steps: [{ publish: { channel: callback } }]
        ---
        process: helper
        steps: [{ wait: 1m }, { publish: { channel: question } }]
        ---
        process: oracle
        triggers: [{ channel: question }]
        steps: [{ wait: 1m }, { publish: { channel: answer } }]"#;
    let world = World::new(processes).await;
    world.launch().await;
    world.after("i", "1s").await;
    world.soft_stop(SoftStop::default());
    pass("1m").await;
    assert!(matches!(world.start("helper", json("1"), Default::default()).await, Err(Error::Unavailable(_))));
    world.launch_as("hook", "h", "1").await;
    pass("3m").await;
    assert_eq!((world.node_info().phase, world.node_info().sessions), (Phase::Stopped, 0));
}

#[tokio::test(start_paused = true)]
async fn a_later_request_can_give_up_on_sessions() {
    let world = World::new("steps: [{ session: t, steps: [{ receive: { channel: never } }] }]").await;
    world.launch().await;
    world.after("i", "1s").await;
    for (finish_sessions, phase) in [(true, Phase::Finishing), (false, Phase::Stopped)] {
        world.soft_stop(SoftStop { finish_sessions, ..SoftStop::default() });
        pass("1m").await;
        assert_eq!(world.node_info().phase, phase);
    }
}

#[tokio::test(start_paused = true)]
async fn timers_and_cron_rest_from_the_beginning_of_a_stop_until_the_next_start() {
    let processes = r#"
        steps: [{ call: out.do, with: { sleep: 4m } }]
        ---
        process: tick
        triggers: [{ cron: "* * * * *" }]
        output: 1
        ---
        process: nap
        steps: [{ wait: 1m }, { call: t.do, with: { tag: woken } }]"#;
    let mut world = World::new(processes).await;
    world.launch().await;
    world.launch_as("nap", "n", "1").await;
    world.stop(time("1h")).await.unwrap();
    world.after("i", "0s").await.done();
    assert_eq!((world.after("n", "0s").await.status, world.all("tick").await.len()), (Status::Waiting, 0));
    world.crash().await;
    pass("1s").await;
    assert_eq!((world.tags().as_str(), world.all("tick").await.len()), ("woken", 1));
}
