//! What names mean, and the rules for branches and iterations.

use sprag_definition::{Kind, Process};
use sprag_types::Name;

use crate::support::{accepts, refuses, step};

fn locals<'a>(process: &'a Process, id: &str) -> &'a [Name] {
    let Kind::For(each) = &step(process, id).kind else { panic!() };
    &each.locals
}

#[test]
fn a_variable_may_be_declared_anywhere() {
    let process = accepts(
        "variables: { c: 1 }
steps: [{ end: '${[a, b, c, d]}' }, { set: { b: 1 } }, { call: math.add, into: a }]
catch: [{ steps: [{ choice: [{ receive: { channel: c }, into: d }] }] }]",
    );
    assert_eq!(process.variables, ["a", "b", "c", "d"]);
    refuses("variables: { total: 1 }\noutput: ${→totl + →zebra}", &["did you mean `total`?", "unknown name `zebra`"]);
    accepts("output: ${[1].map(x, x + 1)}");
}

#[test]
fn constants_and_reserved_names_cannot_be_assigned() {
    refuses("constants: { c: 1 }\nvariables: { →c: 2 }\nsteps: [{ call: math.add, into: →c }]", &["a constant"; 2]);
    for name in ["input", "now", "instance", "trigger", "steps", "fault"] {
        refuses(&format!("steps: [{{ set: {{ →{name}: 1 }} }}]"), &["reserved"]);
        refuses(&format!("steps: []\nconstants: {{ →{name}: 1 }}"), &["reserved"]);
    }
}

#[test]
fn a_name_must_be_usable_in_an_expression() {
    for name in ["a-b", "a.b", "1st", "in", "true", "é", "''"] {
        refuses(&format!("steps: [{{ set: {{ →{name}: 1 }} }}]"), &["could not use the name"]);
    }
    accepts("steps: [{ set: { _a1: 1, Total: 2, size: 3, list: 4 } }]\noutput: ${_a1 + Total + size + list}");
}

#[test]
fn constants_are_never_expanded() {
    assert_eq!(accepts("steps: []\nconstants: { c: '${nope} $${' }").constants["c"].as_str(), Some("${nope} $${"));
}

#[test]
fn defaults_see_everything_but_variables() {
    accepts("constants: { c: 1 }\nvariables: { a: '${[c, input, now, instance.id, trigger.key]}' }\nsteps: []");
    refuses("variables: { a: 1, b: '${→a}' }\nsteps: []", &["a default cannot use a variable"]);
}

#[test]
fn a_triggers_condition_sees_the_message_and_no_instance() {
    let with = |when: &str| {
        format!("constants: {{ c: 1 }}\nvariables: {{ v: 1 }}\nsteps: []\ntriggers: [{{ channel: c, when: '{when}' }}]")
    };
    accepts(&with("${message.data.n > c && message.key != string(now)}"));
    refuses(&with("${→input.n > →v}"), &["there is no instance yet"; 2]);
    refuses(&with("${→message.body}"), &["no field `body`"]);
    accepts(
        "triggers: [{ channel: c, when: '${message.key == 1}' }]\nsteps: [{ set: { message: 1 } }]\noutput: ${message.x}",
    );
    refuses("output: ${→message.data}", &["only a trigger's `when`"]);
}

#[test]
fn fault_exists_only_in_handlers() {
    accepts("steps: []\ncatch: [{ steps: [{ for: x, in: '${fault.data}', steps: [{ end: '${fault.name}' }] }] }]");
    refuses("steps: [{ end: '${→fault}', catch: [{}] }]", &["only the steps of a `catch` handler"]);
    refuses(
        "steps: []\ncatch: [{ steps: [{ set: {}, undo: [{ raise: '${→fault.name}' }] }] }]",
        &["does not exist here"],
    );
    refuses("steps: []\ncatch: [{ steps: [{ end: '${→fault.mesage}' }] }]", &["did you mean `message`?"]);
}

#[test]
fn instance_trigger_and_steps_have_known_fields() {
    let task = "steps: [{ id: approve, task: { title: t, for: a } }, { id: add, call: math.add }]\n";
    accepts(&format!("{task}output: ${{[instance.started_by, trigger.due, steps.approve.by, instance]}}"));
    refuses(
        &format!("{task}output: ${{[→instance.startedby, →trigger.data, →steps.aprove.by, →steps.add]}}"),
        &["did you mean `started_by`?", "no field `data`", "did you mean `approve`?", "no task with the id `add`"],
    );
}

