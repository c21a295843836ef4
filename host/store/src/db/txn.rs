//! A transaction.

use std::mem;

use bytes::Bytes;
use parking_lot::MutexGuard;

use super::changes::Changes;
use super::pipeline::{Pipeline, State};
use super::readers::Ticket;
use super::scan::scan;
use super::{Db, Mark};
use crate::{Error, Limit, MAX_KEY_LEN, Range};

/// After this many conflicts, younger transactions give way to a transaction.
const LOSSES_TO_RESERVE: u32 = 3;

/// Commits wait for the disk while the pending batch is larger than this.
const MAX_PENDING_BYTES: usize = 8 << 20;

/// A serializable transaction. Dropping it rolls it back, and every async method is cancel safe.
///
/// All that it has read is still true whenever a read returns: once another commit changes any of it, the
/// transaction is doomed, and reads and [`commit`](Txn::commit) return [`Error::Conflict`] until
/// [`retry`](Txn::retry).
pub struct Txn {
    db: Db,
    ticket: Ticket,
    changes: Changes,
    /// What its reads rest on.
    read: Mark,
    losses: u32,
    /// Whether the shared state may know of it.
    known: bool,
}

impl Txn {
    pub(super) fn new(db: Db, age: Option<u64>) -> Txn {
        let serial = db.pipeline().serial();
        let ticket = Ticket { age: age.unwrap_or(serial), serial };
        Txn { db, ticket, changes: Changes::default(), read: Mark::default(), losses: 0, known: false }
    }

    /// The value at `key`.
    pub async fn get(&mut self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        if let Some(change) = self.changes.rows.get(key) {
            return self.check().map(|()| change.value.clone());
        }
        let pipeline = self.db.pipeline();
        {
            let owned = Bytes::copy_from_slice(key);
            let mut state = valid(pipeline, self.ticket)?;
            self.known = true;
            state.readers.read_key(self.ticket, owned);
            if let Some((value, mark)) = state.overlay.get(key) {
                self.read = self.read.max(mark);
                return Ok(value);
            }
        }
        let value = pipeline.fetch(key).await?;
        // The back end's row can have changed meanwhile only through a commit that doomed this transaction.
        self.check().map(|()| value)
    }

