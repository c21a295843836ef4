//! Process files in, plans and diagnostics out.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod arguments;
mod diagnostics;
mod files;
mod identity;
mod manual;
mod modes;
mod outlines;
mod robustness;
mod steps;
mod support;
mod transactions;
mod variables;
