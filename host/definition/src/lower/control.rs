//! The steps that assign, branch, loop and end.

use sprag_types::Name;

use super::{Lowering, Within, fields::Fields, templates::Expect};
use crate::{
    Block, ForStep, ParallelBranch, ParallelStep, RaiseStep, Template,
    document::{Member, Node},
    draft::{RegionKind, Written},
};

impl Lowering<'_> {
    pub(super) fn set(&mut self, subject: &Node) -> Vec<(Name, Template)> {
        let members = self.members(subject, "set");
        let lower = |(name, member): (&Name, &Member)| {
            self.assign(name, &member.key);
            (name.clone(), self.template(&member.node))
        };
        members.map(lower).collect()
    }

    /// The `steps` of something that makes no sense without them.
    pub(super) fn body(&mut self, fields: &Fields, within: &Within) -> Block {
        self.required(fields, "steps");
        self.block(fields, "steps", within)
    }

    /// The cases, branches or arms of a step, of which there must be one.
    pub(super) fn alternatives<'n>(&mut self, subject: &'n Node, keyword: &str, of: &str) -> &'n [Node] {
        if subject.as_list().is_some_and(<[_]>::is_empty) {
            self.report.error(&subject.span, format!("`{keyword}` has no {of}"));
        }
        self.list(subject, keyword, of)
    }

    pub(super) fn switch(&mut self, subject: &Node, within: &Within) -> Vec<(Option<Template>, Block)> {
        let items = self.alternatives(subject, "switch", "cases");
        let mut cases = Vec::new();
        for (item, within) in within.items("switch", items) {
            let fields = self.fields(item, "a case", &["when", "steps"]);
            let when = fields.get("when").map(|node| self.expect(node, "when", Expect::Condition));
            if when.is_none() && !fields.is_doubtful && cases.len() + 1 < items.len() {
                let help = "it always holds, so those after it would never run";
                self.report.error(&item.span, "a case without `when` must come last").help(help);
            }
            cases.push((when, self.body(&fields, &within)));
        }
        cases
    }

    pub(super) fn for_each(&mut self, subject: &Node, fields: &Fields, within: &Within) -> ForStep {
        let item = self.variable_name(subject).filter(|name| self.is_declarable(name, &subject.span));
        let list = self.needed(fields, "in", Expect::List);
        let concurrency = self.count(fields, "concurrency").unwrap_or(1);
        match (fields.member("collect"), fields.member("into")) {
            _ if fields.is_doubtful => {}
            (Some(collect), None) => {
                self.report.error(&collect.key, "`collect` needs `into`").help("`into` gets the list of its values");
            }
            (None, Some(into)) => {
                let help = "`collect` is the value that each iteration adds to the list";
                self.report.error(&into.key, "`into` on a `for` needs `collect`").help(help);
            }
            (None, None) => drop(self.required(fields, "steps")),
            (Some(_), Some(_)) => {}
        }
        let declared = item.clone().map(|name| (name, subject.span.clone()));
        let region = RegionKind::Iteration { step: within.parent, item: declared, concurrent: concurrency > 1 };
        let (body, collect) = self.in_region(region, |this| {
            (this.block(fields, "steps", within), fields.get("collect").map(|node| this.template(node)))
        });
        ForStep { item: item.unwrap_or_default(), list, body, concurrency, collect, locals: Vec::new() }
    }

    pub(super) fn parallel(&mut self, subject: &Node, fields: &Fields, within: &Within) -> ParallelStep {
        let any = self.setting(fields, "join", &[("all", false), ("any", true)]).unwrap_or(false);
        let items = self.alternatives(subject, "parallel", "branches");
        let mut branches = Vec::new();
        for (index, (item, inside)) in within.items("parallel", items).enumerate() {
            let fields = self.fields(item, "a branch", &["steps"]);
            let region = RegionKind::Branch { step: within.parent, index, any };
            let body = self.in_region(region, |this| this.body(&fields, &inside));
            branches.push(ParallelBranch { body, assigns: Vec::new() });
        }
        ParallelStep { branches, any }
    }

    pub(super) fn raise(&mut self, subject: &Node) -> RaiseStep {
        if subject.as_map().is_none() {
            let (name, null) = (self.expect(subject, "raise", Expect::Name), Template::default);
            return RaiseStep { name, message: null(), data: null(), retryable: null() };
        }
        let fields = self.fields(subject, "`raise`", &["name", "message", "data", "retryable"]);
        RaiseStep {
            name: self.needed(&fields, "name", Expect::Name),
            message: self.optional(&fields, "message", Expect::Text),
            data: self.optional(&fields, "data", Expect::Anything),
            retryable: self.optional(&fields, "retryable", Expect::Condition),
        }
    }

    pub(super) fn end(&mut self, subject: &Node, within: &Within, written: &Written) -> Template {
        if within.undoes.is_some() {
            let help = "it would complete the instance with other steps still to be undone; put it in the handler";
            self.report.error(&written.keyword, "`end` cannot be in an `undo`").help(help);
        }
        self.template(subject)
    }
}
