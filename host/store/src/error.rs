use std::fmt::Display;
use std::sync::Arc;

use crate::MAX_KEY_LEN;

/// Why the store did not do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The transaction lost to another. Call [`Txn::retry`](crate::Txn::retry) and run it again.
    #[error("the transaction conflicts with another")]
    Conflict,
    /// A batch failed or may have failed, the back end cannot be reached, or the [`Db`](crate::Db) is closed.
    #[error("the store is unavailable: {0}")]
    Unavailable(Arc<str>),
    /// The store is open elsewhere.
    #[error("the store {place} is in use by another process or engine")]
    Locked {
        /// The file.
        place: String,
    },
    /// The same [`Store`](crate::Store) was given to an engine that is still open.
    #[error("the store is in use by another engine: close that one first, or clone it to share it")]
    Shared,
    /// The store was written by a later release.
    #[error("the store {place} has format {found}, and this version of Sprag reads up to {supported}: upgrade Sprag")]
    NewerFormat {
        /// The file, or the database.
        place: String,
        /// The store's format version.
        found: u32,
        /// The newest format version that this release reads.
        supported: u32,
    },
    /// What was named is something else.
    #[error("{place} is not a Sprag store: {reason}")]
    NotAStore {
        /// The file, or the setting that should have named a store.
        place: String,
        /// What gave it away.
        reason: String,
    },
    /// The store's files no longer hold what was written to them.
    #[error("the store {place} is damaged, and should be restored from a backup: {reason}")]
    Damaged {
        /// The store's file.
        place: String,
        /// What was found.
        reason: String,
    },
    /// A store that was not closed has been moved or copied without its journal.
    #[error(
        "the store {place} was not closed, and its last commits are in {place}-journal, which is missing: put that \
         file back, or create it with the word `discard` in it to go on without them"
    )]
    JournalMissing {
        /// The store's file.
        place: String,
    },
    /// A transaction wrote a key of this length, which is zero or over [`MAX_KEY_LEN`].
    #[error("a key must have 1 to {MAX_KEY_LEN} bytes, and this one has {0}")]
    KeyLength(usize),
}

impl Error {
    /// An [`Error::Unavailable`] with this reason.
    pub fn unavailable(reason: impl Display) -> Error {
        Error::Unavailable(reason.to_string().into())
    }
}
