//! `run` and `resume`: what they print, when they return, and with which status.

use std::fs::{self, File};

use serde_json::json;
use sprag_tests::{Project, Running, Signal, eventually};

use crate::{ASK, DIVIDE, ECHO, LISTEN, both_ways, column, task_of};

const NAP: &str = "
process: nap
steps: [{ id: nap, wait: '${input}' }]
output: rested
";

const FAIL: &str = "
process: fail
steps: [{ raise: { name: no-luck, message: not today } }]
";

#[test]
fn prints_the_output_or_the_instance() {
    both_ways(
        || Project::new(&[ECHO]),
        |project| {
            let ran = project.sprag(r#"run echo --input '{"a": [1, 2]}'"#);
            assert_eq!((&*ran.exits(0).stdout, &*ran.stderr), ("{\"a\":[1,2]}\n", ""));
            let instance = project.json("run echo --input -5");
            assert_eq!([&instance["status"], &instance["mode"]], ["completed", "stateless"]);
            assert_eq!(instance["output"], -5);
        },
    );
}

#[test]
fn keeps_every_digit() {
    both_ways(
        || Project::new(&[ECHO]),
        |project| {
            let numbers = "[123456789012345678901234567890,9007199254740993,0.10000000000000000001]";
            project.sprag(&format!("run echo --id big --input {numbers}")).exits(0).shows(numbers);
            project.sprag("show big").shows(numbers);
            project.sprag("show big --json").shows(numbers);
        },
    );
}

#[test]
fn reads_input_as_people_save_it() {
    let project = Project::new(&[ECHO]);
    let text = "\u{feff}{\r\n\t\"name\": \"Zoë\"\r\n}\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        project.write("in put.json", &bytes);
        assert_eq!(project.sprag("run echo --input '@in put.json'").json(), json!({ "name": "Zoë" }));
        assert_eq!(project.start("run echo --input -").fed(&bytes).finish().json(), json!({ "name": "Zoë" }));
    }
    project.write("pasted.json", "{\n\u{a0}\"name\": 1}");
    project.sprag("run echo --input @pasted.json").refuses("line 2 column 1; this line has a no-break");
}

#[test]
fn no_input_is_null_or_else_an_empty_map() {
    let optional = "process: optional\ninput: { type: object }\noutput: ${input}";
    let needy = "process: needy\ninput: { type: object, required: [sku] }\noutput: ${input}";
    both_ways(
        || Project::new(&[ECHO, optional, needy]),
        |project| {
            assert_eq!(project.sprag("run echo").exits(0).json(), json!(null));
            for _ in 0..2 {
                assert_eq!(project.sprag("run optional --id once").exits(0).json(), json!({}));
            }
            project.sprag("run optional --input null").refuses("object");
            project.sprag("run needy").refuses("\"sku\" is a required property");
        },
    );
}

#[test]
fn an_id_makes_it_safe_to_repeat() {
    let count = "
process: count
steps: [{ call: probe.increment, with: { bucket: data, key: n }, into: n }]
output: ${n}";
    both_ways(
        || Project::new(&[count, ECHO]).with_probe(),
        |project| {
            let outputs =
                ["a", "a", "b/ü ?&#", "b/ü ?&#"].map(|id| project.sprag(&format!("run count --id '{id}'")).json());
            assert_eq!(outputs, [1, 1, 2, 2]);
            assert_eq!(project.json("show 'b/ü ?&#'")["output"], 2);
            project.sprag("run echo --id a").refuses("taken by an instance of `count`");
            project.sprag("run count --id a --input 1").refuses("another input");
        },
    );
}

#[test]
fn exits_with_1_when_the_instance_fails_or_stops() {
    both_ways(
        || Project::new(&[FAIL, DIVIDE]),
        |project| {
            assert_eq!(project.sprag("run fail").exits(1).says("no-luck: not today").says("rolled back").stdout, "");
            assert_eq!(project.sprag("run fail --json").exits(1).json()["fault"]["name"], "no-luck");
            project.sprag("run fail --id f").exits(1).says("sprag reprocess f");
            project.sprag("run divide --id d --input 0").exits(1).says("stopped at divide").says("sprag repair d");
            project.sprag("resume d").exits(1);
        },
    );
}

