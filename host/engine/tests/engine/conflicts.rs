use futures_util::future::join_all;
use sprag_engine::{Happening, Start, Status};
use sprag_store::testing::Faults;

use crate::world::*;

fn patiently() -> Start {
    Start { wait: time("1h"), ..Start::default() }
}

#[tokio::test(start_paused = true)]
async fn slow_writers_of_one_key_all_count_and_none_sees_a_fault() {
    let world = World::new(
        r#"
        mode: stateful
        steps: [{ id: count, call: t.do, with: { add: { k: 1 }, sleep: "${input}" }, into: n, timeout: 200ms }]
        output: ${n}"#,
    )
    .await;
    let input = |n: u64| json(&format!(r#""{}ms""#, 1 + n * 7 % 100));
    let runs = join_all((0..64).map(|n| world.start("p", input(n), patiently()))).await;
    let mut counts = Vec::new();
    for run in runs.into_iter().map(Result::unwrap) {
        counts.push(run.done().parse::<i64>().unwrap());
        let items = world.items(&run.id).await;
        assert_eq!(
            items.iter().map(|item| (item.event, item.attempt)).collect::<Vec<_>>(),
            [(Happening::Completed, 1)]
        );
    }
    counts.sort();
    assert_eq!(counts, (1..=64).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_scan_and_a_missing_key_are_protected_too() {
    for look in ["scan: seat", "get: seat"] {
        let world = World::new(&format!(
            r#"
            steps:
              - {{ call: t.do, with: {{ {look}, sleep: 10ms }}, into: taken }}
              - {{ if: "${{taken != null && taken != 0}}", raise: full }}
              - {{ call: t.do, with: {{ put: "${{ {{input: 1}} }}" }} }}"#
        ))
        .await;
        let key = |n| json(&if look.starts_with("scan") { format!(r#""seat{n}""#) } else { r#""seat""#.into() });
        let runs = join_all((0..8).map(|n| world.start("p", key(n), patiently()))).await;
        assert_eq!(
            runs.into_iter().filter(|run| run.as_ref().unwrap().status == Status::Completed).count(),
            1,
            "{look}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_conflict_repeats_only_calls_that_used_state_or_whose_input_changed() {
    let world = World::new(
        r#"
        steps:
          - transaction:
              - { call: out.do, with: { tag: fixed } }
              - { call: t.do, with: { tag: own, add: { audit: 1 } }, participate: false }
              - { call: t.do, with: { tag: read, get: k }, into: k }
              - { call: out.do, with: { tag: follows, result: "${k}" } }
              - { call: t.do, with: { tag: slow, sleep: 1s } }
        output: ${k}"#,
    )
    .await;
    world.launch().await;
    world.set_state("b", "k", 7.into()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "7");
    assert_eq!(world.tags(), "fixed own read follows slow read follows");
    assert_eq!((world.keys("follows"), world.value("audit").await), (1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_rests_on_a_stale_read_is_not_raised() {
    let world = World::new(
        r#"
        steps:
          - { call: t.do, with: { get: k, sleep: 1s }, into: k }
          - { if: "${k == null}", raise: missing }"#,
    )
    .await;
    world.launch().await;
    world.set_state("b", "k", 1.into()).await.unwrap();
    assert_eq!(world.settled("i").await.status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn conflicts_use_up_no_time_out_and_starve_nobody() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - { scope: [{ call: t.do, with: { tag: slow, add: { k: 1000 }, sleep: 1s } }], timeout: 1500ms }
        ---
        process: quick
        steps: [{ call: t.do, with: { add: { k: 1 } } }]"#,
    )
    .await;
    world.launch().await;
    let mut quick = 0;
    while !world.after("i", "100ms").await.status.is_settled() {
        world.start("quick", json("1"), patiently()).await.unwrap().done();
        quick += 1;
    }
    world.settled("i").await.done();
    assert_eq!(world.value("k").await, Some(1000 + quick));
    assert!((2..=5).contains(&world.calls("slow").len()), "{}", world.tags());
}

#[tokio::test(start_paused = true)]
async fn only_outside_calls_and_replies_wait_for_the_disk() {
    let world = World::new(
        r#"
        steps:
          - { call: t.do, with: { tag: a } }
          - { call: t.do, with: { tag: a } }
          - { call: out.do, with: { tag: b } }
          - { call: out.do, with: { tag: b } }"#,
    )
    .await;
    world.store.set_faults(Faults { sync_latency: time("1s")..=time("1s"), ..Faults::default() });
    let began = tokio::time::Instant::now();
    world.start("p", json("1"), patiently()).await.unwrap().done();
    let seconds = |tag| world.calls(tag).iter().map(|call| (call.at - began).as_secs()).collect::<Vec<_>>();
    assert_eq!((seconds("a"), seconds("b"), began.elapsed().as_secs()), (vec![0, 0], vec![1, 2], 3));
}
