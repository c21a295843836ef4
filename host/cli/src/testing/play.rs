//! Running one test.

use std::{sync::Arc, time::Duration};

use sprag::{
    Actor, Builder, Engine, EngineError, Envelope, Filter, Instance, Json, MemoryStore, Name, Paging, Rehearsal, Start,
    Status, Time, hint,
};
use tokio::{runtime::Handle, time::Instant};

use super::{
    Problem,
    case::{Answer, Case, Cue, Operation, text},
    expect::token,
    mocks::Cast,
};
use crate::{exit::Result, follow, project};

/// A process may wait in a loop for ever.
const MOST_SKIPS: usize = 10_000;

pub struct Stage {
    pub engine: Engine,
    pub cast: Arc<Cast>,
    pub id: Name,
    clock: Arc<dyn Fn() -> Time + Send + Sync>,
}

impl Stage {
    pub async fn open(builder: &Builder, case: &Case, real_time: &Handle) -> Result<Self> {
        let (cast, began) = (Cast::new(case.mocks.clone(), real_time.clone()), case.now.unwrap_or_else(follow::now));
        let (zero, casting) = (Instant::now(), cast.clone());
        let clock = Arc::new(move || began + zero.elapsed());
        let rehearsal =
            Rehearsal { clock: clock.clone(), stand_in: Arc::new(move |name, real| casting.stand_in(name, real)) };
        let opening = builder.clone().store(Arc::new(MemoryStore::new())).rehearsal(rehearsal).open();
        let id = case.id.as_ref().map_or("test".into(), text);
        Ok(Self { engine: opening.await.map_err(project::explain)?, cast, id, clock })
    }

    pub async fn close(self) -> Engine {
        self.engine.force_stop();
        drop(self.engine.close(Duration::ZERO).await);
        self.engine
    }

    pub async fn play(&self, case: &Case) -> Vec<Problem> {
        let problems = self.follow(case).await.unwrap_or_else(|problem| vec![problem]);
        // Whatever else went wrong follows from it.
        let Some(name) = &self.cast.record().unmocked else { return problems };
        let advice = format!("give it one, as in `mocks: {{ {name}: {{ result: … }} }}`, or `real` to let it run");
        vec![("/mocks".into(), format!("`{name}` is an outside call, and has no mock: {advice}"))]
    }

    async fn follow(&self, case: &Case) -> Result<Vec<Problem>, Problem> {
        let at = |pointer: &str| {
            let pointer = pointer.to_owned();
            move |error: EngineError| (pointer, error.to_string())
        };
        for name in case.mocks.keys() {
            self.calls_of(name).map_err(|why| (format!("/mocks/{}", token(name)), why))?;
        }
        for (bucket, key, value) in case.state.iter().flat_map(|(it, all)| all.iter().map(move |(k, v)| (it, k, v))) {
            self.engine.set_state(bucket, key, value.clone()).await.map_err(at("/state"))?;
        }
        self.engine.process(&case.process).await.map_err(at("/process"))?;
        self.start(case).await.map_err(at("/input"))?;
        for (index, cue) in case.script.iter().enumerate() {
            let pointer = format!("/script/{index}");
            self.engine.idle(Duration::ZERO).await.map_err(at(&pointer))?;
            let problems = self.take(cue, &pointer).await.map_err(at(&pointer))?;
            if !problems.is_empty() {
                return Ok(problems);
            }
        }
        let mut expected = case.expect.clone();
        if !["status", "fault", "at"].iter().any(|key| expected.contains_key(*key)) {
            expected.insert("status".into(), "completed".into());
        }
        let is_to_wait = expected.get("status").is_some_and(|status| status.as_str() == Some("waiting"));
        let is_there = async || {
            let instance = self.instance().await?;
            let steps = Json::array(instance.active.iter().map(|active| active.step.as_str().into()));
            Ok(instance.status.is_settled() || expected.get("at").map_or(is_to_wait, |at| *at == steps))
        };
        self.skip_until(is_there).await.map_err(at(""))?;
        self.compare(&expected, "/expect").await.map_err(at("/expect"))
    }

