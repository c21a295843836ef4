//! Making a call: waiting for the disk first if it can be seen outside, and not making it twice.

use std::{collections::VecDeque, mem, sync::Arc};

use sprag_navigator::{CallRequest, Key, Returned};
use sprag_store::Txn;
use sprag_types::{Activity, Call, Fault, Json};

use super::{Turn, host::CallHost};
use crate::{
    Error,
    api::describe_state_key,
    error::Result,
    rows::{self, RowKey},
};

/// The calls of a turn that a conflict need not repeat.
#[derive(Default)]
pub(super) struct Remembered {
    /// Those of this run of the transaction, and then those of earlier runs that it has yet to reach.
    made: Vec<Memory>,
    unused: VecDeque<Memory>,
    bytes: usize,
    /// The rows that hold the results of its calls that did not participate.
    rows: Vec<RowKey>,
}

struct Memory {
    key: Key,
    attempt: u32,
    input: Json,
    returned: Returned,
}

impl Remembered {
    pub fn rewind(&mut self) {
        self.made.drain(..).rev().for_each(|memory| self.unused.push_front(memory));
    }

    pub fn has_unused(&self) -> bool {
        !self.unused.is_empty()
    }

    /// A rerun mostly makes the same calls in the same order, so the search mostly ends at once.
    fn recall(&mut self, call: &CallRequest) -> Option<Returned> {
        let index = self.unused.iter().position(|memory| (memory.key, memory.attempt) == (call.key, call.attempt))?;
        let memory = self.unused.remove(index).filter(|memory| call.independent || memory.input == call.input)?;
        let returned = memory.returned.clone();
        self.made.push(memory);
        Some(returned)
    }
}

impl Turn {
    /// The rows that stand in for calls until the transaction around them has committed.
    pub fn result_rows(&self) -> &[RowKey] {
        &self.calls.rows
    }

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
        if (outside || call.independent) && !self.guard.bind() {
            return Err(Error::stopping());
        }
        let (returned, used_state) = if call.independent {
            (Box::pin(self.call_beside(&call, &*activity)).await?, false)
        } else {
            let txn = mem::replace(&mut self.txn, self.node.db.begin());
            let (txn, outcome) = self.call_in(txn, &call, &*activity).await;
            self.txn = txn;
            outcome?
        };
        // Past a bound, calls that nobody could tell were repeated are not worth the memory.
        if !used_state && (outside || call.independent || self.calls.bytes < self.node.limits().transaction_size) {
            self.calls.bytes += 256 + call.input.size() + returned.result.as_ref().map_or(0, Json::size);
            let CallRequest { key, attempt, input, .. } = call;
            self.calls.made.push(Memory { key, attempt, input, returned: returned.clone() });
        }
        Ok(returned)
    }

    /// Runs a call that does not participate. Its result commits with its writes, which is how recovery knows of it.
    async fn call_beside(&mut self, call: &CallRequest, activity: &dyn Activity) -> Result<Returned> {
        let row = self.origin.results().raw(call.key.0);
        let mut txn = self.txn.beside();
        loop {
            self.txn.check()?;
            let outcome;
            (txn, outcome) = self.try_beside(txn, &row, call, activity).await;
            match outcome {
                Err(error) if error.is_conflict() => txn.retry().await?,
                outcome => return outcome,
            }
        }
    }

    async fn try_beside(
        &mut self,
        mut txn: Txn,
        row: &RowKey,
        call: &CallRequest,
        activity: &dyn Activity,
    ) -> (Txn, Result<Returned>) {
        match rows::read(&mut txn, row).await {
            Ok(None) => {}
            Ok(Some(result)) => {
                self.calls.rows.push(row.clone());
                return (txn, Ok(Returned { result: Ok(result), cut_off: false, output: None }));
            }
            Err(error) => return (txn, Err(error)),
        }
        let (mut txn, outcome) = self.call_in(txn, call, activity).await;
        let outcome = match outcome {
            Ok((returned, _)) => self.commit_beside(&mut txn, row, returned, activity.reaches_outside()).await,
            Err(error) => Err(error),
        };
        (txn, outcome)
    }

    async fn commit_beside(
        &mut self,
        txn: &mut Txn,
        row: &RowKey,
        returned: Returned,
        outside: bool,
    ) -> Result<Returned> {
        if let Some(key) = self.txn.overlap(txn) {
            let why = format!(
                "it does not participate, and writes {}, which the transaction around it uses",
                describe_state_key(&key)
            );
            return Ok(Returned { result: Err(Fault::new("self-conflict", why)), cut_off: true, ..returned });
        }
        let result = returned.result.as_ref().ok().filter(|_| outside || txn.has_writes());
        result.into_iter().for_each(|result| self.medium.insert(txn, row.clone(), rows::encode(result)));
        self.mark = self.mark.max(txn.commit().await?);
        self.calls.rows.extend(result.map(|_| row.clone()));
        Ok(returned)
    }

    /// Runs the activity in `txn`, and says whether it used state. If it faults, its writes are gone.
    async fn call_in(
        &mut self,
        txn: Txn,
        call: &CallRequest,
        activity: &dyn Activity,
    ) -> (Txn, Result<(Returned, bool)>) {
        let room =
            self.node.limits().transaction_size.saturating_sub(if call.independent { 0 } else { self.effects.size() });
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
