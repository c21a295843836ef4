use sprag_engine::{Error, Paging, Status};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_suspended_instance_keeps_its_events_for_later() {
    let mut world =
        World::new("steps: [{ receive: { channel: c }, into: got }, { call: t.do, with: { tag: a } }]\noutput: ${got}")
            .await;
    world.launch().await;
    assert_eq!(world.suspend("i", &admin()).await.unwrap().status, Status::Suspended);
    world.publish("c", "", "1").await;
    world.crash().await;
    assert_eq!((world.after("i", "1h").await.status, world.tags().as_str()), (Status::Suspended, ""));
    world.resume("i", &admin()).await.unwrap();
    assert_eq!(world.settled("i").await.done(), "1");
    assert!(world.story().await.contains(":suspended | :resumed"));
}

#[tokio::test(start_paused = true)]
async fn suspend_rolls_back_a_sandboxed_call_and_lets_an_outside_one_finish() {
    for (activity, while_suspended, calls) in [("t", None, 2), ("out", Some(1), 1)] {
        let world = World::new(&format!(
            "mode: stateful\nsteps: [{{ call: {activity}.do, with: {{ tag: a, add: {{ k: 1 }}, sleep: 1m }} }}, {{ call: t.do }}]"
        ))
        .await;
        world.launch().await;
        world.suspend("i", &admin()).await.unwrap();
        assert_eq!((world.after("i", "1h").await.status, world.value("k").await), (Status::Suspended, while_suspended));
        world.resume("i", &admin()).await.unwrap();
        world.settled("i").await.done();
        assert_eq!((world.calls("a").len(), world.value("k").await), (calls, Some(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_has_ended_refuses_operations() {
    let world = World::new("mode: stateful\noutput: 1").await;
    world.run().await;
    let by = admin();
    for refusal in [
        world.cancel("i", &by).await,
        world.terminate("i", &by).await,
        world.suspend("i", &by).await,
        world.migrate("i", &by).await,
    ] {
        assert_eq!(refusal, Err(Error::Refused("instance i is completed".into())));
    }
    assert!(matches!(world.cancel("nobody", &by).await, Err(Error::NotFound(_))));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_rolls_back_even_an_outside_call() {
    let world =
        World::new("steps: [{ id: slow, call: out.do, with: { tag: a, put: { k: 1 }, sleep: 1m } }, { wait: 1h }]")
            .await;
    world.launch().await;
    let running = world.activities(&Paging::default()).unwrap().items;
    let seen = running.iter().map(|it| (it.instance.as_str(), it.step.as_deref(), it.activity.as_deref()));
    assert_eq!(seen.collect::<Vec<_>>(), [("i", Some("slow"), Some("out.do"))]);
    assert_eq!(world.interrupt("i", &admin()).await.unwrap().status, Status::Halted);
    assert_eq!((world.after("i", "1h").await.status, world.value("k").await), (Status::Halted, None));
    assert_eq!(world.activities(&Paging::default()).unwrap().items, []);

    world.resume("i", &admin()).await.unwrap();
    assert_eq!(
        (world.after("i", "2m").await.status, world.tags().as_str(), world.keys("a")),
        (Status::Waiting, "a a", 1)
    );
    assert!(matches!(world.interrupt("i", &admin()).await, Err(Error::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn an_at_most_once_call_that_is_interrupted_is_not_repeated() {
    let world = World::new("steps: [{ call: out.do, with: { tag: a, sleep: 1m }, at-most-once: true }]").await;
    world.launch().await;
    world.interrupt("i", &admin()).await.unwrap();
    world.resume("i", &admin()).await.unwrap();
    assert_eq!(
        (world.settled("i").await.trouble(), world.tags().as_str()),
        ((Status::Stopped, "outcome-unknown"), "a")
    );
}
