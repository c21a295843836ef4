//! Lists, a page at a time.

use std::{collections::BTreeMap, ops::Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::{Bytes, Db, Limit};

use crate::{Error, error::Result, rows::RowKey, serial::Serial};

/// A page ends early once its items come to this much.
pub(super) const PAGE_BYTES: usize = 8 << 20;

/// Which page of a list to get.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// let (mut next, mut ids) = (Some(Paging { limit: Some(3), cursor: None }), Vec::new());
/// while let Some(paging) = next {
///     let page = engine.instances(&Filter::default(), &paging).await?;
///     next = paging.after(&page);
///     ids.extend(page.items.into_iter().map(|instance| instance.id));
/// }
/// assert_eq!(ids, ["p-1", "r-1", "d-1", "o-1"]);
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The most items to return: 100 unless given, and never more than 1,000.
    pub limit: Option<usize>,
}

/// Part of a list.
///
/// See [`Paging`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    /// Its items. There may be fewer than were asked for although more follow.
    pub items: Vec<T>,
    /// The cursor of the next page, unless this is the last.
    pub next: Option<String>,
}

impl Paging {
    /// The page after `page`, if there is one.
    ///
    /// See [`Paging`] for an example.
    pub fn after<T>(&self, page: &Page<T>) -> Option<Self> {
        page.next.clone().map(|next| Self { cursor: Some(next), limit: self.limit })
    }

    pub(super) fn limit(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, 1000)
    }

    /// Every cursor is bytes in hexadecimal.
    pub(super) fn position(&self) -> Result<Option<Vec<u8>>> {
        let unfit = |_| Error::Invalid("the cursor is not the `next` of a page of this list".into());
        self.cursor.as_ref().map(hex::decode).transpose().map_err(unfit)
    }

    /// A page of a list that is in memory. The cursor is an index.
    pub(super) fn slice<T>(&self, all: Vec<T>) -> Result<Page<T>> {
        let from = usize::try_from(self.index()?).unwrap_or(usize::MAX);
        let next = Some(from.saturating_add(self.limit())).filter(|next| *next < all.len());
        Ok(Page {
            items: all.into_iter().skip(from).take(self.limit()).collect(),
            next: next.map(|next| Self::at_index(next as u64)),
        })
    }

    pub(super) fn index(&self) -> Result<u64> {
        let bytes = self.position()?.unwrap_or_default();
        Ok(bytes.into_iter().fold(0u64, |index, byte| index.saturating_mul(256).saturating_add(byte.into())))
    }

    pub(super) fn at_index(index: u64) -> String {
        hex::encode(index.to_be_bytes())
    }

    /// The next rows under several prefixes, merged by the rest of their keys, which is all that is returned of
    /// those. The cursor is the last such rest.
    pub(super) async fn merge(&self, db: &Db, prefixes: &[RowKey], reverse: bool) -> Result<Page<(Bytes, Bytes)>> {
        self.merge_within(db, prefixes, reverse, None).await
    }

    /// The same, of the rows whose keys end in one of these serials.
    pub(super) async fn merge_within(
        &self,
        db: &Db,
        prefixes: &[RowKey],
        reverse: bool,
        serials: Option<&Range<Serial>>,
    ) -> Result<Page<(Bytes, Bytes)>> {
        let cursor = self.position()?;
        let (limit, mut merged) = (self.limit(), BTreeMap::new());
        let mut horizons = Vec::new();
        for prefix in prefixes {
            let at = |serial: Serial| prefix.clone().raw(serial.0);
            let whole = serials.iter().fold(prefix.range(), |all, it| all.after(&at(it.start)).before(&at(it.end)));
            let range = match cursor.as_ref().map(|cursor| prefix.clone().raw(cursor)) {
                Some(last) if reverse => whole.before(&last),
                Some(last) => whole.after(&last),
                None => whole,
            };
            let rows = db.scan(range, Limit { reverse, ..Limit::rows(limit + 1).bytes(PAGE_BYTES) }).await?;
            let is_cut = rows.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > PAGE_BYTES;
            horizons.extend(rows.last().filter(|_| is_cut).map(|(key, _)| key.slice(prefix.len()..)));
            merged.extend(rows.into_iter().map(|(key, value)| (key.slice(prefix.len()..), value)));
        }
        let mut items: Vec<_> = merged.into_iter().collect();
        if reverse {
            items.reverse();
        }
        // Past the point where one scan was cut short, the merge could have gaps.
        let whole = items.iter().position(|(rest, _)| horizons.contains(rest)).map_or(limit, |at| limit.min(at + 1));
        let has_more = items.len() > whole || !horizons.is_empty();
        items.truncate(whole);
        let next = items.last().filter(|_| has_more).map(|(rest, _)| hex::encode(rest));
        Ok(Page { items, next })
    }
}

impl Page<(Bytes, Bytes)> {
    pub(super) fn decode<T>(self, item: impl Fn(&Bytes, &Bytes) -> Result<T>) -> Result<Page<T>> {
        Ok(Page { items: self.items.iter().map(|(key, row)| item(key, row)).collect::<Result<_>>()?, next: self.next })
    }
}
