//! Versions: a project's definitions and components, stored under the hash of their content.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use async_trait::async_trait;
use minicbor::{Decode, Encode};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sprag_definition::{Awaited, Catalog, Kind, Plans, Process, Source, Trigger, Verify};
use sprag_store::{Bytes, Db};
use sprag_types::{Activity, Json, Limits, Name, hint};
use tokio::sync::OnceCell;

use crate::{
    Deployment, Error, Event,
    error::Result,
    node::{Node, Work, transact},
    rows::{self, RowKey, Table},
    wake,
};

/// All that a version is made from.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    /// Its process files.
    pub sources: Vec<Source>,
    /// What they were checked against.
    pub catalog: Catalog,
    /// Its components.
    pub components: Vec<Part>,
}

/// One component of a version.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its name in `sprag.toml`.
    pub name: Name,
    /// Its file.
    pub bytes: Bytes,
    /// Its grants as last deployed, which are no part of the version. They stand in once the component is removed.
    pub grants: Json,
}

/// Activities by `component.activity`.
pub type Activities = BTreeMap<Name, Arc<dyn Activity>>;

/// Turns a version's components into things to call.
#[async_trait]
pub trait Linker: Send + Sync {
    /// The activities of these components, and all native ones.
    async fn link(&self, components: Vec<Part>) -> Result<Activities, String>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct VersionId(#[cbor(with = "minicbor::bytes")] [u8; 16]);

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A version's row, as JSON.
#[derive(Serialize, Deserialize)]
struct Contents {
    sources: Vec<Source>,
    catalog: Catalog,
    /// SHA-256 digests, in hexadecimal.
    components: BTreeMap<Name, String>,
}

pub(crate) struct Version {
    pub id: VersionId,
    pub plans: Plans,
    /// The processes that each channel triggers.
    pub triggered: BTreeMap<Name, Vec<Arc<Process>>>,
    /// The processes that receive on each channel.
    pub received: BTreeMap<Name, Vec<Arc<Process>>>,
    /// The process that serves each webhook.
    pub webhooks: BTreeMap<Name, (Name, Verify)>,
    /// The processes whose own calls can leave a receipt, which a lost transaction must take into account.
    with_receipts: BTreeSet<Name>,
    /// Those that run another in their own transactions.
    with_inline_runs: BTreeSet<Name>,
    pub has_sessions: bool,
    /// SHA-256 digests, in hexadecimal.
    pub components: BTreeMap<Name, String>,
    /// Linked at the first call, so that reading an instance compiles no WebAssembly, and anew after a deployment,
    /// which may have changed the grants.
    activities: RwLock<Arc<OnceCell<Activities>>>,
}

impl Version {
    fn new(id: VersionId, plans: Plans, components: BTreeMap<Name, String>) -> Self {
        let (triggered, received, webhooks, with_receipts, with_inline_runs, has_sessions, activities) =
            Default::default();
        let processes: Vec<_> = plans.processes.values().cloned().collect();
        let mut version = Self {
            id,
            plans,
            triggered,
            received,
            webhooks,
            with_receipts,
            with_inline_runs,
            has_sessions,
            components,
            activities,
        };
        processes.iter().for_each(|process| version.index(process));
        version
    }

    fn index(&mut self, process: &Arc<Process>) {
        let listen = |listeners: &mut BTreeMap<Name, Vec<Arc<Process>>>, channel: &Name| {
            let processes = listeners.entry(channel.clone()).or_default();
            if !processes.last().is_some_and(|last| Arc::ptr_eq(last, process)) {
                processes.push(process.clone());
            }
        };
        for trigger in &process.triggers {
            match trigger {
                Trigger::Channel { channel, .. } => listen(&mut self.triggered, channel),
                Trigger::Webhook(name, verify) => {
                    self.webhooks.insert(name.clone(), (process.name.clone(), verify.clone()));
                }
                Trigger::Cron(_) => {}
            }
        }
        for step in &process.steps {
            match &step.kind {
                Kind::Call(call) if call.independent || (call.outside && !step.undo.is_empty()) => {
                    self.with_receipts.insert(process.name.clone());
                }
                Kind::Run(sub) if !sub.stateful => drop(self.with_inline_runs.insert(process.name.clone())),
                Kind::Session(..) => self.has_sessions = true,
                Kind::Await(arms) => arms.iter().for_each(|arm| {
                    if let Awaited::Message(channel, _) = &arm.event {
                        listen(&mut self.received, channel);
                    }
                }),
                _ => {}
            }
        }
    }

    /// Whether an instance of this process could have receipts. Looking for them costs a scan in each turn.
    pub fn has_receipts(&self, process: &str) -> bool {
        self.with_receipts.contains(process)
            || (!self.with_receipts.is_empty() && self.with_inline_runs.contains(process))
    }

    /// The queues that a message on this channel could add to.
    pub fn queues_fed_by(&self, channel: &str) -> impl Iterator<Item = &Name> {
        [self.triggered.get(channel), self.received.get(channel)].into_iter().flatten().flatten().map(|it| &it.queue)
    }

    pub fn process(&self, name: &str) -> Result<&Arc<Process>> {
        self.plans.processes.get(name).ok_or_else(|| {
            let hint = hint(name, self.plans.processes.keys().map(Name::as_str));
            Error::NotFound(format!("there is no process `{}`{hint}", name.escape_debug()))
        })
    }

    pub async fn activity(&self, node: &Node, name: &Name) -> Result<Arc<dyn Activity>> {
        // Each reference that is counted here is a write that the other cores must see.
        if let Some(activity) = self.activities.read().get().and_then(|linked| linked.get(name)) {
            return Ok(activity.clone());
        }
        let linked = self.activities.read().clone();
        let activities = linked.get_or_try_init(|| Box::pin(self.link(node))).await?;
        activities.get(name).cloned().ok_or_else(|| Error::Damaged(format!("this node has no activity `{name}`")))
    }

    async fn link(&self, node: &Node) -> Result<Activities> {
        node.shared.linker.link(self.parts(node).await?).await.map_err(Error::Damaged)
    }

    pub async fn sources(&self, node: &Node) -> Result<Vec<Source>> {
        let row = node.db.get(&Table::Versions.key().raw(self.id.0)).await?;
        let contents = row.map(|row| serde_json::from_slice::<Contents>(&row)).transpose();
        Ok(contents.map_err(|error| Error::Damaged(error.to_string()))?.map(|it| it.sources).unwrap_or_default())
    }

    pub async fn parts(&self, node: &Node) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for (name, digest) in &self.components {
            let lost = || Error::Damaged(format!("the component `{name}` of version {} is missing", self.id));
            let bytes = node.db.get(&Table::Components.key().raw(digest)).await?.ok_or_else(lost)?;
            let grants = node.db.get(&Table::Grants.key().raw(name.as_str())).await?.ok_or_else(lost)?;
            parts.push(Part { name: name.clone(), bytes, grants: rows::decode(&grants)? });
        }
        Ok(parts)
    }
}

/// The versions that this engine has met.
#[derive(Default)]
pub(crate) struct Versions {
    known: RwLock<BTreeMap<VersionId, Arc<Version>>>,
    latest: RwLock<Option<Arc<Version>>>,
    /// Held from reading or writing which is the newest to remembering it.
    changing: tokio::sync::Mutex<()>,
}

fn latest_key() -> RowKey {
    Table::Meta.key().raw("latest")
}

impl Versions {
    /// The newest version, which new instances get.
    pub async fn latest(&self, db: &Db) -> Result<Arc<Version>> {
        if let Some(latest) = &*self.latest.read() {
            return Ok(latest.clone());
        }
        let Some(id) = db.get(&latest_key()).await? else {
            return Ok(Arc::new(Version::new(VersionId([0; 16]), Plans::default(), BTreeMap::new())));
        };
        let stored = self.get(db, rows::decode(&id)?).await?;
        Ok(self.latest.write().get_or_insert(stored).clone())
    }

