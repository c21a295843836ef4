//! Coming to rest: the soft stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::Node;
use crate::{
    Completion, Drain, Duty, Error, Event, Phase, SoftStop,
    error::Result,
    owner::{Change, Letter, Spare},
    wake,
};

/// How often a stop looks at the sessions that it waits for.
const GLANCE: Duration = Duration::from_millis(20);

/// How far a stop has got. Queues, owners and admission read it; the navigator never does.
#[derive(Default)]
pub(crate) struct Stop {
    has_begun: AtomicBool,
    state: Mutex<State>,
    /// Cancelled at the time-out.
    overdue: CancellationToken,
    /// Cancelled when nothing is to be spared.
    forced: CancellationToken,
    outcome: OnceCell<Result<()>>,
    over: CancellationToken,
}

#[derive(Default)]
struct State {
    how: Option<(SoftStop, Phase)>,
    /// What becomes of an instance that needs a place in its queue.
    drain: Option<Drain>,
}

impl Stop {
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(SeqCst)
    }

    pub fn progress(&self) -> Option<(SoftStop, Phase)> {
        self.state.lock().how.clone()
    }

    pub fn drain(&self) -> Option<Drain> {
        self.has_begun().then(|| self.state.lock().drain).flatten()
    }

    pub fn force(&self) {
        self.forced.cancel();
        self.overdue.cancel();
    }

    pub async fn outcome(&self) -> Result<()> {
        self.over.cancelled().await;
        self.outcome.get().cloned().unwrap_or(Ok(()))
    }
}

impl Node {
    pub async fn idle(&self, horizon: Duration) -> Result<()> {
        let until = self.now() + horizon;
        while self.runs_instances() && !self.background.is_cancelled() {
            self.workload.idle().await;
            let next = wake::next_due(self, until).await?.filter(|_| self.shared.duty() > Duty::Asked);
            match next {
                None if self.workload.is_idle() => break,
                None => {}
                Some(due) => {
                    tokio::time::sleep(
                        due.since(self.now()).clamp(Duration::from_millis(1), Duration::from_millis(200)),
                    )
                    .await
                }
            }
        }
        Ok(())
    }

    /// Begins a stop. If one is under way, only an earlier time-out counts, and not finishing sessions.
    pub fn begin_stop(self: &Arc<Self>, how: SoftStop) {
        let (stop, node, timeout) = (&self.shared.stop, self.clone(), how.timeout);
        let (over, overdue) = (stop.over.clone(), stop.overdue.clone());
        tokio::spawn(async move {
            over.run_until_cancelled(tokio::time::sleep(timeout)).await;
            overdue.cancel();
        });
        let mut state = stop.state.lock();
        if stop.has_begun.swap(true, SeqCst) {
            state.how.iter_mut().for_each(|(first, _)| first.finish_sessions &= how.finish_sessions);
            return;
        }
        state.how = Some((how.clone(), Phase::Refusing));
        drop(state);
        self.tell_of(Phase::Refusing);
        self.background.cancel();
        tokio::spawn(async move {
            let lost =
                || Err(Error::Unavailable("the store was lost, so the next start recovers as after a crash".into()));
            let outcome = node.abandoned.run_until_cancelled(node.stop(&how)).await.unwrap_or_else(lost);
            node.enter(Phase::Stopped);
            drop(node.shared.stop.outcome.set(outcome));
            node.shared.stop.over.cancel();
        });
    }

    fn enter(&self, new: Phase) {
        let mut state = self.shared.stop.state.lock();
        if state.how.as_mut().is_some_and(|(_, phase)| std::mem::replace(phase, new) != new) {
            drop(state);
            self.tell_of(new);
        }
    }

    fn tell_of(&self, phase: Phase) {
        self.announce_soon();
        tracing::info!(%phase, "soft stop");
        self.shared.events.publish([Event::Node { phase }], Default::default());
    }

    async fn stop(&self, how: &SoftStop) -> Result<()> {
        if !self.runs_instances() {
            return Ok(());
        }
        let Stop { state, overdue, forced, .. } = &self.shared.stop;
        let with_sessions = async {
            overdue.run_until_cancelled(self.wind_down(how)).await;
            self.enter(Phase::Finishing);
            self.close_queues(Some(Completion::FinishStep));
            state.lock().drain = Some(Drain::All);
            let finishes_sessions = || self.shared.stop.progress().is_some_and(|(how, _)| how.finish_sessions);
            if finishes_sessions() && self.sessions.are_awaited() {
                let instances =
                    Vec::from_iter(self.sessions.all().iter().take(20).map(|it| it.origin.identity.id.clone()));
                tracing::warn!(
                    ?instances,
                    "the time-out is past, and the stop waits for open sessions unless it is forced"
                );
                let finishing = async {
                    self.cut_short(Spare::Sessions).await;
                    self.rest(finishes_sessions).await;
                };
                forced.run_until_cancelled(finishing).await;
            }
        };
        tokio::select! {
            biased;
            () = with_sessions => {}
            Err(error) = self.keep_sessions_going() => return Err(error),
        }
        self.runs_instances.store(false, SeqCst);
        // An instance that finishes its outside call can wake or start others, which then need storing too.
        for _ in 0..2 {
            if forced.run_until_cancelled(self.cut_short(Spare::Marked)).await.is_none() {
                self.cut_short(Spare::Nothing).await;
            }
        }
        Ok(self.db.durable(self.db.mark()).await?)
    }

    /// The second to fourth phases, however long they take.
    async fn wind_down(&self, how: &SoftStop) {
        self.close_queues(Some(how.completion));
        self.enter(Phase::Blocking);
        self.workload.idle().await;

        self.enter(Phase::Draining);
        let drain = if how.completion == Completion::FinishProcess { how.drain } else { Drain::All };
        self.shared.stop.state.lock().drain = Some(drain);
        for instance in self.queues.all().flat_map(|queue| self.queues.waiting(queue)) {
            self.post(instance, Letter::Change(Change::Dequeue(drain), None));
            self.workload.room().await;
        }
        self.workload.idle().await;

        self.enter(Phase::Finishing);
        // With `all`, only sessions are left, and their instances are to go no further than the policy says.
        if drain != Drain::All {
            self.close_queues(None);
        }
        self.rest(|| true).await;
    }

    /// Returns when nothing runs, and no session can go on or is to be waited for.
    async fn rest(&self, finishes_sessions: impl Fn() -> bool) {
        loop {
            self.workload.idle().await;
            if !(self.sessions.are_awaited() && finishes_sessions()) {
                return;
            }
            tokio::time::sleep(GLANCE).await;
        }
    }

    /// Ends the waits of open sessions as they fall due, since the node's timers have stopped.
    async fn keep_sessions_going(&self) -> Result<()> {
        loop {
            tokio::time::sleep(GLANCE).await;
            wake::end_session_waits(self).await?;
        }
    }

    /// Interrupts and drains every instance that is not at rest in the store.
    async fn cut_short(&self, spare: Spare) {
        let mut instances = self.residents.unsettled();
        instances.extend(self.queues.all().flat_map(|queue| self.queues.waiting(queue)));
        for instance in instances {
            self.post(instance, Letter::Change(Change::Stop(spare), None));
            self.workload.room().await;
        }
        self.workload.idle().await;
    }
}
