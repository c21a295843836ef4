//! A small catalog, and ways to say what a project compiles to.

use std::sync::Arc;

use sprag_definition::{Catalog, CatalogEntry, Compiled, Process, Source, Step, compile};
use sprag_types::{ActivitySignature, Json, Limits};

/// Stands in a project's text just before each place where a diagnostic is expected.
const MARK: char = '→';

pub fn catalog() -> Catalog {
    let reserve = r#"{"type": "object", "required": ["sku", "count"], "additionalProperties": false, "properties": {
        "sku": {"type": "string"}, "count": {"type": "integer", "minimum": 1},
        "tags": {"type": "array", "items": {"enum": ["gift", "rush"]}}}}"#;
    let entry = |input: Option<&str>, outside, uses_state| CatalogEntry {
        signature: ActivitySignature { input: input.map(|text| Json::parse(text).unwrap()), ..Default::default() },
        outside,
        uses_state,
        secrets: outside.then(|| "api-key".into()).into_iter().collect(),
    };
    let activities = [
        ("math.add", entry(None, false, false)),
        ("inventory.reserve", entry(Some(reserve), false, true)),
        ("inventory.release", entry(None, false, true)),
        ("ledger.charge", entry(None, false, true)),
        ("audit.write", entry(None, false, true)),
        ("erp.log_in", entry(None, true, false)),
        ("erp.orders", entry(None, true, false)),
        ("web.request", entry(None, true, false)),
    ];
    Catalog {
        activities: activities.into_iter().map(|(name, entry)| (name.into(), entry)).collect(),
        queues: ["bulk".into()].into(),
        broken: ["damaged".into()].into(),
    }
}

/// Lines of `===` part a project's files: `p.yaml`, `q.yaml` and so on. One that names no process gets its letter.
fn sources(project: &str) -> Vec<Source> {
    let source = |(text, letter): (&str, char)| Source {
        path: format!("{letter}.yaml"),
        text: if text.contains("process") { text.to_owned() } else { format!("process: {letter}\n{text}") },
    };
    project.split("\n===\n").zip('p'..).map(source).collect()
}

pub fn compile_file(path: &str, text: &str) -> Compiled {
    compile(&[Source { path: path.into(), text: text.into() }], &catalog(), &Limits::default())
}

pub fn compile_project(project: &str) -> Compiled {
    compile(&sources(project), &catalog(), &Limits::default())
}

pub fn rendered(compiled: &Compiled) -> String {
    compiled.diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect()
}

/// The plan of `p`, in a project with no errors and no warnings.
#[track_caller]
pub fn accepts(project: &str) -> Arc<Process> {
    let compiled = compile_project(project);
    assert!(compiled.diagnostics.is_empty(), "{project}\n{}", rendered(&compiled));
    compiled.plans.unwrap().processes["p"].clone()
}

/// Checks that there is one error at each mark and none elsewhere, and that each has its phrase.
#[track_caller]
pub fn refuses(project: &str, phrases: &[&str]) {
    assert!(reports(project, phrases).plans.is_none(), "{project} has only warnings");
}

/// As [`refuses`], for warnings.
#[track_caller]
pub fn warns(project: &str, phrases: &[&str]) {
    assert!(reports(project, phrases).plans.is_some(), "{project} has errors");
}

#[track_caller]
fn reports(project: &str, phrases: &[&str]) -> Compiled {
    let mut marks = Vec::new();
    for source in sources(project) {
        for (line, text) in source.text.lines().enumerate() {
            let columns = text.chars().enumerate().filter(|(_, character)| *character == MARK).enumerate();
            marks.extend(columns.map(|(earlier, (column, _))| (source.path.clone(), line + 1, column + 1 - earlier)));
        }
    }
    let compiled = compile_project(&project.replace(MARK, ""));
    let places: Vec<_> =
        compiled.diagnostics.iter().map(|found| (found.file.clone(), found.line, found.column)).collect();
    assert_eq!(places, marks, "{project}\n{}", rendered(&compiled));
    assert_eq!(phrases.len(), marks.len());
    for (found, phrase) in compiled.diagnostics.iter().zip(phrases) {
        let said = format!("{}; {}", found.message, found.help.as_deref().unwrap_or_default());
        assert!(said.contains(phrase), "{phrase:?} is not in\n{found}");
    }
    compiled
}

#[track_caller]
pub fn step<'a>(process: &'a Process, name: &str) -> &'a Step {
    process.steps.iter().find(|step| step.name == name).unwrap()
}

/// The example in the manual's first section.
pub fn order() -> &'static str {
    manual_examples().next().unwrap()
}

pub fn manual_examples() -> impl Iterator<Item = &'static str> {
    let pages = [
        include_str!("../../../../docs/processes.md"),
        include_str!("../../../../docs/transactions.md"),
        include_str!("../../../../docs/faults.md"),
    ];
    pages.into_iter().flat_map(|page| page.split("```yaml\n").skip(1)).map(|rest| rest.split_once("```").unwrap().0)
}
