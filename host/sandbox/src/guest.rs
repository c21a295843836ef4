//! The life of one instance: its wait for a slot, its bounds, and its end.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use sprag_types::{Fault, Grants, Host, Limits};
use tokio::sync::OwnedSemaphorePermit;
use wasmtime::{
    Store, Trap, UpdateDeadline,
    component::{ComponentExportIndex, ComponentNamedList, Instance, Lift, Lower},
};

use crate::{Allowance, capabilities::Wasi, code::Code, failure, memory::Claim, ticker::TICKS_PER_TURN};

/// How many streams, requests and the like a guest may hold at once. Each takes memory in the host.
pub(crate) const HANDLES: usize = 256;

/// Room for what travels beside a value of the largest size, such as its key.
const BESIDE_A_VALUE: usize = 128 << 10;

/// What every call of one activity is allowed.
pub(crate) struct Policy {
    /// Names the activity in messages: "`inventory.reserve`".
    pub(crate) who: String,
    pub(crate) allowance: Arc<Allowance>,
    pub(crate) limits: Arc<Limits>,
}

impl Policy {
    pub(crate) fn grants(&self) -> &Grants {
        &self.allowance.grants
    }
}

/// The host's side of one instance. Each capability implements its imports on this.
pub(crate) struct Guest {
    pub(crate) policy: Arc<Policy>,
    pub(crate) memory: Claim,
    /// Made when the guest first uses WASI, which most calls never do.
    pub(crate) wasi: Option<Box<Wasi>>,
    /// The bytes that it has logged.
    pub(crate) logged: usize,
    /// There is none while the manifest is read.
    pub(crate) host: Option<Arc<dyn Host>>,
}

impl Guest {
    pub(crate) fn new(code: &Code, policy: Arc<Policy>, host: Option<Arc<dyn Host>>) -> Self {
        Self { memory: code.runtime.budget.claim(policy.grants().memory), policy, wasi: None, logged: 0, host }
    }

    /// The way into the engine.
    pub(crate) fn host(&self) -> Result<&dyn Host, Fault> {
        self.host.as_deref().ok_or_else(|| Fault::denied("no step is running while the manifest is read"))
    }

    /// Calls one export of a fresh instance. The `timeout` starts once there is a slot and memory for it.
    pub(crate) async fn call<P, R>(
        self,
        code: &Code,
        export: &ComponentExportIndex,
        params: P,
        timeout: Duration,
    ) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift + 'static,
    {
        self.for_call(code).await?.call(code, export, params, timeout).await
    }

    /// Makes room for one call's instance.
    pub(crate) async fn for_call(self, code: &Code) -> Result<Live, Fault> {
        let slot = code.runtime.slots.clone().acquire_many_owned(code.slots).await.ok();
        self.settle(code, slot).await
    }

    /// Makes room for a session's instance. Sessions can last for days, so the wait for a slot has a limit.
    pub(crate) async fn for_session(self, code: &Code, patience: Duration) -> Result<Live, Fault> {
        let slot = code.runtime.session_slots.clone().acquire_many_owned(code.slots);
        let full = |_| Fault::limit(format!("{} found no room for another session (node.sessions)", self.policy.who));
        let slot = tokio::time::timeout(patience, slot).await.map_err(full)?.ok();
        self.settle(code, slot).await
    }

    async fn settle(mut self, code: &Code, slot: Option<OwnedSemaphorePermit>) -> Result<Live, Fault> {
        // The byte more stands for its tables, which so seldom have to queue while the clock runs.
        let room = self.memory.make_room(code.initial_memory.saturating_add(1)).await;
        room.map_err(|refusal| self.memory.fault(&self.policy.who, refusal))?;
        self.open_dirs()?;
        let transfer = self.policy.limits.value_size.saturating_add(BESIDE_A_VALUE);
        let mut store = Store::new(&code.runtime.engine, self);
        store.limiter_async(|guest| &mut guest.memory);
        store.set_hostcall_fuel(transfer);
        store.set_max_component_handles(16 * HANDLES);
        Ok(Live { store: Some(store), instance: None, _slot: slot })
    }
}

