//! Whether each process is stateless or stateful, and why.

use super::calls::{Calls, Reach};
use crate::{
    Kind, Mode, Persistence, Reason, Step, StepId,
    draft::{Commit, Draft, Written},
};

/// Sets each process's mode and reasons, and returns which are stateful.
pub(super) fn decide(drafts: &mut [Draft], calls: &Calls) -> Reach {
    let by_itself = |draft: &Draft| match draft.header.mode {
        Some(Mode::Stateful) => Some("has `mode: stateful`".to_owned()),
        Some(Mode::Stateless) => None,
        None => reasons(draft).next().map(|Reason { step, why }| match step {
            StepId::ROOT => why,
            _ => format!("{why} (step `{}`)", draft.process[step].name),
        }),
    };
    let passes =
        |draft: &Draft, run: StepId| draft.header.mode.is_none() && draft.written[run.0 as usize].block.is_none();
    let stateful = calls.spread(drafts, by_itself, passes);

    for (index, draft) in drafts.iter_mut().enumerate() {
        for step in &mut draft.process.steps {
            if let Kind::Run(target) | Kind::Start(target) = &mut step.kind {
                target.stateful = calls.named(&target.process).is_some_and(|callee| stateful.includes(callee));
            }
        }
        if !stateful.includes(index) {
            make_stateless(draft);
            continue;
        }
        draft.process.mode = Mode::Stateful;
        if draft.header.mode.is_none() {
            draft.process.because = reasons(draft).collect();
        }
    }
    stateful
}

fn make_stateless(draft: &mut Draft) {
    draft.process.mode = Mode::Stateless;
    draft.process.persistence = Persistence::Always;
    draft.process.commits_start = false;
    // A mistake may hide the very step that would have made it stateful.
    if draft.header.mode.is_none() && draft.report.has_errors() {
        return;
    }
    for (key, span) in &draft.header.stateful_settings {
        let help = "it is one transaction, run in memory; remove the setting, or write `mode: stateful`";
        draft.report.warning(span, format!("`{key}` has no effect on a stateless process")).help(help);
    }
}

fn reasons<'a>(draft: &'a Draft) -> impl Iterator<Item = Reason> + 'a {
    let outside_blocks = draft.steps().filter(|(_, _, written)| written.block.is_none());
    outside_blocks.filter_map(|(id, step, written)| Some(Reason { step: id, why: forces_boundary(step, written)? }))
}

/// What about a step needs a boundary, if anything does.
fn forces_boundary(step: &Step, written: &Written) -> Option<String> {
    let waits_to_retry = step.retry.as_ref().is_some_and(|retry| retry.attempts > 1 && !retry.delay.is_zero());
    let why = match &step.kind {
        _ if let Some(why) = suspends(step) => why,
        Kind::Parallel(_) => "runs branches at once",
        Kind::For(each) if each.concurrency > 1 => "runs iterations at once",
        Kind::Run(target) if target.stateful => return Some(format!("runs the stateful process `{}`", target.process)),
        Kind::Run(_) if written.apart.is_some() => "runs a process with `participate: false`",
        Kind::Call(call) if call.outside => return Some(format!("makes the outside call `{}`", call.activity)),
        _ if waits_to_retry => "waits between retries",
        _ if written.undo.is_some() => "has an `undo`",
        _ if written.at_most_once.is_some() => "is `at-most-once`",
        _ if written.stop.is_some() => "has `on-fault: stop`",
        _ if written.commit.as_ref().is_some_and(|(commit, _)| *commit != Commit::Participates) => "asks for a commit",
        _ => return None,
    };
    Some(why.to_owned())
}

/// What a step does that no transaction can stay open across.
pub(super) fn suspends(step: &Step) -> Option<&'static str> {
    Some(match step.keyword {
        "wait" => "waits for a time",
        "receive" => "waits for a message",
        "choice" => "waits for an event",
        "task" => "waits for a person",
        "reply" => "answers its caller at a commit",
        "session" => "keeps a component alive across commits",
        _ => return None,
    })
}
