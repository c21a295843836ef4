//! The options of a step that concern faults and transactions.

use std::time::Duration;

use super::{Lowering, Within, fields::Fields};
use crate::{
    Block, Handler, Retry,
    document::Node,
    draft::{Commit, RegionKind, Written},
};

const DEFAULT_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_BACKOFF: f64 = 2.0;
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(300);

impl Lowering<'_> {
    pub(super) fn transaction_options(&mut self, fields: &Fields, written: &mut Written) {
        let commits = [
            ("before", Commit::Before),
            ("after", Commit::After),
            ("participates", Commit::Participates),
            ("own", Commit::Own),
        ];
        written.commit = self.setting(fields, "commit", &commits).zip(fields.span("commit"));
        written.apart = fields.span("participate").filter(|_| self.flag(fields, "participate") == Some(false));
        written.at_most_once = fields.span("at-most-once").filter(|_| self.flag(fields, "at-most-once") == Some(true));
    }

    /// Whether the step itself says to stop, or to propagate.
    pub(super) fn on_fault(&mut self, fields: &Fields, written: &mut Written) -> Option<bool> {
        let values = [("inherit", None), ("propagate", Some(false)), ("stop", Some(true))];
        let stops = self.setting(fields, "on-fault", &values).flatten();
        written.stop = fields.span("on-fault").filter(|_| stops == Some(true));
        stops
    }

    pub(super) fn timeout(&mut self, fields: &Fields) -> Option<Duration> {
        let timeout = self.duration(fields, "timeout")?;
        if timeout.is_zero() {
            let help = "leave `timeout` out to set none";
            self.report.error(&fields.span("timeout")?, "a time-out must be longer than zero").help(help);
        }
        Some(timeout)
    }

    pub(super) fn retry(&mut self, node: &Node) -> Retry {
        let fields = self.fields(node, "`retry`", &["attempts", "delay", "backoff", "max-delay", "on"]);
        if fields.get("attempts").is_none() && !fields.is_doubtful {
            let help = "add `attempts`, which counts the first one too";
            self.report.warning(&node.span, "this `retry` makes only one attempt").help(help);
        }
        let delay = self.duration(&fields, "delay").unwrap_or(DEFAULT_DELAY);
        Retry {
            attempts: self.count(&fields, "attempts").unwrap_or(1),
            delay,
            backoff: fields.get("backoff").and_then(|node| self.backoff(node)).unwrap_or(DEFAULT_BACKOFF),
            // A delay that was asked for is not cut short by a default.
            max_delay: self.duration(&fields, "max-delay").unwrap_or(DEFAULT_MAX_DELAY.max(delay)),
            on: fields.get("on").map(|node| self.fault_names(node)).unwrap_or_default(),
        }
    }

    fn backoff(&mut self, node: &Node) -> Option<f64> {
        let factor = node.as_scalar().and_then(|value| value.text().parse::<f64>().ok());
        let factor = factor.filter(|factor| factor.is_finite() && *factor >= 1.0);
        if factor.is_none() && !node.is_invalid() {
            self.report.error(&node.span, "`backoff` must be a number of at least 1");
        }
        factor
    }

    pub(super) fn handlers(&mut self, fields: &Fields, within: &Within, written: &mut Written) -> Vec<Handler> {
        let items = fields.get("catch").map(|node| self.list(node, "catch", "handlers")).unwrap_or_default();
        let (mut handlers, mut all_are_caught) = (Vec::new(), false);
        for (item, within) in within.items("catch", items) {
            let fields = self.fields(item, "a handler", &["fault", "compensate", "steps"]);
            if all_are_caught {
                let help = "an earlier one has no `fault`, and so matches all; put that one last";
                self.report.warning(&item.span, "this handler never runs").help(help);
            }
            all_are_caught |= fields.get("fault").is_none() && !fields.is_doubtful;
            if let Some(node) = fields.get("fault").filter(|node| node.as_list().is_some_and(<[_]>::is_empty)) {
                self.report.error(&node.span, "`fault` cannot be empty").help("leave it out to match every fault");
            }
            let compensate = self.flag(&fields, "compensate") == Some(true);
            written.compensations.extend(fields.span("compensate").filter(|_| compensate));
            written.caught.extend(fields.get("fault").map(|node| (handlers.len(), node.span.clone())));
            handlers.push(Handler {
                faults: fields.get("fault").map(|node| self.fault_names(node)).unwrap_or_default(),
                compensate,
                body: self.in_region(RegionKind::Handler, |this| this.block(&fields, "steps", &within)),
            });
        }
        handlers
    }

    pub(super) fn undo(&mut self, fields: &Fields, within: &Within, written: &mut Written) -> Block {
        let Some(member) = fields.member("undo") else { return Block::new() };
        if within.undoes.is_some() {
            let message = "a step in an `undo` cannot have an `undo` of its own";
            self.report.error(&member.key, message).help("what an `undo` does is never undone");
        }
        let inside = Within { undoes: Some(within.parent), ..within.clone() };
        let block = self.in_region(RegionKind::Undo, |this| this.block(fields, "undo", &inside));
        written.undo = Some(member.key.clone()).filter(|_| !block.is_empty() && within.undoes.is_none());
        block
    }
}
