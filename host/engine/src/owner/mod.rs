//! The task that alone changes one instance.
//!
//! It gives its branches turns, commits each as it reaches a boundary, and between those reads its letters. When
//! nothing is left to do it hands the instance back and ends, so that a waiting instance costs no task.

mod boundary;
mod changes;
mod claiming;
mod queueing;
mod watchers;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use changes::{Change, Spare};
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, BoxFuture, abortable},
    stream::FuturesUnordered,
};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, Span};
pub(crate) use watchers::{Answer, Seen, Until, Watcher};

use crate::{
    Error, Status,
    error::Result,
    instance::{Cue, Loaded, ROOT},
    node::{Node, Ticket},
    rows::Medium,
    serial::Serial,
    trace,
    turn::{Guard, Reached, Turn},
    wake::{self, WaitId},
};

/// How many branches of one instance run at once. The rest wait for one of these to reach a boundary.
const TURNS_AT_ONCE: usize = 1024;

pub(crate) enum Letter {
    /// This wait has ended, and its event is in the inbox.
    Woken(WaitId),
    /// The inbox may have orders.
    Orders,
    /// Another node may have put events or orders in the inbox.
    Look,
    /// Its queue has a place for it.
    Called,
    Watch(Watcher),
    /// With whoever wants to know how it went.
    Change(Change, Option<Answer>),
}

pub(crate) enum Source {
    Memory(Box<Loaded>),
    /// With the callers who have been waiting on it.
    Store(Vec<Watcher>),
}

/// A branch's number, and its turn unless that was dropped.
type Ended = (u64, Option<(Box<Turn>, Result<Reached>)>);

/// The means to drop a turn.
struct Handle {
    abort: AbortHandle,
    guard: Arc<Guard>,
    is_spared: bool,
}

struct Owner {
    node: Arc<Node>,
    instance: Box<Loaded>,
    turns: FuturesUnordered<BoxFuture<'static, Ended>>,
    handles: BTreeMap<u64, Handle>,
    ticket: Option<Ticket>,
    /// There from its first turn.
    span: Option<Span>,
    /// Changes that wait until no turn is under way.
    deferred: Vec<(Change, Option<Answer>)>,
    /// Whether the instance stays in memory when the owner ends.
    stays: bool,
    /// The node that is to have the instance, once no turn is under way.
    heir: Option<u32>,
}

pub(crate) async fn run(node: Arc<Node>, serial: Serial, mut source: Source, mut mailbox: UnboundedReceiver<Letter>) {
    let (quit, waiting) = loop {
        let taken = match source {
            Source::Memory(instance) if !instance.may_be_stale(&node) => Ok(Owner::new(&node, instance)),
            source => Box::pin(Owner::take(&node, serial, source)).await,
        };
        source = match async { taken?.serve(&mut mailbox).await }.await {
            Ok(Some(instance)) => Source::Memory(instance),
            Ok(None) => return node.make_room(),
            Err(ending) => break ending,
        };
    };
    Box::pin(see_off(node, serial, quit, waiting, mailbox)).await;
}

/// Deals with those who wait on an instance that this node does not have, and with the letters for it.
async fn see_off(
    node: Arc<Node>,
    serial: Serial,
    quit: Quit,
    waiting: Vec<Watcher>,
    mut mailbox: UnboundedReceiver<Letter>,
) {
    if let Quit::Error(error) = &quit {
        if let Error::Damaged(_) = error {
            tracing::error!(instance = %serial, %error, "an instance cannot be run");
        }
        drop(claiming::release_if_held(&node, serial).await);
    }
    node.leave_queues(serial, None);
    node.residents.forget(serial);
    mailbox.close();
    let letters = waiting.into_iter().map(Letter::Watch).chain(std::iter::from_fn(|| mailbox.try_recv().ok()));
    let answer = match quit {
        Quit::Elsewhere(peer) => return node.forward(peer, serial, letters),
        Quit::HandedOver(peer) => return node.forward(peer, serial, [Letter::Look].into_iter().chain(letters)),
        Quit::Taken(serial) => Ok(Seen::Taken(serial)),
        Quit::Error(error) => Err(error),
    };
    for letter in letters {
        if let Letter::Watch(Watcher { answer: to, .. }) | Letter::Change(_, Some(to)) = letter {
            drop(to.send(answer.clone()));
        }
    }
    // Only now, so that it finds the order behind every letter that has just been dropped.
    if matches!(answer, Err(Error::NotFound(_))) {
        drop(wake::refuse_orders(&node, serial).await);
    }
}

