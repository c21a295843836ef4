//! The top level of a file.

use std::collections::{BTreeMap, HashSet};

use sprag_types::{Json, Name};

use super::{Lowering, Within, fields::Fields, path::Path, step::blank, templates::Expect};
use crate::{
    Kind, Mode, Persistence, Process, Schedule, Source, Step, Template, Trigger,
    diagnostic::Report,
    document::{Member, Node},
    draft::{Context, Draft, Header, Names, Region, RegionKind, Written},
};

const KEYS: &[&str] = &[
    "process",
    "description",
    "input",
    "constants",
    "variables",
    "steps",
    "output",
    "catch",
    "triggers",
    "mode",
    "persistence",
    "start-commit",
    "queue",
    "history",
    "on-fault",
];

const DEFAULT_QUEUE: &str = "default";

/// Lowers the file `source`, whose tree is `root`.
pub(crate) fn lower<'a>(source: &'a Source, root: &Node, report: Report, context: &Context) -> Draft<'a> {
    let regions = vec![Region { parent: None, kind: RegionKind::Process }];
    let mut lowering = Lowering {
        context,
        text: &source.text,
        report,
        steps: Vec::new(),
        written: Vec::new(),
        ids: HashSet::new(),
        names: Names { regions, ..Names::default() },
        region: 0,
    };
    let (process, header) = lowering.process(root);
    let Lowering { written, names, report, .. } = lowering;
    Draft { path: &source.path, process, header, written, names, report }
}

