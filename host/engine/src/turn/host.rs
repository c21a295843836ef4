//! What a running activity can ask of the engine.

use std::sync::Arc;

use async_trait::async_trait;
use sprag_navigator::{CallRequest, Key, Returned, Snippet};
use sprag_store::{Limit, Txn};
use sprag_types::{Failure, Fault, Host, Json, Level, Name, Session, StepInfo, Variables, units};
use tokio::sync::{Mutex, MutexGuard};

use super::too_large;
use crate::{
    Error,
    api::{state_entry, state_key, state_range, state_value},
    error::Result,
    instance::Origin,
    node::Node,
};

pub(super) struct CallHost {
    node: Arc<Node>,
    origin: Arc<Origin>,
    process: Name,
    step: Name,
    attempt: u32,
    key: Key,
    /// The most that the transaction may hold.
    room: usize,
    outside: bool,
    session: Option<Session>,
    variables: Option<SnippetVariables>,
    access: Mutex<Access>,
    output: parking_lot::Mutex<Option<String>>,
}

/// The call's access to its transaction.
struct Access {
    txn: Txn,
    is_open: bool,
    used_state: bool,
    /// Whether it has written, and so holds a savepoint.
    has_written: bool,
    /// What ends the call, whatever the activity makes of it.
    doom: Option<Doom>,
}

enum Doom {
    Fault(Fault),
    Engine(Error),
}

impl From<Fault> for Doom {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Error> for Doom {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl From<sprag_store::Error> for Doom {
    fn from(error: sprag_store::Error) -> Self {
        Self::Engine(error.into())
    }
}

/// A native activity can keep its host after it is dropped, and that must not keep the transaction open.
pub(super) struct Closer<'h>(&'h CallHost);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        if let Ok(mut access) = self.0.access.try_lock()
            && std::mem::take(&mut access.is_open)
        {
            access.txn = self.0.node.db.begin();
        }
    }
}

impl CallHost {
    pub fn new(
        node: &Arc<Node>,
        origin: &Arc<Origin>,
        call: &CallRequest,
        txn: Txn,
        room: usize,
        outside: bool,
    ) -> Self {
        Self {
            node: node.clone(),
            origin: origin.clone(),
            process: call.process.clone(),
            step: call.step.clone(),
            attempt: call.attempt,
            key: call.key,
            room,
            outside,
            session: None,
            variables: call.snippet.clone().map(|snippet| SnippetVariables(snippet.into())),
            access: Mutex::new(Access { txn, is_open: true, used_state: false, has_written: false, doom: None }),
            output: Default::default(),
        }
    }

    pub fn in_session(self, session: Option<Session>) -> Self {
        Self { session, ..self }
    }

    pub fn closer(&self) -> Closer<'_> {
        Closer(self)
    }

    /// Gives back the transaction, with how the call ended and whether it used state.
    pub async fn close(&self, result: Result<Json, Failure>) -> (Txn, Result<(Returned, bool)>) {
        let mut access = self.access.lock().await;
        access.is_open = false;
        let mut txn = std::mem::replace(&mut access.txn, self.node.db.begin());
        let (result, cut_off) = match access.doom.take() {
            Some(Doom::Engine(error)) => return (txn, Err(error)),
            Some(Doom::Fault(fault)) => (Err(fault), true),
            None => {
                let cut_off = matches!(result, Err(Failure::CutOff(_)));
                (result.map_err(Failure::into_fault), cut_off)
            }
        };
        match (access.has_written, result.is_ok()) {
            (true, true) => txn.release(),
            (true, false) => txn.rollback(),
            (false, _) => {}
        }
        let snippet = self.variables.as_ref().map(|variables| variables.0.lock().clone());
        (txn, Ok((Returned { result, cut_off, output: self.output.lock().take(), snippet }, access.used_state)))
    }

    async fn access(&self) -> Result<MutexGuard<'_, Access>, Fault> {
        let mut access = self.access.lock().await;
        if !access.is_open || access.doom.is_some() {
            return Err(abandoned());
        }
        access.used_state = true;
        Ok(access)
    }

    /// An outside call could show what it reads to anyone, so it is given only what is durable.
    async fn settle(&self, txn: &mut Txn) -> Result<(), Doom> {
        if self.outside {
            txn.settle().await?;
        }
        Ok(())
    }

    async fn write(&self, bucket: &str, key: &str, value: Option<Json>) -> Result<(), Fault> {
        let mut access = self.access().await?;
        let written = (|| {
            let key = state_key(bucket, key)?;
            value.iter().try_for_each(|value| self.node.limits().check_value("a value of state", value))?;
            if !std::mem::replace(&mut access.has_written, true) {
                access.txn.savepoint();
            }
            match value {
                Some(value) => access.txn.put(key, value.text().into_owned()),
                None => access.txn.delete(key),
            }
            let fits = access.txn.written_bytes() <= self.room;
            fits.then_some(()).ok_or_else(|| too_large(self.node.limits().transaction_size).into())
        })();
        access.conclude(written)
    }
}

