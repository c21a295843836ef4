//! Backing up a store that is in use.

use std::{fs::File, io, path::Path};

use crate::{Engine, EngineError, RedbStore, blocking};

impl Engine {
    /// Writes all that is stored, as of one moment, to a new redb file that `[store] url` can open. Work goes on
    /// meanwhile. Returns the file's size.
    ///
    /// The file appears whole or not at all, and never replaces another.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.backup("monday.redb").await?;
    /// let copy = Engine::builder().store(Arc::new(RedbStore::open("monday.redb")?)).duty(Duty::Nothing);
    /// assert_eq!(copy.open_as_stored().await?.state_as("stock", "pen").await?, Some(10));
    /// # }
    /// ```
    pub async fn backup(&self, file: impl AsRef<Path>) -> Result<u64, EngineError> {
        let failed = |why: &dyn std::fmt::Display| EngineError::Failed(format!("{}: {why}", file.as_ref().display()));
        let path = std::path::absolute(&file).map_err(|error| failed(&error))?;
        if path.symlink_metadata().is_ok() {
            return Err(EngineError::Refused(format!("{} exists, and a backup replaces nothing", path.display())));
        }
        let folder = path.parent().unwrap_or(&path).to_owned();
        let scratch = tempfile::Builder::new().prefix(".sprag-backup").tempdir_in(&folder);
        let scratch =
            scratch.map_err(|error| failed(&format_args!("its folder cannot be written to ({})", error.kind())))?;
        let draft = scratch.path().join("store.redb");
        let target = draft.clone();
        self.copy_to(&blocking(|| RedbStore::open(target)).await.map_err(|error| failed(&error))?).await?;
        let publish = move || -> io::Result<u64> {
            tempfile::TempPath::try_from_path(draft)?.persist_noclobber(&path)?;
            drop(scratch);
            File::open(folder)?.sync_all()?;
            Ok(path.metadata()?.len())
        };
        blocking(publish).await.map_err(|error| failed(&error))
    }
}
