//! Expressions, schemas and schedules, through the public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod language;
mod limits;
mod manual;
mod numbers;
mod robustness;
mod schedules;
mod schemas;
mod support;
mod syntax;
