//! The steps that deal with time, messages and people.

use sprag_types::Name;

use super::{Lowering, Within, fields::Fields, templates::Expect};
use crate::{Arm, Awaited, Block, NotifyStep, PublishStep, TaskStep, Template, document::Node};

impl Awaited {
    /// The one arm of a `wait` or a `receive`.
    pub(super) fn alone(self) -> Arm {
        Arm { event: self, into: None, body: Block::new() }
    }
}

impl Lowering<'_> {
    pub(super) fn wait(&mut self, subject: &Node) -> Awaited {
        if subject.as_map().is_none() {
            return Awaited::Delay(self.expect(subject, "wait", Expect::Duration));
        }
        let fields = self.fields(subject, "`wait`", &["until"]);
        Awaited::Until(self.needed(&fields, "until", Expect::Time))
    }

    pub(super) fn receive(&mut self, subject: &Node) -> Awaited {
        let fields = self.fields(subject, "`receive`", &["channel", "key"]);
        Awaited::Message(self.channel(&fields), self.optional(&fields, "key", Expect::Key))
    }

    pub(super) fn choice(&mut self, subject: &Node, within: &Within) -> Vec<Arm> {
        let items = self.alternatives(subject, "choice", "arms");
        within.items("choice", items).map(|(item, within)| self.arm(item, &within)).collect()
    }

    fn arm(&mut self, item: &Node, within: &Within) -> Arm {
        let fields = self.fields(item, "an arm of a `choice`", &["receive", "wait", "into", "steps"]);
        let message = fields.get("receive").map(|node| self.receive(node));
        let timer = fields.get("wait").map(|node| self.wait(node));
        if message.is_some() == timer.is_some() && !fields.is_doubtful {
            self.report.error(&item.span, "an arm of a `choice` has either `receive` or `wait`");
        } else if let (Some(_), Some(into)) = (&timer, fields.member("into")) {
            self.report.error(&into.key, "`into` makes no sense on `wait`").help("only a message has data");
        }
        Arm {
            event: message.or(timer).unwrap_or(Awaited::Delay(Template::default())),
            into: self.target(&fields),
            body: self.block(&fields, "steps", within),
        }
    }

    pub(super) fn channel(&mut self, fields: &Fields) -> Name {
        self.required(fields, "channel").and_then(|node| self.name(node, "a channel")).unwrap_or_default()
    }

    pub(super) fn publish(&mut self, subject: &Node) -> PublishStep {
        let fields = self.fields(subject, "`publish`", &["channel", "key", "id", "data", "ttl"]);
        PublishStep {
            channel: self.channel(&fields),
            key: self.optional(&fields, "key", Expect::Key),
            id: self.optional(&fields, "id", Expect::Key),
            data: self.optional(&fields, "data", Expect::Anything),
            ttl: self.optional(&fields, "ttl", Expect::Duration),
        }
    }

    pub(super) fn task(&mut self, subject: &Node) -> TaskStep {
        let fields = self.fields(subject, "`task`", &["title", "for", "except", "data", "form", "escalate"]);
        TaskStep {
            title: self.needed(&fields, "title", Expect::Name),
            people: self.needed(&fields, "for", Expect::People),
            except: self.optional(&fields, "except", Expect::Others),
            data: self.optional(&fields, "data", Expect::Anything),
            form: self.schema(&fields, "form"),
            escalate: fields.get("escalate").map(|node| {
                let fields = self.fields(node, "`escalate`", &["after", "to"]);
                (self.needed(&fields, "after", Expect::Duration), self.needed(&fields, "to", Expect::People))
            }),
        }
    }

    pub(super) fn notify(&mut self, subject: &Node) -> NotifyStep {
        let fields = self.fields(subject, "`notify`", &["to", "title", "data"]);
        NotifyStep {
            to: self.needed(&fields, "to", Expect::People),
            title: self.needed(&fields, "title", Expect::Name),
            data: self.optional(&fields, "data", Expect::Anything),
        }
    }
}
