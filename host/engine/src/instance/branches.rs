//! An instance's branches, indexed so that finding the next to run costs the same among 100,000 as among two.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use minicbor::{Decode, Encode};
use sprag_navigator::{Branch, Heap, Standing};
use sprag_types::{Fault, Time};

/// The number of the first branch.
pub(crate) const ROOT: u64 = 0;
/// A wide join takes several commits, so that none of them is large.
const JOINS_PER_TURN: usize = 512;

/// A branch at its last checkpoint.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Heap>")]
pub(crate) struct Slot {
    #[n(0)]
    pub branch: Branch,
    #[n(1)]
    pub parent: Option<u64>,
    #[n(2)]
    pub wait: Option<Armed>,
}

impl Slot {
    pub fn new(branch: Branch, parent: Option<u64>) -> Box<Self> {
        Box::new(Self { branch, parent, wait: None })
    }
}

/// A wait that a branch has begun.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub(crate) struct Armed {
    /// The instance's commit that began it.
    #[n(0)]
    pub commit: u64,
    #[n(1)]
    pub due: Option<Time>,
}

/// Why a branch gets a turn.
#[derive(Clone, Debug)]
pub(crate) enum Cue {
    Go,
    /// Its inbox has the event that ends its wait.
    Event,
    Leave,
    /// These branches of its own are over.
    Join(Vec<(u64, Branch)>),
}

#[derive(Default)]
pub(crate) struct Branches {
    slots: BTreeMap<u64, Box<Slot>>,
    /// Pairs of parent and child.
    live_children: BTreeSet<(u64, u64)>,
    ended_children: BTreeSet<(u64, u64)>,
    /// Those of the ended that end their siblings.
    decisive_children: BTreeSet<(u64, u64)>,
    stopped: BTreeSet<u64>,
    failed: BTreeSet<u64>,
    /// Every branch that has a cue and no turn is here. So are some that have none.
    candidates: VecDeque<u64>,
    /// Waits whose event has come, as branch and commit.
    woken: BTreeSet<(u64, u64)>,
    /// The branches that are taking a turn.
    pub in_turn: BTreeSet<u64>,
}

fn children(pairs: &BTreeSet<(u64, u64)>, parent: u64) -> impl Iterator<Item = u64> {
    pairs.range((parent, 0)..=(parent, u64::MAX)).map(|(_, child)| *child)
}

/// An `undo` is never cut short, and only a cancel takes the place of the repair that a call in doubt needs.
fn can_be_told(branch: &Branch, cancelling: bool) -> bool {
    !branch.is_leaving() && !branch.is_undoing() && (cancelling || !branch.is_in_doubt())
}

