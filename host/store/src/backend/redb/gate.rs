//! Stands between redb and its file.
//!
//! redb writes its header whenever it opens or closes a file. A store that is only read, or that turns out not to be
//! ours, must be left as it was, so those writes wait here until there is something real to write.

use std::io;
use std::mem;
use std::sync::Arc;

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

use super::disk::Storage;

#[derive(Debug)]
enum Deferred {
    Write(u64, Vec<u8>),
    SetLen(u64),
    Sync,
}

#[derive(Debug)]
enum Mode {
    Deferring(Vec<Deferred>),
    Open,
    Shut,
}

#[derive(Clone, Debug)]
pub struct Gate {
    file: Storage,
    mode: Arc<RwLock<Mode>>,
}

impl Gate {
    pub fn new(file: Storage) -> Gate {
        Gate { file, mode: Arc::new(RwLock::new(Mode::Deferring(Vec::new()))) }
    }

    /// Does what was deferred, in order, and lets everything through from now on.
    pub fn open(&self) -> Result<(), BackendError> {
        let mut mode = self.mode.write();
        match mem::replace(&mut *mode, Mode::Shut) {
            Mode::Deferring(deferred) => deferred.into_iter().try_for_each(|operation| match operation {
                Deferred::Write(offset, data) => self.file.write(offset, &data),
                Deferred::SetLen(len) => self.file.set_len(len),
                Deferred::Sync => self.file.sync_data(),
            })?,
            Mode::Open => {}
            Mode::Shut => return Err(shut()),
        }
        *mode = Mode::Open;
        Ok(())
    }

    /// Lets nothing through again, so that dropping the database writes nothing.
    pub fn shut(&self) {
        *self.mode.write() = Mode::Shut;
    }

    fn change(
        &self,
        deferred: impl FnOnce() -> Deferred,
        direct: impl FnOnce() -> Result<(), BackendError>,
    ) -> Result<(), BackendError> {
        // Readers must not wait behind a sync.
        if let Mode::Open = *self.mode.read() {
            return direct();
        }
        match &mut *self.mode.write() {
            Mode::Deferring(operations) => operations.push(deferred()),
            Mode::Open => return direct(),
            Mode::Shut => return Err(shut()),
        }
        Ok(())
    }
}

fn shut() -> BackendError {
    io::Error::other("the file is closed").into()
}

impl StorageBackend for Gate {
    fn len(&self) -> Result<u64, BackendError> {
        let len = self.file.len()?;
        let Mode::Deferring(deferred) = &*self.mode.read() else { return Ok(len) };
        Ok(deferred.iter().fold(len, |len, operation| if let Deferred::SetLen(len) = operation { *len } else { len }))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mode = self.mode.read();
        let deferred = match &*mode {
            Mode::Deferring(deferred) => deferred,
            Mode::Open => return self.file.read(offset, out),
            Mode::Shut => return Err(shut()),
        };
        let out_len = out.len() as u64;
        let index = |position: u64| position.saturating_sub(offset).min(out_len) as usize;
        let mut len = self.file.len()?;
        let (in_file, past_file) = out.split_at_mut(index(len));
        self.file.read(offset.min(len), in_file)?;
        past_file.fill(0);
        for operation in deferred {
            match operation {
                Deferred::Write(at, data) => {
                    let target = &mut out[index(*at)..index(at + data.len() as u64)];
                    let source = data.iter().skip(offset.saturating_sub(*at) as usize);
                    target.iter_mut().zip(source).for_each(|(target, source)| *target = *source);
                }
                Deferred::SetLen(new) => {
                    len = *new;
                    out[index(len)..].fill(0);
                }
                Deferred::Sync => {}
            }
        }
        if offset.saturating_add(out_len) > len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.change(|| Deferred::SetLen(len), || self.file.set_len(len))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.change(|| Deferred::Sync, || self.file.sync_data())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.change(|| Deferred::Write(offset, data.to_vec()), || self.file.write(offset, data))
    }
}
