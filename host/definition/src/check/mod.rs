//! What can be decided only with a whole process, or a whole project, in view.

mod arguments;
mod boundaries;
mod calls;
mod mode;
mod variables;
mod warnings;

use std::collections::{HashMap, HashSet};

pub(crate) use arguments::wrong_keys;
pub(crate) use variables::is_reserved;

use crate::draft::{Context, Draft};

/// Completes the drafts' plans, and adds to their reports. `unread_names` may be processes in unreadable files.
pub(crate) fn all(drafts: &mut [Draft], unread_names: &HashSet<&str>, context: &Context) {
    for draft in drafts.iter_mut() {
        variables::resolve(draft, &context.speller);
    }
    let calls = calls::Calls::link(drafts, unread_names, &context.speller);
    arguments::check(drafts, &calls, context);
    let stateful = mode::decide(drafts, &calls);
    boundaries::place(drafts, &calls, &stateful);
    warnings::find(drafts, &calls, context);
    refuse_shared_webhooks(drafts);
}

/// A request has one response, so one process serves it.
fn refuse_shared_webhooks(drafts: &mut [Draft]) {
    let mut served = HashMap::new();
    for Draft { path, names, report, .. } in drafts {
        for (name, span) in &names.webhooks {
            if let Some(first) = served.insert(name.clone(), *path) {
                report
                    .error(span, format!("a second webhook is named `{name}`"))
                    .help(format!("another is in {first}"));
            }
        }
    }
}
