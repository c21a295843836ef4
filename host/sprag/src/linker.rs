//! Turning components into things to call, for the newest version and for older ones.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use parking_lot::RwLock;
use sprag_engine::{Activities, Part};
use sprag_sandbox::Component;
use tokio::sync::OnceCell;

use crate::{
    Bytes, Grants, Limits, Name, Sandbox, SandboxError, SandboxOptions, blocking, create_data_dir, memory::Memory,
};

pub(crate) struct Linker {
    /// Unless one was given, it is made for the first component, so that an engine with none pays nothing for it.
    pub sandbox: OnceCell<Sandbox>,
    pub data_dir: Option<PathBuf>,
    pub memory: Memory,
    /// `[node] sessions`.
    pub sessions: u16,
    pub limits: Arc<Limits>,
    /// Of the components that this node has now.
    pub grants: RwLock<BTreeMap<Name, Arc<Grants>>>,
    pub natives: Activities,
}

impl Linker {
    pub async fn load(&self, bytes: Bytes) -> Result<Component, SandboxError> {
        let (data_dir, memory, sessions) = (self.data_dir.clone(), self.memory, self.sessions);
        let sandbox =
            self.sandbox.get_or_try_init(|| blocking(move || new_sandbox(data_dir, memory, sessions))).await?;
        sandbox.load(bytes, &self.limits).await
    }

    /// A component's activities, each under its full name.
    pub fn exports(&self, name: &str, component: &Component, grants: &Arc<Grants>) -> Activities {
        let export = |activity: &Name| {
            (full_name(name, activity), component.activity(name, activity, grants.clone(), self.limits.clone()))
        };
        component.manifest().activities.keys().map(export).collect()
    }

    async fn link_part(&self, Part { name, bytes, grants }: Part) -> Result<Activities, String> {
        let current = self.grants.read().get(&name).cloned();
        let grants = match current {
            Some(current) => current,
            None => grants.to().map_err(|error| format!("the grants of `{name}` cannot be read: {error}"))?,
        };
        let component = self.load(bytes).await.map_err(|error| format!("the stored component `{name}`: {error}"))?;
        Ok(self.exports(&name, &component, &grants))
    }
}

#[async_trait]
impl sprag_engine::Linker for Linker {
    async fn link(&self, components: Vec<Part>) -> Result<Activities, String> {
        let exports = try_join_all(components.into_iter().map(|part| self.link_part(part))).await?;
        // An instance keeps its version's component, even if a native activity has since taken the name.
        let mut activities = self.natives.clone();
        activities.extend(exports.into_iter().flatten());
        Ok(activities)
    }
}

pub(crate) fn full_name(component: &str, activity: &str) -> Name {
    format!("{component}.{activity}").into()
}

fn new_sandbox(data_dir: Option<PathBuf>, memory: Memory, sessions: u16) -> Result<Sandbox, SandboxError> {
    let cache_dir = data_dir.and_then(|dir| match create_data_dir(&dir) {
        Ok(()) => Some(dir.join("cache")),
        Err(error) => {
            tracing::warn!("compiled code cannot be kept, so starts will be slower: {error}");
            None
        }
    });
    // An instance can have several sessions open.
    let session_slots = 2 * u32::from(sessions);
    Sandbox::new(SandboxOptions { cache_dir, memory: memory.guests(), session_slots, ..SandboxOptions::default() })
}
