//! Soft stops of the real server, under load.

use std::thread;

use serde_json::Value;
use sprag_tests::{Client, Project, Server, Signal, eventually};

/// Six transactions, each of which counts under the instance's id. With the input `true`, the second waits for a gate.
const WORK: &str = "
process: work
mode: stateful
steps:
  - for: n
    in: ${range(6)}
    steps:
      - transaction:
          - set: { open: '${!input || n != 1}' }
          - while: ${open != true}
            steps:
              - { call: probe.sleep, with: { ms: 20 } }
              - { call: probe.get, with: { bucket: data, key: gate }, into: open }
          - { call: probe.increment, with: { bucket: data, key: '${instance.id}' } }
";

const SLOW: &str = "
process: slow
steps: [{ call: probe.sleep, with: { ms: 25000 }, at-most-once: true }]
";

fn node(server: &Server) -> Value {
    server.client().get("/v1/node").is(200)
}

fn start(client: &mut Client, id: &str, wait: &str) -> Option<u16> {
    let (target, is_gated) = (format!("/v1/processes/work/instances?id={id}&wait={wait}"), id.starts_with("running"));
    client.send("POST", &target, &is_gated.to_string()).ok().map(|response| response.status)
}

/// `expected` is how many transactions these have committed when the server exits: those that are running at the
/// signal, those that have had a turn, those whose callers wait, and those that have not begun.
fn stop_under_load(completion: &str, drain: &str, expected: [u64; 4]) {
    // A turn is the boundary before the first transaction, and three transactions.
    let project = Project::new(&[WORK]).with_probe().with_settings(&format!(
        "[queues.default]\nconcurrency = 2\ncycle = {{ steps = 4, time = '1h' }}\n[recovery]\nrecover = false\n\
         [soft-stop]\ncompletion = '{completion}'\ndrain = '{drain}'\ntimeout = '10m'"
    ));
    let (server, named) =
        (project.serve(), |kind: &str, count| Vec::from_iter((0..count).map(|n| format!("{kind}{n}"))));
    let (mut client, mut groups) =
        (server.client(), [named("running", 2), named("begun", 10), named("awaited", 5), vec![]]);
    project.sprag("queue block default").exits(0);
    groups[1].iter().chain(&groups[0]).for_each(|id| assert_eq!(start(&mut client, id, "0s"), Some(202)));
    project.sprag("queue unblock default").exits(0);
    eventually("two are at the gate", || {
        let running = client.get("/v1/activities").is(200);
        groups[0]
            .iter()
            .all(|id| client.get(&format!("/v1/state/data/{id}")).body == 1 && running.to_string().contains(id))
    });

    groups[3] = thread::scope(|scope| {
        let callers = groups[2].iter().map(|id| scope.spawn(|| start(&mut server.client(), id, "10m")));
        let callers: Vec<_> = callers.collect();
        eventually("the callers wait", || node(&server)["queues"][0]["waiting"] == 15);
        let load = scope.spawn(|| {
            let mut client = server.client();
            Vec::from_iter((0..).map(|n| format!("fresh{n}")).take_while(|id| {
                thread::sleep(std::time::Duration::from_millis(2));
                start(&mut client, id, "0s") == Some(202)
            }))
        });
        eventually("the load has begun", || node(&server)["queues"][0]["waiting"].as_u64() > Some(30));
        server.signal(Signal::TERM);
        eventually("the queues are blocked", || node(&server)["phase"] == "blocking");
        client.get("/readyz").is(503);
        assert_eq!(project.items("activities").len(), 2);
        let fresh = load.join().unwrap();
        client.send("PUT", "/v1/state/data/gate", "true").unwrap().is(204);
        let answer = if expected[2] == 6 { 200 } else { 202 };
        callers.into_iter().for_each(|caller| assert_eq!(caller.join().unwrap(), Some(answer)));
        fresh
    });
    server.finish().exits(0);

    let assert_committed = |expected: [u64; 4]| {
        let (counts, instances) = (project.items("state list data"), project.items("list"));
        assert_eq!(instances.len(), groups.concat().len());
        for (id, expected) in groups.iter().zip(expected).flat_map(|(ids, count)| ids.iter().map(move |id| (id, count)))
        {
            let count =
                counts.iter().find(|entry| entry["key"] == **id).map_or(0, |entry| entry["value"].as_u64().unwrap());
            let status = &instances.iter().find(|instance| instance["id"] == **id).unwrap()["status"];
            let due = if expected == 6 { "completed" } else { "halted" };
            assert_eq!((count, status.as_str().unwrap()), (expected, due), "{id} under {completion} and {drain}");
        }
    };
    assert_committed(expected);
    let server = project.serve();
    eventually("all have completed", || project.items("list").iter().all(|it| it["status"] == "completed"));
    assert_committed([6; 4]);
    server.stop();
}

const DRAINS: [&str; 4] = ["all", "not-started", "not-started-no-session", "none"];

#[test]
fn finish_process_with_each_drain() {
    for (drain, expected) in DRAINS.into_iter().zip([[6, 3, 0, 0], [6, 6, 0, 0], [6, 6, 6, 0], [6, 6, 6, 6]]) {
        stop_under_load("finish-process", drain, expected);
    }
}

#[test]
fn finish_cycle_with_each_drain() {
    DRAINS.into_iter().for_each(|drain| stop_under_load("finish-cycle", drain, [3, 3, 0, 0]));
}

#[test]
fn finish_step_with_each_drain() {
    DRAINS.into_iter().for_each(|drain| stop_under_load("finish-step", drain, [2, 3, 0, 0]));
}

fn stuck_in_a_call() -> (Project, Server) {
    let project = Project::new(&[SLOW]).with_probe().with_settings("[soft-stop]\ntimeout = '0s'");
    let server = project.serve();
    project.sprag("run slow --id s --wait 0s").exits(3);
    eventually("it calls", || project.sprag("activities").stdout.contains("probe.sleep"));
    (project, server)
}

#[test]
fn a_second_signal_spares_nothing() {
    let (project, server) = stuck_in_a_call();
    server.signal(Signal::TERM);
    eventually("it is past its time-out", || node(&server)["phase"] == "finishing");
    server.signal(Signal::INT);
    server.finish().exits(0);
    assert_eq!(project.json("show s")["status"], "halted");
    project.sprag("resume s").exits(1).says("outcome-unknown");
}

#[test]
fn the_command_waits_for_the_stop_and_an_operator_can_hurry_it() {
    let (project, server) = stuck_in_a_call();
    let stopping = project.start("soft-stop --completion finish-step");
    eventually("it is stopping", || project.sprag("node").stdout.contains("finish-step"));
    project.sprag("queue").exits(0).shows("default blocked 1 0");
    project.sprag("interrupt s").exits(0).shows("status halted");
    stopping.finish().exits(0).shows("stopped");
    server.finish().exits(0);
    project.sprag("soft-stop").exits(1).says("not running");
}
