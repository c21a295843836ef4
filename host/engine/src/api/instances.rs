//! Reading instances and their history.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sprag_store::Db;
use sprag_types::Name;

use crate::{
    Engine, Error, HistoryItem, Instance, Page, Paging, Status, Summary, archive,
    error::Result,
    instance::{Head, read_history, status_index},
    node::Node,
    owner::Until,
    rows::{Table, Tail},
    serial::Serial,
};

/// Which instances to list.
///
/// See [`Engine::instances`] for an example.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// Only those of this process.
    pub process: Option<Name>,
    /// Only those with this status.
    pub status: Option<Status>,
}

impl Engine {
    /// An instance, after waiting up to `wait` for it to end, stop or give its first reply.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let order = engine.instance("o-1", Duration::ZERO).await?;
    /// assert_eq!((order.status, order.active[0].step.as_str()), (Status::Waiting, "approve"));
    /// # }
    /// ```
    pub async fn instance(&self, id: &str, wait: Duration) -> Result<Instance> {
        let node = self.node();
        match async { node.watch(node.find(id).await?, Until::News, wait).await }.await {
            Err(Error::NotFound(_)) => node.once_durable(Box::pin(archive::instance(&node, id)).await).await,
            seen => node.show(seen?, None).await,
        }
    }

    /// Instances, newest first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let stopped = Filter { status: Some(Status::Stopped), ..Filter::default() };
    /// assert_eq!(engine.instances(&stopped, &Paging::default()).await?.items[0].id, "r-1");
    /// # }
    /// ```
    pub async fn instances(&self, filter: &Filter, paging: &Paging) -> Result<Page<Summary>> {
        let node = self.node();
        node.once_durable(list(&node, filter, paging).await).await
    }

    /// What has happened to an instance, oldest first. A stateless one records only its faults.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let history = engine.history("r-1", &Paging::default()).await?.items;
    /// assert_eq!(history.last().map(|item| item.event), Some(Happening::Stopped));
    /// # }
    /// ```
    pub async fn history(&self, id: &str, paging: &Paging) -> Result<Page<HistoryItem>> {
        let node = self.node();
        node.once_durable(history(&node, id, paging).await).await
    }
}

async fn list(node: &Node, Filter { process, status }: &Filter, paging: &Paging) -> Result<Page<Summary>> {
    process.iter().try_for_each(|process| super::check_name("the process", process))?;
    let statuses = status.as_ref().map_or(&Status::ALL[..], std::slice::from_ref);
    if process.is_none() && status.is_none() {
        return paging.merge(&node.db, &[Table::Heads.key()], true).await?.decode(|_, row| Ok(Head::read(row)?.into()));
    }
    let indexes: Vec<_> = statuses.iter().map(|status| status_index(process.as_deref(), *status)).collect();
    let Page { items: found, next } = paging.merge(&node.db, &indexes, true).await?;
    let mut items = Vec::new();
    for (serial, _) in found {
        // It may have moved on since the index was read.
        let head = Head::get(&node.db, Tail(&serial).serial()?).await?;
        items.extend(head.filter(|head| statuses.contains(&head.record.status)).map(Summary::from));
    }
    Ok(Page { items, next })
}

async fn history(node: &Node, id: &str, paging: &Paging) -> Result<Page<HistoryItem>> {
    let live = async {
        let serial = node.find(id).await?;
        // Its owner first takes what has been sent to it, such as word of a task's claim.
        node.watch(serial, Until::Now, Duration::ZERO).await?;
        history_in(&node.db, Table::Heads, serial, paging).await
    };
    match live.await {
        Err(Error::NotFound(_)) => {
            let archived = archive::find(node, id).await?;
            history_in(&archived.db, Table::Archive, archived.serial, paging).await
        }
        page => page,
    }
}

async fn history_in(db: &Db, table: Table, serial: Serial, paging: &Paging) -> Result<Page<HistoryItem>> {
    let (from, key) = (paging.index()?, table.of(serial));
    let head = Head::read(&db.get(&key).await?.ok_or_else(Error::no_instance)?)?;
    let items = read_history(db, serial, &head, from, paging.limit()).await;
    // The head goes first, so while that is there, no row of history was missed.
    let items = db.get(&key).await?.ok_or_else(Error::no_instance).and(items)?;
    let next = Some(from.saturating_add(items.len() as u64)).filter(|next| *next < head.record.history_len);
    Ok(Page { items, next: next.map(Paging::at_index) })
}
