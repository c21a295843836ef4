//! Components, their grants, and those of older versions.

use std::fs;

use serde_json::{Value, json};
use sprag::{Engine, Envelope, Error, Grants, Instance, Json, Mode, Severity, Start, Status};

use crate::support::{Folder, PATIENCE, SANDBOX, assert_each_has, brief, calling, fault_of, in_memory};

#[tokio::test]
async fn a_component_gets_what_it_is_granted_and_no_more() {
    let project = Folder::with_probe(
        "state = [\"counts\"]\nmemory = \"16 MiB\"\ntimeout = \"2s\"\n\
         settings = { region = \"eu\", size = 0x10, ratio = 1.5, on = true, day = 2027-03-28 }",
    );
    for activity in ["increment", "setting", "hog", "sleep"] {
        project.write(&format!("processes/{activity}.yaml"), calling(activity, &format!("probe.{activity}")));
    }
    let engine = project.open().await;
    assert_eq!(engine.warnings(), []);
    assert_eq!(engine.run::<i64>("increment", &json!({"bucket": "counts", "key": "a"})).await.unwrap(), 1);
    assert_eq!(engine.state("counts", "a").await.unwrap(), Some(1.into()));
    for (name, text) in [("region", "eu"), ("size", "16"), ("ratio", "1.5"), ("on", "true"), ("day", "2027-03-28")] {
        assert_eq!(engine.run::<String>("setting", &json!({"name": name})).await.unwrap(), text);
    }
    assert_eq!(fault_of(&engine, "increment", json!({"bucket": "other", "key": "a"})).await.name, "denied");
    assert_eq!(fault_of(&engine, "hog", json!({"mib": 32})).await.name, "limit");
    assert_eq!(fault_of(&engine, "sleep", json!({"ms": 20_000})).await.name, "timeout");
}

#[tokio::test]
async fn http_makes_its_calls_outside_calls() {
    for (grants, mode) in [("", Mode::Stateless), ("http = [\"https://api.example\"]", Mode::Stateful)] {
        let project = Folder::with_probe(grants);
        let report = project.write("processes/p.yaml", calling("p", "probe.echo")).builder().check().await;
        assert_eq!(report.processes[0].mode, mode);
    }
}

#[tokio::test]
async fn warns_of_needs_that_are_not_granted() {
    let project = Folder::with_probe("[components.inventory]\nsource = \"inventory.wasm\"");
    project.write("inventory.wasm", fs::read(sprag_test_guests::inventory()).unwrap());
    let engine = project.open().await;
    assert!(engine.warnings().iter().all(|found| found.severity == Severity::Warning));
    assert_each_has(
        &engine.warnings().iter().map(brief).collect::<Vec<_>>(),
        &["sprag.toml:1:13 `probe` needs the setting `region`", "sprag.toml:3:13 `inventory` needs the bucket `stock`"],
    );
}

#[tokio::test]
async fn reports_settings_components_and_processes_at_once() {
    let project = Folder::with_probe(
        "stat = []\n[components.missing]\nsource = \"missing.wasm\"\nbuild = \"make\"\n\
         [components.text]\nsource = \"sprag.toml\"\n[components.module]\nsource = \"module.wasm\"\n\
         [components.folder]\nsource = \"processes\"",
    );
    project.write("module.wasm", b"\0asm\x01\0\0\0");
    project.write("processes/a.yaml", calling("a", "missing.anything"));
    project.write("processes/b.yaml", calling("b", "probe.ecco"));
    let found = project.diagnostics().await;
    assert_each_has(
        &found,
        &[
            "sprag.toml:3:1 unknown key `stat`",
            "missing.wasm does not exist | run `sprag build`",
            "sprag.toml:8:10 the component `text` cannot be loaded: the file is not WebAssembly",
            "sprag.toml:10:10 the component `module` cannot be loaded: the file is a core WebAssembly module",
            "it is not a file",
            "processes/b.yaml:2:17 unknown activity `probe.ecco` | did you mean `probe.echo`?",
        ],
    );
    let Err(Error::Project(refused)) = project.builder().open().await else { panic!() };
    assert_eq!(refused.iter().map(brief).collect::<Vec<_>>(), found);
    assert!(!project.path(".sprag/store.redb").exists());
}

