//! An instance stays on its version, until an operator moves it.

use std::fs;

use sprag_tests::Project;

use crate::{DIVIDE, both_ways, task_of};

fn greet(version: &str) -> String {
    format!(
        "process: greet
steps:
  - {{ id: hear, receive: {{ channel: go, key: '${{instance.id}}' }} }}
  - {{ id: ask, task: {{ title: Sure?, for: ada }} }}
  - {{ id: say, call: probe.echo, with: {version}, into: said }}
output: ${{said}}"
    )
}

fn finish(project: &Project, id: &str) -> serde_json::Value {
    project.sprag(&format!("send go --key {id}")).exits(0);
    project.sprag(&format!("resume {id}")).exits(3);
    project.json(&format!("task complete {}", task_of(project, id)))["output"].clone()
}

#[test]
fn an_instance_stays_on_its_version_when_the_files_change() {
    let project = Project::new(&[&greet("one")]).with_probe();
    let start = |id| project.sprag(&format!("run greet --id {id} --json")).exits(3).json()["version"].clone();
    let first = start("old");
    assert_eq!(start("moved"), first);
    project.write_process(&greet("two"));
    let second = start("new");
    assert_ne!(second, first);
    assert_eq!(project.json("migrate moved")["version"], second);
    assert_eq!(["old", "moved", "new"].map(|id| finish(&project, id)), ["one", "two", "two"]);
}

#[test]
fn an_instance_goes_on_when_the_files_are_broken_or_gone() {
    let breakages: [fn(&Project); 3] = [
        |project| project.write("processes/greet.yaml", "{{{"),
        |project| fs::remove_file(project.path("probe.wasm")).unwrap(),
        |project| {
            fs::remove_dir_all(project.path("processes")).and(fs::remove_file(project.path("probe.wasm"))).unwrap();
            project.write("sprag.toml", "");
        },
    ];
    for breakage in breakages {
        both_ways(
            || Project::new(&[&greet("one")]).with_probe(),
            |project| {
                project.sprag("run greet --id g").exits(3);
                breakage(project);
                assert_eq!(finish(project, "g"), "one");
            },
        );
    }
}

#[test]
fn send_warns_of_broken_files_or_refuses_if_nothing_waits() {
    let project = Project::new(&[&greet("one")]).with_probe();
    project.sprag("run greet --id g").exits(3);
    project.write("processes/broken.yaml", "{{{");
    project.sprag("send go").exits(0).says("processes/broken.yaml").says("the version in the store is used");
    project.sprag("terminate g").exits(0);
    project.sprag("send go").refuses("processes/broken.yaml");
}

#[test]
fn latest_deploys_the_files_first() {
    let fails = DIVIDE.replace("process: divide", "process: fails\nmode: stateful").replace(", on-fault: stop", "");
    let project = Project::new(&[DIVIDE, &fails]);
    project.sprag("run divide --id stopped --input 0").exits(1);
    project.sprag("run fails --id failed --input 0").exits(1);
    project.write_process(&DIVIDE.replace("12 / by", "12 / (by + 1)"));
    project.sprag("repair stopped retry").exits(1);
    assert_eq!(project.json("repair stopped retry --latest")["output"], 12);
    project.write_process(&fails.replace("12 / by", "12 / (by + 2)"));
    project.sprag("reprocess failed").exits(1);
    assert_eq!(project.json("reprocess failed --latest")["output"], 6);
}

#[test]
fn a_server_keeps_the_version_that_it_started_with() {
    let project = Project::new(&[&greet("one")]).with_probe();
    project.sprag("run greet --id moved").exits(3);
    project.write_process(&greet("two"));
    let _server = project.serve();
    project.write_process(&greet("three"));
    project.sprag("run greet --id new").exits(3);
    project.sprag("migrate moved").exits(0);
    assert_eq!(["moved", "new"].map(|id| finish(&project, id)), ["two", "two"]);
}
