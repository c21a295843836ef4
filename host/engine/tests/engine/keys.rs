//! Promise 3: when an idempotency key stays the same, and when it is new.

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn keys_differ_between_steps_iterations_branches_sub_processes_and_instances() {
    let world = World::new(
        r#"
        variables: { n: 0 }
        steps:
          - { call: out.do, with: { tag: a } }
          - { call: out.do, with: { tag: a } }
          - { while: "${n < 2}", steps: [{ for: x, in: [1, 1], steps: [{ call: out.do, with: { tag: a } }] }, { set: { n: "${n + 1}" } }] }
          - { for: x, in: [1, 1], concurrency: 2, steps: [{ run: sub }, { run: sub }] }
        ---
        process: sub
        steps: [{ call: t.do, with: { tag: a } }]"#,
    )
    .await;
    for id in ["one", "two"] {
        world.launch_as("p", id, "1").await.done();
    }
    assert_eq!((world.calls("a").len(), world.keys("a")), (20, 20));
}

#[tokio::test(start_paused = true)]
async fn a_key_survives_retries_crashes_and_migration() {
    let step = "{ id: s, call: out.do, with: { tag: a, sleep: 1s, fail: busy, retry: true, times: 3 }, retry: { attempts: 9, delay: 1m } }";
    let mut world = World::new(&format!("steps: [{step}]")).await;
    world.launch().await;
    world.crash().await;
    pass("10s").await;
    world.deploy(&format!("steps: [{{ set: {{ x: 1 }} }}, {step}]")).await;
    world.migrate("i", &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!((world.calls("a").len(), world.keys("a")), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn a_groups_retry_renews_the_keys_of_finished_work_only() {
    let world = World::new(
        r#"
        steps:
          - scope:
              - { call: out.do, with: { tag: finished } }
              - for: x
                in: [1]
                concurrency: 2
                steps: [{ call: out.do, with: { tag: faulted, fail: busy, retry: true, times: 2 } }]
              - { call: out.do, with: { tag: last, fail: busy, retry: true, times: 1 } }
            retry: { attempts: 4 }"#,
    )
    .await;
    world.run().await.done();
    assert_eq!(world.tags(), "finished faulted finished faulted finished faulted last finished faulted last");
    assert_eq!((world.keys("finished"), world.keys("faulted"), world.keys("last")), (4, 2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_repair_renews_the_key_only_if_it_changes_the_input() {
    for (edit, keys) in [
        ("", 1),
        (r#", "variables": {"unrelated": 1}"#, 1),
        (r#", "variables": {"v": 2}"#, 2),
        (r#", "input": {"tag": "a"}"#, 2),
    ] {
        let world = World::new(
            r#"
            variables: { v: 1, unrelated: 0 }
            steps: [{ call: out.do, with: { tag: a, fail: oops, times: 1, result: "${v}" }, on-fault: stop }]"#,
        )
        .await;
        world.run().await;
        world.repair("i", json(&format!(r#"{{"action": "retry"{edit}}}"#)).to().unwrap(), &admin()).await.unwrap();
        world.settled("i").await.done();
        assert_eq!(world.keys("a"), keys, "{edit}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_repeated_after_a_crash_that_lost_it_uses_the_same_keys() {
    let mut world = World::new("persistence: never\nsteps: [{ call: out.do, with: { tag: a, sleep: 1s } }]").await;
    world.launch().await;
    world.crash().await;
    world.run().await.done();
    assert_eq!((world.calls("a").len(), world.keys("a")), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_lost_id_that_is_started_with_other_input_has_other_keys() {
    let mut world = World::new("persistence: never\nsteps: [{ call: out.do, with: { tag: a, sleep: 1s } }]").await;
    world.launch_as("p", "i", "1").await;
    world.crash().await;
    world.launch_as("p", "i", "2").await;
    world.settled("i").await.done();
    assert_eq!((world.calls("a").len(), world.keys("a")), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_lost_start_that_is_repeated_in_another_spelling_has_the_same_keys() {
    let mut world = World::new("persistence: never\nsteps: [{ call: out.do, with: { tag: a, sleep: 1s } }]").await;
    world.launch_as("p", "i", r#"{"a": [10, "x"], "b": null}"#).await;
    world.crash().await;
    world.launch_as("p", "i", r#"{"b":null,"a":[1.0e1,"\u0078"]}"#).await;
    world.settled("i").await.done();
    assert_eq!((world.calls("a").len(), world.keys("a")), (2, 1));
}
