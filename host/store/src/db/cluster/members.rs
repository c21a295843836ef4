//! Who shares the store: joining, leases, putting out the dead, and mail.
//!
//! No clocks are compared. A member is put out once another has seen its note stay the same for a whole lease, or its
//! connection has ended. That deletes its fence, so its late batches are refused.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Kind, OWN_TABLE, Terms};
use crate::db::changes::Changes;
use crate::db::pipeline::Pipeline;
use crate::db::scan::scan;
use crate::{Check, EVERYONE, Error, Limit, Proposal, Range, Shared, Stamp, Write};

const BEATS_TO_A_LEASE: u32 = 5;
/// How often the board is read while another node has a reservation, in case word of its end is lost.
const GLANCE: Duration = Duration::from_millis(200);
const MAIL_PAGE: Limit = Limit::rows(1024).bytes(8 << 20);

/// The members, as of one moment.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// By their numbers, which count up as they join.
    pub members: BTreeMap<u32, Member>,
    /// Differs whenever one has gone that may have left work behind.
    pub departures: Option<Stamp>,
}

/// One [`Db`](crate::Db) on a shared store.
#[derive(Clone, Debug)]
pub struct Member {
    /// What it last said of itself.
    pub note: Bytes,
    lease: Duration,
    renewal: Stamp,
}

pub struct Membership {
    pub id: u32,
    pub terms: Terms,
    note: Mutex<Bytes>,
    /// When the last renewal that has landed was begun.
    renewed: Mutex<Instant>,
    board: Mutex<Arc<Board>>,
    /// Held while the board is read, so that an older reading never replaces a newer.
    reading: tokio::sync::Mutex<()>,
    pub board_read: Notify,
}

impl Membership {
    fn note_row(&self) -> Write {
        let lease = u64::try_from(self.terms.lease.as_millis()).unwrap_or(u64::MAX);
        Write {
            key: Kind::Note.key(self.id),
            value: Some([&lease.to_be_bytes(), &self.note.lock()[..]].concat().into()),
        }
    }

    pub fn fence(&self) -> Bytes {
        Kind::Fence.key(self.id)
    }

    pub fn reservation(&self, value: Option<Bytes>) -> Write {
        Write { key: Kind::Reservation.key(self.id), value }
    }

    fn beat(&self) -> Duration {
        self.terms.lease / BEATS_TO_A_LEASE
    }
}

/// Takes a member's rows away.
fn removal(member: u32, may_have_work: bool) -> Proposal {
    let rows = [Kind::Fence, Kind::Note, Kind::Reservation].map(|kind| Write { key: kind.key(member), value: None });
    let departure = may_have_work.then(|| Write { key: Kind::Departures.key(0), value: Some(Bytes::new()) });
    Proposal { writes: rows.into_iter().chain(departure).collect(), rings: vec![EVERYONE], ..Proposal::default() }
}

/// Becomes a member, in place of `former` if this process was one before.
pub async fn join(store: &dyn Shared, id: u32, terms: Terms, former: Option<u32>) -> Result<Membership, Error> {
    let (note, board, reading, board_read) = Default::default();
    let membership = Membership { id, terms, note, renewed: Instant::now().into(), board, reading, board_read };
    let private = vec![membership.note_row(), Write { key: membership.fence(), value: Some(Bytes::new()) }];
    let batch = Vec::from_iter(
        former.map(|former| removal(former, true)).into_iter().chain([Proposal { private, ..Proposal::default() }]),
    );
    store.judge(Stamp { incarnation: id, sequence: 0 }, None, &batch).await.map(|_| membership)
}

/// Spares the others waiting for its lease to end.
pub async fn leave(store: &dyn Shared, membership: &Membership, has_written: bool) -> Result<(), Error> {
    let stamp = Stamp { incarnation: membership.id, sequence: u64::MAX };
    store.judge(stamp, Some(&membership.fence()), &[removal(membership.id, has_written)]).await.map(drop)
}

