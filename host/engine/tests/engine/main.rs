//! The process language, on a real engine with native activities, a store in memory and paused time.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod archive;
mod branches;
mod clock;
mod cluster;
mod compensation;
mod conflicts;
mod damage;
mod events;
mod faults;
mod keys;
mod limits;
mod messages;
mod migration;
mod operating;
mod persistence;
mod queues;
mod recovery;
mod sessions;
mod soft_stop;
mod starting;
mod steps;
mod sub_processes;
mod tasks;
mod transactions;
mod triggers;
mod world;
