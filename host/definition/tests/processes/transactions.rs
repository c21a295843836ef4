//! Boundaries, and what a transaction may hold.

use sprag_definition::Kind;

use crate::support::{accepts, refuses, step, warns};

const OTHERS: &str = "\n===\nsteps: [{ transaction: [] }]\n===\nsteps: [{ wait: 1s }]";

#[test]
fn boundaries_follow_commit_or_the_kinds_default() {
    for (one, before, after) in [
        ("call: math.add", true, true),
        ("run: q", true, true),
        ("transaction: []", true, true),
        ("set: {}", false, false),
        ("start: q", false, false),
        ("wait: 1s", false, false),
        ("call: math.add, commit: participates", false, false),
        ("call: math.add, commit: before", true, false),
        ("call: math.add, commit: after", false, true),
        ("scope: [], commit: own", true, true),
        ("call: math.add, at-most-once: true, commit: own", true, true),
    ] {
        let process = accepts(&format!("mode: stateful\nsteps: [{{ {one} }}]{OTHERS}"));
        assert_eq!((process.steps[1].commit_before, process.steps[1].commit_after), (before, after), "{one}");
    }
    refuses("steps: [{ call: math.add, at-most-once: true, →commit: before }]", &["before and after"]);
    refuses("steps: [{ run: p, participate: false, →commit: participates }]", &["before and after"]);
}

#[test]
fn a_blocks_body_is_atomic_and_the_rest_of_it_is_not() {
    let process = accepts(
        "steps:
  - id: block
    transaction:
      - { id: each, for: x, in: [], concurrency: 8, steps: [{ id: inner, call: math.add }] }
    catch: [{ steps: [{ id: handling, call: math.add }] }]
    undo: [{ id: undoing, call: math.add }]",
    );
    let flags = ["block", "each", "inner", "handling", "undoing"].map(|id| step(&process, id));
    assert_eq!(flags.map(|step| step.atomic), [false, true, true, false, false]);
    assert_eq!(flags.map(|step| step.commit_before || step.commit_after), [true, false, false, true, true]);
    assert!(matches!(&flags[1].kind, Kind::For(each) if each.concurrency == 1));
}

#[test]
fn all_of_a_stateless_process_is_atomic() {
    let process = accepts("steps: [{ call: math.add }, { transaction: [{ call: math.add }] }]");
    assert!(process.steps.iter().all(|step| step.atomic && !step.commit_before && !step.commit_after && !step.stops));
    assert!(!process.commits_start);
}

#[test]
fn a_call_is_independent_when_a_transaction_stays_open_around_it() {
    let process = accepts(
        "steps:
  - { id: a, call: audit.write, participate: false }
  - { id: b, call: audit.write, participate: false, commit: after, undo: [{ id: c, call: audit.write }] }
  - transaction:
      - { id: d, call: audit.write }
      - { id: e, call: audit.write, participate: false, undo: [{ scope: [{ id: f, call: audit.write }] }] }",
    );
    let independent = |id| matches!(&step(&process, id).kind, Kind::Call(call) if call.independent);
    assert_eq!(["a", "b", "c", "d", "e", "f"].map(independent), [false, true, false, false, true, true]);
    assert!(step(&process, "f").atomic);
}

#[test]
fn what_needs_a_boundary_is_refused_where_there_is_none() {
    for (one, phrase) in [
        ("→task: { title: t, for: a }", "it waits for a person"),
        ("→receive: { channel: c }", "it waits for a message"),
        ("→choice: [{ wait: 1s }]", "`choice` cannot"),
        ("→wait: 1s", "`wait` cannot"),
        ("→reply: 1", "`reply` cannot"),
        ("run: →r", "runs `r` (step `s`), which waits for a time (step `steps[0]`) in r.yaml"),
        ("run: q, →participate: false", "`run` with `participate: false` cannot"),
        ("set: {}, →commit: after", "a boundary cannot"),
        ("set: {}, →on-fault: stop", "`on-fault: stop` cannot"),
        ("call: math.add, →at-most-once: true", "`at-most-once` cannot"),
        ("call: math.add, →undo: [{ set: {} }]", "an `undo` on a participating step cannot"),
        ("call: math.add, participate: false, undo: [{ →wait: 1s }]", "`wait` cannot"),
        ("set: {}, catch: [{ steps: [{ →wait: 1s }] }]", "`wait` cannot"),
    ] {
        let one = format!("{{ scope: [{{ id: s, {one} }}] }}");
        refuses(&format!("steps: [{{ transaction: [{one}] }}]{OTHERS}"), &[phrase]);
        refuses(&format!("mode: stateless\nsteps: [{one}]{OTHERS}"), &[phrase]);
        accepts(&format!("steps: [{}]{OTHERS}", one.replace('→', "")));
    }
    refuses("steps: [{ id: b, transaction: [{ scope: [{ →transaction: [] }] }] }]", &["in the transaction `b`"]);
}

