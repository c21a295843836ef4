//! `wasi:filesystem`. The library keeps a guest inside its directories; this notes what it changes there, so that
//! it can be synced before the step commits.

use std::{fs::File, sync::Arc};

use sprag_types::Fault;
use wasmtime::{
    Result,
    component::{Linker, Resource},
};
use wasmtime_wasi::{
    OpenMode,
    filesystem::{Descriptor, WasiFilesystemView},
    p2::{
        FsResult,
        bindings::filesystem::types::{DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags},
    },
};

use crate::{descriptors, guest::Guest};

/// How many files and directories may be held open only to be synced.
const BATCH: usize = 32;

type Fd = Resource<Descriptor>;

#[derive(Default)]
pub(super) struct Unsynced {
    files: Vec<Arc<File>>,
    /// How many of those the guest still had open at the last sync.
    kept: usize,
    /// The directory that was noted last, as a path under another.
    last_dir: Option<(Arc<File>, String)>,
}

pub(super) fn link(linker: &mut Linker<Guest>) -> Result<()> {
    let mut types = linker.allow_shadowing(true).instance("wasi:filesystem/types@0.2.12")?;
    /// Replaces a method with the library's own, followed by noting the directories that it changed.
    macro_rules! changes {
        ($name:literal, $method:ident($($argument:ident: $type:ty),*), $([$dir:ident, $path:ident]),*) => {
            types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($argument,)*): ($($type,)*)| {
                Box::new(async move {
                    let (guest, changed) = (store.data_mut(), [$(($dir.rep(), $path.clone())),*]);
                    let done = guest.filesystem().$method($($argument),*).await;
                    for (dir, path) in changed.into_iter().filter(|_| done.is_ok()) {
                        guest.note_entry(dir, &path).await?;
                    }
                    answer(done)
                })
            })?;
        };
    }
    changes!("create-directory-at", create_directory_at(dir: Fd, path: String), [dir, path]);
    changes!("remove-directory-at", remove_directory_at(dir: Fd, path: String), [dir, path]);
    changes!("unlink-file-at", unlink_file_at(dir: Fd, path: String), [dir, path]);
    changes!("rename-at", rename_at(from: Fd, old: String, to: Fd, new: String), [from, old], [to, new]);
    changes!("link-at", link_at(from: Fd, flags: PathFlags, old: String, to: Fd, new: String), [to, new]);
    // The guest could not follow a link that leads out, but whoever reads its files afterwards would.
    types.func_wrap("[method]descriptor.symlink-at", |_, _: (Fd, String, String)| {
        Ok((Err::<(), _>(ErrorCode::NotPermitted),))
    })?;
    types.func_wrap_async("[method]descriptor.open-at", |mut store, arguments| {
        Box::new(async move { store.data_mut().open_file(arguments).await })
    })
}

fn answer<T>(outcome: FsResult<T>) -> Result<(Result<T, ErrorCode>,)> {
    outcome.map_or_else(|error| error.downcast().map(Err), |done| Ok(Ok(done))).map(|answer| (answer,))
}

impl Guest {
    async fn open_file(
        &mut self,
        (dir, follow, path, how, flags): (Fd, PathFlags, String, OpenFlags, DescriptorFlags),
    ) -> Result<(Result<Fd, ErrorCode>,)> {
        if descriptors::check().is_err() {
            return Ok((Err(ErrorCode::Quota),));
        }
        let under = dir.rep();
        let opened = self.filesystem().open_at(dir, follow, path.clone(), how, flags).await;
        let wasi = self.wasi();
        if let Ok(Ok(Descriptor::File(file))) = opened.as_ref().map(|fd| wasi.table.get(fd))
            && file.open_mode.contains(OpenMode::WRITE)
        {
            wasi.unsynced.files.push(file.file.clone());
            self.note_entry(under, &path).await?;
        }
        answer(opened)
    }

    /// Notes the directory that has the entry `path`.
    async fn note_entry(&mut self, under: u32, path: &str) -> Result<()> {
        let parent = path.trim_end_matches('/').rsplit_once('/').map_or(".", |(parent, _)| parent);
        let wasi = self.wasi();
        let Descriptor::Dir(base) = wasi.table.get(&Fd::new_borrow(under))? else { return Ok(()) };
        let before = wasi.unsynced.last_dir.replace((base.dir.clone(), parent.into()));
        if !before.is_some_and(|(dir, path)| Arc::ptr_eq(&dir, &base.dir) && path == parent) {
            let (under, follow) = (Fd::new_borrow(under), PathFlags::SYMLINK_FOLLOW);
            let opened = self
                .filesystem()
                .open_at(under, follow, parent.into(), OpenFlags::DIRECTORY, DescriptorFlags::READ)
                .await;
            let wasi = self.wasi();
            if let Descriptor::Dir(dir) = wasi.table.delete(opened.map_err(unsynced)?)? {
                wasi.unsynced.files.push(dir.dir);
            }
        }
        let Unsynced { files, kept, .. } = &self.wasi().unsynced;
        if files.len() >= kept + BATCH { self.sync_files().await } else { Ok(()) }
    }

    pub(crate) fn has_unsynced_files(&self) -> bool {
        self.wasi.as_ref().is_some_and(|wasi| !wasi.unsynced.files.is_empty())
    }

    pub(crate) async fn sync_files(&mut self) -> Result<()> {
        let mut files = std::mem::take(&mut self.wasi().unsynced).files;
        let sync = move || {
            // One that the guest has open can be written again. That is asked first, as it may be closed meanwhile.
            let open: Vec<_> = files.extract_if(.., |file| Arc::strong_count(file) > 1).collect();
            files.iter().chain(&open).try_for_each(|file| file.sync_all()).map(|()| open)
        };
        let files = tokio::task::spawn_blocking(sync).await?.map_err(unsynced)?;
        self.wasi().unsynced = Unsynced { kept: files.len(), files, last_dir: None };
        Ok(())
    }
}

fn unsynced(why: impl std::fmt::Display) -> Fault {
    Fault::trap(format!("what the call wrote cannot be synced to the disk: {why}"))
}
