//! A checksum for each of redb's pages, verified whenever the page is read.
//!
//! redb has checksums of its own, but looks at them only when it repairs a file. A damaged page would otherwise give
//! wrong values, or hide rows.
//!
//! The file's first sector has [`MAGIC`], a checksum and redb's header, which are written together. After that page,
//! every 1,024 pages follow one that holds their checksums. A power cut can part a page from its checksum, but only a
//! page that no checkpoint refers to yet, as redb never overwrites one that is in use.

use std::io::{self, ErrorKind};

use redb::{BackendError, StorageBackend};

use super::Damage;

/// Not redb's own, so that its tools do not take the file for one that they can repair.
const MAGIC: &[u8; 12] = b"redb+crc32\r\n";
const SECTOR_LEN: usize = 512;
const SUM_LEN: usize = 4;
const HEADER_AT: usize = MAGIC.len() + SUM_LEN;
const PAGE_LEN: usize = 4096;
const PAGE: u64 = PAGE_LEN as u64;
/// How many pages share a page of checksums.
const GROUP: u64 = (PAGE_LEN / SUM_LEN) as u64;

#[derive(Debug)]
pub struct Pages<F>(pub F);

/// Pages that lie together in the file, as do their checksums.
struct Run {
    first: u64,
    at: u64,
    sums_at: u64,
    /// Where they are in the caller's bytes.
    bytes: std::ops::Range<usize>,
}

fn runs(offset: u64, len: usize) -> io::Result<impl Iterator<Item = Run>> {
    if !offset.is_multiple_of(PAGE) || !len.is_multiple_of(PAGE_LEN) {
        return Err(io::Error::other(format!("{len} bytes at {offset} are not whole pages")));
    }
    let mut done = 0;
    Ok(std::iter::from_fn(move || {
        let first = (offset + done as u64) / PAGE;
        let (group, index) = ((first - 1) / GROUP, (first - 1) % GROUP);
        let sums = (1 + group * (GROUP + 1)) * PAGE;
        let bytes = done..len.min(done + (GROUP - index) as usize * PAGE_LEN);
        done = bytes.end;
        let (at, sums_at) = (sums + (1 + index) * PAGE, sums + index * SUM_LEN as u64);
        (!bytes.is_empty()).then_some(Run { first, at, sums_at, bytes })
    }))
}

/// It covers the page's number, so that a page in the wrong place fails too.
fn checksum(number: u64, page: &[u8]) -> [u8; SUM_LEN] {
    let mut sum = crc32fast::Hasher::new_with_initial(number as u32);
    sum.update(page);
    sum.finalize().to_be_bytes()
}

impl<F: StorageBackend> Pages<F> {
    /// Whether the power failed while redb was laying out a new file. It writes its magic number last, and would
    /// refuse the file for ever. Such a file is zeros but for the rest of the header, so starting again loses nothing.
    pub fn is_half_created(&self) -> Result<bool, BackendError> {
        const REDB_MAGIC_LEN: usize = 8;
        const MAX_NEW_FILE_LEN: u64 = 2 << 20;
        let len = self.0.len()?;
        if len > MAX_NEW_FILE_LEN {
            return Ok(false);
        }
        let mut bytes = vec![0; len as usize];
        self.0.read(0, &mut bytes)?;
        let header = if bytes.starts_with(MAGIC) { HEADER_AT..HEADER_AT + REDB_MAGIC_LEN } else { 0..SECTOR_LEN };
        let looked_at = bytes.iter().take(header.end).skip(header.start).chain(bytes.iter().skip(SECTOR_LEN));
        Ok(looked_at.into_iter().all(|&byte| byte == 0))
    }

    /// Whether the file is empty, or begins as one of these does.
    pub fn is_recognised(&self) -> Result<bool, BackendError> {
        let mut start = vec![0; self.0.len()?.min(MAGIC.len() as u64) as usize];
        self.0.read(0, &mut start)?;
        Ok(MAGIC.starts_with(&start))
    }

    fn read_header(&self, out: &mut [u8]) -> Result<(), BackendError> {
        let mut sector = [0; SECTOR_LEN];
        self.0.read(0, &mut sector)?;
        let (sum, header) = sector[MAGIC.len()..].split_at(SUM_LEN);
        if sum != checksum(0, header) {
            return Err(Damage("its header fails its checksum".into()).into());
        }
        out.copy_from_slice(header.get(..out.len()).ok_or(io::Error::from(ErrorKind::InvalidInput))?);
        Ok(())
    }

    fn write_header(&self, data: &[u8]) -> Result<(), BackendError> {
        let mut header = [0; SECTOR_LEN - HEADER_AT];
        header.get_mut(..data.len()).ok_or(io::Error::from(ErrorKind::InvalidInput))?.copy_from_slice(data);
        self.0.write(0, &[&MAGIC[..], &checksum(0, &header), &header].concat())
    }
}

impl<F: StorageBackend> StorageBackend for Pages<F> {
    fn len(&self) -> Result<u64, BackendError> {
        let len = self.0.len()?;
        Ok(len - (len / PAGE).saturating_sub(1).div_ceil(GROUP + 1) * PAGE)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.0.set_len(len + (len / PAGE).saturating_sub(1).div_ceil(GROUP) * PAGE)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.0.sync_data()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        if offset == 0 {
            return self.read_header(out);
        }
        for Run { first, at, sums_at, bytes } in runs(offset, out.len())? {
            let (mut sums, pages) = (vec![0; bytes.len() / PAGE_LEN * SUM_LEN], &mut out[bytes]);
            self.0.read(at, pages)?;
            self.0.read(sums_at, &mut sums)?;
            let mut each = (0..).zip(pages.chunks(PAGE_LEN).zip(sums.chunks(SUM_LEN)));
            if let Some((index, _)) = each.find(|(index, (page, sum))| checksum(first + index, page) != **sum) {
                return Err(Damage(format!("the page at byte {} fails its checksum", at + index * PAGE)).into());
            }
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if offset == 0 {
            return self.write_header(data);
        }
        for Run { first, at, sums_at, bytes } in runs(offset, data.len())? {
            let pages = &data[bytes];
            let sums = (first..).zip(pages.chunks(PAGE_LEN)).flat_map(|(number, page)| checksum(number, page));
            self.0.write(at, pages)?;
            self.0.write(sums_at, &sums.collect::<Vec<_>>())?;
        }
        Ok(())
    }
}
