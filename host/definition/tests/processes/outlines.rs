//! What `sprag check` shows of a process.

use sprag_definition::outline;

use crate::support::accepts;

fn drawn(project: &str) -> String {
    outline(&accepts(project)).to_string()
}

#[test]
fn a_stateless_process_has_no_boundary() {
    let expected = "\
p: stateless, because nothing forces a boundary
  steps[0]: call math.add
  steps[1]: transaction
    steps[1].transaction[0]: call audit.write (independent)";
    assert_eq!(
        drawn("steps: [{ call: math.add }, { transaction: [{ call: audit.write, participate: false }] }]"),
        expected
    );
}

#[test]
fn the_boundaries_that_no_setting_removes_are_drawn() {
    let project = "mode: stateful
start-commit: participates
steps:
  - { id: a, set: { x: 1 } }
  - { id: b, receive: { channel: c } }
  - { id: c, reply: 1 }
  - { id: d, run: q, commit: participates }
  - { id: e, run: r, commit: participates }
  - { id: f, join: any, parallel: [{ steps: [{ id: g, set: {} }] }, { steps: [{ id: h, call: math.add }] }] }
  - { id: i, for: y, in: [], concurrency: 4, steps: [{ id: j, set: {} }] }
  - { id: k, choice: [{ wait: 1s }, { receive: { channel: c }, steps: [{ id: l, call: math.add }] }] }
  - { id: m, set: {} }
===
steps: [{ wait: 1s }]
===
steps: []";
    let expected = "\
p: stateful, as declared
  a: set x
  b: receive c
  ── commit ──
  c: reply
  ── commit ──
  d: run q
  ── commit ──
  e: run r
  ── commit ──
  f: parallel (join any)
    branch 1
      g: set
      ── commit ──
    branch 2
      h: call math.add
      ── commit ──
  i: for y (4 at once)
    j: set
    ── commit ──
  k: choice
    ── commit ──
    wait
    receive c
      l: call math.add
      ── commit ──
  m: set
  ── commit ──";
    assert_eq!(drawn(project), expected);
}

#[test]
fn boundaries_are_one_only_if_they_are_adjacent_on_every_way() {
    let project = "mode: stateful
steps:
  - { id: a, while: true, steps: [{ id: b, call: math.add }] }
  - { id: c, while: true, steps: [{ id: d, call: math.add }, { id: e, set: {} }] }
  - { id: f, switch: [{ when: true, steps: [{ id: g, call: math.add }] }] }
  - { id: h, call: math.add, undo: [{ id: i, call: math.add }] }
catch: [{ fault: [x, y], compensate: true, steps: [{ id: j, set: {} }] }]";
    let expected = "\
p: stateful, as declared
  ── commit ──
  a: while
    b: call math.add
    ── commit ──
  c: while
    ── commit ──
    d: call math.add
    ── commit ──
    e: set
  f: switch
    case 1
      ── commit ──
      g: call math.add
      ── commit ──
  ── commit ──
  h: call math.add
    undo
      ── commit ──
      i: call math.add
      ── commit ──
  ── commit ──
  catch x, y and compensate
    j: set
    ── commit ──";
    assert_eq!(drawn(project), expected);
}

#[test]
fn as_json_it_names_the_steps_that_make_it_stateful() {
    let json = serde_json::to_value(outline(&accepts("steps: [{ id: rest, wait: 1s }]"))).unwrap();
    let steps = serde_json::json!([
        {"type": "boundary"},
        {"type": "step", "id": "rest", "kind": "wait", "detail": "", "steps": []},
        {"type": "boundary"},
    ]);
    assert_eq!(json, serde_json::json!({"name": "p", "mode": "stateful", "because": ["rest"], "steps": steps}));
}
