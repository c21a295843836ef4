//! One transaction of one branch: from a checkpoint to the next boundary.
//!
//! A turn works on a clone of the checkpoint and commits nothing itself, so dropping it is a rollback.

mod beside;
mod call;
mod effects;
mod guard;
mod host;
mod sessions;

use std::{sync::Arc, time::Duration};

pub(crate) use beside::discard_orphaned_receipts;
pub(crate) use effects::Effects;
pub(crate) use guard::Guard;
use sprag_navigator::{Branch, CallRequest, Env, Input, Next, Receipt, advance};
use sprag_store::{Bytes, Mark, Txn};
use sprag_types::{Fault, units};
use tokio::time::Instant;
use tracing::Span;

use crate::{
    Error,
    error::Result,
    instance::{Cue, Loaded, Origin, Slot},
    node::{Node, Running, Sessions},
    rows::Medium,
    serial::Serial,
    trace,
    versions::Version,
    wake::{self, WaitId},
};

pub(crate) struct Turn {
    node: Arc<Node>,
    serial: Serial,
    origin: Arc<Origin>,
    version: Arc<Version>,
    medium: Medium,
    running: Arc<Running>,
    sessions: Option<Arc<Sessions>>,
    pub session_calls: sessions::SessionCalls,
    pub span: Span,
    pub number: u64,
    pub cue: Cue,
    /// The wait that the branch is in, which the turn ends one way or the other.
    wait: Option<WaitId>,
    pub txn: Txn,
    pub effects: Effects,
    /// The branches that it has joined.
    pub joined: Vec<u64>,
    /// The call whose mark the last commit stored.
    marked_call: Option<Box<CallRequest>>,
    calls: call::Remembered,
    /// Those of its calls that did not participate, with their rows.
    receipts: Vec<(Bytes, Receipt)>,
    pub guard: Arc<Guard>,
    /// Whether it makes an `at-most-once` call, which even a stop waits for.
    pub is_spared: bool,
    /// What an outside call must wait for, besides what the transaction has read.
    pub mark: Mark,
    first_begun: Instant,
    begun: Instant,
    losses: u32,
}

/// Where a turn got to, unless it found that there was nothing to do.
pub(crate) type Reached = Option<Boundary>;

pub(crate) struct Boundary {
    pub branch: Branch,
    /// The call that the commit marks as begun.
    pub marks: Option<Box<CallRequest>>,
}

impl Turn {
    pub fn new(
        node: &Arc<Node>,
        instance: &Loaded,
        running: Arc<Running>,
        number: u64,
        slot: &Slot,
        cue: Cue,
    ) -> Box<Self> {
        let now = Instant::now();
        Box::new(Self {
            node: node.clone(),
            serial: instance.serial,
            origin: instance.origin.clone(),
            version: instance.version.clone(),
            medium: instance.record.medium,
            running,
            sessions: instance.sessions.clone(),
            session_calls: Default::default(),
            span: tracing::info_span!(target: trace::TARGET, "transaction", branch = number, conflicts = tracing::field::Empty),
            number,
            cue,
            wait: slot.wait.map(|armed| WaitId { instance: instance.serial, branch: number, commit: armed.commit }),
            txn: node.db.begin(),
            effects: Effects::default(),
            joined: Vec::new(),
            marked_call: None,
            calls: call::Remembered::default(),
            receipts: Vec::new(),
            guard: Arc::default(),
            is_spared: false,
            mark: instance.mark,
            first_begun: now,
            begun: now,
            losses: 0,
        })
    }

    /// Makes it begin with a call whose mark has just been committed. From then on the call counts as begun.
    pub fn begin_with(&mut self, call: Box<CallRequest>) {
        self.guard.bind();
        self.is_spared = call.at_most_once;
        self.marked_call = Some(call);
    }

    /// Gets ready to run again after a conflict. What its calls returned is kept.
    pub fn lose(&mut self) {
        self.losses = self.losses.saturating_add(1);
        self.span.record("conflicts", self.losses);
        self.calls.rewind();
        self.session_calls.rewind();
        (self.effects, self.joined) = Default::default();
    }

