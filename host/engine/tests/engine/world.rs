//! An engine that can be crashed, and one scripted activity that records its calls.

use std::{
    collections::BTreeSet,
    ops::Deref,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use sprag_definition::{Catalog, CatalogEntry, Source, compile};
use sprag_engine::*;
use sprag_store::{Limit, MemoryStore, Range, Store};
use sprag_types::{Activity, Actor, Call, Failure, Fault, Json, Time, units};
use tokio::time::Instant;

pub fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

pub fn time(text: &str) -> Duration {
    units::parse_duration(text).unwrap()
}

pub async fn pass(span: &str) {
    tokio::time::sleep(time(span)).await;
}

pub fn admin() -> Actor {
    Actor::admin()
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub tag: String,
    pub key: String,
    pub attempt: u32,
    pub input: Json,
    pub at: Instant,
}

/// `t.do` is like a component with no outside grant, and `out.do` like one with. Both follow their input, in order:
///
/// - `tag`: the name under which the call is logged;
/// - `get: key`, `scan: prefix`: read the bucket `b`, and return what is found;
/// - `add: {key: n}`: read each key, and after any `sleep`, write it back increased, and return the last sum;
/// - `put: {key: value}`: write without reading;
/// - `fail: name`: return that fault; with `times: n` only on the tag's first n calls; with `retry: true`, retryable;
/// - `result`: return this; or with `count: true`, how many calls the session has had.
struct Script {
    outside: bool,
    log: Arc<Mutex<Vec<Logged>>>,
}

#[async_trait]
impl Activity for Script {
    async fn call(&self, Call { input, timeout, host }: Call) -> Result<Json, Failure> {
        let text = |key| input.get(key).and_then(Json::as_str);
        let members = |key| input.get(key).and_then(Json::as_object).into_iter().flatten();
        let (tag, step) = (text("tag").unwrap_or_default(), host.step());
        let calls = {
            let mut log = self.log.lock().unwrap();
            let (key, attempt) = (step.idempotency_key, step.attempt);
            log.push(Logged { tag: tag.into(), key, attempt, input: input.clone(), at: Instant::now() });
            input.get("times").map_or(0, |_| log.iter().filter(|call| call.tag == tag).count() as i64)
        };
        let is_bad_time = input.get("times").and_then(Json::as_i64).is_none_or(|times| calls <= times);
        let work = async {
            let mut result = Json::NULL;
            let count = host.session().and_then(|session| session.take()).unwrap_or(0i64) + 1;
            host.session().inspect(|session| session.keep(count));
            if let Some(key) = text("get") {
                result = host.get("b", key).await?.into();
            }
            if let Some(prefix) = text("scan") {
                result = (host.scan("b", prefix, None, 1000).await?.len() as i64).into();
            }
            let mut sums = Vec::new();
            for (key, more) in members("add") {
                let old = host.get("b", key).await?.and_then(|old| old.as_i64()).unwrap_or(0);
                sums.push((key, Json::from(old + more.as_i64().unwrap())));
            }
            if let Some(span) = text("sleep").filter(|_| is_bad_time) {
                pass(span).await;
            }
            for (key, sum) in sums {
                host.set("b", key, sum.clone()).await?;
                result = sum;
            }
            for (key, value) in members("put") {
                host.set("b", key, value.clone()).await?;
            }
            match text("fail").filter(|_| is_bad_time) {
                Some(name) => Err(Failure::Returned(Fault {
                    retryable: input.get("retry").is_some(),
                    ..Fault::new(name, "as scripted")
                })),
                None if input.get("count").is_some() => Ok(count.into()),
                None => Ok(input.get("result").cloned().unwrap_or(result)),
            }
        };
        tokio::time::timeout(timeout.unwrap(), work).await.unwrap_or_else(|_| Err(Fault::timeout("too slow").into()))
    }

    fn reaches_outside(&self) -> bool {
        self.outside
    }
}

struct Natives(Activities);

#[async_trait]
impl Linker for Natives {
    async fn link(&self, _: Vec<Part>) -> Result<Activities, String> {
        Ok(self.0.clone())
    }
}

pub struct World {
    engine: Option<Engine>,
    pub store: MemoryStore,
    pub options: Options,
    activities: Activities,
    log: Arc<Mutex<Vec<Logged>>>,
}

impl Deref for World {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        self.engine.as_ref().unwrap()
    }
}

impl World {
    /// Processes are separated by `---`. One without a name is called `p`.
    pub async fn new(processes: &str) -> Self {
        Self::with(processes, |_| {}).await
    }

    pub async fn with(processes: &str, configure: impl FnOnce(&mut Options)) -> Self {
        Self::on(MemoryStore::new(), processes, configure).await
    }

    /// The nodes of a cluster, which log their calls together.
    pub async fn cluster<const N: usize>(processes: &str, configure: impl FnOnce(&mut Options)) -> [Self; N] {
        let mut nodes = vec![Self::on(MemoryStore::new().node(), processes, configure).await];
        while nodes.len() < N {
            nodes.push(nodes[0].another_node().await);
        }
        pass("1ms").await;
        nodes.try_into().ok().unwrap()
    }

