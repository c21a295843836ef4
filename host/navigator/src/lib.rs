//! Advances one branch of one instance. It does no I/O and reads no clock.
//!
//! A [`Branch`] is plain data: a stack of the steps that it is inside, and variables. [`advance`] runs it until it
//! needs something from the engine, and says what with [`Next`]; what the open transaction should do meanwhile is
//! left in a list of [`Op`]s. The engine keeps a clone from the last commit, which is all that a conflict or a crash
//! needs.

mod damage;
mod faults;
mod history;
mod keys;
mod migrate;
mod protocol;
mod receipts;
mod redo;
mod repair;
mod scope;
mod standing;
mod state;
mod steps;
mod undo;
mod unwind;
mod walk;

pub use history::{Entry, Happening};
pub use keys::Key;
pub use protocol::*;
pub use receipts::Receipt;
pub use repair::{Action, Refusal, Repair};
pub use standing::{Position, Standing};
pub use state::{Branch, Heap, Roots, Value};
pub use steps::{Snippet, address_text};
pub use walk::advance;
