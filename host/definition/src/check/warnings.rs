//! What is allowed, but is unlikely to do what was meant.

use std::collections::{BTreeMap, BTreeSet};

use sprag_types::{Fault, Name};

use super::calls::{Calls, Reach};
use crate::{
    Kind, Step, StepId,
    draft::{Context, Draft, Written},
};

pub(super) fn find(drafts: &mut [Draft], calls: &Calls, context: &Context) {
    misspelt_faults(drafts, context);
    let undoing = calls.reaching(drafts, "has an `undo`", |step, _| !step.undo.is_empty());
    let using_state = calls.reaching(drafts, "may use state", uses_state);
    let going_outside = calls.reaching(drafts, "makes an outside call", |step, _| goes_outside(step));
    for draft in drafts {
        // A step that could not be read may be the one with the `undo`.
        if !draft.report.has_errors() {
            idle_compensations(draft, calls, &undoing);
            repeated_marks(draft);
        }
        let mut flow =
            Flow { draft, calls, using_state: &using_state, going_outside: &going_outside, found: BTreeMap::new() };
        flow.step(StepId::ROOT, None);
        for (outside, earlier) in flow.found {
            let earlier = &draft.process[earlier].name;
            let message = format!("an outside call follows `{earlier}`, which may use state, in one transaction");
            let help = "a conflict could repeat it with other input; make it first, or after the transaction";
            draft.report.warning(&draft.written[outside.0 as usize].subject, message).help(help);
        }
    }
}

/// Manifests need not list every fault, so only a name that is nearly a known one is suspect.
fn misspelt_faults(drafts: &mut [Draft], context: &Context) {
    let listed = context.catalog.activities.values().flat_map(|entry| entry.signature.faults.iter().cloned());
    let raised = drafts.iter().flat_map(|draft| &draft.process.steps).filter_map(|step| match &step.kind {
        Kind::Raise(raise) => Some(raise.name.as_literal()?.as_str()?.into()),
        _ => None,
    });
    let known: BTreeSet<Name> = listed.chain(raised).chain(Fault::BUILT_IN.map(Name::from)).collect();
    for Draft { process, written, report, .. } in drafts {
        for (step, written) in process.steps.iter().zip(written.iter()) {
            for (handler, span) in &written.caught {
                let names = step.handlers.get(*handler).into_iter().flat_map(|handler| &handler.faults);
                // Names that differ in a number, such as statuses, are meant to.
                for name in names.filter(|name| !known.contains(*name) && !name.contains(|c: char| c.is_ascii_digit()))
                {
                    if let Some(help) = context.speller.help(name, known.iter().map(Name::as_str)) {
                        report.warning(span, format!("nothing is known to raise `{name}`")).help(help);
                    }
                }
            }
        }
    }
}

/// A call that is a transaction of its own cannot make the enclosing one conflict.
fn uses_state(step: &Step, written: &Written) -> bool {
    matches!(&step.kind, Kind::Call(call) if written.uses_state && !call.independent)
}

/// Nor does a conflict repeat it.
fn goes_outside(step: &Step) -> bool {
    matches!(&step.kind, Kind::Call(call) if call.outside && !call.independent)
}

/// `at-most-once` is about one attempt. A group that starts over makes a call that had completed again.
fn repeated_marks(Draft { process, written, report, .. }: &mut Draft) {
    for (step, span) in
        process.steps.iter().zip(&*written).filter_map(|(step, it)| Some((step, it.at_most_once.as_ref()?)))
    {
        let mut around = std::iter::successors(step.parent, |id| process[*id].parent).map(|id| &process[id]);
        if let Some(group) = around.find(|group| group.retry.as_ref().is_some_and(|retry| retry.attempts > 1)) {
            let message = format!("when `{}` is retried, this call is made again even if it had completed", group.name);
            report
                .warning(span, message)
                .help("move the call out of that step, or the `retry` to the steps that need it");
        }
    }
}

fn idle_compensations(draft: &mut Draft, calls: &Calls, undoing: &Reach) {
    let mut holds_undo = vec![false; draft.process.steps.len()];
    // Steps come after the one that holds them.
    for (index, (step, written)) in draft.process.steps.iter().zip(&draft.written).enumerate().rev() {
        // An outside call is undone when it faults with its outcome unknown.
        let undoes_itself = !step.undo.is_empty() && matches!(&step.kind, Kind::Call(call) if call.outside);
        holds_undo[index] |= undoes_itself || calls.run_by(step).is_some_and(|callee| undoing.includes(callee));
        for span in written.compensations.iter().filter(|_| !holds_undo[index]) {
            let help = "it runs the `undo` of the steps that completed inside, and none has one";
            draft.report.warning(span, "there is nothing to compensate").help(help);
        }
        if let Some(parent) = step.parent {
            holds_undo[parent.0 as usize] |= holds_undo[index] || !step.undo.is_empty();
        }
    }
}

/// The step, if any, that may have used state in the open transaction.
type Used = Option<StepId>;

/// Follows each transaction, to find outside calls that come after a use of state.
struct Flow<'a> {
    draft: &'a Draft<'a>,
    calls: &'a Calls,
    using_state: &'a Reach,
    going_outside: &'a Reach,
    found: BTreeMap<StepId, StepId>,
}

impl Flow<'_> {
    fn block(&mut self, block: &[StepId], used: Used) -> Used {
        block.iter().fold(used, |used, id| self.step(*id, used))
    }

    fn step(&mut self, id: StepId, used: Used) -> Used {
        let step = &self.draft.process[id];
        let before = used.filter(|_| !step.commit_before && !step.waits() && !step.forks());
        let joined = self.calls.run_by(step).filter(|_| !step.waits());
        let reaches = |reach: &Reach| joined.is_some_and(|callee| reach.includes(callee));
        if let Some(earlier) = before.filter(|_| goes_outside(step) || reaches(self.going_outside)) {
            self.found.entry(id).or_insert(earlier);
        }
        let uses = uses_state(step, &self.draft.written[id.0 as usize]) || reaches(self.using_state);
        let mut after = self.inside(step, before).or(uses.then_some(id));
        for handler in &step.handlers {
            // What a block read counts even when it has been rolled back.
            after = after.or(self.block(&handler.body, after));
        }
        if !step.atomic {
            self.block(&step.undo, None);
        }
        after.filter(|_| !step.commit_after && !step.forks() && step.keyword != "reply")
    }

    fn inside(&mut self, step: &Step, before: Used) -> Used {
        let blocks = step.blocks();
        match step.kind {
            Kind::Parallel(_) if step.atomic => blocks.iter().fold(before, |used, block| self.block(block, used)),
            // The second round begins where the first ended. Nothing in it commits, so no loop in it takes two.
            Kind::While(..) | Kind::For(_) if step.atomic && before.is_none() => {
                let first = blocks.first().and_then(|body| self.block(body, None))?;
                self.inside(step, Some(first))
            }
            _ if blocks.is_empty() => before,
            _ => blocks.iter().fold(None, |after, block| after.or(self.block(block, before))),
        }
    }
}
