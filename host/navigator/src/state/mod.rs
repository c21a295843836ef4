//! A branch as data, which is what a checkpoint stores. The numbers on fields and variants are the store's format.

mod branch;
mod chain;
mod cursor;
mod frame;
mod heap;
mod stack;
mod vars;

pub use branch::Branch;
pub(crate) use branch::Run;
pub(crate) use chain::Chain;
pub(crate) use cursor::{Cursor, Halt, Halted, Open, Outcome, Reason, Unwind};
pub(crate) use frame::*;
pub(crate) use heap::Shared;
pub use heap::{Heap, Roots, Value};
pub(crate) use stack::Stack;
pub(crate) use vars::{Touched, Vars};