#[tokio::test]
async fn engines_share_a_sandbox_and_nothing_else() {
    let open = async |state: &[&str]| {
        let grants = Grants { state: state.iter().map(|bucket| bucket.to_string()).collect(), ..Grants::default() };
        let builder = in_memory().component("probe", fs::read(sprag_test_guests::probe()).unwrap(), grants);
        builder.sandbox(SANDBOX.clone()).process("p.yaml", calling("p", "probe.increment")).open().await.unwrap()
    };
    let input = json!({"bucket": "counts", "key": "a"});
    let (first, second, ungranted) = (open(&["counts"]).await, open(&["counts"]).await, open(&[]).await);
    for engine in [first, second] {
        assert_eq!(engine.run::<i64>("p", &input).await.unwrap(), 1);
    }
    assert_eq!(fault_of(&ungranted, "p", input).await.name, "denied");
}

const LATER: &str = r#"
process: later
steps:
  - receive: { channel: go, key: "${instance.id}" }
  - { call: probe.setting, with: { name: region }, into: region }
  - { call: text.shout, with: "${region}", into: region }
output: ${region}
"#;

fn with_shout(project: &Folder) -> sprag::Builder {
    project.builder().pure_activity("text.shout", |_, text: String| async move { Ok(text.to_uppercase()) })
}

async fn finish(engine: &Engine, id: &str) -> Instance {
    engine.send("go", Json::NULL, Envelope { key: Some(id.into()), ..Envelope::default() }).await.unwrap();
    let instance = engine.instance(id, PATIENCE).await.unwrap();
    engine.close(PATIENCE).await.unwrap();
    instance
}

#[tokio::test]
async fn an_old_version_has_the_current_grants_or_else_the_last() {
    let project = Folder::with_probe("settings.region = \"first\"");
    let engine = with_shout(project.write("processes/p.yaml", LATER)).open().await.unwrap();
    for id in ["a", "b", "c"] {
        engine.start("later", Json::NULL, Start { id: Some(id.into()), ..Start::default() }).await.unwrap();
    }
    engine.close(PATIENCE).await.unwrap();

    // Nothing is deployed, and no file but `sprag.toml` is read.
    project.write("processes/p.yaml", "broken: [").grant("settings.region = \"second\"");
    assert_eq!(finish(&with_shout(&project).open_as_stored().await.unwrap(), "a").await.output, "SECOND".into());

    project.write("processes/p.yaml", calling("other", "probe.echo")).grant("settings.region = \"third\"");
    assert_eq!(finish(&with_shout(&project).open().await.unwrap(), "b").await.output, "THIRD".into());

    fs::remove_file(project.path("probe.wasm")).unwrap();
    fs::remove_file(project.path("processes/p.yaml")).unwrap();
    let engine = with_shout(project.write("sprag.toml", "")).open().await.unwrap();
    assert!(engine.run::<Value>("later", &()).await.unwrap_err().to_string().contains("there is no process"));
    let last = finish(&engine, "c").await;
    assert_eq!((last.status, last.output), (Status::Completed, "THIRD".into()));
}

#[tokio::test]
async fn reading_compiles_nothing_and_unchanged_files_make_no_version() {
    let project = Folder::with_probe("");
    let start = async || {
        let engine = with_shout(&project).open().await.unwrap();
        let instance = engine.start("later", Json::NULL, Start::default()).await.unwrap();
        engine.close(PATIENCE).await.unwrap();
        instance
    };
    project.write("processes/p.yaml", LATER);
    let first = start().await;
    project.grant("settings.region = \"eu\"");
    assert_eq!(start().await.version, first.version);

    let reader = Engine::builder().project(project.path("")).open_as_stored().await.unwrap();
    assert_eq!(reader.instance(&first.id, Default::default()).await.unwrap().status, Status::Waiting);
    assert!(!project.path(".sprag/cache").exists());
}
