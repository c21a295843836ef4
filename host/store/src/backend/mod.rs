//! The back ends, and what those that run in this process share.

mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod redb;

pub use self::memory::{Faults, MemoryStore};
#[cfg(feature = "postgres")]
pub use self::postgres::PostgresStore;
pub use self::redb::{PowerCutDisk, RedbStore};
use crate::{Check, Digest, Limit, Range, Row};

/// Whether every check holds of the rows that `scan` finds.
fn checks_hold<E>(checks: &[Check], scan: impl Fn(&Range, Limit) -> Result<Vec<Row>, E>) -> Result<bool, E> {
    for check in checks {
        let holds = match check {
            Check::Key(key, stamp) => {
                let only = Range { start: key.clone(), end: None }.through(key, false);
                scan(&only, Limit::rows(1))?.first().map(|row| row.stamp) == *stamp
            }
            Check::Range(range, digest) => Digest::of(&scan(range, Limit::rows(usize::MAX))?) == *digest,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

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
