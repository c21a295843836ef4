//! Business data: JSON values in named buckets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::{Limit, Range};
use sprag_types::{Fault, Json, Name};

use crate::{
    Engine, Error, Page, Paging,
    error::Result,
    node::{Work, transact},
    rows::{RowKey, Table},
};

/// The longest key in a bucket, in bytes.
const KEY_BYTES: usize = 1024;

/// One key of a bucket.
///
/// See [`Engine::list_state`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateEntry {
    /// The key.
    pub key: String,
    /// Its value.
    pub value: Json,
}

pub(crate) fn state_key(bucket: &str, key: &str) -> Result<RowKey, Fault> {
    for (what, text, most) in [("bucket's name", bucket, Name::MAX_BYTES), ("key", key, KEY_BYTES)] {
        if text.len() > most {
            return Err(Fault::limit(format!("a {what} in state is longer than {most} bytes")));
        }
    }
    Ok(Table::State.key().text(bucket).raw(key))
}

pub(crate) fn state_range(bucket: &str, prefix: &str, after: Option<&str>) -> Result<Range, Fault> {
    let range = state_key(bucket, prefix)?.range();
    let Some(after) = after else { return Ok(range) };
    Ok(range.after(&state_key(bucket, after)?))
}

/// The bucket and key that [`state_key`] joined.
fn split(key: &[u8]) -> [String; 2] {
    let mut parts = key.get(1..).unwrap_or_default().splitn(2, |byte| *byte == 0xff);
    [(); 2].map(|()| String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned())
}

pub(crate) fn describe_state_key(key: &[u8]) -> String {
    let [bucket, key] = split(key);
    format!("the key {key:?} of `{bucket}`")
}

pub(crate) fn state_value(row: &[u8]) -> Result<Json> {
    let value = str::from_utf8(row).ok().and_then(|text| Json::parse(text).ok());
    value.ok_or_else(|| Error::Damaged("a stored value is not JSON".into()))
}

pub(crate) fn state_entry(key: &[u8], row: &[u8]) -> Result<(String, Json)> {
    let [_, key] = split(key);
    Ok((key, state_value(row)?))
}

pub(super) async fn write(work: &mut Work<'_>, key: &RowKey, value: Option<&Json>) -> Result<()> {
    match value {
        Some(value) => work.txn.put(key.clone(), value.text().into_owned()),
        None => work.txn.delete(key.clone()),
    }
    Ok(())
}

impl Engine {
    /// The value of a key, if it has one.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.state("stock", "pen").await?, Some(10.into()));
    /// # }
    /// ```
    pub async fn state(&self, bucket: &str, key: &str) -> Result<Option<Json>> {
        let node = self.node();
        let row = node.db.get(&state_key(bucket, key)?).await?;
        node.once_durable(row.map(|row| state_value(&row)).transpose()).await
    }

    /// Gives a key a value, in a transaction of its own.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.set_state("stock", "ink", 3.into()).await?;
    /// assert_eq!(engine.state_as("stock", "ink").await?, Some(3));
    /// # }
    /// ```
    pub async fn set_state(&self, bucket: &str, key: &str, value: Json) -> Result<()> {
        let (node, key) = (self.node(), state_key(bucket, key)?);
        node.limits().check_value("the value", &value)?;
        transact!(node, |work| write(work, &key, Some(&value)))
    }

    /// Removes a key. Returns whether it was there.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert!(engine.delete_state("stock", "pen").await?);
    /// # }
    /// ```
    pub async fn delete_state(&self, bucket: &str, key: &str) -> Result<bool> {
        async fn delete(work: &mut Work<'_>, key: &RowKey) -> Result<bool> {
            let exists = work.txn.get(key).await?.is_some();
            if exists {
                write(work, key, None).await?;
            }
            Ok(exists)
        }
        let (node, key) = (self.node(), state_key(bucket, key)?);
        transact!(node, |work| delete(work, &key))
    }

    /// The names of the buckets that have any key.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.buckets(&Paging::default()).await?.items, ["stock"]);
    /// # }
    /// ```
    pub async fn buckets(&self, paging: &Paging) -> Result<Page<String>> {
        let (node, mut items) = (self.node(), Vec::<String>::new());
        let mut last = paging.position()?;
        while items.len() < paging.limit() {
            // UTF-8 has no such byte, so this is past every key of the bucket.
            let past = last.iter().map(|bucket| Table::State.key().raw(bucket).raw([0xff, 0xff]));
            let rest = past.fold(Table::State.key().range(), |all, past| all.after(&past));
            let Some((key, _)) = node.db.scan(rest, Limit::rows(1)).await?.pop() else {
                return node.once_durable(Ok(Page { items, next: None })).await;
            };
            let [bucket, _] = split(&key);
            last = Some(bucket.clone().into());
            items.push(bucket);
        }
        node.once_durable(Ok(Page { items, next: last.map(hex::encode) })).await
    }

    /// The entries of a bucket whose keys start with `prefix`, in the order of their UTF-8 bytes.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.list_state("stock", "p", &Paging::default()).await?.items[0].key, "pen");
    /// # }
    /// ```
    pub async fn list_state(&self, bucket: &str, prefix: &str, paging: &Paging) -> Result<Page<StateEntry>> {
        let node = self.node();
        let rows = paging.merge(&node.db, &[state_key(bucket, prefix)?], false).await;
        node.once_durable(rows).await?.decode(|rest, row| {
            Ok(StateEntry { key: format!("{prefix}{}", String::from_utf8_lossy(rest)), value: state_value(row)? })
        })
    }
}