/// Renews the lease and follows the board, until the pipeline ends.
pub async fn keep(members: Members<'_>) -> Error {
    let (membership, mut silences) = (members.membership, BTreeMap::new());
    let (mut last_beat, patience) = (Instant::now(), membership.terms.lease * 2);
    loop {
        let is_held_back = members.pipeline.state().ranks.are_any_elsewhere();
        let next_beat = last_beat + membership.beat();
        let until = if is_held_back { next_beat.min(Instant::now() + GLANCE) } else { next_beat };
        timeout_at(until, members.store.rung(true)).await.ok();
        let round = async {
            if Instant::now() < next_beat {
                return members.read().await.map(drop);
            }
            // Time in which this node or the store stood still says nothing about the others.
            let watched = std::mem::replace(&mut last_beat, Instant::now()).elapsed().min(membership.beat() * 2);
            members.renew(None).await?;
            members.put_out_the_dead(&mut silences, watched).await
        };
        match timeout(patience, round).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => return error,
            Err(_) => return Error::unavailable("it has not answered for two leases"),
        }
    }
}

/// A [`Db`](crate::Db)'s view of those that it shares its store with.
#[derive(Clone, Copy)]
pub struct Members<'d> {
    pipeline: &'d Pipeline,
    membership: &'d Membership,
    store: &'d dyn Shared,
}

impl<'d> Members<'d> {
    pub(in crate::db) fn of(pipeline: &'d Pipeline) -> Option<Self> {
        Some(Members { pipeline, membership: pipeline.membership.as_ref()?, store: pipeline.store.shared()? })
    }

    /// Its own number.
    pub fn id(self) -> u32 {
        self.membership.id
    }

    /// How often it renews its lease and reads the board.
    pub fn beat(self) -> Duration {
        self.membership.beat()
    }

    /// The board as it was last read.
    pub fn board(self) -> Arc<Board> {
        self.membership.board.lock().clone()
    }

    /// The board, once it has been read again since it gave `last`.
    pub async fn board_after(self, last: &Arc<Board>) -> Arc<Board> {
        loop {
            let (read, board) = (self.membership.board_read.notified(), self.board());
            if !Arc::ptr_eq(&board, last) {
                return board;
            }
            read.await;
        }
    }

    /// Reads the board now.
    pub async fn read(self) -> Result<Arc<Board>, Error> {
        let _alone = self.membership.reading.lock().await;
        let all = Range::prefix(&[OWN_TABLE]).before(&Kind::Fence.key(0));
        let rows = self.pipeline.store.scan(&all, Limit::rows(usize::MAX)).await;
        let (mut board, mut reservations) = (Board::default(), Vec::new());
        for mut row in rows.map_err(|error| self.pipeline.fail(error))? {
            let member = row.key.last_chunk().map_or(0, |number| u32::from_be_bytes(*number));
            if row.key == Kind::Departures.key(0) {
                board.departures = Some(row.stamp);
            } else if row.key == Kind::Note.key(member) {
                let lease = Duration::from_millis(row.value.try_get_u64().unwrap_or_default());
                board.members.insert(member, Member { note: row.value, lease, renewal: row.stamp });
            } else if member != self.id() {
                reservations.push((member, row.value));
            }
        }
        self.pipeline.state().ranks.learn(reservations.into_iter());
        let board = Arc::new(board);
        *self.membership.board.lock() = board.clone();
        self.membership.board_read.notify_waiters();
        Ok(board)
    }

    /// Whether this is a member. A yes can be out of date, and a no is for good.
    pub async fn has(self, member: u32) -> Result<bool, Error> {
        Ok(self.board().members.contains_key(&member) || self.read().await?.members.contains_key(&member))
    }

    /// Changes what the next renewal says.
    pub fn set_note(self, note: Bytes) {
        *self.membership.note.lock() = note;
    }

    /// Changes its note now, and has every member read it.
    pub async fn announce(self, note: Bytes) -> Result<(), Error> {
        self.set_note(note);
        self.renew(Some(EVERYONE)).await?;
        self.read().await.map(drop)
    }

    async fn renew(self, ring: Option<u32>) -> Result<(), Error> {
        let begun = Instant::now();
        let mark = self.pipeline.stage(&mut *self.pipeline.live()?, [self.membership.note_row()], ring);
        self.pipeline.durable(mark).await?;
        let mut renewed = self.membership.renewed.lock();
        *renewed = begun.max(*renewed);
        Ok(())
    }

    /// Whether it may have been put out without knowing, as after being frozen.
    pub fn is_lapsed(self) -> bool {
        self.membership.renewed.lock().elapsed() >= self.membership.terms.lease
    }

    /// Makes sure that it is still a member.
    pub async fn confirm(self) -> Result<(), Error> {
        self.renew(None).await
    }

