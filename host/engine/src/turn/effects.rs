//! What a transaction has done besides writing state.

use sprag_navigator::{Awaiting, Item, Op};
use sprag_store::Txn;

use crate::{Event, instance::Entries, wake::Delivery};

#[derive(Default)]
pub(crate) struct Effects {
    pub history: Entries,
    pub outbox: Vec<Item>,
    /// A message that came for a branch which has ended instead.
    pub untaken: Option<Box<Delivery>>,
    /// The end of a task that the branch has withdrawn.
    pub withdrawn: Option<Box<Event>>,
    outbox_bytes: usize,
    savepoints: Vec<Savepoint>,
}

struct Savepoint {
    history_bytes: usize,
    outbox_len: usize,
    outbox_bytes: usize,
}

impl Effects {
    /// Takes the navigator's operations. `overran` says that the transaction is past a limit.
    pub fn apply(&mut self, ops: &mut Vec<Op>, txn: &mut Txn, overran: bool) {
        for op in ops.drain(..) {
            match op {
                Op::History(entry) => self.history.push(&entry),
                Op::Outbox(item) => {
                    self.outbox_bytes += weigh(&item);
                    self.outbox.push(item);
                }
                Op::Savepoint => {
                    txn.savepoint();
                    let (history_bytes, outbox_len) = (self.history.size(), self.outbox.len());
                    self.savepoints.push(Savepoint { history_bytes, outbox_len, outbox_bytes: self.outbox_bytes });
                }
                Op::Release => {
                    txn.release();
                    self.savepoints.pop();
                }
                Op::Rollback => {
                    txn.rollback();
                    let Some(savepoint) = self.savepoints.pop() else { continue };
                    self.history.roll_back(savepoint.history_bytes, overran);
                    self.outbox.truncate(savepoint.outbox_len);
                    self.outbox_bytes = savepoint.outbox_bytes;
                }
            }
        }
    }

    /// Roughly what they will write.
    pub fn size(&self) -> usize {
        self.history.size() + self.outbox_bytes
    }
}

fn weigh(item: &Item) -> usize {
    const OVERHEAD: usize = 128;
    match item {
        Item::Publish(message) => OVERHEAD + message.data.size(),
        Item::Notify(notice) => (OVERHEAD + notice.title.len() + notice.data.size()).saturating_mul(notice.to.len()),
        Item::Start(launch) => OVERHEAD + launch.input.size(),
        Item::Arm(wait) if let Awaiting::NewChild(launch) = &wait.on => OVERHEAD + launch.input.size(),
        Item::Reply(value) => value.size(),
        Item::Cancel(_) | Item::Dismiss(_) | Item::Fork(_) | Item::Arm(_) => OVERHEAD,
    }
}
