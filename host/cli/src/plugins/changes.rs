//! What a change to the plugins would do.

use std::collections::BTreeSet;

use serde::Serialize;
use sprag::{Bytes, Diagnostic, Json, Manifest, Name, Project, Sandbox, Severity};

use crate::project;

/// How two versions of a plugin differ.
#[derive(Default, Serialize)]
pub struct Changes {
    /// The grants that only the new one asks for, each as its kind and name.
    pub asks: Vec<(&'static str, String)>,
    added: Vec<Name>,
    removed: Vec<Name>,
    changed: Vec<Changed>,
}

#[derive(Serialize)]
struct Changed {
    activity: Name,
    part: &'static str,
    from: Json,
    to: Json,
}

impl Changes {
    pub fn between(old: &Manifest, new: &Manifest) -> Self {
        let only_in = |a: &Manifest, b: &Manifest| {
            a.activities.keys().filter(|it| !b.activities.contains_key(*it)).cloned().collect()
        };
        let asked: BTreeSet<_> = old.needs.each().collect();
        let asks = new.needs.each().filter(|it| !asked.contains(it)).map(|(kind, name)| (kind, name.into())).collect();
        let mut changed = Vec::new();
        for (activity, both) in
            old.activities.iter().filter_map(|(name, it)| Some((name, [it, new.activities.get(name)?])))
        {
            let faults = both.map(|it| Some(Json::array(it.faults.iter().map(|name| Json::from(name.as_str())))));
            for (part, values) in [
                ("input", both.map(|it| it.input.clone())),
                ("output", both.map(|it| it.output.clone())),
                ("faults", faults),
            ] {
                let [from, to] = values.map(Option::unwrap_or_default);
                changed.extend((from != to).then(|| Changed { activity: activity.clone(), part, from, to }));
            }
        }
        Self { asks, added: only_in(new, old), removed: only_in(old, new), changed }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.asks.iter().map(|(kind, name)| format!("  now asks for {kind}:{name}")).collect();
        lines.extend(self.removed.iter().map(|name| format!("  removes the activity {name}")));
        lines.extend(self.added.iter().map(|name| format!("  adds the activity {name}")));
        for Changed { activity, part, from, to } in &self.changed {
            let sketches = Some([from, to].map(super::sketch::of)).filter(|[from, to]| from != to);
            let [from, to] = sketches.unwrap_or_else(|| [from, to].map(Json::to_string));
            lines.extend([
                format!("  changes the {part} of {activity}"),
                format!("    from {from}"),
                format!("    to   {to}"),
            ]);
        }
        lines
    }
}

/// A project as it is or would be, with the files of the plugins in question.
pub type Draft = (Project, Vec<(Name, Bytes)>);

pub async fn check((project, files): Draft, sandbox: &Sandbox) -> Vec<Diagnostic> {
    let builder = project::builder().sandbox(sandbox.clone()).draft(project, files);
    project::compiling(builder.check()).await.diagnostics
}

/// The errors that a project would have, and has not now.
pub async fn new_errors(before: Draft, after: Draft, sandbox: &Sandbox) -> Vec<Diagnostic> {
    let (known, mut found) = (check(before, sandbox).await, check(after, sandbox).await);
    let is_known = |new: &Diagnostic| known.iter().any(|old| (&old.file, &old.message) == (&new.file, &new.message));
    found.retain(|new| new.severity == Severity::Error && !is_known(new));
    found
}
