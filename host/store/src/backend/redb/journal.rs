//! The batches since the tree's last checkpoint, each made durable by one small write and one sync.
//!
//! A record is a salt, the length of its body, a checksum and the body. The tree keeps the salt and each checkpoint
//! changes it, so the file is reused from its start and nothing left in it can pass for a record.
//!
//! The last record may be torn, if it was never synced. Three things tell that from damage: the file begins with the
//! salt, before the tree has it; the file is longer than a record, before that is written; and a record is followed by
//! another, or by an empty one, only after it has been synced.

use bytes::{Buf, BufMut, Bytes};
use redb::BackendError;

use super::Damage;
use super::disk::Storage;
use crate::{Commit, Stamp, Write};

/// With [`MAX_ROWS`], this bounds the work of opening a store after a crash.
const MAX_BYTES: usize = 4 << 20;
const MAX_ROWS: usize = 32_000;

/// The file grows by zeros ahead of the records, as a sync that changes its size costs about twice as much.
const GROWTH_BYTES: usize = 128 << 10;

/// Records begin at multiples of this, so that no header lies across two sectors.
const HEADER_LEN: usize = 16;
/// In place of a value's length.
const DELETED: u32 = u32::MAX;

/// What an operator puts in the file to give up its records.
const DISCARD: &[u8] = b"discard";

pub struct Journal {
    file: Storage,
    salt: u64,
    file_len: usize,
    bytes: usize,
    rows: usize,
}

impl Journal {
    /// An empty journal, which counts once a checkpoint holds its salt.
    pub fn new(file: Storage) -> Result<Journal, BackendError> {
        let file_len = file.len()?.min(MAX_BYTES as u64) as usize;
        Journal { file, salt: fastrand::u64(..), file_len, bytes: 0, rows: 0 }.emptied()
    }

    /// The same, in place of this one, whose records count until then.
    pub fn emptied(self) -> Result<Journal, BackendError> {
        let mut next = Journal { salt: self.salt.wrapping_add(1), bytes: HEADER_LEN, rows: 0, ..self };
        next.grow_past(next.bytes)?;
        next.file.write(0, &header(next.salt, &[]))?;
        next.file.sync_data()?;
        Ok(next)
    }

    pub fn salt(&self) -> u64 {
        self.salt
    }

    /// Makes `commit` durable, or returns `false` if there is no room for it.
    pub fn append(&mut self, commit: &Commit) -> Result<bool, BackendError> {
        let len = (HEADER_LEN + encoded_len(commit)).next_multiple_of(HEADER_LEN);
        let (end, rows) = (self.bytes + len, self.rows + commit.writes.len());
        if end + HEADER_LEN > MAX_BYTES || rows > MAX_ROWS {
            return Ok(false);
        }
        let mut record = Vec::with_capacity(len);
        record.put_bytes(0, HEADER_LEN);
        encode(commit, &mut record);
        record.resize(len, 0);
        let header = header(self.salt, &record[HEADER_LEN..]);
        record[..HEADER_LEN].copy_from_slice(&header);
        if self.grow_past(end)? {
            self.file.sync_data()?;
        }
        self.file.write(self.bytes as u64, &record)?;
        self.file.sync_data()?;
        self.file.write(end as u64, &self::header(self.salt, &[]))?;
        (self.bytes, self.rows) = (end, rows);
        Ok(true)
    }

    /// Makes room for a header at `end`, and says whether the file had to grow for it.
    fn grow_past(&mut self, end: usize) -> Result<bool, BackendError> {
        let is_short = end + HEADER_LEN > self.file_len;
        if is_short {
            let len = (end + HEADER_LEN).next_multiple_of(GROWTH_BYTES);
            self.file.write(self.file_len as u64, &vec![0; len - self.file_len])?;
            self.file_len = len;
        }
        Ok(is_short)
    }
}

