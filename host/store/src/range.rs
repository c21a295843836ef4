//! What a scan asks for.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;

/// The keys from `start` up to, but not including, `end`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    /// The lowest key in the range.
    pub start: Bytes,
    /// The lowest key past the range, if there is one.
    pub end: Option<Bytes>,
}

impl Range {
    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Range {
        let end = prefix.iter().rposition(|&byte| byte != u8::MAX).map(|last| {
            let mut end = prefix[..=last].to_vec();
            end[last] += 1;
            end.into()
        });
        Range { start: Bytes::copy_from_slice(prefix), end }
    }

    /// Keeps only the keys greater than `key`.
    pub fn after(mut self, key: &[u8]) -> Range {
        if key >= &self.start[..] {
            self.start = successor(key);
        }
        self
    }

    /// Keeps only the keys less than `key`.
    pub fn before(mut self, key: &[u8]) -> Range {
        if self.ends_after(key) {
            self.end = Some(Bytes::copy_from_slice(key));
        }
        self
    }

    /// Whether `key` is in the range.
    pub fn contains(&self, key: &[u8]) -> bool {
        key >= &self.start[..] && self.ends_after(key)
    }

    /// Whether no key can be in the range.
    pub fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }

    /// The part that a scan has covered before it comes to `key`.
    pub(crate) fn until(self, key: &[u8], reverse: bool) -> Range {
        if reverse { self.after(key) } else { self.before(key) }
    }

    /// The part that a scan has covered once it has returned `key`.
    pub(crate) fn through(self, key: &Bytes, reverse: bool) -> Range {
        if reverse { Range { start: key.clone(), ..self } } else { Range { end: Some(successor(key)), ..self } }
    }

    /// The part that a scan has left once it has returned `key`.
    pub(crate) fn beyond(self, key: &[u8], reverse: bool) -> Range {
        self.until(key, !reverse)
    }

    /// The longest prefix that every key in the range has.
    pub(crate) fn stem(&self) -> Bytes {
        let Some(end) = &self.end else { return Bytes::new() };
        let shared = self.start.iter().zip(end).take_while(|(a, b)| a == b).count();
        // `ab…` up to `ac` holds only keys that begin with `ab`.
        let ends_at_next = end.len() == shared + 1
            && self.start.get(shared).and_then(|byte| byte.checked_add(1)) == end.last().copied();
        self.start.slice(..shared + usize::from(ends_at_next))
    }

    /// Bounds that are in order even if the range is not, since `BTreeMap` panics otherwise.
    pub(crate) fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        let start = &self.start[..];
        (Bound::Included(start), self.end.as_deref().map_or(Bound::Unbounded, |end| Bound::Excluded(end.max(start))))
    }

    /// The entries of `map` in this range, in the order of a scan.
    pub(crate) fn walk<'a, V>(
        &self,
        map: &'a BTreeMap<Bytes, V>,
        reverse: bool,
    ) -> impl Iterator<Item = (&'a Bytes, &'a V)> + use<'a, V> {
        directed(map.range::<[u8], _>(self.bounds()), reverse)
    }
}

/// `items` from the front, or from the back.
pub(crate) fn directed<I: DoubleEndedIterator>(mut items: I, reverse: bool) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if reverse { items.next_back() } else { items.next() })
}

/// The lowest key that is greater than `key`.
fn successor(key: &[u8]) -> Bytes {
    [key, &[0]].concat().into()
}

/// Where a scan stops, and which way it goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The most rows to return.
    pub rows: usize,
    /// The scan stops after the row that takes the total size of keys and values past this.
    pub bytes: usize,
    /// Whether to go from the highest key down.
    pub reverse: bool,
}

impl Limit {
    /// At most `rows` rows of any size, in ascending order.
    pub const fn rows(rows: usize) -> Limit {
        Limit { rows, bytes: usize::MAX, reverse: false }
    }

    /// Also stops after the row that takes the total size of keys and values past `bytes`.
    pub const fn bytes(self, bytes: usize) -> Limit {
        Limit { bytes, ..self }
    }

    /// Goes from the highest key down.
    pub const fn reversed(self) -> Limit {
        Limit { reverse: true, ..self }
    }

    /// Whether a scan that has this many rows and bytes must stop.
    pub(crate) fn is_reached(self, rows: usize, bytes: usize) -> bool {
        rows >= self.rows || bytes > self.bytes
    }
}
