use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::units;

/// What the operator lets one component do. The default grants nothing.
///
/// ```
/// # use sprag_types::Grants;
/// let grants = Grants { state: vec!["stock".into()], memory: 64 << 20, ..Grants::default() };
/// assert!(!grants.reach_outside());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Grants {
    /// The buckets that it may read and write.
    pub state: Vec<String>,
    /// The origins that it may send requests to.
    pub http: Vec<String>,
    /// The values that `setting` gives it.
    pub settings: BTreeMap<String, String>,
    /// The memory that one call may use, in bytes.
    #[serde(with = "units::size")]
    pub memory: usize,
    /// How long one call may take. A step can shorten this, but not lengthen it.
    #[serde(with = "units::duration")]
    pub timeout: Duration,
}

impl Default for Grants {
    fn default() -> Self {
        Self {
            state: Vec::new(),
            http: Vec::new(),
            settings: BTreeMap::new(),
            memory: 256 << 20,
            timeout: Duration::from_secs(30),
        }
    }
}

impl Grants {
    /// Whether a call could act beyond the store.
    pub fn reach_outside(&self) -> bool {
        !self.http.is_empty()
    }
}
