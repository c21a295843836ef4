//! Bad input gets status 2, with the cause and the place, and changes nothing.

use sprag_tests::Project;

use crate::{ASK, DIVIDE, ECHO, LISTEN, both_ways, task_of};

/// Asserts that a command is refused with all these words, and leaves the store's bytes as they were.
#[track_caller]
fn refused(project: &Project, command: &str, words: &[&str]) {
    let before = project.store_bytes();
    let outcome = project.sprag(command);
    words.iter().for_each(|words| _ = outcome.refuses(words));
    assert!(project.store_bytes() == before, "`{command}` has changed the store");
}

#[test]
fn a_file_that_is_no_plugin() {
    let files = [
        (b"<html>".to_vec(), "not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "a core WebAssembly module, not a component; in Rust, build it with"),
        (wat::parse_str("(component)").unwrap(), "for another world"),
        (std::fs::read(sprag_test_guests::probe()).unwrap()[..50_000].to_vec(), "damaged or incomplete"),
    ];
    let (used, fresh) = (Project::new(&[ECHO]).with_probe(), Project::new(&[ECHO]).with_probe());
    used.sprag("run echo").exits(0);
    for project in [&used, &fresh] {
        for (bytes, cause) in &files {
            project.write("probe.wasm", bytes);
            for command in ["check", "run echo", "serve --listen 127.0.0.1:0"] {
                refused(project, command, &[cause, "sprag.toml:2:"]);
            }
        }
    }
    assert_eq!(fresh.store_bytes(), None);
}

#[test]
fn a_store_that_another_process_holds() {
    let holder = Project::new(&[]).on_redb();
    let _server = holder.serve();
    let store = holder.path(".sprag/store.redb").display().to_string();
    let other = Project::new(&[ECHO]).with_env("SPRAG_STORE", &store);
    let before = holder.store_bytes();
    for command in ["run echo", "list", "state set a b 1", "send news", "serve --listen 127.0.0.1:0"] {
        other.sprag(command).refuses("in use by another process").says(&store);
    }
    holder.sprag("serve --listen 127.0.0.1:0").refuses("in use by another process");
    assert!(holder.store_bytes() == before);
    holder.sprag("list").exits(0);
}

#[test]
fn a_store_that_is_damaged_or_newer_or_a_file_that_is_none() {
    let project = Project::new(&[ECHO]).on_redb();
    project.sprag("run echo").exits(0);
    let commands = ["run echo", "list", "state set a b 1", "resume", "serve --listen 127.0.0.1:0"];
    let whole = project.store_bytes().unwrap();
    project.write(".sprag/store.redb", &whole[..whole.len() / 2]);
    commands.iter().for_each(|command| refused(&project, command, &["is damaged", "store.redb"]));
    project.write(".sprag/store.redb", whole);
    sprag::RedbStore::open(project.path(".sprag/store.redb")).unwrap().set_format(999).unwrap();
    commands.iter().for_each(|command| refused(&project, command, &["format 999", "upgrade Sprag", "store.redb"]));
    project.write(".sprag/store.redb", "Someone's notes.\n".repeat(1000));
    commands.iter().for_each(|command| refused(&project, command, &["not a Sprag store", "store.redb"]));
}

#[test]
fn a_broken_project() {
    let project = Project::new(&[ECHO]);
    project.sprag("run echo").exits(0);
    project.write("processes/bad.yaml", "process: bad\nstesp: []\n");
    refused(&project, "run echo", &["processes/bad.yaml:2:1", "did you mean `steps`?"]);
    project.write("sprag.toml", "[node]\nresidnet = 1\n");
    refused(&project, "list", &["sprag.toml:2:1", "did you mean `resident`?"]);
}

#[test]
fn bad_arguments() {
    both_ways(
        || Project::new(&[ECHO]).with_settings("[limits]\nvalue-size = '1 KiB'"),
        |project| {
            project.sprag("run echo").exits(0);
            project.write("comma.json", "{\n  \"a\": 1,\n}");
            project.write("latin.json", b"[\n\"Zo\xeb\"]");
            project.write("large.json", format!("{:?}", "x".repeat(2000)));
            project.write("huge.json", format!("{:?}", "x".repeat(20 << 20)));
            project.write("deep.json", "[".repeat(100_000));
            let cases: [(&str, &[&str]); 19] = [
                ("run ecko", &["did you mean `echo`?"]),
                ("run echo --input {", &["--input is not valid JSON", "line 1 column 1"]),
                ("run echo --input ''", &["--input is not valid JSON"]),
                ("run echo --input -", &["standard input is not valid JSON"]),
                ("run echo --input comma.json", &["an @ before its name"]),
                ("run echo --input @comma.json", &["comma.json is not valid JSON", "line 3"]),
                ("run echo --input @latin.json", &["latin.json", "line 2 is not UTF-8"]),
                ("run echo --input @missing.json", &["cannot read", "missing.json"]),
                ("run echo --input @large.json", &["limits.value-size"]),
                ("run echo --input @huge.json", &["limits.value-size"]),
                ("run echo --input @deep.json", &["deep.json nests more than"]),
                ("run echo --id ''", &["the id is empty"]),
                ("run echo --wait 5", &["--wait", "a number and a unit"]),
                ("state set a b text", &["the value is not valid JSON", "quotes"]),
                ("show nobody", &["no instance `nobody`"]),
                ("list --status asleep", &["waiting"]),
                ("list --cursor nonsense", &["cursor"]),
                ("task list --group clerks", &["--user"]),
                ("list --server ftp://127.0.0.1", &["--server needs a URL"]),
            ];
            cases.iter().for_each(|(command, words)| refused(project, command, words));
        },
    );
}

#[test]
fn an_answer_that_fails_its_form() {
    both_ways(
        || Project::new(&[ASK]),
        |project| {
            project.sprag("run ask --id a").exits(3);
            let task = task_of(project, "a");
            refused(project, &format!("task complete {task} --answer 7"), &["the answer", "boolean"]);
            assert_eq!(project.json(&format!("task complete {task} --answer true"))["output"], true);
            refused(project, &format!("task complete {task} --answer false"), &["no open task"]);
        },
    );
}

#[test]
fn a_repair_that_does_not_fit() {
    both_ways(
        || Project::new(&[DIVIDE, LISTEN]),
        |project| {
            project.sprag("run listen --id l").exits(3);
            project.sprag("run divide --id d --input 0").exits(1);
            let before = ["show d", "history d", "show l", "history l"].map(|command| project.json(command));
            refused(project, "repair l skip", &["no step of it is stopped"]);
            refused(project, "repair d skip --step other", &["not stopped", "`divide`"]);
            refused(project, "repair d skip --result 1", &["only with the action `complete`"]);
            refused(project, r#"repair d retry --variables '{"bi": 1}'"#, &["`bi`"]);
            refused(project, "repair d retry --variables [1]", &["--variables is a list"]);
            refused(project, "reprocess l", &["only a failed one"]);
            assert_eq!(["show d", "history d", "show l", "history l"].map(|command| project.json(command)), before);
        },
    );
}

#[test]
fn a_move_that_cannot_be_made() {
    let project = Project::new(&[LISTEN, ECHO]);
    project.sprag("run listen --id l").exits(3);
    let before = ["show l", "history l"].map(|command| project.json(command));
    project.write_process("process: listen\nsteps: [{ id: doze, wait: 1h }]");
    // This much does store the new version.
    project.sprag("migrate l").refuses("`hear`");
    refused(&project, "migrate l", &["cannot be moved", "`hear`"]);
    assert_eq!(["show l", "history l"].map(|command| project.json(command)), before);
    project.sprag("send news --key l --data 1").exits(0);
    assert_eq!(project.json("show l")["output"], 1);
}
