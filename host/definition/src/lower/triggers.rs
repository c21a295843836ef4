//! What starts a process.

use std::collections::HashSet;

use sprag_types::SecretSource;

use super::{Lowering, fields::Fields, templates::Expect};
use crate::{Schedule, Trigger, Verify, document::Node, draft::RegionKind};

/// Each kind of trigger, with the other keys that it takes.
const KINDS: [(&str, &[&str]); 3] = [("channel", &["when", "per-key"]), ("cron", &["zone"]), ("webhook", &["verify"])];

impl Lowering<'_> {
    pub(super) fn triggers(&mut self, node: &Node) -> Vec<Trigger> {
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
        let keys = || KINDS.iter().flat_map(|(kind, keys)| [kind].into_iter().chain(*keys)).copied();
        let fields = self.fields(item, "a trigger", &keys().collect::<Vec<_>>());
        let given: Vec<_> = KINDS.iter().filter(|(kind, _)| fields.get(kind).is_some()).collect();
        let [&(kind, own)] = given[..] else {
            if !fields.is_doubtful {
                self.report.error(&item.span, "a trigger has one of `channel`, `cron` and `webhook`");
            }
            return None;
        };
        let others = keys().filter(|key| *key != kind && !own.contains(key));
        for (key, member) in others.filter_map(|key| Some((key, fields.member(key)?))) {
            self.report.error(&member.key, format!("`{key}` makes no sense on a `{kind}` trigger"));
        }
        if let Some(name) = fields.get("webhook") {
            return self.webhook(name, &fields);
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

    fn webhook(&mut self, node: &Node, fields: &Fields) -> Option<Trigger> {
        let name = self.url_name(node, "a webhook's name")?;
        self.names.webhooks.push((name.clone(), node.span.clone()));
        let Some(verify) = fields.get("verify") else {
            let help = "anyone can call it, so write `verify: { hmac-sha256: HEADER, secret: { env: NAME } }`, or \
                        `verify: process` if its steps check the request";
            if !fields.is_doubtful {
                self.report.error(&node.span, "a webhook needs `verify`").help(help);
            }
            return None;
        };
        if verify.as_text().is_some() {
            return self
                .setting(fields, "verify", &[("process", ())])
                .map(|()| Trigger::Webhook(name, Verify::Process));
        }
        let fields = self.fields(verify, "`verify`", &["hmac-sha256", "header", "secret"]);
        let secret = self.required(&fields, "secret").and_then(|node| self.secret(node));
        let (header, kind): (_, fn(_, _) -> _) = match (fields.get("hmac-sha256"), fields.get("header")) {
            (Some(header), None) => (header, Verify::HmacSha256),
            (None, Some(header)) => (header, Verify::Header),
            _ if fields.is_doubtful => return None,
            _ => {
                self.report.error(&verify.span, "`verify` has either `hmac-sha256` or `header`");
                return None;
            }
        };
        let header = self.url_name(header, "a header's name")?;
        Some(Trigger::Webhook(name, kind(header.to_lowercase().into(), secret?)))
    }

    fn secret(&mut self, node: &Node) -> Option<SecretSource> {
        let fields = self.fields(node, "`secret`", &["env", "file"]);
        match (fields.get("env"), fields.get("file")) {
            (Some(name), None) => self.name(name, "a variable's name").map(|name| SecretSource::Env(name.to_string())),
            (None, Some(path)) => self.word(path, "`file`", "a path").map(SecretSource::File),
            _ if fields.is_doubtful => None,
            _ => {
                self.report.error(&node.span, "a secret has either `env` or `file`");
                None
            }
        }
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
