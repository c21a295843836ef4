//! The sandbox, with real components.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cache;
mod calls;
mod conformance;
mod docs;
mod faults;
mod files;
mod grants;
mod loading;
mod memory;
mod outbound;
mod output;
mod raw;
mod scheduling;
mod secrets;
mod shop;
mod support;
