use sprag_engine::{Event, Status};
use sprag_store::testing::Faults;
use tokio::time::{Instant, timeout};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn listeners_hear_of_instances_tasks_notices_and_deployments() {
    let process = "steps: [{ notify: { to: [ada], title: N } }, { task: { title: T, for: clerks } }]";
    let world = World::new(process).await;
    let (mut events, mut heard) = (world.events(), Vec::new());
    world.launch().await;
    world.claim(&world.open_tasks().await[0].id, &admin()).await.unwrap();
    pass("1s").await;
    world.cancel("i", &admin()).await.unwrap();
    pass("1s").await;
    world.deploy(process).await;
    world.deploy("output: 1").await;
    while let Ok(Some(event)) = timeout(time("1s"), events.next()).await {
        heard.push(match event {
            Event::Instance { status, .. } => status.to_string(),
            Event::Task { holder, open, .. } => format!("task:{}:{open}", holder.unwrap_or_default()),
            Event::Notice { to, .. } => format!("notice:{}", to[0]),
            Event::Deployment(_) => "deployed".into(),
            other => panic!("{other:?}"),
        });
    }
    let expected =
        "running notice:ada task::true waiting task:admin:true waiting running task:admin:false cancelled deployed";
    assert_eq!(heard.join(" "), expected);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_heard_before_it_is_durable() {
    for failed_batch in [0.0, 1.0] {
        let world = World::new("mode: stateful\noutput: 1").await;
        let (mut events, began) = (world.events(), Instant::now());
        world.store.set_faults(Faults { sync_latency: time("1m")..=time("1m"), failed_batch, ..Faults::default() });
        let listening = async { (events.next().await, began.elapsed().as_secs() >= 60) };
        let (_, (first, is_late)) = tokio::join!(world.start("p", json("1"), Default::default()), listening);
        assert_eq!(matches!(first, Some(Event::Instance { status: Status::Running, .. })), failed_batch == 0.0);
        assert!(is_late);
    }
}
