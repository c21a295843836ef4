//! What earlier versions made, which this one must still run: see `tests/fixtures`.

use std::fs;

use serde_json::json;
use sprag_tests::{Client, Project, eventually};

use crate::{column, documents::root, task_of};

const GREET: &str = "
process: greet
steps: [{ call: greeter.greet, with: { name: '${input}' }, into: greeting }]
output: ${greeting}
";

#[test]
fn components_from_every_sdk_still_run() {
    let files: Vec<_> = fs::read_dir(root().join("tests/fixtures/components")).unwrap().flatten().collect();
    assert!(files.len() >= 4);
    for file in files {
        eprintln!("{}", file.file_name().display());
        let project = Project::new(&[GREET]).with_component("greeter", &file.path(), &["visits"]);
        for visits in [1, 2] {
            let greeting = project.sprag(r#"run greet --input '"Ada"'"#).exits(0).json();
            assert_eq!(greeting, json!({ "text": "Hello, Ada!", "visits": visits }));
        }
        project.sprag(r#"run greet --input '""'"#).exits(1).says("no-name").says("there is nobody to greet");
    }
}

#[test]
fn stores_from_every_version_still_open_whole_and_run() {
    let files: Vec<_> = fs::read_dir(root().join("tests/fixtures/stores")).unwrap().flatten().collect();
    assert!(!files.is_empty());
    for file in files {
        eprintln!("{}", file.file_name().display());
        let project = Project::new(&[]).on_redb();
        assert!(project.program("tar").arg("xf").arg(file.path()).status().unwrap().success());
        let finished = ["completed", "cancelled", "terminated"];
        for status in ["running", "waiting", "stopped", "suspended", "halted", "failed"].iter().chain(&finished) {
            assert_eq!(project.json(&format!("show {status}"))["status"], *status);
        }
        for id in ["archived", "completed"] {
            assert_eq!(project.json(&format!("show {id}"))["output"], json!([1, 12, 400, true, "news"]));
            assert_eq!(
                column(&project.items(&format!("history {id}")), "step").iter().filter(|it| **it == "greet").count(),
                1
            );
        }
        assert_eq!(project.json("state get visits undo"), 1);

        // The files are gone, and so is the component's. Each instance goes on with the version that it has.
        project.write("sprag.toml", "");
        let server = project.serve();
        project.sprag("resume suspended --wait 0s").exits(3);
        project.sprag(r#"repair stopped retry --variables '{"by": 12}'"#).exits(0);
        project.sprag("cancel failed").exits(0);
        assert_eq!(project.json("state get visits undo"), 2);
        let token = fs::read_to_string(project.path("token")).unwrap();
        let mut clerk = Client::new(server.address, token.trim());
        for (id, share) in [("running", 2), ("waiting", 6), ("stopped", 1), ("suspended", 4), ("halted", 3)] {
            eventually("it asks", || !project.items(&format!("task list --instance {id}")).is_empty());
            clerk.post(&format!("/v1/tasks/{}/complete", task_of(&project, id)), &json!(false)).is(200);
            let heard = if id == "running" { "kept" } else { "new" };
            if heard == "new" {
                project.sprag(&format!(r#"send news --key {id} --data '"new"'"#)).exits(0);
            }
            let instance = server.client().get(&format!("/v1/instances/{id}?wait=60s")).is(200);
            assert_eq!(instance["output"], json!([1, share, 400, false, heard]), "{id}");
        }
        server.stop();
    }
}
