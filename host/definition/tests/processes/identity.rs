//! How steps are numbered, named and matched between versions. Stored checkpoints depend on all of it.

use sprag_definition::StepId;

use crate::support::{accepts, step};

#[test]
fn steps_are_numbered_and_named_in_a_fixed_order() {
    let process = accepts(
        "catch: [{ steps: [{ end: }] }]
steps:
  - undo: [{ set: {} }]
    catch: [{ fault: a, steps: [{ end: }] }, { steps: [{ end: }] }]
    id: book
    transaction: [{ set: {} }, { scope: [{ set: {} }] }]
  - switch: [{ when: true, steps: [{ while: true, steps: [{ end: }] }] }, { steps: [{ end: }] }]
  - parallel: [{ steps: [{ id: each, for: x, in: [], steps: [{ end: }] }] }]
  - choice: [{ wait: 1s }, { wait: 2s, steps: [{ end: }] }]",
    );
    let names: Vec<&str> = process.steps.iter().map(|step| step.name.as_str()).collect();
    let expected = [
        "(process)",
        "book",
        "book.transaction[0]",
        "book.transaction[1]",
        "book.transaction[1].scope[0]",
        "book.catch[0].steps[0]",
        "book.catch[1].steps[0]",
        "book.undo[0]",
        "steps[1]",
        "steps[1].switch[0].steps[0]",
        "steps[1].switch[0].steps[0].steps[0]",
        "steps[1].switch[1].steps[0]",
        "steps[2]",
        "each",
        "each.steps[0]",
        "steps[3]",
        "steps[3].choice[1].steps[0]",
        "catch[0].steps[0]",
    ];
    assert_eq!(names, expected);
    let links = |index: usize| (process.steps[index].parent, process.steps[index].next);
    assert_eq!([links(0), links(1)], [(None, None), (Some(StepId::ROOT), Some(StepId(8)))]);
    assert_eq!([links(2), links(7)], [(Some(StepId(1)), Some(StepId(3))), (Some(StepId(1)), None)]);
}

fn survives(name: &str, old: &str, new: &str) -> bool {
    accepts(&format!("steps: {new}")).counterpart(step(&accepts(&format!("steps: {old}")), name)).is_some()
}

#[test]
fn a_path_matches_while_the_other_steps_in_its_lists_are_unchanged() {
    let old = "[{ id: a, set: { x: 1 } }, { if: true, scope: [{ wait: 1s }] }, { scope: [] }]";
    let path = "steps[1].scope[0]";
    for new in [
        "\n  - id: a # first\n    set: {x: 1}\n  - scope:\n    - wait: '1s'\n    if: true\n  - scope: []",
        "[{ id: a, set: { x: 2 } }, { if: true, scope: [{ wait: 1s, description: Rests. }] }, { scope: [] }]",
        "[{ id: a, set: { x: 1 } }, { if: true, scope: [{ wait: 1s }] }, { scope: [{ end: }], catch: [{}] }]",
        "[{ id: a, set: { x: 1 } }, { if: false, scope: [{ wait: 2s }] }, { scope: [] }]",
    ] {
        assert!(survives(path, old, new), "{new}");
    }
    for (from, to) in
        [("1s }", "1s }, { wait: 1s }"), ("id: a", "id: b"), (", { scope: [] }", ""), ("scope: []", "transaction: []")]
    {
        assert!(!survives(path, old, &old.replace(from, to)), "{from}");
    }
}

#[test]
fn an_explicit_id_begins_a_path_anew() {
    let group = "{ id: g, scope: [], catch: [{ fault: a, steps: [{ wait: 1s }] }] }";
    let (old, moved) = (format!("[{group}]"), format!("[{{ set: {{}} }}, {{ scope: [{group}] }}]"));
    assert!(survives("g", &old, &moved) && survives("g.catch[0].steps[0]", &old, &moved));
    assert!(!survives(
        "g.catch[0].steps[0]",
        &old,
        &old.replace("catch: [", "catch: [{ fault: b, steps: [{ wait: 1s }] }, ")
    ));
}
