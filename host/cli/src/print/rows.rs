//! How the API's values look to people.

use std::fmt::Display;

use serde::Serialize;
use sprag::{
    Active, DeadLetter, Deployment, Event, HistoryItem, InboxItem, Instance, Json, Name, NodeInfo, QueueInfo,
    RunningActivity, SoftStop, StateEntry, Summary, Task, Token,
    units::{format_duration, format_size},
};

use super::{Row, list::Table, write};
use crate::exit::Result;

fn maybe(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn unless_null(value: &Json) -> String {
    maybe(Some(value).filter(|value| !value.is_null()))
}

/// What the API calls one of an enum's variants.
fn called(variant: impl Serialize) -> String {
    maybe(Json::of(&variant).ok().as_ref().and_then(Json::as_str))
}

fn listed(names: &[Name]) -> String {
    names.join(", ")
}

fn parts(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Prints the fields that have a value, one to a line.
fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> Result<()> {
    let rows = fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| vec![name.into(), value]);
    write(&Table::default().draw(rows.collect())).map(drop)
}

pub fn instance(instance: &Instance) -> Result<()> {
    let by = maybe(instance.started_by.as_ref().map(|user| format!(" by {user}")));
    let variables = instance.variables.as_object().into_iter().flatten();
    let head = [
        ("id", instance.id.to_string()),
        ("process", format!("{} ({})", instance.process, called(instance.mode))),
        ("version", instance.version.clone()),
        ("status", instance.status.to_string()),
        ("archived", maybe(instance.archived.then_some(if instance.data_gone { "without its data" } else { "yes" }))),
        ("parent", maybe(instance.parent.as_ref())),
        ("started", format!("{}{by}", instance.started_at)),
        ("updated", instance.updated_at.to_string()),
        ("input", maybe(instance.input.as_ref().map(unless_null))),
        ("reply", unless_null(&instance.reply)),
        ("output", unless_null(&instance.output)),
        ("fault", maybe(instance.fault.as_ref())),
        ("fault data", maybe(instance.fault.as_ref().map(|fault| unless_null(&fault.data)))),
        ("claimed", maybe(instance.task.as_ref().map(|task| format!("{} ({})", task.id, task.title)))),
    ];
    let active = instance.active.iter().map(|active| ("at", position(active)));
    fields(
        head.into_iter().chain(active).chain(variables.map(|(name, value)| ("variable", format!("{name} = {value}")))),
    )
}

fn position(active: &Active) -> String {
    parts([
        Some(format!("{}: {}", active.step, called(active.state))),
        (active.branch > 0).then(|| format!("branch {}", active.branch)),
        active.iteration.map(|iteration| format!("iteration {iteration}")),
        (active.attempt > 1).then(|| format!("attempt {}", active.attempt)),
        active.due.map(|due| format!("until {due}")),
        active.child.as_ref().map(|child| format!("for instance {child}")),
        active.fault.as_ref().map(ToString::to_string),
    ])
}

pub fn task(task: &Task) -> Result<()> {
    fields([
        ("id", task.id.to_string()),
        ("title", task.title.clone()),
        ("instance", format!("{} of {}", task.instance, task.process)),
        ("step", task.step.to_string()),
        ("created", format!("{}{}", task.created_at, if task.escalated { ", escalated since" } else { "" })),
        ("for", listed(&task.people)),
        ("except", listed(&task.except)),
        ("holder", maybe(task.holder.as_ref())),
        ("data", unless_null(&task.data)),
        ("form", maybe(task.form.as_ref())),
    ])
}

pub fn node(node: &NodeInfo) -> Result<()> {
    let policies = |SoftStop { completion, drain, timeout, .. }: &SoftStop| {
        format!("{}, drain {}, timeout {}", called(completion), called(drain), format_duration(*timeout))
    };
    let head = [
        ("release", node.release.clone()),
        ("started", node.started_at.to_string()),
        ("phase", format!("{}{}", node.phase, if node.ready { "" } else { ", not ready" })),
        ("soft stop", maybe(node.soft_stop.as_ref().map(policies))),
        ("sessions", node.sessions.to_string()),
        ("disk free", maybe(node.disk_free.map(|bytes| format_size(bytes as usize)))),
        ("archiving", maybe(node.archiving.map(|count| format!("{count} instances so far")))),
        ("backing up", maybe(node.backing_up.map(|bytes| format_size(bytes as usize) + " so far"))),
    ];
    fields(head.into_iter().chain(node.queues.iter().map(|queue| ("queue", queue_counts(queue)))))
}

pub fn queue_counts(QueueInfo { name, blocked, running, waiting, .. }: &QueueInfo) -> String {
    format!("{name}: {running} running, {waiting} waiting{}", if *blocked { ", blocked" } else { "" })
}

/// Returns whether anyone still reads them.
pub fn event(event: &Event) -> Result<bool> {
    let line = match event {
        Event::Instance { id, process, status } => format!("instance {id} of {process} is {status}"),
        Event::Task { id, instance, open: false, .. } => format!("task {id} of {instance} has ended"),
        Event::Task { id, instance, holder: Some(user), .. } => format!("task {id} of {instance} is held by {user}"),
        Event::Task { id, instance, people, .. } => format!("task {id} of {instance} is open to {}", listed(people)),
        Event::Notice { id, instance, to, .. } => format!("notice {id} from {instance} is for {}", listed(to)),
        Event::Deployment(deployment) => format!("version {} is deployed", deployment.version),
        Event::Node { phase } => format!("the node is {phase}"),
        Event::Lagged { missed } => format!("{missed} events were missed"),
        other => format!("{other:?}"),
    };
    write(&(super::safe::line(&line) + "\n"))
}

impl Row for sprag::ClusterNode {
    const COLUMNS: &[&str] = &["ID", "NAME", "PHASE", "RUNNING", "WAITING", "SESSIONS", "STARTED", "RELEASE"];
    const NONE: &str = "No node is running.";

    fn cells(&self) -> Vec<String> {
        let (Self { id, name, running, waiting, .. }, NodeInfo { phase, sessions, started_at, release, .. }) =
            (self, &self.node);
        [id as &dyn Display, name, phase, running, waiting, sessions, started_at, release]
            .map(ToString::to_string)
            .into()
    }
}

impl Row for QueueInfo {
    const COLUMNS: &[&str] = &["NAME", "STATE", "RUNNING", "WAITING", "CONCURRENCY", "BACKLOG"];
    const NONE: &str = "There are no queues.";

    fn cells(&self) -> Vec<String> {
        let Self { name, blocked, running, waiting, concurrency, backlog, .. } = self;
        let state = if *blocked { "blocked" } else { "open" };
        [name as &dyn Display, &state, running, waiting, concurrency, backlog].map(ToString::to_string).into()
    }
}

impl Row for RunningActivity {
    const COLUMNS: &[&str] = &["INSTANCE", "PROCESS", "QUEUE", "SINCE", "STEP", "ACTIVITY"];
    const NONE: &str = "Nothing is running.";

    fn cells(&self) -> Vec<String> {
        let Self { instance, process, queue, since, step, activity, session, .. } = self;
        let what =
            session.as_ref().map_or_else(|| maybe(activity.as_ref()), |component| format!("(session of {component})"));
        vec![
            instance.to_string(),
            process.to_string(),
            maybe(queue.as_ref()),
            since.to_string(),
            maybe(step.as_ref()),
            what,
        ]
    }
}

impl Row for Token {
    const COLUMNS: &[&str] = &["ID", "USER", "CREATED", "ROLES"];
    const NONE: &str = "There are no tokens besides the administrator's.";

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), self.user.to_string(), self.created_at.to_string(), listed(&self.roles)]
    }
}

