//! What is there when a run is over.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use sprag_engine::{DeadLetter, Engine, Error, Filter, HistoryItem, InboxItem, Instance, Page, Paging};
use sprag_store::{Limit, Range, Row, Store};
use sprag_types::{Actor, Name};

use crate::{
    actors::EVERYTHING,
    project::{Mark, request_of, tag_of},
    world::{Entry, World},
};

pub struct Evidence {
    pub instances: BTreeMap<Name, Record>,
    /// By idempotency key.
    pub ledger: BTreeMap<String, Vec<Entry>>,
    pub money: i64,
    /// Every committed effect: in state, in a message, in a notice, or as a started instance.
    pub effects: Vec<Mark>,
    /// The names of the messages that instances have reported, oldest first.
    pub heard: Vec<String>,
    pub dead_letters: Vec<DeadLetter>,
    pub rows: Vec<Row>,
    /// What is left once every instance has been archived and purged.
    pub rows_after_purge: Vec<Row>,
}

pub struct Record {
    pub instance: Instance,
    pub history: Vec<HistoryItem>,
}

impl Record {
    pub fn tag(&self) -> &str {
        tag_of(&self.instance)
    }

    pub fn request(&self) -> &str {
        request_of(self.tag())
    }
}

async fn all<T>(page: impl AsyncFn(&Paging) -> Result<Page<T>, Error>) -> Result<Vec<T>, Error> {
    let (mut items, mut next) = (Vec::new(), Some(EVERYTHING));
    while let Some(paging) = next {
        let page = page(&paging).await?;
        next = paging.after(&page);
        items.extend(page.items);
    }
    Ok(items)
}

impl Evidence {
    /// Reads everything through the engine, closes it, and reads the disk before and after an archive pass.
    pub async fn gather(world: &Arc<World>, engine: Engine) -> Result<Self> {
        let (mut instances, mut effects, mut ledger) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
        for summary in all(async |paging| engine.instances(&Filter::default(), paging).await).await? {
            let found = async {
                let history = all(async |paging| engine.history(&summary.id, paging).await).await?;
                Ok(Record { instance: engine.instance(&summary.id, Duration::ZERO).await?, history })
            };
            let record = match found.await {
                // Looking at one instance can push another, which was only in memory, out of it.
                Err(Error::NotFound(_)) => continue,
                record => record?,
            };
            if record.instance.parent.is_none() && record.instance.process != "echo" {
                effects.extend(record.instance.input.as_ref().and_then(|input| input.to::<Mark>().ok()));
            }
            instances.insert(summary.id, record);
        }
        for row in all(async |paging| engine.list_state("ledger", "", paging).await).await? {
            let entries: Vec<Entry> = row.value.to()?;
            effects.extend(entries.iter().map(|entry| entry.mark.clone()));
            ledger.insert(row.key, entries);
        }
        let accounts = all(async |paging| engine.list_state("accounts", "", paging).await).await?;
        let money = accounts.iter().filter_map(|account| account.value.as_i64()).sum();

        let (watcher, mut heard) = (Actor::new("watcher", ["watchers"]), Vec::new());
        for InboxItem { title, data, .. } in all(async |paging| engine.inbox(&watcher, paging).await).await? {
            if title == "heard" { heard.push(data.to()?) } else { effects.push(data.to()?) }
        }
        let dead_letters = all(async |paging| engine.dead_letters(paging).await).await?;
        for letter in dead_letters.iter().filter(|letter| letter.channel == "void") {
            effects.push(letter.data.to()?);
        }
        engine.close(Duration::from_secs(1)).await?;
        // The rows before these are the store's own.
        let read_disk = async || {
            world.machine.disk().scan(&Range { start: vec![1].into(), end: None }, Limit::rows(usize::MAX)).await
        };
        let (rows, engine) = (read_disk().await?, world.open(0).await?);
        engine.archive().await?;
        engine.close(Duration::ZERO).await?;
        let rows_after_purge = read_disk().await?;
        Ok(Self { instances, ledger, money, effects, heard, dead_letters, rows, rows_after_purge })
    }
}
