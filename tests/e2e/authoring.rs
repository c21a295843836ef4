//! An author's loop: `new`, `build`, `test`, `run`, `serve --watch` and `schema`.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};
use sprag_tests::{Project, Running, eventually};

use crate::documents::root;

/// A new project outside the checkout, in the folder `it`.
fn new(language: &str) -> Project {
    let outside = Project::new(&[]);
    fs::remove_file(outside.path("sprag.toml")).unwrap();
    outside.sprag(&format!("new it --lang {language}")).exits(0).says("sprag build");
    Project::share_compiled_code(&outside.path("it"));
    outside
}

fn build(project: &Project) -> Command {
    let mut build = project.command("-C it build");
    for (name, value) in sprag_test_guests::cargo().get_envs() {
        _ = if let Some(value) = value { build.env(name, value) } else { build.env_remove(name) };
    }
    build
}

fn works_with_no_edits(language: &str, tool: &str, advice: &str) {
    let project = new(language);
    project.sprag("-C it run hello").exits(2).says("sprag build");

    // A system with no toolchain.
    fs::create_dir(project.path("bin")).unwrap();
    for program in ["sh", "dirname"] {
        symlink(format!("/usr/bin/{program}"), project.path("bin").join(program)).unwrap();
    }
    let mut bare = build(&project);
    Running::start(bare.env("PATH", project.path("bin")).env_remove("WASI_SDK_PATH"))
        .finish()
        .exits(1)
        .says(tool)
        .says(advice);

    Running::start(&mut build(&project)).finish().exits(0);
    assert_eq!(project.sprag("-C it check").exits(0).stderr, "");
    project.sprag("-C it test").exits(0).shows("2 passed, 0 failed");
    for visits in [1, 2] {
        assert_eq!(
            project.sprag("-C it run hello").exits(0).json(),
            json!({ "text": "Hello, world!", "visits": visits })
        );
    }
}

#[test]
fn a_new_project_in_rust_works() {
    works_with_no_edits("rust", "Rust is not installed", "sh.rustup.rs");
}

#[test]
fn a_new_project_for_python_toolchains_works() {
    works_with_no_edits("python", "Python 3 is not installed", "apt-get install python3-venv");
}

#[test]
fn a_new_project_for_javascript_toolchains_works() {
    works_with_no_edits("js", "Node.js 20 or later is not installed", "apt-get install npm");
}

#[test]
fn a_new_project_for_c_toolchains_works() {
    works_with_no_edits("C", "clang for WebAssembly is not installed", "apt-get install clang-19");
}

#[test]
fn new_replaces_nothing() {
    let project = Project::new(&[]);
    project.sprag("new .").refuses("is not empty");
    assert_eq!(fs::read(project.path("sprag.toml")).unwrap(), b"");
}

#[test]
fn a_panic_shows_its_message_and_backtrace() {
    let project = Project::new(&["process: p\nsteps: [{ call: it.crash }]"]);
    let project = project.with_component("it", &sprag_test_guests::Language::Rust.guest("conformance"), &["a"]);
    project.sprag("run p").exits(1).says("the fuse is lit\n    at conformance::explode\n");
}

#[test]
fn watching_rebuilds_and_redeploys_and_survives_mistakes() {
    let say =
        |text: &str| format!("process: say\nsteps: [{{ call: it.echo, with: {text}, into: it }}]\noutput: ${{it}}");
    let project = Project::new(&[&say("one")]).with_settings(
        "[components.it]\nsource = 'it.wasm'\nbuild = 'echo >> .builds; date +%N > litter; cp source it.wasm'",
    );
    Project::share_compiled_code(project.dir());
    project.write("source", fs::read(sprag_test_guests::probe()).unwrap());
    let server = project.serve_with("--watch");
    let said = || server.client().post("/v1/processes/say/instances", &Value::Null).body["output"].take();
    let builds = || fs::read(project.path(".builds")).unwrap().len();
    // The first build's litter could have been an edit.
    eventually("a second build shows that it was not", || builds() == 2);
    for text in ["two", "three"] {
        project.write_process(&say(text));
        eventually("the change is deployed", || said() == text);
    }
    assert_eq!(builds(), 2);

    project.write_process(&say("'${nope}'"));
    eventually("the mistake is shown", || server.log().contains("unknown name `nope`"));
    assert_eq!(said(), "three");
    project.write_process(&say("a").replace("echo", "shout"));
    project.write("source", fs::read(sprag_test_guests::Language::Rust.guest("conformance")).unwrap());
    eventually("the new component is deployed", || said() == "a!");
    server.stop();
}

