//! The rules on variables, for snippets. What a snippet uses is known only when it runs.

use std::collections::BTreeSet;

use sprag_types::Name;

use crate::{Kind, Process, StepId, check::is_reserved, draft::RegionKind, wording::did_you_mean};

/// A part of a process with rules of its own on variables: an iteration, a branch, or the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area(pub(crate) usize);

/// A process's areas. It is empty if the process has no snippet.
#[derive(Debug, Default)]
pub struct Scoping(pub(crate) Vec<Rules>);

#[derive(Debug)]
pub(crate) struct Rules {
    pub parent: Option<usize>,
    pub kind: RegionKind,
    /// The variables that belong to it.
    pub declared: BTreeSet<Name>,
    /// For a branch, the variables from outside that other branches' expressions read and do not assign.
    pub read_beside: BTreeSet<Name>,
}

impl Process {
    fn around(&self, Area(area): Area) -> impl Iterator<Item = &Rules> {
        std::iter::successors(self.scoping.0.get(area), |rules| self.scoping.0.get(rules.parent?))
    }

    /// The variables that exist in an area.
    pub fn variables_in(&self, area: Area) -> impl Iterator<Item = &Name> {
        self.around(area).flat_map(|rules| &rules.declared)
    }

    /// Why a snippet in `area` may not read or assign a variable. If it may, the `parallel` steps in whose other
    /// branches a snippet could yet be at odds with it.
    pub fn reach(&self, area: Area, name: &str, assigns: bool) -> Result<Vec<StepId>, String> {
        if !self.around(area).any(|rules| rules.declared.contains(name)) {
            return Err(self.why_unknown(area, name, assigns));
        }
        let mut shared = Vec::new();
        for rules in self.around(area).take_while(|rules| !rules.declared.contains(name)) {
            match rules.kind {
                RegionKind::Iteration { step, concurrent: true, .. } if assigns => {
                    return Err(format!("`{name}` is from outside the concurrent `for` `{}`", self[step].name));
                }
                RegionKind::Branch { step, index, any } if let Kind::Parallel(parallel) = &self[step].kind => {
                    let branches = parallel.branches.iter().enumerate();
                    let assigners = branches.filter(|(_, branch)| branch.assigns.iter().any(|it| it == name));
                    let (own, others): (Vec<_>, Vec<_>) = assigners.partition(|(at, _)| *at == index);
                    let clash = |does| Err(format!("another branch of `{}` {does} `{name}`", self[step].name));
                    match () {
                        () if !own.is_empty() => {}
                        () if !(others.is_empty() || assigns && any) => return clash("assigns"),
                        () if assigns && rules.read_beside.contains(name) => return clash("uses"),
                        () => shared.push(step),
                    }
                }
                _ => {}
            }
        }
        Ok(shared)
    }

    fn why_unknown(&self, area: Area, name: &str, assigns: bool) -> String {
        if assigns && (is_reserved(name) || self.constants.contains_key(name)) {
            return format!("`{name}` cannot be assigned");
        }
        let meant = sprag_types::suggest(name, self.variables_in(area).chain(self.constants.keys()).map(Name::as_str));
        let help = meant.map_or_else(|| "declare it under `variables`, or pass it in `with`".into(), did_you_mean);
        format!("there is no variable `{:.200}`; {help}", name.escape_debug().to_string())
    }
}
