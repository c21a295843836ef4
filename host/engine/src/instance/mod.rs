//! An instance as data, and as rows.
//!
//! Most instances are one row, the *head*, which every commit rewrites: the record, the first branch and the latest
//! history. Forked branches, large values and older history have rows of their own, written when they change.

mod branches;
mod ending;
mod history;
mod load;
mod operations;
mod outbox;
mod record;
mod save;
mod storing;
mod view;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use branches::{Armed, Branches, Cue, ROOT, Slot};
pub use history::HistoryItem;
pub(crate) use history::{Entries, read_history};
pub(crate) use load::{Head, find};
pub(crate) use operations::{Draft, Operation};
pub use record::Status;
pub(crate) use record::*;
pub(crate) use save::Edit;
use sprag_definition::{Mode, Process};
use sprag_navigator::{Branch, Env, Heap, Identity, Key, Roots, Value};
use sprag_store::Mark;
use sprag_types::{Json, Name};
pub(crate) use storing::delete_under;
use tracing::Span;
pub use view::{Active, ActiveState, Instance, Summary};

use crate::{
    error::Result,
    node::{Node, Reservation, Sessions, Work},
    owner::Watcher,
    rows::{Medium, RowKey, Table},
    serial::Serial,
    versions::Version,
    wake::{Holder, WaitId},
};

/// An instance in memory, as of its last commit.
pub(crate) struct Loaded {
    pub serial: Serial,
    pub origin: Arc<Origin>,
    pub version: Arc<Version>,
    pub record: Record,
    pub values: Values,
    pub branches: Branches,
    /// Everything that it rests on is durable once this is.
    pub mark: Mark,
    pub watchers: Vec<Watcher>,
    /// On its id, until it has rows.
    pub reservation: Option<Reservation>,
    /// Whether it may have a spot in a queue.
    pub is_queued: bool,
    /// Whether this node of a cluster has the claim to it.
    pub is_claimed: bool,
    /// The dead node from which this one, which runs nothing, has borrowed the claim. Recovery is for the next to take it.
    pub left_by: Option<u32>,
    /// There from its first turn, if its version has a `session` step.
    pub sessions: Option<Arc<Sessions>>,
    /// The span in which it was started, until it first runs.
    pub caller: Span,
    heap: Heap,
    /// What its rows hold; nothing until it has any.
    written: Option<Written>,
}

/// The sections of the head, kept encoded so that a commit encodes only those that it changes.
#[derive(Default)]
struct Written {
    origin: Vec<u8>,
    values: Vec<u8>,
    root: Vec<u8>,
    history: Vec<u8>,
    value_roots: Roots,
    branch_roots: BTreeMap<u64, Roots>,
}

/// What a new instance is made from.
pub(crate) struct Birth {
    pub version: Arc<Version>,
    pub process: Arc<Process>,
    pub input: Json,
    pub id: Option<Name>,
    pub started_by: Option<Name>,
    pub trigger: Json,
    pub lock: Option<Lock>,
    pub parent: Option<Parent>,
    pub traceparent: Option<Name>,
    /// The instance whose open session may be waiting for it.
    pub session: Option<Serial>,
}

pub(crate) struct Parent {
    pub id: Name,
    pub wait: WaitId,
    pub depth: u32,
    pub medium: Medium,
    pub holder: Option<Box<Holder>>,
}

impl Birth {
    pub fn new(version: Arc<Version>, process: Arc<Process>, input: Json) -> Self {
        let (id, started_by, trigger, lock, parent, traceparent, session) = Default::default();
        Self { version, process, input, id, started_by, trigger, lock, parent, traceparent, session }
    }
}

