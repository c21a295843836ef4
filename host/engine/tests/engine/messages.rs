use sprag_engine::{Duty, Envelope, Filter, Paging, Status};
use sprag_types::Json;

use crate::world::*;

const RECEIVER: &str = r#"
    steps: [{ receive: { channel: c, key: "${input}" }, into: message }]
    output: ${message}"#;

const CHOICE: &str = r#"
    steps:
      - choice:
          - { receive: { channel: c, key: k }, into: got }
          - { receive: { channel: d, key: k }, into: got }
          - { wait: 1m, steps: [{ set: { got: late } }] }
    output: ${got}"#;

#[tokio::test(start_paused = true)]
async fn every_wait_on_the_key_gets_the_message() {
    let world = World::new(RECEIVER).await;
    for (id, key) in [("number", "7"), ("text", r#""7""#), ("decimal", "7.0"), ("other", "8"), ("none", "null")] {
        world.launch_as("p", id, key).await;
    }
    let awaited = Json::of(&world.after("decimal", "0s").await.active[0].messages).unwrap();
    assert_eq!(awaited, json(r#"[{"channel": "c", "key": "7"}]"#));
    world.publish("c", "7", r#""hello""#).await;
    pass("1s").await;
    assert_eq!(world.outputs("p").await, json(r#"["hello","hello","hello",null,null]"#));
    assert_eq!(world.launch_as("p", "later", "7").await.status, Status::Waiting, "it was not kept");
}

#[tokio::test(start_paused = true)]
async fn kept_messages_go_one_each_oldest_first_and_repeats_are_dropped() {
    let mut world = World::new(RECEIVER).await;
    let send = async |world: &World, id: &str, data| {
        let envelope =
            Envelope { key: Some("k".into()), id: Some(id.into()), ttl: Some(time("1h")), traceparent: None };
        world.send("c", json(data), envelope).await.unwrap().duplicate
    };
    assert!(!send(&world, "a", "1").await && !send(&world, "b", "2").await);
    world.crash().await;
    assert!(send(&world, "a", "3").await);
    for id in ["x", "y", "z"] {
        world.launch_as("p", id, r#""k""#).await;
    }
    assert_eq!(world.outputs("p").await, json("[1,2,null]"));
    pass("61m").await;
    assert!(!send(&world, "a", "4").await, "its ttl has passed");
    assert_eq!(world.settled("z").await.done(), "4");
}

#[tokio::test(start_paused = true)]
async fn a_message_that_nobody_gets_is_a_dead_letter_that_can_be_sent_again() {
    let world = World::new(RECEIVER).await;
    let envelope = Envelope { key: Some("k".into()), id: Some("m".into()), ttl: Some(time("1h")), traceparent: None };
    world.send("c", json("1"), envelope).await.unwrap();
    pass("61m").await;
    assert_eq!(world.launch_as("p", "i", r#""k""#).await.status, Status::Waiting);
    let letters = world.dead_letters(&Paging::default()).await.unwrap().items;
    assert_eq!((letters.len(), letters[0].key.as_deref(), letters[0].message_id.as_deref()), (1, Some("k"), Some("m")));
    world.resend(&letters[0].id).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "1");
    assert!(world.resend(&letters[0].id).await.is_err());
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_choice_takes_what_happened_first_even_after_downtime() {
    for (downtime, output) in [("30s", "1"), ("2m", r#""late""#)] {
        let mut world = World::new(CHOICE).await;
        world.launch().await;
        world.cut_power();
        pass(downtime).await;
        world.boot(Duty::Nothing).await;
        world.publish("d", "k", "1").await;
        world.publish("c", "k", "2").await;
        world.crash_for("1h").await;
        assert_eq!(world.settled("i").await.done(), output);
        let next = world.launch_as("p", "next", "0").await.done();
        assert_eq!(next, if output == "1" { "2" } else { "1" }, "the oldest that is left");
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_races_a_time_out_is_never_lost() {
    let mut outcomes = std::collections::BTreeSet::new();
    for millis in 59_975..59_985 {
        let world = World::new(CHOICE).await;
        world.launch().await;
        pass(&format!("{millis}ms")).await;
        world.publish("c", "k", "1").await;
        world.launch_as("p", "next", "0").await;
        outcomes.insert([world.settled("i").await.done(), world.settled("next").await.done()].join(" "));
    }
    assert_eq!(Vec::from_iter(outcomes), [r#""late" 1"#, r#"1 "late""#]);
}

#[tokio::test(start_paused = true)]
async fn an_instance_can_publish_to_itself() {
    let world = World::new(
        r#"
        steps:
          - publish: { channel: c, key: 1, data: [first], id: a }
          - publish: { channel: c, key: 1, data: [repeat], id: a, ttl: 1s }
          - { receive: { channel: c, key: "1" }, into: got }
        output: ${got}"#,
    )
    .await;
    assert_eq!(world.run().await.done(), r#"["first"]"#);
    assert!(world.rows().await.iter().all(|row| row.key[0] != b'k'));
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_past_the_transaction_limit_wakes_each_once_and_in_order() {
    let mut world = World::with(
        r#"
        steps:
          - { receive: { channel: c }, into: got }
          - { call: t.do, with: { add: "${ {string(size(got)): 1} }" } }"#,
        |options| options.limits.transaction_size = 1 << 20,
    )
    .await;
    for _ in 0..600 {
        world.start("p", json("0"), Default::default()).await.unwrap();
    }
    world.cut_power();
    world.boot(Duty::Instances).await;
    world.idle(time("1s")).await.unwrap();
    pass("1s").await;
    world.cut_power();
    world.boot(Duty::Nothing).await;
    world.publish("c", "", &format!(r#""{}""#, "x".repeat(10_000))).await;
    world.publish("c", "", r#""second""#).await;
    world.crash().await;
    world.idle(time("1s")).await.unwrap();
    assert_eq!((world.value("10000").await, world.value("6").await), (Some(600), None));
    let waiting = Filter { status: Some(Status::Waiting), ..Filter::default() };
    assert!(world.instances(&waiting, &Paging::default()).await.unwrap().items.is_empty());
    world.launch().await.done();
    assert_eq!(world.value("6").await, Some(1), "the second was kept");
}

#[tokio::test(start_paused = true)]
async fn a_message_that_an_ended_instance_never_took_goes_to_the_next() {
    for terminates in [false, true] {
        let world = World::new(RECEIVER).await;
        world.launch_as("p", "i", "7").await;
        world.suspend("i", &admin()).await.unwrap();
        world.publish("c", "7", "1").await;
        world.launch_as("p", "next", "7").await;
        if terminates { world.terminate("i", &admin()).await } else { world.cancel("i", &admin()).await }.unwrap();
        assert_eq!(world.settled("next").await.done(), "1");
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_with_no_ttl_is_kept_for_a_week() {
    let sender = "process: sender\nsteps: [{ publish: { channel: c, key: b, data: 2 } }]";
    let world = World::new(&format!("{RECEIVER}\n---\n{sender}")).await;
    world.publish("c", "a", "1").await;
    world.launch_as("sender", "s", "0").await.done();
    for (span, dead) in [("10079m", "[]"), ("2m", "[1,2]")] {
        pass(span).await;
        let letters = world.dead_letters(&Paging::default()).await.unwrap().items;
        assert_eq!(Json::array(letters.into_iter().map(|letter| letter.data)), json(dead));
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_is_a_repeat_on_its_own_channel_whatever_the_key() {
    let world = World::new(RECEIVER).await;
    for (channel, key, is_repeat) in [("c", "a", false), ("d", "a", false), ("c", "b", true)] {
        let envelope = Envelope { key: Some(key.into()), id: Some("m".into()), ..Envelope::default() };
        assert_eq!(world.send(channel, json("1"), envelope).await.unwrap().duplicate, is_repeat, "{channel} {key}");
    }
    assert_eq!(world.launch_as("p", "a", r#""a""#).await.done(), "1");
    assert_eq!(world.launch_as("p", "b", r#""b""#).await.status, Status::Waiting);
}
