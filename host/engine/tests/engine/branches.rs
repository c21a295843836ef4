use sprag_engine::{Happening, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn branches_run_at_once_and_hand_back_their_variables() {
    let mut world = World::new(
        r#"
        variables: { base: 10 }
        steps:
          - parallel:
              - steps: [{ call: t.do, with: { sleep: 1m, result: "${base + 1}" }, into: a }]
              - steps: [{ wait: 1m }, { parallel: [{ steps: [{ set: { b: "${base + 2}" } }] }, { steps: [] }] }]
        output: ${[a, b, string(now).substring(11, 16)]}"#,
    )
    .await;
    world.launch().await;
    world.crash().await;
    assert_eq!(world.settled("i").await.done(), r#"[11,12,"09:01"]"#);
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn the_winner_of_a_race_ends_the_others_and_keeps_its_values() {
    let world = World::new(
        r#"
        steps:
          - parallel:
              - steps: [{ set: { who: task, extra: kept } }, { task: { title: t, for: a } }]
              - steps: [{ wait: 1s }, { set: { who: timer } }]
              - steps: [{ receive: { channel: c } }]
              - steps: [{ run: child }]
              - steps: [{ call: t.do, with: { add: { dropped: 1 }, sleep: 5s } }]
              - steps: [{ call: out.do, with: { add: { finished: 1 }, sleep: 5s } }, { call: out.do, with: { tag: never } }]
              - steps: [{ call: out.do, with: { sleep: 5s, fail: too-late } }]
            join: any
        output: ${[who, extra]}
        ---
        process: child
        steps: [{ wait: 1h }]"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"["timer","kept"]"#);
    assert_eq!(
        (world.value("dropped").await, world.value("finished").await, world.tags().as_str()),
        (None, Some(1), "")
    );
    world.assert_tidy().await;
    assert_eq!(world.all("child").await[0].status, Status::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_concurrent_for_keeps_to_its_concurrency_and_to_the_lists_order() {
    let world = World::new(
        r#"
        steps:
          - for: x
            in: [50, 10, 30, 10, 1]
            concurrency: 2
            steps: [{ call: t.do, with: { tag: a, sleep: "${x}s", result: "${x * 2}" }, into: y }]
            collect: ${y}
            into: all
        output: ${all}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), "[100,20,60,20,2]");
    let calls = world.calls("a");
    assert_eq!(calls.iter().map(|call| (call.at - calls[0].at).as_secs()).collect::<Vec<_>>(), [0, 0, 10, 40, 50]);
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn two_thousand_branches_that_end_together_join_once() {
    let world = World::new(
        r#"
        steps:
          - for: x
            in: ${range(2000)}
            concurrency: 2000
            steps: [{ wait: { until: "2027-01-04T10:00:00Z" } }, { call: t.do, with: { tag: branch } }]
            collect: ${x}
            into: all
          - { call: t.do, with: { tag: next } }
        output: ${all == range(2000)}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), "true");
    assert_eq!((world.calls("branch").len(), world.calls("next").len()), (2000, 1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_caught_fault_ends_the_siblings_that_it_passes() {
    let world = World::new(
        r#"
        steps:
          - parallel:
              - steps: [{ set: { a: 1 } }, { id: ask, task: { title: t, for: a } }]
              - steps: [{ wait: 1s }, { raise: oops }]
            catch: [{ steps: [{ set: { b: "${fault.name}" } }] }]
        output: ${[a, b]}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"[1,"oops"]"#);
    assert!(
        world
            .items("i")
            .await
            .iter()
            .any(|item| (item.step.as_deref(), item.event) == (Some("ask"), Happening::Withdrawn))
    );
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn after_an_uncaught_fault_the_other_branches_go_on_from_where_they_were() {
    let world = World::new(
        r#"
        steps:
          - parallel:
              - steps: [{ call: t.do, with: { tag: a } }, { receive: { channel: c }, into: got }, { call: t.do, with: { tag: b } }]
              - steps: [{ wait: 1s }, { call: t.do, with: { tag: bad, fail: oops, times: 1 } }]
        output: ${got}"#,
    )
    .await;
    assert_eq!(world.run().await.status, Status::Failed);
    world.publish("c", "", "7").await;
    assert_eq!((world.after("i", "1h").await.status, world.tags().as_str()), (Status::Failed, "a bad"));
    world.reprocess("i", false, &admin()).await.unwrap();
    assert_eq!((world.settled("i").await.done().as_str(), world.calls("a").len()), ("7", 1));
}

#[tokio::test(start_paused = true)]
async fn repairing_one_iteration_shows_new_variables_to_it_alone() {
    let world = World::new(
        r#"
        variables: { divisor: 3 }
        steps:
          - for: x
            in: [1, 2, 3, 4]
            concurrency: 2
            steps: [{ id: divide, set: { y: "${12 / (x - divisor)}" }, on-fault: stop }]
            collect: ${y}
            into: all
        output: ${[all, divisor]}"#,
    )
    .await;
    let stopped = world.run().await;
    assert_eq!(
        (stopped.trouble(), stopped.active.len(), stopped.active[0].iteration),
        ((Status::Stopped, "expression"), 1, Some(2))
    );
    let repair = json(r#"{"step": "divide", "action": "retry", "variables": {"divisor": 0}}"#);
    world.repair("i", repair.to().unwrap(), &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "[[-6,-12,4,12],3]");
}

#[tokio::test(start_paused = true)]
async fn a_repair_with_data_must_say_which_of_several_stopped_iterations_it_means() {
    let world = World::new(
        r#"
        steps:
          - { for: x, in: [1, 2], concurrency: 2, steps: [{ id: s, call: t.do, with: { fail: oops }, into: y, on-fault: stop }], collect: "${y}", into: all }
        output: ${all}"#,
    )
    .await;
    let second = world.run().await.active.iter().find(|active| active.iteration == Some(1)).unwrap().branch;
    let repair = async |more: String| {
        world.repair("i", json(&format!(r#"{{"step": "s", {more}}}"#)).to().unwrap(), &admin()).await
    };
    assert!(repair(r#""action": "complete", "result": 1"#.into()).await.unwrap_err().to_string().contains("`branch`"));
    repair(format!(r#""action": "complete", "result": 2, "branch": {second}"#)).await.unwrap();
    repair(r#""action": "skip""#.into()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "[null,2]");
}

#[tokio::test(start_paused = true)]
async fn end_and_a_time_out_reach_through_forks() {
    for (first, output) in [("{ end: early }", r#""early""#), ("{ wait: 1h }", r#""timeout""#)] {
        let world = World::new(&format!(
            r#"
            steps:
              - parallel:
                  - steps: [{{ for: x, in: [1, 2], concurrency: 2, steps: [{first}] }}]
                  - steps: [{{ receive: {{ channel: c }} }}]
                  - steps: [{{ wait: 1s }}]
                timeout: 1m
                catch: [{{ steps: [{{ end: "${{fault.name}}" }}] }}]"#
        ))
        .await;
        assert_eq!(world.run().await.done(), output);
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn from_the_commit_that_decides_a_fork_no_sibling_does_anything_and_its_message_goes_back() {
    for (last, join) in [("{ set: { x: 1 } }", "any"), ("{ end: 1 }", "all"), ("{ raise: oops }", "all")] {
        let branch = |channel| {
            format!(
                "{{ steps: [{{ receive: {{ channel: {channel} }} }}, {{ notify: {{ to: admin, title: {channel} }} }}, {last}] }}"
            )
        };
        let world = World::new(&format!(
            "steps: [{{ parallel: [{}, {}], join: {join}, catch: [{{ steps: [] }}] }}]\n---\nprocess: next\nsteps: [{{ receive: {{ channel: b }}, into: got }}]\noutput: ${{got}}",
            branch("a"),
            branch("b")
        ))
        .await;
        for (channel, data) in [("a", "1"), ("b", "2"), ("b", "3")] {
            world.publish(channel, "", data).await;
        }
        world.run().await.done();
        assert_eq!(
            world.inbox_of(&admin()).await.iter().map(|notice| notice.title.as_str()).collect::<Vec<_>>(),
            ["a"],
            "{last}"
        );
        assert_eq!(world.launch_as("next", "n", "0").await.done(), "2", "it is still the oldest");
    }
}

#[tokio::test(start_paused = true)]
async fn the_earlier_event_wins_a_race_that_was_paused() {
    for crashes in [false, true] {
        let mut world = World::new(
            "steps: [{ parallel: [{ steps: [{ wait: 1m }, { set: { r: late } }] }, { steps: [{ receive: { channel: c } }, { set: { r: paid } }] }], join: any }]\noutput: ${r}",
        )
        .await;
        world.launch().await;
        world.suspend("i", &admin()).await.unwrap();
        world.publish("c", "", "1").await;
        pass("1h").await;
        if crashes {
            world.crash().await;
        }
        world.resume("i", &admin()).await.unwrap();
        assert_eq!(world.settled("i").await.done(), r#""paid""#);
    }
}

#[tokio::test(start_paused = true)]
async fn branches_that_end_together_do_not_conflict() {
    let branches = vec![r#"{ steps: [{ wait: { until: "2027-01-04T10:00:00Z" } }] }"#; 500].join(", ");
    let world =
        World::new(&format!("steps: [{{ parallel: [{branches}] }}, {{ call: t.do, with: {{ tag: next }} }}]")).await;
    world.run().await.done();
    let metrics = world.metrics();
    let conflicts = metrics.lines().find_map(|line| line.strip_prefix("sprag_conflicts_total "));
    assert_eq!((world.tags().as_str(), conflicts), ("next", Some("0")));
}
