//! The tables of `sprag.toml`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Deserializer, de::Error};
use sprag_engine::{Options, Queue, Recovery, SoftStop};
use sprag_types::units;

use super::component::ComponentTable;
use crate::{Limits, Name, mail::MailTable};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(super) components: BTreeMap<Name, ComponentTable>,
    pub store: StoreTable,
    pub node: NodeTable,
    pub queues: BTreeMap<Name, Queue>,
    pub recovery: Recovery,
    pub soft_stop: SoftStop,
    pub limits: Limits,
    pub archive: ArchiveTable,
    pub mail: MailTable,
    pub trust: Option<TrustTable>,
    pub registry: RegistryTable,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreTable {
    pub url: StoreUrl,
    pub namespace: String,
    #[serde(deserialize_with = "any_size")]
    pub reserve: Option<usize>,
}

impl Default for StoreTable {
    fn default() -> Self {
        Self { url: StoreUrl::File(".sprag/store.redb".into()), namespace: "sprag".into(), reserve: None }
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum StoreUrl {
    /// From the project's folder.
    File(PathBuf),
    Postgres(String),
}

impl TryFrom<String> for StoreUrl {
    type Error = String;

    /// Its messages leave out all but the scheme, as the rest may hold a password.
    fn try_from(url: String) -> Result<Self, String> {
        const FORMS: &str = "write the path of a file, or a URL that begins with postgres://";
        match url.trim().split_once("://") {
            Some((scheme, rest)) if matches!(&*scheme.to_lowercase(), "postgres" | "postgresql") => {
                Ok(Self::Postgres(format!("postgres://{rest}")))
            }
            Some((scheme, _)) => Err(format!("there is no store for {scheme}:// URLs; {FORMS}")),
            None if url.trim().is_empty() => Err(format!("it is empty; {FORMS}")),
            // Taken for a file's name, this would quietly start an empty store.
            None if url.starts_with("host=") || has_host(&url) => {
                Err(format!("it looks like a PostgreSQL address; {FORMS}. Put ./ before the name of such a file"))
            }
            None => Ok(Self::File(url.into())),
        }
    }
}

/// Whether it begins as `user:password@host/` and `host:port/` do, and not as a drive's letter.
fn has_host(path: &str) -> bool {
    path.split(['/', '\\']).next().is_some_and(|first| first.len() > 2 && first.contains([':', '@']))
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NodeTable {
    #[serde(deserialize_with = "some_size")]
    pub memory: Option<usize>,
    pub resident: usize,
    pub sessions: NonZeroU16,
    #[serde(deserialize_with = "lease")]
    pub lease: Duration,
}

impl Default for NodeTable {
    fn default() -> Self {
        let sessions = NonZeroU16::MIN.saturating_add(127);
        Self { memory: None, resident: Options::default().resident, sessions, lease: Options::default().lease }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ArchiveTable {
    #[serde(with = "units::duration")]
    pub after: Duration,
    #[serde(deserialize_with = "time")]
    pub every: Duration,
    pub history: bool,
    #[serde(deserialize_with = "other_store")]
    pub to: Option<StoreUrl>,
    pub data: bool,
    pub folder: PathBuf,
    pub create_folder: bool,
    pub batch: NonZeroU32,
    pub delete_on_failure: bool,
    pub notify_on_failure: bool,
    #[serde(deserialize_with = "some_time")]
    pub purge_after: Option<Duration>,
}

impl Default for ArchiveTable {
    fn default() -> Self {
        Self {
            after: Duration::from_hours(30 * 24),
            every: Duration::from_hours(1),
            history: true,
            to: None,
            data: true,
            folder: ".sprag/archive".into(),
            create_folder: true,
            batch: NonZeroU32::MIN.saturating_add(999),
            delete_on_failure: false,
            notify_on_failure: true,
            purge_after: None,
        }
    }
}

fn other_store<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<StoreUrl>, D::Error> {
    let to = Some(String::deserialize(deserializer)?).filter(|to| !to.trim().eq_ignore_ascii_case("same"));
    to.map(StoreUrl::try_from).transpose().map_err(Error::custom)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TrustTable {
    pub keys: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct RegistryTable {
    pub catalogues: Vec<String>,
    pub plain_http: Vec<HostAndPort>,
    #[serde(deserialize_with = "time")]
    pub timeout: Duration,
}

impl Default for RegistryTable {
    fn default() -> Self {
        Self { catalogues: Vec::new(), plain_http: Vec::new(), timeout: Duration::from_secs(15) }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
#[cfg_attr(not(feature = "registry"), expect(dead_code))]
pub(crate) struct HostAndPort(pub String);

impl TryFrom<String> for HostAndPort {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let host = text.split_once("://").map_or(&*text, |(_, host)| host).trim().trim_end_matches('/');
        let is_host = !host.contains(['/', '@', '*']) && url::Url::parse(&format!("http://{host}")).is_ok();
        is_host.then(|| Self(host.into())).ok_or(r#"write a host and its port, as in "registry.internal:5000""#)
    }
}

pub(super) fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    positive(units::size::deserialize(deserializer)?)
}

fn any_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    units::size::deserialize(deserializer).map(Some)
}

/// With less, a busy node would be taken for dead.
fn lease<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let is_sound = |lease: &Duration| (Duration::from_secs(1)..=Duration::from_hours(1)).contains(lease);
    Some(time(deserializer)?).filter(is_sound).ok_or_else(|| Error::custom("it must be from 1s to 1h"))
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    some_time(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn some_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    positive(units::duration::deserialize(deserializer)?)
}

/// Elsewhere zero often means "no limit", and here it would let nothing run.
fn positive<T: Default + PartialEq, E: Error>(amount: T) -> Result<Option<T>, E> {
    if amount == T::default() { Err(E::custom("it must be more than zero")) } else { Ok(Some(amount)) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sprag_engine::{Completion, Drain, Queue};
    use sprag_types::Limits;

    use super::Config;

    #[test]
    fn a_project_that_sets_nothing_gets_the_published_defaults() {
        let Config { store, node, recovery, soft_stop, limits, archive, .. } = Config::default();
        let (queue, seconds) = (Queue::default(), Duration::from_secs);
        assert_eq!((store.namespace.as_str(), node.resident, node.lease), ("sprag", 10_000, seconds(10)));
        assert_eq!((queue.concurrency.get(), queue.cycle.steps, queue.cycle.time), (256, 100, seconds(1)));
        assert!(recovery.recover && recovery.reprocess);
        assert_eq!(
            (soft_stop.completion, soft_stop.drain, soft_stop.timeout),
            (Completion::FinishProcess, Drain::NotStarted, seconds(25))
        );
        assert_eq!(
            (archive.after, archive.every, archive.batch.get(), archive.purge_after),
            (seconds(30 * 86_400), seconds(3600), 1000, None)
        );
        assert!(archive.history && archive.data && archive.create_folder && archive.notify_on_failure);
        assert!(archive.to.is_none() && !archive.delete_on_failure);
        let published = Limits {
            definition_size: 1 << 20,
            definition_depth: 64,
            value_size: 8 << 20,
            value_depth: 100,
            transaction_size: 64 << 20,
            transaction_time: seconds(300),
            expression_iterations: 1_000_000,
            expression_size: 64 << 20,
            sub_process_depth: 64,
            component_size: 256 << 20,
            guest_output: 64 << 10,
        };
        assert_eq!(limits, published);
    }
}