    /// Without an input it does as `sprag run` does.
    async fn start(&self, case: &Case) -> Result<Instance, EngineError> {
        let by = case.by.clone().map(|name| Actor { name, roles: Vec::new() });
        let how = Start { id: Some(self.id.clone()), by, ..Start::default() };
        match self.engine.start(&case.process, case.input.clone().unwrap_or_default(), how.clone()).await {
            Err(EngineError::Invalid(_)) if case.input.is_none() => {
                self.engine.start(&case.process, Json::object::<Name>([]), how).await
            }
            started => started,
        }
    }

    async fn take(&self, cue: &Cue, pointer: &str) -> Result<Vec<Problem>, EngineError> {
        let (engine, id, admin) = (&self.engine, &self.id, &Actor::admin());
        match cue {
            Cue::Expect(expected) => return self.compare(expected, &format!("{pointer}/expect")).await,
            Cue::Wait(time) => tokio::time::sleep(*time).await,
            Cue::Send { channel, key, id, data } => {
                let envelope =
                    Envelope { key: key.as_ref().map(text), id: id.as_ref().map(text), ..Envelope::default() };
                engine.send(channel, data.clone(), envelope).await?;
            }
            Cue::Answer(answer) => self.answer(answer).await?,
            Cue::Repair(repair) => {
                self.skip_until(async || Ok(self.instance().await?.active.iter().any(|it| it.fault.is_some()))).await?;
                engine.repair(id, repair.clone(), admin).await?;
            }
            Cue::Operate(Operation::Reprocess) => {
                self.skip_until(async || Ok(self.instance().await?.status.is_settled())).await?;
                engine.reprocess(id, false, admin).await?;
            }
            Cue::Operate(Operation::Cancel) => drop(engine.cancel(id, admin).await?),
            Cue::Operate(Operation::Terminate) => drop(engine.terminate(id, admin).await?),
        }
        Ok(Vec::new())
    }

    async fn answer(&self, Answer { step, by, groups, with }: &Answer) -> Result<(), EngineError> {
        let open = async || {
            let mut tasks = self.engine.tasks(None, None, &Paging { cursor: None, limit: Some(1000) }).await?.items;
            tasks.retain(|task| step.as_ref().is_none_or(|step| task.step == *step));
            Ok::<_, EngineError>(tasks)
        };
        self.skip_until(async || Ok(!open().await?.is_empty())).await?;
        let tasks = open().await?;
        let Some(task) = tasks.first() else {
            return Err(EngineError::NotFound(format!(
                "no such task is open; {}",
                super::expect::standing(&self.instance().await?)
            )));
        };
        if let Some(other) = tasks.iter().find(|other| other.step != task.step) {
            return Err(EngineError::Refused(format!(
                "`{}` and `{}` are both open: say which `step`",
                task.step, other.step
            )));
        }
        let roles = groups.clone().unwrap_or_else(|| task.people.clone());
        let actor = Actor { name: by.clone().unwrap_or("tester".into()), roles };
        self.engine.complete(&task.id, with.clone(), None, &actor).await.map(drop)
    }

    /// Goes from one timer to the next until something holds, or there is none.
    async fn skip_until(&self, holds: impl AsyncFn() -> Result<bool, EngineError>) -> Result<(), EngineError> {
        for _ in 0..MOST_SKIPS {
            self.engine.idle(Duration::ZERO).await?;
            if holds().await? {
                break;
            }
            let Some(due) = self.next_due().await? else { break };
            tokio::time::sleep(due.since((self.clock)()) + Duration::from_millis(1)).await;
        }
        Ok(())
    }

    async fn next_due(&self) -> Result<Option<Time>, EngineError> {
        let (waiting, mut dues) = (Filter { status: Some(Status::Waiting), ..Filter::default() }, Vec::new());
        for found in self.engine.instances(&waiting, &Paging { cursor: None, limit: Some(1000) }).await?.items {
            dues.extend(self.engine.instance(&found.id, Duration::ZERO).await?.active.iter().filter_map(|it| it.due));
        }
        Ok(dues.into_iter().min())
    }

    pub async fn instance(&self) -> Result<Instance, EngineError> {
        self.engine.instance(&self.id, Duration::ZERO).await
    }

    /// The input of each call of an activity so far.
    pub fn calls_of(&self, name: &str) -> Result<Json, String> {
        let record = self.cast.record();
        record.calls.get(name).map(|inputs| Json::array(inputs.clone())).ok_or_else(|| {
            format!("there is no activity `{name}`{}", hint(name, record.calls.keys().map(Name::as_str)))
        })
    }
}
