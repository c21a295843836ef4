//! Grants as a project gives them: what `check` says of them, and `rate`.

use std::time::Duration;

use serde_json::json;
use sprag::{Actor, Json, Mode, Project, Start};
use tokio::time::Instant;

use crate::support::{ECHO, Folder, PATIENCE, assert_each_has, calling, fault_of};

const REGION: &str = "settings.region = 'eu'\n";

#[tokio::test]
async fn check_warns_of_what_would_fail_and_refuses_what_would_leak() {
    let project = Folder::with_probe("");
    project.write("inbox/a", "1234").write(".sprag/archive/a", "");
    for (grants, words) in [
        (
            "secrets.key.env = 'SPRAG_TEST_UNSET'",
            "the secret `key` of `probe` has no value: SPRAG_TEST_UNSET is not set",
        ),
        ("secrets.key = { file = 'sprag.toml', hosts = ['https://a.test'] }", "is not in the `http` of `probe`"),
        ("secrets.key.file = 'inbox/a'", "other data may be redacted"),
        ("dirs.'/in'.path = 'outbox'", "the directory `/in` of `probe` is missing"),
        ("dirs.'/in'.path = 'inbox/a'", "is a file"),
        ("dirs.'/in'.path = '.'", "would open the project's `.sprag` folder"),
        ("dirs.'/in'.path = 'inbox/../..'", "would open the project's `.sprag` folder"),
        ("dirs.'/in'.path = '.sprag/archive'", "would open the project's `.sprag` folder"),
        ("dirs.'/in' = { path = '.sprag/cache', write = true }", "would open the project's `.sprag` folder"),
        ("[components.web]\nsource = 'builtin:http'", "refuses every request"),
        ("[components.post]\nsource = 'builtin:mail'", "sends through `[mail]`, which has no `url`"),
    ] {
        project.grant(&format!("{REGION}{grants}"));
        assert_each_has(&project.diagnostics().await, &[words]);
    }
}

#[tokio::test]
async fn only_a_grant_to_act_outside_makes_a_process_stateful() {
    for (grants, mode) in [
        ("dirs.'/d'.path = 'processes'", Mode::Stateless),
        ("dirs.'/d' = { path = 'out', write = true }", Mode::Stateful),
        ("http = ['https://a.test']", Mode::Stateful),
    ] {
        let project = Folder::with_probe(grants);
        project.write("processes/p.yaml", calling("p", "probe.echo"));
        assert_eq!(project.builder().check().await.processes[0].mode, mode, "{grants}");
    }
}

#[tokio::test]
async fn a_secret_is_read_again_at_a_deployment_and_its_placeholder_is_one_instances_own() {
    let project = Folder::with_probe("secrets.key = { file = 'key', hosts = ['https://a.test'] }");
    let same = "process: same\nsteps:\n  - { call: probe.setting, with: { name: key }, into: a }\n  \
                - { call: probe.echo, with: \"${secret('key')}\", into: b }\noutput: ${[a, b]}";
    project.write("processes/same.yaml", same).write("processes/echo.yaml", calling("echo", "probe.echo"));
    let engine = project.open().await;
    assert!(fault_of(&engine, "same", json!(null)).await.message.contains("the secret `key` has no value"));

    project.write("key", "\u{feff}hunter2\r\n");
    engine.deploy(Project::load(project.path("")).unwrap().files().unwrap(), &Actor::admin()).await.unwrap();
    let [first, second]: [[String; 2]; 2] =
        [engine.run("same", &()).await.unwrap(), engine.run("same", &()).await.unwrap()];
    assert!(first[0] == first[1] && first[0] != second[0] && !first[0].contains("hunter2"));
    assert_eq!(engine.run::<String>("echo", "hunter2.").await.unwrap(), "[secret key].");
}

#[tokio::test(start_paused = true)]
async fn calls_wait_their_turn_and_hold_up_no_other_process() {
    let project = Folder::with_probe("rate = '1/min'\ntimeout = '10s'\n[queues.default]\nconcurrency = 2");
    project.write("processes/p.yaml", calling("p", "probe.echo")).write("processes/echo.yaml", ECHO);
    let engine = project.builder().store(std::sync::Arc::new(sprag::MemoryStore::new())).open().await.unwrap();
    let (began, mut ids) = (Instant::now(), Vec::new());
    for _ in 0..10 {
        ids.push(engine.start("p", Json::NULL, Start::default()).await.unwrap().id);
    }
    engine.run::<()>("echo", &()).await.unwrap();
    assert!(began.elapsed() < Duration::from_secs(1));
    for (minutes, id) in ids.iter().enumerate() {
        assert_eq!(engine.instance(id, PATIENCE * 2).await.unwrap().status, sprag::Status::Completed);
        assert_eq!(began.elapsed().as_secs() / 60, minutes as u64);
    }
}

#[tokio::test]
async fn sending_mail_makes_a_process_stateful() {
    let project = Folder::new(
        "mail = { url = 'smtp://localhost', from = 'a@example.com' }\n[components.post]\nsource = 'builtin:mail'",
    );
    project.write("processes/p.yaml", calling("p", "post.send"));
    assert_eq!(project.builder().check().await.processes[0].mode, Mode::Stateful);
}
