//! Forward validation: what open transactions have read, and whom a commit dooms.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;

use bytes::Bytes;

use super::changes::Changes;
use super::range_set::RangeSet;
use crate::Range;

/// Names a transaction. A lower `age` is older.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub age: u64,
    pub serial: u64,
}

/// Where two transactions met: a key, or the stem of a scanned range.
pub type Site = Bytes;

/// One attempt of a transaction.
#[derive(Default)]
struct Reader {
    keys: BTreeSet<Bytes>,
    ranges: RangeSet,
    stems: BTreeSet<Bytes>,
    /// Younger transactions may not doom it.
    reserved: bool,
    /// Set once it is doomed, from when it is in neither index.
    lost_at: Option<Site>,
}

/// Only ever looked up, so the order of the hash table shows nowhere.
#[derive(Default)]
struct Index(HashMap<Bytes, BTreeSet<Ticket>>);

impl Index {
    fn add(&mut self, site: Site, ticket: Ticket) {
        self.0.entry(site).or_default().insert(ticket);
    }

    fn remove(&mut self, site: &[u8], ticket: Ticket) {
        if let Some((site, mut tickets)) = self.0.remove_entry(site) {
            tickets.remove(&ticket);
            if !tickets.is_empty() {
                self.0.insert(site, tickets);
            }
        }
    }

    fn at(&self, site: &[u8]) -> impl Iterator<Item = (Ticket, &Site)> + use<'_> {
        let entry = self.0.get_key_value(site);
        entry.into_iter().flat_map(|(site, tickets)| tickets.iter().map(move |&ticket| (ticket, site)))
    }
}

#[derive(Default)]
pub struct Readers {
    open: BTreeMap<Ticket, Reader>,
    by_key: Index,
    /// A range is filed under its stem, so a commit looks up a few prefixes of each key and not every open range.
    by_stem: Index,
    /// How many entries of `by_stem` there are of each length.
    stem_lengths: BTreeMap<usize, usize>,
}

impl Readers {
    /// Protects from younger transactions whatever this one goes on to read.
    pub fn reserve(&mut self, ticket: Ticket) {
        self.open.entry(ticket).or_default().reserved = true;
    }

    pub fn read_key(&mut self, ticket: Ticket, key: Bytes) {
        if self.open.entry(ticket).or_default().keys.insert(key.clone()) {
            self.by_key.add(key, ticket);
        }
    }

    pub fn read_range(&mut self, ticket: Ticket, range: Range) {
        let reader = self.open.entry(ticket).or_default();
        let stem = range.stem();
        reader.ranges.add(range);
        if reader.stems.insert(stem.clone()) {
            *self.stem_lengths.entry(stem.len()).or_default() += 1;
            self.by_stem.add(stem, ticket);
        }
    }

    pub fn has_read(&self, ticket: Ticket, key: &[u8]) -> bool {
        self.open.get(&ticket).is_some_and(|reader| reader.keys.contains(key) || reader.ranges.contains(key))
    }

    pub fn is_doomed(&self, ticket: Ticket) -> bool {
        self.open.get(&ticket).is_some_and(|reader| reader.lost_at.is_some())
    }

    /// Dooms the other readers of what `writer` changes, unless one is older and reserved: then it dooms `writer`
    /// and returns that one.
    pub fn contend(&mut self, writer: Ticket, changes: &Changes) -> Result<(), (Ticket, Site)> {
        let readers = changes.rows.keys().flat_map(|key| self.readers_of(key)).filter(|(ticket, _)| *ticket != writer);
        let readers: BTreeMap<Ticket, Site> = readers.map(|(ticket, site)| (ticket, site.clone())).collect();
        let mut older = readers.range(..Ticket { age: writer.age, serial: 0 });
        if let Some((&winner, site)) = older.find(|(ticket, _)| self.open.get(ticket).is_some_and(|it| it.reserved)) {
            self.doom(writer, site.clone());
            return Err((winner, site.clone()));
        }
        for (ticket, site) in readers {
            self.doom(ticket, site);
        }
        Ok(())
    }

    /// Forgets an attempt, and says where it lost, if it did.
    pub fn end(&mut self, ticket: Ticket) -> Option<Site> {
        let mut reader = self.open.remove(&ticket)?;
        if reader.lost_at.is_none() {
            self.unfile(ticket, &mut reader);
        }
        reader.lost_at
    }

    fn readers_of<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = (Ticket, &'a Site)> {
        let stems = self.stem_lengths.keys().map_while(|&length| key.get(..length));
        let scanners = stems.flat_map(|stem| self.by_stem.at(stem));
        self.by_key.at(key).chain(scanners.filter(|(ticket, _)| self.has_read(*ticket, key)))
    }

    pub fn doom(&mut self, ticket: Ticket, site: Site) {
        let mut reader = self.open.remove(&ticket).unwrap_or_default();
        self.unfile(ticket, &mut reader);
        reader.lost_at = Some(site);
        self.open.insert(ticket, reader);
    }

    fn unfile(&mut self, ticket: Ticket, reader: &mut Reader) {
        for key in &reader.keys {
            self.by_key.remove(key, ticket);
        }
        for stem in mem::take(&mut reader.stems) {
            self.by_stem.remove(&stem, ticket);
            if let Some(count @ 2..) = self.stem_lengths.remove(&stem.len()) {
                self.stem_lengths.insert(stem.len(), count - 1);
            }
        }
    }
}
