use sprag_engine::{Error, Status};

use crate::world::*;

fn process(persistence: &str) -> String {
    format!(
        r#"
        persistence: {persistence}
        steps:
          - {{ call: t.do, with: {{ add: {{ k: 1 }} }} }}
          - parallel:
              - steps: [{{ receive: {{ channel: c, key: "${{instance.id}}" }}, into: got }}]
              - steps: [{{ task: {{ title: t, for: a, escalate: {{ after: 1h, to: b }} }} }}]
              - steps: [{{ run: child }}]
        output: ${{got}}
        ---
        process: child
        steps: [{{ wait: 2h }}]"#
    )
}

async fn finish(world: &World, id: &str) -> String {
    world.publish("c", id, "7").await;
    let task = &world.tasks(None, Some(id), &Default::default()).await.unwrap().items[0];
    world.complete(&task.id, json("1"), None, &admin()).await.unwrap();
    world.settled(id).await.done()
}

#[tokio::test(start_paused = true)]
async fn an_instance_in_memory_works_like_any_and_stores_only_state() {
    let world = World::new(&process("never")).await;
    let before = world.rows().await.len();
    assert_eq!(world.launch().await.status, Status::Waiting);
    assert_eq!((world.all("p").await.len(), finish(&world, "i").await.as_str()), (1, "7"));
    assert_eq!(world.rows().await.len(), before + 1);
}

#[tokio::test(start_paused = true)]
async fn a_crash_loses_it_whole() {
    let mut world = World::new(&process("never")).await;
    world.launch().await;
    world.crash().await;
    assert!(matches!(world.instance("i", time("0s")).await, Err(Error::NotFound(_))));
    assert!(world.all("child").await.is_empty());
    assert_eq!(world.value("k").await, Some(1));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn a_stop_stores_it_with_its_waits_and_children() {
    for resident in [0, 100] {
        let mut world = World::with(&process("never"), |options| options.resident = resident).await;
        world.launch().await;
        world.restart().await;
        world.crash().await;
        pass("61m").await;
        assert!(world.open_tasks().await[0].escalated);
        assert_eq!((finish(&world, "i").await.as_str(), world.value("k").await), ("7", Some(1)));
        world.assert_tidy().await;
    }
}

#[tokio::test(start_paused = true)]
async fn on_overflow_the_longest_idle_are_stored() {
    let mut world =
        World::with("persistence: on-overflow\nsteps: [{ receive: { channel: c } }]", |options| options.resident = 2)
            .await;
    for id in ["a", "b", "c", "d", "e"] {
        world.launch_as("p", id, "1").await;
    }
    world.crash().await;
    world.publish("c", "", "1").await;
    pass("1s").await;
    let kept: Vec<_> =
        world.all("p").await.into_iter().map(|summary| format!("{} {}", summary.id, summary.status)).collect();
    assert_eq!(kept, ["a completed", "b completed", "c completed"]);
}

#[tokio::test(start_paused = true)]
async fn ended_instances_leave_memory_but_chosen_ids_stay_taken() {
    let world = World::with(
        "persistence: never\nmode: stateful\nsteps: [{ call: t.do, with: { add: { k: 1 } } }]",
        |options| options.resident = 2,
    )
    .await;
    world.launch().await.done();
    for _ in 0..10 {
        world.start("p", json("1"), Default::default()).await.unwrap();
    }
    world.launch().await.done();
    assert_eq!((world.value("k").await, world.all("p").await.len()), (Some(11), 3));
}

#[tokio::test(start_paused = true)]
async fn a_caller_goes_on_waiting_while_its_instance_is_out_of_memory() {
    let world = World::with("steps: [{ wait: 1h }, { wait: 1h }]\noutput: 1", |options| options.resident = 0).await;
    assert_eq!(world.run().await.done(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_crash_leaves_what_it_has_sent_and_takes_what_it_has_received() {
    let mut world = World::new(
        r#"
        persistence: never
        steps:
          - { id: hear, receive: { channel: c } }
          - publish: { channel: d, data: 7 }
          - notify: { to: admin, title: sent }
          - start: other
          - { id: nap, wait: 1h }
        ---
        process: other
        steps: [{ wait: 1m }, { receive: { channel: d }, into: got }]
        output: ${got}"#,
    )
    .await;
    world.publish("c", "", "1").await;
    assert_eq!(world.launch().await.at(), "nap");
    world.crash().await;
    pass("2m").await;
    assert_eq!((world.outputs("other").await, world.inbox_of(&admin()).await.len()), (json("[7]"), 1));
    assert_eq!(world.launch().await.at(), "hear");
}

#[tokio::test(start_paused = true)]
async fn a_stop_stores_one_that_has_not_overflowed() {
    let mut world = World::new(&process("on-overflow")).await;
    world.launch().await;
    world.stop(time("25s")).await.unwrap();
    world.crash().await;
    assert_eq!((finish(&world, "i").await.as_str(), world.value("k").await), ("7", Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_stop_stores_what_a_message_on_its_way_starts_in_memory() {
    let mut world = World::new("persistence: never\ntriggers: [{ channel: c }]\nsteps: [{ wait: 1h }]").await;
    let read_latency = time("1s")..=time("1s");
    world.store.set_faults(sprag_store::testing::Faults { read_latency, ..Default::default() });
    let stop = async {
        pass("1ms").await;
        world.stop(time("1m")).await.unwrap();
    };
    tokio::join!(world.publish("c", "", "1"), stop);
    world.restart().await;
    assert_eq!(world.all("p").await.len(), 1);
}
