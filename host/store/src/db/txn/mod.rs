//! A transaction.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bytes::Bytes;
use parking_lot::MutexGuard;

use super::changes::Changes;
use super::cluster::Reads;
use super::pipeline::{Pipeline, State};
use super::readers::Ticket;
use super::scan::scan;
use super::{Db, Mark};
use crate::{Error, Limit, MAX_KEY_LEN, Range};

mod sharing;

/// After this many conflicts, younger transactions give way to a transaction.
const LOSSES_TO_RESERVE: u32 = 3;

/// Commits wait for the disk while the pending batch is larger than this.
const MAX_PENDING_BYTES: usize = 8 << 20;

/// A serializable transaction. Dropping it rolls it back, and every async method is cancel safe.
///
/// All that it has read is still true whenever a read returns: once another commit changes any of it, the
/// transaction is doomed, and reads and [`commit`](Txn::commit) return [`Error::Conflict`] until
/// [`retry`](Txn::retry).
///
/// On a shared store, what another node has changed is found out only by [`verify`](Txn::verify),
/// [`settle`](Txn::settle) and `commit`, and a commit that is cancelled may still be made.
pub struct Txn {
    db: Db,
    ticket: Ticket,
    changes: Changes,
    /// What its reads rest on.
    read: Mark,
    losses: u32,
    /// Whether the shared state may know of it.
    known: bool,
    /// There once it has had to do with a contested row.
    contest: Option<Box<sharing::Contest>>,
}

impl Txn {
    pub(super) fn new(db: Db, age: Option<u64>) -> Txn {
        let serial = db.pipeline().serial();
        let ticket = Ticket { age: age.unwrap_or(serial), serial };
        Txn { db, ticket, changes: Changes::default(), read: Mark::default(), losses: 0, known: false, contest: None }
    }

    /// The value at `key`.
    pub async fn get(&mut self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        self.read(key, self.is_contested(key)).await
    }

    /// The value of a private row that another node may be about to take. It counts as contested in this transaction.
    pub async fn get_contested(&mut self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        self.read(key, self.db.members().is_some()).await
    }

    async fn read(&mut self, key: &[u8], is_contested: bool) -> Result<Option<Bytes>, Error> {
        if let Some(change) = self.changes.rows.get(key) {
            return self.check().map(|()| change.value.clone());
        }
        let (pipeline, owned) = (self.db.pipeline(), Bytes::copy_from_slice(key));
        let unsettled = {
            let mut state = valid(pipeline, self.ticket)?;
            self.known = true;
            state.readers.read_key(self.ticket, owned.clone());
            match (state.docket.deciding(key), state.overlay.get(key)) {
                (None, Some((value, mark))) if !is_contested => {
                    self.read = self.read.max(mark);
                    return Ok(value);
                }
                // Only the store has a row's stamp.
                (deciding, visible) => deciding.max(visible.map(|(_, mark)| mark)),
            }
        };
        if let Some(batch) = unsettled {
            pipeline.durable(batch).await?;
        }
        let row = pipeline.fetch(key).await?;
        if is_contested
            && !self.contest.get_or_insert_default().reads.add_key(owned.clone(), row.as_ref().map(|row| row.stamp))
        {
            pipeline.state().readers.doom(self.ticket, owned);
        }
        // This node can have changed the row meanwhile only through a commit that doomed this transaction.
        self.check().map(|()| row.map(|row| row.value))
    }

