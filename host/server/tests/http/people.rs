//! Tasks, inboxes, and acting for another user.

use serde_json::{Value, json};

use crate::support::Served;

/// Starts a review, and returns the path of its first task.
async fn review(served: &Served, id: &str) -> String {
    served.admin().ask(&format!("POST /v1/processes/review/instances?id={id}&wait=0s")).await.is(202);
    served.settle().await;
    format!("/v1/tasks/{}", served.admin().list(&format!("/v1/tasks?instance={id}"), "id").await[0])
}

fn path(instance: &Value) -> String {
    format!("/v1/tasks/{}", instance["task"]["id"].as_str().unwrap())
}

#[tokio::test]
async fn only_the_holder_completes_a_task() {
    let served = Served::new().await;
    let (ada, bob) = (served.user("ada", &["staff"]).await, served.user("bob", &["staff"]).await);
    let task = review(&served, "r").await;
    assert_eq!(bob.ask(&format!("POST {task}/claim")).await.ok()["holder"], "bob");
    ada.ask(&format!("POST {task}/claim")).await.refused(409, "held by bob");
    assert_eq!(bob.ask(&format!("POST {task}/release")).await.ok()["holder"], Value::Null);
    ada.ask(&format!("POST {task}/claim")).await.ok();
    ada.ask(&format!("POST {task}/assign")).await.refused(400, "missing field `to`");
    assert_eq!(ada.send(&format!("POST {task}/assign"), r#"{"to": "bob"}"#).await.ok()["holder"], "bob");

    let complete = format!("POST {task}/complete");
    ada.send(&complete, "1").await.refused(409, "held by bob");
    bob.send(&complete, "\"one\"").await.refused(400, "the answer");
    bob.send(&complete, "1").await.ok();
    bob.send(&complete, "1").await.is(404);
}

#[tokio::test]
async fn people_see_their_own_tasks_and_notices() {
    let served = Served::new().await;
    let task = review(&served, "a").await;
    review(&served, "b").await;
    for (name, role, tasks, notices, claim) in [
        ("mallory", "staff", 0, 2, 403),
        ("eve", "guests", 0, 0, 403),
        ("shop", "client", 0, 0, 403),
        ("portal", "delegate", 0, 0, 403),
        ("audit", "viewer", 2, 0, 403),
        ("ada", "staff", 2, 2, 200),
    ] {
        let user = served.user(name, &[role]).await;
        assert_eq!(user.list("/v1/tasks", "id").await.len(), tasks, "{name}");
        assert_eq!(user.list("/v1/tasks?instance=a", "id").await.len(), tasks / 2, "{name}");
        assert_eq!(user.ask(&format!("GET {task}")).await.status, if tasks > 0 { 200 } else { 404 }, "{name}");
        assert_eq!(user.list("/v1/inbox", "id").await.len(), notices, "{name}");
        assert_eq!(user.ask(&format!("POST {task}/claim")).await.status, claim, "{name}");
    }
    let (ada, eve) = (served.user("ada", &["staff"]).await, served.user("eve", &[]).await);
    let dismiss = format!("DELETE /v1/inbox/{}", ada.list("/v1/inbox", "id").await[0]);
    eve.ask(&dismiss).await.is(404);
    ada.ask(&dismiss).await.is(204);
    assert_eq!(ada.list("/v1/inbox", "title").await, ["Review b"]);
}

#[tokio::test]
async fn completing_shows_an_instance_s_data_only_to_those_who_may_read_it() {
    let served = Served::new().await;
    let portal = served.user("portal", &["delegate"]).await.with("Sprag-User", "ada").with("Sprag-Groups", "staff");
    let (member, reader) = (served.user("ada", &["staff"]).await, served.user("ada", &["staff", "viewer"]).await);
    for (id, user, may_read) in [("a", member, false), ("b", portal, false), ("c", reader, true)] {
        let first = user.send(&format!("POST {}/complete?claim=true", review(&served, id).await), "1").await;
        assert_eq!((&first.body["task"]["step"], &first.body["task"]["holder"]), (&json!("second"), &json!("ada")));
        let last = user.ask(&format!("POST {}/complete?wait=1m", path(&first.body))).await;
        assert_eq!(last.body["status"], "completed");
        assert_eq!([first, last].map(|answer| answer.text.contains("classified")), [may_read; 2], "{id}");
    }
}

#[tokio::test]
async fn a_start_claims_its_first_task_or_starts_nothing() {
    let served = Served::new().await;
    let start = "POST /v1/processes/review/instances?id=r&claim=true";
    served.user("eve", &["client"]).await.ask(start).await.refused(403, "nothing is started");
    served.admin().ask("GET /v1/instances/r").await.is(404);
    let ada = served.user("ada", &["client", "staff"]).await;
    assert_eq!(ada.ask(&format!("GET {}", path(&ada.ask(start).await.ok()))).await.ok()["holder"], "ada");
    ada.ask("POST /v1/processes/listen/instances?claim=true").await.refused(400, "start-commit: participates");
}

#[tokio::test]
async fn a_delegate_names_a_user_and_confers_no_role() {
    let served = Served::new().await;
    let claim = format!("POST {}/claim", review(&served, "r").await);
    let portal = served.user("portal", &["delegate", "staff", "viewer"]).await;
    let zoe = portal.with("Sprag-User", "zoë");
    // The delegate's own roles are not hers.
    zoe.ask(&claim).await.refused(403, "zoë may not");
    assert!(zoe.list("/v1/tasks", "id").await.is_empty());
    for role in ["admin", "client", "viewer", "delegate"] {
        zoe.with("Sprag-Groups", &format!("staff, {role}")).ask(&claim).await.refused(403, "cannot confer");
        portal.with("Sprag-User", role).ask("GET /v1/inbox").await.refused(403, "can be named");
    }
    portal.with("Sprag-Groups", "staff").ask(&claim).await.refused(400, "exactly one Sprag-User");
    zoe.with("Sprag-User", "ada").ask(&claim).await.refused(400, "exactly one Sprag-User");
    portal.with("Sprag-User", "").ask(&claim).await.refused(400, "cannot name a user");
    zoe.with("Sprag-Groups", &"g,".repeat(300)).ask(&claim).await.refused(400, "at most 256");
    served.user("bob", &["staff"]).await.with("Sprag-User", "ada").ask(&claim).await.refused(403, "`delegate`");

    let claimed = zoe.with("Sprag-Groups", "sales,").with("Sprag-Groups", " staff ").ask(&claim).await.ok();
    assert_eq!(claimed["holder"], "zoë");
    assert!(portal.list("/v1/instances/r/history", "by").await.contains(&"zoë".into()));
}
