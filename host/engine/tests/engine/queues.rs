use std::num::NonZeroU32;

use sprag_engine::{Cycle, Drain, Envelope, Error, Paging, Queue, Start, Status};
use sprag_store::{Space, testing::Faults};

use crate::world::*;

const STEP: &str = "mode: stateful\nsteps: [{ call: t.do, with: { tag: '${instance.id}', sleep: 1s } }]";

fn counts(world: &World) -> (usize, usize) {
    let queue = &world.node_info().queues[0];
    (queue.running, queue.waiting)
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
    let queue = Queue { concurrency: NonZeroU32::MIN, cycle: Cycle { steps: 2, time: time("1h") }, ..Queue::default() };
    let process = "mode: stateful\nqueue: narrow\nsteps: [{ for: x, in: [1, 2, 3, 4], steps: [{ call: t.do, with: { tag: '${input}', sleep: 1s } }] }]";
    let world = World::with(process, |options| options.queues = [("narrow".into(), queue)].into()).await;
    for id in ["a", "b"] {
        world.launch_as("p", id, &format!("{id:?}")).await;
    }
    world.settled("b").await.done();
    assert_eq!(world.tags(), "a b a a b b a b");
}

#[tokio::test]
async fn a_runaway_with_no_boundary_and_no_record_gives_way_and_can_be_terminated() {
    let processes = "steps: [{ while: true, steps: [{ set: { a: 1 } }] }]\n---\nprocess: other\noutput: 1";
    let queue =
        Queue { concurrency: NonZeroU32::MIN, cycle: Cycle { steps: 100, time: time("20ms") }, ..Queue::default() };
    let world = World::with(processes, |options| options.queues = [("default".into(), queue)].into()).await;
    let runaway = world.start("p", json("1"), Start { wait: time("1h"), ..Start::default() });
    let others = async {
        pass("10ms").await;
        world.launch_as("other", "o", "1").await;
        world.settled("o").await.done();
        let running = world.activities(&Paging::default()).unwrap().items;
        world.terminate(&running[0].instance, &admin()).await.unwrap();
    };
    assert_eq!(tokio::join!(runaway, others).0.unwrap().status, Status::Terminated);
    world.idle(time("0s")).await.unwrap();
    assert_eq!(counts(&world), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_blocked_queue_keeps_its_line_in_order_even_out_of_memory() {
    let world = World::with(STEP, |options| {
        queue_of(1, 100)(options);
        options.resident = 0;
    })
    .await;
    world.launch_as("p", "a", "1").await;
    assert!(world.block_queue("default").unwrap().blocked);
    for id in ["b", "c", "d"] {
        world.launch_as("p", id, "1").await;
    }
    world.terminate("c", &admin()).await.unwrap();
    assert_eq!(
        (world.after("b", "1h").await.status, counts(&world), world.tags().as_str()),
        (Status::Running, (0, 2), "a")
    );
    world.unblock_queue("default").await.unwrap();
    world.settled("d").await.done();
    assert_eq!((counts(&world), world.tags().as_str()), ((0, 0), "a b d"));
    assert!(matches!(world.block_queue("other"), Err(Error::NotFound(_))));
}

#[tokio::test(start_paused = true)]
async fn drained_instances_come_back_with_a_resume_an_unblock_or_a_restart() {
    let mut world = World::with(STEP, |options| options.recovery.recover = false).await;
    let mut ids = ["a", "b", "c"].into_iter();
    for way in ["resume", "unblock", "restart"] {
        let id = ids.next().unwrap();
        world.block_queue("default").unwrap();
        world.launch_as("p", id, "1").await;
        assert_eq!(world.drain_queue("default", Drain::None).await.unwrap().waiting, 1);
        assert_eq!(world.drain_queue("default", Drain::All).await.unwrap().waiting, 0);
        assert_eq!(world.after(id, "1h").await.status, Status::Halted);
        if way == "resume" {
            assert_eq!(world.resume(id, &admin()).await.unwrap().status, Status::Running);
        }
        if way == "restart" {
            world.crash().await
        } else {
            drop(world.unblock_queue("default").await.unwrap())
        }
        world.settled(id).await.done();
    }
    assert_eq!(world.tags(), "a b c");
}

#[tokio::test(start_paused = true)]
async fn a_full_backlog_refuses_only_what_would_add_to_it() {
    let processes =
        "queue: narrow\ntriggers: [{ channel: in }]\nmode: stateful\noutput: 1\n---\nprocess: other\noutput: 2";
    let queue = Queue { backlog: NonZeroU32::new(2).unwrap(), ..Queue::default() };
    let world = World::with(processes, |options| options.queues = [("narrow".into(), queue)].into()).await;
    world.block_queue("narrow").unwrap();
    for id in ["a", "b"] {
        world.launch_as("p", id, "1").await;
    }
    let full = Error::Overloaded("2 instances wait in the queue `narrow` (queues.narrow.backlog)".into());
    assert_eq!(world.start("p", json("1"), Start::default()).await, Err(full.clone()));
    assert_eq!(world.send("in", json("1"), Envelope::default()).await, Err(full));
    assert_eq!(world.launch_as("p", "a", "1").await.status, Status::Running, "a repeat adds nothing");
    world.publish("elsewhere", "", "1").await;
    world.launch_as("other", "o", "1").await.done();
    assert!(world.metrics().contains("sprag_refusals_total{reason=\"backlog\"}"));
    world.unblock_queue("narrow").await.unwrap();
    world.launch_as("p", "c", "1").await.done();
}

#[tokio::test(start_paused = true)]
async fn a_nearly_full_disk_refuses_new_work_while_running_work_goes_on() {
    let world = World::new("steps: [{ wait: 1m }, { task: { title: T, for: clerks } }]").await;
    let leave = async |free| {
        world.store.set_faults(Faults { space: Some(Space { free, total: 1 << 40 }), ..Faults::default() });
        pass("1s").await;
    };
    world.launch().await;
    leave(255 << 20).await;
    assert!(
        matches!(world.start("p", json("1"), Start::default()).await, Err(Error::Overloaded(why)) if why.contains("disk"))
    );
    assert!(matches!(world.send("c", json("1"), Envelope::default()).await, Err(Error::Overloaded(_))));
    assert!(!world.is_ready());
    pass("1m").await;
    world.complete(&world.open_tasks().await[0].id, json("1"), None, &admin()).await.unwrap();
    world.settled("i").await.done();
    leave(257 << 20).await;
    assert!(world.is_ready());
    world.launch_as("p", "next", "1").await;
}
