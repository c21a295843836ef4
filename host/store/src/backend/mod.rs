//! The back ends, and what those that run in this process share.

mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod redb;

pub use self::memory::{Faults, MemoryStore};
#[cfg(feature = "postgres")]
pub use self::postgres::PostgresStore;
pub use self::redb::{PowerCutDisk, RedbStore};
use crate::{Limit, Row};

/// Takes from `rows` until `limit` is reached.
fn take<E>(mut rows: impl Iterator<Item = Result<Row, E>>, limit: Limit) -> Result<Vec<Row>, E> {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    while !limit.is_reached(taken.len(), bytes) {
        let Some(row) = rows.next().transpose()? else { break };
        bytes += row.size();
        taken.push(row);
    }
    Ok(taken)
}
