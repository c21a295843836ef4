//! Data files: a batch's instances as gzipped JSON Lines, in a folder for the day on which the last of them ended.
//!
//! A file is a run of gzip members, so that one instance can be read without the rest.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use minicbor::{Decode, Encode};
use sprag_navigator::Key;
use sprag_store::Db;
use sprag_types::Time;

use super::Archive;
use crate::{
    Error, Instance,
    error::Result,
    rows::{RowKey, Table, Tail},
    serial::Serial,
};

/// A member ends once its lines come to this much.
const MEMBER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Encode, Decode)]
pub(super) struct DataFile {
    /// When the last of its instances ended.
    #[n(0)]
    pub until: Time,
    #[n(1)]
    pub serial: Serial,
}

/// Where an instance's line is.
#[derive(Encode, Decode)]
pub(super) struct Place {
    #[n(0)]
    pub file: DataFile,
    /// Of its member.
    #[n(1)]
    offset: u64,
    #[n(2)]
    line: usize,
    /// The line itself, for nodes that do not have the file.
    #[n(3)]
    copy: Option<String>,
}

impl DataFile {
    pub fn key(self) -> RowKey {
        Table::DataFiles.key().number(self.until.millis()).raw(self.serial.0)
    }

    pub fn of_key(key: &[u8]) -> Result<Self> {
        let mut key = Tail(key);
        Ok(Self { serial: key.serial()?, until: Time::from_millis(key.number()?) })
    }

    fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{:.10}", self.until.to_string())).join(format!("{}.jsonl.gz", self.serial))
    }

    /// Deletes it, and its day's folder with the last one.
    pub async fn remove(self, folder: &Path) -> Result<()> {
        let path = self.path(folder);
        on_disk(folder, move || {
            if unless_missing(fs::remove_file(&path))?.is_none() {
                tracing::warn!("{} cannot be purged, as it is not there: if it was moved, delete it", path.display());
            }
            drop(path.parent().map(fs::remove_dir));
            Ok(())
        })
        .await
    }
}

impl Place {
    /// The instance, unless its file has been taken away.
    pub async fn read(self, folder: &Path) -> Result<Option<Instance>> {
        let path = self.file.path(folder);
        on_disk(&path.clone(), move || {
            if let Some(line) = self.copy {
                return Ok(serde_json::from_str(&line)?);
            }
            let Some(mut file) = unless_missing(File::open(path))? else { return Ok(None) };
            file.seek(SeekFrom::Start(self.offset))?;
            // The whole member is read, as its checksum comes last.
            let lines = BufReader::new(GzDecoder::new(BufReader::new(file))).lines().collect::<io::Result<Vec<_>>>()?;
            Ok(serde_json::from_str(lines.get(self.line).ok_or(ErrorKind::UnexpectedEof)?)?)
        })
        .await
    }
}

/// The archive's folder, as one store writes to it.
#[derive(Clone)]
pub(super) struct Folder {
    path: PathBuf,
    may_create: bool,
    copies_lines: bool,
    /// Ends the names of this store's unfinished files, as projects can share a folder.
    partial: String,
}

impl Folder {
    pub fn new(settings: &Archive, realm: Key, is_in_cluster: bool) -> Self {
        Self {
            path: settings.folder.clone(),
            may_create: settings.create_folder,
            copies_lines: is_in_cluster && settings.folder_is_private,
            partial: format!(".{realm}.partial"),
        }
    }

    fn partial(&self, file: DataFile) -> PathBuf {
        self.path.join(hex::encode(&*file.key()) + &self.partial)
    }

    /// Finishes a file that a crash left under its temporary name, if its batch was archived, and otherwise deletes it.
    pub async fn recover(&self, db: &Db) -> Result<()> {
        let folder = self.clone();
        let list = move || {
            // If it cannot be listed it cannot be written to either, and that gives the better error.
            let names = fs::read_dir(&folder.path).into_iter().flatten().flatten().map(|entry| entry.file_name());
            Ok(Vec::from_iter(names.filter_map(|name| hex::decode(name.to_str()?.strip_suffix(&folder.partial)?).ok())))
        };
        for key in on_disk(&self.path, list).await? {
            let file = DataFile::of_key(&key)?;
            if db.get(&key).await?.is_some() {
                db.durable(db.mark()).await?;
                self.publish(file).await?;
            } else {
                let partial = self.partial(file);
                on_disk(&self.path, move || unless_missing(fs::remove_file(partial))).await?;
            }
        }
        Ok(())
    }

    /// Writes a file durably, under its temporary name.
    pub async fn write(&self, file: DataFile, instances: Vec<Instance>) -> Result<Vec<Place>> {
        let folder = self.clone();
        let write = move || {
            if folder.may_create {
                create_dir(&folder.path)?;
            } else if !folder.path.exists() {
                return Err(io::Error::other("it does not exist, and `archive.create-folder` is false"));
            }
            // Now, so that a failure comes before the batch counts as archived.
            file.path(&folder.path).parent().map_or(Ok(()), create_dir)?;
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut out = options.write(true).create_new(true).open(folder.partial(file))?;
            let places = write_members(&mut out, file, &instances, folder.copies_lines)?;
            out.sync_all().and_then(|()| sync_dir(&folder.path)).map(|()| places)
        };
        on_disk(&self.path, write).await
    }

    /// Gives a file its name. If a power cut takes that back, `recover` does it again.
    pub async fn publish(&self, file: DataFile) -> Result<()> {
        let (from, to) = (self.partial(file), file.path(&self.path));
        let rename = move || {
            let day = to.parent().unwrap_or(&to);
            create_dir(day).and_then(|()| fs::rename(from, &to)).and_then(|()| sync_dir(day))
        };
        on_disk(&self.path, rename).await
    }
}

fn write_members(out: &mut File, file: DataFile, instances: &[Instance], copies_lines: bool) -> io::Result<Vec<Place>> {
    let (mut places, mut lines, mut offset, mut line) = (Vec::new(), String::new(), 0, 0);
    for instance in instances {
        let text = serde_json::to_string(instance)?;
        lines.extend([&text, "\n"]);
        places.push(Place { file, offset, line, copy: copies_lines.then_some(text) });
        line += 1;
        if lines.len() >= MEMBER_BYTES || places.len() == instances.len() {
            let mut member = GzEncoder::new(&mut *out, Compression::new(3));
            member.write_all(lines.as_bytes())?;
            (offset, line) = (member.finish()?.stream_position()?, 0);
            lines.clear();
        }
    }
    Ok(places)
}

/// Creates a folder durably, for its owner alone.
fn create_dir(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|path| !path.exists()).count();
    sprag_types::create_private_dir(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync_dir)
}

fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

async fn on_disk<T: Send + 'static>(place: &Path, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten();
    done.map_err(|error| Error::Failed(format!("{}: {error}", place.display())))
}
