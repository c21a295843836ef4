//! The rows that an engine left, damaged, and then read and run by another. Errors are fine.

#![no_main]

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use sprag_definition::{Catalog, CatalogEntry, Source, compile};
use sprag_engine::*;
use sprag_store::{Commit, Limit, MemoryStore, Range, Row, Stamp, Store, Write};
use sprag_types::{Activity, Actor, Call, Failure, Fault, Json, Name, Time};
use tokio::time::{Instant, sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| on_paused_time(write_rows()));

/// The activity `t.do`, which uses state and fails when it is told to.
struct Native;

#[async_trait]
impl Activity for Native {
    async fn call(&self, Call { input, host, .. }: Call) -> Result<Json, Failure> {
        host.get("b", "k").await?;
        host.set("b", "k", input.clone()).await?;
        if input.as_str() == Some("fail") { Err(Failure::Returned(Fault::new("no", "as told"))) } else { Ok(input) }
    }

    fn reaches_outside(&self) -> bool {
        false
    }
}

#[async_trait]
impl Linker for Native {
    async fn link(&self, _: Vec<Part>) -> Result<Activities, String> {
        Ok([("t.do".into(), Arc::new(Self) as _)].into())
    }
}

fn on_paused_time<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async { timeout(100 * HOUR, work).await.expect("a request is never answered") })
}

async fn open(store: MemoryStore, seed: u64) -> Result<Engine, Error> {
    let (start, origin) = (Time::from_millis(1_799_053_200_000 + seed * 60_000), Instant::now());
    let options = Options { clock: Arc::new(move || start + origin.elapsed()), nap: HOUR, seed, ..Options::default() };
    Engine::open(Arc::new(store), Arc::new(Native), options).await
}

/// Installs the processes, with a comment that tells one version from another, and returns their names.
async fn deploy(engine: &Engine, comment: &str) -> Result<Vec<Name>, Error> {
    let source = |(index, text)| Source { path: format!("{index}.yaml"), text: format!("{text}# {comment}") };
    let sources: Vec<_> = include_str!("records.yaml").split("---\n").enumerate().map(source).collect();
    let entry = CatalogEntry { uses_state: true, ..CatalogEntry::default() };
    let catalog = Catalog { activities: [("t.do".into(), entry)].into(), ..Catalog::default() };
    let compiled = compile(&sources, &catalog, &Default::default());
    let plans = compiled.plans.unwrap_or_else(|| panic!("{:#?}", compiled.diagnostics));
    let bundle = Bundle { sources, catalog, components: Vec::new() };
    engine.install((bundle, plans, Native.link(Vec::new()).await.unwrap()), None).await?;
    engine.process_names().await
}

async fn write_rows() -> Vec<Row> {
    let store = MemoryStore::new();
    let engine = open(store.clone(), 0).await.unwrap();
    let names = deploy(&engine, "first").await.unwrap();
    engine.begin(Duty::Everything).await.unwrap();
    for name in names {
        engine.start(&name, Json::NULL, Start { id: Some(name.clone()), ..Start::default() }).await.unwrap();
    }
    sleep(Duration::from_secs(1)).await;
    deploy(&engine, "second").await.unwrap();
    store.scan(&Range::prefix(b""), Limit::rows(usize::MAX)).await.unwrap()
}

/// Changes a key or a value at one of all the bytes that there are. Versions are left to the target `definitions`.
fn damage(rows: &mut [Row], [high, low, how, byte]: [u8; 4]) {
    let rows = rows.iter_mut().filter(|row| !row.key.starts_with(b"V"));
    let mut fields: Vec<_> = rows.flat_map(|row| [&mut row.key, &mut row.value]).collect();
    let places = fields.iter().enumerate().flat_map(|(index, field)| (0..field.len()).map(move |at| (index, at)));
    let (index, at) = places.cycle().nth(u16::from_be_bytes([high, low]).into()).unwrap();
    let mut bytes = fields[index].to_vec();
    // In CBOR, the low five bits are a small number, or say how many bytes of a larger one follow.
    let kind = bytes[at] & 0xe0;
    match how % 8 {
        0 => bytes[at] = byte,
        1 => bytes[at] = kind | (byte % 24),
        2 => bytes[at] = byte % 24,
        3 => drop(bytes.splice(at..=at, [kind | 26, 255, 255, 255, 255])),
        4 => drop(bytes.splice(at..=at, [kind | 27, 255, 255, 255, 255, 255, 255, 255, 255])),
        5 => bytes.insert(at, byte),
        6 => drop(bytes.remove(at)),
        _ => bytes.truncate(at),
    }
    *fields[index] = bytes.into();
}

