//! State, in any bucket.

use sprag_guest::{Bucket, Result, activity, data};

use crate::Raw;

#[data]
pub struct Key {
    bucket: String,
    key: String,
}

/// Returns the value of a key, or null.
#[activity]
pub fn get(Key { bucket, key }: Key) -> Result<Option<Raw>> {
    Bucket::named(bucket).get(&key)
}

#[data]
pub struct Entry {
    bucket: String,
    key: String,
    value: Raw,
}

/// Stores a value.
#[activity]
pub fn set(Entry { bucket, key, value }: Entry) -> Result<()> {
    Bucket::named(bucket).set(&key, &value)
}

/// Removes a key.
#[activity]
pub fn delete(Key { bucket, key }: Key) {
    Bucket::<Raw>::named(bucket).delete(&key);
}

#[data]
pub struct Range {
    bucket: String,
    #[serde(default)]
    prefix: String,
    after: Option<String>,
    limit: Option<usize>,
}

/// Returns pairs of a key and its value.
#[activity]
pub fn scan(Range { bucket, prefix, after, limit }: Range) -> Result<Vec<(String, Raw)>> {
    Bucket::named(bucket).scan(&prefix).after(after.as_deref()).take(limit.unwrap_or(usize::MAX)).collect()
}

#[data]
pub struct Increment {
    bucket: String,
    key: String,
    by: Option<i64>,
}

/// Adds `by`, or 1, to a number that starts at 0, and returns the sum.
#[activity]
pub fn increment(Increment { bucket, key, by }: Increment) -> Result<i64> {
    let bucket = Bucket::named(bucket);
    let sum = bucket.get(&key)?.unwrap_or(0) + by.unwrap_or(1);
    bucket.set(&key, &sum)?;
    Ok(sum)
}
