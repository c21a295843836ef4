//! The passes from a project's files to its plans, in order.

use std::{collections::HashSet, sync::Arc};

use sprag_types::Limits;

use crate::{
    Catalog, Diagnostic, Plans, Script, Source, check, diagnostic::Report, document, draft::Context, lower::lower,
    wording::Speller,
};

/// What [`compile`] found.
#[derive(Debug)]
pub struct Compiled {
    /// The plans, unless there is any error.
    pub plans: Option<Plans>,
    /// Every error and warning, in the order of the files and then of their lines.
    pub diagnostics: Vec<Diagnostic>,
    /// The snippets in JavaScript, whose syntax has yet to be checked.
    pub scripts: Vec<Script>,
}

/// Checks all the processes of a project, and reports everything that is wrong with them at once.
pub fn compile(sources: &[Source], catalog: &Catalog, limits: &Limits) -> Compiled {
    let context = Context { catalog, speller: Speller::default() };
    let (mut drafts, mut unreadable) = (Vec::new(), Vec::new());
    let mut unread_names = HashSet::new();
    for source in sources {
        let mut report = Report::default();
        let Some(root) = document::read(source, limits, &mut report) else {
            unread_names.extend(likely_name(&source.text));
            unreadable.push(Some(report));
            continue;
        };
        drafts.push(lower(source, &root, report, &context));
        unreadable.push(None);
    }

    check::all(&mut drafts, &unread_names, &context);

    let (mut plans, mut diagnostics, mut failed) = (Plans::default(), Vec::new(), false);
    let (mut drafts, mut scripts) = (drafts.into_iter(), Vec::new());
    for (index, (source, report)) in sources.iter().zip(unreadable).enumerate() {
        let report = report.or_else(|| {
            let draft = drafts.next()?;
            plans.processes.insert(draft.process.name.clone(), Arc::new(draft.process));
            scripts.extend(draft.names.scripts.into_iter().map(|(code, places)| Script {
                code,
                source: index,
                places,
            }));
            Some(draft.report)
        });
        let report = report.unwrap_or_default();
        failed |= report.has_errors();
        diagnostics.extend(report.into_diagnostics(&source.path, &source.text));
    }
    Compiled { plans: (!failed).then_some(plans), diagnostics, scripts }
}

/// The words that follow `process` in a file that cannot be read. Those who run it have made no mistake.
fn likely_name(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |character: char| !character.is_alphanumeric() && !"-_.".contains(character);
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).filter(|(key, _)| *key == "process").map(|(_, name)| name)
}
