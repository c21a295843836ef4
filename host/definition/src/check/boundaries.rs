//! Where transactions end, and what cannot be where they do not.

use super::{
    calls::{Calls, Reach},
    mode::suspends,
};
use crate::{
    Kind, Mode, Persistence, Step, StepId,
    diagnostic::Report,
    draft::{Commit, Draft, Written},
};

pub(super) fn place(drafts: &mut [Draft], calls: &Calls, stateful: &Reach) {
    for draft in drafts.iter_mut() {
        settle(draft);
    }
    let marks =
        calls.reaching(drafts, "has `at-most-once`", |step, written| !step.atomic && written.at_most_once.is_some());
    for index in 0..drafts.len() {
        let mut report = std::mem::take(&mut drafts[index].report);
        let draft = &drafts[index];
        for (id, step, written) in draft.steps() {
            let chain = |reach: &Reach| {
                let callee = calls.run_by(step).filter(|callee| reach.includes(*callee))?;
                Some(reach.chain(drafts, index, id, callee))
            };
            if step.atomic {
                refuse_boundaries(draft, id, chain(stateful), &mut report);
                continue;
            }
            refuse_other_commits(step, written, &mut report);
            if draft.process.persistence != Persistence::Always {
                refuse_marks(written, chain(&marks), &mut report);
            }
        }
        drafts[index].report = report;
    }
}

/// Fills in all that follows from the mode and the blocks.
fn settle(draft: &mut Draft) {
    let is_stateless = draft.process.mode == Mode::Stateless;
    let is_atomic = |written: &Written| is_stateless || written.block.is_some();
    for (step, written) in draft.process.steps.iter_mut().zip(&draft.written) {
        step.atomic = is_atomic(written);
        step.stops &= !is_stateless;
        let commit = match (&written.commit, &step.kind) {
            _ if step.atomic => Commit::Participates,
            _ if stands_alone(step, written).is_some() => Commit::Own,
            (Some((commit, _)), _) => *commit,
            (None, Kind::Call(call)) if call.snippet.is_some() => Commit::Participates,
            (None, Kind::Call(_) | Kind::Run(_) | Kind::Transaction(_)) => Commit::Own,
            (None, _) => Commit::Participates,
        };
        step.commit_before = matches!(commit, Commit::Before | Commit::Own);
        step.commit_after = matches!(commit, Commit::After | Commit::Own);
        let follows_rollback = written.undoes.is_some_and(|undone| is_atomic(&draft.written[undone.0 as usize]));
        match &mut step.kind {
            Kind::Call(call) => {
                // A handler runs in the transaction of the call that faulted, unless that is `at-most-once`.
                let is_alone = commit == Commit::Own && (step.handlers.is_empty() || call.at_most_once);
                call.independent = follows_rollback || (written.apart.is_some() && !is_alone);
            }
            Kind::For(each) if step.atomic => each.concurrency = 1,
            _ => {}
        }
    }
}

/// The setting, if any, that puts a boundary on both sides of a step.
fn stands_alone(step: &Step, written: &Written) -> Option<&'static str> {
    match step.kind {
        Kind::Call(_) if written.at_most_once.is_some() => Some("`at-most-once`"),
        Kind::Run(_) if written.apart.is_some() => Some("`run` with `participate: false`"),
        _ => None,
    }
}

fn refuse_other_commits(step: &Step, written: &Written, report: &mut Report) {
    if let (Some(setting), Some((commit, span))) = (stands_alone(step, written), &written.commit)
        && *commit != Commit::Own
    {
        let help = "remove `commit`, or write `commit: own`";
        report.error(span, format!("{setting} needs a boundary before and after the step")).help(help);
    }
}

/// An instance that is not stored has nowhere to keep the mark of `at-most-once`, and its children are not stored.
fn refuse_marks(written: &Written, chain: Option<String>, report: &mut Report) {
    let message = "`at-most-once` needs `persistence: always`";
    if let Some(span) = &written.at_most_once {
        report.error(span, message).help("its mark must survive a crash, and an instance in memory does not");
    }
    if let Some(chain) = chain {
        report.error(&written.subject, format!("{message}, and a sub-process takes its caller's")).help(chain);
    }
}

/// Reports what an atomic step cannot do. `chain` says why the process that it runs is stateful.
fn refuse_boundaries(draft: &Draft, id: StepId, chain: Option<String>, report: &mut Report) {
    let (step, written) = (&draft.process[id], &draft.written[id.0 as usize]);
    let (place, remedy) = match written.block {
        Some(block) => (format!("the transaction `{}`", draft.process[block].name), "move it out of the block"),
        None => ("a process with `mode: stateless`".to_owned(), "remove `mode: stateless`"),
    };
    let mut refuse =
        |span, what: &str, help: String| report.error(span, format!("{what} cannot be in {place}")).help(help);

    if let Some(why) = suspends(step) {
        let what = format!("`{}`", step.keyword);
        let ends = if step.keyword == "session" { "" } else { ", which ends the transaction" };
        refuse(&written.keyword, &what, format!("it {why}{ends}; {remedy}"));
    }
    if let (Kind::Transaction(_), Some(_)) = (&step.kind, written.block) {
        let help = "use `scope`, or `run` a stateless process, whose blocks are savepoints";
        refuse(&written.keyword, "another `transaction`", help.to_owned());
    }
    if let Some(chain) = chain {
        refuse(&written.subject, "`run` of a stateful process", chain);
    } else if let (Kind::Run(_), Some(span)) = (&step.kind, &written.apart) {
        refuse(span, "`run` with `participate: false`", format!("it needs transactions of its own; {remedy}"));
    }
    if let Some((_, span)) = written.commit.as_ref().filter(|(commit, _)| *commit != Commit::Participates) {
        refuse(span, "a boundary", format!("all of it commits at once; remove `commit`, or {remedy}"));
    }
    if let Some(span) = &written.stop {
        let help = match written.block {
            Some(_) => "a block rolls back and stops as a whole; put the setting on the `transaction` step",
            None => "a stopped step waits for repair at a checkpoint; remove `mode: stateless`",
        };
        refuse(span, "`on-fault: stop`", help.to_owned());
    }
    if let Some(span) = &written.at_most_once {
        refuse(span, "`at-most-once`", format!("its mark has to commit before the call begins; {remedy}"));
    }
    if let (Some(span), None) = (&written.undo, &written.apart) {
        let help = "a rollback undoes the step already; only a call with `participate: false` needs an `undo` here";
        refuse(span, "an `undo` on a participating step", help.to_owned());
    }
}
