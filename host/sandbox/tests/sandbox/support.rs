//! A host that keeps state in memory, and short ways to load and call guests.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use sprag_sandbox::{Component, Error, Options, Sandbox};
use sprag_types::{
    Call, Failure, Fault, Grants, Host, Json, Level, Limits, Name, Secret, SecretSource, Session, StepInfo, Variables,
};
use tokio::sync::Notify;

pub const MIB: usize = 1 << 20;

#[derive(Default)]
pub struct TestHost {
    pub state: Mutex<BTreeMap<(String, String), Json>>,
    pub log: Mutex<Vec<(Level, String)>>,
    pub output: Mutex<Vec<String>>,
    /// What every use of state gets instead of an answer.
    pub failure: Mutex<Option<Fault>>,
    pub logged: Notify,
    /// With any, the step is a snippet.
    pub variables: Mutex<BTreeMap<Name, Json>>,
    pub session: Option<Session>,
}

impl Variables for TestHost {
    fn names(&self) -> Vec<Name> {
        self.variables.lock().keys().cloned().collect()
    }

    fn get(&self, name: &str) -> Result<Json, Fault> {
        Ok(self.variables.lock()[name].clone())
    }

    fn set(&self, name: &str, value: Json) -> Result<(), Fault> {
        self.variables.lock().insert(name.into(), value);
        Ok(())
    }
}

impl TestHost {
    /// Waits, as a real host may, so that the guest is suspended and resumed.
    async fn wait(&self) -> Result<(), Fault> {
        tokio::task::yield_now().await;
        self.failure.lock().clone().map_or(Ok(()), Err)
    }
}

#[async_trait]
impl Host for TestHost {
    fn step(&self) -> StepInfo {
        let (process, step) = ("order".into(), "book".into());
        StepInfo { process, instance: "o-1".into(), step, attempt: 2, idempotency_key: "key-1".into() }
    }

    fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    fn variables(&self) -> Option<&dyn Variables> {
        (!self.variables.lock().is_empty()).then_some(self)
    }

    fn placeholder(&self, secret: &str) -> String {
        format!("stands-for-{secret}")
    }

    async fn get(&self, bucket: &str, key: &str) -> Result<Option<Json>, Fault> {
        self.wait().await?;
        Ok(self.state.lock().get(&(bucket.into(), key.into())).cloned())
    }

    async fn set(&self, bucket: &str, key: &str, value: Json) -> Result<(), Fault> {
        self.wait().await?;
        self.state.lock().insert((bucket.into(), key.into()), value);
        Ok(())
    }

    async fn delete(&self, bucket: &str, key: &str) -> Result<(), Fault> {
        self.wait().await?;
        self.state.lock().remove(&(bucket.into(), key.into()));
        Ok(())
    }

    async fn scan(
        &self,
        bucket: &str,
        prefix: &str,
        after: Option<&str>,
        limit: u32,
    ) -> Result<Vec<(String, Json)>, Fault> {
        self.wait().await?;
        let state = self.state.lock();
        let found = state.iter().filter(|((b, key), _)| b == bucket && key.starts_with(prefix) && Some(&**key) > after);
        Ok(found.take(limit as usize).map(|((_, key), value)| (key.clone(), value.clone())).collect())
    }

    fn log(&self, level: Level, message: &str) {
        self.log.lock().push((level, message.into()));
        self.logged.notify_one();
    }

    fn output(&self, text: String) {
        self.output.lock().push(text);
    }
}

pub fn options() -> Options {
    Options { cache_dir: Some(sprag_test_guests::cache_dir()), ..Options::default() }
}

/// One for most tests, so that a guest is compiled once.
pub static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(options()).unwrap());

pub async fn load(sandbox: &Sandbox, wasm: impl Into<Vec<u8>>) -> Result<Component, Error> {
    sandbox.load(wasm.into().into(), &Limits::default()).await
}

/// A component, with what it is called under. It is granted the bucket `a`.
#[derive(Clone)]
pub struct Plugin {
    pub component: Component,
    pub grants: Grants,
    pub limits: Limits,
    pub timeout: Option<Duration>,
    pub host: Arc<TestHost>,
}

impl Plugin {
    pub fn new(component: Component) -> Self {
        let grants = Grants { state: vec!["a".into()], ..Grants::default() };
        Self { component, grants, limits: Limits::default(), timeout: None, host: Arc::default() }
    }

    pub async fn open(sandbox: &Sandbox, path: &Path) -> Self {
        Self::new(load(sandbox, std::fs::read(path).unwrap()).await.unwrap())
    }

    pub fn attempt(&self, name: &str, input: Json) -> impl Future<Output = Result<Json, Failure>> + use<> {
        let activity =
            self.component.activity("guest", name, Arc::new(self.grants.clone().into()), self.limits.clone().into());
        let call = Call { input, timeout: self.timeout, host: self.host.clone() };
        async move { activity.call(call).await }
    }

    pub fn call_json(&self, name: &str, input: Json) -> impl Future<Output = Result<Json, Fault>> + use<> {
        let attempt = self.attempt(name, input);
        async { attempt.await.map_err(Failure::into_fault) }
    }

    pub fn call(&self, name: &str, input: Value) -> impl Future<Output = Result<Value, Fault>> + use<> {
        let call = self.call_json(name, Json::of(&input).unwrap());
        async { Ok(call.await?.to().unwrap()) }
    }

    pub async fn ok(&self, name: &str, input: Value) -> Value {
        self.call(name, input).await.unwrap()
    }

    pub async fn fault(&self, name: &str, input: Value) -> Fault {
        self.call(name, input).await.unwrap_err()
    }
}

pub fn secret(value: &str, hosts: &[&str]) -> Secret {
    Secret {
        source: SecretSource::Given { value: value.into() },
        hosts: hosts.iter().map(|it| it.to_string()).collect(),
    }
}

pub async fn probe() -> Plugin {
    Plugin::open(&SANDBOX, &sprag_test_guests::probe()).await
}

/// The probe, in a sandbox of its own.
pub async fn probe_with(options: Options) -> Plugin {
    // Fills the cache, so that tests do not all compile it at once.
    probe().await;
    Plugin::open(&Sandbox::new(options).unwrap(), &sprag_test_guests::probe()).await
}

/// For a test that observes the whole process: unless this is that process, runs the test in one of its own.
#[cfg(target_os = "linux")]
pub async fn is_alone(test: &str) -> bool {
    const ALONE: &str = "SPRAG_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return true;
    }
    // Fills the cache, as compiling would disturb what the test observes.
    probe().await;
    let ran = std::process::Command::new(std::env::current_exe().unwrap()).arg(test).env(ALONE, "1").output().unwrap();
    let report = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && report.contains(" 1 passed"), "{report}");
    false
}

#[track_caller]
pub fn assert_fault(fault: &Fault, name: &str, words: &str) {
    assert!(fault.name == name && fault.message.contains(words), "expected {name} with {words:?}, got {fault}");
    assert_eq!(fault.retryable, ["trap", "timeout"].contains(&name), "{fault}");
}