/// Why an owner has ended, and the callers who were waiting on it.
type Ending = (Quit, Vec<Watcher>);

/// Why an owner gives up its instance.
enum Quit {
    /// The instance never came to be, as this one has its id.
    Taken(Serial),
    /// This node has it, or should.
    Elsewhere(u32),
    HandedOver(u32),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Quit {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Owner {
    fn new(node: &Arc<Node>, instance: Box<Loaded>) -> Self {
        let (turns, handles, ticket, span, deferred) = Default::default();
        Self { node: node.clone(), instance, turns, handles, ticket, span, deferred, stays: true, heir: None }
    }

    /// Works until the instance is handed back. It returns the instance if a letter comes just as that happens.
    async fn serve(mut self, mailbox: &mut UnboundedReceiver<Letter>) -> Result<Option<Box<Loaded>>, Ending> {
        loop {
            let mut worked = self.work(mailbox).await;
            if worked.is_ok() && !mailbox.is_empty() {
                continue;
            } else if worked.is_ok() && self.instance.is_claimed {
                worked = Box::pin(self.release_unless_needed()).await;
            }
            if let Err(quit) = worked {
                return Err((quit, self.instance.watchers));
            }
            let record = &self.instance.record;
            let is_worth_keeping = !record.status.is_final() || record.medium == Medium::Memory;
            let keep =
                self.instance.is_only_in_memory() || (self.stays && self.instance.is_recorded() && is_worth_keeping);
            match self.node.residents.retire(self.instance, mailbox, keep) {
                Some(instance) if !instance.may_be_stale(&self.node) => self.instance = instance,
                retired => return Ok(retired),
            }
        }
    }

    /// Returns when there is nothing to do.
    async fn work(&mut self, mailbox: &mut UnboundedReceiver<Letter>) -> Result<(), Quit> {
        loop {
            // Letters go first, so that no turn starts which one of them would have held back.
            for _ in 0..mailbox.len() {
                let Ok(letter) = mailbox.try_recv() else { break };
                Box::pin(self.read(letter)).await?;
            }
            if self.turns.is_empty() {
                for (change, answer) in std::mem::take(&mut self.deferred) {
                    Box::pin(self.read(Letter::Change(change, answer))).await?;
                }
            }
            self.start_turns()?;
            self.report_sessions();
            if self.turns.is_empty() {
                self.ticket = None;
                if !self.deferred.is_empty() {
                    continue;
                }
                if self.is_untidy() {
                    Box::pin(self.change(&Change::Nothing)).await?;
                    continue;
                }
                self.answer_watchers();
                return Ok(());
            }
            self.answer_watchers();
            tokio::select! {
                biased;
                letter = mailbox.recv() => Box::pin(self.read(letter.ok_or_else(Error::stopping)?)).await?,
                Some((number, ended)) = self.turns.next() => self.end_turn(number, ended).await?,
            }
        }
    }

    async fn read(&mut self, letter: Letter) -> Result<(), Quit> {
        match letter {
            Letter::Woken(wait) => self.instance.branches.wake(wait.branch, wait.commit),
            Letter::Orders => self.obey_orders().await?,
            Letter::Look => {
                // An order that comes with an event goes first, so it is read second.
                let ended = WaitId::ended(&self.node.db, self.instance.serial).await?;
                self.obey_orders().await?;
                self.instance.branches.wake_in_order(ended.into_iter().map(|wait| (wait.branch, wait.commit)));
            }
            Letter::Called => self.instance.is_queued = true,
            Letter::Watch(watcher) => self.watch(watcher).await?,
            Letter::Change(change, answer) => self.take_change(change, answer).await?,
        }
        Ok(())
    }

    /// Whether an instance with nothing to do needs a commit: it was never let run and has no rows yet, or its rows
    /// say that it runs, or they hold what nothing needs.
    fn is_untidy(&mut self) -> bool {
        let (status, instance) = (self.instance.derive_status().0, &self.instance);
        if !instance.is_recorded() {
            return !status.has_ended() && !instance.is_queued;
        }
        self.node.runs_instances() && (status != instance.record.status || instance.has_garbage())
    }

    fn start_turns(&mut self) -> Result<()> {
        if !self.has_ticket()? {
            return Ok(());
        }
        while self.turns.len() < TURNS_AT_ONCE
            && let Some((number, cue)) = self.instance.branches.take_next(self.instance.record.cancelling)
        {
            self.new_turn(number, cue).into_iter().for_each(|turn| self.start(turn));
        }
        Ok(())
    }

    fn new_turn(&mut self, number: u64, cue: Cue) -> Option<Box<Turn>> {
        let instance = &mut *self.instance;
        if instance.version.has_sessions && instance.sessions.is_none() {
            instance.sessions = Some(self.node.sessions.for_instance(instance.serial, instance.origin.clone()));
        }
        let caller = std::mem::replace(&mut instance.caller, Span::none());
        let _inside = self.span.get_or_insert_with(|| trace::instance(&instance.origin, &caller)).enter();
        let (running, slot) = (self.ticket.as_ref()?.running.clone(), instance.branches.get(number)?);
        Some(Turn::new(&self.node, instance, running, number, slot, cue))
    }

    /// Runs a turn from its branch's checkpoint.
    fn start(&mut self, mut turn: Box<Turn>) {
        let (number, guard, is_spared) = (turn.number, turn.guard.clone(), turn.is_spared);
        let is_woken = matches!(turn.cue, Cue::Event);
        let Some(checkpoint) = self.instance.branches.get(number).map(|slot| slot.branch.clone()) else { return };
        let (running, abort) = abortable(async move {
            let span = turn.span.clone();
            let reached = turn.run(checkpoint).instrument(span).await;
            (turn, reached)
        });
        let running = running.map(move |ended| (number, ended.ok()));
        // Forked branches get tasks of their own, so that they use every core. Those that events have woken stay
        // here, where they run in the order of their events: in a race, that decides the winner.
        self.turns.push(if number == ROOT || is_woken {
            running.boxed()
        } else {
            AbortOnDropHandle::new(tokio::spawn(running)).map(move |ended| ended.unwrap_or((number, None))).boxed()
        });
        self.handles.insert(number, Handle { abort, guard, is_spared });
        self.instance.branches.in_turn.insert(number);
    }

    /// Whether a branch's turn should be rolled back, if it has done nothing that outlasts a rollback.
    fn is_unwanted(&self, number: u64) -> bool {
        let Loaded { branches, record, .. } = &*self.instance;
        let is_paused = record.hold.is_some() || record.status == Status::Failed || !self.deferred.is_empty();
        is_paused || branches.is_doomed(number, record.cancelling)
    }

    fn drop_unwanted_turns(&mut self) {
        let spares =
            self.deferred.iter().filter_map(|(change, _)| if let Change::Stop(it) = change { Some(*it) } else { None });
        let spare = spares.min();
        for (number, Handle { abort, guard, is_spared }) in &self.handles {
            let is_cut_short = spare.is_some_and(|spare| spare == Spare::Nothing || !is_spared);
            if self.is_unwanted(*number) && (guard.release() || is_cut_short) {
                abort.abort();
            }
        }
    }

    /// Rolls back every turn at once, whatever it has begun.
    fn drop_all_turns(&mut self) {
        (self.turns, self.handles) = Default::default();
        for number in std::mem::take(&mut self.instance.branches.in_turn) {
            self.instance.branches.reconsider(number);
            self.end_sessions_left_by(number);
        }
    }

    fn end_sessions_left_by(&self, number: u64) {
        let Some(sessions) = &self.instance.sessions else { return };
        let named = self.instance.branches.get(number).into_iter().flat_map(|slot| slot.branch.own_sessions());
        sessions.keep_only(number, &named.collect::<Vec<_>>());
    }
}
