//! Damaged and outsized projects.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use sprag_definition::{Severity, Source, compile, outline};
use sprag_types::Limits;

use crate::support::{accepts, catalog, compile_file, manual_examples};

const PIECES: &[&str] = &[
    "",
    "\n",
    "\r",
    "\t",
    " ",
    "- ",
    ": ",
    ",",
    "{",
    "}",
    "[",
    "]",
    "\"",
    "'",
    "\\",
    "\\u",
    "${",
    "$${",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "|",
    "? ",
    "#",
    "---\n",
    "é",
    "\u{feff}",
    "\0",
    "~",
    "0",
    "1e999",
    "steps: ",
    "undo: ",
    "id: ",
    "transaction: ",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_gives_a_plan_or_an_error(
        example in select(manual_examples().collect::<Vec<_>>()),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, select(PIECES)), 1..4),
    ) {
        let mut text = example.to_owned();
        for (at, length, piece) in edits {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
        }
        let compiled = compile_file("p.yaml", &text);
        let has_error = compiled.diagnostics.iter().any(|found| found.severity == Severity::Error);
        prop_assert_eq!(compiled.plans.is_none(), has_error);
        prop_assert!(compiled.diagnostics.is_sorted_by_key(|found| (found.line, found.column)));
        for found in &compiled.diagnostics {
            let place = format!("p.yaml:{}:{}", found.line, found.column);
            prop_assert!(found.to_string().contains(&place));
        }
        for process in compiled.plans.iter().flat_map(|plans| plans.processes.values()) {
            prop_assert!(outline(process).to_string().starts_with(process.name.as_str()));
        }
    }
}

#[test]
fn loops_nested_to_the_limit_compile() {
    let inner =
        (0..29).fold("{ call: ledger.charge }".to_owned(), |inner, _| format!("{{ while: true, steps: [{inner}] }}"));
    assert_eq!(outline(&accepts(&format!("steps: [{inner}]"))).to_string().lines().count(), 31);
}

#[test]
fn a_long_chain_of_calls_is_followed_to_its_end_and_told_briefly() {
    let source = |index: usize| {
        let step = match index {
            0 => "transaction: [{ run: p1 }]".to_owned(),
            999 => "id: last, wait: 1s".to_owned(),
            _ => format!("run: p{}", index + 1),
        };
        Source { path: format!("p{index}.yaml"), text: format!("process: p{index}\nsteps: [{{ {step} }}]") }
    };
    let compiled = compile(&(0..1000).map(source).collect::<Vec<_>>(), &catalog(), &Limits::default());
    let [found] = &compiled.diagnostics[..] else { panic!() };
    let ending = "which goes on to run `p999`, which waits for a time (step `last`) in p999.yaml";
    assert!(found.help.as_ref().unwrap().ends_with(ending), "{found}");
}

#[test]
fn thousands_of_errors_on_one_line_are_all_reported() {
    let steps: Vec<String> = (0..5000).map(|index| format!("{{ set: {{ v{index}: '${{w{index}}}' }} }}")).collect();
    let text = format!("{{ process: p, steps: [{}] }}", steps.join(", "));
    let found = compile_file("p.yaml", &text).diagnostics;
    assert_eq!((found.len(), found[4999].column), (5000, text.find("w4999").unwrap() + 1));
}
