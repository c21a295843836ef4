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
