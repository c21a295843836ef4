//! History as rows.
//!
//! It is a stream of encoded entries, in which a number marks the commit that those after it belong to. The newest
//! are in the head. When they outgrow it they move to rows of their own, which never change.

use minicbor::{Decoder, data::Type};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_navigator::{Entry, Happening};
use sprag_store::{Db, Limit};
use sprag_types::{Fault, Name, Time};

use super::Head;
use crate::{
    error::Result,
    rows::{self, Table, Tail},
    serial::Serial,
};

/// The most history that the head carries from commit to commit.
const HEAD_BYTES: usize = 768;
/// The size at which a row of history is closed.
const ROW_BYTES: usize = 16 << 10;

/// One thing that happened to an instance.
///
/// See [`Engine::history`](crate::Engine::history) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryItem {
    /// The step, unless it happened to the instance as a whole.
    pub step: Option<Name>,
    /// What happened.
    pub event: Happening,
    /// The attempt at the step, counted from 1.
    pub attempt: u32,
    /// When.
    pub at: Time,
    /// The user who did it.
    pub by: Option<Name>,
    /// The same for all that committed together.
    pub transaction: String,
    /// The index of the innermost loop's iteration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iteration: Option<u64>,
    /// The stateless sub-process that the step is written in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Name>,
    /// The fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// Which arm with no steps a `choice` took, what a faulted activity printed, or what an operator asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The id of the instance that the step has started, or waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<Name>,
}

/// The entries of one transaction. They are encoded as they come, as a loop can make a million.
#[derive(Default)]
pub(crate) struct Entries {
    bytes: Vec<u8>,
    count: u64,
}

impl Entries {
    pub fn push(&mut self, entry: &Entry) {
        rows::append(&mut self.bytes, entry);
        self.count += 1;
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Says of the steps that completed since the entries had this size that they were rolled back. With `forget`
    /// it drops them, which is for a transaction that has grown too large to commit.
    pub fn roll_back(&mut self, size: usize, forget: bool) {
        let later = self.bytes.split_off(size.min(self.bytes.len()));
        let mut decoder = Decoder::new(&later);
        while let Ok(mut entry) = decoder.decode::<Entry>() {
            self.count -= 1;
            if entry.event == Happening::Completed && entry.independent.is_none() {
                entry.event = Happening::RolledBack;
            }
            if !(forget && entry.event == Happening::RolledBack) {
                self.push(&entry);
            }
        }
    }

    /// What the head holds once these follow `recent`, and the rows that move out of it. `len` counts the entries
    /// before these.
    pub(super) fn append_to(&self, recent: &[u8], commit: u64, mut len: u64) -> (Vec<u8>, Vec<(u64, Vec<u8>)>) {
        let mut open = Vec::with_capacity(recent.len() + self.size().min(ROW_BYTES) + 9);
        open.extend_from_slice(recent);
        rows::append(&mut open, &commit);
        if open.len() + self.size() <= HEAD_BYTES {
            open.extend_from_slice(&self.bytes);
            return (open, Vec::new());
        }
        let (mut closed, mut decoder, mut start) = (Vec::new(), Decoder::new(&self.bytes), 0);
        while decoder.skip().is_ok() {
            open.extend_from_slice(&self.bytes[start..decoder.position()]);
            (start, len) = (decoder.position(), len + 1);
            if open.len() >= ROW_BYTES || start == self.size() {
                closed.push((len, std::mem::take(&mut open)));
                rows::append(&mut open, &commit);
            }
        }
        (Vec::new(), closed)
    }
}

impl FromIterator<Entry> for Entries {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|entry| all.push(&entry));
        all
    }
}

/// Up to `limit` items, beginning with the one at index `from`. Fewer come back if they are very large.
pub(crate) async fn read_history(
    db: &Db,
    serial: Serial,
    head: &Head,
    from: u64,
    limit: usize,
) -> Result<Vec<HistoryItem>> {
    let (table, len) = (Table::History.of(serial), head.record.history_len);
    let mut rest = table.range().after(&table.clone().number(from)).before(&table.clone().number(len).raw([0]));
    let (mut items, mut bytes) = (Vec::new(), 0);
    while items.len() < limit && bytes < 8 << 20 {
        let row = db.scan(rest.clone(), Limit::rows(1)).await?.pop();
        let (end, stream) = match &row {
            Some((key, stream)) => (Tail(key).number()?, &stream[..]),
            None => (len, &head.history[..]),
        };
        items.extend(items_of(stream, end, from.saturating_add(items.len() as u64))?);
        bytes += stream.len();
        let Some((key, _)) = row else { break };
        rest = rest.after(&key);
    }
    items.truncate(limit);
    Ok(items)
}

/// The items of a stream that ends at index `end`, without those before index `from`.
fn items_of(stream: &[u8], end: u64, from: u64) -> Result<impl Iterator<Item = HistoryItem>> {
    let (mut decoder, mut commit, mut entries) = (Decoder::new(stream), 0, Vec::new());
    while decoder.position() < stream.len() {
        match decoder.datatype()? {
            Type::Array => entries.push((commit, decoder.decode::<Entry>()?)),
            _ => commit = decoder.u64()?,
        }
    }
    let indexes = end.saturating_sub(entries.len() as u64)..;
    // Whoever reads on after a gap would be given the same items again.
    if indexes.start > from {
        return Err(crate::Error::Damaged("a part of its history is missing".into()));
    }
    Ok(indexes.zip(entries).filter(move |(index, _)| *index >= from).map(|(index, (commit, entry))| {
        let Entry { step, event, attempt, at, iteration, by, process, independent, fault, detail, child } = entry;
        let transaction = independent.map_or_else(|| commit.to_string(), |()| format!("{commit}.{index}"));
        HistoryItem {
            step,
            event,
            attempt,
            at,
            by,
            transaction,
            iteration,
            process,
            fault: fault.map(|f| *f),
            detail,
            child,
        }
    }))
}