impl Access {
    fn conclude<T>(&mut self, outcome: Result<T, Doom>) -> Result<T, Fault> {
        outcome.map_err(|doom| match self.doom.insert(doom) {
            Doom::Fault(fault) => fault.clone(),
            Doom::Engine(_) => abandoned(),
        })
    }
}

struct SnippetVariables(parking_lot::Mutex<Box<Snippet>>);

impl Variables for SnippetVariables {
    fn names(&self) -> Vec<Name> {
        self.0.lock().names()
    }

    fn get(&self, name: &str) -> Result<Json, Fault> {
        self.0.lock().get(name)
    }

    fn set(&self, name: &str, value: Json) -> Result<(), Fault> {
        self.0.lock().set(name, value)
    }
}

/// Only the activity ever sees this.
fn abandoned() -> Fault {
    Fault::new("abandoned", "the call has ended, or will be run again")
}

#[async_trait]
impl Host for CallHost {
    fn step(&self) -> StepInfo {
        StepInfo {
            process: self.process.clone(),
            instance: self.origin.identity.id.to_string(),
            step: self.step.clone(),
            attempt: self.attempt,
            idempotency_key: self.key.to_string(),
        }
    }

    fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    fn variables(&self) -> Option<&dyn Variables> {
        Some(self.variables.as_ref()?)
    }

    fn placeholder(&self, secret: &str) -> String {
        self.origin.identity.placeholder(secret)
    }

    async fn get(&self, bucket: &str, key: &str) -> Result<Option<Json>, Fault> {
        let mut access = self.access().await?;
        let found = async {
            let row = access.txn.get(&state_key(bucket, key)?).await?;
            self.settle(&mut access.txn).await?;
            Ok(row.map(|row| state_value(&row)).transpose()?)
        };
        let found = found.await;
        access.conclude(found)
    }

    async fn set(&self, bucket: &str, key: &str, value: Json) -> Result<(), Fault> {
        self.write(bucket, key, Some(value)).await
    }

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), Fault> {
        self.write(bucket, key, None).await
    }

    async fn scan(
        &self,
        bucket: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Json)>, Fault> {
        let mut access = self.access().await?;
        let most = self.node.limits().value_size;
        let found = async {
            let rows =
                access.txn.scan(state_range(bucket, prefix, after)?, Limit::rows(limit as usize).bytes(most)).await?;
            // Fewer than were asked for would tell the activity that there are no more.
            if rows.len() < limit as usize
                && rows.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > most
            {
                let most = units::format_size(most);
                return Err(Fault::limit(format!(
                    "a scan returns more than {most}: ask for fewer entries (limits.value-size)"
                ))
                .into());
            }
            self.settle(&mut access.txn).await?;
            Ok(rows.iter().map(|(key, value)| state_entry(key, value)).collect::<Result<_>>()?)
        };
        let found = found.await;
        access.conclude(found)
    }

    fn log(&self, level: Level, message: &str) {
        let (instance, step) = (self.origin.identity.id.as_str(), self.step.as_str());
        // Written escaped, so that a guest cannot forge a line of the log.
        let message = std::fmt::from_fn(|out| {
            message.chars().try_for_each(|it| match it {
                '"' | '\'' => write!(out, "{it}"),
                _ => write!(out, "{}", it.escape_debug()),
            })
        });
        match level {
            Level::Debug => tracing::debug!(target: "sprag::activity", instance, step, "{message}"),
            Level::Info => tracing::info!(target: "sprag::activity", instance, step, "{message}"),
            Level::Warn => tracing::warn!(target: "sprag::activity", instance, step, "{message}"),
            Level::Error => tracing::error!(target: "sprag::activity", instance, step, "{message}"),
        }
    }

    fn output(&self, text: String) {
        self.log(Level::Debug, &text);
        *self.output.lock() = Some(text);
    }
}
