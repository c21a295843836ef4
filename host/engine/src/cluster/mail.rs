//! What nodes say to each other, as JSON. Mail is lost only with a node, and the steward then sweeps.

use std::{
    collections::BTreeMap,
    mem::discriminant,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use sprag_types::{Actor, Name};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error, Event, Instance,
    error::Result,
    instance::Operation,
    node::Node,
    owner::{Answer, Change, Letter, Seen, Until, Watcher},
    serial::Serial,
};

/// How long a deployment or a revocation waits for a node that is silent. That one's memory of tokens lasts no longer.
const REFRESH_PATIENCE: Duration = Duration::from_secs(2);
/// Before a caller is passed on again, so that two nodes do not spin while an instance is between them.
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Serialize, Deserialize)]
pub(super) enum Mail {
    Tell(Serial, Word),
    Ask(u64, Question),
    Reply(u64, Reply),
    /// Nobody waits for that reply any more.
    Forget(u64),
    /// There are new timers, broadcasts or cron runs.
    Ring,
    Events(Vec<Event>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Word {
    Look,
    Recover(bool),
    Requeue(Name),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Watch(Serial, Until),
    Operate(Serial, Box<(Operation, Actor)>),
    /// Read again what you remember of the store.
    Refresh,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// With the task that was claimed.
    Instance(Box<Instance>, Option<Serial>),
    /// Its place in [`KINDS`], and its message.
    Error(usize, String),
    /// There is nothing to say: the node has refreshed, or is stopping, or has gone.
    Nothing,
}

const KINDS: [fn(String) -> Error; 10] = [
    Error::Unavailable,
    Error::NotFound,
    Error::Invalid,
    Error::TooLarge,
    Error::Forbidden,
    Error::Refused,
    Error::Damaged,
    Error::Overloaded,
    Error::Gone,
    Error::Failed,
];

impl Reply {
    fn of(seen: Result<Seen>) -> Self {
        match seen {
            Ok(Seen::Instance(instance, _, claimed)) => Self::Instance(instance, claimed),
            Ok(Seen::Taken(_)) | Err(Error::Unavailable(_)) => Self::Nothing,
            Err(error) => {
                let kind = KINDS.iter().position(|kind| discriminant(&kind(String::new())) == discriminant(&error));
                Self::Error(kind.unwrap_or(0), error.to_string())
            }
        }
    }

    fn seen(self) -> Option<Result<Seen>> {
        match self {
            Self::Instance(mut instance, claimed) => {
                // JSON cannot tell an input of `null` from none.
                instance.input.get_or_insert_default();
                Some(Ok(Seen::Instance(instance, Default::default(), claimed)))
            }
            Self::Error(kind, message) => Some(Err(KINDS.get(kind).unwrap_or(&KINDS[0])(message))),
            Self::Nothing => None,
        }
    }
}

/// A question that has been sent. Dropping it takes it back.
struct Asked {
    node: Arc<Node>,
    peer: u32,
    number: u64,
    reply: oneshot::Receiver<Reply>,
}

impl Asked {
    async fn reply(mut self) -> Reply {
        tokio::select! {
            biased;
            reply = &mut self.reply => reply.unwrap_or(Reply::Nothing),
            _ = self.node.departure_of(self.peer) => Reply::Nothing,
            () = self.node.abandoned.cancelled() => Reply::Nothing,
        }
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        if self.node.cluster.asking.lock().remove(&self.number).is_some() {
            self.node.mail(self.peer, &Mail::Forget(self.number));
        }
    }
}

impl Node {
    /// It arrives once all that this node has committed so far is durable.
    pub(super) fn mail(&self, to: u32, mail: &Mail) {
        // If the store is lost, so is the node.
        drop(self.db.members().map(|members| members.send(to, serde_json::to_vec(mail).unwrap_or_default().into())));
    }

    fn put_question(self: &Arc<Self>, peer: u32, question: Question) -> Asked {
        let (number, (answer, reply)) = (self.cluster.questions.fetch_add(1, SeqCst), oneshot::channel());
        self.cluster.asking.lock().insert(number, answer);
        self.mail(peer, &Mail::Ask(number, question));
        Asked { node: self.clone(), peer, number, reply }
    }

    async fn departure_of(&self, peer: u32) -> Result<()> {
        let members = self.members()?;
        loop {
            let board = members.board();
            if !members.has(peer).await? {
                return Ok(());
            }
            members.board_after(&board).await;
        }
    }

    /// Passes letters on to the node that has their instance, or is to have it. They arrive in order.
    pub fn forward(self: &Arc<Self>, peer: u32, instance: Serial, letters: impl IntoIterator<Item = Letter>) {
        let mut has_looked = false;
        for letter in letters {
            let word = match letter {
                Letter::Watch(Watcher { until, answer }) => {
                    let asked = self.put_question(peer, Question::Watch(instance, until));
                    tokio::spawn(self.clone().watch_from_afar(asked, instance, until, answer));
                    continue;
                }
                Letter::Change(Change::Operate(operation), Some(answer)) => {
                    let asked = self.put_question(peer, Question::Operate(instance, operation));
                    let unknown = || Err(Error::Unavailable("the node that has the instance did not answer".into()));
                    tokio::spawn(async move { answer.send(asked.reply().await.seen().unwrap_or_else(unknown)) });
                    continue;
                }
                // It has left this node's queue.
                Letter::Change(_, Some(answer)) => {
                    drop(answer.send(Err(Error::no_instance())));
                    continue;
                }
                Letter::Change(Change::Recover { halted_too }, _) => Word::Recover(halted_too),
                Letter::Change(Change::Requeue(queue), _) => Word::Requeue(queue),
                _ if std::mem::replace(&mut has_looked, true) => continue,
                _ => Word::Look,
            };
            self.tell(peer, &Mail::Tell(instance, word));
        }
    }

    /// Sends mail that has no answer, and that someone else must act on if its node has gone.
    pub(super) fn tell(&self, peer: u32, mail: &Mail) {
        self.mail(peer, mail);
        self.cluster.told.lock().insert(peer);
        if self.db.members().is_some_and(|members| !members.board().members.contains_key(&peer)) {
            self.cluster.sweep.notify_one();
        }
    }

    /// Whether a node has gone that this one has told something, perhaps after the steward had swept up.
    pub(super) fn has_told_the_dead(&self) -> Result<bool> {
        let (board, mut told) = (self.members()?.board(), self.cluster.told.lock());
        Ok(told.extract_if(.., |peer| !board.members.contains_key(peer)).count() > 0)
    }

    async fn watch_from_afar(self: Arc<Self>, asked: Asked, instance: Serial, mut until: Until, mut answer: Answer) {
        let reply = tokio::select! {
            biased;
            reply = asked.reply() => reply,
            () = answer.closed() => return,
            // This node is about to close its connections.
            _ = self.shared.stop.outcome(), if until != Until::Now => {
                until = Until::Now;
                Reply::Nothing
            }
        };
        match reply.seen() {
            Some(seen) => drop(answer.send(seen)),
            None => {
                tokio::time::sleep(PAUSE).await;
                self.post(instance, Letter::Watch(Watcher { until, answer }));
            }
        }
    }

    /// Has the other nodes read the newest version, the tokens and this node's note again, and waits until they have.
    pub async fn refresh_peers(self: &Arc<Self>) -> Result<()> {
        let Some(members) = self.db.members() else { return Ok(()) };
        let others = Vec::from_iter(members.read().await?.members.keys().copied().filter(|id| *id != members.id()));
        let replies = others.into_iter().map(|peer| self.put_question(peer, Question::Refresh).reply());
        drop(tokio::time::timeout(REFRESH_PATIENCE, join_all(Vec::from_iter(replies))).await);
        Ok(())
    }

    async fn refresh(&self) -> Result<()> {
        self.shared.tokens.clear();
        self.follow(&*self.members()?.read().await?);
        self.shared.versions.refresh(self).await
    }

    /// Its letter is posted at once, so that it keeps its place among the sender's others.
    fn answer(self: &Arc<Self>, question: Question) -> impl Future<Output = Reply> + use<> {
        let ((answer, answered), node) = (oneshot::channel(), self.clone());
        let is_refresh = matches!(question, Question::Refresh);
        let waits = matches!(question, Question::Watch(_, until) if until != Until::Now);
        match question {
            Question::Watch(instance, until) => self.post(instance, Letter::Watch(Watcher { until, answer })),
            Question::Operate(instance, it) => self.post(instance, Letter::Change(Change::Operate(it), Some(answer))),
            Question::Refresh => {}
        }
        async move {
            if is_refresh {
                drop(node.refresh().await);
            }
            match answered.await.map_or(Reply::Nothing, Reply::of) {
                // Callers here are sent away when this node stops, and that one need not be.
                Reply::Instance(it, _)
                    if waits && node.shared.stop.has_begun() && !it.status.is_settled() && !it.replied =>
                {
                    Reply::Nothing
                }
                reply => reply,
            }
        }
    }
}

pub(super) async fn serve(node: &Arc<Node>) -> Result<()> {
    let members = node.members()?;
    let (mut answering, mut tidy_at) = (BTreeMap::<(u32, u64), AbortOnDropHandle<()>>::new(), 0);
    loop {
        let letters = members.receive().await?;
        if answering.len() >= tidy_at {
            let board = members.board();
            let has_gone =
                |peer: &u32| !board.members.contains_key(peer) && board.members.keys().any(|later| later > peer);
            answering.retain(|(asker, _), task| !task.is_finished() && !has_gone(asker));
            tidy_at = 2 * answering.len() + 64;
        }
        for (sender, letter) in letters {
            match serde_json::from_slice(&letter) {
                Ok(Mail::Tell(instance, Word::Look)) => node.post(instance, Letter::Look),
                Ok(Mail::Tell(instance, Word::Recover(halted_too))) => {
                    node.post(instance, Letter::Change(Change::Recover { halted_too }, None))
                }
                Ok(Mail::Tell(instance, Word::Requeue(queue))) => {
                    node.post(instance, Letter::Change(Change::Requeue(queue), None))
                }
                Ok(Mail::Ask(number, question)) => {
                    let (reply, node) = (node.answer(question), node.clone());
                    let task = tokio::spawn(async move { node.mail(sender, &Mail::Reply(number, reply.await)) });
                    answering.insert((sender, number), AbortOnDropHandle::new(task));
                }
                Ok(Mail::Reply(number, reply)) => {
                    drop(node.cluster.asking.lock().remove(&number).map(|asker| asker.send(reply)))
                }
                Ok(Mail::Forget(number)) => drop(answering.remove(&(sender, number))),
                Ok(Mail::Ring) => node.alarms.ring_all(),
                Ok(Mail::Events(events)) => node.shared.events.publish(events, Default::default()),
                Err(error) => tracing::error!(sender, %error, "another node's mail cannot be read"),
            }
        }
    }
}
