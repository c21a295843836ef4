use sprag_engine::{Action, Duty, Happening, Repair, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn undo_runs_newest_first_once_for_each_iteration_with_the_variables_of_then() {
    let mut world = World::new(
        r#"
        variables: { v: start }
        steps:
          - { call: t.do, with: { tag: outer }, undo: [{ call: t.do, with: { tag: never } }] }
          - scope:
              - for: x
                in: [1, 2]
                steps:
                  - set: { v: "v${x}" }
                  - call: t.do
                    with: { result: "r${x}" }
                    into: r
                    undo: [{ call: out.do, with: { tag: "undo-${x}-${v}-${r}" } }]
              - parallel:
                  - steps: [{ wait: 2s }, { set: { a: 1 }, undo: [{ call: t.do, with: { tag: later } }] }]
                  - steps: [{ wait: 1s }, { set: { b: 1 }, undo: [{ call: t.do, with: { tag: sooner } }, { set: { note: undone } }] }, { wait: 5s }]
              - set: { v: end }
              - { call: t.do, with: { fail: oops }, undo: [{ call: t.do, with: { tag: never } }] }
            catch: [{ compensate: true, steps: [{ call: t.do, with: { tag: handler } }] }]
        output: ${[v, note]}"#,
    )
    .await;
    world.launch().await;
    world.crash().await;
    assert_eq!(world.settled("i").await.done(), r#"["end","undone"]"#);
    assert_eq!(world.tags(), "outer later sooner undo-2-v2-r2 undo-1-v1-r1 handler");
    let undone = world.items("i").await.into_iter().filter(|item| item.event == Happening::Undone);
    assert_eq!(undone.map(|item| item.iteration).collect::<Vec<_>>(), [None, None, Some(1), Some(0)]);
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_charge_that_timed_out_is_undone_and_the_next_has_a_new_key() {
    let world = World::new(
        r#"
        steps:
          - scope:
              - scope:
                  - call: out.do
                    with: { tag: charge, sleep: 1m, times: 1, result: receipt }
                    into: receipt
                    timeout: 5s
                    undo: [{ call: out.do, with: { tag: refund, result: "${[receipt]}" } }]
                catch: [{ compensate: true, steps: [{ raise: { name: again, retryable: true } }] }]
            retry: { attempts: 2 }"#,
    )
    .await;
    world.run().await.done();
    assert_eq!((world.tags().as_str(), world.keys("charge")), ("charge refund charge", 2));
    let refund = &world.calls("refund")[0];
    assert_eq!(refund.input.get("result"), Some(&json("[null]")));
    assert!(world.calls("charge").iter().all(|charge| charge.key != refund.key));
}

#[tokio::test(start_paused = true)]
async fn attempts_under_one_key_are_undone_once() {
    let world = World::new(
        r#"
        steps:
          - call: out.do
            with: { tag: charge, sleep: 1m, times: 2, result: receipt }
            into: receipt
            timeout: 5s
            retry: { attempts: 3 }
            undo: [{ call: out.do, with: { tag: "refund-${receipt}" } }]
          - raise: oops
        catch: [{ compensate: true, steps: [] }]"#,
    )
    .await;
    world.run().await.done();
    assert_eq!(world.tags(), "charge charge charge refund-receipt");
}

#[tokio::test(start_paused = true)]
async fn reprocess_after_compensation_runs_again_only_what_was_undone() {
    let world = World::new(
        r#"
        variables: { n: 0 }
        steps:
          - { call: out.do, with: { tag: before } }
          - scope:
              - set: { n: "${n + 1}" }
              - { call: out.do, with: { tag: mail, result: sent }, into: mail }
              - { receive: { channel: c }, into: got }
              - { call: out.do, with: { tag: charge }, undo: [{ call: out.do, with: { tag: refund } }] }
              - { call: out.do, with: { tag: ship, fail: oops, times: 2 } }
            catch: [{ compensate: true, steps: [{ raise: gave-up }] }]
        output: ${[n, mail, got]}"#,
    )
    .await;
    world.publish("c", "", "7").await;
    assert_eq!(world.run().await.trouble(), (Status::Failed, "gave-up"));
    for _ in 0..2 {
        world.reprocess("i", false, &admin()).await.unwrap();
        world.settled("i").await;
    }
    assert_eq!(world.settled("i").await.done(), r#"[1,"sent",7]"#);
    assert_eq!(world.tags(), "before mail charge ship refund charge ship refund charge ship");
    assert_eq!((world.keys("charge"), world.keys("refund"), world.keys("ship")), (3, 2, 1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_rollback_undoes_the_calls_that_did_not_participate() {
    for mode in ["stateless", "stateful"] {
        let world = World::new(&format!(
            r#"
            mode: {mode}
            steps:
              - transaction:
                  - call: t.do
                    with: {{ tag: hold, add: {{ held: 1 }} }}
                    participate: false
                    undo: [{{ call: t.do, with: {{ tag: free, add: {{ held: -1 }} }} }}]
                  - {{ call: t.do, with: {{ tag: last, fail: oops, times: 1 }} }}"#
        ))
        .await;
        assert_eq!(world.run().await.trouble(), (Status::Failed, "oops"));
        assert_eq!((world.tags().as_str(), world.value("held").await), ("hold last free", Some(0)));
        world.reprocess("i", false, &admin()).await.unwrap();
        world.settled("i").await.done();
        assert_eq!((world.keys("hold"), world.value("held").await), (2, Some(1)), "{mode}");
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_faults_stops_for_repair() {
    let world = World::new(
        r#"
        steps:
          - scope:
              - scope:
                  - { set: { a: 1 }, undo: [{ call: t.do, with: { tag: first } }] }
                  - { set: { b: 1 }, undo: [{ id: back, call: t.do, with: { tag: second, fail: stuck, times: 1 } }] }
                  - raise: oops
                catch: [{ compensate: true, steps: [{ end: compensated }] }]
            catch: [{ steps: [{ end: wrongly-caught }] }]"#,
    )
    .await;
    let stopped = world.run().await;
    assert_eq!((stopped.trouble(), stopped.at().as_str()), ((Status::Stopped, "stuck"), "back"));
    world.repair("i", Repair::new(Action::Retry), &admin()).await.unwrap();
    assert_eq!(
        (world.settled("i").await.done().as_str(), world.tags().as_str()),
        (r#""compensated""#, "second second first")
    );
}

const TREE: &str = r#"
    steps:
      - { set: { a: 1 }, undo: [{ call: out.do, with: { tag: undo-parent } }] }
      - parallel:
          - steps: [{ run: child }]
          - steps: [{ task: { title: t, for: a } }]
    ---
    process: child
    steps:
      - { set: { a: 1 }, undo: [{ wait: 1s }, { call: out.do, with: { tag: undo-child } }] }
      - receive: { channel: c }"#;

#[tokio::test(start_paused = true)]
async fn cancel_undoes_an_instance_and_its_children() {
    let mut world = World::new(TREE).await;
    world.launch().await;
    world.cancel("i", &admin()).await.unwrap();
    world.crash().await;
    assert_eq!(world.settled("i").await.status, Status::Cancelled);
    assert_eq!(
        (world.tags().as_str(), world.all("child").await[0].status),
        ("undo-child undo-parent", Status::Cancelled)
    );
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn terminate_undoes_nothing() {
    let world = World::new(TREE).await;
    world.launch().await;
    assert_eq!(world.terminate("i", &admin()).await.unwrap().status, Status::Terminated);
    world.assert_tidy().await;
    assert_eq!((world.tags().as_str(), world.all("child").await[0].status), ("", Status::Terminated));
}

#[tokio::test(start_paused = true)]
async fn cancel_lets_an_outside_call_finish_and_then_undoes_it() {
    for (crashes, refund) in [(false, "refund-receipt"), (true, "refund-null")] {
        let mut world = World::new(
            r#"
            steps:
              - call: out.do
                with: { tag: charge, sleep: 10s, result: receipt }
                into: receipt
                undo: [{ call: out.do, with: { tag: "refund-${receipt}" } }]"#,
        )
        .await;
        world.launch().await;
        assert_eq!(world.cancel("i", &admin()).await.unwrap().status, Status::Running);
        if crashes {
            world.crash().await;
        }
        assert_eq!(world.settled("i").await.status, Status::Cancelled);
        assert_eq!(world.tags(), format!("charge {refund}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_instance_can_be_cancelled() {
    let world = World::new(
        r#"
        steps:
          - parallel:
              - steps: [{ set: { a: 1 }, undo: [{ call: t.do, with: { tag: undo } }] }, { raise: oops }]
              - steps: [{ wait: 1h }]"#,
    )
    .await;
    assert_eq!(world.run().await.status, Status::Failed);
    world.cancel("i", &admin()).await.unwrap();
    assert_eq!((world.settled("i").await.status, world.tags().as_str()), (Status::Cancelled, "undo"));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_did_not_participate_is_undone_although_a_rerun_never_reaches_it() {
    for crashes in [false, true] {
        let mut world = World::new(
            r#"
            mode: stateful
            steps:
              - transaction:
                  - { call: t.do, with: { get: closed }, into: closed }
                  - { if: "${closed != null}", raise: closed }
                  - call: t.do
                    with: { add: { held: 5 } }
                    into: held
                    participate: false
                    undo: [{ call: t.do, with: { add: { held: "${-held}" } } }]
                  - { call: t.do, with: { sleep: 1s } }"#,
        )
        .await;
        world.launch().await;
        if crashes {
            world.cut_power();
            world.boot(Duty::Nothing).await;
        }
        world.set_state("b", "closed", 1.into()).await.unwrap();
        world.begin(Duty::Instances).await.unwrap();
        assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "closed"));
        assert_eq!(world.value("held").await, Some(0));
        world.cancel("i", &admin()).await.unwrap();
        assert_eq!((world.settled("i").await.status, world.value("held").await), (Status::Cancelled, Some(0)));
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_lost_transaction_undid_is_made_again() {
    let world = World::new(
        r#"
        steps:
          - transaction:
              - call: t.do
                with: { tag: hold, add: { held: 1 } }
                participate: false
                undo: [{ call: t.do, with: { tag: free, add: { held: -1 } } }]
              - { call: t.do, with: { get: open }, into: open }
              - { if: "${open == null}", raise: closed }
            catch: [{ steps: [{ call: t.do, with: { sleep: 1s } }] }]"#,
    )
    .await;
    world.launch().await;
    world.set_state("b", "open", 1.into()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!((world.tags().as_str(), world.keys("hold"), world.value("held").await), ("hold free hold", 2, Some(1)));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn nothing_runs_after_a_cancel_although_its_event_came_first() {
    let wait = "{ receive: { channel: c }, undo: [{ call: t.do, with: { tag: undo } }] }, { call: t.do, with: { tag: late }, commit: participates }";
    for steps in [wait.into(), format!("{{ parallel: [{{ steps: [{{ parallel: [{{ steps: [{wait}] }}] }}] }}] }}")] {
        let world = World::new(&format!("steps: [{steps}]")).await;
        world.launch().await;
        world.suspend("i", &admin()).await.unwrap();
        world.publish("c", "", "1").await;
        world.cancel("i", &admin()).await.unwrap();
        assert_eq!((world.settled("i").await.status, world.tags().as_str()), (Status::Cancelled, ""));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_handler_undid_inside_a_transaction_is_new_work_for_a_reprocess() {
    let world = World::new(
        r#"
        mode: stateless
        steps:
          - call: t.do
            with: { tag: hold, add: { held: 1 } }
            participate: false
            undo: [{ call: t.do, with: { add: { held: -1 } } }]
          - { id: last, raise: oops }
        catch: [{ compensate: true, steps: [{ id: again, raise: oops }] }]"#,
    )
    .await;
    assert_eq!(world.run().await.at(), "again");
    world.reprocess("i", false, &admin()).await.unwrap();
    assert_eq!(
        (world.settled("i").await.status, world.keys("hold"), world.value("held").await),
        (Status::Failed, 2, Some(0))
    );
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_that_spans_rounds_is_undone_once() {
    let world = World::new(
        r#"
        steps:
          - scope:
              - { if: "${now < timestamp('2027-01-04T09:00:01Z')}", wait: 8s }
              - call: out.do
                with: { tag: charge, sleep: 1m }
                timeout: 5s
                undo: [{ call: out.do, with: { tag: refund } }]
                catch: [{ compensate: true, steps: [] }]
            timeout: 10s
            retry: { attempts: 2 }
          - raise: oops
        catch: [{ compensate: true, steps: [] }]"#,
    )
    .await;
    world.run().await.done();
    assert_eq!((world.tags().as_str(), world.keys("charge")), ("charge charge refund", 1));
}

#[tokio::test(start_paused = true)]
async fn every_round_that_a_rollback_undid_is_new_work_for_a_reprocess() {
    let world = World::new(
        r#"
        mode: stateless
        steps:
          - scope:
              - { call: out.do, with: { tag: hold }, participate: false, undo: [{ call: out.do, with: { tag: free } }] }
              - raise: { name: busy, retryable: true }
            retry: { attempts: 3 }"#,
    )
    .await;
    world.run().await;
    world.reprocess("i", false, &admin()).await.unwrap();
    world.settled("i").await;
    assert_eq!((world.calls("hold").len(), world.keys("hold"), world.keys("free")), (6, 6, 6));
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_outside_call_is_undone_wherever_its_boundaries_are() {
    let charge = "call: out.do, with: { tag: charge, sleep: 1m }, undo: [{ call: out.do, with: { tag: refund } }]";
    for step in [
        format!("{{ {charge} }}"),
        format!("{{ {charge}, commit: participates }}"),
        format!("{{ transaction: [{{ {charge}, participate: false }}] }}"),
    ] {
        let world = World::new(&format!("mode: stateful\nsteps: [{step}]")).await;
        world.launch().await;
        world.interrupt("i", &admin()).await.unwrap();
        world.cancel("i", &admin()).await.unwrap();
        assert_eq!(world.settled("i").await.status, Status::Cancelled);
        assert_eq!(world.tags(), "charge refund", "{step}");
    }
}
