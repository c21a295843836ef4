//! Calls that do not participate, when the transaction around them is lost.
//!
//! Such a call commits at once, with a receipt. After a conflict or a crash the transaction runs again from a
//! checkpoint that knows nothing of the call, and may take a path that never reaches it. The receipt is what lets it
//! be undone all the same. An outside call leaves one before it begins, as a crash could hide how it ended.

use std::collections::BTreeSet;

use minicbor::{Decode, Encode, bytes::ByteVec, decode};
use sprag_types::{Json, Name};

use crate::{
    Branch, Heap, Key,
    state::{Attempt, Cursor, Done, Phase, Undoable, What},
    walk::Walk,
};

/// What is stored with the result of a call that does not participate.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Receipt {
    #[n(0)]
    key: Key,
    /// The keys of the blocks around the call, outermost first.
    #[n(1)]
    blocks: Vec<Key>,
    /// For a call in an `undo`, that run's `undoes`.
    #[n(2)]
    undoes: Option<Key>,
    #[n(3)]
    undo: Option<Packed>,
}

impl Receipt {
    /// Whether its step has an `undo`.
    pub fn has_undo(&self) -> bool {
        self.undo.is_some()
    }
}

/// An [`Undoable`] with its own heap, as it is not stored by the instance's owner.
#[derive(Clone, Debug, Encode, Decode)]
struct Packed {
    #[n(0)]
    body: ByteVec,
    #[n(1)]
    objects: Vec<(u64, ByteVec)>,
    #[n(2)]
    into: Option<Name>,
}

/// What a branch has been told of the calls in its lost transactions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recalled {
    /// The keys of those that this run has not reached.
    unreached: BTreeSet<Key>,
    /// Those of them that have an `undo`, with the blocks around each.
    strays: Vec<(Undoable, Vec<Key>)>,
    /// The `undoes` of every `undo` that made a call.
    undos: BTreeSet<Key>,
}

impl Recalled {
    /// The key for work that would have this one, had a lost transaction not done and undone it.
    pub(crate) fn unused(&self, mut key: Key) -> Key {
        while !self.undos.is_empty() && self.undos.contains(&key.for_undo()) {
            key = key.with("again");
        }
        key
    }
}

impl Branch {
    /// Tells a checkpoint of the calls that were made after it, with their results.
    pub fn recall(&mut self, made: &[(Receipt, Json)]) -> Result<(), decode::Error> {
        let mut recalled = Recalled {
            unreached: made.iter().map(|(receipt, _)| receipt.key).collect(),
            strays: Vec::new(),
            undos: made.iter().filter_map(|(receipt, _)| receipt.undoes).collect(),
        };
        for (Receipt { key, blocks, undo, .. }, result) in made {
            let Some(Packed { body, objects, into }) = undo.as_ref().filter(|_| recalled.unused(*key) == *key) else {
                continue;
            };
            let mut heap = Heap::of(objects.iter().map(|(number, row)| (*number, row.to_vec())));
            let (mut undoable, _) = heap.decode::<Undoable>(body)?;
            into.iter().for_each(|into| undoable.run.vars.set(into, result.clone()));
            recalled.strays.push((undoable, blocks.clone()));
        }
        self.recalled = recalled;
        Ok(())
    }

    /// Whether a receipt is still needed at this checkpoint: its call is about to be made, the branch has halted
    /// short of it, or its block has been rolled back and may be tried again.
    pub fn needs(&self, receipt: &Receipt) -> bool {
        let is_around = |block: &Key| self.frames.iter().any(|frame| frame.rolled_back.as_ref() == Some(block));
        matches!(&self.frames.top.phase, Phase::Calling(attempt) if attempt.key == receipt.key)
            || (matches!(self.cursor, Cursor::Halted(_)) && self.recalled.unreached.contains(&receipt.key))
            || (receipt.undo.is_none() && receipt.blocks.first().is_some_and(is_around))
    }
}

impl Walk<'_> {
    /// The receipt for the call that the top frame is about to make.
    pub(crate) fn receipt(&mut self, &Attempt { place, key, .. }: &Attempt) -> Receipt {
        if self.branch.recalled.unreached.remove(&key) {
            self.branch.recalled.strays.retain(|(stray, _)| stray.key != key);
        }
        let blocks = self.branch.frames.from(0).filter(|(_, frame)| frame.savepoint);
        let pack = || {
            let (mut heap, mut body) = (Heap::default(), Vec::new());
            heap.encode(&self.undoable(place, key), &mut body);
            let objects = heap.take_unwritten().into_iter().map(|(number, row)| (number, row.into())).collect();
            Packed { body: body.into(), objects, into: self.step().into.clone() }
        };
        Receipt {
            key,
            blocks: blocks.map(|(index, _)| self.place_and_key_at(index).1).collect(),
            undoes: self.branch.runs.iter().rev().find_map(|run| run.undoes),
            undo: (!self.step().undo.is_empty()).then(pack),
        }
    }

    /// Counts as done the strays inside a block that is being rolled back, or all that are left.
    pub(crate) fn adopt_strays(&mut self, block: Option<Key>) {
        let Recalled { unreached, strays, .. } = &mut self.branch.recalled;
        if block.is_none() {
            // Their receipts are about to go, so another try must not take their keys for those of unfinished work.
            self.branch.unfinished.retain(|attempt| attempt.in_doubt || !unreached.contains(&attempt.key));
        }
        for (stray, _) in strays.extract_if(.., |(_, blocks)| block.is_none_or(|block| blocks.contains(&block))) {
            unreached.remove(&stray.key);
            self.branch.done.push(Done { tick: self.env.tick, what: What::Undoable(stray.into()) });
        }
    }
}