    /// The rows in `range`, its own writes included. Only the part of the range that it covers before `limit` stops
    /// it counts as read.
    pub async fn scan(&mut self, range: Range, limit: Limit) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.known = true;
        let (rows, mark) = scan(self.db.pipeline(), Some(self.ticket), &mut self.changes, range, limit).await?;
        self.read = self.read.max(mark);
        Ok(rows)
    }

    /// Writes a row. A key that is empty or longer than [`MAX_KEY_LEN`] fails the commit.
    pub fn put(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.changes.set(key.into(), Some(value.into()), false, false);
    }

    /// Writes a row that the caller knows to be absent. If it is deleted again before its batch goes out, the back
    /// end sees nothing.
    pub fn insert(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.changes.set(key.into(), Some(value.into()), false, true);
    }

    /// Writes a row that lives only in this [`Db`]'s memory, under a key that the caller knows not to be stored.
    /// A later [`put`](Txn::put) stores it, and deleting it writes nothing.
    pub fn hold(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.changes.set(key.into(), Some(value.into()), true, true);
    }

    /// Deletes a row, if there is one.
    pub fn delete(&mut self, key: impl Into<Bytes>) {
        self.changes.set(key.into(), None, false, false);
    }

    /// Pushes a point to roll back to.
    pub fn savepoint(&mut self) {
        self.changes.savepoint();
    }

    /// Pops the last savepoint, if any, and keeps the writes made since.
    pub fn release(&mut self) {
        self.changes.release();
    }

    /// Pops the last savepoint, if any, and undoes the writes made since. The reads made since still count.
    pub fn rollback(&mut self) {
        self.changes.rollback();
    }

    /// The size of the keys and values that it would write.
    pub fn written_bytes(&self) -> usize {
        self.changes.bytes
    }

    /// Whether it would write, hold or delete anything.
    pub fn has_writes(&self) -> bool {
        !self.changes.rows.is_empty()
    }

    /// Returns [`Error::Conflict`] if it is already doomed.
    pub fn check(&self) -> Result<(), Error> {
        valid(self.db.pipeline(), self.ticket).map(drop)
    }

    /// Waits until all that it has read is durable, absences too, and checks that it is still true.
    pub async fn settle(&mut self) -> Result<(), Error> {
        self.check()?;
        self.db.durable(self.read).await?;
        self.check()
    }

    /// An independent transaction of the same age, which therefore never waits for or loses to this one's
    /// reservations. It keeps that age when it is reused.
    pub fn beside(&self) -> Txn {
        Txn::new(self.db.clone(), Some(self.ticket.age))
    }

    /// A key that `other` writes and that this one has read, scanned over or written.
    pub fn overlap(&self, other: &Txn) -> Option<Bytes> {
        let state = self.db.pipeline().state();
        let mut keys = other.changes.rows.keys();
        keys.find(|key| self.changes.rows.contains_key(*key) || state.readers.has_read(self.ticket, key)).cloned()
    }

    /// Validates it and makes its writes visible, leaving it empty and new. The mark covers all that it read and
    /// stored.
    ///
    /// It never waits for another transaction, and waits for the disk only while too much is unsynced.
    pub async fn commit(&mut self) -> Result<Mark, Error> {
        if let Some(key) = self.changes.rows.keys().find(|key| !(1..=MAX_KEY_LEN).contains(&key.len())) {
            return Err(Error::KeyLength(key.len()));
        }
        loop {
            match self.try_commit()? {
                Ok(mark) => return Ok(mark),
                Err(Full(batch)) => self.db.durable(batch).await?,
            }
        }
    }

    fn try_commit(&mut self) -> Result<Result<Mark, Full>, Error> {
        let pipeline = self.db.pipeline();
        let mut state = valid(pipeline, self.ticket)?;
        let stores = state.overlay.would_store(&self.changes);
        if stores && state.overlay.pending_bytes > MAX_PENDING_BYTES {
            return Ok(Err(Full(state.overlay.visible)));
        }
        if let Err((winner, site)) = state.readers.contend(self.ticket, &self.changes) {
            self.known = true;
            state.queues.join(winner, site);
            return Err(Error::Conflict);
        }
        if mem::take(&mut self.known) {
            state.readers.end(self.ticket);
            state.queues.leave(self.ticket, Some(&self.changes));
        }
        let opens_batch = stores && !state.overlay.is_dirty();
        let mark = if stores { state.overlay.taken.next() } else { self.read };
        state.overlay.publish(mem::take(&mut self.changes), mark);
        drop(state);
        if opens_batch {
            pipeline.work.notify_one();
        }

        (self.read, self.losses) = (Mark::default(), 0);
        let is_beside_another = self.ticket.age != self.ticket.serial;
        if !is_beside_another {
            let serial = pipeline.serial();
            self.ticket = Ticket { age: serial, serial };
        }
        Ok(Ok(mark))
    }

    /// Empties it after a conflict, keeping its age, and waits if an older transaction has reserved what it lost on.
    pub async fn retry(&mut self) -> Result<(), Error> {
        let changes = mem::take(&mut self.changes);
        self.read = Mark::default();
        self.losses = self.losses.saturating_add(1);
        self.known = true;
        let reserves = self.losses >= LOSSES_TO_RESERVE;
        let turn = {
            let mut state = self.db.pipeline().live()?;
            let lost_at = state.readers.end(self.ticket);
            if reserves {
                state.readers.reserve(self.ticket);
            }
            lost_at.filter(|site| reserves || state.queues.is_behind(self.ticket, site)).and_then(|site| {
                let writes = changes.touches(&site);
                state.queues.wait(self.ticket, site, writes)
            })
        };
        drop(changes);
        if let Some(turn) = turn {
            // The sender is only ever dropped.
            turn.await.ok();
        }
        self.db.pipeline().check()
    }
}

/// The pending batch has no room, and this is its mark.
struct Full(Mark);

/// The shared state, unless the transaction is doomed.
fn valid(pipeline: &Pipeline, ticket: Ticket) -> Result<MutexGuard<'_, State>, Error> {
    let state = pipeline.live()?;
    if state.readers.is_doomed(ticket) { Err(Error::Conflict) } else { Ok(state) }
}

impl Drop for Txn {
    fn drop(&mut self) {
        if self.known {
            let mut state = self.db.pipeline().state();
            state.readers.end(self.ticket);
            state.queues.leave(self.ticket, None);
        }
    }
}