    pub async fn run(&mut self, mut branch: Branch) -> Result<Reached> {
        if self.losses > 0 {
            self.txn.retry().await?;
            self.begun = Instant::now();
            branch.extend_deadlines(self.begun - self.first_begun);
        }
        if self.version.has_receipts(&self.origin.process) {
            Box::pin(self.recall_receipts(&mut branch)).await?;
        }
        let Some(mut input) = self.first_input(&mut branch).await? else { return Ok(None) };
        let mut ops = Vec::new();
        loop {
            let sessions = self.sessions.as_ref().map(|sessions| sessions.ids()).unwrap_or_default();
            let env = Env { overrun: self.overrun(), sessions, ..self.origin.env(&self.node) };
            let next = advance(&self.version.plans, &mut branch, input, &env, &mut ops)
                .map_err(|refusal| Error::Damaged(refusal.0))?;
            if self.sessions.is_some() {
                self.session_calls.follow(&ops);
            }
            self.effects.apply(&mut ops, &mut self.txn, env.overrun.is_some());
            tokio::task::coop::consume_budget().await;
            if matches!(next, Next::Call(_) | Next::Yield) && self.should_give_way() {
                let since = Instant::now();
                Box::pin(self.node.give_way(&self.running)).await;
                self.discount(since, &mut branch);
            }
            input = match next {
                Next::Commit => return Ok(self.reach(branch, None)),
                Next::Call(call) if call.marked => return Ok(self.reach(branch, Some(call.into()))),
                Next::Call(call) => Input::Returned(self.call(call, &mut branch).await?),
                Next::Open(opening) => {
                    let since = Instant::now();
                    Box::pin(self.open_session(opening)).await;
                    self.discount(since, &mut branch);
                    self.txn.check().map(|()| Input::Go)?
                }
                Next::Sleep(delay) => {
                    // Attempts that are only being read back after a conflict have waited already.
                    if !self.calls.has_unused() {
                        tokio::time::sleep(delay.min(self.time_left())).await;
                    }
                    self.txn.check().map(|()| Input::Go)?
                }
                Next::Yield => self.txn.check().map(|()| Input::Go)?,
            };
        }
    }

    /// Whether it has outlasted a cycle with no boundary.
    fn should_give_way(&self) -> bool {
        self.begun.elapsed() >= self.running.cycle_time && self.can_step_back()
    }

    /// Whether it can do without its place for a while. One that has acted outside must get to its commit, and one
    /// that has lost may hold keys for which those ahead of it would wait.
    fn can_step_back(&self) -> bool {
        self.losses == 0 && !self.guard.is_bound()
    }

    /// The time spent waiting for others counts against no limit.
    fn discount(&mut self, since: Instant, branch: &mut Branch) {
        let waited = Duration::from_millis(since.elapsed().as_millis() as u64);
        (self.begun, self.first_begun) = (self.begun + waited, self.first_begun + waited);
        branch.extend_deadlines(waited);
    }

    fn reach(&mut self, branch: Branch, marks: Option<Box<CallRequest>>) -> Reached {
        self.discard_receipts(&branch);
        Some(Boundary { branch, marks })
    }

    /// An event that has come is never lost, whatever the cue: it is taken, or else given back.
    async fn first_input(&mut self, branch: &mut Branch) -> Result<Option<Input>> {
        if let Some(call) = self.marked_call.take() {
            return Ok(Some(Input::Returned(Box::pin(self.call(*call, branch)).await?)));
        }
        if let Some(wait) = self.wait {
            match (wake::take_event(&mut self.txn, wait).await?, &self.cue) {
                (Some(delivery), Cue::Leave) if delivery.is_returnable() => {
                    self.effects.untaken = Some(delivery.into())
                }
                (Some(delivery), Cue::Leave) => return Ok(Some(Input::Leave(Some(delivery.event)))),
                (Some(delivery), _) => return Ok(Some(Input::Event(delivery.event))),
                (None, Cue::Event) => return Ok(None),
                (None, _) => {
                    self.effects.withdrawn = Box::pin(wake::withdraw(&mut self.txn, wait)).await?.map(Box::new)
                }
            }
        }
        Ok(Some(match &self.cue {
            Cue::Go | Cue::Event => Input::Go,
            Cue::Leave => Input::Leave(None),
            Cue::Join(ended) => {
                let branches;
                (self.joined, branches) = ended.iter().cloned().unzip();
                Input::Joined(branches)
            }
        }))
    }

    fn time_left(&self) -> Duration {
        self.node.limits().transaction_time.saturating_sub(self.begun.elapsed())
    }

    fn overrun(&self) -> Option<Fault> {
        let limits = self.node.limits();
        if self.txn.written_bytes() + self.effects.size() > limits.transaction_size {
            return Some(too_large(limits.transaction_size));
        }
        self.time_left().is_zero().then(|| {
            let most = units::format_duration(limits.transaction_time);
            Fault::limit(format!("the transaction has been open for more than {most} (limits.transaction-time)"))
        })
    }
}

fn too_large(limit: usize) -> Fault {
    let most = units::format_size(limit);
    Fault::limit(format!("the transaction writes more than {most}, its history included (limits.transaction-size)"))
}
