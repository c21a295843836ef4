//! How diagnostics are placed and drawn.

use sprag_definition::Diagnostic;
use sprag_types::Json;

use crate::support::{compile_file, compile_project, refuses, rendered};

#[test]
fn every_error_is_reported_at_once_in_the_files_order() {
    let text = r#"process: order
mode: statefull
steps:
  - cal: inventory.reserve
    with: { sku: A1, count: two }
    into: held
  - set: { total: "${held.price * cuont}", count: 2 }
    timeout: 5s
  - transaction:
      - run: approval
===
process: approval
steps: [{ id: inner, run: review }]
===
process: review
steps: [{ id: ask, task: { title: Sure?, for: bosses } }]"#;
    assert_eq!(rendered(&compile_project(text)), include_str!("diagnostics.txt"));
}

#[test]
fn a_place_inside_an_expression_survives_quotes_escapes_and_folding() {
    for value in [
        "${1 + →nope}",
        "'it''s ${\"é\" + →nope}'",
        r#""\u00e9\t\"\x20\ud83d\ude00\\ ${\"a\" + →nope}""#,
        "\"one\n    two \\\n    ${→nope}\"",
        "one\n    two ${→nope}",
        "|\n    \"one\"\n      two ${→nope}\n",
        ">- # note\n    one\n\n    ${1 +\n    →nope}\n",
        "&name \"${→nope}\"",
    ] {
        refuses(&format!("output:\n  a: {value}"), &["unknown name `nope`"]);
    }
}

#[test]
fn a_long_line_is_cut_but_keeps_its_column() {
    let text = format!("{}bad{}", "é".repeat(5000), "y".repeat(5000));
    let drawn = Diagnostic::error("m".repeat(5000), "f", &text, 10_000..10_003).to_string();
    assert!(drawn.contains("f:1:5001") && drawn.contains("ébady") && drawn.contains(" ^^^"), "{drawn}");
    assert!(drawn.chars().count() < 1500);
}

#[test]
fn control_characters_never_reach_a_terminal() {
    let nasty = "\u{1b}[2J\u{7}\u{9b}\u{202e}";
    let found = Diagnostic::warning(nasty, nasty, nasty, 0..4).with_help(nasty);
    assert!(!found.to_string().contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{found}");
    assert!(found.render(true).contains("\u{1b}[1m") && !found.render(true).contains("\u{1b}[2J"));
}

#[test]
fn any_span_can_be_drawn() {
    let text = "aé\r\n\n\t語b";
    for (start, end) in (0..14).flat_map(|start| (0..14).map(move |end| (start, end))) {
        let found = Diagnostic::error("wrong", "f", text, start..end);
        assert!(found.to_string().contains(&format!("f:{}:{}", found.line, found.column)));
    }
}

#[test]
fn a_diagnostic_is_data_too() {
    let found = &compile_file("p.yaml", "process: p\nstep: []").diagnostics[0];
    let expected = r#"{"severity": "error", "message": "unknown key `step` in a process", "file": "p.yaml", "line": 2,
        "column": 1, "help": "did you mean `steps`?", "excerpt": "step: []"}"#;
    assert_eq!(Json::parse(&serde_json::to_string(found).unwrap()).unwrap(), Json::parse(expected).unwrap());
}

#[test]
fn a_misspelling_gets_a_suggestion_and_nothing_follows_from_it() {
    refuses("steps: [{ →sett: { a: 1 } }]\noutput: ${a}", &["did you mean `set`?"]);
    refuses("steps: [{ call: math.add, →inot: a }]\noutput: ${a}", &["did you mean `into`?"]);
    refuses("steps: [{ call: math.add, commit: →befor }]", &["did you mean `before`?"]);
    refuses("steps: [{ call: math.add, →at_most_once: true }]", &["did you mean `at-most-once`?"]);
    refuses("steps: [{ call: →math.ad }]", &["did you mean `math.add`?"]);
    refuses("steps: [{ start: →reveiw }]\n===\nprocess: review\nsteps: []", &["did you mean `review`?"]);
    refuses("queue: →bluk\nsteps: []", &["did you mean `bulk`?"]);
    refuses("→proces: p\nsteps: []\n# process\n===\nsteps: [{ run: p }]", &["did you mean `process`?"]);
}

#[test]
fn a_part_that_is_not_understood_is_reported_once() {
    refuses("steps: [{ →invoke: math.add, into: a }]\noutput: ${a}", &["unknown kind of step `invoke`"]);
    refuses("steps: [{ while: true, →do: [{ set: { a: 1 } }] }]\noutput: ${a}", &["unknown key `do`"]);
    refuses("→vars: { a: 1 }\noutput: ${a}", &["unknown key `vars`"]);
    refuses("steps: →{ set: { a: 1 } }\noutput: ${a}", &["must be a list of steps, not a map"]);
    refuses("steps: [{ call: inventory.reserve, →arguments: { sku: a } }]", &["unknown key `arguments`"]);
    refuses("steps: [{ call: math.add, into: →\"${a}\" }]\noutput: ${a}", &["cannot be an expression"]);
    refuses("steps: [{ set: { →unit-price: 1 } }]\noutput: ${unit-price}", &["could not use the name"]);
}
