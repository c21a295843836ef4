//! What each name means, which variables belong to an iteration, and who may touch what while others run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sprag_types::{Json, Name, suggest};

use crate::{
    Kind, Process, Scoping, StepId,
    diagnostic::Report,
    draft::{Draft, Mention, Names, Region, RegionId, RegionKind},
    scoping::Rules,
    wording::{Speller, did_you_mean, one_of},
};

const PROCESS: RegionId = 0;

/// The names that the engine gives, with their fields if those are fixed.
const BUILT_IN: [(&str, &[&str]); 7] = [
    ("input", &[]),
    ("now", &[]),
    ("steps", &[]),
    ("instance", &["id", "started_by"]),
    ("trigger", &["channel", "key", "id", "due"]),
    ("fault", &["name", "message", "data", "retryable"]),
    ("message", &["channel", "key", "id", "data"]),
];

/// Whether the engine gives this name a meaning in steps. Only a trigger sees `message`, and it sees no variables.
pub(crate) fn is_reserved(name: &str) -> bool {
    name != "message" && BUILT_IN.iter().any(|(reserved, _)| *reserved == name)
}

pub(super) fn resolve(draft: &mut Draft, speller: &Speller) {
    let Draft { process, names, report, .. } = draft;
    let mut scopes = Scopes {
        names,
        constants: &process.constants,
        declared: vec![BTreeSet::new(); names.regions.len()],
        locals: HashMap::new(),
        tasks: names.tasks.iter().map(|task| task.name.as_str()).collect(),
        speller,
    };
    let mut writes = scopes.declare(report);
    writes.extend(names.tasks.iter().map(|task| Access { mention: task, value: Shared::Task(&task.name) }));
    let reads: Vec<Access> = names.reads.iter().filter_map(|read| scopes.read(read, process, report)).collect();
    let assigns = scopes.check_concurrency(&writes, &reads, process, report);
    let has_snippets = process.steps.iter().any(|step| step.keyword == "snippet");
    let scoping = if has_snippets { scopes.for_snippets(&reads, &assigns) } else { Scoping::default() };
    let declared = scopes.declared;
    process.scoping = scoping;
    record(process, names, &declared, assigns);
}

/// Something that steps hand to each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared<'a> {
    /// A variable, and the region that it belongs to.
    Variable(RegionId, &'a str),
    /// `steps.ID`.
    Task(&'a str),
}

struct Access<'a> {
    mention: &'a Mention,
    value: Shared<'a>,
}

struct Scopes<'a, 'p> {
    names: &'a Names,
    constants: &'p BTreeMap<Name, Json>,
    /// For each region, the variables that belong to it.
    declared: Vec<BTreeSet<&'a str>>,
    /// For each name that belongs to some iteration, the first such `for`.
    locals: HashMap<&'a str, StepId>,
    tasks: BTreeSet<&'a str>,
    speller: &'p Speller,
}

