//! Where things are in the store. The letters here, and the numbers on every encoded field, are its format.

use std::ops::Deref;

use minicbor::{Decode, Encode};
use sprag_store::{Bytes, Db, Limit, Range, Txn};

use crate::{Error, error::Result, serial::Serial};

/// The first byte of a key. Each comment gives the rest of the key, and then the value.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Table {
    /// A name: one of the store's own settings.
    Meta = b'#',
    /// A token's hash: its user.
    Tokens = b'$',
    /// Serial: a version that became the newest.
    Deployments = b'D',
    /// Digest: a version's sources, catalog and components.
    Versions = b'V',
    /// Digest: a component's bytes.
    Components = b'C',
    /// Component: its grants as last deployed.
    Grants = b'G',
    /// Bucket, key: a value of state.
    State = b'S',

    /// Instance: its record, first branch and latest history.
    Heads = b'h',
    /// Instance, part, number: a forked branch or a heap object.
    Parts = b'p',
    /// Instance, count of items to its end: a run of older history.
    History = b'l',
    /// An id that is not the instance's serial: that serial.
    Ids = b'i',
    /// Status, instance: nothing.
    ByStatus = b's',
    /// Process, status, instance: the steps at which it rests, if it does.
    ByProcess = b'r',
    /// Instance's seed, branch, idempotency key: the receipt and result of a call that did not participate.
    Receipts = b'm',

    /// Instance: the node of a cluster that has it.
    Claims = b'O',
    /// A name: the node of a cluster that is doing that.
    Holds = b'H',

    /// Instance, branch, commit: a wait.
    Waits = b'w',
    /// Instance, then a wait's branch and commit, or an order's serial: what its owner has yet to take.
    Inbox = b'n',
    /// Time, the key of the row that falls due: in a cluster, the node that set it.
    Timers = b't',
    /// Address, generation, wait: the arm that a message would take.
    Subscriptions = b'u',
    /// Address: how many broadcasts it has had.
    Generations = b'g',
    /// Address, generation: a message on its way to many.
    Broadcasts = b'b',
    /// The process, if it is for one's `per-key` trigger; address, serial: a message that has yet to be received.
    Kept = b'k',
    /// Channel, id: when it may be used again.
    Seen = b'e',
    /// Serial: a message that nobody got.
    DeadLetters = b'd',
    /// Process, then an address or a schedule: the live instance that a trigger started.
    Locks = b'o',
    /// Process, schedule: when it is next due.
    Crons = b'c',
    /// Serial: a task.
    Tasks = b'a',
    /// User or group, task: nothing.
    TasksByPerson = b'f',
    /// Instance, task: nothing.
    TasksByInstance = b'j',
    /// User or group, serial: a notice.
    Notices = b'v',
    /// Instance, branch: a step that needs an administrator.
    WorkItems = b'x',
    /// Instance, branch: nothing. The branch has opened a session, which a restart loses.
    Sessions = b'y',

    /// Instance: its head, with the place of its data for its values. Its history stays in `History`.
    Archive = b'A',
    /// When it ended, instance: its id, if `Ids` here still has that. Purging follows this.
    Ended = b'E',
    /// When its last instance ended, serial: nothing. The data file is complete.
    DataFiles = b'F',
    /// The start of some keys: nothing. Their rows were too many to delete at once.
    Leftovers = b'L',
}

/// A key, or the start of some.
#[derive(Clone)]
pub(crate) struct RowKey(Vec<u8>);

impl Table {
    /// Whether only the node that has an instance writes its rows there.
    pub fn is_private(table: u8) -> bool {
        use Table::*;
        let private = [Heads, Parts, History, ByStatus, ByProcess, Receipts, WorkItems, Sessions, Claims, Holds];
        private.iter().any(|private| *private as u8 == table)
    }

    pub fn key(self) -> RowKey {
        let mut key = Vec::with_capacity(48);
        key.push(self as u8);
        RowKey(key)
    }

    pub fn of(self, serial: Serial) -> RowKey {
        self.key().raw(serial.0)
    }
}

impl RowKey {
    pub fn raw(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn number(self, number: u64) -> Self {
        self.raw(number.to_be_bytes())
    }

    /// Text with more after it. UTF-8 never has the byte that ends it.
    pub fn text(self, text: &str) -> Self {
        self.raw(text).raw([0xff])
    }

    /// All the keys that start with this.
    pub fn range(&self) -> Range {
        Range::prefix(&self.0)
    }
}

impl Deref for RowKey {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for RowKey {
    fn from(key: &[u8]) -> Self {
        Self(key.into())
    }
}

impl From<RowKey> for Bytes {
    fn from(key: RowKey) -> Self {
        key.0.into()
    }
}

/// Takes a key apart from its end.
pub(crate) struct Tail<'a>(pub &'a [u8]);

impl Tail<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (rest, last) =
            self.0.split_last_chunk().ok_or_else(|| Error::Damaged("a stored key is too short".into()))?;
        self.0 = rest;
        Ok(*last)
    }

    pub fn number(&mut self) -> Result<u64> {
        self.take().map(u64::from_be_bytes)
    }

    pub fn serial(&mut self) -> Result<Serial> {
        self.take().map(Serial)
    }
}

pub(crate) fn append(out: &mut Vec<u8>, value: &impl Encode<()>) {
    // Writing to a vector cannot fail.
    drop(minicbor::encode(value, out));
}

pub(crate) fn encode(value: &impl Encode<()>) -> Bytes {
    let mut bytes = Vec::new();
    append(&mut bytes, value);
    bytes.into()
}

pub(crate) fn decode<T: for<'b> Decode<'b, ()>>(bytes: &[u8]) -> Result<T> {
    Ok(minicbor::decode(bytes)?)
}

pub(crate) async fn read<T: for<'b> Decode<'b, ()>>(txn: &mut Txn, key: &[u8]) -> Result<Option<T>> {
    txn.get(key).await?.map(|bytes| decode(&bytes)).transpose()
}

/// Takes the next rows off the front of `rest`, for a job that is too long for one transaction.
pub(crate) async fn next_page(db: &Db, rest: &mut Range, limit: Limit) -> Result<Option<Vec<(Bytes, Bytes)>>> {
    let rows = db.scan(rest.clone(), limit).await?;
    let Some((last, _)) = rows.last() else { return Ok(None) };
    *rest = rest.clone().after(last);
    Ok(Some(rows))
}

/// Where an instance's rows live, and those of its waits and tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Medium {
    #[n(0)]
    Disk,
    /// Under `persistence: never` and `on-overflow`. The rows are as transactional as any, but a crash loses them.
    #[n(1)]
    Memory,
}

impl Medium {
    pub fn put(self, txn: &mut Txn, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        match self {
            Self::Disk => txn.put(key, value),
            Self::Memory => txn.hold(key, value),
        }
    }

    /// Puts a row that is not there yet. If it is deleted again soon, the disk never hears of it.
    pub fn insert(self, txn: &mut Txn, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        match self {
            Self::Disk => txn.insert(key, value),
            Self::Memory => txn.hold(key, value),
        }
    }
}
