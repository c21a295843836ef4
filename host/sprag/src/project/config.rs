//! The tables of `sprag.toml`.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};
use sprag_engine::{Options, Queue, Recovery};
use sprag_types::units;

use super::component::ComponentTable;
use crate::{Limits, Name};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(super) components: BTreeMap<Name, ComponentTable>,
    pub store: StoreTable,
    pub node: NodeTable,
    pub queues: BTreeMap<Name, Queue>,
    pub recovery: Recovery,
    pub soft_stop: SoftStopTable,
    pub limits: Limits,
    archive: Unsupported,
    mail: Unsupported,
    trust: Unsupported,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StoreTable {
    pub url: StoreUrl,
    pub namespace: String,
}

impl Default for StoreTable {
    fn default() -> Self {
        Self { url: StoreUrl::File(".sprag/store.redb".into()), namespace: "sprag".into() }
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
            None if url.to_lowercase().starts_with("postgres:") || url.starts_with("host=") => {
                Err(format!("it looks like a PostgreSQL address; {FORMS}"))
            }
            None => Ok(Self::File(url.into())),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NodeTable {
    #[serde(deserialize_with = "some_size")]
    pub memory: Option<usize>,
    pub resident: usize,
    /// A node that has its store to itself holds no leases.
    #[serde(deserialize_with = "some_time")]
    lease: Option<Duration>,
}

impl Default for NodeTable {
    fn default() -> Self {
        Self { memory: None, resident: Options::default().resident, lease: None }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SoftStopTable {
    #[serde(deserialize_with = "completion")]
    completion: (),
    #[serde(deserialize_with = "drain")]
    drain: (),
    #[serde(with = "units::duration")]
    pub timeout: Duration,
}

impl Default for SoftStopTable {
    fn default() -> Self {
        Self { completion: (), drain: (), timeout: Duration::from_secs(25) }
    }
}

fn completion<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    only("finish-process", deserializer)
}

fn drain<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    only("not-started", deserializer)
}

fn only<'de, D: Deserializer<'de>>(supported: &str, deserializer: D) -> Result<(), D::Error> {
    match String::deserialize(deserializer)? {
        policy if policy == supported => Ok(()),
        policy => Err(Error::custom(format!("this version of Sprag does not support {policy:?}, only {supported:?}"))),
    }
}

/// A key that nothing honours. It is refused, as whoever wrote it would count on it.
#[derive(Default)]
pub(super) struct Unsupported;

impl<'de> Deserialize<'de> for Unsupported {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(Error::custom("this version of Sprag does not support it"))
    }
}

pub(super) fn some_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    positive(units::size::deserialize(deserializer)?)
}

pub(super) fn some_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    positive(units::duration::deserialize(deserializer)?)
}

/// Elsewhere zero often means "no limit", and here it would let nothing run.
fn positive<T: Default + PartialEq, E: Error>(amount: T) -> Result<Option<T>, E> {
    if amount == T::default() { Err(E::custom("it must be more than zero")) } else { Ok(Some(amount)) }
}
