//! A process as `sprag check` shows it: its mode, why, and its steps with the boundaries between them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use sprag_types::{Json, Name};

use crate::{Awaited, Block, Kind, Mode, Process, Step, StepId, Template, expression::excerpt};

/// A process's mode and boundaries. `Display` draws it as an indented tree.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Outline {
    /// The process's name.
    pub name: Name,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema that its input must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// Its mode.
    pub mode: Mode,
    /// Whether the file gives the mode.
    #[serde(skip)]
    pub declares_mode: bool,
    /// The steps that made it stateful, and how. In JSON, only their ids.
    #[serde(serialize_with = "only_ids")]
    #[schemars(with = "Vec<Name>")]
    pub because: Vec<(Name, String)>,
    /// Its top-level steps and handlers.
    pub steps: Vec<OutlineItem>,
}

/// One line of an [`Outline`], with those under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum OutlineItem {
    /// One transaction ends here and the next begins.
    Boundary,
    /// A step.
    Step {
        /// Its id or path.
        id: Name,
        /// The key that gives its kind.
        kind: &'static str,
        /// What it works on, such as an activity or a channel.
        detail: String,
        /// Whether the file gives its id.
        #[serde(skip)]
        has_id: bool,
        /// The same as `detail`, or if that is empty, its title, time or condition.
        #[serde(skip)]
        summary: String,
        /// Whether its branches or iterations each have transactions of their own.
        #[serde(skip)]
        forks: bool,
        /// Its `if`.
        #[serde(skip)]
        condition: Option<String>,
        /// What is inside it.
        steps: Vec<OutlineItem>,
    },
    /// A case, branch, arm, handler or `undo`.
    Part {
        /// Which of those it is: `catch out-of-stock`.
        label: String,
        /// When it runs.
        #[serde(skip)]
        kind: PartKind,
        /// The same as `label`, but with a case's condition or an arm's time.
        #[serde(skip)]
        caption: String,
        /// Its steps.
        steps: Vec<OutlineItem>,
    },
}

/// When an [`OutlineItem::Part`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// As a case, branch or arm.
    Way,
    /// When no other case does.
    Otherwise,
    /// After a fault.
    Handler,
    /// To take its step back.
    Undo,
}

/// A part's kind and label, and its caption if that is another.
type Heading = (PartKind, String, Option<String>);

fn only_ids<S: Serializer>(because: &[(Name, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(because.iter().map(|(id, _)| id))
}

/// Lays out a process with every boundary that it has, adjacent ones as one.
pub fn outline(process: &Process) -> Outline {
    let is_stateful = process.mode == Mode::Stateful;
    let mut drawing = Drawing { process, items: Vec::new(), at_boundary: false };
    drawing.boundary(is_stateful && process.commits_start);
    drawing.lists(&process[StepId::ROOT]);
    drawing.boundary(is_stateful);
    drawing.handlers(&process[StepId::ROOT], is_stateful);
    Outline {
        name: process.name.clone(),
        description: process.description.clone(),
        input: process.input.as_ref().map(|schema| schema.source().clone()),
        mode: process.mode,
        declares_mode: process.declares_mode,
        because: process.because.iter().map(|reason| (process[reason.step].name.clone(), reason.why.clone())).collect(),
        steps: drawing.items,
    }
}

/// One list of an outline in the making.
struct Drawing<'a> {
    process: &'a Process,
    items: Vec<OutlineItem>,
    /// Whether every way here has passed a boundary, and no step since.
    at_boundary: bool,
}

impl Drawing<'_> {
    fn nested(&self, at_boundary: bool) -> Self {
        Self { process: self.process, items: Vec::new(), at_boundary }
    }

    fn boundary(&mut self, is_here: bool) {
        if is_here && !std::mem::replace(&mut self.at_boundary, true) {
            self.items.push(OutlineItem::Boundary);
        }
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|id| self.step(&self.process[*id]));
    }

    fn step(&mut self, step: &Step) {
        self.boundary(step.commit_before || step.forks());
        let mut inside = self.nested(self.at_boundary);
        inside.lists(step);
        inside.handlers(step, false);
        if !step.undo.is_empty() {
            inside.part((PartKind::Undo, "undo".to_owned(), None), &step.undo, false, false);
        }
        self.at_boundary = inside.at_boundary && (self.at_boundary || step.condition.is_none());
        self.items.push(OutlineItem::Step {
            id: step.name.clone(),
            kind: step.keyword,
            detail: detail(step),
            has_id: step.surroundings.is_none(),
            summary: summary(step),
            forks: step.forks(),
            condition: step.condition.as_ref().map(words),
            steps: inside.items,
        });
        self.boundary(step.commit_after || step.keyword == "reply" || (step.waits() && step.keyword != "choice"));
    }

    /// Draws the lists of a step's own kind.
    fn lists(&mut self, step: &Step) {
        let before = self.at_boundary;
        match &step.kind {
            Kind::Scope(body) | Kind::Transaction(body) | Kind::Session(_, body) => self.block(body),
            Kind::While(_, body) => self.repeat(body, false),
            Kind::For(each) => self.repeat(&each.body, step.forks()),
            Kind::Switch(cases) => {
                self.at_boundary = before || cases.iter().any(|(when, _)| when.is_none());
                for (index, (when, body)) in cases.iter().enumerate() {
                    let heading = match when {
                        Some(when) => (PartKind::Way, format!("case {}", index + 1), Some(words(when))),
                        None => (PartKind::Otherwise, "otherwise".to_owned(), None),
                    };
                    self.at_boundary &= self.part(heading, body, before, false);
                }
            }
            Kind::Parallel(parallel) => {
                for (index, branch) in parallel.branches.iter().enumerate() {
                    let heading = (PartKind::Way, format!("branch {}", index + 1), None);
                    self.at_boundary &= self.part(heading, &branch.body, before, step.forks());
                }
            }
            Kind::Await(arms) if step.keyword == "choice" => {
                self.at_boundary = false;
                self.boundary(true);
                for arm in arms {
                    let heading = (PartKind::Way, arm.label(), time(&arm.event).map(|time| format!("wait {time}")));
                    self.at_boundary &= self.part(heading, &arm.body, true, false);
                }
            }
            _ => self.at_boundary = false,
        }
    }

    fn repeat(&mut self, body: &Block, forks: bool) {
        let before = std::mem::replace(&mut self.at_boundary, forks);
        self.block(body);
        self.boundary(forks);
        // A boundary at the top is a new one unless there is one both before the loop and at the end of each round.
        self.at_boundary &= before;
        if self.at_boundary && self.items.first() == Some(&OutlineItem::Boundary) {
            self.items.remove(0);
        }
    }

    fn handlers(&mut self, step: &Step, ends_process: bool) {
        for handler in &step.handlers {
            let faults: Vec<&str> = handler.faults.iter().map(Name::as_str).collect();
            let faults = if faults.is_empty() { "any fault".to_owned() } else { faults.join(", ") };
            let label = format!("catch {faults}{}", if handler.compensate { " and compensate" } else { "" });
            self.at_boundary &= self.part((PartKind::Handler, label, None), &handler.body, false, ends_process);
        }
    }

    /// Draws a list under a label, and says whether it ends at a boundary.
    fn part(
        &mut self,
        (kind, label, caption): Heading,
        block: &Block,
        at_boundary: bool,
        ends_with_boundary: bool,
    ) -> bool {
        let mut inside = self.nested(at_boundary);
        inside.block(block);
        inside.boundary(ends_with_boundary);
        let caption = caption.unwrap_or_else(|| label.clone());
        self.items.push(OutlineItem::Part { label, kind, caption, steps: inside.items });
        inside.at_boundary
    }
}

