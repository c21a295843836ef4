//! A branch as data, which is what a checkpoint stores. The numbers on fields and variants are the store's format.

mod branch;
mod chain;
mod frame;
mod heap;
mod stack;
mod vars;

pub use branch::{Branch, Position, Standing};
pub(crate) use branch::{Cursor, Halt, Halted, Open, Outcome, Reason, Run, Unwind};
pub(crate) use chain::Chain;
pub(crate) use frame::*;
pub(crate) use heap::Shared;
pub use heap::{Heap, Roots, Value};
pub(crate) use stack::Stack;
pub(crate) use vars::Vars;