#[test]
fn all_else_is_allowed_there() {
    let steps =
        "[{ call: web.request, retry: { attempts: 3, delay: 1s }, commit: participates }, { run: q }, { start: r },
        { publish: { channel: c } }, { notify: { to: a, title: t } }, { parallel: [{ steps: [{ end: 1 }] }] },
        { call: audit.write, participate: false, undo: [{ call: audit.write }] }]";
    accepts(&format!("steps: [{{ transaction: {steps} }}]{OTHERS}"));
    accepts(&format!("mode: stateless\nsteps: {steps}{OTHERS}"));
}

#[test]
fn an_outside_call_after_state_in_one_transaction_is_a_warning() {
    let others = "\n===\nsteps: [{ call: ledger.charge }]\n===\nmode: stateless\nsteps: [{ call: web.request }]";
    let block = |steps: &str| format!("steps: [{{ transaction: [{steps}] }}]{others}");
    let (state, outside) = ("{ id: s, call: ledger.charge }", "{ call: →web.request }");
    for project in [
        block(&format!("{state}, {outside}")),
        block(&format!("{{ for: x, in: [], steps: [{outside}, {state}] }}")),
        block(&format!("{{ parallel: [{{ steps: [{state}] }}, {{ steps: [{outside}] }}] }}")),
        block("{ id: s, run: q }, { run: →r }"),
        format!("steps: [{state}, {{ transaction: [{outside}] }}]"),
        "steps: [{ id: s, call: ledger.charge, commit: before }, { call: →web.request, commit: after }]".into(),
    ] {
        warns(&project, &["an outside call follows `s`, which may use state"]);
    }
    for project in [
        block(&format!("{outside}, {state}")),
        block(&format!("{{ call: math.add }}, {outside}")),
        block(&format!("{{ call: ledger.charge, participate: false }}, {outside}")),
        block(&format!("{state}, {{ call: web.request, participate: false }}")),
        block(&format!("{{ switch: [{{ when: true, steps: [{state}] }}, {{ steps: [{outside}] }}] }}")),
        format!("steps: [{state}, {outside}]"),
    ] {
        accepts(&project.replace('→', ""));
    }
}

#[test]
fn a_fault_that_is_nearly_a_known_one_is_a_warning() {
    let with = |fault| format!("steps: [{{ raise: out-of-stock }}]\ncatch: [{{ fault: {fault}, steps: [] }}]");
    warns(&with("→out-of-stok"), &["nothing is known to raise `out-of-stok`; did you mean `out-of-stock`?"]);
    warns(&with("→time-out"), &["did you mean `timeout`?"]);
    ["out-of-stock", "timeout", "something-else"].into_iter().for_each(|fault| drop(accepts(&with(fault))));
}

#[test]
fn compensating_nothing_is_a_warning() {
    let (catch, undo) = ("catch: [{ →compensate: true }]", "undo: [{ call: math.add }]");
    warns(&format!("steps: [{{ call: math.add }}]\n{catch}"), &["nothing to compensate"]);
    warns(&format!("steps: [{{ scope: [], {undo}, {catch} }}]"), &["nothing to compensate"]);
    let catch = catch.replace('→', "");
    accepts(&format!("steps: [{{ scope: [{{ call: math.add, {undo} }}] }}]\n{catch}"));
    accepts(&format!("steps: [{{ call: web.request, {undo}, {catch} }}]"));
    accepts(&format!("steps: [{{ run: q }}]\n{catch}\n===\nsteps: [{{ call: math.add, {undo} }}]"));
}
