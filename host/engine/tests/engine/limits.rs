use sprag_engine::Status;

use crate::world::*;

async fn small_transactions(process: &str) -> World {
    let world = World::with(process, |options| options.limits.transaction_size = 100_000).await;
    world.launch_as("p", "i", &format!(r#""{}""#, "x".repeat(1000))).await;
    world
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_writes_too_much_is_one_fault_and_rolls_back() {
    for step in [
        r#"{ call: t.do, with: { put: "${ {string(x): input} }" } }"#,
        r#"{ publish: { channel: c, data: "${input}" } }"#,
    ] {
        for (count, status) in [(50, Status::Completed), (200, Status::Failed)] {
            let world = small_transactions(&format!(
                "mode: stateful\nsteps: [{{ transaction: [{{ call: t.do, with: {{ tag: a, add: {{ k: 1 }} }} }}, {{ for: x, in: '${{range({count})}}', steps: [{step}] }}] }}]"
            ))
            .await;
            let fits = status == Status::Completed;
            assert_eq!(world.settled("i").await.trouble(), (status, if fits { "" } else { "limit" }), "{step}");
            assert_eq!((world.calls("a").len(), world.value("k").await), (1, fits.then_some(1)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_inside_a_block_can_catch_its_overrun_but_the_block_can() {
    let world = small_transactions(
        r#"
        mode: stateful
        steps:
          - transaction:
              - { while: true, steps: [{ publish: { channel: c, data: "${input}" }, catch: [{ steps: [] }] }] }
            catch: [{ fault: limit, steps: [{ end: caught }] }]"#,
    )
    .await;
    assert_eq!(world.settled("i").await.done(), r#""caught""#);
}

#[tokio::test(start_paused = true)]
async fn history_counts_towards_a_transactions_size() {
    let world = small_transactions("mode: stateful\nsteps: [{ while: true, steps: [{ set: { a: 1 } }] }]").await;
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "limit"));
}

#[tokio::test(start_paused = true)]
async fn a_transaction_cannot_stay_open_past_its_limit() {
    let refusal = r#""the transaction has been open for more than 5m (limits.transaction-time)""#;
    for (sleep, output) in [("149s 999ms", "null"), ("150s 1ms", refusal)] {
        let world = World::new(&format!(
            r#"
            mode: stateful
            steps:
              - transaction: [{{ for: x, in: [1, 2], steps: [{{ call: t.do, with: {{ sleep: {sleep} }} }}] }}]
                catch: [{{ fault: limit, steps: [{{ end: "${{fault.message}}" }}] }}]"#
        ))
        .await;
        assert_eq!(world.run().await.done(), output);
    }
}

#[tokio::test(start_paused = true)]
async fn what_collect_gathers_is_a_value_like_any() {
    for concurrency in [1, 4] {
        let process = format!(
            "steps: [{{ for: x, in: '${{range(20)}}', concurrency: {concurrency}, steps: [], collect: '${{input}}', into: all }}]"
        );
        let world = World::with(&process, |options| options.limits.value_size = 1000).await;
        world.launch_as("p", "i", &format!(r#""{}""#, "x".repeat(100))).await;
        assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "limit"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_store_could_not_hold_is_a_fault_of_its_step() {
    for step in [
        r#"{ call: t.do, with: { get: "${input}" } }"#,
        r#"{ receive: { channel: c, key: "${input}" } }"#,
        r#"{ notify: { to: "${input}", title: t } }"#,
        r#"{ task: { for: "${range(10001).map(n, string(n))}", title: t } }"#,
    ] {
        let world = World::new(&format!("steps: [{step}]")).await;
        world.launch_as("p", "i", &format!(r#""{}""#, "x".repeat(3000))).await;
        assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "limit"), "{step}");
    }
}
