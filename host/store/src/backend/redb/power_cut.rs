//! A disk in memory that knows what has been synced.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use redb::{BackendError, StorageBackend};

use super::RedbStore;
use super::disk::{Disk, Storage};
use crate::Error;

/// What reaches the disk whole or not at all.
const SECTOR_BYTES: usize = 512;

/// A disk for one [`RedbStore`], which can lose power, fail a sync or be full. Clones are the same disk.
///
/// Each of its files is a redb `StorageBackend` with a live image and a synced one.
#[derive(Clone, Default)]
pub struct PowerCutDisk(Arc<Mutex<Platter>>);

#[derive(Default)]
struct Platter {
    tree: Image,
    journal: Image,
    has_journal: bool,
    locked: bool,
    /// Handles from before the last cut are dead.
    cuts: u64,
    /// How many more changes and syncs will succeed, and the seed of the cut that follows.
    fuse: Option<(u64, u64)>,
    failing_syncs: u32,
    full: bool,
}

#[derive(Default)]
struct Image {
    live: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Write(usize, Vec<u8>),
    SetLen(usize),
}

impl Change {
    fn apply(&self, image: &mut Vec<u8>) {
        match self {
            Change::Write(offset, data) => {
                resize(image, image.len().max(offset + data.len()));
                image[*offset..][..data.len()].copy_from_slice(data);
            }
            Change::SetLen(len) => resize(image, *len),
        }
    }
}

/// `Vec::resize` goes a byte at a time in the unoptimised builds that tests run in.
fn resize(image: &mut Vec<u8>, len: usize) {
    image.truncate(len);
    image.extend_from_slice(&vec![0; len - image.len()]);
}

impl Platter {
    fn cut(&mut self, mut survives: impl FnMut() -> bool) {
        for image in [&mut self.tree, &mut self.journal] {
            for change in image.unsynced.drain(..) {
                match change {
                    Change::Write(mut offset, data) => {
                        let (head, tail) = data.split_at((SECTOR_BYTES - offset % SECTOR_BYTES).min(data.len()));
                        for sector in [head].into_iter().chain(tail.chunks(SECTOR_BYTES)) {
                            if survives() {
                                Change::Write(offset, sector.to_vec()).apply(&mut image.synced);
                            }
                            offset += sector.len();
                        }
                    }
                    Change::SetLen(_) if survives() => change.apply(&mut image.synced),
                    Change::SetLen(_) => {}
                }
            }
            image.live.clone_from(&image.synced);
        }
        self.cuts += 1;
        self.locked = false;
        self.fuse = None;
    }

    fn cut_keeping_some(&mut self, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Skewed, since a write of many sectors would otherwise never survive whole.
        let loss = rng.f64().powi(3);
        self.cut(|| rng.f64() >= loss);
    }
}

impl PowerCutDisk {
    /// An empty disk.
    pub fn new() -> PowerCutDisk {
        PowerCutDisk::default()
    }

    /// Opens the store on this disk, as a new process would.
    pub fn open(&self) -> Result<RedbStore, Error> {
        let cuts = self.0.lock().cuts;
        let mount = Mount { handle: Handle { disk: self.clone(), cuts }, holds_lock: Mutex::new(false) };
        RedbStore::on(Arc::new(mount), "(a simulated disk)".into())
    }

    /// Drops every unsynced write. The store that was open fails from now on, and another can be opened.
    pub fn cut_power(&self) {
        self.0.lock().cut(|| false);
    }

    /// Cuts the power, keeping a seeded subset of the unsynced sectors.
    pub fn cut_power_keeping_some(&self, seed: u64) {
        self.0.lock().cut_keeping_some(seed);
    }

    /// Does the same in place of a write or sync, once `operations` more of them have succeeded.
    pub fn cut_power_after(&self, operations: u64, seed: u64) {
        self.0.lock().fuse = Some((operations, seed));
    }

    /// Fails the next `count` syncs, leaving their writes unsynced.
    pub fn fail_syncs(&self, count: u32) {
        self.0.lock().failing_syncs = count;
    }

