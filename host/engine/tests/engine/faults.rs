use std::collections::BTreeSet;

use sprag_engine::{Action, Error, InboxKind, Repair, Status};

use crate::world::*;

async fn repair(world: &World, request: &str) -> Result<sprag_engine::Instance, Error> {
    world.repair("i", json(request).to().unwrap(), &admin()).await
}

#[tokio::test(start_paused = true)]
async fn retry_backs_off_and_its_count_survives_a_restart() {
    let mut world = World::new(
        r#"
        steps:
          - call: t.do
            with: { tag: a, fail: busy, retry: true }
            retry: { attempts: 4, delay: 10s, backoff: 3, max-delay: 60s }"#,
    )
    .await;
    assert_eq!(world.launch().await.status, Status::Waiting);
    world.crash().await;
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "busy"));
    let calls = world.calls("a");
    assert_eq!(calls.iter().map(|call| call.attempt).collect::<Vec<_>>(), [1, 2, 3, 4]);
    for (pair, range) in calls.windows(2).zip([10.0..=12.6, 30.0..=37.6, 48.0..=60.1]) {
        assert!(range.contains(&(pair[1].at - pair[0].at).as_secs_f64()), "{pair:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_retryable_or_named_faults_are_retried() {
    for (on, calls) in [("[other]", 1), ("[oops]", 3)] {
        let world = World::new(&format!(
            "steps: [{{ call: t.do, with: {{ tag: a, fail: oops }}, retry: {{ attempts: 3, delay: 0s, on: {on} }} }}]"
        ))
        .await;
        assert_eq!((world.run().await.status, world.calls("a").len()), (Status::Failed, calls));
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_that_fail_together_retry_apart() {
    let world = World::new(
        r#"
        steps:
          - wait: { until: "2027-01-04T10:00:00Z" }
          - { call: t.do, with: { tag: a, fail: busy, retry: true }, retry: { attempts: 2, delay: 10s, max-delay: 11s } }"#,
    )
    .await;
    for _ in 0..1000 {
        world.start("p", json("1"), Default::default()).await.unwrap();
    }
    world.idle(time("2h")).await.unwrap();
    let calls = world.calls("a");
    let waits: BTreeSet<_> =
        calls.iter().filter(|call| call.attempt == 2).map(|call| (call.at - calls[0].at).as_millis() / 100).collect();
    assert_eq!(calls.len(), 2000);
    assert!(waits.len() >= 20 && *waits.last().unwrap() <= 110, "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn a_block_that_retries_starts_over_from_its_rollback() {
    let world = World::new(
        r#"
        variables: { n: 0 }
        steps:
          - transaction:
              - set: { n: "${n + 1}" }
              - { call: t.do, with: { add: { k: 1 } } }
              - { call: t.do, with: { tag: b, fail: busy, retry: true, times: 2 } }
            retry: { attempts: 3 }
        output: ${n}"#,
    )
    .await;
    assert_eq!((world.run().await.done().as_str(), world.value("k").await), ("1", Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_time_out_is_raised_at_its_own_step() {
    for body in [
        "{ call: t.do, with: { sleep: 1h } }",
        "{ wait: 1h }",
        "{ receive: { channel: c } }",
        "{ task: { title: t, for: a } }",
        "{ run: slow }",
    ] {
        let world = World::new(&format!(
            r#"
            steps:
              - scope:
                  - scope: [{body}]
                    catch: [{{ steps: [{{ end: inner }}] }}]
                timeout: 1m
                catch: [{{ fault: timeout, steps: [{{ end: "${{string(now).substring(11, 19)}}" }}] }}]
            ---
            process: slow
            steps: [{{ wait: 1h }}]"#
        ))
        .await;
        assert_eq!(world.run().await.done(), r#""09:01:00""#, "{body}");
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_out_ends_a_loop_that_never_waits() {
    let world =
        World::new(r#"steps: [{ while: true, timeout: 1s, steps: [{ call: t.do, with: { sleep: 1ms } }] }]"#).await;
    assert_eq!(world.run().await.trouble(), (Status::Failed, "timeout"));
}

#[tokio::test(start_paused = true)]
async fn reprocess_goes_on_from_the_fault() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - { call: t.do, with: { tag: a } }
          - for: x
            in: [1, 2, 3]
            steps: [{ id: b, call: t.do, with: "${x == 2 ? {'tag': 'bad', 'fail': 'oops', 'times': 1} : {'tag': 'b'}}" }]"#,
    )
    .await;
    let failed = world.run().await;
    assert_eq!(
        (failed.trouble(), failed.at().as_str(), failed.active[0].iteration),
        ((Status::Failed, "oops"), "b", Some(1))
    );
    let items = world.inbox_of(&admin()).await;
    assert_eq!((items.len(), items[0].kind, items[0].step.as_deref()), (1, InboxKind::Failed, Some("b")));

    world.reprocess("i", false, &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!((world.tags().as_str(), world.keys("bad")), ("a b bad bad b", 1));
    assert!(matches!(world.reprocess("i", false, &admin()).await, Err(Error::Refused(_))));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn reprocessing_can_be_turned_off() {
    let world = World::with("steps: [{ raise: oops }]", |options| options.recovery.reprocess = false).await;
    world.run().await;
    assert!(world.reprocess("i", false, &admin()).await.unwrap_err().to_string().contains("recovery.reprocess"));
}

#[tokio::test(start_paused = true)]
async fn stop_asks_only_the_nearest_catch_and_raise_always_propagates() {
    for (step, expected) in [
        ("{ call: t.do, with: { fail: far } }", Status::Stopped),
        ("{ call: t.do, with: { fail: near } }", Status::Completed),
        ("{ raise: far }", Status::Completed),
    ] {
        let world = World::new(&format!(
            r#"
            on-fault: stop
            steps:
              - scope:
                  - scope: [{{ scope: [{step}] }}]
                    catch: [{{ fault: near, steps: [] }}]
                catch: [{{ fault: far, steps: [] }}]"#
        ))
        .await;
        assert_eq!(world.run().await.status, expected, "{step}");
    }
}

const STOPS: &str = r#"
    variables: { v: bad, r: untouched }
    steps:
      - scope:
          - scope:
              - { id: s, call: t.do, with: { tag: s, fail: "${v}", result: ran }, into: r, on-fault: stop }
            catch: [{ fault: other, steps: [] }]
        catch: [{ steps: [{ end: "caught ${fault.name}" }] }]
    output: ${r}"#;

#[tokio::test(start_paused = true)]
async fn each_kind_of_repair_goes_on_in_its_own_way() {
    for (request, output) in [
        (r#"{"step": "s", "action": "retry", "variables": {"v": null}}"#, r#""ran""#),
        (r#"{"step": "s", "action": "retry", "input": {"result": "edited"}}"#, r#""edited""#),
        (r#"{"step": "s", "action": "complete", "result": 7}"#, "7"),
        (r#"{"action": "skip"}"#, r#""untouched""#),
        (r#"{"action": "fail"}"#, r#""caught bad""#),
    ] {
        let mut world = World::new(STOPS).await;
        assert_eq!(world.run().await.trouble(), (Status::Stopped, "bad"));
        assert_eq!(world.inbox_of(&admin()).await[0].kind, InboxKind::Stopped);
        world.crash().await;
        repair(&world, request).await.unwrap();
        world.crash().await;
        assert_eq!(world.settled("i").await.done(), output, "{request}");
        assert!(world.items("i").await.iter().any(|item| item.by.as_deref() == Some("admin")));
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_repair_that_cannot_be_made_changes_nothing() {
    let world = World::new(STOPS).await;
    world.run().await;
    let before = world.rows().await;
    for (request, reason) in [
        (r#"{"step": "other", "action": "retry"}"#, "these are: `s` in branch 0"),
        (r#"{"action": "retry", "variables": {"vv": 1}}"#, "did you mean `v`?"),
        (r#"{"action": "retry", "variables": {"input": 1}}"#, "not a variable"),
        (r#"{"action": "skip", "result": 1}"#, "only with the action `complete`"),
    ] {
        let refusal = repair(&world, request).await.unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert_eq!(world.rows().await, before);
}

#[tokio::test(start_paused = true)]
async fn a_block_rolls_back_and_stops_as_a_whole() {
    let world = World::new(
        r#"
        on-fault: stop
        steps:
          - id: block
            transaction:
              - { call: out.do, with: { tag: a, add: { k: 1 } } }
              - { call: t.do, with: { tag: own, add: { audit: 1 } }, participate: false }
              - { call: t.do, with: { tag: b, fail: oops, times: 1 } }"#,
    )
    .await;
    let stopped = world.run().await;
    assert_eq!((stopped.status, stopped.at().as_str(), world.value("k").await), (Status::Stopped, "block", None));
    world.repair("i", Repair::new(Action::Retry), &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!((world.tags().as_str(), world.keys("a"), world.value("k").await), ("a own b a b", 1, Some(1)));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn an_at_most_once_call_is_never_repeated_without_a_repair() {
    let process = r#"
        steps:
          - id: pay
            call: out.do
            with: { tag: pay, sleep: 1m, times: 1 }
            at-most-once: true
            timeout: 30s
            retry: { attempts: 5 }
            catch: [{ steps: [{ end: caught }] }]"#;
    for crashes in [true, false] {
        let mut world = World::new(process).await;
        world.launch().await;
        if crashes {
            world.crash().await;
        }
        assert_eq!(world.settled("i").await.trouble(), (Status::Stopped, "outcome-unknown"));
        assert_eq!(world.calls("pay").len(), 1);
        world.repair("i", Repair::new(Action::Retry), &admin()).await.unwrap();
        assert_eq!(
            (world.settled("i").await.done().as_str(), world.calls("pay").len(), world.keys("pay")),
            ("null", 2, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_an_at_most_once_call_returns_is_an_ordinary_one() {
    for name in ["declined", "invalid-data"] {
        let world =
            World::new(&format!("steps: [{{ call: out.do, with: {{ fail: {name} }}, at-most-once: true }}]")).await;
        assert_eq!(world.run().await.trouble(), (Status::Failed, name));
    }
}

#[tokio::test(start_paused = true)]
async fn a_groups_retry_does_not_repeat_an_at_most_once_call_either() {
    let world = World::new(
        r#"
        steps:
          - parallel:
              - steps: [{ id: pay, call: out.do, with: { tag: pay, sleep: 1m, times: 1 }, at-most-once: true, timeout: 1s }]
              - steps: [{ wait: 5s }, { call: t.do, with: { tag: other, fail: busy, retry: true, times: 1 } }]
            retry: { attempts: 2 }"#,
    )
    .await;
    world.launch().await;
    assert_eq!(world.after("i", "1m").await.trouble(), (Status::Stopped, "outcome-unknown"));
    assert_eq!(world.tags(), "pay other");
    world.repair("i", Repair::new(Action::Retry), &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!((world.calls("pay").len(), world.keys("pay")), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_fault_outside_the_steps_says_where_it_is() {
    for (process, place) in
        [("variables: { v: '${1 / 0}' }\nsteps: []", "(variables)"), ("output: ${1 / 0}", "(output)")]
    {
        for mode in ["stateless", "stateful"] {
            assert_eq!(World::new(&format!("mode: {mode}\n{process}")).await.run().await.at(), place);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_race_that_is_won_still_waits_for_the_repair_of_a_call_in_doubt() {
    for (crashes, cancels) in [(false, false), (true, false), (false, true)] {
        let mut world = World::new(
            r#"
            steps:
              - parallel:
                  - steps: [{ call: out.do, with: { tag: pay, sleep: 1m }, at-most-once: true, timeout: 10s }, { call: t.do, with: { tag: never } }]
                  - steps: [{ wait: 1s }]
                join: any"#,
        )
        .await;
        world.launch().await;
        pass("2s").await;
        if crashes {
            world.crash().await;
        }
        assert_eq!(world.settled("i").await.trouble(), (Status::Stopped, "outcome-unknown"));
        if cancels { world.cancel("i", &admin()).await } else { repair(&world, r#"{"action": "complete"}"#).await }
            .unwrap();
        let status = if cancels { Status::Cancelled } else { Status::Completed };
        assert_eq!((world.settled("i").await.status, world.tags().as_str()), (status, "pay"));
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_raise_can_be_retried_and_never_stops() {
    let world =
        World::new("steps: [{ id: r, raise: { name: x, retryable: true }, retry: { attempts: 2 }, on-fault: stop }]")
            .await;
    assert_eq!(
        (world.run().await.status, world.story().await.as_str()),
        (Status::Failed, "r:faulted | r:faulted r:failed")
    );
}

#[tokio::test(start_paused = true)]
async fn the_first_handler_that_matches_runs_once_the_attempts_are_used_up() {
    let world = World::new(
        r#"
        steps:
          - call: t.do
            with: { tag: "${input}", fail: "${input}", retry: true }
            retry: { attempts: 2, delay: 0s }
            catch:
              - { fault: busy, steps: [{ set: { taker: first } }] }
              - { fault: [busy, closed], steps: [{ set: { taker: second } }] }
              - { steps: [{ set: { taker: "last for ${fault.name}" } }] }
          - { call: t.do, with: { tag: next } }
        output: ${taker}"#,
    )
    .await;
    for (fault, taker) in [("busy", "first"), ("closed", "second"), ("odd", "last for odd")] {
        assert_eq!(world.launch_as("p", fault, &format!("{fault:?}")).await.done(), format!("{taker:?}"));
    }
    assert_eq!(world.tags(), "busy busy next closed closed next odd odd next");
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_the_whole_time_out() {
    let world = World::new(
        r#"
        steps:
          - scope: [{ call: t.do, with: { tag: a, sleep: 1h, times: 2 } }, { wait: 50s }]
            timeout: 1m
            retry: { attempts: 3, delay: 0s }
        output: ${string(now).substring(11, 19)}"#,
    )
    .await;
    assert_eq!((world.run().await.done().as_str(), world.tags().as_str()), (r#""09:02:50""#, "a a a"));
}

#[tokio::test(start_paused = true)]
async fn earlier_steps_commit_with_the_fault_of_a_step_that_stops_or_waits_to_retry() {
    for (setting, status, story) in [
        ("on-fault: stop", Status::Stopped, "a b:faulted b:stopped"),
        ("retry: { attempts: 2, delay: 1m }", Status::Waiting, "a b:faulted"),
    ] {
        let mut world = World::new(&format!(
            r#"
            steps:
              - {{ id: a, call: t.do, with: {{ tag: a, add: {{ first: 1 }} }}, commit: participates }}
              - id: b
                call: t.do
                with: {{ add: {{ second: 1 }}, fail: busy, retry: true }}
                commit: participates
                {setting}"#
        ))
        .await;
        world.launch().await;
        world.crash().await;
        assert_eq!((world.after("i", "1s").await.status, world.story().await.as_str()), (status, story));
        assert_eq!((world.value("first").await, world.value("second").await), (Some(1), None));
        assert_eq!(world.tags(), "a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_blocks_count_of_attempts_survives_its_rollbacks_and_a_restart() {
    let mut world = World::new(
        r#"
        steps:
          - transaction:
              - { call: t.do, with: { add: { k: 1 } } }
              - { call: t.do, with: { tag: a, fail: busy, retry: true } }
            retry: { attempts: 3, delay: 10s }"#,
    )
    .await;
    assert_eq!(world.launch().await.status, Status::Waiting);
    world.crash().await;
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "busy"));
    assert_eq!((world.tags().as_str(), world.value("k").await), ("a a a", None));
}

#[tokio::test(start_paused = true)]
async fn an_at_most_once_call_that_loses_a_conflict_is_not_repeated() {
    let world =
        World::new("steps: [{ call: out.do, with: { tag: pay, add: { k: 1 }, sleep: 1s }, at-most-once: true }]").await;
    world.launch().await;
    world.set_state("b", "k", json("5")).await.unwrap();
    assert_eq!(world.settled("i").await.trouble(), (Status::Stopped, "outcome-unknown"));
    assert_eq!((world.tags().as_str(), world.value("k").await), ("pay", Some(5)));
}
