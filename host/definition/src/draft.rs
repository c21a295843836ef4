//! A process between reading and checking: its plan so far, and where in the file each part of it stands.

use std::collections::BTreeSet;

use sprag_types::Name;

use crate::{
    Catalog, Mode, Process, Step, StepId,
    diagnostic::{Report, Span},
    document::{Node, Places},
    wording::Speller,
};

/// What the checks of all files share.
pub(crate) struct Context<'a> {
    pub catalog: &'a Catalog,
    pub speller: Speller,
}

/// A process whose mode, boundaries and variables are still to be settled.
pub(crate) struct Draft<'a> {
    pub path: &'a str,
    pub process: Process,
    pub header: Header,
    /// One for each step.
    pub written: Vec<Written>,
    pub names: Names,
    pub report: Report,
}

impl Draft<'_> {
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (StepId, &Step, &Written)> {
        let steps = self.process.steps.iter().zip(&self.written).enumerate();
        steps.map(|(index, (step, written))| (StepId(index as u32), step, written))
    }
}

/// What the top of the file says, and where.
#[derive(Default)]
pub(crate) struct Header {
    /// `None` if the process has no usable name.
    pub name: Option<Span>,
    pub mode: Option<Mode>,
    /// The settings that mean nothing to a stateless process.
    pub stateful_settings: Vec<(&'static str, Span)>,
}

/// What one step says, and where.
#[derive(Default)]
pub(crate) struct Written {
    /// The key that gives its kind.
    pub keyword: Span,
    /// That key's value.
    pub subject: Span,
    /// Its `with`, unless that is missing.
    pub with: Option<Node>,
    pub commit: Option<(Commit, Span)>,
    /// Its `participate: false`.
    pub apart: Option<Span>,
    pub at_most_once: Option<Span>,
    /// Its own `on-fault: stop`.
    pub stop: Option<Span>,
    pub undo: Option<Span>,
    /// Each `compensate: true` of its handlers.
    pub compensations: Vec<Span>,
    /// The `fault` of each of its handlers that has one, with the handler's index.
    pub caught: Vec<(usize, Span)>,
    /// The `transaction` step in whose body it is.
    pub block: Option<StepId>,
    /// The step in whose `undo` it is.
    pub undoes: Option<StepId>,
    /// Whether it is a call that could use state.
    pub uses_state: bool,
}

/// The values of `commit`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commit {
    Before,
    After,
    Participates,
    Own,
}

/// Every name that a process reads or assigns, and the parts of it that decide what a name means.
#[derive(Default)]
pub(crate) struct Names {
    /// The first is the process itself.
    pub regions: Vec<Region>,
    /// In the order in which steps are written.
    pub assignments: Vec<Mention>,
    pub reads: Vec<Mention>,
    /// The tasks that have an id.
    pub tasks: Vec<Mention>,
    /// The webhooks that it serves.
    pub webhooks: Vec<(Name, Span)>,
    /// Its snippets in JavaScript.
    pub scripts: Vec<(String, Places)>,
    /// Words in parts that could not be read. Those may have declared them, so they are not called unknown.
    pub excused: BTreeSet<Name>,
}

/// An index into [`Names::regions`].
pub(crate) type RegionId = usize;

pub(crate) struct Region {
    pub parent: Option<RegionId>,
    pub kind: RegionKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum RegionKind {
    Process,
    /// The values in `variables`.
    Defaults,
    /// A trigger's `when`.
    Trigger,
    Handler,
    Undo,
    /// The body and `collect` of a `for`.
    Iteration {
        step: StepId,
        item: Option<(Name, Span)>,
        concurrent: bool,
    },
    Branch {
        step: StepId,
        index: usize,
        any: bool,
    },
}

pub(crate) struct Mention {
    pub name: Name,
    pub field: Option<Name>,
    pub span: Span,
    pub region: RegionId,
}