impl Lowering<'_> {
    fn process(&mut self, root: &Node) -> (Process, Header) {
        let fields = self.fields(root, "a process", KEYS);
        self.description(&fields);
        let name = self.process_name(&fields);
        let modes = [("auto", None), ("stateless", Some(Mode::Stateless)), ("stateful", Some(Mode::Stateful))];
        let settings = ["persistence", "start-commit"].into_iter().filter_map(|key| Some((key, fields.span(key)?)));
        let header = Header {
            name: name.as_ref().and(fields.get("process")).map(|node| node.span.clone()),
            mode: self.setting(&fields, "mode", &modes).flatten(),
            stateful_settings: settings.collect(),
        };
        let persistences =
            [("always", Persistence::Always), ("never", Persistence::Never), ("on-overflow", Persistence::OnOverflow)];
        let start_commits = [("after", true), ("participates", false)];
        let process = Process {
            name: name.unwrap_or_default(),
            input: self.schema(&fields, "input"),
            constants: fields.get("constants").map(|node| self.constants(node)).unwrap_or_default(),
            defaults: fields.get("variables").map(|node| self.defaults(node)).unwrap_or_default(),
            variables: Vec::new(),
            steps: self.root(&fields),
            output: fields.get("output").map(|node| self.template(node)),
            mode: Mode::Stateless,
            declares_mode: header.mode.is_some(),
            because: Vec::new(),
            persistence: self.setting(&fields, "persistence", &persistences).unwrap_or(Persistence::Always),
            commits_start: self.setting(&fields, "start-commit", &start_commits).unwrap_or(true),
            triggers: fields.get("triggers").map(|node| self.triggers(node)).unwrap_or_default(),
            queue: self.queue(&fields).unwrap_or(DEFAULT_QUEUE.into()),
        };
        (process, header)
    }

    fn process_name(&mut self, fields: &Fields) -> Option<Name> {
        let node = self.required(fields, "process")?;
        let name = self.name(node, "a process's name")?;
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        if !name.chars().all(is_plain) || name.starts_with(['-', '.']) {
            let help = "it is part of URLs: use ASCII letters, digits and `_`, and after the first also `-` and `.`";
            self.report.error(&node.span, format!("`{name}` cannot be a process's name")).help(help);
        }
        Some(name)
    }

    fn constants(&mut self, node: &Node) -> BTreeMap<Name, Json> {
        let members = self.members(node, "constants").filter(|(name, member)| self.is_declarable(name, &member.key));
        members.map(|(name, member)| (name.clone(), member.node.to_json())).collect()
    }

    fn defaults(&mut self, node: &Node) -> Vec<(Name, Template)> {
        let members = self.members(node, "variables");
        let lower = |(name, member): (&Name, &Member)| {
            self.assign(name, &member.key);
            (name.clone(), self.in_region(RegionKind::Defaults, |this| this.template(&member.node)))
        };
        members.map(lower).collect()
    }

    /// All the steps, under the scope that holds them.
    fn root(&mut self, fields: &Fields) -> Vec<Step> {
        let mut written = Written::default();
        let within = Within {
            parent: self.reserve(),
            path: Path::default(),
            stops: self.on_fault(fields, &mut written).unwrap_or(false),
            history: self.flag(fields, "history").unwrap_or(true),
            block: None,
            undoes: None,
        };
        if fields.get("output").is_none() {
            self.required(fields, "steps");
        }
        let kind = Kind::Scope(self.block(fields, "steps", &within));
        let handlers = self.handlers(fields, &within, &mut written);
        self.steps[0] = Step { kind, handlers, stops: within.stops, ..blank() };
        self.written[0] = written;
        std::mem::take(&mut self.steps)
    }

    fn queue(&mut self, fields: &Fields) -> Option<Name> {
        let node = fields.get("queue")?;
        let (name, queues) = (self.name(node, "a queue")?, &self.context.catalog.queues);
        if name != DEFAULT_QUEUE && !queues.contains(&name) {
            let help = self.context.speller.help(&name, queues.iter().map(Name::as_str).chain([DEFAULT_QUEUE]));
            let help = help.unwrap_or_else(|| format!("declare it in sprag.toml as `[queues.{name}]`"));
            self.report.error(&node.span, format!("unknown queue `{name}`")).help(help);
        }
        Some(name)
    }

    fn triggers(&mut self, node: &Node) -> Vec<Trigger> {
        let (mut triggers, mut schedules) = (Vec::new(), HashSet::new());
        for item in self.list(node, "triggers", "triggers") {
            let Some(trigger) = self.trigger(item) else { continue };
            if let Trigger::Cron(schedule) = &trigger
                && !schedules.insert(schedule.key().to_string())
            {
                self.report.error(&item.span, "an earlier trigger has this schedule");
            }
            triggers.push(trigger);
        }
        triggers
    }

    fn trigger(&mut self, item: &Node) -> Option<Trigger> {
        if let Some(webhook) = item.as_map().and_then(|members| members.get("webhook")) {
            self.report.error(&webhook.key, "the `webhook` trigger is not supported by this version of Sprag");
            return None;
        }
        let fields = self.fields(item, "a trigger", &["channel", "when", "per-key", "cron", "zone"]);
        let (kind, others): (_, &[_]) = match (fields.get("channel"), fields.get("cron")) {
            (Some(_), None) => ("channel", &["zone"]),
            (None, Some(_)) => ("cron", &["when", "per-key"]),
            _ if fields.is_doubtful => return None,
            _ => {
                self.report.error(&item.span, "a trigger has either `channel` or `cron`");
                return None;
            }
        };
        for (key, member) in others.iter().filter_map(|key| Some((key, fields.member(key)?))) {
            self.report.error(&member.key, format!("`{key}` makes no sense on a `{kind}` trigger"));
        }
        if let Some(cron) = fields.get("cron") {
            return self.schedule(cron, fields.get("zone")).map(Trigger::Cron);
        }
        let condition = |this: &mut Self| Some(this.expect(fields.get("when")?, "when", Expect::Condition));
        Some(Trigger::Channel {
            channel: self.channel(&fields),
            when: self.in_region(RegionKind::Trigger, condition),
            per_key: self.flag(&fields, "per-key").unwrap_or(false),
        })
    }

    fn schedule(&mut self, cron: &Node, zone: Option<&Node>) -> Option<Schedule> {
        // Each is tried alone first, so that an error points at the one that is wrong.
        let mut check = |node: &Node, what, parse: fn(&str) -> Result<Schedule, String>| {
            let text = self.word(node, what, "a string")?;
            parse(&text).map_err(|message| self.report.error(&node.span, message)).ok().and(Some(text))
        };
        let times = check(cron, "`cron`", |cron| Schedule::parse(cron, None));
        let zone = match zone {
            Some(node) => Some(check(node, "`zone`", |zone| Schedule::parse("* * * * *", Some(zone)))?),
            None => None,
        };
        Schedule::parse(&times?, zone.as_deref()).map_err(|message| self.report.error(&cron.span, message)).ok()
    }
}
