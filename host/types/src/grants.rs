use std::{collections::BTreeMap, fmt, num::NonZeroU32, path::PathBuf, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use crate::units;

/// What the operator lets one component do. The default grants nothing.
///
/// ```
/// # use sprag_types::{Dir, Grants, Secret, SecretSource};
/// let key = Secret { source: SecretSource::Env("SHOP_KEY".into()), hosts: vec!["https://api.example.com".into()] };
/// let grants = Grants {
///     http: vec!["https://api.example.com".into()],
///     secrets: [("api-key".into(), key)].into(),
///     dirs: [("/in".into(), Dir { path: "inbox".into(), write: false })].into(),
///     rate: Some("100/s".parse()?),
///     ..Grants::default()
/// };
/// assert!(grants.reach_outside());
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    /// The buckets that it may read and write.
    pub state: Vec<String>,
    /// The origins that it may send requests to.
    pub http: Vec<String>,
    /// The ranges of addresses that are not public, such as `10.0.0.0/8`, to which those origins may lead.
    pub networks: Vec<String>,
    /// Its directories, by the paths at which it sees them.
    pub dirs: BTreeMap<String, Dir>,
    /// The values that `setting` gives it.
    pub settings: BTreeMap<String, String>,
    /// Settings that are never recorded.
    pub secrets: BTreeMap<String, Secret>,
    /// The memory that one call may use, in bytes.
    #[serde(with = "units::size")]
    pub memory: usize,
    /// How long one call may take. A step can shorten this, but not lengthen it.
    #[serde(with = "units::duration")]
    pub timeout: Duration,
    /// How often calls may begin.
    pub rate: Option<Rate>,
}

impl Default for Grants {
    fn default() -> Self {
        let (state, http, networks, dirs, settings, secrets, rate) = Default::default();
        Self {
            state,
            http,
            networks,
            dirs,
            settings,
            secrets,
            rate,
            memory: 256 << 20,
            timeout: Duration::from_secs(30),
        }
    }
}

impl Grants {
    /// Whether a call could act beyond the store.
    pub fn reach_outside(&self) -> bool {
        !self.http.is_empty() || self.dirs.values().any(|dir| dir.write)
    }
}

/// A directory that a component is granted. See [`Grants`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dir {
    /// Where it is, from the project's folder.
    pub path: PathBuf,
    /// Whether the component may change what is in it.
    #[serde(default)]
    pub write: bool,
}

/// A secret that a component is granted. See [`Grants`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    /// Where its value is.
    pub source: SecretSource,
    /// The origins whose requests may carry it in a header. With any, the component gets only a placeholder.
    pub hosts: Vec<String>,
}

/// Where the node finds a secret. See [`Grants`] for an example.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SecretSource {
    /// In this environment variable.
    Env(String),
    /// In this file, from the project's folder.
    File(String),
    /// With the embedding service.
    Given {
        /// The secret. It is never stored, so it goes when its component is removed.
        #[serde(skip)]
        value: String,
    },
}

impl fmt::Debug for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => f.debug_tuple("Env").field(name).finish(),
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            Self::Given { .. } => f.debug_struct("Given").finish_non_exhaustive(),
        }
    }
}

/// So many calls in so much time, written as in `100/s` or `5 per 10 minutes`. See [`Grants`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    calls: NonZeroU32,
    per: Duration,
}

impl Rate {
    /// The time from one call to the next.
    pub fn interval(self) -> Duration {
        self.per / self.calls.get()
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let read = || {
            let (calls, per) = lower.split_once('/').or_else(|| lower.split_once(" per "))?;
            let per = units::parse_duration(&format!("1 {}", per.trim())).or_else(|_| units::parse_duration(per)).ok();
            Some(Self { calls: calls.trim().parse().ok()?, per: per.filter(|per| !per.is_zero())? })
        };
        read().ok_or_else(|| format!("{text:?} is not a rate: write a count and a time, as in 100/s or 5/10m"))
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rate> for String {
    fn from(Rate { calls, per }: Rate) -> Self {
        format!("{calls}/{}", units::format_duration(per))
    }
}
