//! `session`, with a real component.

use serde_json::json;
use sprag_tests::{Project, Signal, eventually};

const TALK: &str = "
process: talk
steps:
  - session: probe
    steps:
      - { call: probe.count, into: first }
      - { call: probe.fail, with: { name: refused }, catch: [{ steps: [] }] }
      - { if: '${input == \"trap\"}', call: probe.panic, with: { message: oops }, catch: [{ steps: [] }] }
      - receive: { channel: go, key: '${instance.id}' }
      - { call: probe.count, into: second }
    catch: [{ fault: session-lost, steps: [{ set: { second: '${fault.name}' } }] }]
  - { call: probe.count, into: outside }
output: ['${first}', '${second}', '${outside}']
";

#[test]
fn its_component_lives_through_waits_and_a_soft_stop_but_not_a_trap_or_a_crash() {
    let project = Project::new(&[TALK]).with_probe().with_settings("[soft-stop]\ntimeout = '0s'");
    let lost = json!([1, "session-lost", 1]);
    let server = project.serve();
    assert_eq!(project.sprag(r#"run talk --input '"trap"'"#).exits(0).json(), lost);
    project.sprag("run talk --id crashed").exits(3);
    drop(server);

    let server = project.serve();
    assert_eq!(server.client().get("/v1/instances/crashed?wait=1m").is(200)["output"], lost);
    project.sprag("run talk --id open").exits(3);
    server.signal(Signal::TERM);
    eventually("only the session is left", || project.json("node")["phase"] == "finishing");
    project.sprag("activities").exits(0).shows("(session of probe)");
    project.sprag("send go --key other").exits(1).says("stopping");
    project.sprag("send go --key open").exits(0);
    server.finish().exits(0);
    assert_eq!(project.sprag("resume open").exits(0).json(), json!([1, 2, 1]));
}