    pub async fn another_node(&self) -> Self {
        let node = self.another_engine().await;
        node.begin(Duty::Everything).await.unwrap();
        node
    }

    /// It has not begun.
    pub async fn another_engine(&self) -> Self {
        let options = Options { seed: self.options.seed + 1000 * self.store.batches(), ..self.options.clone() };
        let (store, activities, log) = (self.store.node(), self.activities.clone(), self.log.clone());
        let mut other = Self { engine: None, store, options, activities, log };
        other.open().await;
        other
    }

    async fn on(store: MemoryStore, processes: &str, configure: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options { clock: clock_from("2027-01-04T09:00:00Z"), seed: 1, ..Options::default() };
        configure(&mut options);
        let log = Arc::<Mutex<Vec<Logged>>>::default();
        let script = |outside| Arc::new(Script { outside, log: log.clone() }) as Arc<dyn Activity>;
        let activities = [("t.do".into(), script(false)), ("out.do".into(), script(true))].into();
        let mut world = Self { engine: None, store, options, activities, log };
        world.open().await;
        world.deploy(processes).await;
        world.begin(Duty::Everything).await.unwrap();
        world
    }

    async fn open(&mut self) {
        self.options.seed += 1;
        let (store, linker) = (Arc::new(self.store.clone()), Arc::new(Natives(self.activities.clone())));
        self.engine = Some(Engine::open(store, linker, self.options.clone()).await.unwrap());
    }

    pub async fn deploy(&self, processes: &str) -> String {
        let source = |(index, text): (usize, &str)| {
            let indent = text
                .lines()
                .find(|line| !line.trim().is_empty())
                .map_or(0, |line| line.len() - line.trim_start().len());
            let text: Vec<_> = text.lines().map(|line| line.get(indent..).unwrap_or_default()).collect();
            let name = if text.iter().any(|line| line.starts_with("process:")) { "" } else { "process: p\n" };
            Source { path: format!("{index}.yaml"), text: format!("{name}{}\n", text.join("\n")) }
        };
        let sources: Vec<_> = processes.split("---").enumerate().map(source).collect();
        let entry = |outside| CatalogEntry { outside, uses_state: true, ..CatalogEntry::default() };
        let activities =
            self.activities.iter().map(|(name, activity)| (name.clone(), entry(activity.reaches_outside())));
        let queues = self.options.queues.keys().cloned().collect();
        let catalog = Catalog { activities: activities.collect(), queues, ..Catalog::default() };
        let compiled = compile(&sources, &catalog, &self.options.limits);
        let plans = compiled.plans.unwrap_or_else(|| panic!("{}", compiled.diagnostics[0]));
        let bundle = Bundle { sources, catalog, components: Vec::new() };
        self.install((bundle, plans, self.activities.clone()), None).await.unwrap().0
    }

    /// Cuts the power, stays down for `downtime`, and starts again.
    pub async fn crash_for(&mut self, downtime: &str) {
        self.cut_power();
        pass(downtime).await;
        self.boot(Duty::Everything).await;
    }

    pub async fn crash(&mut self) {
        self.crash_for("1ms").await;
    }

    pub fn cut_power(&mut self) {
        self.store = self.store.crash();
        self.engine = None;
    }

    pub async fn boot(&mut self, duty: Duty) {
        self.open().await;
        self.begin(duty).await.unwrap();
    }

    /// Does a soft stop with the default policies.
    pub async fn stop(&self, timeout: Duration) -> Result<(), Error> {
        self.soft_stop(SoftStop { timeout, ..SoftStop::default() });
        self.stopped().await
    }

    /// Stops in good order, and starts again.
    pub async fn restart(&mut self) {
        self.close(time("25s")).await.unwrap();
        self.crash().await;
    }

    /// Starts a process with this id, and lets it get as far as it can at once.
    pub async fn launch_as(&self, process: &str, id: &str, input: &str) -> Instance {
        let how = Start { id: Some(id.into()), by: Some(admin()), ..Start::default() };
        self.start(process, json(input), how).await.unwrap();
        self.after(id, "20ms").await
    }

    /// The same for `p` and the id `i`.
    pub async fn launch(&self) -> Instance {
        self.launch_as("p", "i", "{}").await
    }

    /// Runs `p` as `i` until it ends or stops.
    pub async fn run(&self) -> Instance {
        self.launch().await;
        self.settled("i").await
    }

    pub async fn settled(&self, id: &str) -> Instance {
        let instance = self.instance(id, time("30 days")).await.unwrap();
        assert!(instance.status.is_settled(), "{instance:#?}");
        instance
    }

    /// The instance once this much time has passed.
    pub async fn after(&self, id: &str, span: &str) -> Instance {
        pass(span).await;
        self.instance(id, Duration::ZERO).await.unwrap()
    }

