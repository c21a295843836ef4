//! The state that transactions share.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::Mark;
use super::changes::Changes;
use super::cluster::{self, Docket, Membership, Ranks};
use super::overlay::Overlay;
use super::queues::Queues;
use super::readers::Readers;
use crate::{Error, Proposal, Range, Row, Store, Write};

#[derive(Default)]
pub struct State {
    pub overlay: Overlay,
    pub readers: Readers,
    pub queues: Queues,
    pub docket: Docket,
    pub ranks: Ranks,
    /// Whether a transaction has written anything.
    pub has_written: bool,
    /// The last batch that something has waited for.
    pub wanted: Mark,
    /// No more commits are taken, and the writer stops after the last batch.
    pub closing: bool,
}

pub enum End {
    Closed,
    Failed(Error),
}

/// Waits use `Notify` because it wakes in a fixed order. A `watch` channel wakes in a random one.
pub struct Pipeline {
    pub store: Arc<dyn Store>,
    /// There if the store is shared.
    pub membership: Option<Membership>,
    state: Mutex<State>,
    /// Set only while `state` is locked.
    end: OnceLock<End>,
    /// Marks up to this one came from an earlier pipeline.
    inherited: Mark,
    serials: AtomicU64,
    pub work: Notify,
    /// For even and odd batches, so that a landing does not wake those who wait for the next one.
    landed: [Notify; 2],
    ended: Notify,
}

impl Pipeline {
    pub fn new(store: Arc<dyn Store>, inherited: Mark, membership: Option<Membership>) -> Pipeline {
        Pipeline {
            store,
            membership,
            state: Mutex::new(State { overlay: Overlay::starting_at(inherited.next()), ..State::default() }),
            end: OnceLock::new(),
            inherited,
            serials: AtomicU64::new(0),
            work: Notify::new(),
            landed: [Notify::new(), Notify::new()],
            ended: Notify::new(),
        }
    }

    /// A number greater than any that it gave before.
    pub fn serial(&self) -> u64 {
        self.serials.fetch_add(1, Ordering::Relaxed)
    }

    /// The state, even if the pipeline has stopped.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The state, if the pipeline is running.
    pub fn live(&self) -> Result<MutexGuard<'_, State>, Error> {
        let state = self.state();
        self.check()?;
        if state.closing { Err(closed()) } else { Ok(state) }
    }

    pub fn is_live(&self) -> bool {
        self.live().is_ok()
    }

    pub fn check(&self) -> Result<(), Error> {
        match self.end.get() {
            None => Ok(()),
            Some(End::Closed) => Err(closed()),
            Some(End::Failed(error)) => Err(error.clone()),
        }
    }

    pub fn failure(&self) -> Option<Error> {
        match self.end.get()? {
            End::Closed => None,
            End::Failed(error) => Some(error.clone()),
        }
    }

    /// Reads a row that is not in the overlay.
    pub async fn fetch(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        if key.is_empty() {
            return Ok(None);
        }
        self.store.get(key).await.map_err(|error| self.fail(error))
    }

    /// The part of a range that its user may see.
    pub fn of_users(&self, range: Range) -> Range {
        if self.membership.is_some() { cluster::of_users(range) } else { range }
    }

    /// Writes rows that no transaction reads, in a batch that goes at once.
    pub fn stage(&self, state: &mut State, writes: impl IntoIterator<Item = Write>, ring: Option<u32>) -> Mark {
        let (mut changes, mark) = (Changes::default(), self.hurry(state));
        writes.into_iter().for_each(|Write { key, value }| changes.set(key, value, false, false));
        state.overlay.publish(changes, mark);
        state.docket.rings.extend(ring);
        mark
    }

    /// Has the store judge a proposal. The flag has the verdict once the mark is durable.
    pub fn propose(&self, state: &mut State, proposal: Proposal) -> (Mark, Arc<AtomicBool>) {
        let mark = self.hurry(state);
        (mark, state.docket.propose(proposal, mark))
    }

    /// Joins the pending batch, and asks for it.
    fn hurry(&self, state: &mut State) -> Mark {
        state.overlay.visible = state.overlay.taken.next();
        if state.wanted < state.overlay.visible {
            state.wanted = state.overlay.visible;
            self.work.notify_one();
        }
        state.wanted
    }

    pub async fn durable(&self, mark: Mark) -> Result<(), Error> {
        loop {
            let landed = self.landed(mark).notified();
            {
                let mut state = self.state();
                if let Some(error) = self.failure() {
                    return Err(error);
                }
                if mark > state.overlay.visible || (mark <= self.inherited && mark != Mark::default()) {
                    return Err(Error::unavailable("it was reopened, and the commit may have been lost"));
                }
                // This holds after a close too, for those who were waiting for the last batch.
                if mark <= state.overlay.durable {
                    return Ok(());
                }
                self.check()?;
                if mark > state.wanted {
                    state.wanted = mark;
                    self.work.notify_one();
                }
            }
            landed.await;
        }
    }

    pub async fn failed(&self) -> Error {
        loop {
            let ended = self.ended.notified();
            if let Some(error) = self.failure() {
                return error;
            }
            ended.await;
        }
    }

    /// Refuses further commits, and has the writer stop once the earlier ones are durable.
    pub fn close(&self) {
        self.state().closing = true;
        self.work.notify_one();
    }

    /// Discards everything above the watermark, for good. Returns the error that every operation gets from now on.
    pub fn fail(&self, cause: Error) -> Error {
        let error = if let Error::Unavailable(_) = cause { cause } else { Error::unavailable(cause) };
        self.stop(End::Failed(error.clone()));
        self.check().err().unwrap_or(error)
    }

    pub fn stop(&self, end: End) {
        let mut state = self.state();
        if self.end.set(end).is_err() {
            return;
        }
        let Overlay { visible, durable, .. } = state.overlay;
        let mut empty = State { overlay: Overlay::starting_at(durable), ..State::default() };
        empty.overlay.visible = visible;
        let discarded = mem::replace(&mut *state, empty);
        drop(state);
        drop(discarded);
        self.work.notify_one();
        let board_read = self.membership.as_ref().map(|membership| &membership.board_read);
        self.landed.iter().chain([&self.ended]).chain(board_read).for_each(Notify::notify_waiters);
    }

    pub fn landed(&self, mark: Mark) -> &Notify {
        &self.landed[(mark.0 % 2) as usize]
    }
}

pub fn closed() -> Error {
    Error::unavailable("it is closed")
}
