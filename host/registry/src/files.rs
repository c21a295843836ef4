//! Writing files whole or not at all.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::Error;

/// A file's next content, which waits beside it.
pub(crate) struct Staged(NamedTempFile, PathBuf);

impl Staged {
    /// It goes through any link, and has the permissions of the file, or else those of any new one.
    pub fn new(path: &Path, content: &[u8]) -> io::Result<Self> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), |it| File::create_new(it))?;
        fs::metadata(&path).map_or(Ok(()), |before| file.as_file().set_permissions(before.permissions()))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        Ok(Self(file, path))
    }

    pub fn commit(self) -> io::Result<()> {
        self.0.persist(self.1).map(drop).map_err(|failed| failed.error)
    }
}

/// Writes these files in order. If one is read-only or cannot be written, all stay as they were.
pub fn replace_files(files: &[(PathBuf, &[u8])]) -> Result<(), Error> {
    let unwritable = |path: &Path, why| Error::about(path.display())(format!("it cannot be written: {why}"));
    let mut staged = Vec::new();
    for (path, content) in files {
        let both = backup(path).and_then(|old| Ok((path, old, Staged::new(path, content)?)));
        staged.push(both.map_err(|why| unwritable(path, why))?);
    }
    let mut done: Vec<(&PathBuf, Option<Staged>)> = Vec::new();
    for (path, old, new) in staged {
        if let Err(why) = new.commit() {
            done.into_iter().for_each(|(path, old)| drop(old.map_or_else(|| fs::remove_file(path), Staged::commit)));
            return Err(unwritable(path, why));
        }
        done.push((path, old));
    }
    Ok(())
}

/// What puts a file back, if there is one.
fn backup(path: &Path) -> io::Result<Option<Staged>> {
    // Renaming another file over it would ask only its folder for permission.
    match File::options().write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        _ if fs::metadata(path)?.permissions().readonly() => Err(io::Error::other("it is read-only")),
        opened => opened.and_then(|_| Staged::new(path, &fs::read(path)?)).map(Some),
    }
}
