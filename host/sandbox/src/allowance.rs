//! Grants, made ready for use.

use std::{path::Path, sync::Arc};

use sprag_types::{Activity, Grants, SecretSource};

use crate::{outbound::Outbound, secrets::Secrets};

/// One component's [`Grants`], with the values of its secrets and its pool of connections.
pub struct Allowance {
    /// The paths of its directories are absolute.
    pub(crate) grants: Grants,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) outbound: Outbound,
}

impl Allowance {
    /// Paths are from `dir`. `read` gives the value of a secret, or says why there is none.
    pub fn new(mut grants: Grants, dir: &Path, read: impl Fn(&SecretSource) -> Result<String, String>) -> Self {
        grants.dirs.values_mut().for_each(|granted| granted.path = dir.join(&granted.path));
        let secrets = Arc::new(Secrets::new(&grants, read));
        Self { outbound: Outbound::new(&grants, secrets.clone()), secrets, grants }
    }

    /// Keeps the secrets out of all that an activity hands back.
    pub(crate) fn guard(&self, activity: impl Activity + 'static) -> Arc<dyn Activity> {
        self.secrets.guard(activity)
    }
}

impl From<Grants> for Allowance {
    /// Only secrets that are given in the grants themselves have values.
    fn from(grants: Grants) -> Self {
        Self::new(grants, Path::new(""), |source| match source {
            SecretSource::Given { value } if !value.is_empty() => Ok(value.clone()),
            _ => Err("it was not given".into()),
        })
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Grants::default().into()
    }
}
