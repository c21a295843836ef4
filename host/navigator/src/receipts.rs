//! Calls that do not participate, when the transaction around them is lost.
//!
//! Such a call commits at once, with a receipt. After a conflict or a crash the transaction runs again from a
//! checkpoint that knows nothing of the call, and may take a path that never reaches it. The receipt is what lets it
//! be undone all the same.

use minicbor::{Decode, Encode, bytes::ByteVec, decode};
use sprag_types::{Json, Name};

use crate::{
    Branch, Heap, Key,
    state::{Attempt, Done, Phase, Undoable, What},
    walk::Walk,
};

/// What is stored with the result of a call that does not participate.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Receipt {
    #[n(0)]
    place: Key,
    #[n(1)]
    key: Key,
    /// The keys of the blocks around the call, outermost first.
    #[n(2)]
    blocks: Vec<Key>,
    /// For a call in an `undo`, that run's `undoes`.
    #[n(3)]
    undoes: Option<Key>,
    #[n(4)]
    undo: Option<Packed>,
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

/// A call from a lost transaction that this run of it has not reached, and the blocks around it.
pub(crate) type Stray = (Undoable, Vec<Key>);

impl Branch {
    /// Tells a checkpoint of the calls that were made after it, with their results.
    pub fn recall(&mut self, made: &[(Receipt, Json)]) -> Result<(), decode::Error> {
        let undone: std::collections::BTreeSet<_> = made.iter().filter_map(|(receipt, _)| receipt.undoes).collect();
        let is_undone = |key: Key| undone.contains(&key.for_undo());
        for (Receipt { place, key, blocks, undo, .. }, result) in made {
            let Some(Packed { body, objects, into }) = undo else { continue };
            if !is_undone(*key) {
                let mut heap = Heap::of(objects.iter().map(|(number, row)| (*number, row.to_vec())));
                let (mut undoable, _) = heap.decode::<Undoable>(body)?;
                into.iter().for_each(|into| undoable.run.vars.set(into, result.clone()));
                self.strays.push((undoable, blocks.clone()));
            } else if !is_undone(key.after_undo()) {
                self.unfinished.retain(|attempt| attempt.place != *place);
                self.unfinished.push(Attempt::new(*place, key.after_undo(), Json::NULL, self.frames.top_index()));
            }
        }
        Ok(())
    }

    /// Whether a receipt is still needed at this checkpoint: its call is about to be made, or its block has been
    /// rolled back and may be tried again.
    pub fn needs(&self, receipt: &Receipt) -> bool {
        let is_around = |block: &Key| self.frames.iter().any(|frame| frame.rolled_back.as_ref() == Some(block));
        matches!(&self.frames.top.phase, Phase::Calling(attempt) if attempt.key == receipt.key)
            || (receipt.undo.is_none() && receipt.blocks.first().is_some_and(is_around))
    }
}

impl Walk<'_> {
    /// The receipt for the call that the top frame is about to make.
    pub(crate) fn receipt(&mut self, &Attempt { place, key, .. }: &Attempt) -> Receipt {
        self.branch.strays.retain(|(stray, _)| stray.key != key);
        let blocks = self.branch.frames.from(0).filter(|(_, frame)| frame.savepoint);
        let pack = || {
            let (mut heap, mut body) = (Heap::default(), Vec::new());
            heap.encode(&self.undoable(place, key), &mut body);
            let objects = heap.take_unwritten().into_iter().map(|(number, row)| (number, row.into())).collect();
            Packed { body: body.into(), objects, into: self.step().into.clone() }
        };
        Receipt {
            place,
            key,
            blocks: blocks.map(|(index, _)| self.place_and_key_at(index).1).collect(),
            undoes: self.branch.runs.iter().rev().find_map(|run| run.undoes),
            undo: (!self.step().undo.is_empty()).then(pack),
        }
    }

    /// Counts as done the strays inside a block that is being rolled back, or at a commit, all that are left.
    pub(crate) fn adopt_strays(&mut self, block: Option<Key>) {
        let inside = self.branch.strays.extract_if(.., |(_, blocks)| block.is_none_or(|block| blocks.contains(&block)));
        self.branch
            .done
            .extend(inside.map(|(stray, _)| Done { tick: self.env.tick, what: What::Undoable(stray.into()) }));
    }
}
