//! `sprag test`.

use sprag_test_guests::Site;
use sprag_tests::Project;

const ORDER: &str = "
process: order
variables: { tries: 0 }
steps:
  - { id: count, call: probe.increment, with: { bucket: data, key: orders } }
  - id: approve
    task: { title: Well?, for: clerks, except: '${instance.started_by}', form: { type: boolean } }
    into: approved
  - { id: pay, call: web.request, with: { url: '${input.url}' }, into: paid, retry: { attempts: 3, delay: 1h }, timeout: 5s }
  - id: ship
    choice:
      - { receive: { channel: shipped, key: '${instance.id}' }, into: parcel }
      - { wait: 400 days, steps: [{ id: late, raise: { name: late, data: '${string(now)}' } }] }
output: { approved: '${approved}', by: '${steps.approve.by}', paid: '${paid.body}', parcel: '${parcel}' }
";

fn project(tests: &str, site: &str) -> Project {
    let project = Project::new(&[
        ORDER,
        crate::DIVIDE,
        "process: quick\nsteps: [{ id: a, set: { x: 1 } }, { id: b, if: false, set: { x: 2 } }]",
    ]);
    project.write("tests/order.yaml", tests);
    project.with_probe().with_settings(&format!("[components.web]\nsource = 'builtin:http'\nhttp = ['{site}']"))
}

#[test]
fn mocks_scripts_and_skipped_time() {
    let site = Site::new(|_| Site::response("200 OK", "really"));
    let tests = "
- name: ships
  process: order
  input: &input { url: SITE }
  state: { data: { orders: 4 } }
  mocks:
    web.request: [{ fault: { name: http-503, retryable: true } }, { after: 1m }, { result: { body: 12345678901234567890 } }]
  script:
    - expect: { status: waiting, at: [approve], variables: { tries: 0 } }
    - answer: { by: grace, with: true }
    - wait: 399 days
    - send: { channel: shipped, key: test, data: 7 }
  expect:
    output: { approved: true, by: grace, paid: 12345678901234567890, parcel: 7 }
    state: { data: { orders: 5, other: null } }
    path: [count, approve, pay, ship]
    calls: { web.request: [*input, *input, *input] }
- name: is late
  process: order
  input: *input
  now: 2027-01-01T00:00:00Z
  mocks: { web.request: real }
  script: [{ answer: { step: approve, with: true } }]
  expect: { fault: late }
- { name: waits, process: order, expect: { at: [approve] } }
- { process: quick, expect: { path: [a] } }
- { process: divide, input: 0, script: [{ repair: { action: retry, variables: { by: 4 } } }], expect: { output: 3 } }
- { process: order, script: [{ operate: cancel }], expect: { status: cancelled } }";
    let project = project(&tests.replace("SITE", &site.url()), &site.url());
    project.sprag("test").exits(0).shows("ok tests/order.yaml: ships").shows("6 passed, 0 failed");
    assert_eq!((site.heard().len(), project.store_bytes()), (1, None));
    assert_eq!(project.json("test quick")["tests"][0]["passed"], true);
    project.sprag("test nothing").refuses("there is no test");
}

#[test]
fn a_failure_says_what_differs_and_where() {
    let paid =
        "input: { url: x }, mocks: { web.request: { result: { body: [1, 2] } } }, script: [{ answer: { with: true } }";
    for (test, words) in [
        (
            format!(
                "{paid}, {{ send: {{ channel: shipped, key: test }} }}],\nexpect: {{ output: {{ approved: true, by: tester, paid: [1, 3], more: 1 }} }}"
            ),
            &[
                "output.paid.1: expected 3, found 2\n --> tests/order.yaml:2:59",
                "output.more: expected 1, but it is missing",
                "output.parcel: found null, which is not expected",
            ][..],
        ),
        (format!("{paid}]"), &["expected `completed`, but it is failed at `late` with late"]),
        (
            "input: { url: x }, script: [{ answer: { with: true } }]".into(),
            &["`web.request` is an outside call, and has no mock"],
        ),
        ("mocks: { web.reqest: real }".into(), &["did you mean `web.request`?"]),
        ("script: [{ answer: { with: 1 } }]".into(), &["does not match"]),
        ("by: ada, script: [{ answer: { by: ada, with: true } }]".into(), &["ada"]),
        ("script: [{ answer: { step: other } }]".into(), &["no such task is open; it is waiting at `approve`"]),
        ("expect: { status: waiting, path: [] }".into(), &[r#"path: expected [], found ["count"]"#]),
    ] {
        let outcome = project(&format!("{{ process: order, {test} }}"), "https://a.test").sprag("test");
        words.iter().for_each(|words| _ = outcome.exits(1).shows("0 passed, 1 failed").says(words));
    }
}

#[test]
fn a_mistake_in_a_test_file_is_refused_at_its_place() {
    for (test, words) in [
        ("process: quick\nexpect: { ouput: 1 }", "unknown key `ouput`\n --> tests/order.yaml:2:11"),
        ("process: quick\nscript: [{ wait: soon }]", "is not a duration"),
        ("- process: quick\n  script:\n    - wait: 5M", "or `months`\n --> tests/order.yaml:3:13"),
        ("- proces: quick", "did you mean `process`?"),
        ("process: quick\nmocks: { web.request: { body: 1 } }", "unknown key `body`"),
    ] {
        project(test, "https://a.test").sprag("test").refuses(words);
    }
}

#[test]
fn a_services_own_activities_are_mocked() {
    let project = Project::new(&["process: p\nsteps: [{ call: crm.lookup, into: it }]\noutput: ${it}"]);
    project.write(
        "tests/p.yaml",
        "\u{feff}process: p\r\nmocks: { crm.lookup: { result: 1 } }\r\nexpect: { output: 1 }\r\n",
    );
    project.sprag("test").exits(0);
}
