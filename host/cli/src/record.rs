//! How commands find the project's server.
//!
//! `serve` writes its URL to a file, and keeps that locked. The lock goes with the process, however it ends, so a file
//! without one is a leftover whose port may be someone else's by now.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::Path,
};

const FILE: &str = "server";

/// The file that names a running server.
pub struct Record(File);

impl Record {
    /// Names this process as the server, until the result is dropped.
    pub fn publish(data_dir: &Path, url: &str) -> io::Result<Self> {
        // It gets its name last, so that nobody sees a new lock on an old address.
        let draft = data_dir.join(format!("{FILE}.{}", std::process::id()));
        let mut file = File::create(&draft)?;
        file.lock()?;
        writeln!(file, "{url}")?;
        fs::rename(draft, data_dir.join(FILE))?;
        Ok(Self(file))
    }

    /// The running server's record and URL.
    pub fn find(data_dir: &Path) -> Option<(Self, String)> {
        let record = File::open(data_dir.join(FILE)).map(Self).ok().filter(Self::is_live)?;
        let url = io::read_to_string(&record.0).ok()?;
        Some((record, url.trim().to_owned()))
    }

    /// Whether the server that wrote it is still there.
    pub fn is_live(&self) -> bool {
        matches!(self.0.try_lock_shared(), Err(TryLockError::WouldBlock))
    }
}
