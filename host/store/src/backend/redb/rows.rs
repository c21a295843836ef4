//! The table of rows. Each value is stored after its stamp.

use std::ops::Bound;

use bytes::Bytes;
use redb::{ReadableTable, StorageError, Table, TableDefinition};

use crate::backend::take;
use crate::range::directed;
use crate::{Commit, Limit, Range, Row, Stamp, Write};

type Slice = &'static [u8];

pub const ROWS: TableDefinition<Slice, Slice> = TableDefinition::new("sprag.rows");

/// One row that is already there sends only this many the slow way.
const MAX_RUN: usize = 64;

pub type View = redb::ReadOnlyTable<Slice, Slice>;

pub fn get(table: &View, key: &[u8]) -> Result<Option<Row>, StorageError> {
    table.get(key)?.map(|stored| row(key, stored.value())).transpose()
}

pub fn scan(table: &impl ReadableTable<Slice, Slice>, range: &Range, limit: Limit) -> Result<Vec<Row>, StorageError> {
    let entries = directed(table.range(range.bounds())?, limit.reverse);
    take(entries.map(|entry| entry.and_then(|(key, stored)| row(key.value(), stored.value()))), limit)
}

fn row(key: &[u8], stored: &[u8]) -> Result<Row, StorageError> {
    let (stamp, value) = Stamp::split(stored).ok_or_else(|| StorageError::Corrupted("a row has no stamp".into()))?;
    Ok(Row { key: Bytes::copy_from_slice(key), value: Bytes::copy_from_slice(value), stamp })
}

pub fn write(table: &mut Table<Slice, Slice>, commit: &Commit) -> Result<(), redb::Error> {
    let mut buffer = commit.stamp.to_bytes().to_vec();
    // A key's first byte tends to name its kind, and each kind is appended at a place of its own.
    let follows = |a: &Write, b: &Write| {
        a.value.is_some() && b.value.is_some() && a.key < b.key && a.key.first() == b.key.first()
    };
    for run in commit.writes.chunk_by(follows).flat_map(|run| run.chunks(MAX_RUN)) {
        match run {
            // New neighbours go in through a cursor, which descends the tree once and fills its pages.
            [first, _, .., last] if table.range(&first.key[..]..=&last.key[..])?.next().is_none() => {
                let mut cursor = table.lower_bound_mut(Bound::Included(&first.key[..]))?;
                for Write { key, value } in run {
                    cursor.insert_before(&key[..], stamped(&mut buffer, value.as_deref().unwrap_or_default()))?;
                }
                cursor.close()?;
            }
            _ => {
                for Write { key, value } in run {
                    match value {
                        Some(value) => table.insert(&key[..], stamped(&mut buffer, value))?,
                        None => table.remove(&key[..])?,
                    };
                }
            }
        }
    }
    Ok(())
}

/// Puts `value` after the stamp that `buffer` begins with.
fn stamped<'a>(buffer: &'a mut Vec<u8>, value: &[u8]) -> &'a [u8] {
    buffer.truncate(Stamp::LEN);
    buffer.extend_from_slice(value);
    buffer
}
