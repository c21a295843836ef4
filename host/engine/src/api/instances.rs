//! Reading and finding instances.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sprag_types::{Name, Time};

use super::check_name;
use crate::{
    Engine, Error, Instance, Page, Paging, Status, Summary, archive,
    error::Result,
    instance::{Head, id_key, status_index},
    node::Node,
    owner::Until,
    rows::{self, Table, Tail},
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
    /// Only those whose id begins so, in the order of their ids. An id that the engine made must be given whole.
    pub id_prefix: Option<Name>,
    /// Only those that started at this time or later.
    pub since: Option<Time>,
    /// Only those that started before this time.
    pub before: Option<Time>,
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
}

async fn list(node: &Node, filter: &Filter, paging: &Paging) -> Result<Page<Summary>> {
    let Filter { process, status, id_prefix, .. } = filter;
    process.iter().try_for_each(|process| check_name("the process", process))?;
    id_prefix.iter().try_for_each(|id| check_name("the id", id)).map_err(|why| Error::Invalid(why.to_string()))?;
    let serials =
        Serial::first_at(filter.since.unwrap_or_default())..Serial::first_at(filter.before.unwrap_or(Time::MAX));
    let statuses = status.as_ref().map_or(&Status::ALL[..], std::slice::from_ref);
    let Page { items: found, next } = match id_prefix {
        Some(prefix) => with_id(node, prefix, paging).await?,
        None if process.is_none() && status.is_none() => {
            let heads = paging.merge_within(&node.db, &[Table::Heads.key()], true, Some(&serials)).await?;
            return heads.decode(|_, row| Ok(Head::read(row)?.into()));
        }
        None => {
            let indexes = Vec::from_iter(statuses.iter().map(|status| status_index(process.as_deref(), *status)));
            paging.merge_within(&node.db, &indexes, true, Some(&serials)).await?.decode(|key, _| Tail(key).serial())?
        }
    };
    let mut items = Vec::new();
    for serial in found.into_iter().filter(|serial| serials.contains(serial)) {
        // It may have moved on since the index was read.
        let head = Head::get(&node.db, serial).await?.filter(|head| statuses.contains(&head.record.status));
        items.extend(head.filter(|head| process.iter().all(|it| *it == head.origin.process)).map(Summary::from));
    }
    Ok(Page { items, next })
}

/// Those whose callers chose an id that begins so, or the one that was given this very id.
async fn with_id(node: &Node, prefix: &str, paging: &Paging) -> Result<Page<Serial>> {
    let mut page = paging.merge(&node.db, &[id_key(prefix)], false).await?.decode(|_, row| rows::decode(row))?;
    page.items.extend(Serial::parse(prefix).filter(|_| paging.cursor.is_none()));
    Ok(page)
}
