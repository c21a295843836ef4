//! The `sprag` binary, as users run it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod archiving;
mod authoring;
mod backups;
mod bad_input;
mod checking;
mod cluster;
mod console;
mod documents;
mod endurance;
mod exposing;
mod fixtures;
mod limits;
mod messages;
mod observing;
mod operating;
mod outside;
mod people;
mod plugins;
mod printing;
mod running;
mod serving;
mod sessions;
mod state;
mod stopping;
mod testing;
mod versions;

use serde_json::Value;
use sprag_tests::Project;

/// Runs a test without a server, and again on a fresh project whose server is running.
fn both_ways(project: impl Fn() -> Project, test: impl Fn(&Project)) {
    eprintln!("without a server");
    test(&project());

    eprintln!("through the server");
    let project = project();
    let server = project.serve();
    test(&project);
    server.stop();
}

fn postgres_url() -> String {
    std::env::var("SPRAG_TEST_POSTGRES").expect("set SPRAG_TEST_POSTGRES, or use `-- --skip postgres`")
}

/// A `[store]` table with a namespace that no other test has.
fn own_namespace() -> String {
    format!("[store]\nnamespace = 'e2e_{}'", fastrand::u64(..))
}

/// One member of each item, which is text or missing.
fn column<'a>(items: &'a [Value], name: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[name].as_str().unwrap_or_default()).collect()
}

/// The id of an instance's one open task.
fn task_of(project: &Project, instance: &str) -> String {
    let tasks = project.items(&format!("task list --instance {instance}"));
    assert_eq!(tasks.len(), 1, "{tasks:?}");
    tasks[0]["id"].as_str().unwrap().into()
}

const ECHO: &str = "
process: echo
output: ${input}
";

const LISTEN: &str = "
process: listen
steps:
  - { id: hear, receive: { channel: news, key: '${instance.id}' }, into: heard }
output: ${heard}
";

const ASK: &str = "
process: ask
steps:
  - id: ask
    task: { title: Well?, for: clerks, form: { type: boolean } }
    into: answer
output: ${answer}
";

/// Stops at `divide` if its input is 0.
const DIVIDE: &str = "
process: divide
variables: { by: '${input}' }
steps:
  - { id: divide, set: { result: '${12 / by}' }, on-fault: stop }
output: ${result}
";
