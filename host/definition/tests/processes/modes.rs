//! Which processes are stateful, and why.

use sprag_definition::{Mode, Persistence};

use crate::support::{accepts, compile_project, refuses, warns};

const OTHERS: &str = "\n===\nprocess: quick\nsteps: []\n===\nprocess: slow\nsteps: [{ wait: 1s }]";

fn because(steps: &str) -> Vec<String> {
    let process = accepts(&format!("steps: [{steps}]{OTHERS}"));
    assert_eq!(process.mode == Mode::Stateful, !process.because.is_empty());
    process.because.iter().map(|reason| format!("{} {}", process[reason.step].name, reason.why)).collect()
}

#[test]
fn each_thing_that_forces_a_boundary_is_a_reason() {
    for (step, why) in [
        ("wait: 1s", "waits for a time"),
        ("receive: { channel: c }", "waits for a message"),
        ("choice: [{ wait: 1s }]", "waits for an event"),
        ("task: { title: t, for: a }", "waits for a person"),
        ("reply: 1", "answers its caller at a commit"),
        ("parallel: [{ steps: [] }]", "runs branches at once"),
        ("for: x, in: [], steps: [], concurrency: 2", "runs iterations at once"),
        ("run: slow", "runs the stateful process `slow`"),
        ("run: quick, participate: false", "runs a process with `participate: false`"),
        ("call: web.request", "makes the outside call `web.request`"),
        ("transaction: [], retry: { attempts: 2 }", "waits between retries"),
        ("call: math.add, undo: [{ set: {} }]", "has an `undo`"),
        ("call: math.add, at-most-once: true", "is `at-most-once`"),
        ("call: math.add, on-fault: stop", "has `on-fault: stop`"),
        ("set: {}, commit: before", "asks for a commit"),
        ("set: {}, commit: after", "asks for a commit"),
        ("call: math.add, commit: own", "asks for a commit"),
    ] {
        assert_eq!(because(&format!("{{ scope: [{{ id: s, {step} }}] }}")), [format!("s {why}")]);
    }
}

#[test]
fn nothing_else_is() {
    for step in [
        "call: ledger.charge, commit: participates, at-most-once: false, on-fault: propagate, timeout: 1s",
        "call: ledger.charge, participate: false",
        "call: math.add, retry: { attempts: 5, delay: 0s }",
        "call: math.add, retry: { attempts: 1, delay: 1h }",
        "for: x, in: [], steps: [], concurrency: 1",
        "run: quick",
        "start: slow",
        "publish: { channel: c }",
        "notify: { to: a, title: t }",
        "transaction: [{ call: web.request, retry: { attempts: 2 } }, { parallel: [{ steps: [] }] }]",
    ] {
        assert_eq!(because(&format!("{{ {step} }}")), [""; 0], "{step}");
    }
}

#[test]
fn a_blocks_handlers_are_outside_it() {
    let found = because("{ id: b, transaction: [], catch: [{ steps: [{ wait: 1s }] }] }, { id: r, reply: }");
    assert_eq!(found, ["b.catch[0].steps[0] waits for a time", "r answers its caller at a commit"]);
}

#[test]
fn a_declared_mode_needs_no_reason() {
    let process = accepts("mode: stateful\nsteps: [{ wait: 1s }]");
    assert_eq!((process.mode, process.declares_mode, process.because.len()), (Mode::Stateful, true, 0));
    assert_eq!(accepts("mode: stateless\nsteps: [{ call: web.request }]").mode, Mode::Stateless);
    assert_eq!(accepts("steps: [{ run: q }]\n===\nmode: stateful\nsteps: []").mode, Mode::Stateful);
}

#[test]
fn a_cycle_is_stateless_unless_something_in_it_is_not() {
    let modes = |last: &str| {
        let project = format!("steps: [{{ run: q }}]\n===\nsteps: [{{ run: r }}]\n===\nsteps: [{{ run: p }}, {last}]");
        compile_project(&project).plans.unwrap().processes.values().map(|process| process.mode).collect::<Vec<_>>()
    };
    assert_eq!(modes("{ run: r }"), [Mode::Stateless; 3]);
    assert_eq!(modes("{ wait: 1s }"), [Mode::Stateful; 3]);
}

#[test]
fn stopping_by_default_needs_checkpoints() {
    let process = accepts("on-fault: stop\nsteps: []");
    assert_eq!((process.mode, process[process.because[0].step].name.as_str()), (Mode::Stateful, "(process)"));
    refuses(
        "mode: stateless\n→on-fault: stop\nsteps: []",
        &["`on-fault: stop` cannot be in a process with `mode: stateless`"],
    );
}

#[test]
fn persistence_and_start_commit_are_for_stateful_processes() {
    let process = accepts("steps: [{ wait: 1s }]");
    assert_eq!((process.persistence, process.commits_start), (Persistence::Always, true));
    let process = accepts("persistence: on-overflow\nstart-commit: participates\nsteps: [{ wait: 1s }]");
    assert_eq!((process.persistence, process.commits_start), (Persistence::OnOverflow, false));
    warns("→persistence: never\n→start-commit: after\nsteps: []", &["no effect on a stateless process"; 2]);
}

#[test]
fn at_most_once_needs_a_stored_instance() {
    let child =
        "\n===\nsteps: [{ id: deeper, run: r }]\n===\nsteps: [{ id: pay, call: web.request, at-most-once: true }]";
    accepts(&format!("steps: [{{ run: q }}]{child}"));
    for persistence in ["never", "on-overflow"] {
        let head = format!("persistence: {persistence}\nsteps:");
        refuses(&format!("{head} [{{ call: math.add, →at-most-once: true }}]"), &["needs `persistence: always`"]);
        refuses(
            &format!("{head} [{{ id: sub, run: →q }}]{child}"),
            &[
                "`p` runs `q` (step `sub`), which runs `r` (step `deeper`), which has `at-most-once` (step `pay`) in r.yaml",
            ],
        );
        accepts(&format!("{head} [{{ start: q }}, {{ wait: 1s }}]{child}"));
    }
}
