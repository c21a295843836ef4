//! Moving all that a store holds to another.

use std::sync::Arc;

use serde::Serialize;
use sprag_store::{Bytes, Db, Limit, Range, Row, Snapshot, Store};

use crate::{
    Error,
    error::Result,
    rows::{self, RowKey, Table},
};

const PAGE: Limit = Limit::rows(2048).bytes(2 << 20);

/// How far a copy has got.
///
/// See [`copy_store`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// The rows that have been written.
    pub rows: u64,
    /// Their size.
    pub bytes: u64,
    /// The rows that have been read back, and found the same.
    pub verified: u64,
}

/// It is there from before a copy's first row until the copy has been verified.
fn unfinished_key() -> RowKey {
    Table::Meta.key().raw("copying")
}

/// Keeps an engine off half a store.
pub(crate) async fn refuse_if_unfinished(db: &Db) -> Result<()> {
    if db.get(&unfinished_key()).await?.is_none() {
        return Ok(());
    }
    db.close().await?;
    Err(Error::Refused("a copy into this store has not finished: wait for it, or run `sprag store copy` again".into()))
}

/// The next rows that mean something in another store, which those about the nodes of a cluster do not.
pub(crate) async fn next_page(rows: &dyn Snapshot, rest: &mut Range, limit: Limit) -> Result<Option<Vec<Row>>> {
    let mut page = rows.scan(rest, limit).await?;
    let Some(last) = page.last() else { return Ok(None) };
    *rest = rest.clone().after(&last.key);
    let is_local = |table: &u8| [0, Table::Claims as u8, Table::Holds as u8].contains(table);
    page.retain(|row| !row.key.first().is_some_and(is_local));
    Ok(Some(page))
}

/// Copies a store into an empty one, and then reads both again to compare them. No engine may be using either.
///
/// The source is not changed. Until the copy has been verified, no engine opens the target, and another copy starts it
/// afresh.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// engine.close(Duration::ZERO).await?;
/// let (file, memory) = (Arc::new(RedbStore::open("shop/.sprag/store.redb")?), Arc::new(MemoryStore::new()));
/// let copied = copy_store(file, memory.clone(), |so_far| println!("{} rows", so_far.rows)).await?;
/// assert_eq!(copied.verified, copied.rows);
/// let copy = Engine::builder().store(memory).duty(Duty::Nothing).open_as_stored().await?;
/// assert_eq!(copy.state_as("stock", "pen").await?, Some(10));
/// # }
/// ```
pub async fn copy_store(from: Arc<dyn Store>, to: Arc<dyn Store>, progress: impl Fn(Copied)) -> Result<Copied> {
    let source = Db::open(from).await?;
    let copied = async {
        is_alone(&source, "source").await?;
        refuse_if_unfinished(&source).await?;
        if source.scan(Range::default(), Limit::rows(1)).await?.is_empty() {
            return Err(Error::Refused("the source is empty or missing".into()));
        }
        let target = Db::open(to).await?;
        let copied = copy(&source, &target, progress).await;
        let closed = target.close().await;
        copied.and_then(|copied| Ok(closed.map(|()| copied)?))
    };
    let copied = copied.await;
    source.close().await?;
    copied
}

async fn is_alone(db: &Db, which: &str) -> Result<()> {
    let Some(members) = db.members() else { return Ok(()) };
    match members.read().await?.members.len() {
        0 | 1 => Ok(()),
        _ => Err(Error::Refused(format!("the {which} is in use, or both are one store: stop its nodes first"))),
    }
}

async fn copy(source: &Db, target: &Db, progress: impl Fn(Copied)) -> Result<Copied> {
    is_alone(target, "target").await?;
    let (mut txn, unfinished) = (target.begin(), Bytes::from(unfinished_key()));
    if target.get(&unfinished).await?.is_none() && !target.scan(Range::default(), Limit::rows(1)).await?.is_empty() {
        return Err(Error::Refused("the target is not empty, and a copy replaces nothing".into()));
    }
    txn.put(unfinished.clone(), Bytes::new());
    txn.commit().await?;
    let mut rest = Range::default();
    while let Some(rows) = rows::next_page(target, &mut rest, PAGE).await? {
        rows.into_iter().filter(|(key, _)| *key != unfinished).for_each(|(key, _)| txn.delete(key));
        txn.commit().await?;
    }

    let (rows, mut rest, mut done) = (source.snapshot().await?, Range::default(), Copied::default());
    while let Some(page) = next_page(&*rows, &mut rest, PAGE).await? {
        done.rows += page.len() as u64;
        page.into_iter().for_each(|row| txn.put(row.key, row.value));
        done.bytes += txn.written_bytes() as u64;
        txn.commit().await?;
        progress(done);
    }

    // Both are read anew, so this also shows that nothing has used the source meanwhile.
    let (mut ours, mut theirs) = (Cursor::new(source).await?, Cursor::new(target).await?);
    loop {
        let (ours, theirs) = (ours.next(&unfinished).await?, theirs.next(&unfinished).await?);
        if ours != theirs {
            return Err(Error::Failed(format!(
                "the copy differs from its source after {} rows: was either in use?",
                done.verified
            )));
        } else if ours.is_none() {
            break;
        }
        done.verified += 1;
        if done.verified.is_multiple_of(1024) {
            progress(done);
        }
    }
    is_alone(source, "source").await?;
    txn.delete(unfinished);
    target.durable(txn.commit().await?).await?;
    Ok(done)
}

struct Cursor {
    rows: Box<dyn Snapshot>,
    rest: Range,
    page: std::vec::IntoIter<Row>,
}

impl Cursor {
    async fn new(db: &Db) -> Result<Self> {
        Ok(Self { rows: db.snapshot().await?, rest: Range::default(), page: Default::default() })
    }

    async fn next(&mut self, except: &Bytes) -> Result<Option<(Bytes, Bytes)>> {
        loop {
            if let Some(row) = self.page.find(|row| row.key != *except) {
                return Ok(Some((row.key, row.value)));
            }
            let Some(page) = next_page(&*self.rows, &mut self.rest, PAGE).await? else { return Ok(None) };
            self.page = page.into_iter();
        }
    }
}
