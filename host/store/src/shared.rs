//! What a back end must do besides, if several nodes are to use it at once.

use async_trait::async_trait;
use bytes::Bytes;
use sha2::{Digest as _, Sha256};

use crate::{Error, Range, Row, Stamp, Write};

/// The topic that every member listens to. Each also has its own number for one.
pub const EVERYONE: u32 = 0;

/// A store that judges each commit, as no writer knows what the others have written.
#[async_trait]
pub trait Shared: Send + Sync {
    /// Judges each proposal by the rows as they were before any of them, and makes the accepted ones durable together,
    /// in order. Says of each whether it was accepted, or nothing if the row `fence` is gone: then none is.
    ///
    /// After an error the batch has landed whole or not at all, and the caller cannot tell which.
    async fn judge(&self, stamp: Stamp, fence: Option<&Bytes>, batch: &[Proposal]) -> Result<Option<Vec<bool>>, Error>;

    /// Those of these incarnations whose connections are known to have ended.
    async fn disconnected(&self, incarnations: &[u32]) -> Result<Vec<u32>, Error>;

    /// Resolves if a proposal has rung [`EVERYONE`], or else this incarnation, since it last resolved. It is a hint,
    /// which can be early and can be lost.
    async fn rung(&self, for_everyone: bool);
}

/// Writes that are made together, if every check holds.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    /// What must be true of the store.
    pub checks: Vec<Check>,
    /// To rows that others may be checking.
    pub writes: Vec<Write>,
    /// To rows that nobody else is checking or writing, which therefore need no lock.
    pub private: Vec<Write>,
    /// The topics to ring.
    pub rings: Vec<u32>,
}

/// Something that a proposal relies on.
#[derive(Clone, Debug)]
pub enum Check {
    /// The row has this stamp, or is absent.
    Key(Bytes, Option<Stamp>),
    /// The range holds exactly the rows that gave this digest.
    Range(Range, Digest),
}

/// SHA-256 over the length, key and stamp of each row of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The digest of `rows`, which are in ascending order.
    pub fn of<'r>(rows: impl IntoIterator<Item = &'r Row>) -> Digest {
        let mut hash = Sha256::new();
        for row in rows {
            hash.update((row.key.len() as u32).to_be_bytes());
            hash.update(&row.key);
            hash.update(row.stamp.to_bytes());
        }
        Digest(hash.finalize().into())
    }
}
