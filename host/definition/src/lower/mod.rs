//! From a file's tree to a draft of its plan. This finds what is wrong with a step taken alone.
//!
//! Lowering never gives up: it reports a mistake, puts something harmless in its place and goes on, so that one
//! run finds every error. A draft with errors never becomes a plan.

mod call;
mod control;
mod events;
mod fields;
mod grammar;
mod options;
mod path;
mod process;
mod step;
mod templates;
mod triggers;
mod words;

use std::collections::HashSet;

pub(crate) use grammar::KINDS;
pub(crate) use process::lower;
use sprag_types::Name;

use crate::{
    Step, StepId,
    diagnostic::Report,
    draft::{Context, Names, Region, RegionId, RegionKind, Written},
};

struct Lowering<'a> {
    context: &'a Context<'a>,
    text: &'a str,
    report: Report,
    steps: Vec<Step>,
    written: Vec<Written>,
    ids: HashSet<Name>,
    names: Names,
    /// Where the expressions now being read stand.
    region: RegionId,
    /// While the `with` of a call is read, its activity.
    calling: Option<Name>,
}

/// What a step takes from those around it.
#[derive(Clone)]
struct Within {
    parent: StepId,
    path: path::Path,
    stops: bool,
    history: bool,
    block: Option<StepId>,
    undoes: Option<StepId>,
}

impl Lowering<'_> {
    fn in_region<T>(&mut self, kind: RegionKind, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.region, self.names.regions.len());
        self.names.regions.push(Region { parent: Some(outer), kind });
        let lowered = lower(self);
        self.region = outer;
        lowered
    }
}
