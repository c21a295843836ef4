//! A transaction on a store that other nodes write to as well.

use std::sync::atomic::Ordering::SeqCst;

use bytes::Bytes;

use super::{Txn, valid};
use crate::db::cluster::Reads;
use crate::db::pipeline::State;
use crate::{EVERYONE, Error, Mark, Proposal, Write};

/// After the store has refused a transaction this often, other nodes give way to it.
const REFUSALS_TO_RANK: u32 = 2;

#[derive(Default)]
pub struct Contest {
    pub reads: Reads,
    pub rank: Option<u64>,
    refusals: u32,
    /// The batch that tells the other nodes of its rank.
    ranked_in: Mark,
}

impl Txn {
    /// Checks that all that it has read was true at one moment, which on a shared store can take a query.
    pub async fn verify(&mut self) -> Result<(), Error> {
        let Some(contest) = self.contest.as_ref().filter(|it| !it.reads.are_of_one_moment()) else {
            return self.check();
        };
        let (pipeline, proposal) =
            (self.db.pipeline(), Proposal { checks: contest.reads.checks(), ..Proposal::default() });
        let (batch, is_accepted) = pipeline.propose(&mut *valid(pipeline, self.ticket)?, proposal);
        pipeline.durable(batch).await?;
        if is_accepted.load(SeqCst) { self.check() } else { self.follow_verdict(false) }
    }

    /// Whether [`commit`](Txn::commit) would wait for the store's verdict.
    pub fn needs_verdict(&self) -> bool {
        let is_written = || self.changes.rows.keys().any(|key| self.is_contested(key));
        self.db.members().is_some()
            && (self.contest.as_ref().is_some_and(|it| !it.reads.are_of_one_moment()) || is_written())
    }

    pub(super) fn is_contested(&self, key: &[u8]) -> bool {
        let Some(membership) = &self.db.pipeline().membership else { return false };
        membership.terms.is_contested(key) || self.contest.as_ref().is_some_and(|contest| contest.reads.has_key(key))
    }

    /// What the store must judge, unless this node can tell for itself that the commit is sound.
    pub(super) fn proposal(&self) -> Option<Proposal> {
        self.needs_verdict().then(|| {
            let writes =
                self.changes.rows.iter().map(|(key, change)| Write { key: key.clone(), value: change.value.clone() });
            let (writes, private) = writes.partition(|write| self.is_contested(&write.key));
            let checks = self.contest.as_ref().map(|contest| contest.reads.checks()).unwrap_or_default();
            Proposal { checks, writes, private, rings: Vec::new() }
        })
    }

    pub(super) fn follow_verdict(&mut self, is_accepted: bool) -> Result<(), Error> {
        let db = self.db.clone();
        let mut state = db.pipeline().state();
        if is_accepted {
            self.finish(&mut state);
            return Ok(());
        }
        let contest = self.contest.get_or_insert_default();
        contest.refusals += 1;
        // The store does not say where. A row that it both reads and writes is the likeliest.
        let written = self.changes.rows.keys().find(|key| contest.reads.has_key(key)).cloned();
        let site = written.or_else(|| contest.reads.covered().next().map(|range| range.stem())).unwrap_or_default();
        let is_starving = contest.refusals >= REFUSALS_TO_RANK;
        Err(self.lose_at(&mut state, site, is_starving))
    }

    /// Refuses to write what a node ahead of this one has reserved.
    pub(super) fn give_way_to_ranks(&mut self, state: &mut State, proposal: &Proposal) -> Result<(), Error> {
        let own = self.db.members().map_or(0, |members| members.id());
        let reserved = state.ranks.first_reserved(own, proposal.writes.iter().map(|write| &write.key)).cloned();
        reserved.map_or(Ok(()), |site| Err(self.lose_at(state, site, true)))
    }

    fn lose_at(&mut self, state: &mut State, site: Bytes, takes_rank: bool) -> Error {
        self.known = true;
        state.readers.doom(self.ticket, site);
        if takes_rank {
            let contest = self.contest.get_or_insert_default();
            state.ranks.enlist(&mut contest.rank, contest.reads.covered());
            let batch = self.publish_ranks(state);
            self.contest.get_or_insert_default().ranked_in = batch;
        }
        Error::Conflict
    }

    /// Forgets all of its contest.
    pub(super) fn give_up_rank(&mut self, state: &mut State) {
        if let Some(rank) = self.contest.take().and_then(|contest| contest.rank) {
            state.ranks.discharge(rank);
            self.publish_ranks(state);
        }
    }

    fn publish_ranks(&self, state: &mut State) -> Mark {
        let pipeline = self.db.pipeline();
        let row = pipeline.membership.as_ref().map(|membership| membership.reservation(state.ranks.row()));
        if pipeline.check().is_ok() { pipeline.stage(state, row, Some(EVERYONE)) } else { Mark::default() }
    }

    /// Waits until the other nodes can know of its rank, and none ahead of this one has reserved what it wrote.
    pub(super) async fn wait_for_ranks(&self, written: &[Bytes]) -> Result<(), Error> {
        let pipeline = self.db.pipeline();
        let Some((membership, contest)) = pipeline.membership.as_ref().zip(self.contest.as_ref()) else {
            return Ok(());
        };
        pipeline.durable(contest.ranked_in).await?;
        loop {
            let board_read = membership.board_read.notified();
            if pipeline.live()?.ranks.first_reserved(membership.id, written.iter()).is_none() {
                return Ok(());
            }
            board_read.await;
        }
    }
}