/// Writes an answer as the server would.
fn show<T: serde::Serialize>(answer: Result<T, Error>) -> Option<T> {
    answer.ok().inspect(|answer| drop(serde_json::to_string(answer).unwrap()))
}

fn items<T: serde::Serialize>(page: Result<Page<T>, Error>) -> Vec<T> {
    show(page).map(|page| page.items).unwrap_or_default()
}

/// Reads all that an operator can, and returns the instances' ids.
async fn look(engine: &Engine) -> Vec<String> {
    let paging = Paging::default();
    // A list fails as a whole, so the ids come from the processes' names as well.
    let names = include_str!("records.yaml").lines().filter_map(|line| line.strip_prefix("process: "));
    let listed = items(engine.instances(&Filter::default(), &paging).await).into_iter().map(|it| it.id.to_string());
    let ids: BTreeSet<_> = names.map(String::from).chain(listed).collect();
    for id in &ids {
        show(engine.instance(id, Duration::ZERO).await);
        show(engine.history(id, &paging).await);
        show(engine.history_backwards(id, &paging).await);
        show(engine.path(id).await);
        show(engine.instances(&Filter { process: Some(id.into()), ..Filter::default() }, &paging).await);
    }
    show(engine.instances(&Filter { status: Some(Status::Waiting), ..Filter::default() }, &paging).await);
    show(engine.counts(None, 100).await);
    show(engine.counts(Some("forked"), 100).await);
    show(engine.deployments(&paging).await);
    show(engine.buckets(&paging).await);
    show(engine.list_state("b", "", &paging).await);
    show(engine.inbox(&Actor::admin(), &paging).await);
    ids.into_iter().collect()
}

async fn use_rows(rows: Vec<Row>, operation: u8) -> Result<(), Error> {
    let (store, paging, admin) = (MemoryStore::new(), Paging::default(), Actor::admin());
    let writes = rows.into_iter().filter(|row| !row.key.is_empty());
    let writes = writes.map(|row| Write { key: row.key, value: Some(row.value) }).collect();
    store.apply(Commit { stamp: Stamp { incarnation: store.acquire().await?, sequence: 1 }, writes }).await?;

    let engine = open(store, 1).await?;
    engine.begin(Duty::Everything).await?;
    for id in &look(&engine).await {
        show(match operation % 9 {
            0 => engine.resume(id, &admin).await,
            1 => engine.repair(id, Repair::new(Action::Retry), &admin).await,
            2 => engine.repair(id, Repair::new(Action::Complete), &admin).await,
            3 => engine.repair(id, Repair::new(Action::Skip), &admin).await,
            4 => engine.repair(id, Repair::new(Action::Fail), &admin).await,
            5 => engine.reprocess(id, true, &admin).await,
            6 => engine.migrate(id, &admin).await,
            7 => engine.cancel(id, &admin).await,
            _ => engine.terminate(id, &admin).await,
        });
    }
    for channel in ["go", "keyed"] {
        show(engine.send(channel, Json::NULL, Envelope { key: Some("k".into()), ..Envelope::default() }).await);
    }
    for letter in items(engine.dead_letters(&paging).await) {
        show(engine.resend(&letter.id).await);
    }
    sleep(HOUR * 3 / 2).await;
    show(engine.inbox(&Actor::new("ada", ["staff"]), &paging).await);
    for task in items(engine.tasks(None, None, &paging).await) {
        show(engine.complete(&task.id, true.into(), None, &admin).await);
    }
    sleep(HOUR * 10).await;
    look(&engine).await;
    engine.close(HOUR).await
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((operation, rest)) = input.split_first() else { return };
    let (mut rows, (damages, _)) = (ROWS.clone(), rest.as_chunks());
    damages.iter().take(16).for_each(|how| damage(&mut rows, *how));
    let outcome = on_paused_time(use_rows(rows, *operation));
    assert!(outcome.is_ok() || !damages.is_empty(), "{outcome:?}");
});
