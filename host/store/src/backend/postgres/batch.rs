//! A batch as the arguments of `sprag_judge`.

use std::collections::BTreeMap;

use bytes::Bytes;
use tokio_postgres::{Client, Statement};

use crate::{Check, MAX_KEY_LEN, Proposal, Range, Stamp, Write};

pub const JUDGE: &str = "SELECT sprag_judge($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";

/// The most keys of one table that a batch locks singly, as PostgreSQL's lock table has room for only a few thousand.
const KEY_LOCKS: usize = 256;

/// Plain bounds for an index scan, which leave out the back end's own row.
pub fn bounds(range: &Range) -> (&[u8], &[u8]) {
    const PAST_EVERY_KEY: &[u8] = &[u8::MAX; MAX_KEY_LEN + 1];
    (std::cmp::max(&range.start[..], &[0]), range.end.as_deref().unwrap_or(PAST_EVERY_KEY))
}

/// Row locks would miss absent keys, so these are advisory. A key's table is its first byte. Whoever locks a key shares
/// the lock of its table, and whoever checks a range has that alone. This is part of the format, as all must agree.
#[derive(Default)]
struct Locks<'b> {
    /// Whether each key is written. With none, the table is locked whole.
    tables: BTreeMap<u8, Option<BTreeMap<&'b [u8], bool>>>,
}

impl<'b> Locks<'b> {
    fn key(&mut self, key: &'b [u8], is_written: bool) {
        let table = self.tables.entry(key.first().copied().unwrap_or_default()).or_insert(Some(BTreeMap::new()));
        table.iter_mut().for_each(|keys| *keys.entry(key).or_default() |= is_written);
        table.take_if(|keys| keys.len() > KEY_LOCKS);
    }

    fn range(&mut self, low: &[u8], high: &[u8]) {
        let (Some(&first), Some(&last)) = (low.first(), high.first()) else { return };
        self.tables.extend((first..=last).filter(|table| &[*table][..] < high).map(|table| (table, None)));
    }

    /// The number of each lock and whether it is needed alone, in the one order that keeps batches from deadlock.
    fn sorted(&self) -> (Vec<i64>, Vec<bool>) {
        let hash = |key: &[u8]| {
            key.iter().fold(0x1234_5678_i64, |hash, &byte| (hash ^ i64::from(byte)).wrapping_mul(0x0100_0000_01b3))
        };
        let mut all = BTreeMap::new();
        for (table, keys) in &self.tables {
            let keys_alone = keys.iter().flatten().map(|(key, is_written)| (hash(key), *is_written));
            for (number, is_alone) in keys_alone.chain([(i64::from(*table), keys.is_none())]) {
                *all.entry(number).or_insert(false) |= is_alone;
            }
        }
        all.into_iter().unzip()
    }
}

/// The numbers of the proposals that are refused, unless the fence is gone.
pub async fn judge(
    (client, statement): (&Client, &Statement),
    namespace: &str,
    stamp: Stamp,
    fence: Option<&Bytes>,
    batch: &[Proposal],
) -> Result<Option<Vec<i32>>, tokio_postgres::Error> {
    let mut locks = Locks::default();
    let (mut checkers, mut lows, mut highs, mut expected) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut writers, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (mut ringers, mut topics) = (Vec::new(), Vec::new());
    fence.into_iter().for_each(|fence| locks.key(fence, false));
    for (number, Proposal { checks, writes, private, rings }) in (0i32..).zip(batch) {
        for check in checks {
            let (low, high, wanted) = match check {
                Check::Key(key, stamp) => (&key[..], None, stamp.map(|stamp| stamp.to_bytes().to_vec())),
                Check::Range(range, digest) => (bounds(range).0, Some(bounds(range).1), Some(digest.0.to_vec())),
            };
            match high {
                Some(high) => locks.range(low, high),
                None => locks.key(low, false),
            }
            checkers.push(number);
            lows.push(low);
            highs.push(high);
            expected.push(wanted);
        }
        writes.iter().for_each(|write| locks.key(&write.key, true));
        for Write { key, value } in writes.iter().chain(private) {
            writers.push(number);
            keys.push(&key[..]);
            values.push(value.as_deref());
        }
        ringers.extend(rings.iter().map(|_| number));
        topics.extend(rings.iter().map(|topic| i64::from(*topic)));
    }
    let ((numbers, alone), stamp, fence) = (locks.sorted(), &stamp.to_bytes()[..], fence.map(|key| &key[..]));
    #[rustfmt::skip]
    let reply = client.query_one(statement, &[
        &namespace, &stamp, &fence, &numbers, &alone,
        &checkers, &lows, &highs, &expected,
        &writers, &keys, &values,
        &ringers, &topics,
    ]).await?;
    reply.try_get(0)
}