    /// The rows in `range`, its own writes included. Only the part of the range that it covers before `limit` stops
    /// it counts as read.
    pub async fn scan(&mut self, range: Range, limit: Limit) -> Result<Vec<(Bytes, Bytes)>, Error> {
        self.known = true;
        let (pipeline, mut unchecked) = (self.db.pipeline(), Reads::default());
        let (range, is_shared) = (pipeline.of_users(range), pipeline.membership.is_some());
        // Its reservation must hold while the rows are on their way, or this node's own commits could starve it.
        if is_shared && self.losses >= LOSSES_TO_RESERVE && !range.is_empty() {
            valid(pipeline, self.ticket)?.readers.read_range(self.ticket, range.clone());
        }
        let reads = if is_shared { &mut self.contest.get_or_insert_default().reads } else { &mut unchecked };
        let (rows, mark) = scan(pipeline, Some((self.ticket, reads)), &mut self.changes, range, limit).await?;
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
    /// A later [`put`](Txn::put) stores it, and deleting it writes nothing. A shared store holds nothing back.
    pub fn hold(&mut self, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        let is_held = self.db.members().is_none();
        self.changes.set(key.into(), Some(value.into()), is_held, is_held);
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
        self.verify().await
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
    /// It never waits for another transaction, and waits for the disk only while too much is unsynced, or if a shared
    /// store has to judge it.
    pub async fn commit(&mut self) -> Result<Mark, Error> {
        if let Some(key) = self.changes.rows.keys().find(|key| !(1..=MAX_KEY_LEN).contains(&key.len())) {
            return Err(Error::KeyLength(key.len()));
        }
        loop {
            match self.try_commit()? {
                Attempt::Visible(mark) => return Ok(mark),
                Attempt::After(batch) => self.db.durable(batch).await?,
                Attempt::Proposed(batch, is_accepted) => {
                    self.db.pipeline().durable(batch).await?;
                    return self.follow_verdict(is_accepted.load(SeqCst)).map(|()| batch);
                }
            }
        }
    }

    fn try_commit(&mut self) -> Result<Attempt, Error> {
        let (proposal, db) = (self.proposal(), self.db.clone());
        let pipeline = db.pipeline();
        let mut state = valid(pipeline, self.ticket)?;
        let stores = state.overlay.would_store(&self.changes);
        if stores && state.overlay.pending_bytes > MAX_PENDING_BYTES {
            return Ok(Attempt::After(state.overlay.visible));
        }
        if let Some(proposal) = &proposal {
            self.give_way_to_ranks(&mut state, proposal)?;
        } else if let Some(batch) = self.changes.rows.keys().filter_map(|key| state.docket.deciding(key)).max() {
            return Ok(Attempt::After(batch));
        }
        if let Err((winner, site)) = state.readers.contend(self.ticket, &self.changes) {
            self.known = true;
            state.queues.join(winner, site);
            return Err(Error::Conflict);
        }
        state.has_written |= stores;
        if let Some(proposal) = proposal {
            state.readers.end(self.ticket);
            state.overlay.pending_bytes += self.changes.bytes;
            let (batch, is_accepted) = pipeline.propose(&mut state, proposal);
            return Ok(Attempt::Proposed(batch, is_accepted));
        }
        let (read, changes) = (self.read, self.finish(&mut state));
        let opens_batch = stores && !state.overlay.is_dirty();
        let mark = if stores { state.overlay.taken.next() } else { read };
        state.overlay.publish(changes, mark);
        drop(state);
        if opens_batch {
            pipeline.work.notify_one();
        }
        Ok(Attempt::Visible(mark))
    }

    /// Leaves it empty and new after a commit, and returns what it wrote.
    fn finish(&mut self, state: &mut State) -> Changes {
        if mem::take(&mut self.known) {
            state.readers.end(self.ticket);
            state.queues.leave(self.ticket, Some(&self.changes));
        }
        self.give_up_rank(state);
        (self.read, self.losses) = (Mark::default(), 0);
        let is_beside_another = self.ticket.age != self.ticket.serial;
        if !is_beside_another {
            let serial = self.db.pipeline().serial();
            self.ticket = Ticket { age: serial, serial };
        }
        mem::take(&mut self.changes)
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
        self.contest.iter_mut().for_each(|contest| contest.reads = Reads::default());
        let ranked = self
            .contest
            .as_ref()
            .is_some_and(|it| it.rank.is_some())
            .then(|| Vec::from_iter(changes.rows.keys().cloned()));
        drop(changes);
        if let Some(turn) = turn {
            // The sender is only ever dropped.
            turn.await.ok();
        }
        if let Some(written) = ranked {
            Box::pin(self.wait_for_ranks(&written)).await?;
        }
        self.db.pipeline().check()
    }
}

/// What came of trying to commit.
enum Attempt {
    Visible(Mark),
    /// It must try again once this batch has landed.
    After(Mark),
    /// The flag has the store's verdict once this batch has landed.
    Proposed(Mark, Arc<AtomicBool>),
}

/// The shared state, unless the transaction is doomed.
fn valid(pipeline: &Pipeline, ticket: Ticket) -> Result<MutexGuard<'_, State>, Error> {
    let state = pipeline.live()?;
    if state.readers.is_doomed(ticket) { Err(Error::Conflict) } else { Ok(state) }
}

impl Drop for Txn {
    fn drop(&mut self) {
        if self.known {
            let db = self.db.clone();
            let mut state = db.pipeline().state();
            state.readers.end(self.ticket);
            state.queues.leave(self.ticket, None);
            self.give_up_rank(&mut state);
        }
    }
}