impl Branches {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, number: u64) -> Option<&Slot> {
        self.slots.get(&number).map(|slot| &**slot)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Slot)> {
        self.slots.iter().map(|(number, slot)| (*number, &**slot))
    }

    /// Puts in, changes or takes out a branch, and returns what was there. Putting that back undoes it.
    pub fn replace(&mut self, number: u64, new: Option<Box<Slot>>) -> Option<Box<Slot>> {
        let old = self.slots.remove(&number);
        if let Some(parent) = old.as_ref().and_then(|old| old.parent) {
            self.live_children.remove(&(parent, number));
            self.ended_children.remove(&(parent, number));
            self.decisive_children.remove(&(parent, number));
        }
        let is_ending =
            |slot: &Option<Box<Slot>>| slot.as_ref().is_some_and(|slot| slot.branch.is_ending_its_branches());
        // A commit that fails takes back a decisive end, and the siblings that it held back must be looked at again.
        let undecided = old.as_ref().filter(|old| old.branch.is_decisive() && new.is_some()).and_then(|old| old.parent);
        self.candidates.extend(undecided.into_iter().flat_map(|parent| children(&self.live_children, parent)));
        let affects_children = is_ending(&old) != is_ending(&new);
        if let Some(slot) = new {
            if let Some(parent) = slot.parent {
                let is_over = slot.branch.is_over();
                if is_over { &mut self.ended_children } else { &mut self.live_children }.insert((parent, number));
                self.decisive_children.extend(slot.branch.is_decisive().then_some((parent, number)));
                self.candidates.extend(is_over.then_some(parent));
            }
            self.slots.insert(number, slot);
        }
        self.review(number);
        if affects_children {
            children(&self.live_children, number).collect::<Vec<_>>().into_iter().for_each(|child| self.review(child));
        }
        old
    }

    /// Brings the indexes up to date for a branch that has changed, or whose parent has.
    fn review(&mut self, number: u64) {
        self.stopped.remove(&number);
        self.failed.remove(&number);
        self.candidates.push_back(number);
        match self.get(number).filter(|_| !self.must_leave(number, false)).map(|slot| slot.branch.standing()) {
            Some(Standing::Stopped(_)) => drop(self.stopped.insert(number)),
            Some(Standing::Failed(_)) => drop(self.failed.insert(number)),
            _ => {}
        }
    }

    pub fn wake(&mut self, number: u64, commit: u64) {
        if self.get(number).and_then(|slot| slot.wait).is_some_and(|wait| wait.commit == commit) {
            self.woken.insert((number, commit));
            self.candidates.push_back(number);
        }
    }

    /// Does [`Branches::wake`] for events in the order in which they happened, and puts their branches first.
    pub fn wake_in_order(&mut self, waits: impl Iterator<Item = (u64, u64)>) {
        let others = std::mem::take(&mut self.candidates);
        waits.for_each(|(number, commit)| self.wake(number, commit));
        self.candidates.extend(others);
    }

    /// Says that the event of this wait has been taken, or that the wait is no more.
    pub fn unwake(&mut self, number: u64, wait: Armed) {
        self.woken.remove(&(number, wait.commit));
    }

    /// Has the branches looked at again that a cancel can move.
    pub fn reconsider_for_cancel(&mut self) {
        self.candidates.push_back(ROOT);
        self.candidates.extend(&self.stopped);
    }

    /// Has a branch looked at again.
    pub fn reconsider(&mut self, number: u64) {
        self.candidates.push_back(number);
    }

    /// Whether a branch has yet to be told to leave.
    fn must_leave(&self, number: u64, cancelling: bool) -> bool {
        let Some(Slot { branch, parent, .. }) = self.get(number) else { return false };
        let told = match parent {
            Some(parent) => !branch.is_over() && self.get(*parent).is_some_and(|up| up.branch.is_ending_its_branches()),
            None => cancelling,
        };
        told && can_be_told(branch, cancelling)
    }

    /// Whether a branch, or one above it, is about to be told to leave.
    pub fn is_doomed(&self, number: u64, cancelling: bool) -> bool {
        let line = std::iter::successors(Some(number), |number| self.get(*number)?.parent);
        let mut exposed =
            line.take_while(|number| self.get(*number).is_some_and(|slot| can_be_told(&slot.branch, cancelling)));
        let has_lost = |number| {
            let parent = self.get(number).filter(|slot| !slot.branch.is_over()).and_then(|slot| slot.parent);
            parent.is_some_and(|parent| children(&self.decisive_children, parent).next().is_some())
        };
        exposed.any(|number| self.must_leave(number, cancelling) || has_lost(number))
    }

    /// The cue of a branch, with the children of a join left for [`Branches::take_next`] to fill in.
    fn cue(&self, number: u64, cancelling: bool) -> Option<Cue> {
        let slot = self.get(number).filter(|_| !self.in_turn.contains(&number))?;
        if self.is_doomed(number, cancelling) {
            self.must_leave(number, cancelling).then_some(Cue::Leave)
        } else if slot.wait.is_some_and(|wait| self.woken.contains(&(number, wait.commit))) {
            Some(Cue::Event)
        } else if slot.branch.is_joining() && children(&self.ended_children, number).next().is_some() {
            Some(Cue::Join(Vec::new()))
        } else {
            (slot.branch.standing() == Standing::Runnable).then_some(Cue::Go)
        }
    }

    /// Whether some branch wants a turn.
    pub fn has_next(&mut self, cancelling: bool) -> bool {
        while self.candidates.front().is_some_and(|number| self.cue(*number, cancelling).is_none()) {
            self.candidates.pop_front();
        }
        !self.candidates.is_empty()
    }

    /// Gives a turn to the branch that has wanted one for longest.
    pub fn take_next(&mut self, cancelling: bool) -> Option<(u64, Cue)> {
        let (number, mut cue) = loop {
            let number = self.candidates.pop_front()?;
            if let Some(cue) = self.cue(number, cancelling) {
                break (number, cue);
            }
        };
        if let Cue::Join(ended) = &mut cue {
            let numbers = children(&self.ended_children, number).take(JOINS_PER_TURN);
            ended.extend(numbers.filter_map(|child| Some((child, self.get(child)?.branch.clone()))));
        }
        self.in_turn.insert(number);
        Some((number, cue))
    }

    /// The branches that wait for an operator, the failed ones first, with their faults. One that is about to be
    /// ended needs nobody.
    pub fn halted(&self, cancelling: bool) -> impl Iterator<Item = (u64, &Fault)> {
        self.failed.iter().chain(&self.stopped).filter_map(move |number| {
            let (Standing::Failed(fault) | Standing::Stopped(fault)) = self.get(*number)?.branch.standing() else {
                return None;
            };
            (!self.is_doomed(*number, cancelling)).then_some((*number, fault))
        })
    }

    pub fn has_failed(&self, number: u64) -> bool {
        self.failed.contains(&number)
    }
}
