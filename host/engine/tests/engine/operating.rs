use std::num::NonZeroU32;

use sprag_engine::{Cycle, Error, Queue, Status};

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

#[tokio::test]
async fn a_runaway_instance_starves_nobody_and_can_be_terminated() {
    for mode in ["stateless", "stateful"] {
        let world = World::new(&format!(
            "mode: {mode}\nhistory: false\nsteps: [{{ while: true, steps: [{{ call: t.do }}] }}]\n---\nprocess: other\noutput: 1"
        ))
        .await;
        world.launch().await;
        world.launch_as("other", "o", "1").await;
        world.settled("o").await.done();
        assert_eq!(world.terminate("i", &admin()).await.unwrap().status, Status::Terminated);
        world.idle(time("0s")).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_gives_its_instances_turns() {
    let queue = Queue { concurrency: NonZeroU32::MIN, cycle: Cycle { steps: 2, time: time("1h") } };
    let process = "mode: stateful\nqueue: narrow\nsteps: [{ for: x, in: [1, 2, 3, 4], steps: [{ call: t.do, with: { tag: '${input}', sleep: 1s } }] }]";
    let world = World::with(process, |options| options.queues = [("narrow".into(), queue)].into()).await;
    for id in ["a", "b"] {
        world.launch_as("p", id, &format!("{id:?}")).await;
    }
    world.settled("b").await.done();
    assert_eq!(world.tags(), "a b a a b b a b");
}