    /// Finds out whether another node has deployed.
    pub async fn refresh(&self, node: &Node) -> Result<()> {
        let _alone = self.changing.lock().await;
        let Some(id) = node.db.get(&latest_key()).await? else { return Ok(()) };
        let stored = self.get(&node.db, rows::decode(&id)?).await?;
        if self.latest.write().replace(stored.clone()).is_none_or(|last| last.id != stored.id) {
            node.alarms.crons.notify_one();
        }
        Ok(())
    }

    /// The version with this hash.
    pub async fn named(&self, db: &Db, hash: &str) -> Result<Arc<Version>> {
        let missing = || Error::NotFound(format!("there is no version `{:.100}`", hash.escape_debug().to_string()));
        let id = VersionId(hex::FromHex::from_hex(hash).map_err(|_| missing())?);
        if !self.known.read().contains_key(&id) {
            db.get(&Table::Versions.key().raw(id.0)).await?.ok_or_else(missing)?;
        }
        self.get(db, id).await
    }

    pub async fn get(&self, db: &Db, id: VersionId) -> Result<Arc<Version>> {
        if let Some(known) = self.known.read().get(&id) {
            return Ok(known.clone());
        }
        let damaged = |why: &dyn fmt::Display| Error::Damaged(format!("version {id} cannot be loaded: {why}"));
        let row = db.get(&Table::Versions.key().raw(id.0)).await?.ok_or_else(|| damaged(&"it is not in the store"))?;
        let contents: Contents = serde_json::from_slice(&row).map_err(|error| damaged(&error))?;
        // It was within the limits when it was deployed, and lowering them must not strand its instances.
        let limits = Limits { definition_size: usize::MAX, definition_depth: usize::MAX, ..Limits::default() };
        let compiled = sprag_definition::compile(&contents.sources, &contents.catalog, &limits);
        let plans = compiled.plans.ok_or_else(|| damaged(&format_args!("{:?}", compiled.diagnostics.first())))?;
        let version = Arc::new(Version::new(id, plans, contents.components));
        Ok(self.known.write().entry(id).or_insert(version).clone())
    }

