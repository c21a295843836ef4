//! Which instances are in memory. Each has at most one owner, which is how its changes are kept in order.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry},
    hash::{BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Node;
use crate::{
    instance::Loaded,
    owner::{self, Change, Letter, Source, Watcher},
    rows::Medium,
    serial::Serial,
};

/// With fixed keys, so that even the order in which a map is dropped is the same in every run of a simulation.
pub(super) type BySerial<T> = HashMap<Serial, T, BuildHasherDefault<DefaultHasher>>;

#[derive(Default)]
pub(crate) struct Residents {
    register: Mutex<Register>,
}

#[derive(Default)]
struct Register {
    places: BySerial<Place>,
    /// The idle instances, longest idle first.
    idle: BTreeMap<u64, Serial>,
    idle_bytes: usize,
    parkings: u64,
    /// The instances that are not stored, whether they are resident or only held as rows.
    unstored: BTreeSet<Serial>,
    /// Callers who wait on an instance that is no longer in memory.
    watchers: BySerial<Vec<Watcher>>,
    closed: bool,
}

enum Place {
    Owned(mpsc::UnboundedSender<Letter>),
    /// An idle instance has no task. With its key in `idle`, and its weight.
    Parked(Box<Loaded>, u64, usize),
}

impl Register {
    fn unpark(&mut self, serial: Serial) -> Option<Box<Loaded>> {
        let Entry::Occupied(entry) = self.places.entry(serial) else { return None };
        let Place::Parked(instance, parking, bytes) = entry.remove() else { return None };
        self.idle.remove(&parking);
        self.idle_bytes -= bytes;
        Some(instance)
    }

    fn let_go(&mut self, instance: &mut Loaded) {
        self.places.remove(&instance.serial);
        instance.watchers.retain(Watcher::is_waiting);
        if !instance.watchers.is_empty() && !self.closed {
            self.watchers.insert(instance.serial, std::mem::take(&mut instance.watchers));
        }
    }
}

impl Residents {
    /// Ends every owner, by closing its mailbox.
    pub fn close(&self) {
        let register = std::mem::replace(&mut *self.register.lock(), Register { closed: true, ..Register::default() });
        drop(register);
    }

    /// The instances that a stop must see to: they have an owner, a caller waits on them, or a crash would lose them.
    pub fn unsettled(&self) -> BTreeSet<Serial> {
        let register = self.register.lock();
        let resident = register.places.iter().filter(|(_, place)| match place {
            Place::Owned(_) => true,
            Place::Parked(instance, ..) => !instance.watchers.is_empty() || instance.is_only_in_memory(),
        });
        resident.map(|(serial, _)| serial).chain(register.watchers.keys()).chain(&register.unstored).copied().collect()
    }

    pub fn count(&self) -> usize {
        self.register.lock().places.len()
    }

    pub fn set_medium(&self, serial: Serial, medium: Medium) {
        let unstored = &mut self.register.lock().unstored;
        if medium == Medium::Memory {
            unstored.insert(serial)
        } else {
            unstored.remove(&serial)
        };
    }

    /// Takes back an instance whose owner has nothing to do, unless a letter has come for it. With `keep` it stays
    /// in memory.
    pub fn retire(
        &self,
        mut instance: Box<Loaded>,
        mailbox: &mpsc::UnboundedReceiver<Letter>,
        keep: bool,
    ) -> Option<Box<Loaded>> {
        let mut register = self.register.lock();
        if !mailbox.is_empty() {
            return Some(instance);
        }
        if keep && !register.closed {
            let (serial, parking, mut bytes) = (instance.serial, register.parkings, 0);
            register.parkings += 1;
            if !instance.is_only_in_memory() {
                bytes = instance.weight();
                register.idle_bytes += bytes;
                register.idle.insert(parking, serial);
            }
            register.places.insert(serial, Place::Parked(instance, parking, bytes));
        } else {
            register.let_go(&mut instance);
        }
        None
    }

    /// Forgets an owner that ended without retiring.
    pub fn forget(&self, serial: Serial) {
        self.register.lock().places.remove(&serial);
    }
}

/// Stands in for an instance's owner, so that its rows keep still. Letters wait until it is dropped.
pub(crate) struct Loan<'n> {
    node: &'n Node,
    serial: Serial,
    mailbox: mpsc::UnboundedReceiver<Letter>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.node.residents.forget(self.serial);
        while let Ok(letter) = self.mailbox.try_recv() {
            self.node.post(self.serial, letter);
        }
    }
}

impl Node {
    /// Borrows an instance that has ended, unless it has an owner.
    pub fn borrow(&self, serial: Serial) -> Option<Loan<'_>> {
        let mut register = self.residents.register.lock();
        if register.closed || matches!(register.places.get(&serial), Some(Place::Owned(_))) {
            return None;
        }
        let (sender, mailbox) = mpsc::unbounded_channel();
        register.unpark(serial);
        register.places.insert(serial, Place::Owned(sender));
        Some(Loan { node: self, serial, mailbox })
    }

    /// Hands a letter to an instance's owner, making one if it has none.
    pub fn post(&self, serial: Serial, letter: Letter) {
        let mut register = self.residents.register.lock();
        if let Some(Place::Owned(mailbox)) = register.places.get(&serial) {
            // An owner that has gone drops the letter, which tells whoever waits for its answer.
            drop(mailbox.send(letter));
            return;
        }
        let source = match register.unpark(serial) {
            Some(instance) => Source::Memory(instance),
            None => Source::Store(register.watchers.remove(&serial).unwrap_or_default()),
        };
        self.appoint(register, serial, source, Some(letter));
    }

    /// Gives a new instance its owner.
    pub fn adopt(&self, instance: Box<Loaded>, letter: Option<Letter>) {
        self.appoint(self.residents.register.lock(), instance.serial, Source::Memory(instance), letter);
    }

    fn appoint(
        &self,
        mut register: parking_lot::MutexGuard<Register>,
        serial: Serial,
        source: Source,
        letter: Option<Letter>,
    ) {
        let Some(node): Option<Arc<Self>> = self.this.upgrade().filter(|_| !register.closed) else { return };
        let (sender, mailbox) = mpsc::unbounded_channel();
        drop(letter.map(|letter| sender.send(letter)));
        register.places.insert(serial, Place::Owned(sender));
        let busy = self.workload.busy();
        drop(register);
        tokio::spawn(async move {
            owner::run(node, serial, source, mailbox).await;
            drop(busy);
        });
    }

    /// Lets go of the longest idle instances, while there are too many.
    pub fn make_room(&self) {
        let options = &self.shared.options;
        loop {
            let mut register = self.residents.register.lock();
            let crowded = register.idle.len() > options.resident || register.idle_bytes > options.resident_bytes;
            let oldest = register.idle.first_key_value().map(|(_, serial)| *serial).filter(|_| crowded);
            let Some(mut instance) = oldest.and_then(|serial| register.unpark(serial)) else { return };
            if instance.record.medium == Medium::Memory {
                self.appoint(
                    register,
                    instance.serial,
                    Source::Memory(instance),
                    Some(Letter::Change(Change::Evict, None)),
                );
            } else {
                register.let_go(&mut instance);
            }
        }
    }
}
