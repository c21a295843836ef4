//! `with`, against the input schema of the activity or process that gets it.

use std::collections::HashMap;

use sprag_types::{Json, Name};

use super::calls::Calls;
use crate::{
    Kind, Schema,
    diagnostic::Report,
    draft::{Context, Draft, Written},
};

pub(super) fn check(drafts: &mut [Draft], calls: &Calls, context: &Context) {
    let mut activities: HashMap<Name, Option<Schema>> = HashMap::new();
    for index in 0..drafts.len() {
        let mut report = std::mem::take(&mut drafts[index].report);
        for (_, step, written) in drafts[index].steps() {
            let (name, schema) = match &step.kind {
                Kind::Call(call) => {
                    let compile = || {
                        let entry = context.catalog.activities.get(&call.activity)?;
                        Schema::compile(entry.signature.input.as_ref()?).ok()
                    };
                    let schema = activities.entry(call.activity.clone()).or_insert_with(compile);
                    (&call.activity, schema.as_ref())
                }
                Kind::Run(target) | Kind::Start(target) => {
                    let schema = calls.named(&target.process).and_then(|callee| drafts[callee].process.input.as_ref());
                    (&target.process, schema)
                }
                _ => continue,
            };
            if let Some(schema) = schema {
                check_one(name, schema, written, &mut report);
            }
        }
        drafts[index].report = report;
    }
}

fn check_one(name: &str, schema: &Schema, written: &Written, report: &mut Report) {
    let Some(node) = &written.with else {
        if let Some(violation) = schema.violations(&Json::NULL).first() {
            let help = format!("without it the input is `null`: {}", violation.message);
            report.error(&written.subject, format!("`{name}` needs `with`")).help(help);
        }
        return;
    };
    for violation in schema.violations(&node.to_json()) {
        let Some(part) = node.at(&violation.pointer) else { continue };
        if part.is_data || (violation.about_shape && part.as_text().is_none() && !part.is_invalid()) {
            report.error(&part.span, format!("`{name}` does not take this input: {}", violation.message));
        }
    }
}
