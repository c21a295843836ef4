//! What passes between the navigator and the engine.

use std::time::Duration;

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_definition::Schema;
use sprag_types::{Fault, Json, Limits, Name, Time};

use crate::{Branch, Entry, Key, Receipt, Snippet};

/// All that the navigator knows of the world during one [`advance`](crate::advance).
pub struct Env<'a> {
    /// The instance that the branch belongs to.
    pub instance: &'a Identity,
    /// The bounds on values and expressions.
    pub limits: &'a Limits,
    /// The time.
    pub now: Time,
    /// Grows with every call, so it orders what different branches do.
    pub tick: u64,
    /// The fault to raise, if the open transaction has grown too large or too old.
    pub overrun: Option<Fault>,
    /// The instance's sessions that are live.
    pub sessions: Vec<SessionId>,
    /// Whether every step leaves history, whatever its setting and its process's mode.
    pub full_history: bool,
}

/// What expressions and keys know of an instance. It never changes.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Identity {
    /// Its id.
    #[n(0)]
    pub id: Name,
    /// What its idempotency keys are derived from.
    #[n(1)]
    pub seed: Key,
    /// The user who started it or its parent.
    #[n(2)]
    pub started_by: Option<Name>,
    /// The value of `trigger`.
    #[n(3)]
    pub trigger: Json,
    /// How many `run` steps lie above it.
    #[n(4)]
    pub depth: u32,
}

impl Identity {
    /// What stands for a secret. It differs between instances, so that the text of an input cannot pass for it.
    pub fn placeholder(&self, secret: &str) -> String {
        format!("sprag-secret-{}", self.seed.with("secret()").with(secret))
    }
}

/// Why a branch is being advanced.
pub enum Input {
    /// It can run.
    Go,
    /// The call that it asked for has ended.
    Returned(Returned),
    /// Its wait has ended.
    Event(Event),
    /// These branches that it forked are over.
    Joined(Vec<Branch>),
    /// The instance is cancelled, or the branch that forked this one wants it to end. Any wait has been withdrawn,
    /// unless this event ended it first.
    Leave(Option<Event>),
}

/// How a call ended.
#[derive(Clone)]
pub struct Returned {
    /// Its result or fault.
    pub result: Result<Json, Fault>,
    /// Whether it was ended from outside, so that nobody knows how far it got.
    pub cut_off: bool,
    /// What it printed.
    pub output: Option<String>,
    /// The request's, as the call left it.
    pub snippet: Option<Box<Snippet>>,
}

impl From<Result<Json, Fault>> for Returned {
    fn from(result: Result<Json, Fault>) -> Self {
        Self { result, cut_off: false, output: None, snippet: None }
    }
}

/// What the engine must do before the branch can go on.
#[derive(Debug)]
pub enum Next {
    /// Make this call, and answer with [`Input::Returned`].
    Call(CallRequest),
    /// Make this session live.
    Open(Opening),
    /// Let this much time pass with the transaction open.
    Sleep(Duration),
    /// Nothing, but other work may run.
    Yield,
    /// Commit. [`Branch::standing`] then tells what the branch needs.
    Commit,
}

/// Names one attempt at a `session` step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(transparent)]
pub struct SessionId(pub(crate) u64);

/// A session that begins.
#[derive(Debug)]
pub struct Opening {
    /// Its number.
    pub id: SessionId,
    /// Its component.
    pub component: Name,
    /// How many steps are around it. The branch's earlier sessions at this depth or more are over.
    pub depth: usize,
}

/// One attempt at a `call`.
#[derive(Debug)]
pub struct CallRequest {
    /// `component.activity`.
    pub activity: Name,
    /// Its input.
    pub input: Json,
    /// For a `snippet`, the variables.
    pub snippet: Option<Box<Snippet>>,
    /// The process that the step is written in.
    pub process: Name,
    /// The step.
    pub step: Name,
    /// Counts from 1.
    pub attempt: u32,
    /// Its idempotency key.
    pub key: Key,
    /// What is left of its time-out and of those around it.
    pub timeout: Option<Duration>,
    /// Whether it runs in a transaction of its own.
    pub independent: bool,
    /// What to store with its result if it does; and before it begins, if it is an outside call with an `undo` that no
    /// checkpoint marks.
    pub receipt: Option<Box<Receipt>>,
    /// The session whose live component it is to use.
    pub session: Option<SessionId>,
    /// Whether cutting it off would leave it for an operator to sort out.
    pub at_most_once: bool,
    /// Whether to commit first, so that a branch restored from that checkpoint knows that the call may have begun.
    pub marked: bool,
}

