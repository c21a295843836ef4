use sprag_engine::{Duty, Error, Start, Status};
use sprag_store::testing::Faults;

use crate::world::*;

const THREE_STEPS: &str = r#"
    mode: stateful
    steps:
      - { call: t.do, with: { tag: a, add: { k: 1 } } }
      - { id: slow, call: t.do, with: { tag: b, add: { k: 10 }, sleep: 1m } }
      - { call: t.do, with: { tag: c, add: { k: 100 } } }"#;

#[tokio::test(start_paused = true)]
async fn an_instance_goes_on_from_its_last_checkpoint_without_being_asked() {
    let mut world = World::new(THREE_STEPS).await;
    world.launch().await;
    world.crash().await;
    pass("2m").await;
    assert_eq!((world.tags().as_str(), world.value("k").await), ("a b b c", Some(111)));
}

#[tokio::test(start_paused = true)]
async fn an_engine_with_no_duty_runs_and_writes_nothing() {
    let mut world = World::new(THREE_STEPS).await;
    world.launch().await;
    world.cut_power();
    let before = world.rows().await;
    world.boot(Duty::Nothing).await;
    let seen = world.instance("i", time("1h")).await.unwrap();
    assert_eq!((seen.status, seen.at().as_str(), world.tags().as_str()), (Status::Running, "slow", "a b"));
    world.stop(time("1s")).await.unwrap();
    assert_eq!(world.rows().await, before);
}

#[tokio::test(start_paused = true)]
async fn without_recover_instances_halt_until_resumed_or_a_start_with_it() {
    let mut world = World::new(THREE_STEPS).await;
    for id in ["x", "y"] {
        world.launch_as("p", id, "1").await;
    }
    world.options.recovery.recover = false;
    world.crash().await;
    world.crash().await;
    assert_eq!(world.after("x", "1h").await.status, Status::Halted);
    world.resume("x", &admin()).await.unwrap();
    world.settled("x").await.done();
    assert_eq!(world.after("y", "1h").await.status, Status::Halted);
    world.options.recovery.recover = true;
    world.crash().await;
    world.settled("y").await.done();
    assert_eq!(world.value("k").await, Some(222));
}

#[tokio::test(start_paused = true)]
async fn what_a_stop_cuts_short_goes_on_at_the_next_start_whatever_recover_says() {
    let mut world = World::with(THREE_STEPS, |options| options.recovery.recover = false).await;
    let caller = world.start("p", json("1"), Start { id: Some("i".into()), wait: time("1h"), ..Start::default() });
    let stopping = async {
        pass("1s").await;
        world.stop(time("5s")).await.unwrap();
    };
    assert_eq!(tokio::join!(caller, stopping).0.unwrap().status, Status::Halted);
    assert!(!world.is_ready());
    assert!(matches!(world.start("p", json("1"), Start::default()).await, Err(Error::Unavailable(_))));
    world.crash().await;
    world.settled("i").await.done();
    assert_eq!(world.value("k").await, Some(111));
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_for_an_at_most_once_call() {
    let mut world = World::new("steps: [{ call: out.do, with: { tag: a, sleep: 1m }, at-most-once: true }, { call: out.do, with: { tag: b } }]").await;
    world.launch().await;
    world.restart().await;
    world.settled("i").await.done();
    assert_eq!(world.tags(), "a b");
}

#[tokio::test(start_paused = true)]
async fn the_engine_outlives_a_failing_disk() {
    for faults in
        [Faults { failed_batch: 1.0, ..Faults::default() }, Faults { uncertain_batch: 1.0, ..Faults::default() }]
    {
        let world = World::new(THREE_STEPS).await;
        world.launch().await;
        world.store.set_faults(faults);
        let how = Start { id: Some("second".into()), ..Start::default() };
        assert!(matches!(world.start("p", json("1"), how).await, Err(Error::Unavailable(_))));
        pass("90s").await;
        world.store.set_faults(Faults::default());
        pass("10s").await;
        assert!(world.is_ready());
        world.launch_as("p", "second", "1").await;
        for id in ["i", "second"] {
            world.settled(id).await.done();
        }
        assert_eq!(world.value("k").await, Some(222));
    }
}

#[tokio::test(start_paused = true)]
async fn timers_that_fell_due_during_downtime_fire_at_the_start() {
    let mut world = World::new("steps: [{ wait: 1h }, { call: t.do, with: { tag: a } }]").await;
    world.launch().await;
    world.crash_for("2h").await;
    pass("1s").await;
    assert_eq!(world.tags(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_stop_answers_those_who_wait_on_an_idle_instance() {
    for resident in [0, 10] {
        let world = World::with("steps: [{ receive: { channel: c } }]", |options| options.resident = resident).await;
        let caller = world.start("p", json("1"), Start { wait: time("1h"), ..Start::default() });
        let closing = async {
            pass("1s").await;
            world.close(time("5s")).await.unwrap();
        };
        assert_eq!(tokio::join!(caller, closing).0.unwrap().status, Status::Waiting);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_interrupts_any_other_outside_call_at_its_time_out() {
    let mut world = World::new("steps: [{ id: slow, call: out.do, with: { tag: a, sleep: 1m } }]").await;
    world.launch().await;
    let began = tokio::time::Instant::now();
    world.stop(time("5s")).await.unwrap();
    let halted = world.after("i", "0s").await;
    assert_eq!((began.elapsed().as_secs(), halted.status, halted.at().as_str()), (5, Status::Halted, "slow"));
    world.crash().await;
    world.settled("i").await.done();
    assert_eq!((world.story().await.as_str(), world.keys("a")), (":halted | slow", 1));
}

#[tokio::test(start_paused = true)]
async fn an_engine_that_only_does_as_asked_leaves_other_instances_alone() {
    let mut world = World::new(THREE_STEPS).await;
    for id in ["x", "y"] {
        world.launch_as("p", id, "1").await;
    }
    world.cut_power();
    world.boot(Duty::Asked).await;
    world.terminate("x", &admin()).await.unwrap();
    world.idle(time("1h")).await.unwrap();
    assert_eq!(world.tags(), "a b a b");
}

#[tokio::test(start_paused = true)]
async fn without_recover_an_instance_that_was_only_waiting_goes_on() {
    let mut world = World::with("steps: [{ wait: 1h }]\noutput: 1", |options| options.recovery.recover = false).await;
    world.launch().await;
    world.crash().await;
    assert_eq!(world.after("i", "1m").await.status, Status::Waiting);
    assert_eq!(world.settled("i").await.done(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_start_up_reads_no_more_for_many_idle_instances_than_for_one() {
    let mut reads = Vec::new();
    for idle in [1, 1000] {
        let mut world = World::new("steps: [{ receive: { channel: c, key: '${instance.id}' } }]").await;
        for _ in 0..idle {
            world.start("p", json("1"), Start::default()).await.unwrap();
        }
        pass("1s").await;
        world.cut_power();
        // The clock is paused and each read takes a second on it, so that it counts them.
        world.store.set_faults(Faults { read_latency: time("1s")..=time("1s"), ..Faults::default() });
        let began = tokio::time::Instant::now();
        world.boot(Duty::Everything).await;
        world.idle(time("0s")).await.unwrap();
        reads.push(began.elapsed().as_secs());
    }
    assert!(reads[0] > 0 && reads[0] == reads[1], "{reads:?}");
}
