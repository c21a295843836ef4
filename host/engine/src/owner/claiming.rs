//! Getting an instance from the store, and in a cluster claiming it and giving it up.

use std::sync::Arc;

use super::{Change, Ending, Owner, Quit, Source};
use crate::{
    Error, Status,
    cluster::{Claim, claim_key},
    error::Result,
    instance::{Head, Hold, Loaded},
    node::Node,
    rows::{self, Medium},
    serial::Serial,
};

impl Owner {
    pub(super) async fn take(node: &Arc<Node>, serial: Serial, source: Source) -> Result<Self, Ending> {
        let (mut watchers, remembered) = match source {
            Source::Memory(mut instance) => (std::mem::take(&mut instance.watchers), Some(instance)),
            Source::Store(watchers) => (watchers, None),
        };
        match Self::load(node, serial, remembered).await {
            Ok(mut owner) => {
                owner.instance.watchers.append(&mut watchers);
                Ok(owner)
            }
            Err(quit) => Err((quit, watchers)),
        }
    }

    /// `remembered` is the instance as this node last had it.
    async fn load(node: &Arc<Node>, serial: Serial, remembered: Option<Box<Loaded>>) -> Result<Self, Quit> {
        // An event for one that is paused makes no commit, so another node may have been told of it unseen.
        let remembered = remembered.filter(|it| it.record.hold.is_none() && it.record.status != Status::Failed);
        let claim = if node.is_in_cluster() { node.claim(serial).await? } else { Claim::Won };
        match (claim, remembered) {
            (Claim::Elsewhere(peer), _) => Err(Quit::Elsewhere(peer)),
            (Claim::Won, Some(mut instance))
                if Head::get(&node.db, serial)
                    .await?
                    .is_some_and(|head| head.record.commits == instance.record.commits) =>
            {
                instance.is_claimed = true;
                Ok(Self::new(node, instance))
            }
            (claim, _) => {
                let mut owner = Self::new(node, Loaded::load(node, serial).await?.ok_or_else(Error::no_instance)?);
                if owner.instance.record.medium == Medium::Memory {
                    node.residents.set_medium(serial, Medium::Memory);
                }
                owner.instance.is_claimed = node.is_in_cluster();
                match claim {
                    Claim::Inherited(from) if node.runs_instances() => owner.recover(from).await?,
                    Claim::Inherited(from) => owner.instance.left_by = Some(from),
                    _ => {}
                }
                owner.obey_orders().await.map(|()| owner)
            }
        }
    }

    /// Does for an instance whose node has gone what a start does for all of a sole node's.
    async fn recover(&mut self, from: u32) -> Result<(), Quit> {
        let shared = &self.node.shared;
        let recovers = shared.options.recovery.recover || shared.incarnations.lock().contains(&from);
        let had_session = self.instance.branches.iter().any(|(_, slot)| slot.branch.own_sessions().next().is_some());
        let is_cut_off =
            self.instance.record.hold.is_none() && (had_session || self.instance.record.status == Status::Running);
        self.change(&if is_cut_off && !recovers { Change::cut_off() } else { Change::Recover { halted_too: false } })
            .await?;
        if had_session { self.change(&Change::LoseSessions).await } else { Ok(()) }
    }

    /// Gives up an instance that has nothing to do here, so that whichever node next has work for it can take it.
    pub(super) async fn release_unless_needed(&mut self) -> Result<(), Quit> {
        let (node, instance) = (&self.node, &*self.instance);
        // One that a stop has drained goes on when another node inherits it.
        let is_left = instance.record.hold == Some(Hold::Drained) && node.shared.stop.has_begun();
        let cannot_run = !node.runs_instances() && !instance.record.status.is_final();
        let heir = self.heir.take().or_else(|| cannot_run.then(|| node.better_place(instance.serial)).flatten());
        let is_needed = heir.is_none() && (instance.is_queued || !instance.watchers.is_empty());
        if is_left || is_needed || instance.is_only_in_memory() {
            return Ok(());
        }
        node.pass_on(&claim_key(instance.serial), instance.left_by).await?;
        (self.instance.is_claimed, self.instance.left_by) = (false, None);
        heir.map_or(Ok(()), |heir| Err(Quit::HandedOver(heir)))
    }

    /// Has another node take the instance in place of its being halted, if one can.
    pub(super) fn find_heir(&mut self) -> Result<bool> {
        let queue = &self.instance.process()?.queue;
        self.heir = self.node.heir(queue, self.instance.serial).filter(|_| !self.is_in_session());
        Ok(self.heir.is_some())
    }
}

pub(super) async fn release_if_held(node: &Node, serial: Serial) -> Result<()> {
    let Some(members) = node.db.members() else { return Ok(()) };
    let is_held = node.db.get(&claim_key(serial)).await? == Some(rows::encode(&members.id()));
    if is_held { node.release(&claim_key(serial)).await } else { Ok(()) }
}
