//! The sandbox and its JavaScript engine, each made when it is first needed, so that nobody pays for what they lack.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use sprag_sandbox::JavaScript;
use sprag_types::{Activity, Call, Failure};
use tokio::sync::OnceCell;

use crate::{Fault, Json, Limits, Sandbox, SandboxError, SandboxOptions, blocking, create_data_dir, memory::Memory};

pub(crate) struct LazySandbox {
    pub data_dir: Option<PathBuf>,
    memory: Memory,
    /// `[node] sessions`.
    sessions: u16,
    sandbox: OnceCell<Sandbox>,
    javascript: OnceCell<JavaScript>,
}

impl LazySandbox {
    pub fn new(given: Option<Sandbox>, data_dir: Option<PathBuf>, memory: Memory, sessions: u16) -> Arc<Self> {
        Self { data_dir, memory, sessions, sandbox: OnceCell::new_with(given), javascript: OnceCell::new() }.into()
    }

    pub async fn get(self: &Arc<Self>) -> Result<&Sandbox, SandboxError> {
        let this = self.clone();
        self.sandbox.get_or_try_init(|| blocking(move || this.make())).await
    }

    pub async fn javascript(self: &Arc<Self>) -> Result<&JavaScript, SandboxError> {
        self.javascript.get_or_try_init(async || self.get().await?.javascript().await).await
    }

    /// The activity that runs snippets in JavaScript.
    pub fn scripts(self: &Arc<Self>, limits: Arc<Limits>) -> Arc<dyn Activity> {
        Arc::new(Scripts { sandbox: self.clone(), limits, activity: OnceCell::new() })
    }

    fn make(&self) -> Result<Sandbox, SandboxError> {
        let cache_dir = self.data_dir.as_ref().and_then(|dir| match create_data_dir(dir) {
            Ok(()) => Some(dir.join("cache")),
            Err(error) => {
                tracing::warn!("compiled code cannot be kept, so starts will be slower: {error}");
                None
            }
        });
        // An instance can have several sessions open.
        let (memory, session_slots) = (self.memory.guests(), 2 * u32::from(self.sessions));
        Sandbox::new(SandboxOptions { cache_dir, memory, session_slots, ..SandboxOptions::default() })
    }
}

struct Scripts {
    sandbox: Arc<LazySandbox>,
    limits: Arc<Limits>,
    activity: OnceCell<Arc<dyn Activity>>,
}

#[async_trait]
impl Activity for Scripts {
    async fn call(&self, call: Call) -> Result<Json, Failure> {
        let load = || Box::pin(async { self.sandbox.javascript().await.map(|it| it.activity(self.limits.clone())) });
        let unusable = |error| Fault::trap(format!("the JavaScript engine cannot be loaded: {error}"));
        self.activity.get_or_try_init(load).await.map_err(unusable)?.call(call).await
    }

    fn reaches_outside(&self) -> bool {
        false
    }

    fn is_sandboxed(&self) -> bool {
        true
    }
}
