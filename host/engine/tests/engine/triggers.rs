use sprag_engine::{Paging, Status};
use sprag_types::Json;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn each_matching_trigger_starts_an_instance() {
    let world = World::new(
        r#"
        triggers: [{ channel: c, when: "${message.data.count > 0}" }]
        output: ${[input.count, trigger.channel, trigger.key]}
        ---
        process: strict
        input: { type: object, required: [id] }
        triggers: [{ channel: c, when: "${message.key == 'k'}" }]
        output: 1"#,
    )
    .await;
    world.publish("c", "k", r#"{"count": 2}"#).await;
    world.publish("c", "", r#"{"count": 0}"#).await;
    world.publish("c", "", r#"{"odd": true}"#).await;
    pass("8 days").await;
    assert_eq!(world.outputs("p").await, json(r#"[[2,"c","k"]]"#));
    let strict = &world.all("strict").await[0];
    assert_eq!((strict.status, strict.fault.as_ref().unwrap().name.as_str()), (Status::Failed, "invalid-data"));
    let dead = world.dead_letters(&Paging::default()).await.unwrap().items;
    assert_eq!(Json::array(dead.into_iter().map(|letter| letter.data)), json(r#"[{"count":0},{"odd":true}]"#));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_started_an_instance_is_still_kept_for_a_receiver() {
    let world = World::new(
        r#"
        steps: [{ receive: { channel: c }, into: got }]
        output: ${got}
        ---
        process: audit
        triggers: [{ channel: c }]
        output: ${input}"#,
    )
    .await;
    world.publish("c", "", "1").await;
    assert_eq!((world.run().await.done().as_str(), world.outputs("audit").await), ("1", json("[1]")));
}

#[tokio::test(start_paused = true)]
async fn per_key_runs_one_at_a_time_and_offers_unread_messages_again_in_order() {
    let mut world = World::new(
        r#"
        triggers: [{ channel: c, per-key: true }]
        steps:
          - wait: 1m
          - { receive: { channel: c, key: "${trigger.key}" }, into: second }
        output: ${[trigger.key, input, second]}"#,
    )
    .await;
    for (key, data) in [("a", "1"), ("b", "2"), ("a", "3"), ("a", "4"), ("a", "5"), ("b", "6")] {
        world.publish("c", key, data).await;
    }
    assert_eq!(world.all("p").await.len(), 2);
    world.crash().await;
    pass("1h").await;
    assert_eq!(world.outputs("p").await, json(r#"[["a",1,3],["b",2,6],["a",4,5]]"#));
    world.assert_tidy().await;
}

fn cron(pattern: &str, steps: &str) -> String {
    format!(
        "triggers: [{{ cron: '{pattern}', zone: Europe/Berlin }}]\nsteps: [{steps}]\noutput: ${{trigger.due.substring(5, 16)}}"
    )
}

#[tokio::test(start_paused = true)]
async fn cron_fires_once_a_day_across_clock_changes() {
    for (start, runs) in [
        ("2027-03-26T12:00:00Z", r#"["03-27T01:30","03-28T01:00","03-29T00:30"]"#),
        ("2027-10-29T12:00:00Z", r#"["10-30T00:30","10-31T00:30","11-01T01:30"]"#),
    ] {
        let world = World::with(&cron("30 2 * * *", ""), |options| options.clock = clock_from(start)).await;
        pass("3 days").await;
        assert_eq!(world.outputs("p").await, json(runs));
    }
}

#[tokio::test(start_paused = true)]
async fn cron_catches_up_once_after_downtime() {
    let mut world = World::new(&cron("* * * * *", "")).await;
    pass("90s").await;
    world.crash_for("1h").await;
    pass("2m").await;
    assert_eq!(world.outputs("p").await, json(r#"["01-04T09:01","01-04T10:01","01-04T10:02","01-04T10:03"]"#));
}

#[tokio::test(start_paused = true)]
async fn a_cron_run_waits_for_the_one_before_it() {
    let world = World::new(&cron("* * * * *", "{ wait: 150s }")).await;
    pass("370s").await;
    assert_eq!(world.outputs("p").await, json(r#"["01-04T09:01","01-04T09:03",null]"#));
}

#[tokio::test(start_paused = true)]
async fn deploying_unchanged_files_changes_nothing() {
    let project = cron("0 * * * *", "");
    let world = World::new(&project).await;
    pass("59m").await;
    let (first, before) = (world.deploy(&project).await, world.rows().await);
    assert_eq!((world.deploy(&project).await, world.rows().await), (first.clone(), before));
    assert_ne!(world.deploy(&format!("# Hourly.\n{project}")).await, first);
    pass("2m").await;
    assert_eq!(world.all("p").await.len(), 1);
    world.deploy("output: 1").await;
    pass("2h").await;
    assert_eq!(world.all("p").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stateless_run_that_a_trigger_started_runs_again_after_a_crash() {
    let mut world = World::new(
        r#"
        mode: stateless
        triggers: [{ channel: c }]
        steps: [{ call: t.do, with: { tag: a, add: { k: 1 }, sleep: 1m } }]
        output: ${[input, trigger.id, trigger.due, instance.started_by]}"#,
    )
    .await;
    let envelope = sprag_engine::Envelope { id: Some("m".into()), ..Default::default() };
    world.send("c", json("7"), envelope).await.unwrap();
    pass("1s").await;
    world.crash().await;
    pass("2m").await;
    assert_eq!(world.outputs("p").await, json(r#"[[7,"m",null,null]]"#));
    assert_eq!((world.tags().as_str(), world.keys("a"), world.value("k").await), ("a a", 1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn each_per_key_trigger_of_a_channel_gets_each_message_once() {
    let world = World::new(
        r#"
        triggers: [{ channel: c, per-key: true }]
        output: ${input}
        ---
        process: slow
        triggers: [{ channel: c, per-key: true }]
        steps: [{ wait: 1m }]
        output: ${input}"#,
    )
    .await;
    for data in ["1", "2"] {
        world.publish("c", "k", data).await;
        pass("1s").await;
    }
    pass("1h").await;
    assert_eq!((world.outputs("p").await, world.outputs("slow").await), (json("[1,2]"), json("[1,2]")));
}

#[tokio::test(start_paused = true)]
async fn a_message_kept_for_a_per_key_instance_goes_to_no_other_a_second_time() {
    let world = World::new(
        r#"
        steps:
          - for: x
            in: [1, 2, 3]
            steps: [{ receive: { channel: c, key: k }, into: got }]
            collect: ${got}
            into: all
        output: ${all}
        ---
        process: slow
        triggers: [{ channel: c, per-key: true }]
        steps: [{ wait: 1m }]
        output: ${input}"#,
    )
    .await;
    world.launch().await;
    for data in ["1", "2", "3"] {
        world.publish("c", "k", data).await;
        pass("1s").await;
    }
    pass("1h").await;
    assert_eq!((world.outputs("p").await, world.outputs("slow").await), (json("[[1,2,3]]"), json("[1,2,3]")));
}

#[tokio::test(start_paused = true)]
async fn a_message_is_kept_for_a_receive_that_only_an_older_version_has() {
    let audit = "process: audit\ntriggers: [{ channel: c }]\noutput: 1";
    let old = "steps: [{ wait: 1m }, { receive: { channel: c }, into: got }]\noutput: ${got}";
    let world = World::new(&format!("{old}\n---\n{audit}")).await;
    world.launch().await;
    world.deploy(audit).await;
    world.publish("c", "", "7").await;
    assert_eq!(world.after("i", "2m").await.done(), "7");
}

#[tokio::test(start_paused = true)]
async fn a_message_that_started_an_instance_is_no_dead_letter() {
    let world = World::new(
        "steps: [{ receive: { channel: c } }]\n---\nprocess: audit\ntriggers: [{ channel: c }]\noutput: ${input}",
    )
    .await;
    let envelope = sprag_engine::Envelope { ttl: Some(time("1m")), ..Default::default() };
    world.send("c", json("1"), envelope).await.unwrap();
    pass("2m").await;
    assert_eq!(world.outputs("audit").await, json("[1]"));
    assert_eq!(world.dead_letters(&Paging::default()).await.unwrap().items, []);
}

#[tokio::test(start_paused = true)]
async fn a_sub_process_receives_for_the_per_key_instance_that_runs_it() {
    let world = World::new(
        r#"
        triggers: [{ channel: c, per-key: true }]
        steps: [{ run: reader, with: "${trigger.key}", into: rest }]
        output: ${[input] + rest}
        ---
        process: reader
        steps:
          - wait: 1m
          - { for: n, in: [1, 2, 3], steps: [{ receive: { channel: c, key: "${input}" }, into: got }], collect: "${got}", into: all }
        output: ${all}"#,
    )
    .await;
    for (data, pause) in [("1", "1s"), ("2", "2m"), ("3", "1s"), ("4", "1h")] {
        world.publish("c", "k", data).await;
        pass(pause).await;
    }
    assert_eq!(world.outputs("p").await, json("[[1,2,3,4]]"));
    world.assert_tidy().await;
}
