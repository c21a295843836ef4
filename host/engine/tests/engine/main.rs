//! The process language, on a real engine with native activities, a store in memory and paused time.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod branches;
mod compensation;
mod conflicts;
mod faults;
mod keys;
mod limits;
mod messages;
mod migration;
mod operating;
mod persistence;
mod recovery;
mod starting;
mod steps;
mod sub_processes;
mod tasks;
mod transactions;
mod triggers;
mod world;
