//! Looking at instances, and what operators do to them.

use serde_json::json;
use sprag_tests::Project;

use crate::{DIVIDE, ECHO, LISTEN, both_ways, column};

#[test]
fn shows_and_lists_instances_and_their_history() {
    both_ways(
        || Project::new(&[DIVIDE, LISTEN]),
        |project| {
            project.sprag("run divide --id good --input 4").exits(0);
            project.sprag("run divide --id bad --input 0").exits(1);
            project.sprag("run listen --id patient").exits(3);
            assert_eq!(column(&project.items("list"), "id"), ["patient", "bad", "good"]);
            assert_eq!(column(&project.items("list --process divide --status Stopped"), "id"), ["bad"]);
            project.sprag("list").exits(0).shows("ID PROCESS STATUS STARTED FAULT patient listen waiting");
            project.sprag("show bad").exits(0).shows("at divide: stopped, expression").shows("variable by = 0");
            project.sprag("history bad").exits(0).shows("divide faulted expression:");
            assert_eq!(column(&project.items("history good"), "step")[0], "divide");
        },
    );
}

#[test]
fn json_is_what_the_api_gives() {
    let project = Project::new(&[LISTEN, ECHO]);
    project.sprag("run echo --id e").exits(0);
    project.sprag("run listen --id l").exits(3);
    let routes = [("show l", "/l"), ("history l", "/l/history"), ("list", ""), ("list --limit 1", "?limit=1")];
    let printed = routes.map(|(command, _)| project.json(command));
    let server = project.serve();
    assert_eq!(routes.map(|(_, route)| server.client().get(&format!("/v1/instances{route}")).is(200)), printed);
}

#[test]
fn repairs_in_all_four_ways() {
    let call = "
process: call
steps: [{ id: nap, call: probe.sleep, with: '${input}', into: result, on-fault: stop }]
output: ${result}";
    both_ways(
        || Project::new(&[DIVIDE, call]).with_probe(),
        |project| {
            project.sprag("run divide --id d --input 0").exits(1);
            project.sprag("repair d retry").exits(1).shows("status stopped").says("sprag repair d");
            assert_eq!(project.json(r#"repair d retry --step divide --variables '{"by": 3}'"#)["output"], 4);

            let repairs = [
                (r#"retry --input '{"ms": 1}'"#, 0, "completed", json!(null)),
                ("complete --result -7", 0, "completed", json!(-7)),
                ("skip", 0, "completed", json!(null)),
                ("fail", 1, "failed", json!(null)),
            ];
            for (id, (repair, exit, status, output)) in repairs.into_iter().enumerate() {
                project.sprag(&format!("run call --id {id}")).exits(1);
                let instance = project.sprag(&format!("repair {id} {repair} --json")).exits(exit).json();
                assert_eq!((&instance["status"], &instance["output"]), (&json!(status), &output), "{repair}");
            }
        },
    );
}

#[test]
fn reprocesses_from_the_last_checkpoint() {
    let picky = "
process: picky
mode: stateful
steps:
  - { call: probe.increment, with: { bucket: data, key: runs }, into: runs }
  - { call: probe.increment, with: { bucket: data, key: broken } }
output: ${runs}";
    both_ways(
        || Project::new(&[picky]).with_probe(),
        |project| {
            project.sprag("state set data broken true").exits(0);
            project.sprag("run picky --id p").exits(1);
            project.sprag("reprocess p").exits(1).shows("status failed");
            project.sprag("state delete data broken").exits(0);
            assert_eq!(project.json("reprocess p")["output"], 1);
        },
    );
}

#[test]
fn a_suspended_instance_keeps_its_events_until_it_is_resumed() {
    both_ways(
        || Project::new(&[LISTEN]),
        |project| {
            project.sprag("run listen --id l").exits(3);
            assert_eq!(project.json("suspend l")["status"], "suspended");
            project.sprag("send news --key l --data 1").exits(0);
            project.sprag("resume").exits(3).shows("l listen suspended");
            assert_eq!(project.sprag("resume l").exits(0).json(), 1);
        },
    );
}

const UNDOABLE: &str = "
process: undoable
steps:
  - call: probe.set
    with: { bucket: data, key: '${instance.id}', value: done }
    undo: [{ call: probe.set, with: { bucket: data, key: '${instance.id}', value: undone } }]
  - run: listen
";

#[test]
fn cancel_undoes_and_terminate_does_not() {
    for recover in [true, false] {
        both_ways(
            || {
                Project::new(&[UNDOABLE, LISTEN])
                    .with_probe()
                    .with_settings(&format!("[recovery]\nrecover = {recover}"))
            },
            |project| {
                for (command, status, value) in [("cancel", "cancelled", "undone"), ("terminate", "terminated", "done")]
                {
                    project.sprag(&format!("run undoable --id {command}")).exits(3);
                    assert_eq!(project.json(&format!("{command} {command}"))["status"], status);
                    assert_eq!(project.json(&format!("state get data {command}")), value);
                    sprag_tests::eventually("its child has ended too", || {
                        project.items(&format!("list --status {status}")).len() == 2
                    });
                    project.sprag(&format!("resume {command}")).exits(1).says(status);
                }
            },
        );
    }
}

#[test]
fn an_instance_does_not_run_before_it_is_ended_or_suspended() {
    let overdue = "process: overdue\nsteps: [{ wait: 2s }, { notify: { to: ada, title: Too late } }]";
    let projects = ["suspend", "cancel", "terminate"].map(|command| {
        let project = Project::new(&[overdue]);
        project.sprag("run overdue --id o --wait 1s").exits(3);
        (command, project)
    });
    std::thread::sleep(std::time::Duration::from_secs(2));
    for (command, project) in projects {
        project.sprag(&format!("{command} o")).exits(0);
        assert!(project.items("inbox --user ada").is_empty(), "{command}");
    }
}
