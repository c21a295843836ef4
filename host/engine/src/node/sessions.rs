//! Open sessions. They are in memory alone, so a checkpoint that names one which is not here has lost it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use sprag_navigator::{Opening, SessionId};
use sprag_types::{Name, Session, Time};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{instance::Origin, serial::Serial};

/// Of the instances that a session has started, how many a stop keeps the timers and messages of going.
const HELPERS: usize = 256;

type Holders = Arc<Mutex<BTreeMap<Serial, Weak<Sessions>>>>;

/// The instances of a node that have open sessions.
pub(crate) struct SessionRegister {
    /// One for each such instance. A child shares its parent's, or the two could wait for each other.
    pub places: Arc<Semaphore>,
    holders: Holders,
}

/// One instance's sessions.
pub(crate) struct Sessions {
    serial: Serial,
    pub origin: Arc<Origin>,
    holders: Holders,
    open: Mutex<(Vec<Arc<Live>>, Option<OwnedSemaphorePermit>)>,
    /// Whether the instance waits for an operator, which no stop waits for.
    pub is_paused: AtomicBool,
    /// The newest instances that it has set going, directly or not.
    helpers: Mutex<VecDeque<Serial>>,
}

pub(crate) struct Live {
    pub id: SessionId,
    pub component: Name,
    pub since: Time,
    branch: u64,
    depth: usize,
    /// Whether a checkpoint names it.
    is_committed: AtomicBool,
    is_lost: AtomicBool,
    pub kept: Session,
    /// Its calls run one at a time.
    pub calling: tokio::sync::Mutex<()>,
}

impl SessionRegister {
    pub fn new(places: usize) -> Self {
        Self { places: Semaphore::new(places.min(Semaphore::MAX_PERMITS)).into(), holders: Holders::default() }
    }

    pub fn for_instance(&self, serial: Serial, origin: Arc<Origin>) -> Arc<Sessions> {
        let (open, is_paused, helpers) = Default::default();
        Sessions { serial, origin, holders: self.holders.clone(), open, is_paused, helpers }.into()
    }

    /// Each instance that a stop must let go on, with the holder of the session that needs it.
    pub fn needed(&self) -> Vec<(Serial, Serial)> {
        let of = |sessions: Arc<Sessions>| {
            let instances = sessions.helpers.lock().clone().into_iter().chain([sessions.serial]);
            instances.map(move |instance| (instance, sessions.serial))
        };
        self.all().into_iter().flat_map(of).collect()
    }

    pub fn note_helper(&self, holder: Serial, helper: Serial) {
        let holder = self.holders.lock().get(&holder).cloned();
        let Some(sessions) = holder.as_ref().and_then(Weak::upgrade) else { return };
        let mut helpers = sessions.helpers.lock();
        helpers.truncate(HELPERS - 1);
        helpers.push_front(helper);
    }

    pub fn is_holder(&self, serial: Serial) -> bool {
        self.holders.lock().contains_key(&serial)
    }

    pub fn all(&self) -> Vec<Arc<Sessions>> {
        let all: Vec<_> = self.holders.lock().values().cloned().collect();
        all.iter().filter_map(Weak::upgrade).collect()
    }

    /// Whether a stop has any to wait for.
    pub fn are_awaited(&self) -> bool {
        self.all().iter().any(|sessions| !sessions.is_paused.load(SeqCst))
    }
}

impl Sessions {
    pub fn is_empty(&self) -> bool {
        self.open.lock().0.is_empty()
    }

    pub fn live(&self) -> Vec<Arc<Live>> {
        self.open.lock().0.iter().filter(|session| !session.is_lost()).cloned().collect()
    }

    pub fn ids(&self) -> Vec<SessionId> {
        self.open.lock().0.iter().filter(|session| !session.is_lost()).map(|session| session.id).collect()
    }

    pub fn get(&self, id: SessionId) -> Option<Arc<Live>> {
        self.open.lock().0.iter().find(|session| session.id == id).cloned()
    }

    pub fn open(self: &Arc<Self>, branch: u64, opening: Opening, since: Time, place: Option<OwnedSemaphorePermit>) {
        let (Opening { id, component, depth }, (is_committed, is_lost, kept, calling)) = (opening, Default::default());
        let (sessions, held) = &mut *self.open.lock();
        // A loop without a boundary would otherwise keep all that it has been through.
        sessions.retain(|over| over.branch != branch || over.depth < depth || over.is_committed.load(SeqCst));
        sessions.push(Live { id, component, since, branch, depth, is_committed, is_lost, kept, calling }.into());
        *held = held.take().or(place);
        self.holders.lock().insert(self.serial, Arc::downgrade(self));
    }

    /// Ends those of a branch's sessions that its checkpoint does not name.
    pub fn keep_only(&self, branch: u64, named: &[SessionId]) {
        self.retain(|session| {
            let is_named = session.branch == branch && named.contains(&session.id);
            session.is_committed.fetch_or(is_named, SeqCst);
            is_named || session.branch != branch
        });
    }

    pub fn end_all(&self) {
        self.retain(|_| false);
    }

    fn retain(&self, keeps: impl Fn(&Live) -> bool) {
        let (sessions, place) = &mut *self.open.lock();
        sessions.extract_if(.., |session| !keeps(session)).for_each(|session| session.lose());
        if sessions.is_empty() {
            *place = None;
            self.holders.lock().remove(&self.serial);
        }
    }
}

impl Drop for Sessions {
    fn drop(&mut self) {
        if !self.is_empty() {
            self.end_all();
        }
    }
}

impl Live {
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(SeqCst)
    }

    pub fn lose(&self) {
        self.is_lost.store(true, SeqCst);
        self.kept.keep(());
    }
}
