//! The system's clock is set forward and back under a running engine.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use sprag_engine::{Envelope, Status};
use sprag_types::Time;

use crate::world::*;

const HOUR: i64 = 3_600_000;

/// A world, and how many milliseconds its clock is ahead.
async fn with_knob(processes: &str) -> (World, Arc<AtomicI64>) {
    let ahead = Arc::<AtomicI64>::default();
    let (knob, right) = (ahead.clone(), clock_from("2027-01-04T09:00:00Z"));
    let clock = Arc::new(move || Time::from_millis(right().millis().saturating_add_signed(ahead.load(Relaxed))));
    (World::with(processes, |options| options.clock = clock).await, knob)
}

#[tokio::test(start_paused = true)]
async fn a_wait_follows_the_clock_and_a_calls_time_out_does_not() {
    let (world, ahead) = with_knob("steps: [{ call: t.do, with: { sleep: 20s }, timeout: 30s }, { wait: 1h }]").await;
    world.launch().await;
    ahead.store(24 * HOUR, Relaxed);
    assert_eq!(world.after("i", "1m").await.status, Status::Waiting);
    ahead.store(23 * HOUR, Relaxed);
    assert_eq!(world.after("i", "90m").await.status, Status::Waiting);
    ahead.store(24 * HOUR, Relaxed);
    assert_eq!(world.after("i", "1m").await.status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn cron_repeats_no_run_after_a_small_step_back_and_is_not_silenced_by_a_large_one() {
    let (world, ahead) = with_knob("triggers: [{ cron: '0 * * * *' }]\noutput: ${trigger.due.substring(0, 13)}").await;
    pass("90m").await;
    ahead.store(-HOUR, Relaxed);
    pass("2h").await;
    ahead.store(365 * 24 * HOUR, Relaxed);
    pass("10m").await;
    ahead.store(0, Relaxed);
    pass("1h").await;
    let runs = r#"["2027-01-04T10", "2027-01-04T11", "2028-01-04T12", "2027-01-04T13"]"#;
    assert_eq!(world.outputs("p").await, json(runs));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_lost_doubled_or_reordered_by_jumps_and_crashes() {
    const PROCESSES: &str = r#"
        steps:
          - { call: t.do, with: { add: { begun: 1 }, sleep: 10ms } }
          - parallel:
              - steps: [{ wait: 2s }, { run: child }]
              - steps: [{ call: out.do, with: { tag: "${instance.id}", fail: busy, times: 1, retry: true }, retry: { attempts: 5 } }]
          - { for: n, in: [1, 2], steps: [{ receive: { channel: c, key: "${instance.id}" }, into: got }], collect: "${got}", into: all }
        output: ${all}
        ---
        process: child
        mode: stateful
        steps: [{ call: t.do, with: { add: { children: 1 } } }]"#;
    for seed in 0..20 {
        let ((mut world, ahead), mut random) = (with_knob(PROCESSES).await, fastrand::Rng::with_seed(seed));
        let ids = Vec::from_iter((0..10).map(|number| format!("i{number}")));
        for (id, action) in ids.iter().flat_map(|id| [(id, "start"), (id, "1"), (id, "2"), (id, "1")]) {
            let span = [50, 5_000, 72 * HOUR][random.usize(..3)];
            ahead.store(random.i64(-span..span), Relaxed);
            if action == "start" {
                world.launch_as("p", id, "{}").await;
            } else {
                let (key, id) = (Some(id.into()), Some(format!("{id} {action}").into()));
                world.send("c", json(action), Envelope { key, id, ..Envelope::default() }).await.unwrap();
            }
            if random.u8(..4) == 0 {
                world.crash().await;
            }
        }
        ahead.store(73 * HOUR, Relaxed);
        for id in &ids {
            assert_eq!((world.settled(id).await.done().as_str(), world.keys(id)), ("[1,2]", 1), "seed {seed}");
        }
        assert_eq!([world.value("begun").await, world.value("children").await], [Some(10); 2], "seed {seed}");
        assert_eq!(world.all("p").await.len(), 10);
        ahead.store(400 * HOUR, Relaxed);
        pass("1m").await;
        world.assert_tidy().await;
    }
}
