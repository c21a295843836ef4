//! Lists of steps, and what all steps have in common.

use sprag_types::{Name, suggest};

use super::{
    Lowering, Within,
    fields::{Fields, Misplaced},
    grammar::{Grammar, KINDS},
    path::Path,
    templates::Expect,
};
use crate::{
    Block, Kind, Step, StepId, SubProcess, Template,
    document::{Member, Members, Node},
    draft::{Mention, Written},
    wording::one_of,
};

/// The name of the scope around a whole process.
pub(super) const ROOT: &str = "(process)";

impl Within {
    /// Each item of the list `key`, with its own path.
    pub(super) fn items<'n>(&self, key: &str, items: &'n [Node]) -> impl Iterator<Item = (&'n Node, Self)> {
        items.iter().zip(self.path.items(key, items)).map(move |(item, path)| (item, Self { path, ..self.clone() }))
    }
}

impl Lowering<'_> {
    /// The steps under `key`; none without it.
    pub(super) fn block(&mut self, fields: &Fields, key: &str, within: &Within) -> Block {
        let items = fields.get(key).map(|node| self.list(node, key, "steps")).unwrap_or_default();
        let block: Block = within.items(key, items).filter_map(|(item, within)| self.step(item, within)).collect();
        for (id, next) in block.iter().zip(block.iter().skip(1)) {
            self.steps[id.0 as usize].next = Some(*next);
        }
        block
    }

    /// Takes the next [`StepId`], before the steps inside take theirs.
    pub(super) fn reserve(&mut self) -> StepId {
        self.steps.push(blank());
        self.written.push(Written::default());
        StepId(self.steps.len() as u32 - 1)
    }

    fn step(&mut self, node: &Node, outer: Within) -> Option<StepId> {
        let (grammar, fields) = self.classify(node)?;
        let Member { key, node: subject } = fields.member(grammar.keyword)?;
        let id = self.reserve();
        let mut written = Written {
            keyword: key.clone(),
            subject: subject.span.clone(),
            block: outer.block,
            undoes: outer.undoes,
            ..Written::default()
        };
        let within = Within {
            parent: id,
            path: self.explicit_id(&fields).map_or(outer.path, |name| Path::from_id(&name)),
            stops: self.on_fault(&fields, &mut written).unwrap_or(outer.stops),
            history: self.flag(&fields, "history").unwrap_or(outer.history),
            ..outer
        };
        self.description(&fields);
        self.transaction_options(&fields, &mut written);
        // The order of these fields gives steps their numbers, and decides where a variable is first assigned.
        self.steps[id.0 as usize] = Step {
            name: within.path.name(),
            surroundings: within.path.surroundings(),
            keyword: grammar.keyword,
            parent: Some(outer.parent),
            condition: fields.get("if").map(|node| self.expect(node, "if", Expect::Condition)),
            kind: self.kind(grammar.keyword, subject, &fields, &within, &mut written),
            into: self.target(&fields),
            retry: fields.get("retry").map(|node| self.retry(node)),
            timeout: self.timeout(&fields),
            handlers: self.handlers(&fields, &within, &mut written),
            undo: self.undo(&fields, &within, &mut written),
            stops: within.stops,
            history: within.history,
            ..blank()
        };
        self.written[id.0 as usize] = written;
        Some(id)
    }

    /// Finds a step's kind, and sorts its keys by what that kind takes.
    fn classify<'n>(&mut self, node: &'n Node) -> Option<(&'static Grammar, Fields<'n>)> {
        let Some(members) = node.as_map() else {
            self.mismatch(node, "a step", "a map, such as `{ call: component.activity }`");
            return None;
        };
        let Some(grammar) = kind_of(members) else {
            let kinds = KINDS.iter().map(|kind| kind.keyword);
            match strange_keys(members).min_by_key(|(_, member)| member.key.start) {
                Some((key, member)) => self.report.error(&member.key, format!("unknown kind of step `{key}`")),
                None => self.report.error(&node.span, "this step does not say what it does"),
            }
            .help(format!("a step has one of {}", one_of(kinds)));
            self.excuse(node);
            return None;
        };
        let is_guess = !members.contains_key(grammar.keyword);
        let what = if is_guess { "this step".to_owned() } else { format!("this `{}` step", grammar.keyword) };
        Some((grammar, self.fields_or(node, &what, &grammar.keys().collect::<Vec<_>>(), |key| misplaced(grammar, key))))
    }

    fn explicit_id(&mut self, fields: &Fields) -> Option<Name> {
        let node = fields.get("id")?;
        let id = self.name(node, "an id")?;
        if id.contains(['[', ']']) || id == ROOT {
            let help = format!("`[`, `]` and `{ROOT}` are kept for naming steps that have no id");
            self.report.error(&node.span, format!("`{id}` cannot be an id")).help(help);
        } else if !self.ids.insert(id.clone()) {
            self.report.error(&node.span, format!("an earlier step has the id `{id}`")).help("ids must be unique");
        }
        if fields.get("task").is_some() {
            let span = node.span.clone();
            self.names.tasks.push(Mention { name: id.clone(), field: None, span, region: self.region });
        }
        Some(id)
    }

    fn kind(&mut self, keyword: &str, subject: &Node, fields: &Fields, within: &Within, written: &mut Written) -> Kind {
        match keyword {
            "snippet" => Kind::Call(self.snippet(subject, fields, written)),
            "set" => Kind::Set(self.set(subject)),
            "scope" => Kind::Scope(self.block(fields, keyword, within)),
            "transaction" => {
                let inside = Within { block: Some(within.parent), ..within.clone() };
                Kind::Transaction(self.block(fields, keyword, &inside))
            }
            "switch" => Kind::Switch(self.switch(subject, within)),
            "while" => Kind::While(self.expect(subject, keyword, Expect::Condition), self.body(fields, within)),
            "for" => Kind::For(self.for_each(subject, fields, within)),
            "parallel" => Kind::Parallel(self.parallel(subject, fields, within)),
            "raise" => Kind::Raise(self.raise(subject)),
            "end" => Kind::End(self.end(subject, within, written)),
            "wait" => Kind::Await(vec![self.wait(subject).alone()]),
            "receive" => Kind::Await(vec![self.receive(subject).alone()]),
            "choice" => Kind::Await(self.choice(subject, within)),
            "publish" => Kind::Publish(self.publish(subject)),
            "task" => Kind::Task(self.task(subject)),
            "notify" => Kind::Notify(self.notify(subject)),
            "run" => Kind::Run(self.sub_process(subject, fields, written)),
            "start" => Kind::Start(self.sub_process(subject, fields, written)),
            "reply" => Kind::Reply(self.template(subject)),
            "session" => Kind::Session(self.component(subject), self.body(fields, within)),
            _ => Kind::Call(self.call(subject, fields, written)),
        }
    }

    fn sub_process(&mut self, subject: &Node, fields: &Fields, written: &mut Written) -> SubProcess {
        let process = self.name(subject, "a process's name").unwrap_or_default();
        SubProcess { process, with: self.argument(fields, written), stateful: false }
    }

    pub(super) fn argument(&mut self, fields: &Fields, written: &mut Written) -> Template {
        written.with = fields.get("with").cloned().or(fields.is_doubtful.then(Node::invalid));
        self.optional(fields, "with", Expect::Anything)
    }
}

