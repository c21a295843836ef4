use sprag_engine::{Error, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_stateless_child_joins_and_rolls_back_by_itself() {
    let world = World::new(
        r#"
        variables: { v: parent }
        steps:
          - transaction:
              - { run: child, with: { ok: true }, into: a }
              - { run: child, with: { ok: false }, catch: [{ steps: [{ set: { b: "${fault.name}" } }] }] }
              - { call: t.do, with: { get: k }, into: k }
        output: ${[a, b, k, v]}
        ---
        process: child
        variables: { v: child }
        steps:
          - { call: t.do, with: { add: { k: 1 } } }
          - { if: "${input.ok}", end: "${v}" }
          - raise: refused"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"["child","refused",1,"parent"]"#);
    assert!(world.all("child").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_stateful_child_is_an_instance_that_its_parent_waits_for() {
    let mut world = World::new(
        r#"
        steps: [{ run: child, with: 20, into: a }]
        output: ${a}
        ---
        process: child
        steps: [{ wait: 1m }]
        output: ${input + 1}"#,
    )
    .await;
    let child = world.launch().await.active[0].child.clone().unwrap();
    world.crash().await;
    assert_eq!(world.settled("i").await.done(), "21");
    assert_eq!((world.settled(&child).await.parent.as_deref(), world.all("child").await.len()), (Some("i"), 1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn reprocessing_a_parent_continues_its_failed_child() {
    let child = |fix| {
        format!(
            r#"
        steps: [{{ id: sub, run: child }}]
        ---
        process: child
        mode: stateful
        steps: [{{ call: t.do, with: {{ tag: a }} }}, {{ id: b, call: t.do, with: {{ tag: b, fail: {fix} }} }}]"#
        )
    };
    let world = World::new(&child("oops")).await;
    let failed = world.run().await;
    assert_eq!((failed.trouble(), world.inbox_of(&admin()).await.len()), ((Status::Failed, "oops"), 1));
    let refusal = world.reprocess(failed.active[0].child.as_ref().unwrap(), false, &admin()).await;
    assert!(matches!(refusal, Err(Error::Refused(why)) if why.contains("reprocess or repair i")));

    world.deploy(&child("null")).await;
    world.reprocess("i", false, &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.status, Status::Failed, "both stay on their version");
    world.reprocess("i", true, &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!(world.tags(), "a b b b");
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_retry_runs_a_new_child_and_compensation_reaches_the_failed_ones() {
    let world = World::new(
        r#"
        steps:
          - { run: child, retry: { attempts: 2, on: [oops] }, catch: [{ compensate: true, steps: [] }] }
        ---
        process: child
        steps:
          - { call: t.do, with: { tag: a }, undo: [{ call: t.do, with: { tag: undo } }] }
          - raise: oops"#,
    )
    .await;
    world.run().await.done();
    assert_eq!(world.tags(), "a a undo undo");
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_parent_learns_that_its_child_was_ended() {
    let world = World::new("steps: [{ run: child }]\n---\nprocess: child\nsteps: [{ wait: 1h }]").await;
    let child = world.launch().await.active[0].child.clone().unwrap();
    world.terminate(&child, &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "terminated"));
    world.reprocess("i", false, &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!(world.all("child").await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn run_stays_on_its_version_and_start_takes_the_newest() {
    let project = |version| {
        format!(
            r#"
        steps: [{{ receive: {{ channel: c }} }}, {{ run: child, into: ran }}, {{ start: child, into: id }}]
        output: ${{[ran, id]}}
        ---
        process: child
        output: {version}"#
        )
    };
    let mut world = World::new(&project(1)).await;
    world.launch().await;
    world.deploy(&project(2)).await;
    world.crash().await;
    world.publish("c", "", "0").await;
    let output = world.settled("i").await.output;
    let [ran, id] = output.as_array().unwrap() else { panic!() };
    assert_eq!((ran, world.settled(id.as_str().unwrap()).await.done().as_str()), (&json("1"), "2"));
}

#[tokio::test(start_paused = true)]
async fn recursion_ends_at_the_limit_on_depth() {
    for first in ["{ set: { a: 1 } }", "{ wait: 0s }"] {
        let world =
            World::with(&format!("steps: [{first}, {{ call: t.do, with: {{ tag: a }} }}, {{ run: p }}]"), |options| {
                options.limits.sub_process_depth = 5;
            })
            .await;
        assert_eq!((world.run().await.trouble(), world.calls("a").len()), ((Status::Failed, "limit"), 6));
    }
}

#[tokio::test(start_paused = true)]
async fn a_childs_input_is_checked() {
    let world = World::new(
        "steps: [{ run: child, with: '${input}' }]\n---\nprocess: child\ninput: { type: string }\noutput: 1",
    )
    .await;
    assert_eq!(world.run().await.trouble(), (Status::Failed, "invalid-data"));
}

#[tokio::test(start_paused = true)]
async fn a_completed_child_is_undone_with_its_parent_and_forgets_how_once_that_completes() {
    let project = r#"
        steps:
          - { run: child, with: a }
          - { run: middle }
          - { run: child, with: c, undo: [{ call: t.do, with: { tag: instead } }] }
          - receive: { channel: c }
          - { run: child, with: d }
        ---
        process: middle
        steps: [{ run: child, with: b }]
        ---
        process: child
        steps: [{ call: t.do, undo: [{ call: t.do, with: { tag: "undo-${input}" } }] }]"#;
    for (ending, tags) in [("cancel", "instead undo-b undo-a"), ("terminate", ""), ("complete", "")] {
        let mut world = World::new(project).await;
        world.launch().await;
        assert!(world.all("child").await.iter().all(|child| child.status == Status::Completed));
        world.crash().await;
        match ending {
            "cancel" => drop(world.cancel("i", &admin()).await.unwrap()),
            "terminate" => drop(world.terminate("i", &admin()).await.unwrap()),
            _ => world.publish("c", "", "1").await,
        }
        world.settled("i").await;
        assert_eq!(world.tags(), tags);
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_that_was_undone_runs_again_for_a_reprocess() {
    let world = World::new(
        r#"
        steps:
          - scope: [{ run: child }, { call: t.do, with: { tag: last, fail: oops, times: 1 } }]
            catch: [{ compensate: true, steps: [{ raise: oops }] }]
        ---
        process: child
        steps: [{ call: t.do, with: { tag: do }, undo: [{ call: t.do, with: { tag: undo } }] }]"#,
    )
    .await;
    world.run().await;
    world.reprocess("i", false, &admin()).await.unwrap();
    world.settled("i").await.done();
    assert_eq!(world.tags(), "do last undo do last");
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_overtakes_a_reprocess_still_hears_of_the_childs_end() {
    let world = World::new(
        r#"
        steps: [{ run: child, timeout: 1s }]
        ---
        process: child
        steps: [{ call: out.do, with: { sleep: 20s } }]"#,
    )
    .await;
    world.launch().await;
    assert_eq!(world.settled("i").await.trouble(), (Status::Failed, "timeout"));
    world.reprocess("i", false, &admin()).await.unwrap();
    pass("2s").await;
    world.cancel("i", &admin()).await.unwrap();
    assert_eq!(world.after("i", "1m").await.status, Status::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_started_instance_outlives_the_one_that_started_it() {
    let project = r#"
        steps: [{ start: child, with: 20, into: started }, { receive: { channel: c } }]
        ---
        process: child
        steps: [{ wait: 1h }]
        output: ${input + 1}"#;
    for ending in [Status::Cancelled, Status::Terminated] {
        let world = World::new(project).await;
        let variables = world.launch().await.variables;
        match ending {
            Status::Cancelled => world.cancel("i", &admin()).await.unwrap(),
            _ => world.terminate("i", &admin()).await.unwrap(),
        };
        assert_eq!(world.settled("i").await.status, ending);
        let child = world.settled(variables.get("started").unwrap().as_str().unwrap()).await;
        assert_eq!((child.done().as_str(), child.parent.as_deref()), ("21", None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_loses_a_conflict_leaves_no_child_behind() {
    let world = World::new(
        r#"
        steps:
          - { call: t.do, with: { tag: read, get: k, sleep: 1s }, into: k, commit: participates }
          - { run: child, with: "${k}", into: got, commit: participates }
        output: ${got}
        ---
        process: child
        mode: stateful
        steps: [{ call: t.do, with: { tag: "child-${input}" } }]
        output: ${input}"#,
    )
    .await;
    world.launch().await;
    world.set_state("b", "k", json("7")).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "7");
    assert_eq!((world.tags().as_str(), world.all("child").await.len()), ("read read child-7", 1));
}