#[test]
fn a_variable_first_assigned_in_a_for_belongs_to_the_iteration() {
    let process = accepts(
        "variables: { sum: 0 }
steps:
  - set: { early: 0 }
  - id: outer
    for: x
    in: []
    steps:
      - set: { sum: 1, early: 1, a: 1 }
      - { id: inner, for: y, in: '${x}', steps: [{ set: { a: 2, b: 2 } }] }
    collect: ${a}
    into: all
  - { id: again, for: x, in: [], concurrency: 2, steps: [{ set: { a: 1, late: 1 } }] }
  - set: { late: 2 }",
    );
    assert_eq!(locals(&process, "outer"), ["a", "x"]);
    assert_eq!(locals(&process, "inner"), ["b", "y"]);
    assert_eq!(locals(&process, "again"), ["a", "late", "x"]);
    assert_eq!(process.variables, ["a", "all", "b", "early", "late", "sum", "x", "y"]);

    let outside = "it belongs to each iteration of `each`";
    refuses("steps: [{ id: each, for: x, in: '${→x}', steps: [{ set: { a: 1 } }] }]\noutput: ${→a}", &[outside; 2]);
}

#[test]
fn the_item_shadows_nothing() {
    let taken = "already in use outside this `for`";
    refuses("variables: { x: 1 }\nsteps: [{ for: →x, in: [], steps: [] }]", &[taken]);
    refuses("constants: { x: 1 }\nsteps: [{ for: →x, in: [], steps: [] }]", &[taken]);
    refuses("steps: [{ for: x, in: [], steps: [{ for: →x, in: [], steps: [] }] }]", &[taken]);
}

#[test]
fn a_concurrent_for_assigns_nothing_outside_itself() {
    let each = |concurrency, mark| {
        format!("{{ for: x, in: [], concurrency: {concurrency}, steps: [{{ set: {{ {mark}sum: '${{sum + x}}' }} }}] }}")
    };
    accepts(&format!("variables: {{ sum: 0 }}\nsteps: [{}]", each(1, "")));
    refuses(&format!("variables: {{ sum: 0 }}\nsteps: [{}]", each(2, "→")), &["from outside the concurrent `for`"]);
    refuses(&format!("variables: {{ sum: 0 }}\nsteps: [{{ transaction: [{}] }}]", each(2, "→")), &["from outside"]);
}

#[test]
fn branches_keep_to_their_own_variables() {
    let parallel = |join: &str, first: &str, second: &str| {
        format!("steps: [{{ join: {join}, parallel: [{{ steps: [{first}] }}, {{ steps: [{second}] }}] }}]")
    };
    for join in ["all", "any"] {
        refuses(
            &parallel(join, "{ end: '${→a}' }", "{ scope: [{ set: { a: 1 } }] }"),
            &["another branch of `steps[0]` assigns `a`"],
        );
        refuses(
            &parallel(join, "{ id: t, task: { title: t, for: a } }", "{ end: '${→steps.t.by}' }"),
            &["in another branch"],
        );
    }
    refuses(&parallel("all", "{ set: { a: '${a}' } }", "{ set: { →a: '${a}' } }"), &["also assigns `a`"]);
    refuses(
        &format!("mode: stateless\n{}", parallel("all", "{ set: { a: 1 } }", "{ set: { →a: 1 } }")),
        &["also assigns"],
    );
    accepts(&parallel("any", "{ set: { a: 1 } }, { end: '${a}' }", "{ set: { a: 2 } }"));

    let each = "{ for: x, in: [], steps: [{ set: { local: 1 } }] }";
    let process = accepts(&parallel(
        "all",
        each,
        &format!("{each}, {{ parallel: [{{ steps: [{{ set: {{ b: 1, a: 1 }} }}] }}] }}"),
    ));
    let Kind::Parallel(all) = &process.steps[1].kind else { panic!() };
    assert!(all.branches[0].assigns.is_empty());
    assert_eq!(all.branches[1].assigns, ["a", "b"]);
}

#[test]
fn an_undo_sees_its_steps_result() {
    accepts(
        "steps: [{ for: x, in: [], steps: [{ call: math.add, into: r, undo: [{ call: math.add, with: '${r}' }] }] }]",
    );
}
