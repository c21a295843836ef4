//! A component's `rate`: its calls begin evenly spaced, in the order in which they came.
//!
//! A call waits twice. The long wait is for a ticket, and needs no place in a queue. The short one is just before it
//! begins, and keeps apart the calls that a busy or blocked queue has bunched together since.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use sprag_types::{Activity, Call, Failure, WaitInLine};
use tokio::{sync::Mutex, time::Instant};

use crate::{Json, Name, Rate};

/// Timers are this coarse, and a high rate must not lose by that.
const SLACK: Duration = Duration::from_millis(2);

/// By component. They outlast versions, so that old and new instances share one rate.
#[derive(Default)]
pub(crate) struct Pacers(parking_lot::Mutex<BTreeMap<Name, Arc<Pacer>>>);

struct Pacer {
    rate: Rate,
    tickets: Turnstile,
    calls: Turnstile,
}

/// When the next may pass. Its lock is the line.
#[derive(Default)]
struct Turnstile(Mutex<Option<Instant>>);

impl Turnstile {
    async fn pass(&self, rate: Rate) {
        let mut next = self.0.lock().await;
        if let Some(due) = next.filter(|due| *due > Instant::now()) {
            tokio::time::sleep_until(due).await;
        }
        let now = Instant::now();
        *next = Some(next.filter(|due| now - *due <= SLACK).unwrap_or(now) + rate.interval());
    }
}

impl Pacers {
    pub fn pace(&self, component: &Name, rate: Option<Rate>, activity: Arc<dyn Activity>) -> Arc<dyn Activity> {
        let Some(rate) = rate else { return activity };
        let mut all = self.0.lock();
        let new = || Pacer { rate, tickets: Turnstile::default(), calls: Turnstile::default() }.into();
        let pacer: Arc<_> = all.get(component).filter(|pacer| pacer.rate == rate).cloned().unwrap_or_else(new);
        all.insert(component.clone(), pacer.clone());
        Arc::new(Paced { activity, pacer })
    }
}

struct Paced {
    activity: Arc<dyn Activity>,
    pacer: Arc<Pacer>,
}

#[async_trait]
impl Activity for Paced {
    async fn call(&self, call: Call) -> Result<Json, Failure> {
        self.pacer.calls.pass(self.pacer.rate).await;
        self.activity.call(call).await
    }

    fn reaches_outside(&self) -> bool {
        self.activity.reaches_outside()
    }

    fn is_sandboxed(&self) -> bool {
        self.activity.is_sandboxed()
    }

    fn line_up(&self) -> Option<WaitInLine<'_>> {
        Some(Box::pin(self.pacer.tickets.pass(self.pacer.rate)))
    }
}
