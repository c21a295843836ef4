//! The library through its public interface, with real components and store files.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod components;
mod config;
mod files;
mod grants;
mod installing;
mod mail;
mod manual;
mod natives;
mod running;
mod snippets;
mod stores;
mod support;