fn schema(kind: &str) -> sprag_definition::Schema {
    let text = Project::new(&[]).sprag(&format!("schema {kind}")).exits(0).stdout.clone();
    sprag_definition::Schema::compile(&text.parse().unwrap()).unwrap()
}

fn blocks(language: &str) -> Vec<String> {
    let paths = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.is_file()).map(|page| fs::read_to_string(page).unwrap());
    let each = |page: String| {
        page.split("```").filter_map(|block| Some(block.strip_prefix(language)?.into())).collect::<Vec<_>>()
    };
    pages.flat_map(each).collect()
}

#[test]
fn the_schema_of_processes_takes_the_manuals_and_no_misplaced_key() {
    let schema = schema("process");
    let read = |text: &str| {
        let source = sprag_definition::Source { path: "it.yaml".into(), text: text.into() };
        sprag_definition::Data::read(&source, Some(&schema), &Default::default()).map(drop)
    };
    let examples: Vec<_> = blocks("yaml\n").into_iter().filter(|block| block.starts_with("process:")).collect();
    assert!(examples.len() > 15);
    examples.iter().for_each(|example| assert_eq!(read(example), Ok(()), "{example}"));
    for step in [
        "{ cal: a.b }",
        "{ set: { a: 1 }, with: 1 }",
        "{ call: a.b, commit: later }",
        "{ scope: [{ wait: 1s, into: a }] }",
    ] {
        assert!(read(&format!("process: p\nsteps: [{step}]")).is_err(), "{step}");
    }
    let steps = schema.source().to::<Value>().unwrap()["definitions"].take();
    for key in steps["kinds"]["anyOf"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|kind| kind["propertyNames"]["enum"].as_array().unwrap())
    {
        assert!(steps["step"]["properties"][key.as_str().unwrap()]["description"].is_string(), "{key}");
    }
}

#[test]
fn the_schema_of_settings_has_the_keys_that_check_knows() {
    /// Gives `check` each key of a table, and one more, which has it list the keys that it knows.
    fn compare(table: &str, schema: &Value) {
        if schema["additionalProperties"].is_object() {
            return compare(&format!("{table}any."), &schema["additionalProperties"]);
        }
        let Some(keys) = schema["properties"].as_object() else { return };
        let said = Project::new(&[]).with_settings(&format!("{table}zzzzzzzzzzzz = 1")).sprag("check").stderr;
        let known = said.lines().find(|line| line.contains("help: the keys")).expect(&said);
        let mut known: Vec<_> = known.split('`').skip(1).step_by(2).collect();
        known.sort();
        assert_eq!(keys.keys().collect::<Vec<_>>(), known, "{table}");
        keys.iter().for_each(|(key, inner)| compare(&format!("{table}{key}."), inner));
    }
    compare("", &schema("config").source().to().unwrap());
}

#[test]
fn the_manual_shows_each_new_plugin() {
    for (language, file) in [("python", "python/plugin.py"), ("ts", "js/plugin.ts"), ("c", "c/plugin.c")] {
        let plugin = fs::read_to_string(root().join("host/cli/template").join(file)).unwrap();
        assert_eq!(blocks(&format!("{language}\n")), [plugin]);
    }
}

#[test]
fn the_manuals_tests_grants_and_snippet_do_as_it_says() {
    let example = |language, start| blocks(language).into_iter().find(|block| block.starts_with(start)).unwrap();
    let processes =
        ["process: refund\nsteps:\n  - id", "process: charge", "process: invoice"].map(|it| example("yaml\n", it));
    let project = Project::new(&processes.each_ref().map(String::as_str)).with_env("SHOP_KEY", "hunter2");
    let project =
        project.with_settings(&(example("toml\n", "[components.web]") + &example("toml\n", "[components.erp]")));
    Project::share_compiled_code(project.dir());
    let invoice = project.sprag(r#"run invoice --input '{"lines": [{"price": 50, "count": 2}]}'"#);
    assert_eq!((invoice.json(), &*invoice.stderr), (json!({ "total": 100, "tax": 19, "notes": ["1 lines"] }), ""));

    let tests = example("yaml\n", "- name: pays");
    let declined = "- { process: charge, input: { cents: 1 }, mocks: { web.request: { fault: { name: http-402, data: { body: 7 } } } }, \
                    expect: { output: { declined: 7 } } }";
    project.write("tests/refund.yaml", tests.clone() + declined);
    project.sprag("test").exits(0).shows("3 passed");
    project.write("tests/refund.yaml", tests.replace("output: { by: grace }", "output: { by: ada }"));
    project.sprag("test").exits(1).says(&example("text\n", "error: output.by"));
}
