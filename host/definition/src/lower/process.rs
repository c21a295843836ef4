//! The top level of a file.

use std::collections::{BTreeMap, HashSet};

use sprag_types::{Json, Name};

use super::{Lowering, Within, fields::Fields, path::Path, step::blank};
use crate::{
    Kind, Mode, Persistence, Process, Source, Step, Template,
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
        calling: None,
    };
    let (process, header) = lowering.process(root);
    let Lowering { written, names, report, .. } = lowering;
    Draft { path: &source.path, process, header, written, names, report }
}

impl Lowering<'_> {
    fn process(&mut self, root: &Node) -> (Process, Header) {
        let fields = self.fields(root, "a process", KEYS);
        self.description(&fields);
        let name = self.required(&fields, "process").and_then(|node| self.url_name(node, "a process's name"));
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
            description: fields.get("description").and_then(|node| node.as_text()).map(Into::into),
            input: self.schema(&fields, "input"),
            constants: fields.get("constants").map(|node| self.constants(node)).unwrap_or_default(),
            defaults: fields.get("variables").map(|node| self.defaults(node)).unwrap_or_default(),
            variables: Vec::new(),
            scoping: Default::default(),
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
}
