use sprag_engine::{Action, Repair, Status};

use crate::world::*;

const COUNT: &str = "{ call: t.do, with: { tag: c, count: true }, into: n }";

fn with_count(process: &str) -> String {
    process.replace("COUNT", COUNT)
}

#[tokio::test(start_paused = true)]
async fn calls_to_its_component_share_one_instance_and_no_others_do() {
    let process = r#"
        steps:
          - COUNT
          - session: t
            steps:
              - COUNT
              - { call: out.do, with: { count: true }, into: other }
              - { call: t.do, with: { fail: no }, catch: [{ steps: [] }] }
              - wait: 1 day
              - { run: inner, into: inline }
              - { session: t, steps: [COUNT, { set: { nested: "${n}" } }] }
              - COUNT
              - set: { last: "${n}" }
          - COUNT
        output: ["${other}", "${inline}", "${nested}", "${last}", "${n}"]
        ---
        process: inner
        steps: [COUNT]
        output: ${n}"#;
    let world = World::with(&with_count(process), |options| options.resident = 0).await;
    assert_eq!(world.run().await.done(), "[1,3,1,4,1]");
    assert_eq!(world.node_info().sessions, 0);
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn branches_call_it_one_at_a_time() {
    let process = r#"
        steps:
          - session: t
            steps:
              - for: x
                in: [1, 2, 3]
                concurrency: 3
                steps: [{ call: t.do, with: { tag: c, count: true, sleep: 1s }, into: n }]
                collect: ${n}
                into: all
        output: ${all}"#;
    let world = World::new(process).await;
    assert_eq!(world.run().await.done(), "[1,2,3]");
    assert_eq!((world.calls("c")[2].at - world.calls("c")[0].at).as_secs(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_session_step_itself_raises_its_loss() {
    for cause in [
        "{ call: t.do, with: { sleep: 1m }, timeout: 1s, retry: { attempts: 5 }, catch: [{ steps: [] }] }",
        "{ transaction: [COUNT, { raise: no }], catch: [{ steps: [] }] }",
        "{ parallel: [{ steps: [{ call: t.do, with: { sleep: 1m }, timeout: 1s }] }, { steps: [{ wait: 1h }] }] }",
    ] {
        let process = format!(
            "steps:\n- session: t\n  steps: [{cause}, {{ call: t.do, with: {{ tag: never }} }}]\n  \
             catch: [{{ fault: session-lost, steps: [COUNT, {{ set: {{ again: '${{fault.retryable}}' }} }}] }}]\n\
             output: ['${{n}}', '${{again}}']"
        );
        let world = World::new(&with_count(&process)).await;
        assert_eq!((world.run().await.done().as_str(), world.calls("never").len()), ("[1,true]", 0), "{cause}");
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_withdraws_its_waits_at_once_and_a_retry_starts_it_over() {
    let process = "steps: [{ session: t, retry: { attempts: 2 }, steps: [COUNT, { task: { title: T, for: clerks } }, COUNT] }]\noutput: ${n}";
    let mut world = World::new(&with_count(process)).await;
    world.launch().await;
    let first = world.open_tasks().await.remove(0);
    world.crash().await;
    pass("5s").await;
    let second = world.open_tasks().await.remove(0);
    assert_ne!(first.id, second.id);
    world.complete(&second.id, json("1"), None, &admin()).await.unwrap();
    assert_eq!((world.settled("i").await.done().as_str(), world.keys("c")), ("2", 3));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_session_is_reprocessed_or_repaired_from_its_start() {
    for (on_fault, status) in [("propagate", Status::Failed), ("stop", Status::Stopped)] {
        let process = format!(
            "steps: [{{ id: talk, session: t, on-fault: {on_fault}, steps: [COUNT, {{ run: nap }}, COUNT] }}]\noutput: ${{n}}\n---\nprocess: nap\nsteps: [{{ wait: 1h }}]"
        );
        let mut world = World::new(&with_count(&process)).await;
        world.launch().await;
        world.crash().await;
        let lost = world.after("i", "1s").await;
        assert_eq!((lost.trouble(), lost.at().as_str()), ((status, "session-lost"), "talk"));
        match status {
            Status::Failed => world.reprocess("i", false, &admin()).await.unwrap(),
            _ => world.repair("i", Repair::new(Action::Retry), &admin()).await.unwrap(),
        };
        assert_eq!(world.settled("i").await.done(), "2");
    }
}

#[tokio::test(start_paused = true)]
async fn its_steps_are_undone_although_it_is_lost() {
    let process = r#"
        steps:
          - session: t
            steps: [{ call: t.do, undo: [COUNT] }, { wait: 1h }]
            catch: [{ compensate: true, steps: [] }]
        output: ${n}"#;
    let mut world = World::new(&with_count(process)).await;
    world.launch().await;
    world.crash().await;
    assert_eq!(world.settled("i").await.done(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_conflict_loses_it_only_if_a_call_would_be_repeated() {
    for (first, outcome) in [("{ count: true }", "2"), ("{ get: k }", "\"lost\"")] {
        let process = format!(
            "steps:\n- session: t\n  steps:\n  - wait: 1ms\n  - transaction:\n    - {{ call: t.do, with: {first} }}\n    \
             - {{ call: out.do, with: {{ add: {{ k: 1 }}, sleep: 1s }} }}\n  - COUNT\n  \
             catch: [{{ fault: session-lost, steps: [{{ set: {{ n: lost }} }}] }}]\noutput: ${{n}}"
        );
        let world = World::new(&with_count(&process).replace("wait: 1ms", "{ set: { a: 1 }, commit: own }")).await;
        world.launch().await;
        world.set_state("b", "k", json("5")).await.unwrap();
        assert_eq!(world.settled("i").await.done(), outcome);
    }
}

#[tokio::test(start_paused = true)]
async fn instances_wait_for_room_for_a_session_without_holding_up_their_queue() {
    let process = "steps: [{ session: t, steps: [{ call: t.do, with: { tag: '${instance.id}' } }, { run: inner }] }]\n---\n\
                   process: inner\nsteps: [{ session: t, steps: [{ wait: 1h }] }]\n---\nprocess: other\noutput: 1";
    let world = World::with(process, |options| {
        queue_of(1, 100)(options);
        options.sessions = 1;
    })
    .await;
    for id in ["a", "b", "c"] {
        world.launch_as("p", id, "1").await;
    }
    world.launch_as("other", "o", "1").await.done();
    assert_eq!((world.tags().as_str(), world.node_info().queues[0].waiting), ("a", 2));
    world.terminate("b", &admin()).await.unwrap();
    world.settled("c").await.done();
    let queue = world.node_info().queues.remove(0);
    assert_eq!((world.tags().as_str(), queue.running, queue.waiting), ("a c", 0, 0));
}

#[tokio::test(start_paused = true)]
async fn without_recovery_a_lost_session_waits_to_be_resumed() {
    let process = with_count("steps: [{ session: t, retry: { attempts: 2 }, steps: [COUNT, { wait: 1h }] }]");
    let mut world = World::with(&process, |options| options.recovery.recover = false).await;
    world.launch().await;
    world.after("i", "1s").await;
    world.crash().await;
    assert_eq!((world.after("i", "2h").await.status, world.keys("c")), (Status::Halted, 1));
    world.resume("i", &admin()).await.unwrap();
    assert_eq!((world.after("i", "2h").await.status, world.keys("c")), (Status::Completed, 2));
}
