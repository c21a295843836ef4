//! The state that transactions share, and the writer that makes it durable a batch at a time.

use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio::time::{Instant, timeout_at};

use super::Mark;
use super::overlay::{Batch, Overlay};
use super::queues::Queues;
use super::readers::Readers;
use crate::{Commit, Error, Stamp, Store, Tenure, Verdict, Write};

/// How long a commit that nobody waits for stays out of a batch.
const LINGER: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct State {
    pub overlay: Overlay,
    pub readers: Readers,
    pub queues: Queues,
    /// The last batch that something has waited for.
    wanted: Mark,
    /// No more commits are taken, and the writer stops after the last batch.
    closing: bool,
}

enum End {
    Closed,
    Failed(Error),
}

/// Waits use `Notify` because it wakes in a fixed order. A `watch` channel wakes in a random one.
pub struct Pipeline {
    pub store: Arc<dyn Store>,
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
    pub fn new(store: Arc<dyn Store>, inherited: Mark) -> Pipeline {
        Pipeline {
            store,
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
    pub async fn fetch(&self, key: &[u8]) -> Result<Option<Bytes>, Error> {
        if key.is_empty() {
            return Ok(None);
        }
        let row = self.store.get(key).await.map_err(|error| self.fail(error))?;
        Ok(row.map(|row| row.value))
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

    fn stop(&self, end: End) {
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
        self.landed.iter().chain([&self.ended]).for_each(Notify::notify_waiters);
    }

    fn landed(&self, mark: Mark) -> &Notify {
        &self.landed[(mark.0 % 2) as usize]
    }
}

pub fn closed() -> Error {
    Error::unavailable("it is closed")
}

/// The one task that writes to the back end.
pub struct Writer {
    pub pipeline: Arc<Pipeline>,
    pub tenure: Tenure,
    /// Keeps the next writer waiting.
    pub _writing: OwnedMutexGuard<()>,
}

impl Writer {
    pub async fn run(self) {
        match self.write_batches().await {
            Ok(()) => self.pipeline.stop(End::Closed),
            Err(error) => drop(self.pipeline.fail(error)),
        }
    }

    async fn write_batches(&self) -> Result<(), Error> {
        while let Some((batch, mark)) = self.next_batch().await? {
            if !batch.is_empty() {
                self.write(&batch, mark).await?;
            }
            self.pipeline.state().overlay.land();
            self.pipeline.landed(mark).notify_waiters();
        }
        Ok(())
    }

    /// Waits until a batch is due. `None` means that the pipeline is closing and all is written.
    async fn next_batch(&self) -> Result<Option<(Arc<Batch>, Mark)>, Error> {
        let mut deadline = None;
        loop {
            {
                let mut state = self.pipeline.state();
                self.pipeline.check()?;
                if state.overlay.is_dirty() {
                    let now = Instant::now();
                    if state.closing
                        || state.wanted > state.overlay.taken
                        || now >= *deadline.get_or_insert(now + LINGER)
                    {
                        return Ok(Some(state.overlay.take()));
                    }
                } else if state.closing {
                    return Ok(None);
                }
            }
            let work = self.pipeline.work.notified();
            match deadline {
                Some(deadline) => timeout_at(deadline, work).await.unwrap_or(()),
                None => work.await,
            }
        }
    }

    /// A sole writer has validated its commits already, so they go as one, with no check but the fence.
    async fn write(&self, batch: &Batch, mark: Mark) -> Result<(), Error> {
        let commit = Commit {
            stamp: Stamp { incarnation: self.tenure.incarnation, sequence: mark.0 },
            checks: self.tenure.fence.iter().cloned().collect(),
            writes: batch.iter().map(|(key, row)| Write { key: key.clone(), value: row.value.clone() }).collect(),
        };
        match self.pipeline.store.apply(vec![commit]).await?[..] {
            [Verdict::Accepted] => Ok(()),
            _ => Err(Error::unavailable("another process has taken it over")),
        }
    }
}

impl Drop for Writer {
    /// Nobody is left waiting if the task is cancelled, as when its runtime shuts down.
    fn drop(&mut self) {
        self.pipeline.fail(Error::unavailable("its writer was stopped"));
    }
}
