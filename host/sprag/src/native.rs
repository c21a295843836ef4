//! A service's own functions as activities.

use std::{any::Any, fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};
use sprag_types::{Activity, Call, Failure, Host, units::format_duration};

use crate::{Fault, Json, Limits, Name, Session, StepInfo, typed::encode};

/// What a native activity knows of its step. It is of use only until the activity returns.
///
/// See [`Builder::activity`](crate::Builder::activity) for an example.
#[derive(Clone)]
pub struct Context {
    state: State,
}

impl Context {
    /// The step that is running, with its idempotency key.
    ///
    /// See [`Builder::activity`](crate::Builder::activity) for an example.
    pub fn step(&self) -> StepInfo {
        self.state.host.step()
    }

    /// What the calls to this component share, if the step is inside a `session` of it.
    ///
    /// ```
    /// # sprag_doc_shop::example! {
    /// let twice = "process: twice
    /// steps: [{ session: tally, steps: [{ call: tally.next }, { call: tally.next, into: count }] }]
    /// output: ${count}";
    /// let next = |context: Context, (): ()| async move {
    ///     let session = context.session().ok_or_else(|| Fault::denied("it needs a session"))?;
    ///     let count = session.take::<u32>().unwrap_or(0) + 1;
    ///     session.keep(count);
    ///     Ok(count)
    /// };
    /// let engine = Engine::builder().project("shop").process("twice.yaml", twice).activity("tally.next", next);
    /// assert_eq!(engine.open().await?.run::<u32>("twice", &()).await?, 2);
    /// # }
    /// ```
    pub fn session(&self) -> Option<&Session> {
        self.state.host.session()
    }

    /// Every bucket, in the step's transaction.
    ///
    /// See [`State`] for an example.
    pub fn state(&self) -> &State {
        &self.state
    }
}

/// Business data, as one step's transaction sees it. If the activity faults, its writes are discarded.
///
/// Pass every error on with `?`: one may mean that the transaction has to run again.
///
/// ```
/// # sprag_doc_shop::example! {
/// let engine = Engine::builder()
///     .project("shop")
///     .process("sweep.yaml", "process: sweep\nsteps: [{ call: till.sweep }]")
///     .pure_activity("till.sweep", |context: Context, (): ()| async move {
///         let state = context.state();
///         let mut total: u64 = state.get("safe", "cents").await?.unwrap_or(0);
///         for (till, cents) in state.scan::<u64>("tills", "", None, 100).await? {
///             total += cents;
///             state.delete("tills", &till).await?;
///         }
///         state.set("safe", "cents", &total).await
///     })
///     .open()
///     .await?;
/// engine.set_state("tills", "front", 250.into()).await?;
/// engine.run::<()>("sweep", &()).await?;
/// assert_eq!(engine.state_as("safe", "cents").await?, Some(250));
/// # }
/// ```
#[derive(Clone)]
pub struct State {
    host: Arc<dyn Host>,
    limits: Arc<Limits>,
}

impl State {
    /// The value of a key, if it has one. One that does not fit `T` is the fault `invalid-data`.
    ///
    /// See [`State`] for an example.
    pub async fn get<T: DeserializeOwned>(&self, bucket: &str, key: &str) -> Result<Option<T>, Fault> {
        self.host.get(bucket, key).await?.map(|value| value.decode(stored(bucket, key))).transpose()
    }

    /// Gives a key a value.
    ///
    /// See [`State`] for an example.
    pub async fn set(&self, bucket: &str, key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Fault> {
        let value = encode(stored(bucket, key), value)?;
        self.limits.check_value(stored(bucket, key), &value)?;
        self.host.set(bucket, key, value).await
    }

    /// Removes a key, if it is there.
    ///
    /// See [`State`] for an example.
    pub async fn delete(&self, bucket: &str, key: &str) -> Result<(), Fault> {
        self.host.delete(bucket, key).await
    }

    /// Up to `limit` entries whose keys start with `prefix` and sort after `after`. Fewer means that there are no more.
    ///
    /// See [`State`] for an example.
    pub async fn scan<T: DeserializeOwned>(
        &self,
        bucket: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, T)>, Fault> {
        let entries = self.host.scan(bucket, prefix, after, limit).await?.into_iter();
        entries.map(|(key, value)| value.decode(stored(bucket, &key)).map(|value| (key.clone(), value))).collect()
    }
}

fn stored(bucket: &str, key: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "the value of {key:?} in `{bucket}`"))
}

type Function = dyn Fn(Context, Json) -> BoxFuture<'static, Result<Json, Failure>> + Send + Sync;

/// A registered function, with its types erased.
#[derive(Clone)]
pub(crate) struct Native {
    pub name: Name,
    pub outside: bool,
    function: Arc<Function>,
}

impl Native {
    pub fn new<I, O, F>(name: Name, outside: bool, function: impl Fn(Context, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, Fault>> + Send + 'static,
    {
        let label = name.clone();
        let erased = move |context, input: Json| {
            let name = label.clone();
            let running = input.decode(format_args!("the input of `{name}`")).map(|input| function(context, input));
            async move {
                let result = running.map_err(Failure::Returned)?.await.map_err(Failure::Returned)?;
                Ok(encode(format_args!("the result of `{name}`"), &result)?)
            }
            .boxed()
        };
        Self { name, outside, function: Arc::new(erased) }
    }

    pub fn activity(&self, limits: Arc<Limits>, timeout: Duration) -> Arc<dyn Activity> {
        Arc::new(Bounded { native: self.clone(), limits, timeout })
    }
}

/// A function held to what the sandbox holds a component to.
struct Bounded {
    native: Native,
    limits: Arc<Limits>,
    timeout: Duration,
}

#[async_trait]
impl Activity for Bounded {
    async fn call(&self, Call { input, timeout, host }: Call) -> Result<Json, Failure> {
        let Self { native: Native { name, function, .. }, limits, .. } = self;
        let timeout = timeout.map_or(self.timeout, |timeout| timeout.min(self.timeout));
        let context = Context { state: State { host, limits: limits.clone() } };
        // The call is inside the block, as a function can panic before it has made its future.
        let running = AssertUnwindSafe(async { function(context, input).await }).catch_unwind();
        let outcome = tokio::time::timeout(timeout, running)
            .await
            .map_err(|_| Fault::timeout(format!("`{name}` took longer than {}", format_duration(timeout))))?
            .map_err(|panic| Fault::trap(format!("`{name}` panicked: {}", panic_message(&*panic))))?;
        match &outcome {
            Ok(result) => limits.check_value(format_args!("the result of `{name}`"), result)?,
            Err(Failure::Returned(fault)) => {
                limits.check_value(format_args!("the data of `{name}`'s fault `{}`", fault.name), &fault.data)?;
            }
            Err(Failure::CutOff(_)) => {}
        }
        outcome
    }

    fn reaches_outside(&self) -> bool {
        self.native.outside
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message")
}