impl<'a> Scopes<'a, '_> {
    /// A region and those around it, innermost first.
    fn around(&self, region: RegionId) -> impl Iterator<Item = (RegionId, &'a RegionKind)> + use<'a> {
        let regions = &self.names.regions;
        std::iter::successors(Some(region), |region| regions[*region].parent).map(|id| (id, &regions[id].kind))
    }

    fn owner(&self, name: &str, from: RegionId) -> Option<RegionId> {
        self.around(from).map(|(id, _)| id).find(|id| self.declared[*id].contains(name))
    }

    fn add(&mut self, name: &'a str, region: RegionId) {
        self.declared[region].insert(name);
        if let RegionKind::Iteration { step, .. } = self.names.regions[region].kind {
            self.locals.entry(name).or_insert(step);
        }
    }

    /// Gives each variable to the iteration, or else the process, in which it is first assigned.
    fn declare(&mut self, report: &mut Report) -> Vec<Access<'a>> {
        let items = self.names.regions.iter().enumerate().filter_map(|(id, region)| match &region.kind {
            RegionKind::Iteration { item: Some((name, span)), .. } => Some((id, region.parent?, name, span)),
            _ => None,
        });
        items.clone().for_each(|(id, _, name, _)| self.add(name, id));

        let mut writes = Vec::new();
        for mention @ Mention { name, span, region, .. } in &self.names.assignments {
            if self.constants.contains_key(name) {
                let help = "to change it, move it from `constants` to `variables`";
                report.error(span, format!("`{name}` cannot be assigned: it is a constant")).help(help);
                continue;
            }
            let iteration = self.around(*region).find(|(_, kind)| matches!(kind, RegionKind::Iteration { .. }));
            let owner = self.owner(name, *region).or(iteration.map(|(id, _)| id)).unwrap_or(PROCESS);
            self.add(name, owner);
            writes.push(Access { mention, value: Shared::Variable(owner, name) });
        }

        for (_, outer, name, span) in items {
            if self.constants.contains_key(name) || self.owner(name, outer).is_some() {
                report.error(span, format!("`{name}` is already in use outside this `for`")).help("rename the item");
            }
        }
        writes
    }

    /// Checks one use of a name, and says what it reads if steps can write that.
    fn read(&self, mention: &'a Mention, process: &Process, report: &mut Report) -> Option<Access<'a>> {
        let Mention { name, span, region, .. } = mention;
        if self.constants.contains_key(name) {
            return None;
        }
        let is_the_message = name == "message" && matches!(self.names.regions[*region].kind, RegionKind::Trigger);
        let owner = self.owner(name, *region).filter(|_| !is_the_message);
        if (owner.is_some() || is_reserved(name) || name == "message")
            && let Some(why) = self.why_unseen(name, *region)
        {
            report.error(span, format!("`{name}` does not exist here")).help(why);
            return None;
        }
        let value = match owner {
            Some(owner) => Shared::Variable(owner, name),
            None if name == "steps" => Shared::Task(self.task(mention, process, report)?),
            None => {
                match BUILT_IN.iter().find(|(known, _)| name == known) {
                    Some((_, fields)) => check_field(mention, fields, report),
                    None => self.report_unknown(mention, process, report),
                }
                return None;
            }
        };
        Some(Access { mention, value })
    }

    /// Why a variable or built-in name cannot be used in a region, if it cannot.
    fn why_unseen(&self, name: &str, region: RegionId) -> Option<&'static str> {
        // An `undo` runs long after the handler that it may stand in has ended.
        let nearest = || self.around(region).find(|(_, kind)| matches!(kind, RegionKind::Handler | RegionKind::Undo));
        match (name, &self.names.regions[region].kind) {
            ("message" | "now", RegionKind::Trigger) => None,
            (_, RegionKind::Trigger) => Some("there is no instance yet: a trigger sees `message`, constants and `now`"),
            ("message", _) if self.owner(name, region).is_none() => {
                Some("only a trigger's `when` sees it; in steps, use `input` or the `into` of a `receive`")
            }
            ("fault", _) if !matches!(nearest(), Some((_, RegionKind::Handler))) => {
                Some("only the steps of a `catch` handler see it")
            }
            (_, RegionKind::Defaults) if !is_reserved(name) => {
                Some("a default cannot use a variable; use a constant, or a `set` step")
            }
            _ => None,
        }
    }

    fn task(&self, mention: &'a Mention, process: &Process, report: &mut Report) -> Option<&'a str> {
        let id = mention.field.as_ref().filter(|id| !self.names.excused.contains(*id))?;
        if self.tasks.contains(id.as_str()) {
            return Some(id);
        }
        let help = self.speller.help(id, self.tasks.iter().copied());
        let help =
            help.unwrap_or("`steps` holds `by` and `at` for each `task` with an `id`; for results, use `into`".into());
        report.error(&mention.span, format!("`{}` has no task with the id `{id}`", process.name)).help(help);
        None
    }

    fn report_unknown(&self, Mention { name, span, region, .. }: &Mention, process: &Process, report: &mut Report) {
        if self.names.excused.contains(name) {
            return;
        }
        let help = if let Some(step) = self.locals.get(name.as_str()) {
            let step = &process[*step].name;
            format!("it belongs to each iteration of `{step}`; `collect` its values, or declare it in `variables`")
        } else {
            let variables = self.around(*region).flat_map(|(id, _)| self.declared[id].iter().copied());
            let seen = variables.chain(BUILT_IN.map(|(name, _)| name));
            let seen = seen.filter(|name| self.why_unseen(name, *region).is_none());
            let help = self.speller.help(name, seen.chain(self.constants.keys().map(Name::as_str)));
            help.unwrap_or("`variables`, `set` and `into` declare variables; text needs quotes".into())
        };
        report.error(span, format!("unknown name `{name}`")).help(help);
    }

    /// The regions between an access and the owner of what it touches.
    fn crossed(&self, access: &Access) -> impl Iterator<Item = (RegionId, &'a RegionKind)> + use<'a> {
        let owner = if let Shared::Variable(owner, _) = access.value { owner } else { PROCESS };
        self.around(access.mention.region).take_while(move |(id, _)| *id != owner)
    }

    /// Refuses what would depend on which branch or iteration is quicker. Returns what each branch assigns.
    fn check_concurrency(
        &self,
        writes: &[Access<'a>],
        reads: &[Access<'a>],
        process: &Process,
        report: &mut Report,
    ) -> Vec<BTreeSet<&'a str>> {
        let mut assigns = vec![BTreeSet::new(); self.names.regions.len()];
        let mut writers: HashMap<(StepId, Shared), BTreeSet<usize>> = HashMap::new();
        for write in writes {
            let Mention { name, span, .. } = write.mention;
            let is_variable = matches!(write.value, Shared::Variable(..));
            let mut refusal = None;
            for (region, kind) in self.crossed(write) {
                match *kind {
                    RegionKind::Iteration { step, concurrent: true, .. } if is_variable => {
                        let message = format!("`{name}` is from outside the concurrent `for` `{}`", process[step].name);
                        refusal.get_or_insert((message, "iterations cannot assign it; use `collect` and `into`"));
                    }
                    RegionKind::Branch { step, index, any } => {
                        let branches = writers.entry((step, write.value)).or_default();
                        branches.insert(index);
                        if is_variable && assigns[region].insert(name.as_str()) && branches.len() > 1 && !any {
                            let message = format!("another branch of `{}` also assigns `{name}`", process[step].name);
                            refusal.get_or_insert((message, "give each branch its own variable, or use `join: any`"));
                        }
                    }
                    _ => {}
                }
            }
            if let Some((message, help)) = refusal {
                report.error(span, message).help(help);
            }
        }
        for read in reads {
            let racing = self.crossed(read).find_map(|(_, kind)| {
                let RegionKind::Branch { step, index, .. } = kind else { return None };
                writers.get(&(*step, read.value)).filter(|branches| !branches.contains(index)).and(Some(*step))
            });
            if let Some(step) = racing {
                let message = match read.value {
                    Shared::Variable(_, name) => format!("another branch of `{}` assigns `{name}`", process[step].name),
                    Shared::Task(id) => format!("the task `{id}` is in another branch of `{}`", process[step].name),
                };
                let help = "branches do not see each other's work; use it after the `parallel`";
                report.error(&read.mention.span, message).help(help);
            }
        }
        assigns
    }

    /// What is needed to hold snippets to the same rules as they run.
    fn for_snippets(&self, reads: &[Access<'a>], assigns: &[BTreeSet<&str>]) -> Scoping {
        let mut readers: HashMap<StepId, BTreeSet<(usize, &str)>> = HashMap::new();
        for read in reads {
            let Shared::Variable(_, name) = read.value else { continue };
            for (region, kind) in self.crossed(read) {
                if let RegionKind::Branch { step, index, .. } = *kind
                    && !assigns[region].contains(name)
                {
                    readers.entry(step).or_default().insert((index, name));
                }
            }
        }
        let rules = self.names.regions.iter().zip(&self.declared).map(|(Region { parent, kind }, declared)| {
            let mut read_beside = BTreeSet::new();
            if let RegionKind::Branch { step, index, .. } = kind {
                let others = readers.get(step).into_iter().flatten().filter(|(reader, _)| reader != index);
                read_beside.extend(others.map(|(_, name)| Name::from(*name)));
            }
            let declared = declared.iter().copied().map(Name::from).collect();
            Rules { parent: *parent, kind: kind.clone(), declared, read_beside }
        });
        Scoping(rules.collect())
    }
}

fn check_field(Mention { name, field, span, .. }: &Mention, fields: &[&str], report: &mut Report) {
    if let Some(field) = field.as_deref().filter(|field| !fields.is_empty() && !fields.contains(field)) {
        let known = || fields.iter().copied();
        let help = suggest(field, known()).map_or_else(|| format!("use {}", one_of(known())), did_you_mean);
        report.error(span, format!("`{name}` has no field `{field}`")).help(help);
    }
}

/// Writes into the plan which variables there are, and whose they are.
fn record(process: &mut Process, names: &Names, declared: &[BTreeSet<&str>], assigns: Vec<BTreeSet<&str>>) {
    let owned = |names: &BTreeSet<&str>| names.iter().copied().map(Name::from).collect();
    process.variables = owned(&declared.iter().flatten().copied().collect());
    for ((region, declared), assigns) in names.regions.iter().zip(declared).zip(assigns) {
        let (RegionKind::Iteration { step, .. } | RegionKind::Branch { step, .. }) = region.kind else { continue };
        match (&mut process.steps[step.0 as usize].kind, &region.kind) {
            (Kind::For(each), _) => each.locals = owned(declared),
            (Kind::Parallel(all), RegionKind::Branch { index, .. }) => all.branches[*index].assigns = owned(&assigns),
            _ => {}
        }
    }
}