/// A guest that has its slot and memory. Its first call instantiates it.
pub(crate) struct Live {
    /// Taken only to be dropped.
    store: Option<Store<Guest>>,
    instance: Option<Instance>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Drop for Live {
    /// Frees the instance first, so that its memory is gone before its claim and its slot are.
    fn drop(&mut self) {
        self.store.take().map(Store::into_data);
    }
}

impl Live {
    /// Gets ready for a session's next call.
    pub(crate) fn resume(&mut self, policy: Arc<Policy>, host: Arc<dyn Host>) {
        let Some(guest) = self.store.as_mut().map(Store::data_mut) else { return };
        (guest.policy, guest.host, guest.logged) = (policy, Some(host), 0);
        guest.renew_wasi();
    }

    /// The fault `limit`, if the guest has been refused memory.
    pub(crate) fn out_of_memory(&self) -> Option<Fault> {
        let Guest { memory, policy, .. } = self.store.as_ref()?.data();
        Some(memory.fault(&policy.who, memory.refused()?))
    }

    pub(crate) fn is_in_doubt(&self) -> bool {
        self.store.as_ref().is_some_and(|store| store.data().is_in_doubt())
    }

    /// Lets go of what only a running call needs.
    pub(crate) fn rest(&mut self) {
        let Some(guest) = self.store.as_mut().map(Store::data_mut) else { return };
        guest.host = None;
        guest.renew_wasi();
        guest.memory.rest();
    }

    /// After an error, the instance is of no further use.
    pub(crate) async fn call<P, R>(
        &mut self,
        code: &Code,
        export: &ComponentExportIndex,
        params: P,
        timeout: Duration,
    ) -> Result<R, Fault>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift + 'static,
    {
        let Self { store: Some(store), instance, .. } = self else { return Err(Fault::trap("the instance is gone")) };
        let started = bound(store, timeout);
        let outcome = {
            let running = pin!(async {
                let instance = match *instance {
                    Some(instance) => instance,
                    None => *instance.insert(code.pre.instantiate_async(&mut *store).await?),
                };
                let results =
                    instance.get_typed_func::<P, R>(&mut *store, export)?.call_async(&mut *store, params).await?;
                if store.data().has_unsynced_files() {
                    Box::pin(store.data_mut().sync_files()).await?;
                }
                Ok(results)
            });
            let mut running = pin!(code.runtime.ticker.watch(running));
            // The epoch stops a guest that spins, and a timer one that waits in the host, which most never do.
            match poll_fn(|context| Poll::Ready(running.as_mut().poll(context))).await {
                Poll::Ready(outcome) => Ok(outcome),
                Poll::Pending => {
                    Box::pin(tokio::time::timeout(timeout.saturating_sub(started.elapsed()), running)).await
                }
            }
        };
        let guest = store.data();
        let outcome = outcome.unwrap_or_else(|_| Err(Trap::Interrupt.into()));
        let outcome = outcome.map_err(|error| failure::to_fault(&error, guest, timeout));
        if let (Some(host), Some(text)) = (&guest.host, guest.wasi.as_ref().and_then(|wasi| wasi.output.text())) {
            host.output(text);
        }
        outcome
    }
}

/// Has the guest yield every few milliseconds, and stop `timeout` after the moment that this returns.
fn bound(store: &mut Store<Guest>, timeout: Duration) -> Instant {
    store.set_epoch_deadline(TICKS_PER_TURN);
    let started = Instant::now();
    store.epoch_deadline_callback(move |_| {
        Ok(if started.elapsed() >= timeout {
            UpdateDeadline::Interrupt
        } else {
            // Unlike a plain yield, tokio's lets the runtime look at its timers and sockets first.
            UpdateDeadline::YieldCustom(TICKS_PER_TURN, Box::pin(tokio::task::yield_now()))
        })
    });
    started
}
