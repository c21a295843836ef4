//! An open redb file and its journal: recovery, batches and checkpoints.
//!
//! A redb commit that can be reopened without walking the whole file takes two syncs and rewrites the allocator's
//! state, which grows with the file. So only checkpoints are such commits. The batches between them are durable in the
//! journal, and redb keeps them in its cache.

use std::sync::Arc;

use redb::{
    Database, Durability, ReadableDatabase, StorageBackend, StorageError, TableDefinition, TableError, WriteTransaction,
};

use super::disk::{Disk, Storage};
use super::gate::Gate;
use super::journal::{self, Journal};
use super::rows::{self, ROWS, View};
use super::{FORMAT, Failure};
use crate::Commit;

/// redb gives up to half of this to pages that are not written yet. The system's page cache does the rest.
const CACHE_BYTES: usize = 16 << 20;

/// Every format keeps this table and its `format` entry, so that any release can tell a newer one.
const META: TableDefinition<&str, u64> = TableDefinition::new("sprag.meta");
const FORMAT_KEY: &str = "format";
const INCARNATION_KEY: &str = "incarnation";
/// Present while the journal may hold batches that the tree lacks.
const SALT_KEY: &str = "journal-salt";

pub struct Tree {
    /// First, so that it is shut before the database is dropped: only [`Tree::close`] may write on the way out.
    gate: ShutOnDrop,
    db: Database,
    disk: Arc<dyn Disk>,
    /// `None` until the first batch.
    journal: Option<Journal>,
    /// Whether redb has been let write to the file.
    written: bool,
    /// The last one handed out. It is stored with the first batch.
    incarnation: u32,
}

struct ShutOnDrop(Gate);

impl Drop for ShutOnDrop {
    fn drop(&mut self) {
        self.0.shut();
    }
}

impl Tree {
    /// Writes nothing, unless the store is ours and was not closed.
    pub fn open(disk: Arc<dyn Disk>) -> Result<Tree, Failure> {
        let file = disk.lock()?.ok_or(Failure::Locked)?;
        let gate = Gate::new(file.clone());
        let journal = disk.find_journal()?;
        if journal.is_some() && is_half_created(&file)? {
            gate.set_len(0)?;
        }
        let db = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(gate.clone());
        let db = db.map_err(|error| Failure::opening(error.into()))?;
        let mut tree = Tree { gate: ShutOnDrop(gate), db, disk, journal: None, written: false, incarnation: 0 };
        if let Some(salt) = tree.read_meta()? {
            tree.recover(&journal.ok_or(Failure::JournalMissing)?, salt)?;
        }
        Ok(tree)
    }

    /// Checks that the store is ours, and returns the journal's salt if it was not closed.
    fn read_meta(&mut self) -> Result<Option<u64>, Failure> {
        let txn = self.db.begin_read()?;
        if txn.list_tables()?.next().is_none() && txn.list_multimap_tables()?.next().is_none() {
            return Ok(None);
        }
        let foreign = || Failure::NotAStore("it is another program's redb database".into());
        let meta = txn.open_table(META).map_err(|error| match error {
            TableError::Storage(error) => Failure::opening(error.into()),
            _ => foreign(),
        })?;
        let get = |key| meta.get_owned(key).map(|value| value.map(|value| value.value()));
        let format = u32::try_from(get(FORMAT_KEY)?.ok_or_else(foreign)?).unwrap_or(u32::MAX);
        if format > FORMAT {
            return Err(Failure::NewerFormat(format));
        }
        self.incarnation = get(INCARNATION_KEY)?.unwrap_or(0) as u32;
        Ok(get(SALT_KEY)?)
    }

    /// Even an empty journal takes a checkpoint: what we read may have reached only the system's cache.
    fn recover(&mut self, journal: &Storage, salt: u64) -> Result<(), Failure> {
        let txn = self.begin()?;
        let mut table = txn.open_table(ROWS)?;
        for commit in journal::read(journal, salt)? {
            rows::write(&mut table, &commit)?;
        }
        drop(table);
        self.checkpoint(txn, None)
    }

    pub fn next_incarnation(&mut self) -> u32 {
        self.incarnation = self.incarnation.wrapping_add(1);
        self.incarnation
    }

    /// The rows as they are now. `None` before the store's first batch.
    pub fn view(&self) -> Result<Option<View>, Failure> {
        match self.db.begin_read()?.open_table(ROWS) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    /// After an error the tree must be dropped and opened again.
    pub fn apply(&mut self, commit: Commit) -> Result<(), Failure> {
        // The journal comes before any write to the tree, which `is_half_created` relies on.
        let new_journal = self.journal.is_none().then(|| self.disk.create_journal()).transpose()?;
        let mut txn = self.begin()?;
        rows::write(&mut txn.open_table(ROWS)?, &commit)?;
        if self.journal.as_mut().map_or(Ok(false), |journal| journal.append(&[commit]))? {
            txn.set_durability(Durability::None)?;
            txn.commit()?;
        } else {
            let file = new_journal.or(self.journal.take().map(Journal::into_file));
            self.checkpoint(txn, file.map(Journal::new).transpose()?)?;
        }
        Ok(())
    }

    /// Leaves one file that holds everything.
    pub fn close(mut self) -> Result<(), Failure> {
        if self.journal.is_some() {
            let txn = self.begin()?;
            self.checkpoint(txn, None)?;
        }
        if self.written {
            self.db.close()?;
            self.disk.remove_journal()?;
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<WriteTransaction, Failure> {
        if !self.written {
            self.gate.0.open()?;
            self.written = true;
        }
        Ok(self.db.begin_write()?)
    }

    /// Makes the tree durable with `txn` in it, and in the same step replaces the journal.
    fn checkpoint(&mut self, mut txn: WriteTransaction, journal: Option<Journal>) -> Result<(), Failure> {
        let mut meta = txn.open_table(META)?;
        meta.insert(FORMAT_KEY, u64::from(FORMAT))?;
        meta.insert(INCARNATION_KEY, u64::from(self.incarnation))?;
        match &journal {
            Some(journal) => meta.insert(SALT_KEY, journal.salt())?,
            None => meta.remove(SALT_KEY)?,
        };
        drop(meta);
        txn.set_quick_repair(true);
        txn.commit()?;
        self.journal = journal;
        Ok(())
    }
}

/// Whether the power failed while redb was laying out a new file. It writes its magic number last, and would refuse
/// the file for ever. Such a file is zeros but for the rest of the header, so starting again loses nothing.
fn is_half_created(file: &Storage) -> Result<bool, StorageError> {
    const MAGIC_LEN: usize = 8;
    const HEADER_LEN: usize = 512;
    const MAX_NEW_FILE_LEN: u64 = 2 << 20;
    let len = file.len()?;
    if len > MAX_NEW_FILE_LEN {
        return Ok(false);
    }
    let mut bytes = vec![0; len as usize];
    file.read(0, &mut bytes)?;
    Ok(bytes.iter().take(MAGIC_LEN).chain(bytes.iter().skip(HEADER_LEN)).all(|&byte| byte == 0))
}