impl Loaded {
    /// An instance that has no rows yet.
    pub async fn new(node: &Node, birth: Birth) -> Result<Box<Self>> {
        let Birth { version, process, input, id, started_by, trigger, lock, parent, traceparent, session } = birth;
        let now = node.now();
        let serial = node.shared.serials.next(now);
        // Other nodes could neither find nor wake one that was only in this one's memory.
        let medium = if node.is_in_cluster() { Medium::Disk } else { Medium::of(process.persistence) };
        let medium = parent.as_ref().map_or(medium, |parent| parent.medium);
        let seed = match &id {
            // It may call out before it is durable, and a repeated start must then use the same keys.
            Some(id) if medium == Medium::Memory || (process.mode == Mode::Stateful && !process.commits_start) => {
                node.realm().await?.with(id.as_str()).with(process.name.as_str()).with_value(&input)
            }
            _ => Key(serial.0),
        };
        let depth = parent.as_ref().map_or(0, |parent| parent.depth);
        let identity = Identity { id: id.unwrap_or_else(|| serial.name()), seed, started_by, trigger, depth };
        session.into_iter().for_each(|holder| node.sessions.note_helper(holder, serial));
        let holder = match &lock {
            Some(Lock::Key(address)) => {
                Some(Holder { instance: serial, process: process.name.clone(), address: address.clone() }.into())
            }
            _ => parent.as_ref().and_then(|parent| parent.holder.clone()),
        };
        let (parent, parent_wait) = parent.map(|parent| (parent.id, parent.wait)).unzip();
        let origin = Origin {
            identity,
            process: process.name.clone(),
            started_at: now,
            parent,
            lock,
            session,
            traceparent,
            holder,
        };
        let record = Record { parent_wait, ..Record::new(version.id, process.mode, medium, now) };
        let mut branches = Branches::default();
        branches.replace(ROOT, Some(Slot::new(Branch::start(process.name.clone(), input.clone()), None)));
        let values = Values { input: Value(input), output: None, reply: None };
        let (mark, watchers, reservation, heap, written) = Default::default();
        Ok(Box::new(Self {
            serial,
            origin: origin.into(),
            version,
            record,
            values,
            branches,
            mark,
            watchers,
            reservation,
            is_queued: false,
            is_claimed: false,
            left_by: None,
            sessions: None,
            caller: Span::none(),
            heap,
            written,
        }))
    }

    /// Creates an instance in someone else's transaction, unless its id is taken.
    pub async fn create(work: &mut Work<'_>, birth: Birth) -> Result<Serial> {
        if let Some(id) = &birth.id
            && let Some(existing) = find(&mut work.txn, id).await?
        {
            return Ok(existing);
        }
        let mut instance =
            Self::new(work.node, Birth { traceparent: work.traceparent.clone(), session: work.session, ..birth })
                .await?;
        work.news.births.push(instance.origin.process.clone());
        instance.write_first(work);
        work.news.letters.push((instance.serial, crate::owner::Letter::Orders));
        Ok(instance.serial)
    }

    pub fn id(&self) -> &Name {
        &self.origin.identity.id
    }

    /// Whether its id has a row of its own, as it is not the serial.
    pub fn has_chosen_id(&self) -> bool {
        Serial::parse(self.id()) != Some(self.serial)
    }

    /// Whether it has rows, so that others can find it.
    pub fn is_recorded(&self) -> bool {
        self.written.is_some()
    }

    /// Whether another node may have changed it since this one had it.
    pub fn may_be_stale(&self, node: &Node) -> bool {
        !self.is_claimed && self.is_recorded() && node.is_in_cluster()
    }

    pub fn has_open_session(&self) -> bool {
        self.sessions.as_ref().is_some_and(|sessions| !sessions.is_empty())
    }

    /// Whether it must stay in memory, as its rows could not bring it back.
    pub fn is_only_in_memory(&self) -> bool {
        self.has_open_session() || (!self.is_recorded() && !self.record.status.has_ended())
    }

    pub fn process(&self) -> Result<&Arc<Process>> {
        self.version.process(&self.origin.process)
    }

    /// Roughly the memory that it takes. A vast fan-out counts for less, or each of its events would load all of it.
    pub fn weight(&self) -> usize {
        self.heap.bytes() + 2048 * (1 + self.branches.len().min(8192))
    }

    /// Whether a commit would delete rows that nothing needs.
    pub fn has_garbage(&self) -> bool {
        self.is_recorded() && !self.heap.garbage().is_empty()
    }
}

impl Origin {
    pub fn env<'a>(&'a self, node: &'a Node) -> Env<'a> {
        let now = node.now();
        let tick = node.shared.serials.tick(now);
        let (limits, full_history) = (node.limits(), node.shared.options.full_history);
        Env { instance: &self.identity, limits, now, tick, overrun: None, sessions: Vec::new(), full_history }
    }

    /// Where the receipts of its calls that did not participate are kept.
    pub fn receipts(&self) -> RowKey {
        Table::Receipts.key().raw(self.identity.seed.0)
    }
}

/// The kinds of row in [`Table::Parts`].
#[derive(Clone, Copy)]
#[repr(u8)]
enum PartKind {
    Branch = b'b',
    Object = b'o',
}

fn part_key(serial: Serial, kind: PartKind, number: u64) -> RowKey {
    Table::Parts.of(serial).raw([kind as u8]).number(number)
}

pub(crate) fn id_key(id: &str) -> RowKey {
    Table::Ids.key().raw(id)
}

/// The start of the index rows for a status, of one process or of all.
pub(crate) fn status_index(process: Option<&str>, status: Status) -> RowKey {
    process.map_or_else(|| Table::ByStatus.key(), |process| Table::ByProcess.key().text(process)).raw([status as u8])
}
