use sprag_engine::{Start, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn boundaries_follow_the_four_commit_settings() {
    let world = World::new(
        r#"
        steps:
          - { id: a, set: { x: 1 } }
          - { id: b, set: { x: 1 } }
          - { id: c, call: t.do }
          - { id: d, call: t.do, commit: participates }
          - { id: e, call: t.do, commit: after }
          - { id: f, set: { x: 1 } }
          - { id: g, call: t.do, commit: before }
          - { id: h, set: { x: 1 } }
          - { id: i, set: { x: 1 }, commit: own, if: false }
          - { id: j, set: { x: 1 } }
          - { id: k, transaction: [{ id: l, call: t.do }, { id: m, call: t.do }] }
          - { id: n, reply: 1 }
          - { id: o, set: { x: 1 } }"#,
    )
    .await;
    world.launch().await;
    assert_eq!(world.story().await, "a b | c | d e | f | g h | i:skipped | j | l m k | n | o");
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_leaves_a_block_restores_variables_state_and_the_outbox() {
    for mode in ["stateless", "stateful"] {
        let world = World::new(&format!(
            r#"
            mode: {mode}
            variables: {{ v: before }}
            steps:
              - {{ call: t.do, with: {{ add: {{ kept: 1 }} }} }}
              - transaction:
                  - set: {{ v: inside }}
                  - {{ call: t.do, with: {{ add: {{ kept: 10, lost: 1 }} }} }}
                  - publish: {{ channel: c }}
                  - notify: {{ to: admin, title: lost }}
                  - start: other
                  - raise: {{ name: nope, message: "at ${{v}}", data: [1] }}
                catch: [{{ fault: nope, steps: [{{ set: {{ why: "${{[fault.message, fault.data]}}" }} }}] }}]
            output: ${{[v, why]}}
            ---
            process: other
            triggers: [{{ channel: c }}]
            output: 1"#
        ))
        .await;
        assert_eq!(world.run().await.done(), r#"["before",["at inside",[1]]]"#);
        assert_eq!((world.value("kept").await, world.value("lost").await), (Some(1), None));
        assert!(world.all("other").await.is_empty() && world.inbox_of(&admin()).await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn history_tells_what_was_rolled_back() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - id: block
            transaction: [{ id: a, call: t.do }, { id: own, call: t.do, participate: false }, { id: b, raise: nope }]
            catch: [{ steps: [{ id: c, set: { x: 1 } }] }]"#,
    )
    .await;
    world.run().await;
    assert_eq!(world.story().await, "a:rolled-back | own | b:faulted block:faulted c block:caught");
}

#[tokio::test(start_paused = true)]
async fn an_uncaught_fault_rolls_back_a_stateless_process_but_not_a_stateful_one() {
    for (mode, kept) in [("stateless", None), ("stateful", Some(1))] {
        let world = World::new(&format!(
            r#"
            mode: {mode}
            steps:
              - {{ call: t.do, with: {{ add: {{ first: 1 }} }}, commit: participates }}
              - {{ call: t.do, with: {{ add: {{ second: 1 }}, fail: oops }}, commit: participates }}"#
        ))
        .await;
        assert_eq!(world.run().await.trouble(), (Status::Failed, "oops"));
        assert_eq!((world.value("first").await, world.value("second").await), (kept, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stateless_run_that_writes_nothing_leaves_the_store_alone() {
    let world = World::new(r#"steps: [{ call: t.do, with: "${input}" }]"#).await;
    let before = world.rows().await;
    for (input, status) in [(r#"{"get":"k"}"#, Status::Completed), (r#"{"add":{"k":1},"fail":"oops"}"#, Status::Failed)]
    {
        let run = world.start("p", json(input), Start { wait: time("1s"), ..Start::default() }).await.unwrap();
        assert_eq!(run.status, status);
    }
    assert_eq!(world.rows().await, before);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_does_not_participate_sees_only_commits_and_survives_the_rollback() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - transaction:
              - { call: t.do, with: { add: { k: 1 } } }
              - { call: t.do, with: { get: k, put: { audit: 1 } }, participate: false, into: seen }
              - raise: { name: nope, data: "${[seen]}" }
            catch: [{ steps: [{ end: "${fault.data}" }] }]"#,
    )
    .await;
    assert_eq!(world.run().await.done(), "[null]");
    assert_eq!((world.value("k").await, world.value("audit").await), (None, Some(1)));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn writing_what_the_enclosing_transaction_uses_is_a_self_conflict() {
    for first in ["{ get: k }", "{ put: { k: 1 } }", "{ scan: k }"] {
        let world = World::new(&format!(
            "steps: [{{ call: t.do, with: {first} }}, {{ call: t.do, with: {{ put: {{ k: 2 }} }}, participate: false }}]"
        ))
        .await;
        assert_eq!(world.run().await.trouble(), (Status::Failed, "self-conflict"), "{first}");
        assert_eq!(world.value("k").await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_does_not_repeat_a_call_that_did_not_participate() {
    let mut world = World::new(
        r#"
        steps:
          - transaction:
              - { call: t.do, with: { add: { ticket: 1 } }, participate: false, into: number }
              - { call: t.do, with: { tag: slow, sleep: 1s, add: { k: 1 } } }
        output: ${number}"#,
    )
    .await;
    world.launch().await;
    world.crash().await;
    assert_eq!(world.settled("i").await.done(), "1");
    assert_eq!(
        (world.tags().as_str(), world.value("ticket").await, world.value("k").await),
        ("slow slow", Some(1), Some(1))
    );
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn branches_in_a_block_run_as_if_in_written_order() {
    let world = World::new(
        r#"
        steps:
          - transaction:
              - parallel:
                  - steps: [{ call: t.do, with: { add: { k: 1 }, sleep: 1s }, into: a }]
                  - steps: [{ call: t.do, with: { add: { k: 1 } }, into: b }]
              - parallel: [{ steps: [{ set: { won: first } }] }, { steps: [{ set: { won: second } }] }]
                join: any
              - { for: x, in: [1, 2], concurrency: 2, steps: [{ call: t.do, with: { add: { k: 1 } }, into: n }], collect: "${n}", into: c }
        output: ${[a, b, won, c]}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"[1,2,"first",[3,4]]"#);
}

#[tokio::test(start_paused = true)]
async fn a_crash_that_takes_a_run_without_a_record_leaves_only_its_state() {
    let mut world = World::new(
        "steps: [{ call: t.do, with: { add: { k: 1 } }, participate: false }, { call: t.do, with: { sleep: 1m } }]",
    )
    .await;
    let run = world.start("p", json("1"), Start { wait: time("1h"), ..Start::default() });
    assert!(tokio::time::timeout(time("1s"), run).await.is_err());
    world.crash().await;
    assert_eq!(world.value("k").await, Some(1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_marked_call_that_did_not_participate_is_not_repeated_either() {
    let mut world = World::new(
        r#"
        steps:
          - { call: out.do, with: { add: { k: 1 } }, participate: false, commit: before, undo: [{ call: t.do }] }
          - { call: t.do, with: { sleep: 1m }, commit: participates }"#,
    )
    .await;
    world.launch().await;
    world.crash().await;
    world.settled("i").await.done();
    assert_eq!(world.value("k").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn nor_is_one_that_a_rerun_failed_short_of() {
    let mut world = World::new(
        r#"
        mode: stateful
        steps:
          - scope:
              - call: t.do
              - transaction:
                  - { call: t.do, with: { add: { k: 1 } }, participate: false, undo: [{ call: t.do, with: { add: { k: -1 } } }] }
                  - { call: t.do, with: { sleep: 1s } }
            timeout: 1m"#,
    )
    .await;
    world.launch().await;
    world.crash_for("1h").await;
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "timeout"));
    world.reprocess("i", false, &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!(world.value("k").await, Some(1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn one_that_a_rerun_has_passed_by_is_new_work_when_its_group_is_retried() {
    let mut world = World::new(
        r#"
        mode: stateful
        steps:
          - scope:
              - call: t.do
                with: { tag: a, add: { k: 1 }, fail: busy, retry: true, times: 1 }
                participate: false
                commit: participates
                retry: { attempts: 2, delay: 1ms }
              - { call: t.do, with: { sleep: 10s }, commit: participates }
            timeout: 1m
            retry: { attempts: 2, delay: 1ms, on: [timeout] }"#,
    )
    .await;
    world.launch().await;
    pass("1s").await;
    assert_eq!((world.value("k").await, world.keys("a")), (Some(1), 1));
    world.crash_for("1h").await;
    world.settled("i").await.done();
    assert_eq!((world.value("k").await, world.keys("a")), (Some(2), 2));
}
