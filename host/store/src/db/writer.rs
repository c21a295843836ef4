//! Making commits durable, a batch at a time.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout_at};

use super::Mark;
use super::cluster::{self, Members, Motion};
use super::pipeline::{End, Pipeline};
use crate::{Commit, Error, Proposal, Stamp, Write};

/// How long a commit that nobody waits for stays out of a batch.
const LINGER: Duration = Duration::from_millis(5);

struct Due {
    mark: Mark,
    /// The commits that are visible already, as one.
    merged: Proposal,
    motions: Vec<Motion>,
}

/// The one task that writes to the back end.
pub struct Writer {
    pub pipeline: Arc<Pipeline>,
    pub incarnation: u32,
    /// Keeps the next writer waiting.
    pub _writing: OwnedMutexGuard<()>,
}

impl Writer {
    pub async fn run(self) {
        let written = match Members::of(&self.pipeline) {
            Some(members) => self.write_as(members).await,
            None => self.write_batches().await,
        };
        match written {
            Ok(()) => self.pipeline.stop(End::Closed),
            Err(error) => drop(self.pipeline.fail(error)),
        }
    }

    async fn write_as(&self, members: Members<'_>) -> Result<(), Error> {
        let pipeline = &*self.pipeline;
        let keeping = async {
            let error = cluster::keep(members).await;
            // The lease cannot be renewed while the last batches are written, and need not be.
            if pipeline.state().closing {
                tokio::time::sleep(members.beat() * 10).await;
            }
            error
        };
        let writing = async {
            self.write_batches().await?;
            let Some((store, membership)) = pipeline.store.shared().zip(pipeline.membership.as_ref()) else {
                return Ok(());
            };
            let has_written = pipeline.state().has_written;
            // If this fails, the others put it out.
            cluster::leave(store, membership, has_written).await.or(Ok(()))
        };
        tokio::select! {
            biased;
            written = writing => written,
            // A batch that it leaves on its way is refused, unless it lands before this member is put out.
            error = pipeline.failed() => Err(error),
            error = keeping => Err(error),
        }
    }

    async fn write_batches(&self) -> Result<(), Error> {
        while let Some(due) = self.next_batch().await? {
            let mark = due.mark;
            let accepted = self.write(due).await?;
            let mut state = self.pipeline.state();
            state.overlay.land(accepted.iter().flat_map(|proposal| &proposal.private));
            state.docket.land(mark);
            drop(state);
            self.pipeline.landed(mark).notify_waiters();
        }
        Ok(())
    }

    /// Waits until a batch is due. `None` means that the pipeline is closing and all is written.
    async fn next_batch(&self) -> Result<Option<Due>, Error> {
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
                        let (batch, mark) = state.overlay.take();
                        let (rings, motions) =
                            (mem::take(&mut state.docket.rings), mem::take(&mut state.docket.motions));
                        drop(state);
                        let private =
                            batch.iter().map(|(key, row)| Write { key: key.clone(), value: row.value.clone() });
                        let merged = Proposal {
                            private: private.collect(),
                            rings: Vec::from_iter(rings),
                            ..Proposal::default()
                        };
                        return Ok(Some(Due { mark, merged, motions }));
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

    /// Returns the motions that were accepted.
    async fn write(&self, Due { mark, merged, motions }: Due) -> Result<Vec<Proposal>, Error> {
        let (store, stamp) = (&self.pipeline.store, Stamp { incarnation: self.incarnation, sequence: mark.0 });
        if merged.private.is_empty() && merged.rings.is_empty() && motions.is_empty() {
            return Ok(Vec::new());
        }
        let Some((shared, membership)) = store.shared().zip(self.pipeline.membership.as_ref()) else {
            return store.apply(Commit { stamp, writes: merged.private }).await.map(|()| Vec::new());
        };
        let (mut batch, flags): (Vec<_>, Vec<_>) = motions.into_iter().map(|it| (it.proposal, it.is_accepted)).unzip();
        batch.insert(0, merged);
        let verdicts = shared.judge(stamp, Some(&membership.fence()), &batch).await?;
        let verdicts =
            verdicts.ok_or_else(|| Error::unavailable("this node's lease has ended, and others have taken over"))?;
        flags.iter().zip(verdicts.iter().skip(1)).for_each(|(flag, verdict)| flag.store(*verdict, SeqCst));
        Ok(batch.into_iter().zip(verdicts).skip(1).filter_map(|(it, is_accepted)| is_accepted.then_some(it)).collect())
    }
}

impl Drop for Writer {
    /// Nobody is left waiting if the task is cancelled, as when its runtime shuts down.
    fn drop(&mut self) {
        self.pipeline.fail(Error::unavailable("its writer was stopped"));
    }
}
