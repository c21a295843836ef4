use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Json, Name};

/// What a component says about itself, from its `describe` export. Unknown keys are ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Its activities, by name.
    pub activities: BTreeMap<Name, ActivitySignature>,
    /// The grants that it asks for.
    #[serde(default)]
    pub needs: Needs,
}

/// One activity in a [`Manifest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ActivitySignature {
    /// What it does.
    pub summary: Option<String>,
    /// A JSON Schema for its input.
    pub input: Option<Json>,
    /// A JSON Schema for its result.
    pub output: Option<Json>,
    /// The faults that it may return.
    pub faults: Vec<Name>,
}

/// The grants that a component asks for. Asking grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Needs {
    /// Buckets.
    pub state: Vec<String>,
    /// Origins.
    pub http: Vec<String>,
    /// Directories, as the guest names them.
    pub dirs: Vec<String>,
    /// Settings.
    pub settings: Vec<String>,
    /// Secrets.
    pub secrets: Vec<String>,
}

impl Needs {
    /// Each grant that it asks for, after the key of `sprag.toml` that would give it.
    ///
    /// ```
    /// # use sprag_types::Needs;
    /// let needs = Needs { state: vec!["stock".into()], ..Needs::default() };
    /// assert_eq!(needs.each().collect::<Vec<_>>(), [("state", "stock")]);
    /// ```
    pub fn each(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { state, http, dirs, settings, secrets } = self;
        let kinds = [("state", state), ("http", http), ("dirs", dirs), ("settings", settings), ("secrets", secrets)];
        kinds.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, name.as_str())))
    }
}
