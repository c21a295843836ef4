//! The examples in the manual.

use sprag_definition::{Source, compile, outline};

use crate::support::{catalog, compile_file, compile_project, manual_examples, order, rendered};

#[test]
fn every_example_compiles_without_a_warning() {
    let examples: Vec<&str> = manual_examples().collect();
    let sources = examples.iter().map(|text| Source { path: "manual.yaml".into(), text: (*text).into() });
    let compiled = compile(&sources.collect::<Vec<_>>(), &catalog(), &Default::default());
    assert_eq!(rendered(&compiled), "");
    assert_eq!(compiled.plans.unwrap().processes.len(), examples.len());
}

#[test]
fn what_check_is_said_to_print_is_what_it_prints() {
    let manual = include_str!("../../../../docs/processes.md");
    let order = order();
    let drawn = outline(&compile_project(order).plans.unwrap().processes["order"]).to_string();
    assert!(manual.contains(&format!("```text\n{drawn}\n```")), "{drawn}");

    let misspelt = compile_file("processes/order.yaml", &order.replace("${total > ", "${totl > "));
    assert!(manual.contains(&format!("```text\n{}```", rendered(&misspelt))), "{}", rendered(&misspelt));
}
