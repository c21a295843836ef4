use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use sprag_engine::{Start, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn control_flow_means_the_same_in_both_modes() {
    for mode in ["stateless", "stateful"] {
        let world = World::new(&format!(
            r#"
            mode: {mode}
            constants: {{ limit: 3 }}
            variables: {{ n: 0, a: 1, b: 2 }}
            steps:
              - set: {{ a: "${{b}}", b: "${{a}}" }}
              - while: ${{n < limit}}
                steps: [{{ set: {{ n: "${{n + 1}}" }} }}]
              - for: x
                in: [1, 2, 3]
                steps:
                  - {{ call: t.do, with: {{ result: "${{x * 10}}" }}, into: tens, if: "${{x != 2}}" }}
                collect: ${{tens}}
                into: list
              - switch:
                  - {{ when: "${{n == 0}}", steps: [{{ set: {{ path: first }} }}] }}
                  - {{ when: "${{n == 3}}", steps: [{{ set: {{ path: second }} }}] }}
                  - steps: [{{ set: {{ path: last }} }}]
            output: ${{[a, b, n, list, path, instance.id, instance.started_by]}}"#
        ))
        .await;
        assert_eq!(world.run().await.done(), r#"[2,1,3,[10,null,30],"second","i","admin"]"#);
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn every_run_starts_from_fresh_variables() {
    let world = World::new(
        r#"
        variables: { seen: [] }
        steps: [{ set: { seen: "${seen + [input]}" } }]
        output: ${seen}"#,
    )
    .await;
    for n in ["1", "2"] {
        let run = world.start("p", json(n), Start { wait: time("1s"), ..Start::default() }).await.unwrap();
        assert_eq!(run.done(), format!("[{n}]"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_loop_leaves_an_outer_variable_of_the_same_name_alone() {
    let world = World::new(
        r#"
        variables: { round: 0, seen: [] }
        steps:
          - while: ${round < 2}
            steps:
              - { for: x, in: [1], steps: [{ set: { t: "${t == null ? 'fresh' : t}" } }], collect: "${t}", into: got }
              - set: { seen: "${seen + got + [t]}", t: outer, round: "${round + 1}" }
        output: ${seen}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"["fresh",null,"fresh","outer"]"#);
}

#[tokio::test(start_paused = true)]
async fn end_commits_the_block_that_it_leaves() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - transaction: [{ call: t.do, with: { add: { k: 1 } } }, { end: early }]
          - { call: t.do, with: { tag: never } }
        output: late"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#""early""#);
    assert_eq!((world.value("k").await, world.tags().as_str()), (Some(1), ""));
}

#[tokio::test(start_paused = true)]
async fn a_value_of_the_wrong_type_is_an_expression_fault() {
    for step in [
        r#"{ if: "${input}", set: { a: 1 } }"#,
        r#"{ for: x, in: "${input}", steps: [{ set: { a: 1 } }] }"#,
        r#"{ wait: "${input}" }"#,
    ] {
        let world = World::new(&format!("steps: [{step}]")).await;
        assert_eq!(world.run().await.trouble(), (Status::Failed, "expression"), "{step}");
    }
}

#[tokio::test(start_paused = true)]
async fn history_can_be_turned_off_but_not_for_faults_and_waits() {
    let world = World::new(
        r#"
        history: false
        steps:
          - { id: quiet, call: t.do }
          - { id: loud, call: t.do, history: true }
          - { id: nap, wait: 1s }
          - { id: bad, call: t.do, with: { fail: oops }, catch: [{ steps: [{ id: mend, set: { a: 1 } }] }] }"#,
    )
    .await;
    world.run().await;
    assert_eq!(world.story().await, "loud | nap:waiting | nap | bad:faulted bad:caught");
}

#[tokio::test(start_paused = true)]
async fn a_long_history_pages_in_order() {
    let world = World::new(
        r#"
        mode: stateful
        steps:
          - { id: many, for: x, in: "${range(3000)}", steps: [{ id: a, set: { y: 1 } }] }
          - { id: each, for: x, in: "${range(150)}", steps: [{ id: b, call: t.do }] }"#,
    )
    .await;
    world.run().await;
    let items = world.items("i").await;
    let iterations = |id| {
        items
            .iter()
            .filter(|item| item.step.as_deref() == Some(id))
            .map(|item| item.iteration.unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(iterations("a"), (0..3000).collect::<Vec<_>>());
    assert_eq!(iterations("b"), (0..150).collect::<Vec<_>>());
    assert_eq!(items.chunk_by(|a, b| a.transaction == b.transaction).count(), 151);
}

#[tokio::test(start_paused = true)]
async fn a_large_variable_is_written_once() {
    let world = World::new(
        r#"
        steps:
          - set: { big: "${input.text + '!'}" }
          - { for: x, in: "${range(50)}", steps: [{ wait: 1s }], collect: "${x}", into: all }
        output: ${size(big) + size(all)}"#,
    )
    .await;
    world.launch_as("p", "i", &format!(r#"{{"text":"{}"}}"#, "x".repeat(100_000))).await;
    let large = async || {
        world.rows().await.into_iter().filter(|row| row.value.len() > 10_000).map(|row| row.stamp).collect::<Vec<_>>()
    };
    let first = large().await;
    pass("40s").await;
    assert_eq!((first.len(), &large().await), (2, &first), "the input and the variable, untouched");
    assert_eq!(world.settled("i").await.done(), "100051");
    assert_eq!(world.rows().await.iter().filter(|row| row.key[0] == b'p').count(), 1, "only the input is left");
}

#[tokio::test(start_paused = true)]
async fn waits_last_as_long_as_they_say() {
    let world = World::new(
        r#"
        steps:
          - set: { began: "${now}" }
          - wait: 90m
          - set: { first: "${now}" }
          - wait: { until: "2027-01-05T00:00:00+01:00" }
          - wait: ${timestamp(began) - now}
        output: ${[first, now]}"#,
    )
    .await;
    assert_eq!(world.launch().await.active[0].due.unwrap().to_string(), "2027-01-04T10:30:00.000Z");
    let output = world.settled("i").await.output;
    let at = |index: usize| output.as_array().unwrap()[index].as_str().unwrap()[..19].to_string();
    assert_eq!([at(0), at(1)], ["2027-01-04T10:30:00", "2027-01-04T23:00:00"]);
}

#[tokio::test(start_paused = true)]
async fn now_stands_still_within_a_step() {
    let process = r#"
        steps: [{ set: { a: "${now}", b: "${now}", same: "${now == now}" } }, { wait: 1s }, { set: { c: "${now}" } }]
        output: ${[same, a == b, a == c]}"#;
    // Each look at this clock finds it later than the last.
    let (clock, looks) = (clock_from("2027-01-04T09:00:00Z"), AtomicU32::new(0));
    let hasty = move || clock() + time("1ms") * looks.fetch_add(1, SeqCst);
    let world = World::with(process, |options| options.clock = Arc::new(hasty)).await;
    assert_eq!(world.run().await.done(), "[true,true,false]");
}
