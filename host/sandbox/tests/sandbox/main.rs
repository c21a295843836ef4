//! The sandbox, with real components.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cache;
mod calls;
mod docs;
mod faults;
mod grants;
mod loading;
mod memory;
mod output;
mod raw;
mod scheduling;
mod shop;
mod support;
