//! What stands in for each activity during a test.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use async_trait::async_trait;
use sprag::{Fault, Json, Name};
use sprag_types::{Activity, Call, Failure};
use tokio::runtime::Handle;

use super::case::Mock;

/// The mocks of one test, and the calls that it has made.
pub struct Cast {
    mocks: BTreeMap<Name, Vec<Mock>>,
    real_time: Handle,
    record: Mutex<Record>,
}

#[derive(Default)]
pub struct Record {
    /// The inputs of each activity that there is.
    pub calls: BTreeMap<Name, Vec<Json>>,
    /// The first outside call that had no mock.
    pub unmocked: Option<Name>,
}

impl Cast {
    pub fn new(mocks: BTreeMap<Name, Vec<Mock>>, real_time: Handle) -> Arc<Self> {
        Self { mocks, real_time, record: Mutex::default() }.into()
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stand_in(self: &Arc<Self>, name: &Name, real: Arc<dyn Activity>) -> Arc<dyn Activity> {
        self.record().calls.entry(name.clone()).or_default();
        Arc::new(StandIn { cast: self.clone(), name: name.clone(), real })
    }

    fn next(&self, name: &Name, input: Json) -> Option<&Mock> {
        let mut record = self.record();
        let calls = record.calls.entry(name.clone()).or_default();
        calls.push(without_placeholders(input));
        self.mocks.get(name).and_then(|mocks| mocks.get(calls.len() - 1).or(mocks.last()))
    }
}

/// A placeholder differs from run to run, so that no test could expect it.
fn without_placeholders(input: Json) -> Json {
    let text = input.to_string();
    let mut parts = text.split("sprag-secret-");
    let first = parts.next().unwrap_or_default().to_owned();
    let plain = parts.fold(first, |plain, part| plain + "[secret]" + part.get(36..).unwrap_or(part));
    Json::parse(&plain).unwrap_or(input)
}

struct StandIn {
    cast: Arc<Cast>,
    name: Name,
    real: Arc<dyn Activity>,
}

#[async_trait]
impl Activity for StandIn {
    async fn call(&self, call: Call) -> Result<Json, Failure> {
        let Self { cast, name, real } = self;
        match (cast.next(name, call.input.clone()), real.reaches_outside()) {
            (Some(mock), _) if !mock.is_real => {
                let late = |_| Fault::timeout(format!("`{name}` did not finish in time"));
                let taking = tokio::time::sleep(mock.after);
                tokio::time::timeout(call.timeout.unwrap_or(mock.after), taking).await.map_err(late)?;
                let Some(fault) = &mock.fault else { return Ok(mock.result.clone()) };
                Err(Failure::Returned(
                    fault.as_str().map_or_else(|| fault.decode("a fault"), |name| Ok(Fault::new(name, "mocked")))?,
                ))
            }
            (_, false) => real.call(call).await,
            (Some(_), true) => {
                // The test's clock stands still while a blocking task runs, and would otherwise skip to the time-out.
                let (real, real_time) = (real.clone(), cast.real_time.clone());
                let running = tokio::task::spawn_blocking(move || real_time.block_on(real.call(call)));
                running.await.map_err(|error| Fault::trap(error.to_string()))?
            }
            (None, true) => {
                cast.record().unmocked.get_or_insert(name.clone());
                Err(Failure::Returned(Fault::denied("an outside call has no mock")))
            }
        }
    }

    fn reaches_outside(&self) -> bool {
        self.real.reaches_outside()
    }

    fn is_sandboxed(&self) -> bool {
        self.real.is_sandboxed()
    }
}
