//! Where tokens come from, and what is kept of them.

use std::{fs, process::Command, sync::Arc};

use sprag::{Engine, MemoryStore};
use sprag_server::{Access, router, router_with, stored_admin_token};

use crate::support::{ADMIN_TOKEN, PATIENCE, Served, User};

/// Runs the calling test again in a process with this `SPRAG_TOKEN`, and returns whether this is that process.
fn with_environment(token: &str) -> bool {
    if std::env::var("SPRAG_TOKEN").is_ok_and(|given| given == token) {
        return true;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]).env("SPRAG_TOKEN", token);
    let report = String::from_utf8(test.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

async fn status(router: &axum::Router, token: &str) -> u16 {
    User::of(router).with_token(token).ask("GET /v1/instances").await.status
}

#[tokio::test]
async fn a_token_outlives_a_restart_and_only_its_hash_is_stored() {
    let served = Served::new().await;
    let made = served.admin().send("POST /v1/tokens", r#"{"user": "ada-the-user", "roles": ["viewer"]}"#).await;
    assert_eq!(made.headers["cache-control"], "no-store");
    let token = made.body["token"].as_str().unwrap();
    let served = served.restart_with("{ process: new, steps: [{ end: 1 }] }").await;
    assert_eq!(status(&served.router, token).await, 200);
    assert_eq!(status(&served.router, &token[..token.len() - 1]).await, 401);

    served.engine.close(PATIENCE).await.unwrap();
    let stored = String::from_utf8_lossy(&fs::read(served.dir.path().join(".sprag/store.redb")).unwrap()).into_owned();
    assert!(stored.contains("ada-the-user") && !stored.contains(&token[10..]));
}

#[tokio::test]
async fn refuses_a_user_who_could_be_taken_for_another() {
    let served = Served::new().await;
    for (body, status, because) in [
        (r#"{"user": ""}"#, 400, "cannot name a user"),
        (r#"{"user": "ada "}"#, 400, "cannot name a user"),
        (r#"{"user": "ada", "roles": ["a\nb"]}"#, 400, "cannot name a user or a role"),
        (r#"{"user": "ada", "roles": "admin"}"#, 400, "at `roles`"),
        (r#"{"user": "admin", "roles": ["staff"]}"#, 403, "only a user with the role `admin`"),
    ] {
        served.admin().send("POST /v1/tokens", body).await.refused(status, because);
    }
}

#[tokio::test]
async fn takes_a_bearer_token_alone() {
    let served = Served::new().await;
    let nobody = User::of(&served.router);
    for (scheme, status) in [("bearer  ", 200), ("BEARER ", 200), ("Basic ", 401), ("Bearer", 401), ("", 401)] {
        nobody.with("Authorization", &format!("{scheme}{ADMIN_TOKEN}")).ask("GET /v1/instances").await.is(status);
    }
    assert_eq!(status(&router_with(served.engine.clone(), Access::admin_token(" ".into())), "").await, 401);
}

#[tokio::test]
async fn generates_the_administrator_s_token_once() {
    if !with_environment("") {
        return;
    }
    let served = Served::new().await;
    let data_dir = served.engine.data_dir().unwrap();
    assert_eq!(stored_admin_token(data_dir), None);
    let first = router(served.engine.clone());
    let token = stored_admin_token(data_dir).unwrap();
    assert_eq!([status(&first, &token).await, status(&router(served.engine.clone()), &token).await], [200; 2]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(data_dir.join("token")).unwrap()) & 0o777, 0o600);

    fs::write(data_dir.join("token"), "\n").unwrap();
    assert!(Access::from_environment(Some(data_dir)).unwrap_err().to_string().contains("it is empty"));
    let folderless = Engine::builder().store(Arc::new(MemoryStore::new())).open().await.unwrap();
    for router in [router(served.engine.clone()), router(folderless)] {
        assert_eq!([status(&router, "").await, status(&router, &token).await], [401; 2]);
    }
}

#[tokio::test]
async fn the_environment_s_token_replaces_the_stored_one() {
    if !with_environment("from-the-environment\n") {
        return;
    }
    let served = Served::new().await;
    fs::write(served.engine.data_dir().unwrap().join("token"), "stored").unwrap();
    let router = router(served.engine.clone());
    assert_eq!([status(&router, "from-the-environment").await, status(&router, "stored").await], [200, 401]);
}

#[tokio::test]
async fn a_revoked_token_is_useless_at_once_and_for_good() {
    let served = Served::new().await;
    let made = served.admin().send("POST /v1/tokens", r#"{"user": "ada", "roles": ["viewer"]}"#).await.ok();
    let ada = |served: &Served| User::of(&served.router).with_token(made["token"].as_str().unwrap());
    let grace = served.user("grace", &["viewer"]).await;
    ada(&served).ask("GET /v1/node").await.ok();
    let listed = served.admin().ask("GET /v1/tokens").await;
    assert!(listed.text.contains(made["id"].as_str().unwrap()) && !listed.text.contains("sprag_"));

    served.admin().ask("DELETE /v1/tokens/0").await.is(404);
    served.admin().ask(&format!("DELETE /v1/tokens/{}", made["id"].as_str().unwrap())).await.is(204);
    ada(&served).ask("GET /v1/node").await.is(401);
    grace.ask("GET /v1/node").await.ok();
    let served = served.restart_under("").await;
    ada(&served).ask("GET /v1/node").await.is(401);
    assert_eq!(served.admin().list("/v1/tokens", "user").await, ["grace"]);
}
