//! The two files of a store: the tree, and the journal beside it.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use redb::StorageBackend;
use redb::backends::FileBackend;

use crate::Space;

pub type Storage = Arc<dyn StorageBackend>;

/// Where the files are. Tests swap in a disk that loses power.
pub trait Disk: Send + Sync + 'static {
    /// The tree's file, locked until `unlock`. `None` if someone else holds it.
    fn lock(&self) -> io::Result<Option<Storage>>;
    fn unlock(&self) -> io::Result<()>;
    fn find_journal(&self) -> io::Result<Option<Storage>>;
    /// Opens the journal, creating it durably if need be.
    fn create_journal(&self) -> io::Result<Storage>;
    fn remove_journal(&self) -> io::Result<()>;
    /// Fails if the files have been deleted, as what is then written to them is lost.
    fn check_present(&self) -> io::Result<()> {
        Ok(())
    }
    fn space(&self) -> Option<Space> {
        None
    }
}

pub struct FileDisk {
    tree: PathBuf,
    journal: PathBuf,
    /// The lock is held here and not by redb, so that it outlasts reopening redb after an error.
    locked: Mutex<Option<File>>,
}

impl FileDisk {
    pub fn create(path: &Path) -> io::Result<FileDisk> {
        let path = std::path::absolute(path)?;
        let missing = path.ancestors().take_while(|path| !path.exists()).count();
        if missing > 0 {
            let mut folders = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            folders.recursive(true).create(path.parent().unwrap_or(&path))?;
            // One that has outlived its store would make the new one look damaged.
            fs::remove_file(journal_of(&path)).ok();
            open(&path, true)?.sync_all()?;
            path.ancestors().take(missing).try_for_each(sync_entry)?;
        }
        // Through whichever link the store is opened, it has one journal.
        let tree = path.canonicalize()?;
        Ok(FileDisk { journal: journal_of(&tree), tree, locked: Mutex::new(None) })
    }
}

fn journal_of(tree: &Path) -> PathBuf {
    let mut journal = tree.as_os_str().to_owned();
    journal.push("-journal");
    journal.into()
}

impl Disk for FileDisk {
    fn lock(&self) -> io::Result<Option<Storage>> {
        self.check_present()?;
        let mut locked = self.locked.lock();
        let file = match &mut *locked {
            Some(file) => file,
            None => {
                let file = open(&self.tree, false)?;
                match file.try_lock() {
                    Ok(()) => locked.insert(file),
                    Err(TryLockError::WouldBlock) => return Ok(None),
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
        };
        Ok(Some(storage(file.try_clone()?)))
    }

    fn unlock(&self) -> io::Result<()> {
        self.locked.lock().take().map_or(Ok(()), |file| file.unlock())
    }

    fn find_journal(&self) -> io::Result<Option<Storage>> {
        match open(&self.journal, false) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => file.map(storage).map(Some),
        }
    }

    fn create_journal(&self) -> io::Result<Storage> {
        let file = open(&self.journal, true)?;
        sync_entry(&self.journal)?;
        Ok(storage(file))
    }

    fn remove_journal(&self) -> io::Result<()> {
        fs::remove_file(&self.journal)
    }

    #[cfg(unix)]
    fn check_present(&self) -> io::Result<()> {
        match self.locked.lock().as_ref().map(File::metadata).transpose()? {
            Some(file) if std::os::unix::fs::MetadataExt::nlink(&file) == 0 => {
                Err(io::Error::other("its file was deleted or replaced while it was open; restart to open the new one"))
            }
            _ => Ok(()),
        }
    }

    #[cfg(unix)]
    fn space(&self) -> Option<Space> {
        let disk = rustix::fs::statvfs(&self.tree).ok().filter(|disk| disk.f_blocks > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Some(Space { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
    }
}

fn storage(file: File) -> Storage {
    Arc::new(FileBackend::new(file))
}

fn open(path: &Path, create: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(create).open(path)
}

/// Makes the name of a new file or folder survive a power cut. Only Unix can sync a folder, or needs to.
fn sync_entry(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
