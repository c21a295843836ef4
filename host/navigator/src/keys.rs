//! Idempotency keys.
//!
//! A step's *place* is made from the instance, the iterations and sub-processes around the step, and its id. It is
//! not counted out, so a conflict that changes the path leaves it as it was. Its *key* adds how often the steps
//! around it have started over.

use std::fmt;

use minicbor::{Decode, Encode};
use sha2::{Digest, Sha256};
use sprag_types::{Json, Name, View};

use crate::walk::Walk;

/// A name for one piece of work. It prints as a UUID, which is what most providers expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Key(#[cbor(with = "minicbor::bytes")] pub [u8; 16]);

impl Key {
    /// A key that depends on this one and on `more`.
    #[must_use]
    pub fn with(self, more: impl AsRef<[u8]>) -> Self {
        let digest = Sha256::new().chain_update(self.0).chain_update(more).finalize();
        Self(std::array::from_fn(|index| digest[index]))
    }

    /// The same for a value, however it is spelled.
    #[must_use]
    pub fn with_value(self, value: &Json) -> Self {
        match value.view() {
            View::Array(items) => items.iter().fold(self.with("["), Self::with_value).with("]"),
            View::Object(members) => {
                let member = |key: Self, (name, value): (&Name, _)| key.with(name.as_str()).with_value(value);
                members.iter().fold(self.with("{"), member).with([0xff])
            }
            View::String(text) => self.with("\"").with(text),
            View::Number(number) if let Some(exact) = number.to_decimal() => {
                self.with(exact.normalized().to_scientific_notation())
            }
            _ => self.with(&*value.text()),
        }
    }

    /// What the keys of this work's `undo` are derived from.
    pub(crate) fn for_undo(self) -> Self {
        self.with("undo")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        uuid::Builder::from_custom_bytes(self.0).as_uuid().fmt(f)
    }
}

impl Walk<'_> {
    /// The place and key of the top frame's step.
    pub(crate) fn place_and_key(&self) -> (Key, Key) {
        self.place_and_key_at(self.top_index())
    }

    pub(crate) fn place_and_key_at(&self, top: usize) -> (Key, Key) {
        let branch = &*self.branch;
        // The steps of an `undo` belong to the work that they take back, whoever asks for it.
        let undo =
            branch.runs.iter().rev().filter(|run| run.first <= top).find_map(|run| Some((run.undoes?, run.first)));
        let (mut place, from) = undo.unwrap_or((self.env.instance.seed, 0));
        let mut rounds = Vec::new();
        for (index, frame) in branch.frames.from(from).take(top + 1 - from) {
            let calls_process = branch.run_at(index + 1).first == index + 1;
            if index == top || calls_process {
                place = place.with(self.step_at(index).1.name.as_bytes());
            } else if let Some(iteration) = frame.phase.iteration() {
                place = place.with(iteration.to_be_bytes());
            }
            if frame.round > 0 {
                rounds.extend([(index - from) as u32, frame.round].map(u32::to_be_bytes).as_flattened());
            }
        }
        (place, if rounds.is_empty() { place } else { place.with(rounds) })
    }
}