    /// `silences` has each member's last renewal, and for how long that has been watched.
    async fn put_out_the_dead(
        self,
        silences: &mut BTreeMap<u32, (Stamp, Duration)>,
        watched: Duration,
    ) -> Result<(), Error> {
        let board = self.read().await?;
        let others = || board.members.iter().filter(|(id, _)| **id != self.id());
        let silence =
            |id, renewal| silences.get(id).filter(|(last, _)| *last == renewal).map(|(_, time)| *time + watched);
        *silences = others().map(|(id, it)| (*id, (it.renewal, silence(id, it.renewal).unwrap_or_default()))).collect();
        let is_expired = |id: &u32, it: &Member| silences.get(id).is_some_and(|(_, silence)| *silence >= it.lease);
        let expired = Vec::from_iter(others().filter(|(id, it)| is_expired(id, it)).map(|(id, _)| *id));
        self.put_out(&board, expired).await?;
        self.put_out_the_disconnected().await
    }

    pub(in crate::db) async fn put_out_the_disconnected(self) -> Result<(), Error> {
        let board = self.board();
        let others = Vec::from_iter(board.members.keys().copied().filter(|id| *id != self.id()));
        if others.is_empty() {
            return Ok(());
        }
        self.put_out(&board, self.store.disconnected(&others).await?).await
    }

    /// Puts out every other member, so that nothing which they have yet to write can land.
    pub async fn put_out_all_others(self) -> Result<(), Error> {
        loop {
            let board = self.read().await?;
            let others = Vec::from_iter(board.members.keys().copied().filter(|id| *id != self.id()));
            if others.is_empty() {
                return Ok(());
            }
            self.put_out(&board, others).await?;
        }
    }

    /// One that has renewed its lease since `board` stays.
    async fn put_out(self, board: &Board, members: Vec<u32>) -> Result<(), Error> {
        for id in members {
            let checks = vec![Check::Key(Kind::Note.key(id), board.members.get(&id).map(|it| it.renewal))];
            let (mark, _) =
                self.pipeline.propose(&mut *self.pipeline.live()?, Proposal { checks, ..removal(id, true) });
            self.pipeline.durable(mark).await?;
            self.read().await?;
        }
        Ok(())
    }

    /// Sends a member a letter, which arrives once all that is visible here is durable, unless either of them goes.
    pub fn send(self, to: u32, letter: Bytes) -> Result<(), Error> {
        let mut state = self.pipeline.live()?;
        let key = [&Kind::Mail.key(to)[..], &self.id().to_be_bytes(), &self.pipeline.serial().to_be_bytes()].concat();
        self.pipeline.stage(&mut state, [Write { key: key.into(), value: Some(letter) }], Some(to));
        Ok(())
    }

    /// Waits for letters, and returns each with its sender. Those of one sender are in order.
    pub async fn receive(self) -> Result<Vec<(u32, Bytes)>, Error> {
        let mailbox = Kind::Mail.key(self.id());
        loop {
            let rows = self.take(Range::prefix(&mailbox)).await?;
            if !rows.is_empty() {
                let sender = |key: Bytes| key.slice(mailbox.len()..).try_get_u32().unwrap_or_default();
                return Ok(rows.into_iter().map(|(key, letter)| (sender(key), letter)).collect());
            }
            timeout(self.beat(), self.store.rung(false)).await.ok();
        }
    }

    /// Deletes the letters for members that have gone.
    pub async fn clear_dead_mail(self) -> Result<(), Error> {
        let mut from = 0;
        for next in self.read().await?.members.keys().copied().collect::<Vec<_>>() {
            let between = Range { start: Kind::Mail.key(from), end: Some(Kind::Mail.key(next)) };
            while !self.take(between.clone()).await?.is_empty() {}
            from = next.saturating_add(1);
        }
        Ok(())
    }

    async fn take(self, range: Range) -> Result<Vec<(Bytes, Bytes)>, Error> {
        let (rows, _) = scan(self.pipeline, None, &mut Changes::default(), range, MAIL_PAGE).await?;
        if !rows.is_empty() {
            let deletions = rows.iter().map(|(key, _)| Write { key: key.clone(), value: None });
            self.pipeline.stage(&mut *self.pipeline.live()?, deletions, None);
        }
        Ok(rows)
    }
}
