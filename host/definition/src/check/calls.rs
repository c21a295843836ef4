//! Which process runs which, and what follows from that at any depth.

use std::collections::{BTreeMap, HashSet, VecDeque};

use sprag_types::Name;

use crate::{
    Kind, Step, StepId,
    draft::{Draft, Written},
    wording::Speller,
};

/// How many calls of a chain are spelt out.
const LONGEST_CHAIN: usize = 8;

/// Processes are known here by their place among the drafts.
pub(super) struct Calls {
    by_name: BTreeMap<Name, usize>,
    /// For each process, the `run` steps that name it.
    callers: Vec<Vec<(usize, StepId)>>,
}

/// For each process, whether it has some property, itself or through those that it runs.
pub(super) struct Reach(Vec<Option<Cause>>);

#[derive(Clone)]
struct Cause {
    /// The process that has the property itself, and a phrase that says so.
    origin: (usize, String),
    /// The `run` step that leads toward it, and the process that it runs.
    through: Option<(StepId, usize)>,
}

impl Calls {
    /// Resolves the names in `run` and `start`.
    pub fn link(drafts: &mut [Draft], unread_names: &HashSet<&str>, speller: &Speller) -> Self {
        let mut calls = Self { by_name: BTreeMap::new(), callers: vec![Vec::new(); drafts.len()] };
        for index in 0..drafts.len() {
            let Some(span) = drafts[index].header.name.clone() else { continue };
            let name = drafts[index].process.name.clone();
            let first = *calls.by_name.entry(name.clone()).or_insert(index);
            if first != index {
                let help = format!("the first is in {}", drafts[first].path);
                drafts[index].report.error(&span, format!("a second process is named `{name}`")).help(help);
            }
        }
        for (caller, Draft { process, written, report, .. }) in drafts.iter_mut().enumerate() {
            for (id, written) in process.ids().zip(written) {
                let (Kind::Run(target) | Kind::Start(target)) = &process[id].kind else { continue };
                let name = target.process.as_str();
                if let Some(callee) = calls.run_by(&process[id]) {
                    calls.callers[callee].push((caller, id));
                } else if calls.named(name).is_none() && !name.is_empty() && !unread_names.contains(name) {
                    let help = speller.help(name, calls.by_name.keys().map(Name::as_str));
                    report.error(&written.subject, format!("unknown process `{name}`")).maybe_help(help);
                }
            }
        }
        calls
    }

    pub fn named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The process that a step runs, if it is a `run`.
    pub fn run_by(&self, step: &Step) -> Option<usize> {
        if let Kind::Run(target) = &step.kind { self.named(&target.process) } else { None }
    }

    /// Spreads a property from the processes that `has` it to their callers, along the `run` steps that `passes`
    /// accepts. Each process is visited once, so cycles end, and each cause is a shortest chain.
    pub fn spread(
        &self,
        drafts: &[Draft],
        has: impl Fn(&Draft) -> Option<String>,
        passes: impl Fn(&Draft, StepId) -> bool,
    ) -> Reach {
        let own = |(index, draft)| Some(Cause { origin: (index, has(draft)?), through: None });
        let mut causes: Vec<Option<Cause>> = drafts.iter().enumerate().map(own).collect();
        let mut queue: VecDeque<usize> = (0..drafts.len()).filter(|index| causes[*index].is_some()).collect();
        while let Some(callee) = queue.pop_front() {
            for &(caller, step) in &self.callers[callee] {
                if causes[caller].is_none() && passes(&drafts[caller], step) {
                    let through = Some((step, callee));
                    causes[caller] = causes[callee].clone().map(|cause| Cause { through, ..cause });
                    queue.push_back(caller);
                }
            }
        }
        Reach(causes)
    }

    /// The processes in which some step, or one that they run, is `wanted`. `does` says what such a step does.
    pub fn reaching(&self, drafts: &[Draft], does: &str, wanted: impl Fn(&Step, &Written) -> bool) -> Reach {
        let has = |draft: &Draft| {
            let (_, step, _) = draft.steps().find(|(_, step, written)| wanted(step, written))?;
            Some(format!("{does} (step `{}`)", step.name))
        };
        self.spread(drafts, has, |_, _| true)
    }
}

impl Reach {
    pub fn includes(&self, process: usize) -> bool {
        self.0[process].is_some()
    }

    /// "`a` runs `b` (step `x`), which waits for a person (step `y`) in b.yaml".
    pub fn chain(&self, drafts: &[Draft], caller: usize, step: StepId, callee: usize) -> String {
        let mut chain = format!("`{}`", drafts[caller].process.name);
        let (mut at, mut next) = (caller, Some((step, callee)));
        for _ in 0..LONGEST_CHAIN {
            let Some((step, callee)) = next else { break };
            let (name, step) = (&drafts[callee].process.name, &drafts[at].process[step].name);
            chain += &format!(" runs `{name}` (step `{step}`), which");
            (at, next) = (callee, self.0[callee].as_ref().and_then(|cause| cause.through));
        }
        let Some(Cause { origin: (origin, phrase), .. }) = &self.0[at] else { return chain };
        if next.is_some() {
            chain += &format!(" goes on to run `{}`, which", drafts[*origin].process.name);
        }
        format!("{chain} {phrase} in {}", drafts[*origin].path)
    }
}
