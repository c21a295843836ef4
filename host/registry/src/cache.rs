//! Content by its digest, shared by a user's projects. Nothing in it is trusted: each read is checked.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use etcetera::BaseStrategy;

use crate::{Digest, files::Staged, repository::SMALL, signature::Signature};

/// `sprag/plugins` in the platform's directory for caches.
pub fn default_cache_dir() -> Option<PathBuf> {
    Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("sprag/plugins"))
}

#[derive(Clone)]
pub(crate) struct Cache(pub PathBuf);

impl Cache {
    /// A file that is damaged counts as missing.
    pub fn get(&self, digest: Digest, most: u64) -> Option<Bytes> {
        read(&self.path("sha256", digest), most).filter(|content| Digest::of(content) == digest).map(Bytes::from)
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path("sha256", digest).is_file()
    }

    pub fn put(&self, content: &[u8]) -> io::Result<()> {
        self.write(&self.path("sha256", Digest::of(content)), content)
    }

    pub fn signatures(&self, subject: Digest) -> Vec<Signature> {
        read(&self.path("signatures", subject), SMALL)
            .and_then(|all| serde_json::from_slice(&all).ok())
            .unwrap_or_default()
    }

    /// It keeps the others, which another project may trust.
    pub fn add_signature(&self, subject: Digest, signature: Signature) -> io::Result<()> {
        let all: Vec<_> = [signature].into_iter().chain(self.signatures(subject)).take(32).collect();
        self.write(&self.path("signatures", subject), &serde_json::to_vec(&all)?)
    }

    /// Somewhere for a download to go until it has been checked. It has no name, so nothing can leave it behind.
    pub fn scratch(&self) -> io::Result<File> {
        let nearest = self.0.ancestors().find(|dir| dir.is_dir());
        tempfile::tempfile_in(nearest.unwrap_or(Path::new(".")))
    }

    fn path(&self, kind: &str, digest: Digest) -> PathBuf {
        self.0.join(kind).join(digest.hex())
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        // It may hold plugins that took a login.
        sprag_types::create_private_dir(path.parent().unwrap_or(&self.0))?;
        Staged::new(path, content)?.commit()
    }
}

fn read(path: &Path, most: u64) -> Option<Vec<u8>> {
    let size = fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= most)?.len();
    let mut content = Vec::with_capacity(usize::try_from(size).ok()?);
    File::open(path).ok()?.take(size).read_to_end(&mut content).ok()?;
    Some(content)
}
