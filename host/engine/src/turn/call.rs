//! Making a call: waiting for the disk first if it can be seen outside, and not making it twice.

use std::{collections::HashMap, mem, sync::Arc};

use futures_util::{FutureExt, future::OptionFuture};
use sprag_navigator::{Branch, CallRequest, Key, Returned, SessionId};
use sprag_store::Txn;
use sprag_types::{Activity, Call, Failure, Fault, Json};
use tokio::time::Instant;
use tracing::Instrument;

use super::{Turn, host::CallHost};
use crate::{Error, error::Result, instance::ROOT, trace};

/// The calls of a turn that a conflict need not repeat.
#[derive(Default)]
pub(super) struct Remembered {
    /// Those of this run of the transaction.
    made: Vec<(Attempt, Memory)>,
    /// Those of earlier runs that it has yet to reach.
    unused: HashMap<Attempt, Memory>,
    bytes: usize,
}

type Attempt = (Key, u32);

struct Memory {
    input: Json,
    session: Option<SessionId>,
    returned: Returned,
}

impl Remembered {
    pub fn rewind(&mut self) {
        self.unused.extend(self.made.drain(..));
    }

    pub fn has_unused(&self) -> bool {
        !self.unused.is_empty()
    }

    fn recall(&mut self, call: &CallRequest) -> Option<Returned> {
        let attempt = self.has_unused().then_some((call.key, call.attempt))?;
        let is_same = |Memory { input, session, returned }: &Memory| {
            let snippets = returned.snippet.as_ref().zip(call.snippet.as_ref());
            *input == call.input && *session == call.session && snippets.is_none_or(|(then, now)| then.began_like(now))
        };
        let memory = self.unused.remove(&attempt).filter(|memory| call.independent || is_same(memory))?;
        let returned = memory.returned.clone();
        self.made.push((attempt, memory));
        Some(returned)
    }
}

impl Turn {
    pub(super) async fn call(&mut self, call: CallRequest, branch: &mut Branch) -> Result<Returned> {
        let remembered = self.calls.recall(&call);
        let session = self.session_of(&call, remembered.is_some());
        if let Some(returned) = remembered {
            return Ok(returned);
        }
        let activity = self.version.activity(&self.node, &call.activity).await?;
        if let Some(mut line) = activity.line_up()
            && (&mut line).now_or_never().is_none()
        {
            let since = Instant::now();
            if self.can_step_back() {
                Box::pin(self.node.stand_aside(&self.running, line)).await
            } else {
                line.await
            }
            self.discount(since, branch);
            self.txn.check()?;
        }
        let outside = activity.reaches_outside();
        if outside {
            self.txn.settle().await?;
            self.node.db.durable(self.mark).await?;
        }
        let outlasts_rollback = outside || call.independent;
        if (outlasts_rollback || session.is_some()) && !self.guard.bind() {
            return Err(Error::stopping());
        }
        let _alone = OptionFuture::from(session.as_ref().map(|session| session.calling.lock())).await;
        if call.session.is_some() && session.as_ref().is_none_or(|session| session.is_lost()) {
            let lost = Fault::new(Fault::SESSION_LOST, "an earlier call was cut off or rolled back");
            return Ok(Err(lost).into());
        }
        let is_noted = outside && call.receipt.is_some() && Box::pin(self.note_begun(&call)).await?;
        let (returned, used_state) = if let Some(receipt) = call.receipt.as_ref().filter(|_| call.independent) {
            (Box::pin(self.call_beside(&call, receipt, &*activity)).await?, false)
        } else {
            let txn = mem::replace(&mut self.txn, self.node.db.begin());
            let (txn, outcome) = self.call_in(txn, &call, &*activity).await;
            self.txn = txn;
            outcome?
        };
        if is_noted && returned.result.is_err() && !returned.cut_off {
            Box::pin(self.note_refused(&call)).await?;
        }
        // Past a bound, calls that nobody could tell were repeated are not worth the memory.
        if !used_state
            && (outlasts_rollback || session.is_some() || self.calls.bytes < self.node.limits().transaction_size)
        {
            self.calls.bytes += 256 + call.input.size() + returned.result.as_ref().map_or(0, Json::size);
            let CallRequest { key, attempt, input, session, .. } = call;
            self.calls.made.push(((key, attempt), Memory { input, session, returned: returned.clone() }));
        }
        Ok(returned)
    }

    /// Runs the activity in `txn`, and says whether it used state. If it faults, its writes are gone.
    pub(super) async fn call_in(
        &mut self,
        txn: Txn,
        call: &CallRequest,
        activity: &dyn Activity,
    ) -> (Txn, Result<(Returned, bool)>) {
        let room =
            self.node.limits().transaction_size.saturating_sub(if call.independent { 0 } else { self.effects.size() });
        let session = call.session.and_then(|id| self.sessions.as_ref()?.get(id));
        let host = CallHost::new(&self.node, &self.origin, call, txn, room, activity.reaches_outside());
        let host = Arc::new(host.in_session(session.as_ref().map(|session| session.kept.clone())));
        let _closer = host.closer();
        let is_one_of_many = self.number != ROOT && activity.is_sandboxed();
        let _share = OptionFuture::from(is_one_of_many.then(|| self.running.sandbox.acquire())).await;
        let timeout = call.timeout.map_or(self.time_left(), |timeout| timeout.min(self.time_left()));
        let result = self
            .observe(
                call,
                activity.call(Call { input: call.input.clone(), timeout: Some(timeout), host: host.clone() }),
            )
            .await;
        // The sandbox keeps an instance only if it has run to its end, as one may whose request has broken.
        let is_whole = matches!(result, Err(Failure::CutOff(_)))
            && activity.is_sandboxed()
            && session.as_ref().is_some_and(|session| !session.kept.is_empty());
        let (txn, mut outcome) = host.close(result).await;
        // Nobody knows what a call that was cut short has left in the component's memory.
        if !outcome.as_ref().is_ok_and(|(returned, _)| is_whole || !returned.cut_off) {
            session.iter().for_each(|session| session.lose());
        }
        if let Ok((Returned { result: Err(fault), cut_off: true, .. }, _)) = &mut outcome
            && let Some(overrun) = self.overrun().filter(|_| self.time_left().is_zero())
        {
            *fault = overrun;
        }
        (txn, outcome)
    }

    /// Shows a call to operators, traces and metrics while it runs.
    async fn observe(
        &self,
        call: &CallRequest,
        running: impl Future<Output = Result<Json, Failure>>,
    ) -> Result<Json, Failure> {
        let (activity, step, attempt) = (call.activity.as_str(), call.step.as_str(), call.attempt);
        let fault = tracing::field::Empty;
        let span =
            tracing::info_span!(target: trace::TARGET, parent: &self.span, "call", activity, step, attempt, fault);
        let (now, begun) = (self.node.now(), Instant::now());
        let _shown = self.running.show(self.number, call, now);
        let result = running.instrument(span.clone()).await;
        self.node.shared.metrics.called(&call.activity, begun.elapsed(), result.is_err(), now);
        if let Err(Failure::Returned(fault) | Failure::CutOff(fault)) = &result {
            span.record("fault", fault.name.as_str());
        }
        result
    }
}
