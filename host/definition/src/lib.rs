//! Turns Sprag's process files into checked plans. It does no I/O.

mod catalog;
mod expression;
mod plan;
mod schedule;
mod schema;

pub use catalog::{Catalog, CatalogEntry, Source};
pub use expression::{Scope, Template};
pub use plan::*;
pub use schedule::Schedule;
pub use schema::Schema;