/// Something that the open transaction does.
#[derive(Debug)]
pub enum Op {
    /// Adds to the instance's history.
    History(Entry),
    /// Takes effect at commit.
    Outbox(Item),
    /// Remembers how state and the outbox are now.
    Savepoint,
    /// Forgets the latest savepoint.
    Release,
    /// Returns to the latest savepoint, and forgets it.
    Rollback,
}

/// Something that takes effect when its transaction commits.
#[derive(Debug)]
pub enum Item {
    /// Publishes a message.
    Publish(Message),
    /// Puts a notice in inboxes.
    Notify(Notice),
    /// Starts an instance on its own.
    Start(Launch),
    /// Cancels the child with this id.
    Cancel(Name),
    /// Tells the completed child with this id that it will never be cancelled.
    Dismiss(Name),
    /// Answers the caller.
    Reply(Json),
    /// Adds a branch under this one.
    Fork(Box<Branch>),
    /// Begins this branch's wait.
    Arm(Wait),
}

/// Where a message goes.
///
/// ```
/// # use sprag_navigator::Address;
/// let shipped = Address { channel: "shipped".into(), key: Some("d-1".into()) };
/// assert_ne!(shipped, Address { channel: "shipped".into(), key: None });
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
pub struct Address {
    /// Its channel.
    #[n(0)]
    pub channel: Name,
    /// Its key, as text.
    #[n(1)]
    pub key: Option<Name>,
}

/// A message to publish.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Message {
    /// Where it goes.
    #[n(0)]
    pub address: Address,
    /// What a repeat is known by.
    #[n(1)]
    pub id: Option<Name>,
    /// Its data.
    #[n(2)]
    pub data: Json,
    /// How long it is kept, and its id remembered.
    #[n(3)]
    pub ttl: Duration,
}

impl Message {
    /// The `ttl` of a message that gives none.
    pub const DEFAULT_TTL: Duration = Duration::from_secs(7 * 24 * 60 * 60);
}

/// What `notify` sends.
#[derive(Clone, Debug)]
pub struct Notice {
    /// The step that sends it.
    pub step: Name,
    /// Users and groups.
    pub to: Vec<Name>,
    /// Its title.
    pub title: String,
    /// Its data.
    pub data: Json,
}

/// An instance to start.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Its id, which is the same whenever the same work is tried again.
    pub id: Name,
    /// Its process.
    pub process: Name,
    /// Its input.
    pub input: Json,
    /// How many `run` steps lie above it.
    pub depth: u32,
}

/// What a branch waits for. Exactly one [`Event`] ends it.
#[derive(Debug)]
pub struct Wait {
    /// When it ends with [`Event::Timer`].
    pub due: Option<Time>,
    /// What else can end it.
    pub on: Awaiting,
}

/// What can end a [`Wait`] before its time.
#[derive(Debug)]
pub enum Awaiting {
    /// A message to any of these addresses, each with the number of its arm.
    Messages(Vec<(u32, Address)>),
    /// An answer to this task.
    Task(Box<NewTask>),
    /// The end of a child, which is started now.
    NewChild(Launch),
    /// The end of the child with this id, which is reprocessed if it has failed.
    Child(Name),
    /// The end of the child with this id, which is cancelled now.
    CancelledChild(Name),
}

/// What a `task` step asks of people.
#[derive(Debug)]
pub struct NewTask {
    /// The step.
    pub step: Name,
    /// Its title.
    pub title: String,
    /// Who may act.
    pub people: Vec<Name>,
    /// Who may not, whatever else they are.
    pub except: Vec<Name>,
    /// Its data.
    pub data: Json,
    /// What the answer must match.
    pub form: Option<Schema>,
    /// When it escalates, and to whom.
    pub escalate: Option<(Time, Vec<Name>)>,
}

/// How a [`Wait`] ended.
#[derive(Clone, Debug, Encode, Decode)]
pub enum Event {
    /// Its time came.
    #[n(0)]
    Timer,
    /// A message came for this arm.
    #[n(1)]
    Message(#[n(0)] u32, #[n(1)] Json),
    /// Someone completed the task.
    #[n(2)]
    Answer {
        /// Who.
        #[n(0)]
        by: Name,
        /// When.
        #[n(1)]
        at: Time,
        /// Their answer.
        #[n(2)]
        data: Json,
    },
    /// The child completed, with this output. The flag tells whether a cancel would find anything in it to undo.
    #[n(3)]
    ChildCompleted(#[n(0)] Json, #[n(1)] bool),
    /// The child failed, and could be reprocessed.
    #[n(4)]
    ChildFailed(#[n(0)] Fault),
    /// The child was cancelled or terminated.
    #[n(5)]
    ChildEnded(#[n(0)] Fault),
}
