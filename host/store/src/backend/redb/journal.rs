//! The batches since the tree's last checkpoint, each made durable by one small write and one sync.
//!
//! A record is a checksum, the length of its body and the body. The checksum includes a salt that the tree keeps and
//! that each checkpoint changes, so the file is reused from its start and nothing left in it can pass for a record.

use bytes::{Buf, BufMut, Bytes};
use redb::BackendError;
use sha2::{Digest, Sha256};

use super::disk::Storage;
use crate::{Commit, Stamp, Write};

/// With [`MAX_ROWS`], this bounds the work of opening a store after a crash.
const MAX_BYTES: usize = 4 << 20;
const MAX_ROWS: usize = 32_000;

/// The file grows by zeros ahead of the records, as a sync that changes its size costs about twice as much.
const GROWTH_BYTES: usize = 128 << 10;

const CHECKSUM_LEN: usize = 16;
const HEADER_LEN: usize = CHECKSUM_LEN + 4;
/// In place of a value's length.
const DELETED: u32 = u32::MAX;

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
        Ok(Journal { file, salt: fastrand::u64(..), file_len, bytes: 0, rows: 0 })
    }

    pub fn salt(&self) -> u64 {
        self.salt
    }

    pub fn into_file(self) -> Storage {
        self.file
    }

    /// Makes `commits` durable together, or returns `false` if there is no room for them.
    pub fn append(&mut self, commits: &[Commit]) -> Result<bool, BackendError> {
        let len = HEADER_LEN + commits.iter().map(encoded_len).sum::<usize>();
        let rows = self.rows + commits.iter().map(|commit| commit.writes.len()).sum::<usize>();
        let end = self.bytes + len;
        if end > MAX_BYTES || rows > MAX_ROWS {
            return Ok(false);
        }
        let mut record = Vec::with_capacity(len);
        record.put_bytes(0, CHECKSUM_LEN);
        record.put_u32((len - HEADER_LEN) as u32);
        commits.iter().for_each(|commit| encode(commit, &mut record));
        let sum = checksum(self.salt, &record[HEADER_LEN..]);
        record[..CHECKSUM_LEN].copy_from_slice(&sum);
        if end > self.file_len {
            self.file_len = end.next_multiple_of(GROWTH_BYTES);
            record.resize(self.file_len - self.bytes, 0);
        }
        self.file.write(self.bytes as u64, &record)?;
        self.file.sync_data()?;
        (self.bytes, self.rows) = (end, rows);
        Ok(true)
    }
}

/// The commits that were appended under `salt`, up to the first record that is not whole.
pub fn read(file: &Storage, salt: u64) -> Result<Vec<Commit>, BackendError> {
    let mut bytes = vec![0; file.len()?.min(MAX_BYTES as u64) as usize];
    file.read(0, &mut bytes)?;
    let mut rest = Bytes::from(bytes);
    let mut commits = Vec::new();
    while let Some(mut body) = next_record(&mut rest, salt) {
        commits.extend(std::iter::from_fn(|| decode(&mut body)));
    }
    Ok(commits)
}

fn next_record(rest: &mut Bytes, salt: u64) -> Option<Bytes> {
    let sum = split(rest, CHECKSUM_LEN)?;
    let len = rest.try_get_u32().ok()?;
    split(rest, len as usize).filter(|body| checksum(salt, body)[..] == sum)
}

fn checksum(salt: u64, body: &[u8]) -> [u8; CHECKSUM_LEN] {
    let hash = Sha256::new().chain_update(salt.to_be_bytes()).chain_update(body).finalize();
    std::array::from_fn(|index| hash[index])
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