/// The kind that a step names first, or else the one that it seems to mean.
fn kind_of(members: &Members) -> Option<&'static Grammar> {
    let named = KINDS.iter().filter_map(|kind| Some((kind, members.get(kind.keyword)?.key.start)));
    named.min_by_key(|(_, at)| *at).map(|(kind, _)| kind).or_else(|| {
        let mut misspelt = strange_keys(members).filter(|(key, _)| key.len() > 2);
        misspelt.find_map(|(key, _)| Grammar::of(suggest(key, KINDS.iter().map(|kind| kind.keyword))?))
    })
}

/// The members that no kind of step takes.
fn strange_keys(members: &Members) -> impl Iterator<Item = (&Name, &Member)> {
    members.iter().filter(|(key, _)| Grammar::taking(key).next().is_none())
}

fn misplaced(grammar: &Grammar, key: &str) -> Misplaced {
    let keyword = grammar.keyword;
    if Grammar::of(key).is_some() {
        let message = format!("one step cannot be both `{keyword}` and `{key}`");
        return Some((message, format!("begin a new step with `- `, or indent `{key}` if it is part of another key")));
    }
    let takers: Vec<&str> = Grammar::taking(key).collect();
    let help = match (keyword, key) {
        ("choice", "into") => "put it beside the `receive` whose data it gets".to_owned(),
        _ if takers.is_empty() => return None,
        _ => format!("it goes on {}", one_of(takers)),
    };
    Some((format!("`{key}` makes no sense on `{keyword}`"), help))
}

/// A scope with nothing in it, named as the root is.
pub(super) fn blank() -> Step {
    Step {
        name: ROOT.into(),
        surroundings: None,
        keyword: "scope",
        kind: Kind::Scope(Block::new()),
        parent: None,
        next: None,
        condition: None,
        into: None,
        atomic: false,
        commit_before: false,
        commit_after: false,
        retry: None,
        timeout: None,
        handlers: Vec::new(),
        undo: Block::new(),
        stops: false,
        history: false,
    }
}
