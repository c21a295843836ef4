//! Finding the values of secrets, for components and webhooks.

use std::path::Path;

use crate::{SecretSource, project::read_text};

const SIZE: usize = 64 << 10;

/// The secret, or why there is none. An empty one is none, as anybody could guess it.
pub(crate) fn read(source: &SecretSource, dir: &Path) -> Result<String, String> {
    let (place, secret) = match source {
        SecretSource::Env(name) => (&**name, std::env::var(name).map_err(|_| format!("{name} is not set"))?),
        SecretSource::File(path) => (&**path, read_text(&dir.join(path), path, SIZE, "").map_err(|it| it.message)?),
        SecretSource::Given { value } => ("what the service gave", value.clone()),
    };
    match secret.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("{place} is empty")),
        secret => Ok(secret.into()),
    }
}