    /// While the disk is full, no file can be created or grow.
    pub fn set_full(&self, full: bool) {
        self.0.lock().full = full;
    }
}

/// Works until the next cut.
#[derive(Clone)]
struct Handle {
    disk: PowerCutDisk,
    cuts: u64,
}

impl Handle {
    fn platter(&self) -> io::Result<MutexGuard<'_, Platter>> {
        let platter = self.disk.0.lock();
        if platter.cuts == self.cuts { Ok(platter) } else { Err(io::Error::other("the power was cut")) }
    }

    /// The platter, for an operation that counts towards [`PowerCutDisk::cut_power_after`].
    fn operate(&self) -> io::Result<MutexGuard<'_, Platter>> {
        let mut platter = self.platter()?;
        match &mut platter.fuse {
            &mut Some((0, seed)) => platter.cut_keeping_some(seed),
            Some((left, _)) => *left -= 1,
            None => {}
        }
        drop(platter);
        self.platter()
    }

    fn file(&self, image: fn(&mut Platter) -> &mut Image) -> Storage {
        Arc::new(File { handle: self.clone(), image })
    }
}

/// One process's use of the disk.
struct Mount {
    handle: Handle,
    holds_lock: Mutex<bool>,
}

impl Disk for Mount {
    fn lock(&self) -> io::Result<Option<Storage>> {
        let (mut platter, mut holds_lock) = (self.handle.platter()?, self.holds_lock.lock());
        *holds_lock |= !platter.locked;
        platter.locked = true;
        Ok(holds_lock.then(|| self.handle.file(|platter| &mut platter.tree)))
    }

    fn unlock(&self) -> io::Result<()> {
        self.handle.platter()?.locked &= !std::mem::take(&mut *self.holds_lock.lock());
        Ok(())
    }

    fn find_journal(&self) -> io::Result<Option<Storage>> {
        Ok(self.handle.platter()?.has_journal.then(|| self.handle.file(|platter| &mut platter.journal)))
    }

    fn create_journal(&self) -> io::Result<Storage> {
        let mut platter = self.handle.operate()?;
        if platter.full && !platter.has_journal {
            return Err(ErrorKind::StorageFull.into());
        }
        platter.has_journal = true;
        Ok(self.handle.file(|platter| &mut platter.journal))
    }

    fn remove_journal(&self) -> io::Result<()> {
        let mut platter = self.handle.operate()?;
        (platter.has_journal, platter.journal) = (false, Image::default());
        Ok(())
    }
}

struct File {
    handle: Handle,
    image: fn(&mut Platter) -> &mut Image,
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a file on a PowerCutDisk")
    }
}

impl File {
    fn change(&self, change: Change, end: usize) -> Result<(), BackendError> {
        let mut platter = self.handle.operate()?;
        let full = platter.full;
        let image = (self.image)(&mut platter);
        if full && end > image.live.len() {
            return Err(io::Error::from(ErrorKind::StorageFull).into());
        }
        change.apply(&mut image.live);
        image.unsynced.push(change);
        Ok(())
    }
}

impl StorageBackend for File {
    fn len(&self) -> Result<u64, BackendError> {
        Ok((self.image)(&mut *self.handle.platter()?).live.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut platter = self.handle.platter()?;
        let bytes = (self.image)(&mut platter).live.get(offset as usize..).and_then(|rest| rest.get(..out.len()));
        out.copy_from_slice(bytes.ok_or(io::Error::from(ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.change(Change::SetLen(len as usize), len as usize)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let mut platter = self.handle.operate()?;
        if platter.failing_syncs > 0 {
            platter.failing_syncs -= 1;
            return Err(io::Error::other("a simulated failure of a sync").into());
        }
        let Image { synced, unsynced, .. } = (self.image)(&mut platter);
        unsynced.drain(..).for_each(|change| change.apply(synced));
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.change(Change::Write(offset as usize, data.to_vec()), offset as usize + data.len())
    }
}
