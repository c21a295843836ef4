//! An open redb file and its journal: recovery, batches and checkpoints.
//!
//! A redb commit that can be reopened without walking the whole file takes two syncs and rewrites the allocator's
//! state, which grows with the file. So only checkpoints are such commits. The batches between them are durable in the
//! journal, and redb keeps them in its cache.

use std::sync::Arc;

use redb::{Database, Durability, ReadableDatabase, StorageBackend, TableDefinition, TableError, WriteTransaction};

use super::disk::{Disk, Storage};
use super::gate::Gate;
use super::journal::{self, Journal};
use super::pages::Pages;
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
        let gate = Gate::new(file);
        let (pages, journal) = (Pages(gate.clone()), disk.find_journal()?);
        if let Some(journal) = &journal
            && pages.is_half_created()?
        {
            if journal::has_records(journal)? {
                return Err(Failure::Damaged("it is empty, though its journal has commits".into()));
            }
            gate.set_len(0)?;
        }
        if !pages.is_recognised()? {
            return Err(Failure::NotAStore);
        }
        let db = Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(pages)?;
        let mut tree = Tree { gate: ShutOnDrop(gate), db, disk, journal: None, written: false, incarnation: 0 };
        if let Some(salt) = tree.read_meta()? {
            tree.recover(&journal.ok_or(Failure::JournalMissing)?, salt)?;
        }
        Ok(tree)
    }

    /// Checks the store's format, and returns the journal's salt if it was not closed.
    fn read_meta(&mut self) -> Result<Option<u64>, Failure> {
        let txn = self.db.begin_read()?;
        let meta = match txn.open_table(META) {
            Err(TableError::TableDoesNotExist(_)) => return Ok(None),
            meta => meta?,
        };
        let get = |key| meta.get_owned(key).map(|value| value.map(|value| value.value()));
        let format = u32::try_from(get(FORMAT_KEY)?.ok_or(Failure::NotAStore)?).unwrap_or(u32::MAX);
        if format > FORMAT {
            return Err(Failure::NewerFormat(format));
        }
        self.incarnation = get(INCARNATION_KEY)?.unwrap_or(0) as u32;
        Ok(get(SALT_KEY)?)
    }

    /// Even an empty journal takes a checkpoint: what we read may have reached only the system's cache.
    fn recover(&mut self, journal: &Storage, salt: u64) -> Result<(), Failure> {
        let (commits, txn) = (journal::read(journal, salt)?, self.begin()?);
        let mut table = txn.open_table(ROWS)?;
        for commit in commits {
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
        if self.journal.as_mut().map_or(Ok(false), |journal| journal.append(&commit))? {
            txn.set_durability(Durability::None)?;
            txn.commit()?;
        } else {
            let journal = self.journal.take().map(Journal::emptied).or(new_journal.map(Journal::new));
            self.checkpoint(txn, journal.transpose()?)?;
        }
        Ok(())
    }

    /// Marks the store as a later release would, and leaves it open.
    pub fn set_format(&mut self, format: u32) -> Result<(), Failure> {
        let txn = self.begin()?;
        txn.open_table(META)?.insert(FORMAT_KEY, u64::from(format))?;
        Ok(txn.commit()?)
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
