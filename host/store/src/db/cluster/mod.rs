//! What a [`Db`](super::Db) does differently on a store that other nodes write to as well.
//!
//! A row is *private* if only one node at a time may write it, and otherwise *contested*. A commit of private rows is
//! visible at once, as it is with a sole writer. Any other is proposed to the store with the stamps of the contested
//! rows that it has read, and returns once the store has judged it. So nothing is ever built on a refused commit.

mod docket;
mod members;
mod ranks;
mod reads;

use std::time::Duration;

use bytes::Bytes;

pub(super) use self::docket::{Docket, Motion};
pub use self::members::{Board, Member, Members};
pub(super) use self::members::{Membership, join, keep, leave};
pub(super) use self::ranks::Ranks;
pub(super) use self::reads::Reads;
use crate::Range;

/// How a [`Db`](super::Db) shares a store. They mean nothing to a sole writer.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// How long it may be silent before others put it out.
    pub lease: Duration,
    /// Whether the rows whose keys begin with this byte are private. The caller sees to it that they are.
    pub is_private: fn(u8) -> bool,
}

impl Default for Terms {
    fn default() -> Terms {
        Terms { lease: Duration::from_secs(10), is_private: |_| false }
    }
}

impl Terms {
    pub(super) fn is_contested(&self, key: &[u8]) -> bool {
        key.first().is_some_and(|&table| table != OWN_TABLE && !(self.is_private)(table))
    }

    pub(super) fn is_contested_range(&self, range: &Range) -> bool {
        range.stem().is_empty() || self.is_contested(&range.start)
    }
}

/// The first byte of the rows that members keep about themselves.
const OWN_TABLE: u8 = 0;

/// What follows the first byte.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Kind {
    /// Rewritten whenever a member goes.
    Departures = 1,
    /// A member's lease and note, rewritten at each beat.
    Note,
    /// The ranges that a member's starving transactions have read.
    Reservation,
    /// While it is there, the member's batches are taken. It and what follows are not on the board.
    Fence,
    /// Then the sender, and a count.
    Mail,
}

impl Kind {
    fn key(self, member: u32) -> Bytes {
        [&[OWN_TABLE, self as u8][..], &member.to_be_bytes()].concat().into()
    }
}

/// A range without the members' own rows.
pub(crate) fn of_users(range: Range) -> Range {
    Range { start: range.start.max(Bytes::from_static(&[OWN_TABLE + 1])), ..range }
}
