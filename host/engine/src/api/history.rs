//! Reading an instance's history.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_store::Db;
use sprag_types::Name;

use crate::{
    Engine, Error, Happening, HistoryItem, Page, Paging, archive,
    error::Result,
    instance::{Head, read_history},
    node::Node,
    owner::Until,
    rows::Table,
    serial::Serial,
};

/// What an instance's history has of one step.
///
/// See [`Engine::path`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Visits {
    /// How often it has completed.
    pub completed: u64,
    /// How often it has raised a fault.
    pub faulted: u64,
    /// What happened to it last.
    pub last: Happening,
    /// For a `choice`, the arms with no steps that it has taken.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub arms: BTreeSet<String>,
}

impl Engine {
    /// What has happened to an instance, oldest first. A stateless one records only its faults.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let history = engine.history("r-1", &Paging::default()).await?.items;
    /// assert_eq!(history.last().map(|item| item.event), Some(Happening::Stopped));
    /// # }
    /// ```
    pub async fn history(&self, id: &str, paging: &Paging) -> Result<Page<HistoryItem>> {
        let from = paging.index()?;
        self.read_history(id, |history| async move {
            let items = history.read(from, paging.limit()).await?;
            let next = Some(from.saturating_add(items.len() as u64)).filter(|next| *next < history.len());
            Ok(Page { items, next: next.map(Paging::at_index) })
        })
        .await
    }

    /// The same, newest first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.history_backwards("r-1", &Paging::default()).await?.items[0].event, Happening::Stopped);
    /// # }
    /// ```
    pub async fn history_backwards(&self, id: &str, paging: &Paging) -> Result<Page<HistoryItem>> {
        let end = if paging.cursor.is_some() { paging.index()? } else { u64::MAX };
        self.read_history(id, |history| async move {
            let end = end.min(history.len());
            let mut count = end.min(paging.limit() as u64);
            loop {
                let mut items = history.read(end - count, count as usize).await?;
                if items.len() as u64 == count || count == 1 {
                    items.reverse();
                    return Ok(Page { items, next: Some(end - count).filter(|it| *it > 0).map(Paging::at_index) });
                }
                // They are so large that the newest were left out.
                count /= 2;
            }
        })
        .await
    }

    /// The steps of its own process that an instance's history names. It reads all of that.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let pay = &engine.path("r-1").await?["pay"];
    /// assert_eq!((pay.completed, pay.faulted, pay.last), (0, 1, Happening::Stopped));
    /// # }
    /// ```
    pub async fn path(&self, id: &str) -> Result<BTreeMap<Name, Visits>> {
        self.read_history(id, |history| async move {
            let (mut path, mut from) = (BTreeMap::new(), 0);
            loop {
                let items = history.read(from, 8192).await?;
                if items.is_empty() {
                    return Ok(path);
                }
                from += items.len() as u64;
                for HistoryItem { step, event: last, detail, .. } in
                    items.into_iter().filter(|item| item.process.is_none())
                {
                    let Some(step) = step else { continue };
                    let visits =
                        path.entry(step).or_insert(Visits { completed: 0, faulted: 0, last, arms: BTreeSet::new() });
                    visits.completed += u64::from(last == Happening::Completed);
                    visits.faulted += u64::from(last == Happening::Faulted);
                    visits.arms.extend(detail.filter(|_| last == Happening::Completed));
                    visits.last = last;
                }
                tokio::task::yield_now().await;
            }
        })
        .await
    }

    async fn read_history<T, F: Future<Output = Result<T>>>(&self, id: &str, read: impl Fn(History) -> F) -> Result<T> {
        let node = self.node();
        let found = match async { read(History::live(&node, id).await?).await }.await {
            Err(Error::NotFound(_)) => async { read(History::archived(&node, id).await?).await }.await,
            found => found,
        };
        node.once_durable(found).await
    }
}

/// An instance's history, up to one of its commits.
struct History {
    db: Db,
    table: Table,
    serial: Serial,
    head: Head,
}

impl History {
    async fn live(node: &Node, id: &str) -> Result<Self> {
        let serial = node.find(id).await?;
        // Its owner first takes what has been sent to it, such as word of a task's claim.
        node.watch(serial, Until::Now, Duration::ZERO).await?;
        Self::open(node.db.clone(), Table::Heads, serial).await
    }

    async fn archived(node: &Node, id: &str) -> Result<Self> {
        let archived = archive::find(node, id).await?;
        Self::open(archived.db, Table::Archive, archived.serial).await
    }

    async fn open(db: Db, table: Table, serial: Serial) -> Result<Self> {
        let head = Head::read(&db.get(&table.of(serial)).await?.ok_or_else(Error::no_instance)?)?;
        Ok(Self { db, table, serial, head })
    }

    fn len(&self) -> u64 {
        self.head.record.history_len
    }

    async fn read(&self, from: u64, limit: usize) -> Result<Vec<HistoryItem>> {
        let items = read_history(&self.db, self.serial, &self.head, from, limit).await;
        // The head goes first, so while that is there, no row of history was missed.
        self.db.get(&self.table.of(self.serial)).await?.ok_or_else(Error::no_instance).and(items)
    }
}