    /// Stores a version unless it is there already, and makes it the newest. Says whether another one was.
    pub async fn deploy(
        &self,
        node: &Node,
        (bundle, plans, activities): (Bundle, Plans, Activities),
        by: Option<&Name>,
    ) -> Result<(VersionId, bool)> {
        let Bundle { mut sources, catalog, components: parts } = bundle;
        sources.sort_by(|a, b| a.path.cmp(&b.path));
        let components =
            parts.iter().map(|part| (part.name.clone(), hex::encode(Sha256::digest(&part.bytes)))).collect();
        let contents = Contents { sources, catalog, components };
        let row = Bytes::from(serde_json::to_vec(&contents).map_err(|error| Error::Invalid(error.to_string()))?);
        let digest = Sha256::digest(&row);
        let id = VersionId(std::array::from_fn(|index| digest[index]));
        let version = Version::new(id, plans, contents.components);
        let _alone = self.changing.lock().await;
        let is_change = transact!(node, |work| store(work, &version, &row, &parts, by))?;

        let mut known = self.known.write();
        known.values().for_each(|version| *version.activities.write() = Arc::default());
        let version = known.entry(id).or_insert_with(|| version.into());
        *version.activities.write() = Arc::new(activities.into());
        *self.latest.write() = Some(version.clone());
        Ok((id, is_change))
    }
}

async fn store(
    work: &mut Work<'_>,
    Version { id, components, received, .. }: &Version,
    row: &Bytes,
    parts: &[Part],
    by: Option<&Name>,
) -> Result<bool> {
    let is_change = rows::read(&mut work.txn, &latest_key()).await? != Some(*id);
    if is_change {
        let deployment = Deployment { version: id.to_string(), at: work.now, by: by.cloned() };
        work.txn.insert(Table::Deployments.of(work.node.serial()), rows::encode(&deployment));
        work.tell(|| Event::Deployment(deployment));
    }
    let version_key = Table::Versions.key().raw(id.0);
    let is_new = work.txn.get(&version_key).await?.is_none();
    let mut rows = vec![(version_key, row.clone()), (latest_key(), rows::encode(id))];
    rows.extend(received.keys().filter(|_| is_new).map(|channel| (wake::received_key(channel), Bytes::new())));
    for part in parts {
        rows.push((Table::Grants.key().raw(part.name.as_str()), rows::encode(&part.grants)));
        if let Some(digest) = components.get(&part.name).filter(|_| is_new) {
            rows.push((Table::Components.key().raw(digest), part.bytes.clone()));
        }
    }
    for (key, value) in rows {
        if work.txn.get(&key).await?.as_ref() != Some(&value) {
            work.txn.put(key, value);
        }
    }
    Ok(is_change)
}
