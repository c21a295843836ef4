//! A batch as the arguments of `sprag_apply`.

use std::collections::BTreeMap;

use tokio_postgres::{Client, Statement};

use crate::{Check, Commit, MAX_KEY_LEN, Range, Stamp, Verdict, Write};

pub const APPLY: &str = "SELECT sprag_apply($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";

/// Keys share this many locks, as PostgreSQL's lock table has room for about 64 to a connection.
pub const KEY_SLOTS: i32 = 32;

/// The lock that guards `key`. It is part of the format, since all writers must agree.
fn slot(key: &[u8]) -> i32 {
    key.iter().fold(0, |slot, &byte| (slot * 13 + i32::from(byte)) % KEY_SLOTS)
}

/// Plain bounds for an index scan, which leave out the fence's empty key.
pub fn bounds(range: &Range) -> (&[u8], &[u8]) {
    const PAST_EVERY_KEY: &[u8] = &[u8::MAX; MAX_KEY_LEN + 1];
    (std::cmp::max(&range.start[..], &[0]), range.end.as_deref().unwrap_or(PAST_EVERY_KEY))
}

pub async fn apply(
    client: &Client,
    statement: &Statement,
    namespace: &str,
    batch: &[Commit],
) -> Result<Vec<Verdict>, tokio_postgres::Error> {
    // Whether each lock is needed exclusively.
    let mut locks = BTreeMap::new();
    let (mut stamps, mut check_ends, mut write_ends) = (Vec::new(), Vec::new(), Vec::new());
    let (mut lows, mut highs, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for commit in batch {
        for check in &commit.checks {
            let (slots, low, high, wanted) = match check {
                Check::Key(key, stamp) => {
                    (slot(key)..slot(key) + 1, &key[..], None, stamp.map(|stamp| stamp.to_bytes().to_vec()))
                }
                Check::Range(range, digest) => {
                    let (low, high) = bounds(range);
                    (0..KEY_SLOTS, low, Some(high), Some(digest.0.to_vec()))
                }
            };
            for slot in slots {
                locks.entry(slot).or_insert(false);
            }
            lows.push(low);
            highs.push(high);
            expected.push(wanted);
        }
        for Write { key, value } in &commit.writes {
            locks.insert(slot(key), true);
            keys.push(&key[..]);
            values.push(value.as_deref());
        }
        stamps.push(Stamp::to_bytes(commit.stamp).to_vec());
        check_ends.push(lows.len() as i32);
        write_ends.push(keys.len() as i32);
    }
    let (slots, exclusive): (Vec<i32>, Vec<bool>) = locks.into_iter().unzip();
    let reply = client
        .query_one(
            statement,
            &[
                &namespace,
                &slots,
                &exclusive,
                &stamps,
                &check_ends,
                &write_ends,
                &lows,
                &highs,
                &expected,
                &keys,
                &values,
            ],
        )
        .await?;
    let held: Vec<bool> = reply.try_get(0)?;
    Ok(held.into_iter().map(|held| if held { Verdict::Accepted } else { Verdict::Refused }).collect())
}
