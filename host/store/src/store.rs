//! What a back end must do. Everything else is built on top, once.

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Error, Limit, Range, Seat, Shared};

/// Ordered keys and bytes, kept durably.
///
/// Keys have 1 to [`MAX_KEY_LEN`](crate::MAX_KEY_LEN) bytes. The empty key is the back end's own, and no scan returns it.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Where [`Db::open`](crate::Db::open) finds out whether this process is writing to the store already.
    fn seat(&self) -> &Seat;

    /// Readies it for a writer, first recovering from any failure or [`close`](Store::close), and returns that writer's
    /// incarnation, which is greater than any in a stamp so far.
    ///
    /// Once it returns, all that can be read is durable. Unless it is shared, no batch of an earlier writer can still land.
    async fn acquire(&self) -> Result<u32, Error>;

    /// The row with this key.
    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error>;

    /// The rows in `range`, in order, up to `limit`.
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error>;

    /// Makes the writes durable together. After an error they have all landed or none has, and the caller cannot tell
    /// which.
    async fn apply(&self, commit: Commit) -> Result<(), Error>;

    /// The rest of it, if several nodes can write to it at once.
    fn shared(&self) -> Option<&dyn Shared> {
        None
    }

    /// The rows as they are now, whatever is written while they are read.
    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error>;

    /// How full its disk is, if it can tell.
    fn space(&self) -> Option<Space> {
        None
    }

    /// Lets go of files, connections and locks, so that another process can open the store.
    async fn close(&self) -> Result<(), Error>;
}

/// A store's rows as of one moment.
#[async_trait]
pub trait Snapshot: Send + Sync {
    /// The rows in `range`, in order, up to `limit`.
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error>;
}

/// The size of a disk, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    /// What can still be written.
    pub free: u64,
    /// All of it.
    pub total: u64,
}

/// Names the commit that last wrote a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// What [`Store::acquire`] gave the writer.
    pub incarnation: u32,
    /// Counts up within an incarnation.
    pub sequence: u64,
}

impl Stamp {
    pub(crate) const LEN: usize = 12;

    pub(crate) fn to_bytes(self) -> [u8; Stamp::LEN] {
        let mut bytes = [0; Stamp::LEN];
        bytes[..4].copy_from_slice(&self.incarnation.to_be_bytes());
        bytes[4..].copy_from_slice(&self.sequence.to_be_bytes());
        bytes
    }

    /// The stamp at the front of `bytes`, and what follows it.
    pub(crate) fn split(bytes: &[u8]) -> Option<(Stamp, &[u8])> {
        let (incarnation, rest) = bytes.split_first_chunk()?;
        let (sequence, rest) = rest.split_first_chunk()?;
        Some((Stamp { incarnation: u32::from_be_bytes(*incarnation), sequence: u64::from_be_bytes(*sequence) }, rest))
    }
}

/// A stored key and value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The key.
    pub key: Bytes,
    /// The value.
    pub value: Bytes,
    /// The commit that wrote it.
    pub stamp: Stamp,
}

impl Row {
    pub(crate) fn size(&self) -> usize {
        self.key.len() + self.value.len()
    }
}

/// Writes that are made together.
#[derive(Clone, Debug)]
pub struct Commit {
    /// Goes on each row written.
    pub stamp: Stamp,
    /// At most one for each key.
    pub writes: Vec<Write>,
}

/// A change to one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// The row's key.
    pub key: Bytes,
    /// Its new value, or `None` to delete it.
    pub value: Option<Bytes>,
}
