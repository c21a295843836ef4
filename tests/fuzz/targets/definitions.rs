//! A process file, as YAML and as JSON.

#![no_main]

use sprag_definition::{Catalog, CatalogEntry, Severity, Source, compile, outline};
use sprag_types::Limits;

/// The outlines of its processes, if it has no errors.
fn check(path: &str, text: &str) -> Option<Vec<String>> {
    // Every word with a dot is an activity, so that calls get past their names.
    let names = text.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it)).filter(|word| word.contains('.'));
    let entry = |name: &str| CatalogEntry { outside: name.starts_with("web"), uses_state: true, ..Default::default() };
    let catalog = Catalog { activities: names.map(|name| (name.into(), entry(name))).collect(), ..Catalog::default() };

    let compiled = compile(&[Source { path: path.into(), text: text.into() }], &catalog, &Limits::default());
    assert_eq!(compiled.plans.is_none(), compiled.diagnostics.iter().any(|found| found.severity == Severity::Error));
    assert!(compiled.diagnostics.is_sorted_by_key(|found| (found.line, found.column)));
    for found in &compiled.diagnostics {
        assert!(found.to_string().contains(&format!("{path}:{}:{}", found.line, found.column)), "{found:?}\n{found}");
    }
    Some(compiled.plans?.processes.values().map(|process| outline(process).to_string()).collect())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let as_yaml = check("p.yaml", text);
    if let as_json @ Some(_) = check("p.json", text) {
        assert_eq!(as_json, as_yaml, "JSON is YAML");
    }
});