    pub async fn publish(&self, channel: &str, key: &str, data: &str) {
        let key = Some(key.into()).filter(|_| !key.is_empty());
        self.send(channel, json(data), Envelope { key, ..Envelope::default() }).await.unwrap();
    }

    pub async fn value(&self, key: &str) -> Option<i64> {
        self.state("b", key).await.unwrap().map(|value| value.as_i64().unwrap())
    }

    pub fn calls(&self, tag: &str) -> Vec<Logged> {
        self.log.lock().unwrap().iter().filter(|call| call.tag == tag).cloned().collect()
    }

    /// The tags of all calls so far, in order.
    pub fn tags(&self) -> String {
        let log = self.log.lock().unwrap();
        log.iter().map(|call| call.tag.as_str()).filter(|tag| !tag.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// How many different idempotency keys the calls with this tag had.
    pub fn keys(&self, tag: &str) -> usize {
        self.calls(tag).into_iter().map(|call| call.key).collect::<BTreeSet<_>>().len()
    }

    pub async fn items(&self, id: &str) -> Vec<HistoryItem> {
        let (mut paging, mut items) = (Some(Paging::default()), Vec::new());
        while let Some(current) = paging {
            let page = self.history(id, &current).await.unwrap();
            paging = current.after(&page);
            items.extend(page.items);
        }
        items
    }

    /// The history of `i`, with `|` between transactions. A step that completed is just its id.
    pub async fn story(&self) -> String {
        let describe = |item: &HistoryItem| match (item.step.as_deref().unwrap_or_default(), item.event) {
            (step, Happening::Completed) => step.to_string(),
            (step, event) => format!("{step}:{}", Json::of(&event).unwrap().as_str().unwrap()),
        };
        let items = self.items("i").await;
        let commits = items.chunk_by(|a, b| a.transaction == b.transaction);
        commits.map(|commit| commit.iter().map(describe).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join(" | ")
    }

    pub async fn all(&self, process: &str) -> Vec<Summary> {
        let filter = Filter { process: Some(process.into()), ..Filter::default() };
        let mut all = self.instances(&filter, &Paging { cursor: None, limit: Some(1000) }).await.unwrap().items;
        all.reverse();
        all
    }

    /// The outputs of a process's instances, oldest first.
    pub async fn outputs(&self, process: &str) -> Json {
        let mut outputs = Vec::new();
        for summary in self.all(process).await {
            outputs.push(self.instance(&summary.id, Duration::ZERO).await.unwrap().output);
        }
        Json::array(outputs)
    }

    pub async fn open_tasks(&self) -> Vec<Task> {
        self.tasks(None, None, &Paging::default()).await.unwrap().items
    }

    pub async fn inbox_of(&self, actor: &Actor) -> Vec<InboxItem> {
        self.inbox(actor, &Paging::default()).await.unwrap().items
    }

    /// Every durable row, once pending writes have landed.
    pub async fn rows(&self) -> Vec<sprag_store::Row> {
        pass("100ms").await;
        self.store.scan(&Range::prefix(b""), Limit::rows(usize::MAX)).await.unwrap()
    }

    /// Instances that have ended must leave no branches, waits, timers, tasks, inbox entries or work items behind.
    pub async fn assert_tidy(&self) {
        let tables: BTreeSet<_> = self.rows().await.iter().map(|row| char::from(row.key[0])).collect();
        let litter: String = tables.into_iter().filter(|table| "pmwntuboafjxyLOH".contains(*table)).collect();
        assert_eq!(litter, "");
    }
}

/// A clock that starts at this time, and follows tokio's.
pub fn clock_from(start: &str) -> Clock {
    let (start, origin) = (start.parse::<Time>().unwrap(), Instant::now());
    Arc::new(move || start + origin.elapsed())
}

/// Gives the default queue this many places, and turns of this many boundaries.
pub fn queue_of(places: u32, steps: u32) -> impl Fn(&mut Options) {
    let queue =
        Queue { concurrency: places.try_into().unwrap(), cycle: Cycle { steps, time: time("1h") }, ..Queue::default() };
    move |options| options.queues = [("default".into(), queue.clone())].into()
}

pub trait Outcome {
    /// Its output, as it must have completed.
    fn done(&self) -> String;
    /// Its status and the name of its fault.
    fn trouble(&self) -> (Status, &str);
    /// The steps that it is at.
    fn at(&self) -> String;
}

impl Outcome for Instance {
    #[track_caller]
    fn done(&self) -> String {
        assert_eq!(self.status, Status::Completed, "{self:#?}");
        self.output.to_string()
    }

    fn trouble(&self) -> (Status, &str) {
        (self.status, self.fault.as_ref().map_or("", |fault| &fault.name))
    }

    fn at(&self) -> String {
        self.active.iter().map(|active| active.step.as_str()).collect::<Vec<_>>().join(" ")
    }
}
