use futures_util::future::join_all;
use sprag_engine::{Error, Filter, Paging, Start, Status};

use crate::world::*;

fn with_id(id: &str) -> Start {
    Start { id: Some(id.into()), wait: time("1m"), ..Start::default() }
}

#[tokio::test(start_paused = true)]
async fn an_id_starts_one_instance_however_often_and_whenever_it_is_sent() {
    for header in ["mode: stateless", "mode: stateful", "mode: stateful\nstart-commit: participates"] {
        let mut world = World::new(&format!(
            "{header}\nsteps: [{{ call: t.do, with: {{ add: {{ k: 1 }}, sleep: 1s }}, into: n, commit: participates }}]\noutput: ${{n}}"
        ))
        .await;
        for run in join_all((0..8).map(|_| world.start("p", json(r#"{"a": 1, "b": 2}"#), with_id("x")))).await {
            assert_eq!(run.unwrap().done(), "1", "{header}");
        }
        world.crash().await;
        assert_eq!(world.start("p", json(r#"{"b":2,"a":1.0}"#), with_id("x")).await.unwrap().done(), "1");
        assert_eq!((world.value("k").await, world.all("p").await.len()), (Some(1), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_is_never_given_to_another_process_or_input() {
    let world = World::new("output: 1\n---\nprocess: b\noutput: 2").await;
    world.start("p", json("1"), with_id("x")).await.unwrap();
    let made = world.start("p", json("1"), Start::default()).await.unwrap().id;
    for id in ["x", &made] {
        for (process, input) in [("b", "1"), ("p", "2")] {
            assert!(matches!(world.start(process, json(input), with_id(id)).await, Err(Error::Refused(_))));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_its_instance_after_the_process_has_gone() {
    let world = World::new("output: 1").await;
    world.start("p", json("1"), with_id("x")).await.unwrap();
    world.deploy("process: other\noutput: 2").await;
    assert_eq!(world.start("p", json("1"), with_id("x")).await.unwrap().done(), "1");
    assert!(matches!(world.start("p", json("1"), with_id("y")).await, Err(Error::NotFound(_))));
}

#[tokio::test(start_paused = true)]
async fn bad_starts_are_refused_and_store_nothing() {
    let world =
        World::with("process: order\ninput: { type: string }\noutput: 1", |options| options.limits.value_size = 100)
            .await;
    let before = world.rows().await;
    let refusal =
        async |process, input: &str, id: &str| world.start(process, json(input), with_id(id)).await.unwrap_err();
    assert!(matches!(refusal("ordre", "1", "x").await, Error::NotFound(why) if why.contains("did you mean `order`?")));
    assert!(matches!(refusal("order", "1", "x").await, Error::Invalid(_)));
    assert!(matches!(refusal("order", &format!("{:?}", "x".repeat(100)), "x").await, Error::TooLarge(_)));
    assert!(matches!(refusal("order", r#""a""#, "").await, Error::Invalid(_)));
    assert!(matches!(refusal("order", r#""a""#, &"x".repeat(513)).await, Error::TooLarge(_)));
    assert_eq!(world.rows().await, before);
}

#[tokio::test(start_paused = true)]
async fn a_reply_answers_the_caller_and_the_instance_goes_on() {
    let world = World::new("steps: [{ reply: accepted }, { wait: 10s }, { reply: again }]\noutput: done").await;
    let early = world.start("p", json("1"), with_id("x")).await.unwrap();
    assert_eq!((early.reply.as_str(), early.status.is_settled()), (Some("accepted"), false));
    let late = world.start("p", json("1"), Start { past_reply: true, ..with_id("x") }).await.unwrap();
    assert_eq!((late.done().as_str(), late.reply.as_str()), (r#""done""#, Some("accepted")));
}

#[tokio::test(start_paused = true)]
async fn a_stateless_run_that_outlasts_its_caller_gets_a_record() {
    let mut world = World::new("steps: [{ call: t.do, with: { sleep: 10s, add: { k: 1 } } }]").await;
    let accepted = world.start("p", json("1"), Start { wait: time("1s"), ..Start::default() }).await.unwrap();
    assert_eq!(accepted.status, Status::Running);
    world.crash().await;
    world.settled(&accepted.id).await.done();
    assert_eq!(world.value("k").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn lists_filter_and_page() {
    let world = World::new("steps: [{ if: '${input}', wait: 1h }]\n---\nprocess: other\noutput: 1").await;
    for n in 0..7 {
        world.launch_as(if n == 3 { "other" } else { "p" }, &n.to_string(), &(n % 2 == 0).to_string()).await;
    }
    for (process, status, ids) in [
        (None, None, "6543210"),
        (Some("p"), None, "654210"),
        (None, Some(Status::Completed), "531"),
        (Some("p"), Some(Status::Completed), "51"),
    ] {
        let filter = Filter { process: process.map(Into::into), status, ..Filter::default() };
        let (mut paging, mut listed) = (Some(Paging { cursor: None, limit: Some(2) }), String::new());
        while let Some(current) = paging {
            let page = world.instances(&filter, &current).await.unwrap();
            listed.extend(page.items.iter().map(|item| item.id.as_str()));
            paging = current.after(&page);
        }
        assert_eq!(listed, ids);
    }
}

#[tokio::test(start_paused = true)]
async fn repeats_that_overtake_a_participating_start_make_none_of_its_calls() {
    let world = World::new(
        "mode: stateful\nstart-commit: participates\nsteps: [{ call: out.do, with: { tag: a, sleep: 1s }, commit: participates }]",
    )
    .await;
    for run in join_all((0..4).map(|_| world.start("p", json("1"), with_id("x")))).await {
        run.unwrap().done();
    }
    assert_eq!(world.tags(), "a");
}