/// The commits that were appended under `salt`.
pub fn read(file: &Storage, salt: u64) -> Result<Vec<Commit>, BackendError> {
    let damaged = |how: &str| {
        let way_out = "to go on without the last commits, which it held, replace its content with the word `discard`";
        BackendError::from(Damage(format!("its journal {how} ({way_out})")))
    };
    let mut rest = contents(file)?;
    if rest.trim_ascii() == DISCARD {
        return Ok(Vec::new());
    }
    // It has the next salt if the checkpoint that was to hold that did not finish.
    let first = split(&mut rest, HEADER_LEN).ok_or_else(|| damaged("is cut short"))?;
    if [salt, salt.wrapping_add(1)].iter().all(|salt| header(*salt, &[]) != *first) {
        return Err(damaged("is another's, or has lost its start"));
    }
    let mut commits = Vec::new();
    loop {
        let found = split(&mut rest, HEADER_LEN).ok_or_else(|| damaged("is cut short"))?;
        let len = found.strip_prefix(&salt.to_be_bytes()).map_or(0, |mut len| len.get_u32() as usize);
        let body = rest.get(..len).filter(|_| len < rest.len()).ok_or_else(|| damaged("is cut short"))?;
        if len == 0 || header(salt, body) != *found {
            let has_more = rest.chunks(HEADER_LEN).any(|later| later.starts_with(&salt.to_be_bytes()));
            return if has_more { Err(damaged("has a record that fails its checksum")) } else { Ok(commits) };
        }
        commits.push(decode(&mut rest.split_to(len)).ok_or_else(|| damaged("has a record that cannot be read"))?);
    }
}

/// Whether a batch has been appended since the file was last emptied.
pub fn has_records(file: &Storage) -> Result<bool, BackendError> {
    let bytes = contents(file)?;
    let mut salts = bytes.chunks_exact(HEADER_LEN).map(|mut header| header.get_u64());
    Ok(salts.next().is_some_and(|salt| salt != 0 && salts.next() == Some(salt)))
}

fn contents(file: &Storage) -> Result<Bytes, BackendError> {
    let mut bytes = vec![0; file.len()?.min(MAX_BYTES as u64) as usize];
    file.read(0, &mut bytes)?;
    Ok(bytes.into())
}

fn header(salt: u64, body: &[u8]) -> [u8; HEADER_LEN] {
    (u128::from(salt) << 64 | (body.len() as u128) << 32 | u128::from(crc32fast::hash(body))).to_be_bytes()
}

fn encoded_len(commit: &Commit) -> usize {
    let write_len = |write: &Write| 8 + write.key.len() + write.value.as_ref().map_or(0, Bytes::len);
    Stamp::LEN + 4 + commit.writes.iter().map(write_len).sum::<usize>()
}

fn encode(commit: &Commit, out: &mut Vec<u8>) {
    out.put_slice(&commit.stamp.to_bytes());
    out.put_u32(commit.writes.len() as u32);
    for Write { key, value } in &commit.writes {
        out.put_u32(key.len() as u32);
        out.put_u32(value.as_ref().map_or(DELETED, |value| value.len() as u32));
        out.put_slice(key);
        out.put_slice(value.as_deref().unwrap_or_default());
    }
}

fn decode(body: &mut Bytes) -> Option<Commit> {
    let (stamp, _) = Stamp::split(&split(body, Stamp::LEN)?)?;
    let writes = (0..body.try_get_u32().ok()?).map(|_| {
        let (key_len, value_len) = (body.try_get_u32().ok()?, body.try_get_u32().ok()?);
        let key = split(body, key_len as usize)?;
        let value = if value_len == DELETED { None } else { Some(split(body, value_len as usize)?) };
        Some(Write { key, value })
    });
    Some(Commit { stamp, writes: writes.collect::<Option<_>>()? })
}

fn split(bytes: &mut Bytes, len: usize) -> Option<Bytes> {
    (len <= bytes.len()).then(|| bytes.split_to(len))
}
