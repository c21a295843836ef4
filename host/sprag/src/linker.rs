//! Turning components into things to call, for the newest version and for older ones.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use parking_lot::RwLock;
use sprag_engine::{Activities, Part};
use sprag_sandbox::{Allowance, Component, HTTP_MANIFEST, http_request};
use sprag_types::{Activity, Manifest};

use crate::{
    Bytes, Grants, Limits, Name, Rehearsal, SandboxError,
    mail::{self, MailTable},
    memory::Memory,
    pacing::Pacers,
    sandbox::LazySandbox,
    secrets,
};

pub(crate) struct Linker {
    pub sandbox: Arc<LazySandbox>,
    pub memory: Memory,
    pub limits: Arc<Limits>,
    /// Of the components that this node has now.
    pub grants: RwLock<BTreeMap<Name, Arc<Grants>>>,
    pub natives: Activities,
    pub mail: MailTable,
    pub pacers: Pacers,
    pub rehearsal: Option<Rehearsal>,
}

/// A component that is part of Sprag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Http,
    Mail,
}

impl Builtin {
    /// What `source` calls it. A version stores that in place of a file.
    pub fn source(self) -> &'static str {
        match self {
            Self::Http => "builtin:http",
            Self::Mail => "builtin:mail",
        }
    }

    pub fn named(source: &[u8]) -> Option<Self> {
        [Self::Http, Self::Mail].into_iter().find(|it| it.source().as_bytes().eq_ignore_ascii_case(source))
    }
}

/// A component that is ready to be linked.
pub(crate) enum Code {
    Wasm(Component),
    Builtin(Builtin),
}

impl Code {
    pub fn manifest(&self) -> Manifest {
        match self {
            Self::Wasm(component) => component.manifest().clone(),
            Self::Builtin(Builtin::Http) => serde_json::from_str(HTTP_MANIFEST).unwrap_or_default(),
            Self::Builtin(Builtin::Mail) => serde_json::from_str(mail::MANIFEST).unwrap_or_default(),
        }
    }
}

impl Linker {
    pub fn data_dir(&self) -> Option<&Path> {
        self.sandbox.data_dir.as_deref()
    }

    /// What paths are from: the project's folder, or without one the working directory.
    pub fn dir(&self) -> &Path {
        self.data_dir().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    pub async fn load(&self, bytes: Bytes) -> Result<Component, SandboxError> {
        self.sandbox.get().await?.load(bytes, &self.limits).await
    }

    /// A component's activities, each under its full name. Its secrets are read now.
    pub fn exports(&self, name: &Name, code: &Code, grants: &Grants) -> Activities {
        let allowance =
            Arc::new(Allowance::new(grants.clone(), self.dir(), |source| secrets::read(source, self.dir())));
        let export = |activity: Name| {
            let (allowance, limits) = (allowance.clone(), self.limits.clone());
            let linked = match code {
                Code::Wasm(component) => component.activity(name, &activity, allowance, limits),
                Code::Builtin(Builtin::Http) => http_request(allowance, limits),
                Code::Builtin(Builtin::Mail) => mail::activity(self.mail.clone(), grants.timeout),
            };
            let activity = Name::from(format!("{name}.{activity}"));
            let linked = self.stand_in(&activity, linked);
            (activity, self.pacers.pace(name, grants.rate, linked))
        };
        code.manifest().activities.into_keys().map(export).collect()
    }

    /// The activity, or in a rehearsal what takes its place.
    pub fn stand_in(&self, name: &Name, activity: Arc<dyn Activity>) -> Arc<dyn Activity> {
        match &self.rehearsal {
            Some(rehearsal) => (rehearsal.stand_in)(name, activity),
            None => activity,
        }
    }

    async fn link_part(&self, Part { name, bytes, grants }: Part) -> Result<Activities, String> {
        let current = self.grants.read().get(&name).cloned();
        let grants = match current {
            Some(current) => current,
            None => grants.to().map_err(|error| format!("the grants of `{name}` cannot be read: {error}"))?,
        };
        let code = match Builtin::named(&bytes) {
            Some(builtin) => Code::Builtin(builtin),
            None => {
                Code::Wasm(self.load(bytes).await.map_err(|error| format!("the stored component `{name}`: {error}"))?)
            }
        };
        Ok(self.exports(&name, &code, &grants))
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
