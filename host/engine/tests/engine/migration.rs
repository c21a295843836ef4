use sprag_engine::{Error, Status};

use crate::world::*;

const OLD: &str = r#"
    steps:
      - { id: book, set: { v: 1 }, undo: [{ call: t.do, with: { tag: old-undo } }] }
      - id: await
        choice:
          - { receive: { channel: c }, into: got }
          - { wait: 1h, steps: [{ set: { got: late } }] }
    output: ${['old', got]}"#;

#[tokio::test(start_paused = true)]
async fn a_waiting_instance_moves_by_its_steps_ids() {
    let mut world = World::new(OLD).await;
    world.launch().await;
    world.launch_as("p", "cancelled", "1").await;
    let new = OLD.replace(
        "    steps:\n      - { id: book",
        "    variables: { fresh: 5 }\n    steps:\n      - set: { unseen: 1 }\n      - { id: book",
    );
    let version = world
        .deploy(&new.replace("['old', got]", "['new', got, v, fresh, unseen]").replace("old-undo", "new-undo"))
        .await;
    for id in ["i", "cancelled"] {
        assert_eq!(world.migrate(id, &admin()).await.unwrap().version, version);
    }
    world.crash().await;
    world.cancel("cancelled", &admin()).await.unwrap();
    world.settled("cancelled").await;
    world.publish("c", "", "7").await;
    assert_eq!(
        (world.settled("i").await.done().as_str(), world.tags().as_str()),
        (r#"["new",7,1,5,null]"#, "new-undo")
    );
}

#[tokio::test(start_paused = true)]
async fn a_move_that_cannot_be_whole_is_refused_and_changes_nothing() {
    for (new, reason) in [
        (OLD.replace("id: await", "id: renamed"), "has no step `await`"),
        (OLD.replace("channel: c", "channel: d"), "`await` waits for other events"),
        (OLD.replace("id: book", "id: other"), "`book`, and the instance may still have to undo it"),
        ("steps: [{ id: await, wait: 1h }]".into(), "`await` is a `wait` step"),
        (
            "steps: [{ scope: [{ id: await, choice: [{ receive: { channel: c } }, { wait: 1h }] }] }]".into(),
            "has moved",
        ),
        ("process: other\noutput: 1".into(), "no process `p`"),
    ] {
        let world = World::new(OLD).await;
        world.launch().await;
        world.launch_as("p", "timed", "1").await;
        world.deploy(&new).await;
        let before = world.rows().await;
        let refusal = world.migrate("i", &admin()).await;
        assert!(matches!(&refusal, Err(Error::Refused(why)) if why.contains(reason)), "{refusal:?}");
        assert_eq!(world.rows().await, before);
        assert_eq!(world.settled("timed").await.done(), r#"["old","late"]"#);
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_without_an_id_moves_only_while_its_list_is_unchanged() {
    let world = World::new("steps: [{ wait: 1h }]\noutput: old").await;
    world.launch().await;
    world.deploy("steps: [{ wait: 1h }, { wait: 1h }]").await;
    assert!(
        world.migrate("i", &admin()).await.unwrap_err().to_string().contains("other steps in its list have changed")
    );
    world.deploy("steps: [{ wait: 1h }]\noutput: new").await;
    world.migrate("i", &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), r#""new""#);
}

#[tokio::test(start_paused = true)]
async fn repair_and_reprocess_can_move_to_the_fix_first() {
    for (header, stops) in [("on-fault: stop", true), ("mode: stateful", false), ("mode: stateless", false)] {
        let project = |value| {
            format!(
                "{header}\nsteps: [{{ id: all, for: x, in: [1, 2], steps: [{{ id: s, set: {{ y: '{value}' }} }}], collect: '${{y}}', into: ys }}]\noutput: ${{ys}}"
            )
        };
        let world = World::new(&project("${1 / (2 - x)}")).await;
        assert_eq!(world.run().await.status, if stops { Status::Stopped } else { Status::Failed });
        world.deploy(&project("${x}")).await;
        if stops {
            world.repair("i", json(r#"{"action": "retry", "latest": true}"#).to().unwrap(), &admin()).await.unwrap();
        } else {
            world.reprocess("i", true, &admin()).await.unwrap();
        }
        assert_eq!(world.settled("i").await.done(), "[1,2]", "{header}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_move_waits_for_an_outside_call_and_takes_every_branch() {
    let project = |output| {
        format!(
            r#"
        steps:
          - id: both
            parallel:
              - steps: [{{ id: a, call: out.do, with: {{ tag: a, sleep: 10s }} }}, {{ id: b, set: {{ x: {output} }} }}]
              - steps: [{{ id: c, wait: 1m }}, {{ set: {{ y: {output} }} }}]
        output: ${{[x, y]}}"#
        )
    };
    let world = World::new(&project(1)).await;
    world.launch().await;
    world.deploy(&project(2)).await;
    world.migrate("i", &admin()).await.unwrap();
    assert_eq!((world.settled("i").await.done().as_str(), world.tags().as_str()), ("[2,2]", "a"));
}

#[tokio::test(start_paused = true)]
async fn a_move_changes_the_time_outs_that_are_running() {
    let project = |inner: &str, timeout: &str| format!("steps: [{{ id: s, {timeout} scope: [{inner}] }}]");
    for inner in
        ["{ id: w, receive: { channel: c } }", "{ id: f, parallel: [{ steps: [{ id: w, receive: { channel: c } }] }] }"]
    {
        for (old, new, minutes) in
            [("timeout: 1h,", "timeout: 2h,", Some(120)), ("timeout: 1h,", "", None), ("", "timeout: 1h,", Some(90))]
        {
            let (world, began) = (World::new(&project(inner, old)).await, tokio::time::Instant::now());
            world.launch().await;
            pass("30m").await;
            world.deploy(&project(inner, new)).await;
            world.migrate("i", &admin()).await.unwrap();
            let has_failed = world.instance("i", time("1 day")).await.unwrap().status == Status::Failed;
            assert_eq!(has_failed.then(|| (began.elapsed().as_secs() + 30) / 60), minutes, "{inner}: {old} to {new}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_step_may_cross_the_place_where_the_instance_is() {
    let project = |order: &str| {
        let step = |id| {
            if id == 'w' { "{ id: w, wait: 1h }".into() } else { format!("{{ scope: [{{ id: {id}, call: t.do }}] }}") }
        };
        format!("steps: [{}]", order.chars().map(step).collect::<Vec<_>>().join(", "))
    };
    for (order, refusal) in
        [("awbc", Some("`b` has been passed")), ("abcw", Some("`c` has yet to run")), ("baxwzc", None)]
    {
        let world = World::new(&project("abwc")).await;
        assert_eq!(world.launch().await.at(), "w");
        world.deploy(&project(order)).await;
        let outcome = world.migrate("i", &admin()).await.err().map(|error| error.to_string());
        assert_eq!(outcome.as_ref().map(|why| why.contains(refusal.unwrap())), refusal.map(|_| true), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_that_has_failed_can_be_corrected_in_place() {
    let project = |step| format!("mode: stateful\nsteps: [{{ call: t.do, with: {{ tag: a }} }}, {step}]\noutput: 1");
    for broken in ["{ set: { x: '${1 / 0}' } }", "{ raise: not-yet }"] {
        let world = World::new(&project(broken)).await;
        world.run().await;
        world.deploy(&project("{ set: { x: 1 } }")).await;
        world.reprocess("i", true, &admin()).await.unwrap();
        assert_eq!((world.settled("i").await.done().as_str(), world.tags().as_str()), ("1", "a"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fix_may_make_the_process_stateless_and_a_variable_a_constant() {
    let world =
        World::new("steps: [{ id: a, set: { v: 1 } }, { id: b, call: t.do, with: { fail: oops }, on-fault: stop }]")
            .await;
    world.run().await;
    world.deploy("constants: { v: 5 }\nsteps: [{ id: b, call: t.do }, { id: c, call: t.do }]\noutput: ${v}").await;
    world.repair("i", json(r#"{"action": "retry", "latest": true}"#).to().unwrap(), &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "5");
    assert!(world.story().await.ends_with("| b c"));
}

#[tokio::test(start_paused = true)]
async fn after_a_refused_move_the_instances_own_timer_and_subscription_still_work() {
    for (sends, output) in [(true, r#"["old",7]"#), (false, r#"["old","late"]"#)] {
        let world = World::new(OLD).await;
        world.launch().await;
        world.deploy(&OLD.replace("id: await", "id: renamed")).await;
        assert!(world.migrate("i", &admin()).await.unwrap_err().to_string().contains("has no step `await`"));
        if sends {
            world.publish("c", "", "7").await;
        }
        assert_eq!(world.settled("i").await.done(), output);
    }
}
