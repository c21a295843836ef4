//! What checking is given.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sprag_types::{ActivitySignature, Name};

/// One process file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// Its path from the project's folder, for messages.
    pub path: String,
    /// Its YAML or JSON.
    pub text: String,
}

/// All that a project's processes may name, apart from each other. It is stored with each version, so that an old
/// version's plans come out the same whatever the node's grants are now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// By `component.activity`.
    pub activities: BTreeMap<Name, CatalogEntry>,
    /// The queues besides `default`.
    pub queues: BTreeSet<Name>,
    /// Components that could not be loaded. Calls to them are not checked, as that is reported already.
    #[serde(skip)]
    pub broken: BTreeSet<Name>,
}

/// One activity that can be called.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CatalogEntry {
    /// What its manifest says.
    pub signature: ActivitySignature,
    /// Whether a call could act beyond the store.
    pub outside: bool,
    /// Whether a call could use state.
    pub uses_state: bool,
    /// The names of its component's secrets.
    pub secrets: Vec<String>,
}
