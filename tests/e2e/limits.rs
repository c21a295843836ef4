//! Each of the `[limits]` from both sides. The engine's tests have `transaction-time`, as they can pause the clock,
//! and the sandbox's have `guest-output`.

use sprag_tests::Project;

use crate::ECHO;

const MIB: usize = 1 << 20;

fn nested(levels: usize) -> String {
    format!("{}{}", "[".repeat(levels), "]".repeat(levels))
}

/// Checks that `p` completes for the input `most`, and fails for one more because of this setting.
#[track_caller]
fn runs_up_to(project: &Project, most: usize, setting: &str) {
    project.sprag(&format!("run p --input {most}")).exits(0);
    project.sprag(&format!("run p --input {}", most + 1)).exits(1).says(&format!("(limits.{setting})"));
}

#[test]
fn a_definition() {
    let sized = |size: usize| format!("process: p\noutput: 1\n#{}", "x".repeat(size - 22));
    let deep = |levels: usize| format!("process: p\noutput: {}", nested(levels - 1));
    for (most, past, setting) in [(sized(MIB), sized(MIB + 1), "size"), (deep(64), deep(65), "depth")] {
        Project::new(&[&most]).sprag("run p").exits(0);
        Project::new(&[&past]).sprag("run p").refuses(&format!("(limits.definition-{setting})"));
    }
}

#[test]
fn a_value_from_outside() {
    let project = Project::new(&[ECHO]);
    let sized = |size: usize| format!("\"{}\"", "x".repeat(size - 2));
    for (most, past, setting) in [(sized(8 * MIB), sized(8 * MIB + 1), "size"), (nested(100), nested(101), "depth")] {
        project.write("most.json", most);
        project.write("past.json", past);
        for command in ["run echo --input", "send news --data", "state set data key"] {
            project.sprag(&format!("{command} @most.json")).exits(0);
            project.sprag(&format!("{command} @past.json")).refuses(&format!("(limits.value-{setting})"));
        }
    }
}

#[test]
fn a_variable() {
    let setting = |value: &str| Project::new(&[&format!("process: p\nsteps: [{{ set: {{ a: \"${{{value}}}\" }} }}]")]);
    runs_up_to(&setting("'x'.repeat(input - 2)"), 8 * MIB, "value-size");
    runs_up_to(&setting("fromJson('['.repeat(input) + ']'.repeat(input))"), 100, "value-depth");
}

#[test]
fn a_result() {
    let process = "process: p\nsteps: [{ call: probe.large, with: { bytes: '${input - 2}' } }]";
    runs_up_to(&Project::new(&[process]).with_probe(), 8 * MIB, "value-size");
}

#[test]
fn the_writes_of_a_transaction() {
    let project = Project::new(&[r#"
process: p
steps:
  - transaction:
      - { for: n, in: "${range(16)}", steps: [{ publish: { channel: c, data: "${'x'.repeat(input)}" } }] }
"#]);
    // Keys and history count too, so they are left a kibibyte for each message.
    project.sprag(&format!("run p --input {}", 4 * MIB - 1024)).exits(0);
    project.sprag(&format!("run p --input {}", 4 * MIB)).exits(1).says("64 MiB").says("(limits.transaction-size)");
}

#[test]
fn an_expression() {
    let giving = |output: &str| Project::new(&[&format!("process: p\noutput: \"${{{output}}}\"")]);
    runs_up_to(&giving("range(input).all(n, true)"), 1_000_000, "expression-iterations");
    // A string takes 128 bytes besides its text.
    runs_up_to(&giving("'x'.repeat(input - 128) != null"), 64 * MIB, "expression-size");
}

#[test]
fn sub_processes() {
    for mode in ["stateless", "stateful"] {
        let steps = "[{ if: '${input > 0}', run: p, with: '${input - 1}' }]";
        runs_up_to(&Project::new(&[&format!("process: p\nmode: {mode}\nsteps: {steps}")]), 64, "sub-process-depth");
    }
}

#[test]
fn a_component() {
    let size = sprag_test_guests::probe().metadata().unwrap().len();
    let allowing =
        |most| Project::new(&[ECHO]).with_probe().with_settings(&format!("[limits]\ncomponent-size = '{most}'"));
    allowing(size).sprag("check").exits(0);
    allowing(size - 1).sprag("check").exits(2).says("(limits.component-size)");
}