fn channel(event: &Awaited) -> Option<&Name> {
    if let Awaited::Message(channel, _) = event { Some(channel) } else { None }
}

fn time(event: &Awaited) -> Option<String> {
    match event {
        Awaited::Delay(delay) => Some(words(delay)),
        Awaited::Until(time) => Some(format!("until {}", words(time))),
        Awaited::Message(..) => None,
    }
}

/// The start of a template, without the marks around it if it is one expression.
fn words(template: &Template) -> String {
    let text = template.to_string();
    let inside = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|it| !it.contains("${"));
    excerpt(inside.unwrap_or(&text).trim(), 200).into()
}

fn summary(step: &Step) -> String {
    match &step.kind {
        Kind::Await(arms) if step.keyword == "wait" => arms.iter().filter_map(|arm| time(&arm.event)).collect(),
        Kind::While(condition, _) => words(condition),
        Kind::Raise(raise) => words(&raise.name),
        Kind::Task(task) => words(&task.title),
        Kind::Notify(notify) => words(&notify.title),
        _ => detail(step),
    }
}

fn detail(step: &Step) -> String {
    match &step.kind {
        Kind::Call(call) if call.script.is_some() => "(JavaScript)".to_owned(),
        Kind::Call(call) => {
            let notes =
                [(call.outside, "outside"), (call.independent, "independent"), (call.at_most_once, "at most once")];
            let notes: Vec<&str> = notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect();
            if notes.is_empty() {
                call.activity.to_string()
            } else {
                format!("{} ({})", call.activity, notes.join(", "))
            }
        }
        Kind::Set(values) => values.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", "),
        Kind::For(each) if step.forks() => format!("{} ({} at once)", each.item, each.concurrency),
        Kind::For(each) => each.item.to_string(),
        Kind::Parallel(parallel) if parallel.any => "(join any)".to_owned(),
        Kind::Await(arms) if step.keyword == "receive" => {
            arms.iter().filter_map(|arm| channel(&arm.event)).map(Name::as_str).collect()
        }
        Kind::Session(component, _) => component.to_string(),
        Kind::Publish(publish) => publish.channel.to_string(),
        Kind::Run(target) | Kind::Start(target) => target.process.to_string(),
        _ => String::new(),
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, mode) = (&self.name, if self.mode == Mode::Stateful { "stateful" } else { "stateless" });
        match self.because.as_slice() {
            _ if self.declares_mode => write!(f, "{name}: {mode}, as declared")?,
            [] => write!(f, "{name}: {mode}, because nothing forces a boundary")?,
            because => {
                write!(f, "{name}: {mode}, because")?;
                because.iter().try_for_each(|(id, why)| write!(f, "\n  - {id} {why}"))?;
            }
        }
        write_items(f, &self.steps, 1)
    }
}

fn write_items(f: &mut fmt::Formatter<'_>, items: &[OutlineItem], depth: usize) -> fmt::Result {
    for item in items {
        write!(f, "\n{}", "  ".repeat(depth))?;
        match item {
            OutlineItem::Boundary => f.write_str("── commit ──")?,
            OutlineItem::Step { id, kind, detail, steps, .. } => {
                write!(f, "{id}: {kind}{}{detail}", if detail.is_empty() { "" } else { " " })?;
                write_items(f, steps, depth + 1)?;
            }
            OutlineItem::Part { label, steps, .. } => {
                f.write_str(label)?;
                write_items(f, steps, depth + 1)?;
            }
        }
    }
    Ok(())
}
