//! Making a call: waiting for the disk first if it can be seen outside, and not making it twice.

use std::{collections::HashMap, mem, sync::Arc};

use sprag_navigator::{CallRequest, Key, Returned};
use sprag_store::Txn;
use sprag_types::{Activity, Call, Json};

use super::{Turn, host::CallHost};
use crate::{Error, error::Result};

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
        let memory =
            self.unused.remove(&attempt).filter(|memory| call.receipt.is_some() || memory.input == call.input)?;
        let returned = memory.returned.clone();
        self.made.push((attempt, memory));
        Some(returned)
    }
}

impl Turn {
    pub(super) async fn call(&mut self, call: CallRequest) -> Result<Returned> {
        if let Some(returned) = self.calls.recall(&call) {
            return Ok(returned);
        }
        let activity = self.version.activity(&self.node, &call.activity).await?.clone();
        let outside = activity.reaches_outside();
        if outside {
            self.txn.settle().await?;
            self.node.db.durable(self.mark).await?;
        }
        let outlasts_rollback = outside || call.receipt.is_some();
        if outlasts_rollback && !self.guard.bind() {
            return Err(Error::stopping());
        }
        let (returned, used_state) = if let Some(receipt) = &call.receipt {
            (Box::pin(self.call_beside(&call, receipt, &*activity)).await?, false)
        } else {
            let txn = mem::replace(&mut self.txn, self.node.db.begin());
            let (txn, outcome) = self.call_in(txn, &call, &*activity).await;
            self.txn = txn;
            outcome?
        };
        // Past a bound, calls that nobody could tell were repeated are not worth the memory.
        if !used_state && (outlasts_rollback || self.calls.bytes < self.node.limits().transaction_size) {
            self.calls.bytes += 256 + call.input.size() + returned.result.as_ref().map_or(0, Json::size);
            let CallRequest { key, attempt, input, .. } = call;
            self.calls.made.push(((key, attempt), Memory { input, returned: returned.clone() }));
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
        let room = self.node.limits().transaction_size.saturating_sub(if call.receipt.is_some() {
            0
        } else {
            self.effects.size()
        });
        let host = Arc::new(CallHost::new(&self.node, &self.origin, call, txn, room, activity.reaches_outside()));
        let _closer = host.closer();
        let timeout = call.timeout.map_or(self.time_left(), |timeout| timeout.min(self.time_left()));
        let result =
            activity.call(Call { input: call.input.clone(), timeout: Some(timeout), host: host.clone() }).await;
        let (txn, mut outcome) = host.close(result).await;
        if let Ok((Returned { result: Err(fault), cut_off: true, .. }, _)) = &mut outcome
            && let Some(overrun) = self.overrun().filter(|_| self.time_left().is_zero())
        {
            *fault = overrun;
        }
        (txn, outcome)
    }
}
