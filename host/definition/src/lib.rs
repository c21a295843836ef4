//! Turns Sprag's process files into checked plans. It does no I/O.
//!
//! [`compile`] reads each file into a tree that knows its places (`document`), lowers that to a draft of a plan
//! (`lower`), and settles the drafts' variables, modes and boundaries together (`check`).

mod catalog;
mod check;
mod compile;
mod data;
mod diagnostic;
mod document;
mod draft;
mod editors;
mod expression;
mod lower;
mod outline;
mod plan;
mod schedule;
mod schema;
mod scoping;
mod script;
mod wording;

pub use catalog::{Catalog, CatalogEntry, Source};
pub use compile::{Compiled, compile};
pub use data::Data;
pub use diagnostic::{Diagnostic, Severity};
pub use editors::process_schema;
pub use expression::{Scope, SyntaxError, Template, Use};
pub use outline::{Outline, OutlineItem, PartKind, outline};
pub use plan::*;
pub use schedule::Schedule;
pub use schema::{Schema, Violation};
pub use scoping::{Area, Scoping};
pub use script::Script;
