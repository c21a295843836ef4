use sprag_engine::{Error, Paging, Start, Status};
use sprag_types::Actor;

use crate::world::*;

fn clerk(name: &str) -> Actor {
    Actor::new(name, ["clerks"])
}

const FOUR_EYES: &str = r#"
    start-commit: participates
    steps:
      - id: first
        task:
          title: "Check ${input}"
          for: [clerks]
          form: { type: object, required: [ok] }
          escalate: { after: 1h, to: [managers] }
        into: answer
      - id: second
        task: { title: Again, for: [clerks], except: "${input == 'same' ? [] : [steps.first.by]}" }
    output: ${[answer, steps.first.by, steps.second.by]}"#;

async fn first_task(world: &World) -> String {
    world.open_tasks().await[0].id.to_string()
}

#[tokio::test(start_paused = true)]
async fn four_eyes_binds_administrators_too() {
    let mut world = World::new(FOUR_EYES).await;
    world.launch().await;
    world.crash().await;
    world.complete(&first_task(&world).await, json(r#"{"ok": true}"#), None, &admin()).await.unwrap();
    pass("1s").await;
    let second = first_task(&world).await;
    assert!(matches!(world.complete(&second, json("1"), None, &admin()).await, Err(Error::Forbidden(_))));
    assert!(matches!(world.assign(&second, &"admin".into(), &clerk("b")).await, Err(Error::Forbidden(_))));
    world.complete(&second, json("1"), None, &clerk("b")).await.unwrap();
    assert_eq!(world.settled("i").await.done(), r#"[{"ok":true},"admin","b"]"#);
    assert!(matches!(world.complete(&second, json("1"), None, &clerk("b")).await, Err(Error::NotFound(_))));
    world.assert_tidy().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_current_holder_completes_a_claimed_task() {
    let world = World::new(FOUR_EYES).await;
    world.launch().await;
    let (task, answer) = (first_task(&world).await, json(r#"{"ok": 1}"#));
    assert!(matches!(world.claim(&task, &Actor::new("x", ["others"])).await, Err(Error::Forbidden(_))));
    world.claim(&task, &clerk("b")).await.unwrap();
    world.release(&task, &clerk("b")).await.unwrap();
    world.claim(&task, &clerk("a")).await.unwrap();
    assert!(matches!(world.claim(&task, &clerk("b")).await, Err(Error::Refused(_))));
    assert!(matches!(world.release(&task, &clerk("b")).await, Err(Error::Refused(_))));
    world.assign(&task, &"b".into(), &admin()).await.unwrap();
    for other in [clerk("a"), admin()] {
        assert!(matches!(world.complete(&task, answer.clone(), None, &other).await, Err(Error::Refused(_))));
    }
    world.complete(&task, answer, None, &clerk("b")).await.unwrap();
    pass("1s").await;
    let told: Vec<_> = world
        .items("i")
        .await
        .iter()
        .filter_map(|item| Some(format!("{:?} {}", item.event, item.by.as_ref()?)))
        .collect();
    assert_eq!(told, ["Claimed b", "Released b", "Claimed a", "Assigned admin", "Completed b"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_fails_its_form_changes_nothing() {
    let world = World::new(FOUR_EYES).await;
    world.launch().await;
    let before = world.rows().await;
    let refusal = world.complete(&first_task(&world).await, json("{}"), None, &clerk("a")).await;
    assert!(matches!(refusal, Err(Error::Invalid(why)) if why.contains("ok")));
    assert_eq!(world.rows().await, before);
}

#[tokio::test(start_paused = true)]
async fn escalation_releases_the_claim_and_widens_who_may_act() {
    let world = World::new(FOUR_EYES).await;
    world.launch().await;
    let manager = Actor::new("m", ["managers"]);
    let seen_by = async |actor| world.tasks(Some(actor), None, &Paging::default()).await.unwrap().items;
    world.claim(&first_task(&world).await, &clerk("a")).await.unwrap();
    assert!(seen_by(&manager).await.is_empty());
    pass("61m").await;
    let task = &seen_by(&manager).await[0];
    assert!(task.escalated && task.holder.is_none());
    world.complete(&task.id, json(r#"{"ok": 1}"#), None, &manager).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_start_and_its_claim_are_one_transaction_and_a_completion_claims_the_next() {
    let world = World::new(FOUR_EYES).await;
    let how =
        |by: Actor| Start { id: Some("i".into()), wait: time("10s"), by: Some(by), claim: true, ..Start::default() };
    let refusal = world.start("p", json(r#""same""#), how(Actor::new("x", ["others"]))).await;
    assert!(matches!(refusal, Err(Error::Forbidden(_))) && world.all("p").await.is_empty());

    let batches = world.store.batches();
    let task = world.start("p", json(r#""same""#), how(clerk("a"))).await.unwrap().task.unwrap();
    assert_eq!(
        (task.title.as_str(), task.holder.as_deref(), world.store.batches() - batches),
        ("Check same", Some("a"), 1)
    );
    assert_eq!(world.start("p", json(r#""same""#), how(clerk("a"))).await.unwrap().task.unwrap().id, task.id);

    assert_eq!(world.story().await, "first:waiting first:claimed");

    let next =
        world.complete(&task.id, json(r#"{"ok": 1}"#), Some(time("10s")), &clerk("a")).await.unwrap().task.unwrap();
    assert_eq!((next.step.as_str(), next.holder.as_deref()), ("second", Some("a")));
    let last = world.complete(&next.id, json("1"), Some(time("10s")), &clerk("a")).await.unwrap();
    assert_eq!((last.status, last.task), (Status::Completed, None));
}

#[tokio::test(start_paused = true)]
async fn claiming_at_the_start_needs_the_start_to_participate() {
    let world = World::new("steps: [{ task: { title: t, for: clerks } }]").await;
    let refusal = world.start("p", json("1"), Start { by: Some(clerk("a")), claim: true, ..Start::default() }).await;
    assert!(matches!(refusal, Err(Error::Invalid(why)) if why.contains("start-commit: participates")));
}

#[tokio::test(start_paused = true)]
async fn a_notice_reaches_each_person_once() {
    let world =
        World::new(r#"steps: [{ notify: { to: [clerks, a], title: "About ${instance.id}", data: [1] } }]"#).await;
    world.run().await.done();
    let notices = world.inbox_of(&clerk("a")).await;
    assert_eq!((notices.len(), notices[0].title.as_str(), &notices[0].data), (1, "About i", &json("[1]")));
    assert!(world.inbox_of(&Actor::new("x", ["others"])).await.is_empty());
    world.dismiss(&notices[0].id, &clerk("a")).await.unwrap();
    assert!(world.inbox_of(&clerk("a")).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_task_names_users_and_groups_and_later_steps_see_who_answered_and_when() {
    let world = World::new(
        r#"
        steps:
          - { id: ask, task: { title: T, for: [clerks, zoe], except: [interns], data: { total: "${2 + 3}" } } }
          - wait: 1h
        output: ${[steps.ask.by, steps.ask.at.substring(0, 16)]}"#,
    )
    .await;
    world.launch().await;
    let task = world.open_tasks().await.remove(0);
    assert_eq!(task.data, json(r#"{"total": 5}"#));
    for refused in [Actor::new("a", ["clerks", "interns"]), Actor::new("b", ["others"])] {
        assert!(matches!(world.complete(&task.id, json("1"), None, &refused).await, Err(Error::Forbidden(_))));
    }
    pass("30m").await;
    world.complete(&task.id, json("1"), None, &Actor::new("zoe", ["others"])).await.unwrap();
    assert_eq!(world.settled("i").await.done(), r#"["zoe","2027-01-04T09:30"]"#);
}
