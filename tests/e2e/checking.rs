//! `check` and `build`.

use std::fs;

use serde_json::json;
use sprag_tests::{Project, Running, binary};

use crate::{ASK, ECHO};

#[test]
fn shows_modes_reasons_and_boundaries_and_leaves_nothing_behind() {
    let project = Project::new(&[ASK, ECHO]);
    project.sprag("check").exits(0).shows("ask: stateful, because - ask waits for a person ── commit ── ask: task");
    let report = project.json("check");
    let processes = report["processes"].as_array().unwrap().iter();
    let found: Vec<_> =
        processes.map(|process| json!([process["name"], process["mode"], process["because"]])).collect();
    assert_eq!(found, [json!(["ask", "stateful", ["ask"]]), json!(["echo", "stateless", []])]);
    assert!(!project.path(".sprag").exists());
}

#[test]
fn reports_every_error_at_once() {
    let misspelt = "process: a\nvariables: { total: 1 }\noutput: ${totl}";
    let unfit = "process: b\nsteps:\n  - { call: probe.sleep, with: { ms: soon } }\n  - { call: probe.ecko }";
    let project = Project::new(&[misspelt, unfit]).with_probe();
    let checked = project.sprag("check");
    checked.refuses("3 errors").says("processes/a.yaml:3:11").says("output: ${totl}").says("did you mean `total`?");
    checked.says("processes/b.yaml:3:").says("did you mean `probe.echo`?");
    let report = project.sprag("check --json").exits(2).json();
    let first = report["diagnostics"].as_array().unwrap().iter().find(|found| found["severity"] == "error").unwrap();
    assert_eq!([&first["line"], &first["column"]], [3, 11]);
}

#[test]
fn finds_the_project_and_files_from_the_folder_that_it_is_given() {
    let (project, elsewhere) = (Project::new(&[ECHO]), Project::new(&[]));
    project.write("input.json", "7");
    let dir = project.dir().display();
    assert_eq!(elsewhere.sprag(&format!("-C '{dir}' run echo --input @input.json")).exits(0).json(), 7);
    elsewhere.sprag("-C nowhere check").refuses("nowhere");
    project.sprag("-C processes list").refuses("there is no sprag.toml in");
}

fn buildable(command: &str) -> Project {
    let component = |name| format!("[components.{name}]\nsource = 'built.wasm'\nbuild = '{command}'\n");
    let project = Project::new(&[ECHO]).with_probe().with_settings(&(component("a") + &component("b")));
    project.sprag("check").refuses("run `sprag build`");
    project
}

#[test]
fn runs_each_distinct_build_command_once_and_only_when_asked() {
    for (command, result) in [("build", ""), ("run echo --build --input 1", "1\n")] {
        let project = buildable("echo making; echo >> builds; cp probe.wasm built.wasm");
        project.sprag("run echo").exits(2);
        let mut from_elsewhere = project.program(binary());
        from_elsewhere.current_dir("/").arg("-C").arg(project.dir()).args(command.split(' '));
        assert_eq!(Running::start(&mut from_elsewhere).finish().exits(0).says("\nmaking\n").stdout, result);
        assert_eq!(fs::read_to_string(project.path("builds")).unwrap(), "\n");
    }
}

#[test]
fn a_build_that_fails_or_makes_no_component_is_an_error() {
    buildable("exit 7").sprag("run echo --build").exits(1).says("`build` command of `a` failed: exit status: 7");
    buildable("echo text > built.wasm").sprag("build").refuses("not WebAssembly");
}