impl Row for Deployment {
    const COLUMNS: &[&str] = &["VERSION", "AT", "BY"];
    const NONE: &str = "Nothing has been deployed.";

    fn cells(&self) -> Vec<String> {
        vec![self.version.clone(), self.at.to_string(), maybe(self.by.as_ref())]
    }
}

impl Row for Summary {
    const COLUMNS: &[&str] = &["ID", "PROCESS", "STATUS", "STARTED", "FAULT"];
    const NONE: &str = "There are no instances.";

    fn cells(&self) -> Vec<String> {
        let Self { id, process, status, started_at, fault, .. } = self;
        vec![id.to_string(), process.to_string(), status.to_string(), started_at.to_string(), maybe(fault.as_ref())]
    }
}

impl Row for HistoryItem {
    const COLUMNS: &[&str] = &["AT", "TRANSACTION", "STEP", "EVENT", "DETAIL"];
    const NONE: &str = "It has no history.";

    fn cells(&self) -> Vec<String> {
        let detail = parts([
            self.process.as_ref().map(|process| format!("in {process}")),
            self.iteration.map(|iteration| format!("iteration {iteration}")),
            (self.attempt > 1).then(|| format!("attempt {}", self.attempt)),
            self.by.as_ref().map(|user| format!("by {user}")),
            self.fault.as_ref().map(ToString::to_string),
            self.detail.clone(),
            self.child.as_ref().map(|child| format!("child {child}")),
        ]);
        vec![self.at.to_string(), self.transaction.clone(), maybe(self.step.as_ref()), called(self.event), detail]
    }
}

impl Row for StateEntry {
    const COLUMNS: &[&str] = &["KEY", "VALUE"];
    const NONE: &str = "There are no keys.";

    fn cells(&self) -> Vec<String> {
        vec![self.key.clone(), self.value.to_string()]
    }
}

impl Row for Task {
    const COLUMNS: &[&str] = &["ID", "INSTANCE", "STEP", "FOR", "HOLDER", "TITLE"];
    const NONE: &str = "There are no open tasks.";

    fn cells(&self) -> Vec<String> {
        let Self { id, instance, step, people, holder, title, .. } = self;
        vec![
            id.to_string(),
            instance.to_string(),
            step.to_string(),
            listed(people),
            maybe(holder.as_ref()),
            title.clone(),
        ]
    }
}

impl Row for InboxItem {
    const COLUMNS: &[&str] = &["ID", "KIND", "AT", "INSTANCE", "TITLE", "DETAIL"];
    const NONE: &str = "The inbox is empty.";

    fn cells(&self) -> Vec<String> {
        let Self { id, kind, at, instance, title, data, fault, .. } = self;
        let detail = fault.as_ref().map_or_else(|| unless_null(data), ToString::to_string);
        vec![id.to_string(), called(kind), at.to_string(), instance.to_string(), title.clone(), detail]
    }
}

impl Row for DeadLetter {
    const COLUMNS: &[&str] = &["ID", "CHANNEL", "KEY", "PUBLISHED", "DATA"];
    const NONE: &str = "There are no dead letters.";

    fn cells(&self) -> Vec<String> {
        let Self { id, channel, key, published_at, data, .. } = self;
        vec![id.to_string(), channel.to_string(), maybe(key.as_ref()), published_at.to_string(), data.to_string()]
    }
}