/// Were any of these to use its `--wait`, the test would take a day.
#[test]
fn exits_with_3_at_once_when_the_instance_cannot_move_in_time() {
    let parent = "process: parent\nsteps: [{ run: ask }]";
    both_ways(
        || Project::new(&[ASK, LISTEN, NAP, parent]),
        |project| {
            project.sprag(r#"run nap --id sooner --input '"12h"' --wait 0s"#).exits(3);
            let asked = project.sprag("run ask --id a --wait 1d");
            asked.exits(3).says("Instance a of ask").says(&format!("sprag task complete {}", task_of(project, "a")));
            assert_eq!(asked.stdout, "");
            project.sprag("run listen --wait 1d").exits(3).says("waiting at hear").says("sprag send");
            project.sprag(r#"run nap --input '"2d"' --wait 1d"#).exits(3).says("is due at");
            project.sprag("run parent --wait 1d").exits(3).says("of parent is waiting").says("sprag task complete");
            assert_eq!(project.sprag("resume a --wait 1d --json").exits(3).json()["active"][0]["step"], "ask");
        },
    );
}

#[test]
fn waits_for_timers_that_are_due_in_time_in_children_too() {
    let parent = "process: parent\nsteps: [{ run: nap, with: 400ms, into: woke }]\noutput: ${woke}";
    both_ways(
        || Project::new(&[NAP, parent]),
        |project| {
            assert_eq!(project.sprag(r#"run nap --input '"400ms"'"#).exits(0).json(), "rested");
            assert_eq!(project.sprag("run parent").exits(0).json(), "rested");
        },
    );
}

#[test]
fn prints_the_reply_if_there_is_no_output() {
    let processes = [
        "process: only\nsteps: [{ reply: early }, { wait: 200ms }]",
        "process: both\nsteps: [{ reply: early }, { wait: 200ms }]\noutput: late",
        "process: waits\nsteps: [{ reply: early }, { receive: { channel: never } }]",
    ];
    both_ways(
        || Project::new(&processes),
        |project| {
            assert_eq!(project.sprag("run only").exits(0).json(), "early");
            assert_eq!(project.sprag("run both").exits(0).json(), "late");
            assert_eq!(project.sprag("run waits").exits(3).json(), "early");
        },
    );
}

#[test]
fn runs_what_it_has_started_before_it_closes() {
    let starter = "process: starter\nsteps: [{ start: slow }]";
    let slow = "process: slow\nsteps: [{ call: probe.sleep, with: { ms: 300 } }]";
    let project = Project::new(&[starter, slow]).with_probe();
    project.sprag("run starter").exits(0);
    assert_eq!(column(&project.items("list --process slow"), "status"), ["completed"]);
}

#[test]
fn work_that_outlasts_the_wait_is_resumed_later() {
    let slow = "
process: slow
mode: stateful
steps:
  - { call: probe.sleep, with: { ms: 1500 } }
  - { call: probe.increment, with: { bucket: data, key: n }, into: n }
output: ${n}";
    both_ways(
        || Project::new(&[slow]).with_probe(),
        |project| {
            project.sprag("run slow --id s --wait 50ms").exits(3).says("sprag resume s");
            assert_eq!(project.sprag("resume s").exits(0).json(), 1);
            assert_eq!(project.sprag("resume s").exits(0).json(), 1);
        },
    );
}

#[test]
fn resume_without_an_id_runs_everything_and_lists_what_is_left() {
    let late_failure = "process: doomed\nsteps: [{ wait: 1s }, { raise: doom }]";
    let project = Project::new(&[NAP, LISTEN, late_failure]);
    assert_eq!(project.json("resume"), json!({ "items": [], "next": null }));
    for id in ["a", "b"] {
        project.sprag(&format!(r#"run nap --id {id} --input '"1s"' --wait 0s"#)).exits(3);
    }
    assert_eq!(project.sprag("resume").exits(0).stdout, "");
    assert_eq!(column(&project.items("list"), "status"), ["completed"; 2]);

    project.sprag("run listen --id l").exits(3);
    project.sprag("run doomed --id d --wait 0s").exits(3);
    project.sprag("resume").exits(1).shows("d doomed failed").shows("l listen waiting");
    assert!(!project.sprag("resume").exits(3).stdout.contains("doomed"));

    let _server = project.serve();
    project.sprag("resume").exits(3).shows("l listen waiting");
}

#[test]
fn commands_that_only_read_run_nothing() {
    let project = Project::new(&[NAP]);
    project.sprag(r#"run nap --id n --input '"2s"' --wait 1s"#).exits(3);
    std::thread::sleep(std::time::Duration::from_secs(2));
    let before = project.store_bytes();
    for command in ["show n", "history n", "list", "task list", "inbox", "dead-letters", "state list a", "check"] {
        project.sprag(command).exits(0);
    }
    assert_eq!(project.json("show n")["status"], "waiting");
    assert!(project.store_bytes() == before);
}

#[test]
fn a_stateless_run_that_writes_nothing_leaves_the_store_file_untouched() {
    let look = "
process: look
steps:
  - { call: probe.sleep, with: { ms: 300 } }
  - { call: probe.get, with: { bucket: data, key: k }, into: value }
output: ${value}";
    both_ways(
        || Project::new(&[look, FAIL]).on_redb().with_probe(),
        |project| {
            project.sprag("state set data k 7").exits(0);
            project.sprag("run look").exits(0);
            let modified = || project.path(".sprag/store.redb").metadata().unwrap().modified().unwrap();
            let before = (project.store_bytes().unwrap(), modified());
            assert_eq!(project.sprag("run look").exits(0).json(), 7);
            project.sprag("run fail").exits(1);
            assert!((project.store_bytes().unwrap(), modified()) == before);
            assert!(project.items("list").is_empty());
        },
    );
}

/// Interrupts a command once its instance has logged `under way`, and returns the id that it then says to resume.
fn interrupt(project: &Project, command: &str) -> String {
    let log = File::create(project.path("log")).unwrap();
    let running = Running::from(project.command(command).stderr(log).spawn().unwrap());
    let log = || fs::read_to_string(project.path("log")).unwrap();
    eventually("the instance is under way", || log().contains("under way"));
    running.signal(Signal::INT);
    assert_eq!(running.finish().exit, Some(3), "{}", log());
    log().split("`sprag resume ").nth(1).and_then(|rest| rest.split('`').next()).unwrap().into()
}

#[test]
fn ctrl_c_loses_nothing_even_of_an_instance_in_memory() {
    for persistence in ["always", "never"] {
        let patient = format!(
            "process: patient
persistence: {persistence}
steps:
  - {{ call: probe.increment, with: {{ bucket: data, key: n }}, into: n }}
  - {{ call: probe.log, with: {{ message: under way }} }}
  - choice: [{{ receive: {{ channel: go }} }}, {{ wait: 1h }}]
output: ${{n}}"
        );
        let project = Project::new(&[&patient]).with_probe();
        let id = interrupt(&project, "run patient --wait 1d");
        project.sprag("send go").exits(0);
        assert_eq!(project.sprag(&format!("resume {id}")).exits(0).json(), 1);
    }
}

#[test]
fn ctrl_c_keeps_a_stateless_run_for_later() {
    let slow = "
process: slow
steps:
  - { call: probe.increment, with: { bucket: data, key: n }, into: n }
  - { call: probe.log, with: { message: under way } }
  - { call: probe.sleep, with: { ms: 3000 } }
output: ${n}";
    let project = Project::new(&[slow]).with_probe();
    let id = interrupt(&project, "run slow");
    assert_eq!(project.json("state get data n"), json!(null));
    assert_eq!(project.sprag(&format!("resume {id}")).exits(0).json(), 1);
}
