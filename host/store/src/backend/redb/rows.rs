//! The table of rows. Each value is stored after its stamp.

use bytes::Bytes;
use redb::{ReadableTable, StorageError, Table, TableDefinition};

use crate::backend::take;
use crate::range::directed;
use crate::{Commit, Limit, Range, Row, Stamp, Write};

type Slice = &'static [u8];

pub const ROWS: TableDefinition<Slice, Slice> = TableDefinition::new("sprag.rows");

pub type Snapshot = redb::ReadOnlyTable<Slice, Slice>;

pub fn get(table: &Snapshot, key: &[u8]) -> Result<Option<Row>, StorageError> {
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
    let mut stored = commit.stamp.to_bytes().to_vec();
    for Write { key, value } in &commit.writes {
        match value {
            Some(value) => {
                stored.truncate(Stamp::LEN);
                stored.extend_from_slice(value);
                table.insert(&key[..], &stored[..])?
            }
            None => table.remove(&key[..])?,
        };
    }
    Ok(())
}
