//! Starting an instance.

use std::time::Duration;

use sprag_definition::Mode;
use sprag_types::{Actor, Json, Name};

use super::check_name;
use crate::{
    Engine, Error, Instance, archive,
    error::Result,
    instance::{Birth, Loaded, id_key},
    node::{Node, Reservation},
    owner::{Change, Letter, Seen, Until, Watcher},
    serial::Serial,
    trace, wake,
};

/// How to start an instance.
///
/// See [`Engine::start`] for an example.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// An id of the caller's choosing, which makes the start safe to repeat.
    pub id: Option<Name>,
    /// How long to wait for the instance to reply, end or stop. With zero, it returns once the start is durable.
    pub wait: Duration,
    /// Who starts it.
    pub by: Option<Actor>,
    /// Whether to return at its first task, claimed for `by`. The process needs `start-commit: participates`.
    pub claim: bool,
    /// Whether to go on waiting after a `reply`.
    pub past_reply: bool,
    /// Whether a stateless run keeps a record even though it has no id, as one that a trigger starts does.
    pub record: bool,
    /// The W3C trace context that its spans belong to, after any wait or restart too. Without one, its first span is
    /// a child of the caller's current span.
    pub traceparent: Option<Name>,
}

impl Engine {
    /// Starts an instance of the newest version of a process, and returns it as it is after `how.wait`.
    ///
    /// The same id again returns the same instance; with another process or input, it is refused.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let how = Start { id: Some("q-1".into()), wait: Duration::from_secs(10), ..Start::default() };
    /// let quote = engine.start("quote", Json::of(&json!({ "price": 19.99, "count": 3 }))?, how).await?;
    /// assert_eq!(quote.result::<f64>()?, 59.97);
    /// # }
    /// ```
    pub async fn start(&self, process: &str, input: Json, how: Start) -> Result<Instance> {
        let node = self.node();
        let session = match node.admit() {
            Ok(()) => None,
            // An open session always finishes.
            Err(refusal) => Some(Box::pin(node.session_needing(process)).await.ok_or(refusal)?),
        };
        node.limits().check_value("the input", &input)?;
        how.id.iter().try_for_each(|id| check_name("the id", id))?;
        let until = match how {
            Start { claim: true, .. } => Until::Task,
            Start { past_reply: true, .. } => Until::Settled,
            _ => Until::Replied,
        };
        let seen = match (node.prepare(process, &input, &how, session).await, &how.id) {
            (Ok((instance, first)), _) => {
                let serial = instance.serial;
                node.wait_on(serial, until, how.wait, |watcher| node.launch(instance, first, watcher)).await?
            }
            // A repeat gets its instance, even if the newest version would not take the start.
            (Err(refusal), Some(id)) => match Box::pin(node.find(id)).await {
                Err(Error::NotFound(_)) => return Err(refusal),
                found => Seen::Taken(found?),
            },
            (Err(refusal), None) => return Err(refusal),
        };
        let seen = match (seen, &how.id) {
            (Seen::Taken(serial), Some(id)) => {
                Box::pin(node.repeat(serial, id, process, &input, until, how.wait)).await?
            }
            (seen, _) => seen,
        };
        Ok(Instance { input: None, ..node.show(seen, how.by.as_ref().filter(|_| how.claim)).await? })
    }
}

impl Node {
    async fn session_needing(&self, process: &str) -> Option<Serial> {
        wake::session_awaiting(self, self.latest().await.ok()?.process(process).ok()?).await.ok()?
    }

    /// A new instance, and whether it is to be recorded before its first step.
    async fn prepare(
        &self,
        name: &str,
        input: &Json,
        how: &Start,
        session: Option<Serial>,
    ) -> Result<(Box<Loaded>, bool)> {
        let version = self.latest().await?;
        let process = version.process(name)?.clone();
        process.input.iter().try_for_each(|schema| schema.check("the input", input))?;
        self.admit_to([&process.queue])?;
        let shares_start = process.mode == Mode::Stateful && !process.commits_start;
        if how.claim && !(shares_start && how.by.is_some()) {
            let why = format!(
                "a start can claim a task only for a user, and only if `{name}` has `start-commit: participates`"
            );
            return Err(Error::Invalid(why));
        }
        let reservation = match how.id.as_ref().filter(|_| shares_start) {
            Some(id) => Some(Box::pin(self.reserve(id)).await?),
            None => None,
        };
        let is_recorded_first = match process.mode {
            Mode::Stateless => how.id.is_some() || how.wait.is_zero() || how.record,
            Mode::Stateful => process.commits_start,
        };
        let (id, started_by) = (how.id.clone(), how.by.as_ref().map(|actor| actor.name.clone()));
        let traceparent = trace::checked(how.traceparent.as_ref());
        let mut instance = Loaded::new(
            self,
            Birth { id, started_by, traceparent, session, ..Birth::new(version, process, input.clone()) },
        )
        .await?;
        instance.record.claim =
            how.by.as_ref().filter(|_| how.claim).map(|actor| (actor.clone(), self.now() + how.wait).into());
        (instance.reservation, instance.caller) = (reservation, tracing::Span::current());
        Ok((instance, is_recorded_first))
    }

    async fn reserve(&self, id: &Name) -> Result<Reservation> {
        let mut reservation = self.births.reserve(id).await;
        reservation.2 = self.hold(&id_key(id)).await?;
        match self.find(id).await {
            Ok(_) => Err(Error::Refused(format!("the id {id} is taken"))),
            Err(Error::NotFound(_)) => self.admit().map(|()| reservation),
            Err(error) => Err(error),
        }
    }

    fn launch(&self, mut instance: Box<Loaded>, is_recorded_first: bool, watcher: Watcher) {
        instance.watchers.push(watcher);
        self.adopt(instance, is_recorded_first.then_some(Letter::Change(Change::Nothing, None)));
    }

    async fn repeat(
        &self,
        serial: Serial,
        id: &str,
        process: &str,
        input: &Json,
        until: Until,
        wait: Duration,
    ) -> Result<Seen> {
        let first = match self.watch(serial, Until::Now, Duration::ZERO).await {
            Err(Error::NotFound(_)) => self.once_durable(archive::instance(self, id).await).await?,
            seen => self.show(seen?, None).await?,
        };
        if first.process != process {
            return Err(Error::Refused(format!("the id {id} is taken by an instance of `{}`", first.process)));
        }
        if first.data_gone {
            return Err(archive::gone(id));
        }
        if first.input.as_ref().unwrap_or(&Json::NULL) != input {
            return Err(Error::Refused(format!("the id {id} is taken by an instance with another input")));
        }
        if first.status.has_ended() {
            return Ok(Seen::Instance(first.into(), Default::default(), None));
        }
        self.watch(serial, until, wait).await
    }
}
